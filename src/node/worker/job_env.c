#include "node/worker/job_env.h"

#include "base/file.h"
#include "base/text.h"
#include "host/kernel/descriptor.h"
#include "host/sandbox/sandbox_init.h"
#include "host/settings.h"
#include "job/path_remap.h"
#include "node/worker/build_cache.h"
#include "store/blob.h"
#include "store/name.h"
#include "wire/flow.h"
#include "wire/proto.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ENVIRONMENT_MAX_BYTES = 8 << 20 };

bool job_env_open(struct job_env *job_env, const Wire__Job *spec, bool remote, struct error *error)
{
    *job_env = (struct job_env){.spec = proto_copy(spec), .remote = remote, .environment_fd = -1};
    settings_fit(job_env->spec->settings);
    if (job_env->spec->settings)
        proto_pack(job_env->spec->settings, &job_env->settings);
    if (remote)
        path_remap_command(job_env->spec);
    return job_templates_compile(&job_env->job_templates, job_env->spec, error);
}

static bool link_into(const char *directory, const char *name, const char *private_dir,
                      struct error *error)
{
    char *target = alloc_format("%s/%s", directory, name);
    char *path = alloc_format("%s/%s", private_dir, name);
    const bool linked =
        symlink(target, path) == 0 || errno == EEXIST || fail_errno(error, "cannot make %s", path);
    free(path);
    free(target);
    return linked;
}

/* For scripts, whose ./NAME is not rewritten. */
static bool link_programs(const struct job_env *job_env, const char *private_dir,
                          struct error *error)
{
    bool linked = true;
    for (size_t i = 0; linked && i < job_env->builds.count; i++) {
        const struct build_cache *build_cache = deque_at(&job_env->builds, i);
        linked = link_into(build_cache->bin, build_cache->program->name, private_dir, error);
    }
    return linked;
}

bool job_env_link_made(const struct job_env *job_env, const char *private_dir, struct error *error)
{
    if (job_env->made_links.count && access(job_env->base, F_OK) != 0)
        return fail_errno(error, "what --setup made has gone, so submit the job again: %s",
                          job_env->base);
    bool linked = true;
    for (size_t i = 0; linked && i < job_env->made_links.count; i++)
        linked = link_into(job_env->base, job_env->made_links.items[i], private_dir, error);
    return linked;
}

/* No other node has them, but the files that --setup wrote may still be right. */
static bool restore_made_files(const struct job_env *job_env, struct store *store,
                               struct error *error)
{
    for (size_t i = 0; i < job_env->made_files.count; i++) {
        const Wire__File *file = job_env->made_files.files[i];
        struct blob blob;
        if (!blob_from_wire(&blob, file->blob) || store_has(store, &blob))
            continue;
        struct tree added = {0};
        tree_pack(store, job_env->base, file->name, TREE_RETURNED, &added, error);
        tree_release(store, &added);
        errno = 0;
        if (!store_has(store, &blob))
            return name_fail(error, "stage", file->name,
                             "--setup made it, but it has changed or gone; submit the job again");
    }
    return true;
}

/* A confined job must not have this node read files for it. */
const char *job_env_shared_directory(const struct job_env *job_env)
{
    return job_env->spec->confined || job_env->sandbox.policy || job_env->directory_errno
               ? NULL
               : job_env->spec->directory;
}

bool job_env_unpack(const struct job_env *job_env, struct store *store, Wire__File *const *files,
                    size_t count, const char *private_dir, const char *shared_directory,
                    struct error *error)
{
    const char *owner = job_env->spec->owner;
    const struct tree_task task = {
        shared_directory,
        job_env->sandbox.policy ? store_key(blob_of_bytes(owner, strlen(owner)).hash) : 0};
    return tree_unpack_for_task(store, files, count, private_dir, task, error);
}

