#include "node/worker/job_env.h"

#include "base/file.h"
#include "base/text.h"
#include "host/settings.h"
#include "job/path_remap.h"
#include "node/worker/build_cache.h"
#include "store/blob.h"
#include "store/name.h"
#include "wire/proto.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ENVIRONMENT_MAX_BYTES = 8 << 20 };

bool lodging_open(struct lodging *lodging, const Wire__Job *spec, bool away, struct error *error)
{
    *lodging = (struct lodging){.spec = proto_copy(spec), .away = away, .environment_fd = -1};
    settings_fit(lodging->spec->settings);
    if (away)
        alias_command(lodging->spec);
    return recipe_compile(&lodging->recipe, lodging->spec, error);
}

static bool link_into(const char *directory, const char *name, const char *room,
                      struct error *error)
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
        linked = link_into(forge->bin, forge->program->name, room, error);
    }
    return linked;
}

bool lodging_link_made(const struct lodging *lodging, const char *room, struct error *error)
{
    if (lodging->made_links.count && access(lodging->base, F_OK) != 0)
        return fail_errno(error, "what --setup made has gone, so submit the job again: %s",
                          lodging->base);
    bool linked = true;
    for (size_t i = 0; linked && i < lodging->made_links.count; i++)
        linked = link_into(lodging->base, lodging->made_links.items[i], room, error);
    return linked;
}

/* No other node has them, but the files that --setup wrote may still be right. */
static bool restore_made_files(const struct lodging *lodging, struct store *store,
                               struct error *error)
{
    for (size_t i = 0; i < lodging->made_files.count; i++) {
        const Wire__File *file = lodging->made_files.files[i];
        struct blob blob, added;
        if (!blob_from_wire(&blob, file->blob) || store_has(store, &blob))
            continue;
        char *path = alloc_format("%s/%s", lodging->base, file->name);
        if (store_add(store, path, STORE_COPY_ONCE, &added, error))
            store_unpin(store, &added);
        free(path);
        errno = 0;
        if (!store_has(store, &blob))
            return name_fail(error, "stage", file->name,
                             "--setup made it, but it has changed or gone; submit the job again");
    }
    return true;
}

char *lodging_make_room(const struct lodging *lodging, struct store *store, struct error *error)
{
    const Wire__Job *spec = lodging->spec;
    const struct tree *made = &lodging->made_files;
    char *room = store_scratch_pattern(store);
    const bool exists = mkdtemp(room) || fail_errno(error, "cannot make %s", room);
    if (exists && restore_made_files(lodging, store, error) &&
        tree_unpack(store, spec->basefiles, spec->n_basefiles, room, TREE_PRIVATE, error) &&
        (!made->count || tree_unpack(store, made->files, made->count, room, TREE_PRIVATE, error)) &&
        link_programs(lodging, room, error))
        return room;
    const int code = errno;
    if (exists)
        store_reclaim(store, room);
    free(room);
    errno = code;
    return NULL;
}

static bool is_overridden(const Wire__Job *spec, const char *variable)
{
    const size_t size = strcspn(variable, "=") + 1;
    for (size_t i = 0; i < spec->n_variables; i++)
        if (strncmp(spec->variables[i], variable, size) == 0)
            return true;
    for (size_t i = 0; spec->settings && i < spec->settings->n_unset_variables; i++) {
        const char *name = spec->settings->unset_variables[i];
        if (strlen(name) + 1 == size && text_begins(variable, name))
            return true;
    }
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
    for (size_t i = 0; i < lodging->forges.count; i++) {
        const struct forge *built = deque_at(&lodging->forges, i);
        alias_program(lodging->spec, built->program, built->bin);
    }
    return recipe_compile(&lodging->recipe, lodging->spec, error);
}

/* In memory, since a job may outlast what a cleaner leaves in TMPDIR. */
static bool open_environment(struct lodging *lodging, struct error *error)
{
    lodging->environment_fd = memfd_create("environment", MFD_CLOEXEC);
    if (lodging->environment_fd < 0)
        return fail_errno(error, "cannot keep the job's environment");
    lodging->environment_path = alloc_format("/proc/%d/fd/%d", getpid(), lodging->environment_fd);
    return true;
}

bool lodging_furnish(struct lodging *lodging, struct store *store, struct error *error)
{
    const Wire__Job *spec = lodging->spec;
    if ((lodging->away && !open_environment(lodging, error)) || !name_programs(lodging, error) ||
        !write_environment(lodging, error))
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

static bool is_basefile(const Wire__Job *spec, const char *name)
{
    for (size_t i = 0; i < spec->n_basefiles; i++)
        if (strcmp(spec->basefiles[i]->name, name) == 0)
            return true;
    return false;
}

/* One that a process still writes, such as a server's log, has no contents to copy yet. */
static bool is_finished_file(DIR *base, const char *name)
{
    struct stat status;
    if (fstatat(dirfd(base), name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return false;
    int fd = openat(dirfd(base), name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const bool finished = fd >= 0 && !store_file_has_writer(fd);
    file_close(&fd);
    return finished;
}

static bool list_base(struct lodging *lodging, struct store *store, struct error *error)
{
    DIR *base = opendir(lodging->base);
    if (!base)
        return fail_errno(error, "cannot read the directory of --setup");
    bool listed = true;
    for (const struct dirent *item; listed && (item = readdir(base));) {
        const char *name = item->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        if (!is_basefile(lodging->spec, name) && is_finished_file(base, name))
            listed =
                tree_pack(store, lodging->base, name, TREE_RETURNED, &lodging->made_files, error);
        else
            words_add(&lodging->made_links, name);
    }
    closedir(base);
    return listed;
}

bool lodging_settle(struct lodging *lodging, struct store *store, struct error *error)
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
    return !lodging->base || list_base(lodging, store, error);
}

void lodging_vacate(struct lodging *lodging, struct store *store)
{
    if (lodging->environment_path && !lodging->away)
        unlink(lodging->environment_path);
    if (lodging->base && !store)
        file_remove_tree(lodging->base);
    if (!store)
        return;
    if (lodging->base)
        store_reclaim(store, lodging->base);
    tree_release(store, &lodging->made_files);
    store_drop_spares(store);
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
    tree_free(&lodging->made_files);
    words_free(&lodging->made_links);
    file_close(&lodging->environment_fd);
}

static const char *name_among(Wire__File *const *files, size_t count, const struct blob *blob)
{
    struct blob other;
    for (size_t i = 0; i < count; i++)
        if (blob_from_wire(&other, files[i]->blob) && blob_equal(&other, blob))
            return files[i]->name;
    return NULL;
}

void lodging_explain_fetch(const struct lodging *lodging, const Wire__Task *task,
                           const struct fetch *fetch, const struct error *cause,
                           struct error *error)
{
    const Wire__Job *spec = lodging->spec;
    const struct blob *blob = courier_failed_blob(fetch);
    const char *name = name_among(spec->basefiles, spec->n_basefiles, blob);
    if (!name && task)
        name = name_among(task->files, task->n_files, blob);
    if (!name)
        name = task ? "a task's input" : "the job's files";
    if (courier_cause(fetch) != FETCH_SOURCE) {
        name_fail(error, "fetch", name, cause->text);
        return;
    }
    error_format(error,
                 "the coordinator's copy (%.12s) has changed or gone since the job was submitted; "
                 "submit it again",
                 blob_name(blob).text);
    name_fail(error, "fetch", name, error->text);
}
