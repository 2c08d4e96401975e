#include "node/stage.h"

#include "base/file.h"
#include "host/draft.h"
#include "node/alias.h"
#include "store/tree.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/vet.h"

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

/* So that a task finds a program that --setup compiled. */
static bool link_what_setup_made(const struct stage *stage, const struct lodging *lodging,
                                 struct error *error)
{
    bool linked = true;
    for (size_t i = 0; linked && i < lodging->made.count; i++)
        linked = lodging_link(lodging->base, lodging->made.items[i], stage->room, error);
    return linked;
}

static void name_draft(struct stage *stage)
{
    const char *slash = strrchr(stage->manifest.output_name, '/');
    char *path =
        alloc_format("%s/%s", stage->room, slash ? slash + 1 : stage->manifest.output_name);
    stage->draft = draft_name(path, "out");
    free(path);
}

bool stage_set(struct stage *stage, const struct lodging *lodging, struct store *store,
               const Wire__Task *task, const struct template_values *values, bool *broken,
               struct error *error)
{
    stage->input_path = store_locate(store, task->input_blob);
    *broken = false;
    if (!needs_room(lodging))
        return true;
    if (!manifest_make(&stage->manifest, &lodging->recipe, values, error))
        return false;
    stage->room = lodging_make_room(lodging, store, error);
    *broken = !stage->room;
    if (!stage->room)
        return false;
    errno = 0;
    if (!tree_unpack(store, task->files, task->n_files, stage->room, TREE_PRIVATE, error)) {
        *broken = is_disk_fault(errno);
        return false;
    }
    make_parents(stage);
    if (stage->manifest.output_name)
        name_draft(stage);
    alias_arguments(values->args, &stage->manifest, stage->room, &stage->args);
    *broken = !link_what_setup_made(stage, lodging, error);
    return !*broken;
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
    if (wanted && store_add(store, spooled->path, STORE_COPY_ONCE, &blob, &error)) {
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
    file_remove_tree(stage->room);
}

void stage_free(struct stage *stage)
{
    manifest_free(&stage->manifest);
    free(stage->room);
    free(stage->draft);
    buffer_free(&stage->args);
    free(stage->input_path);
}