char *job_env_make_directory(const struct job_env *job_env, struct store *store,
                             struct error *error)
{
    const Wire__Job *spec = job_env->spec;
    const struct tree *made = &job_env->made_files;
    char *private_dir = store_scratch_pattern(store);
    const bool exists = mkdtemp(private_dir) || fail_errno(error, "cannot make %s", private_dir);
    if (exists && restore_made_files(job_env, store, error) &&
        job_env_unpack(job_env, store, spec->basefiles, spec->n_basefiles, private_dir, NULL,
                       error) &&
        (!made->count ||
         job_env_unpack(job_env, store, made->files, made->count, private_dir, NULL, error)) &&
        link_programs(job_env, private_dir, error))
        return private_dir;
    const int code = errno;
    if (exists)
        store_reclaim(store, private_dir);
    free(private_dir);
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

static void add_variable(const struct job_env *job_env, const char *variable, struct buffer *text)
{
    static const char path[] = "PATH=";
    const bool is_path = text_begins(variable, path);
    if (is_path) {
        buffer_add_text(text, path);
        variable += strlen(path);
        for (size_t i = 0; i < job_env->builds.count; i++)
            buffer_format(text,
                          "%s:", ((const struct build_cache *)deque_at(&job_env->builds, i))->bin);
    }
    buffer_add_text(text, variable);
    if (is_path && job_env->sandbox.policy)
        buffer_add_text(text, ":" SANDBOX_BIN);
    buffer_add_byte(text, '\0');
}

/* In a file, since exported functions can be larger than an order to the guardian. */
static bool write_environment(const struct job_env *job_env, struct error *error)
{
    const Wire__Job *spec = job_env->spec;
    struct buffer text = {0};
    const struct sandbox_policy *policy = job_env->sandbox.policy;
    if (job_env->node_socket)
        buffer_format(&text, SANDBOX_POLICY_SOCKET_VARIABLE "=%s%c", job_env->node_socket, '\0');
    for (size_t i = 0; i < spec->n_variables; i++)
        add_variable(job_env, spec->variables[i], &text);
    for (char **variable = policy ? policy->variables.items : environ; *variable; variable++)
        if (!is_overridden(spec, *variable))
            add_variable(job_env, *variable, &text);
    const bool written =
        file_create(job_env->environment_path, O_TRUNC, 0600, text.data, text.size) ||
        fail_errno(error, "cannot write %s", job_env->environment_path);
    buffer_free(&text);
    return written;
}

/* Tasks that need no files run in empty directories. With --setup those are private ones, so that
 * they can have what it makes. */
static void choose_confined_directory(struct job_env *job_env)
{
    const Wire__Job *spec = job_env->spec;
    const bool shown = job_sandbox_can_execute(&job_env->sandbox, spec->directory);
    job_env->sandbox.lacks_directory = !shown;
    if (shown)
        job_env->directory = realpath(spec->directory, NULL);
    else if (!spec->output[0] && (!spec->setup[0] || spec->workdir[0]))
        job_env->directory = alloc_string(SANDBOX_DIRECTORY);
}

static bool choose_directory(struct job_env *job_env, struct error *error)
{
    const Wire__Job *spec = job_env->spec;
    if (spec->n_basefiles || spec->n_transfers || spec->n_returns)
        return true;
    if (job_env->sandbox.policy) {
        choose_confined_directory(job_env);
        return true;
    }
    if (spec->login_subdirectory[0] && !spec->output[0]) {
        if (file_make_directories(spec->login_subdirectory, 0777))
            job_env->directory = realpath(spec->login_subdirectory, NULL);
        return job_env->directory ||
               fail_errno(error, "cannot create the directory %s", spec->login_subdirectory);
    }
    const bool enterable = access(spec->directory, X_OK) == 0;
    if (spec->output[0] || !spec->login_directory) {
        job_env->directory = enterable ? alloc_string(spec->directory) : NULL;
        if (enterable || spec->output[0] || (spec->n_programs && !spec->workdir[0]))
            return true;
        job_env->directory_errno = spec->graph && !spec->function && !spec->workdir[0] ? errno : 0;
        if (job_env->directory_errno)
            return true;
        if (!spec->workdir[0] || strcmp(spec->workdir, ".") == 0)
            return fail_errno(error, "cannot enter the job's directory %s", spec->directory);
    }
    job_env->directory = getcwd(NULL, 0);
    return job_env->directory || fail_errno(error, "cannot tell the current directory");
}

static void show_program(struct job_env *job_env, struct build_cache *built, size_t index)
{
    char *outside = built->bin, *real = realpath(outside, NULL);
    built->bin = alloc_format(SANDBOX_PROGRAMS "/%zu", index);
    job_sandbox_add(&job_env->sandbox, WIRE__MOUNT__KIND__READ, built->bin, real ? real : outside);
    free(real);
    free(outside);
}

static bool name_programs(struct job_env *job_env, struct error *error)
{
    if (!job_env->builds.count)
        return true;
    job_templates_free(&job_env->job_templates);
    for (size_t i = 0; i < job_env->builds.count; i++) {
        struct build_cache *built = deque_at(&job_env->builds, i);
        if (job_env->sandbox.policy)
            show_program(job_env, built, i);
        path_remap_program(job_env->spec, built->program, built->bin);
    }
    return job_templates_compile(&job_env->job_templates, job_env->spec, error);
}

/* In memory, since a job may outlast what a cleaner leaves in TMPDIR. */
static bool open_environment(struct job_env *job_env, struct error *error)
{
    job_env->environment_fd = descriptor_in_memory("environment");
    if (job_env->environment_fd < 0)
        return fail_errno(error, "cannot keep the job's environment");
    job_env->environment_path = alloc_string(descriptor_shared_path(job_env->environment_fd).text);
    return true;
}

bool job_env_populate(struct job_env *job_env, struct store *store, struct error *error)
{
    const Wire__Job *spec = job_env->spec;
    if ((job_env->remote && !open_environment(job_env, error)) || !name_programs(job_env, error) ||
        !write_environment(job_env, error))
        return false;
    if (!job_env->remote)
        return true;
    job_env->shell_missing = !job_sandbox_can_execute(&job_env->sandbox, spec->syntax->shell);
    if (!choose_directory(job_env, error))
        return false;
    if (!job_env->directory && spec->setup[0]) {
        if (!(job_env->base = job_env_make_directory(job_env, store, error)))
            return false;
        job_sandbox_add(&job_env->sandbox, WIRE__MOUNT__KIND__WRITE, job_env->base, NULL);
    }
    job_sandbox_settle(&job_env->sandbox);
    return true;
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
    int fd = openat(dirfd(base), name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    const bool finished = fd >= 0 && !store_file_has_writer(fd);
    file_close(&fd);
    return finished;
}

static bool list_base(struct job_env *job_env, struct store *store, struct error *error)
{
    DIR *base = opendir(job_env->base);
    if (!base)
        return fail_errno(error, "cannot read the directory of --setup");
    bool listed = true;
    for (const struct dirent *item; listed && (item = readdir(base));) {
        const char *name = item->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        if (!is_basefile(job_env->spec, name) && is_finished_file(base, name))
            listed =
                tree_pack(store, job_env->base, name, TREE_RETURNED, &job_env->made_files, error);
        else
            words_add(&job_env->made_links, name);
    }
    closedir(base);
    return listed;
}

bool job_env_finish(struct job_env *job_env, struct store *store, struct error *error)
{
    const char *shell = job_env->spec->syntax->shell;
    if (!job_env->environment_path) {
        job_env->shortcut = shortcut_new(shell, environ);
        return true;
    }
    struct buffer text = {0};
    struct words variables = {0};
    const bool read = file_read_all(job_env->environment_path, ENVIRONMENT_MAX_BYTES, &text);
    for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
        words_add(&variables, text.data + at);
    if (read && (variables.count || !job_env->spec->setup[0]))
        job_env->shortcut = shortcut_new(shell, variables.count ? variables.items : environ);
    words_free(&variables);
    buffer_free(&text);
    if (!job_env->shortcut)
        return fail(error, "--setup left its shell, so it left no environment");
    return !job_env->base || list_base(job_env, store, error);
}

void job_env_remove_files(struct job_env *job_env, struct store *store)
{
    if (job_env->environment_path && !job_env->remote)
        unlink(job_env->environment_path);
    if (job_env->base && !store)
        file_remove_tree(job_env->base);
    if (!store)
        return;
    if (job_env->base)
        store_reclaim(store, job_env->base);
    tree_release(store, &job_env->made_files);
    store_drop_spares(store);
}

void job_env_free(struct job_env *job_env)
{
    job_templates_free(&job_env->job_templates);
    shortcut_free(job_env->shortcut);
    deque_free(&job_env->builds, build_cache_free);
    proto_free(job_env->spec);
    buffer_free(&job_env->settings);
    free(job_env->environment_path);
    free(job_env->directory);
    free(job_env->base);
    tree_free(&job_env->made_files);
    words_free(&job_env->made_links);
    file_close(&job_env->environment_fd);
    job_sandbox_free(&job_env->sandbox);
}

static const char *name_among(Wire__File *const *files, size_t count, const struct blob *blob)
{
    struct blob other;
    for (size_t i = 0; i < count; i++)
        if (blob_from_wire(&other, files[i]->blob) && blob_equal(&other, blob))
            return files[i]->name;
    return NULL;
}

void job_env_explain_fetch(const struct job_env *job_env, const Wire__Task *task,
                           const struct fetch *fetch, const struct error *cause,
                           struct error *error)
{
    const Wire__Job *spec = job_env->spec;
    const struct blob *blob = blob_transfer_failed_blob(fetch);
    const char *name = name_among(spec->basefiles, spec->n_basefiles, blob);
    if (!name && task) {
        size_t count;
        Wire__File **files = flow_list_files(task, &count);
        name = name_among(files, count, blob);
        free(files);
    }
    if (!name)
        name = task ? "a task's input" : "the job's files";
    if (blob_transfer_cause(fetch) != FETCH_SOURCE) {
        name_fail(error, "fetch", name, cause->text);
        return;
    }
    error_format(error,
                 "the coordinator's copy (%.12s) has changed or gone since the job was submitted; "
                 "submit it again",
                 blob_name(blob).text);
    name_fail(error, "fetch", name, error->text);
}
