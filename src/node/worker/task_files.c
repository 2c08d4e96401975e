#include "node/worker/task_files.h"

#include "base/file.h"
#include "host/atomic_file.h"
#include "host/sandbox/sandbox_init.h"
#include "job/path_remap.h"
#include "store/name.h"
#include "store/pins.h"
#include "store/tree.h"
#include "wire/flow.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/validate.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool needs_directory(const struct job_env *job_env, const Wire__Task *task)
{
    return flow_has_files(task) ||
           (job_env->remote && (!job_env->directory || job_env->job_templates.output));
}

bool task_files_are_needed(const struct job_env *job_env, const Wire__Task *task)
{
    return needs_directory(job_env, task) || flow_is_staged(task) ||
           (task->input_blob && (job_env->remote || job_env->spec->stage));
}

static bool is_disk_fault(int code)
{
    return code == ENOSPC || code == EDQUOT || code == EIO || code == EROFS || code == EFBIG;
}

/* A failure shows when the task writes there. */
static void make_parents(const struct task_files *files)
{
    for (size_t i = 0; i < files->manifest.returns.count; i++) {
        char *staged = tree_staged_name(files->manifest.returns.items[i]);
        char *path = alloc_format("%s/%s", files->private_dir, staged);
        char *parent = file_parent(path);
        file_make_directories(parent, 0777);
        free(parent);
        free(path);
        free(staged);
    }
}

static bool is_within_another(const Wire__Flow *flow, size_t index)
{
    for (size_t i = 0; i < flow->n_outputs; i++)
        if (flow_covers(flow->outputs[i], flow->outputs[index]) &&
            (i < index || strcmp(flow->outputs[i], flow->outputs[index]) != 0))
            return true;
    return false;
}

/* A Flow's outputs come back as if the job had asked for them. */
static void add_outputs(struct manifest *manifest, const Wire__Flow *flow)
{
    for (size_t i = 0; i < flow->n_outputs; i++) {
        words_add(&manifest->returns, flow->outputs[i]);
        words_add(&manifest->homes, flow->outputs[i]);
    }
}

/* The pins keep the spare copies of files that were not fetched. */
static bool place_inputs(const struct task_files *files, const struct job_env *job_env,
                         struct store *store, const Wire__Task *task, struct error *error)
{
    if (!files->flow)
        return job_env_unpack(job_env, store, task->files, task->n_files, files->private_dir, NULL,
                              error);
    size_t count;
    Wire__File **inputs = flow_list_files(task, &count);
    pins_hold_task(store, task);
    const bool placed = job_env_unpack(job_env, store, inputs, count, files->private_dir,
                                       job_env_shared_directory(job_env), error);
    const int code = errno;
    pins_release_task(store, task);
    free(inputs);
    errno = code;
    return placed;
}

static void name_draft(struct task_files *files)
{
    const char *slash = strrchr(files->manifest.output_name, '/');
    char *path =
        alloc_format("%s/%s", files->private_dir, slash ? slash + 1 : files->manifest.output_name);
    files->draft = atomic_file_name(path, "out");
    free(path);
}

static enum task_files_fault fault_of(int code, enum task_files_fault otherwise)
{
    if (code == ESTALE || code == ENOENT)
        return TASK_FILES_LOST;
    if (code == ENOSPC || code == EDQUOT)
        return TASK_FILES_NO_ROOM;
    return is_disk_fault(code) ? TASK_FILES_NODE : otherwise;
}

static enum task_files_fault place_files(struct task_files *files, const struct job_env *job_env,
                                         struct store *store, const Wire__Task *task,
                                         const struct template_values *values, struct error *error)
{
    if (!task_input_stage(&files->input, store, task, error))
        return fault_of(errno, TASK_FILES_NODE);
    if (!needs_directory(job_env, task))
        return TASK_FILES_READY;
    files->flow = flow_has_files(task) ? flow_of(task) : NULL;
    if (job_env->directory_errno && !files->flow) {
        errno = job_env->directory_errno;
        error_format_errno(error, "cannot enter the job's directory %s", job_env->spec->directory);
        return TASK_FILES_NODE;
    }
    if (!manifest_make(&files->manifest, &job_env->job_templates, values, error))
        return TASK_FILES_TASK;
    if (files->flow)
        add_outputs(&files->manifest, files->flow);
    files->output_source = job_env->sandbox.policy ? TREE_RETURNED : TREE_TAKEN;
    errno = 0;
    files->private_dir = job_env_make_directory(job_env, store, error);
    if (!files->private_dir)
        return fault_of(errno, TASK_FILES_NODE);
    errno = 0;
    if (!place_inputs(files, job_env, store, task, error))
        return fault_of(errno, TASK_FILES_TASK);
    make_parents(files);
    if (files->manifest.output_name)
        name_draft(files);
    path_remap_arguments(values->args, &files->manifest, files->private_dir, &files->args);
    return job_env_link_made(job_env, files->private_dir, error) ? TASK_FILES_READY
                                                                 : TASK_FILES_NODE;
}

