#include "node/worker/task_files.h"

#include "base/file.h"
#include "host/atomic_file.h"
#include "job/path_remap.h"
#include "store/tree.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/validate.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool needs_room(const struct lodging *lodging)
{
    return lodging->away && (!lodging->directory || lodging->recipe.output);
}

bool stage_is_needed(const struct lodging *lodging, const Wire__Task *task)
{
    return needs_room(lodging) || (task->input_blob && (lodging->away || lodging->spec->stage));
}

static bool is_disk_fault(int code)
{
    return code == ENOSPC || code == EDQUOT || code == EIO || code == EROFS || code == EFBIG;
}

/* A failure shows when the task writes there. */
static void make_parents(const struct stage *stage)
{
    for (size_t i = 0; i < stage->manifest.returns.count; i++) {
        char *staged = tree_staged_name(stage->manifest.returns.items[i]);
        char *path = alloc_format("%s/%s", stage->room, staged);
        char *parent = file_parent(path);
        file_make_directories(parent, 0777);
        free(parent);
        free(path);
        free(staged);
    }
}

static void name_draft(struct stage *stage)
{
    const char *slash = strrchr(stage->manifest.output_name, '/');
    char *path =
        alloc_format("%s/%s", stage->room, slash ? slash + 1 : stage->manifest.output_name);
    stage->draft = draft_name(path, "out");
    free(path);
}

static enum stage_fault fault_of(int code, enum stage_fault otherwise)
{
    if (code == ESTALE || code == ENOENT)
        return STAGE_LOST;
    if (code == ENOSPC || code == EDQUOT)
        return STAGE_NO_ROOM;
    return is_disk_fault(code) ? STAGE_NODE : otherwise;
}

static enum stage_fault put_out(struct stage *stage, const struct lodging *lodging,
                                struct store *store, const Wire__Task *task,
                                const struct template_values *values, struct error *error)
{
    stage->input_path = store_keep(store, task->input_blob);
    if (task->input_blob && !stage->input_path) {
        error_format(error, "a task's standard input keeps disappearing from the cache");
        return STAGE_LOST;
    }
    if (!needs_room(lodging))
        return STAGE_READY;
    if (!manifest_make(&stage->manifest, &lodging->recipe, values, error))
        return STAGE_TASK;
    errno = 0;
    stage->room = lodging_make_room(lodging, store, error);
    if (!stage->room)
        return fault_of(errno, STAGE_NODE);
    errno = 0;
    if (!tree_unpack(store, task->files, task->n_files, stage->room, TREE_PRIVATE, error))
        return fault_of(errno, STAGE_TASK);
    make_parents(stage);
    if (stage->manifest.output_name)
        name_draft(stage);
    alias_arguments(values->args, &stage->manifest, stage->room, &stage->args);
    return lodging_link_made(lodging, stage->room, error) ? STAGE_READY : STAGE_NODE;
}

void stage_fail(struct stage *stage, enum stage_fault fault, const struct error *error)
{
    assert(!stage->room);
    const struct stage failed = {.fault = fault,
                                 .error = alloc_zeroed(1, sizeof *error),
                                 .failed_tries = stage->failed_tries};
    *failed.error = *error;
    stage_free(stage);
    *stage = failed;
}

void stage_set(struct stage *stage, const struct lodging *lodging, struct store *store,
               const Wire__Task *task, const struct template_values *values)
{
    struct error error;
    stage->fault = put_out(stage, lodging, store, task, values, &error);
    if (stage->fault == STAGE_READY)
        return;
    if (stage->room)
        store_reclaim(store, stage->room);
    free(stage->room);
    stage->room = NULL;
    if (stage->fault == STAGE_NO_ROOM)
        store_mend(store, ENOSPC);
    stage_fail(stage, stage->fault, &error);
}

static bool pack_as(const struct stage *stage, struct store *store, const char *name,
                    const char *home, struct tree *tree, struct error *error)
{
    size_t first = tree->count;
    if (!tree_pack(store, stage->room, name, TREE_RETURNED, tree, error))
        return false;
    for (; first < tree->count; first++)
        if (manifest_below(name, tree->files[first]->name))
            manifest_reroot(tree->files[first], name, home);
    return true;
}

static bool pack_files(const struct stage *stage, struct store *store, struct tree *tree,
                       struct error *error)
{
    const struct manifest *manifest = &stage->manifest;
    bool packed = true;
    for (size_t i = 0; packed && i < manifest->returns.count; i++) {
        char *staged = tree_staged_name(manifest->returns.items[i]);
        packed = pack_as(stage, store, staged, manifest->homes.items[i], tree, error);
        free(staged);
    }
    if (!packed || !stage->draft)
        return packed;
    if (access(stage->draft, F_OK) != 0)
        return fail(error, "the task did not write {out}, so there is no %s",
                    manifest->output_path);
    return pack_as(stage, store, strrchr(stage->draft, '/') + 1, manifest->output_name, tree,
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

static void return_files(const struct stage *stage, struct store *store, Wire__Result *result)
{
    struct tree tree = {0};
    struct error error;
    errno = 0;
    if (pack_files(stage, store, &tree, &error)) {
        result->files = tree.files;
        result->n_files = tree.count;
        if (wire__result__get_packed_size(result) <= VET_MAX_TASK_BYTES)
            return;
        result->files = NULL;
        result->n_files = 0;
        error_format(&error, "the list of %zu returned files passes the limit of %d bytes",
                     tree.count, VET_MAX_TASK_BYTES);
    }
    blame(result, is_disk_fault(errno), &error);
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

bool stage_needs_strike(const struct stage *stage, const Wire__Result *result)
{
    return stage->room || is_spooled(result->out) || is_spooled(result->err);
}

void stage_strike(const struct stage *stage, struct store *store, Wire__Result *result, bool killed)
{
    const bool ran = result->kind == WIRE__RESULT__KIND__RAN;
    store_output(store, result, &result->out, ran);
    store_output(store, result, &result->err, ran);
    if (!stage->room)
        return;
    if (result->kind == WIRE__RESULT__KIND__RAN && !killed && !result_failed(result))
        return_files(stage, store, result);
    store_reclaim(store, stage->room);
}

void stage_free(struct stage *stage)
{
    manifest_free(&stage->manifest);
    free(stage->room);
    free(stage->draft);
    buffer_free(&stage->args);
    free(stage->input_path);
    free(stage->error);
}
