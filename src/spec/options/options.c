/* Gathers a run's options from the profiles, $PARALLEL and argv. Later ones override earlier. */
#include "spec/options/options_storage.h"

#include "base/file.h"
#include "input/template/quote.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PROFILE_MAX_BYTES = 1 << 20 };

static struct options_storage *storage_new(void)
{
    struct options_storage *storage = alloc_zeroed(1, sizeof *storage);
    struct options *options = &storage->options;
    options->storage = storage;
    wire__job__init(&options->job);
    wire__syntax__init(&storage->syntax);
    wire__halt__init(&storage->halt);
    options->job.syntax = &storage->syntax;
    options->job.halt = &storage->halt;
    options->job.tries = 1;
    storage->arg_sep = ":::";
    storage->arg_file_sep = "::::";
    struct error error;
    const bool valid =
        options_read_kill_steps("TERM,200,TERM,100,TERM,50,KILL,25", &storage->kill_steps, &error);
    assert(valid);
    return storage;
}

void options_free(struct options *options)
{
    if (!options)
        return;
    struct options_storage *storage = options->storage;
    for (size_t i = 0; i < options->feed.source_count; i++)
        words_free(&options->feed.sources[i].items);
    free(options->feed.sources);
    words_free(&options->feed.names);
    words_free(&options->feed.needed_names);
    words_free(&options->blocks.paths);
    login_options_free(&options->logins);
    options_amounts_free(&storage->needs);
    options_amounts_free(&storage->have);
    words_free(&storage->texts);
    words_free(&storage->operands);
    words_free(&storage->command);
    words_free(&options->after);
    words_free(&options->after_any);
    free(options->job.after);
    free(options->job.after_any);
    words_free(&storage->profiles);
    words_free(&storage->arg_files);
    words_free(&storage->transfers);
    words_free(&storage->returns);
    words_free(&storage->round_trips);
    words_free(&options->sources);
    words_free(&options->rules.definitions);
    words_free(&options->filters);
    words_free(&options->templates);
    buffer_free(&storage->color_tag_string);
    words_free(&options->basefiles);
    words_free(&options->variables);
    buffer_free(&storage->links);
    buffer_free(&storage->delimiter);
    buffer_free(&storage->tag_string);
    free(storage);
}

/* Scans words that came from origin, and leaves them to storage, whose fields point into them. */
static bool scan_and_keep(struct options_storage *storage, struct words *words, const char *origin,
                          struct error *error)
{
    struct error cause;
    const bool valid = options_scan(storage, words->count, words->items, &cause);
    for (size_t i = 0; i < words->count; i++)
        words_adopt(&storage->texts, words->items[i]);
    words->count = 0;
    return valid || fail(error, "%s: %s", origin, cause.text);
}

static bool scan_variable(struct options_storage *storage, const char *origin, struct error *error)
{
    const char *text = getenv(origin + strlen("$"));
    if (!text)
        return true;
    struct words words = {0};
    struct error cause;
    const bool valid = quote_split(text, &words, &cause)
                           ? scan_and_keep(storage, &words, origin, error)
                           : fail(error, "%s: %s", origin, cause.text);
    words_free(&words);
    return valid;
}

/* In csh, env_parallel hands over its whole command line in a variable. */
static bool scan_environment(struct options_storage *storage, struct error *error)
{
    return scan_variable(storage, "$PARALLEL", error) &&
           scan_variable(storage, "$PARALLEL_CSH", error);
}

static bool split_profile(const char *path, char *text, struct words *words, struct error *error)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    for (size_t number = 1; text; number++) {
        char *line = strsep(&text, "\n");
        const size_t size = strlen(line);
        if (size > 0 && line[size - 1] == '\r')
            line[size - 1] = '\0';
        if (strchr(line, '\r'))
            return fail(error, "%s, line %zu: a carriage return (CR) alone does not end a line",
                        path, number);
        struct error cause;
        if (line[strspn(line, " \t")] != '#' && !quote_split(line, words, &cause))
            return fail(error, "%s, line %zu: %s", path, number, cause.text);
    }
    return true;
}

