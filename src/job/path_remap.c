#include "job/path_remap.h"

#include "base/text.h"
#include "store/tree.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What ends a path in a command. */
static const char separators[] = " \t\n;|&<>()'\"`=:";

static bool moves(const char *name)
{
    return name[0] == '/' || manifest_below("..", name) || strstr(name, "/../") ||
           strstr(name, "/./");
}

static void add_remapped(struct buffer *text, const char *name)
{
    char *staged = tree_staged_name(name);
    buffer_format(text, "./%s%s", staged, name[strlen(name) - 1] == '/' ? "/" : "");
    free(staged);
}

/* The directories that a template begins with, or all of a constant one. */
static size_t constant_size(const char *text)
{
    const size_t size = strcspn(text, "{");
    const char *slash = memrchr(text, '/', size);
    return !text[size] ? size : slash ? (size_t)(slash + 1 - text) : 0;
}

static bool is_listed(char *const *texts, size_t count, const char *path)
{
    for (size_t i = 0; i < count; i++)
        if (manifest_below(texts[i], path))
            return true;
    return false;
}

static bool is_basefile(const Wire__Job *spec, const char *path)
{
    char *staged = tree_staged_name(path);
    bool found = false;
    for (size_t i = 0; !found && i < spec->n_basefiles; i++)
        found = strcmp(spec->basefiles[i]->name, staged) == 0;
    free(staged);
    return found;
}

typedef void token_writer(struct buffer *text, const void *context, const char *token);

static void add_staged(struct buffer *text, const void *context, const char *token)
{
    const Wire__Job *spec = context;
    char *constant = alloc_bytes(token, constant_size(token));
    if (moves(constant) &&
        (is_basefile(spec, constant) || is_listed(spec->transfers, spec->n_transfers, token) ||
         is_listed(spec->returns, spec->n_returns, token))) {
        add_remapped(text, constant);
        token += strlen(constant);
    }
    buffer_add_text(text, token);
    free(constant);
}

static void rewrite(char **word, token_writer *add_token, const void *context)
{
    if (!**word)
        return;
    struct buffer text = {0};
    for (const char *at = *word; *at;) {
        char *token = alloc_bytes(at, strcspn(at, separators));
        add_token(&text, context, token);
        at += strlen(token);
        free(token);
        if (*at)
            buffer_add_byte(&text, *at++);
    }
    free(*word);
    *word = buffer_take(&text);
}

static void rewrite_commands(Wire__Job *spec, token_writer *add_token, const void *context)
{
    for (size_t i = 0; i < spec->n_command; i++)
        rewrite(&spec->command[i], add_token, context);
    rewrite(&spec->setup, add_token, context);
}

void path_remap_command(Wire__Job *spec)
{
    rewrite_commands(spec, add_staged, spec);
}

struct built_program {
    const Wire__Program *program;
    const char *directory;
};

static void add_program(struct buffer *text, const void *context, const char *token)
{
    const struct built_program *built = context;
    const Wire__Program *program = built->program;
    const bool as_typed = program->kind == WIRE__PROGRAM__KIND__EXECUTABLE && strchr(token, '/') &&
                          strcmp(token, program->typed) == 0;
    if (as_typed || (text_begins(token, "./") && strcmp(token + 2, program->name) == 0))
        buffer_format(text, "%s/%s", built->directory, program->name);
    else
        buffer_add_text(text, token);
}

void path_remap_program(Wire__Job *spec, const Wire__Program *program, const char *directory)
{
    rewrite_commands(spec, add_program, &(struct built_program){program, directory});
}

/* As /a/b.txt is for /a/b.out. */
static bool is_stem_of_any(const char *value, const struct words *names)
{
    const char *dot = strrchr(strrchr(value, '/') ? strrchr(value, '/') : value, '.');
    const size_t size = dot ? (size_t)(dot - value) : strlen(value);
    for (size_t i = 0; i < names->count; i++)
        if (strncmp(names->items[i], value, size) == 0)
            return true;
    return false;
}

static bool is_staged(const char *value, const struct manifest *manifest, const char *directory)
{
    char *staged = tree_staged_name(value);
    char *path = alloc_format("%s/%s", directory, staged);
    const bool found = access(path, F_OK) == 0;
    free(path);
    free(staged);
    return found || is_stem_of_any(value, &manifest->transfers) ||
           is_stem_of_any(value, &manifest->returns);
}

void path_remap_arguments(struct args args, const struct manifest *manifest, const char *directory,
                          struct buffer *rewritten)
{
    struct buffer remapped = {0};
    for (struct args record; args_next_record(&args, &record);) {
        bool first = true;
        for (const char *value; (value = args_next_value(&record)); first = false) {
            buffer_clear(&remapped);
            if (moves(value) && is_staged(value, manifest, directory))
                add_remapped(&remapped, value);
            else
                buffer_add_text(&remapped, value);
            args_add(rewritten, buffer_text(&remapped), remapped.size, first);
        }
    }
    buffer_free(&remapped);
}
