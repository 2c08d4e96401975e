#include "node/lodging.h"

#include "base/file.h"
#include "base/text.h"
#include "node/alias.h"
#include "store/tree.h"
#include "wire/proto.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ENVIRONMENT_MAX_BYTES = 8 << 20 };

bool lodging_open(struct lodging *lodging, const Wire__Job *spec, bool away, struct error *error)
{
    *lodging = (struct lodging){.spec = proto_copy(spec), .away = away};
    if (away)
        alias_command(lodging->spec);
    return recipe_compile(&lodging->recipe, lodging->spec, error);
}

bool lodging_link(const char *directory, const char *name, const char *room, struct error *error)
{
    char *target = alloc_format("%s/%s", directory, name);
    char *path = alloc_format("%s/%s", room, name);
    const bool linked =
        symlink(target, path) == 0 || errno == EEXIST || fail_errno(error, "cannot make %s", path);
    free(path);
    free(target);
    return linked;
}

/* For scripts, whose ./NAME is not rewritten. */
static bool link_programs(const struct lodging *lodging, const char *room, struct error *error)
{
    bool linked = true;
    for (size_t i = 0; linked && i < lodging->forges.count; i++) {
        const struct forge *forge = deque_at(&lodging->forges, i);
        linked = lodging_link(forge->bin, forge->program->name, room, error);
    }
    return linked;
}

char *lodging_make_room(const struct lodging *lodging, struct store *store, struct error *error)
{
    const Wire__Job *spec = lodging->spec;
    char *room = store_scratch_pattern(store);
    if (!mkdtemp(room))
        error_format_errno(error, "cannot make %s", room);
    else if (tree_unpack(store, spec->basefiles, spec->n_basefiles, room, TREE_PRIVATE, error) &&
             link_programs(lodging, room, error))
        return room;
    else
        file_remove_tree(room);
    free(room);
    return NULL;
}

static bool is_overridden(const Wire__Job *spec, const char *variable)
{
    const size_t size = strcspn(variable, "=") + 1;
    for (size_t i = 0; i < spec->n_variables; i++)
        if (strncmp(spec->variables[i], variable, size) == 0)
            return true;
    return false;
}

static void add_variable(const struct lodging *lodging, const char *variable, struct buffer *text)
{
    static const char path[] = "PATH=";
    if (text_begins(variable, path)) {
        buffer_add_text(text, path);
        variable += strlen(path);
        for (size_t i = 0; i < lodging->forges.count; i++)
            buffer_format(text, "%s:", ((const struct forge *)deque_at(&lodging->forges, i))->bin);
    }
    buffer_add(text, variable, strlen(variable) + 1);
}

/* In a file, since exported functions can be larger than an order to the guardian. */
static bool write_environment(const struct lodging *lodging, struct error *error)
{
    const Wire__Job *spec = lodging->spec;
    struct buffer text = {0};
    for (size_t i = 0; i < spec->n_variables; i++)
        add_variable(lodging, spec->variables[i], &text);
    for (char **variable = environ; *variable; variable++)
        if (!is_overridden(spec, *variable))
            add_variable(lodging, *variable, &text);
    const bool written =
        file_create(lodging->environment_path, O_TRUNC, 0600, text.data, text.size) ||
        fail_errno(error, "cannot write %s", lodging->environment_path);
    buffer_free(&text);
    return written;
}

static bool choose_directory(struct lodging *lodging, struct error *error)
{
    const Wire__Job *spec = lodging->spec;
    if (spec->n_basefiles || spec->n_transfers || spec->n_returns)
        return true;
    if (spec->login_subdirectory[0] && !spec->output[0]) {
        if (file_make_directories(spec->login_subdirectory, 0777))
            lodging->directory = realpath(spec->login_subdirectory, NULL);
        return lodging->directory ||
               fail_errno(error, "cannot create the directory %s", spec->login_subdirectory);
    }
    const bool enterable = access(spec->directory, X_OK) == 0;
    if (spec->output[0] || !spec->login_directory) {
        lodging->directory = enterable ? alloc_string(spec->directory) : NULL;
        if (enterable || spec->output[0] || (spec->n_programs && !spec->workdir[0]))
            return true;
        if (!spec->workdir[0] || strcmp(spec->workdir, ".") == 0)
            return fail_errno(error, "cannot enter the job's directory %s", spec->directory);
    }
    lodging->directory = getcwd(NULL, 0);
    return lodging->directory || fail_errno(error, "cannot tell the current directory");
}

static bool name_programs(struct lodging *lodging, struct error *error)
{
    if (!lodging->forges.count)
        return true;
    recipe_free(&lodging->recipe);
    for (size_t i = 0; i < lodging->forges.count; i++)
        alias_program(lodging->spec, deque_at(&lodging->forges, i));
    return recipe_compile(&lodging->recipe, lodging->spec, error);
}

bool lodging_furnish(struct lodging *lodging, struct store *store, struct error *error)
{
    const Wire__Job *spec = lodging->spec;
    if (!name_programs(lodging, error) || !write_environment(lodging, error))
        return false;
    if (!lodging->away)
        return true;
    lodging->shell_missing = access(spec->syntax->shell, X_OK) != 0;
    if (!choose_directory(lodging, error))
        return false;
    if (lodging->directory || !spec->setup[0])
        return true;
    lodging->base = lodging_make_room(lodging, store, error);
    return lodging->base;
}

static bool list_base(struct lodging *lodging, struct error *error)
{
    DIR *base = opendir(lodging->base);
    if (!base)
        return fail_errno(error, "cannot read the directory of --setup");
    for (const struct dirent *item; (item = readdir(base));)
        if (strcmp(item->d_name, ".") != 0 && strcmp(item->d_name, "..") != 0)
            words_add(&lodging->made, item->d_name);
    closedir(base);
    return true;
}

bool lodging_settle(struct lodging *lodging, struct error *error)
{
    const char *shell = lodging->spec->syntax->shell;
    if (!lodging->environment_path) {
        lodging->shortcut = shortcut_new(shell, environ);
        return true;
    }
    struct buffer text = {0};
    struct words variables = {0};
    const bool read = file_read_all(lodging->environment_path, ENVIRONMENT_MAX_BYTES, &text);
    for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
        words_add(&variables, text.data + at);
    if (read && (variables.count || !lodging->spec->setup[0]))
        lodging->shortcut = shortcut_new(shell, variables.count ? variables.items : environ);
    words_free(&variables);
    buffer_free(&text);
    if (!lodging->shortcut)
        return fail(error, "--setup left its shell, so it left no environment");
    return !lodging->base || list_base(lodging, error);
}

void lodging_vacate(const struct lodging *lodging)
{
    if (lodging->environment_path)
        unlink(lodging->environment_path);
    if (lodging->base)
        file_remove_tree(lodging->base);
}

void lodging_free(struct lodging *lodging)
{
    recipe_free(&lodging->recipe);
    shortcut_free(lodging->shortcut);
    deque_free(&lodging->forges, forge_free);
    proto_free(lodging->spec);
    free(lodging->environment_path);
    free(lodging->directory);
    free(lodging->base);
    words_free(&lodging->made);
}