static bool scan_profile(struct options_storage *storage, const char *path, struct error *error)
{
    struct buffer text = {0};
    struct words words = {0};
    const bool valid = (file_read_all(path, PROFILE_MAX_BYTES, &text) ||
                        fail_errno(error, "cannot read the profile %s", path)) &&
                       split_profile(path, buffer_text(&text), &words, error) &&
                       scan_and_keep(storage, &words, path, error);
    words_free(&words);
    buffer_free(&text);
    return valid;
}

/* Adds root/folder/name if it is there. */
static void add_existing(struct words *paths, const char *root, const char *folder,
                         const char *name)
{
    if (!root || *root == '\0')
        return;
    char *path = alloc_format("%s/%s%s", root, folder, name);
    if (access(path, F_OK) == 0 && !words_contain(paths, path))
        words_add(paths, path);
    free(path);
}

/* The most specific comes last. */
static void add_user_files(struct words *paths, const char *name)
{
    const char *shared = getenv("XDG_CONFIG_DIRS");
    char *roots = alloc_string(shared ? shared : "");
    for (char *colon; (colon = strrchr(roots, ':')); *colon = '\0')
        add_existing(paths, colon + 1, "parallel/", name);
    add_existing(paths, roots, "parallel/", name);
    free(roots);
    add_existing(paths, getenv("HOME"), ".parallel/", name);
    add_existing(paths, getenv("XDG_CONFIG_HOME"), "parallel/", name);
    add_existing(paths, getenv("PARALLEL_HOME"), "", name);
}

static bool add_named_profile(struct words *paths, const char *name, struct error *error)
{
    struct words found = {0};
    if (name[0] != '/' && strncmp(name, "./", 2) != 0)
        add_user_files(&found, name);
    const bool exists = found.count > 0 || access(name, F_OK) == 0;
    words_add(paths, found.count > 0 ? found.items[found.count - 1] : name);
    words_free(&found);
    return exists || fail(error, "there is no profile '%s', here or in ~/.parallel", name);
}

/* Named profiles replace the usual files. */
static bool find_profiles(const struct words *names, struct words *paths, struct error *error)
{
    for (size_t i = 0; i < names->count; i++)
        if (!add_named_profile(paths, names->items[i], error))
            return false;
    if (names->count == 0) {
        add_existing(paths, "/etc", "parallel/", "config");
        add_user_files(paths, "config");
        add_existing(paths, getenv("HOME"), "", ".parallelrc");
    }
    return true;
}

/* -J and --plain decide what comes before argv, so a first scan looks for them alone. */
static bool scan_defaults(struct options_storage *storage, size_t count, char *const *argv,
                          struct error *error)
{
    struct options_storage *preview = storage_new();
    struct words paths = {0};
    bool valid = options_scan(preview, count, argv, error);
    if (valid && !preview->plain) {
        valid =
            scan_environment(preview, error) && find_profiles(&preview->profiles, &paths, error);
        for (size_t i = 0; valid && i < paths.count; i++)
            valid = scan_profile(storage, paths.items[i], error);
        valid = valid && scan_environment(storage, error);
    }
    words_free(&paths);
    options_free(&preview->options);
    return valid;
}

static struct options *parse(size_t count, char *const *argv, bool is_graph, struct error *error)
{
    struct options_storage *storage = storage_new();
    storage->options.job.graph = is_graph;
    if (scan_defaults(storage, count, argv, error) && options_scan(storage, count, argv, error) &&
        options_settle(storage, error))
        return &storage->options;
    options_free(&storage->options);
    return NULL;
}

struct options *options_parse(size_t count, char *const *argv, struct error *error)
{
    return parse(count, argv, false, error);
}

struct options *options_parse_graph(size_t count, char *const *argv, struct error *error)
{
    return parse(count, argv, true, error);
}