void task_files_fail(struct task_files *files, enum task_files_fault fault,
                     const struct error *error)
{
    assert(!files->private_dir);
    const struct task_files failed = {.fault = fault,
                                      .error = alloc_zeroed(1, sizeof *error),
                                      .failed_tries = files->failed_tries};
    *failed.error = *error;
    task_files_free(files);
    *files = failed;
}

void task_files_stage_in(struct task_files *files, const struct job_env *job_env,
                         struct store *store, const Wire__Task *task,
                         const struct template_values *values)
{
    struct error error;
    files->fault = place_files(files, job_env, store, task, values, &error);
    if (files->fault == TASK_FILES_READY)
        return;
    if (files->private_dir)
        store_reclaim(store, files->private_dir);
    free(files->private_dir);
    files->private_dir = NULL;
    if (files->fault == TASK_FILES_NO_ROOM)
        store_mend(store, ENOSPC);
    task_files_fail(files, files->fault, &error);
}

static bool pack_as(const struct task_files *files, struct store *store, const char *name,
                    const char *home, struct tree *tree, struct error *error)
{
    size_t first = tree->count;
    if (!tree_pack(store, files->private_dir, name, TREE_RETURNED, tree, error))
        return false;
    for (; first < tree->count; first++)
        if (manifest_below(name, tree->files[first]->name))
            manifest_reroot(tree->files[first], name, home);
    return true;
}

static bool check_outputs(const struct task_files *files, struct error *error)
{
    bool made = true;
    for (size_t i = 0; made && i < files->flow->n_outputs; i++) {
        char *path = name_join(files->private_dir, files->flow->outputs[i]);
        made = lstat(path, &(struct stat){0}) == 0 ||
               fail(error, "it did not make its output %s", files->flow->outputs[i]);
        free(path);
    }
    return made;
}

static bool pack_outputs(const struct task_files *files, struct store *store, struct tree *tree,
                         struct error *error)
{
    bool packed = check_outputs(files, error);
    for (size_t i = 0; packed && i < files->flow->n_outputs; i++)
        packed = is_within_another(files->flow, i) ||
                 tree_pack(store, files->private_dir, files->flow->outputs[i], files->output_source,
                           tree, error);
    return packed;
}

static bool pack_files(const struct task_files *files, struct store *store, struct tree *tree,
                       struct error *error)
{
    const struct manifest *manifest = &files->manifest;
    bool packed = true;
    for (size_t i = 0; packed && i < manifest->returns.count; i++) {
        char *staged = tree_staged_name(manifest->returns.items[i]);
        packed = pack_as(files, store, staged, manifest->homes.items[i], tree, error);
        free(staged);
    }
    if (!packed || !files->draft)
        return packed;
    if (lstat(files->draft, &(struct stat){0}) != 0)
        return fail(error, "the task did not write {out}, so there is no %s",
                    manifest->output_path);
    return pack_as(files, store, strrchr(files->draft, '/') + 1, manifest->output_name, tree,
                   error);
}

static void blame(Wire__Result *result, bool broken, const struct error *error)
{
    if (broken)
        result->kind = WIRE__RESULT__KIND__BROKEN;
    else
        result->exit_code = 1;
    if (result->trouble != protobuf_c_empty_string)
        free(result->trouble);
    result->trouble = alloc_string(error->text);
}

