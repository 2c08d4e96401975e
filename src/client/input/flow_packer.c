#include "client/input/flow_packer.h"

#include "base/file.h"
#include "store/name.h"
#include "store/tree.h"
#include "wire/flow.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void refer_to_files(struct store *store, const char *directory, const Wire__Task *task)
{
    struct blob blob;
    for (size_t i = 0; i < task->n_files; i++) {
        if (!blob_from_wire(&blob, task->files[i]->blob))
            continue;
        char *path = name_join(directory, task->files[i]->name);
        store_refer(store, &blob, path);
        free(path);
    }
}

static bool add_bytes(struct store *store, ProtobufCBinaryData bytes, struct blob *blob,
                      struct error *error)
{
    char *path = store_scratch_pattern(store);
    int fd = mkostemp(path, O_CLOEXEC);
    bool added = (fd >= 0 && file_write_all(fd, bytes.data, bytes.len)) ||
                 fail_errno(error, "cannot write a task's input to %s (see --tmpdir)", path);
    file_close(&fd);
    added = added && store_add(store, path, STORE_MOVE, blob, error);
    if (!added)
        unlink(path);
    free(path);
    return added;
}

static bool pack_value(struct store *store, Wire__Input *input, struct error *error)
{
    Wire__Output *given = input->value;
    given->size = given->data.len;
    if (!given->path[0] && given->data.len <= VALIDATE_MAX_INLINE_BYTES)
        return true;
    struct blob blob;
    if (!(given->path[0] ? store_add(store, given->path, STORE_REFERENCE, &blob, error)
                         : add_bytes(store, given->data, &blob, error)))
        return false;
    Wire__Blob wire = blob_to_wire(&blob);
    Wire__Output stored = WIRE__OUTPUT__INIT;
    stored.blob = &wire;
    stored.size = blob.size;
    input->value = proto_copy(&stored);
    proto_free(given);
    return true;
}

static bool pack_name(struct store *store, const char *directory, const char *name,
                      struct tree *tree, struct error *error)
{
    return (flow_is_name(name) ||
            name_fail(error, "transfer", name, "it must be relative, with no \".\" or \"..\"")) &&
           tree_pack(store, directory, name, TREE_INPUT_REFERENCE, tree, error);
}

bool flow_packer_pack(struct store *store, const char *directory, Wire__Task *task,
                      struct error *error)
{
    Wire__Flow *flow = flow_of(task);
    refer_to_files(store, directory, task);
    struct tree tree = {task->files, task->n_files, task->n_files};
    bool packed = true;
    size_t kept = 0;
    for (size_t i = 0; i < flow->n_inputs; i++) {
        Wire__Input *input = flow->inputs[i];
        const bool is_name = !input->task && !input->value;
        if (input->value && (input->task || input->value->blob))
            packed = fail(error, "an input of the task is malformed");
        else if (packed && is_name)
            packed = pack_name(store, directory, input->name, &tree, error);
        else if (packed && input->value)
            packed = pack_value(store, input, error);
        if (is_name || !packed)
            proto_free(input);
        else
            flow->inputs[kept++] = input;
    }
    flow->n_inputs = kept;
    task->files = tree.files;
    task->n_files = tree.count;
    return packed && (wire__task__get_packed_size(task) <= VALIDATE_MAX_TASK_BYTES ||
                      fail(error, "its words, its list of files and its short values pass %d bytes",
                           VALIDATE_MAX_TASK_BYTES));
}