static void return_files(const struct task_files *files, struct store *store, Wire__Result *result)
{
    struct tree tree = {0};
    struct error error;
    errno = 0;
    if ((files->flow ? pack_outputs : pack_files)(files, store, &tree, &error)) {
        result->files = tree.files;
        result->n_files = tree.count;
        if (wire__result__get_packed_size(result) <= VALIDATE_MAX_TASK_BYTES)
            return;
        result->files = NULL;
        result->n_files = 0;
        error_format(&error, "the list of %zu returned files passes the limit of %d bytes",
                     tree.count, VALIDATE_MAX_TASK_BYTES);
    }
    blame(result, is_disk_fault(errno), &error);
    tree_release(store, &tree);
}

/* Any of them may be missing, and no trouble here may hide why the task failed. */
static void return_left_files(const struct task_files *files, struct store *store,
                              Wire__Result *result)
{
    const struct manifest *manifest = &files->manifest;
    struct tree tree = {0};
    struct error unimportant;
    for (size_t i = 0; i < manifest->returns.count; i++) {
        char *staged = tree_staged_name(manifest->returns.items[i]);
        pack_as(files, store, staged, manifest->homes.items[i], &tree, &unimportant);
        free(staged);
    }
    if (files->draft)
        pack_as(files, store, strrchr(files->draft, '/') + 1, manifest->output_name, &tree,
                &unimportant);
    result->left_files = tree.files;
    result->n_left_files = tree.count;
    if (wire__result__get_packed_size(result) <= VALIDATE_MAX_TASK_BYTES)
        return;
    result->left_files = NULL;
    result->n_left_files = 0;
    tree_release(store, &tree);
}

static bool is_spooled(const Wire__Output *output)
{
    return output && output->path[0];
}

static void store_output(struct store *store, Wire__Result *result, Wire__Output **place,
                         bool wanted)
{
    Wire__Output *spooled = *place;
    if (!is_spooled(spooled))
        return;
    *place = NULL;
    struct blob blob;
    struct error error;
    const bool added = wanted && store_add(store, spooled->path, STORE_COPY_ONCE, &blob, &error);
    if (added && blob.size != spooled->size) {
        store_unpin(store, &blob);
        error_format(&error, "a task's output in %s has been changed", spooled->path);
        blame(result, true, &error);
    } else if (added) {
        Wire__Blob wire = blob_to_wire(&blob);
        Wire__Output stored = WIRE__OUTPUT__INIT;
        stored.blob = &wire;
        stored.size = blob.size;
        *place = proto_copy(&stored);
    } else if (wanted) {
        blame(result, true, &error);
    }
    unlink(spooled->path);
    proto_free(spooled);
}

void task_files_refuse_left(const struct task_files *files, const struct job_env *job_env,
                            Wire__Result *result)
{
    if (!files->private_dir || files->draft || files->flow || !job_env->sandbox.lacks_directory ||
        result->kind != WIRE__RESULT__KIND__RAN || result_failed(result))
        return;
    struct words given = {0};
    for (size_t i = 0; i < job_env->made_links.count; i++)
        words_add(&given, job_env->made_links.items[i]);
    for (size_t i = 0; i < job_env->made_files.count; i++)
        words_add(&given, job_env->made_files.files[i]->name);
    char *name = file_first_entry(files->private_dir, &given);
    if (name) {
        struct error error;
        error_format(&error, SANDBOX_LEFT_FILE_TROUBLE, name);
        blame(result, false, &error);
    }
    free(name);
    words_free(&given);
}

bool task_files_need_stage_out(const struct task_files *files, const Wire__Result *result)
{
    return files->private_dir || is_spooled(result->out) || is_spooled(result->err);
}

void task_files_stage_out(const struct task_files *files, struct store *store, Wire__Result *result,
                          bool killed, bool keeps_left_files)
{
    const bool ran = result->kind == WIRE__RESULT__KIND__RAN;
    store_output(store, result, &result->out, ran);
    store_output(store, result, &result->err, ran);
    if (!files->private_dir)
        return;
    if (result->kind == WIRE__RESULT__KIND__RAN && !killed && !result_failed(result))
        return_files(files, store, result);
    if (keeps_left_files && result->kind == WIRE__RESULT__KIND__RAN &&
        (killed || result_failed(result)))
        return_left_files(files, store, result);
    store_reclaim(store, files->private_dir);
}

void task_files_free(struct task_files *files)
{
    manifest_free(&files->manifest);
    free(files->private_dir);
    free(files->draft);
    buffer_free(&files->args);
    task_input_free(&files->input);
    free(files->error);
}
