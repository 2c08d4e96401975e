#include "node/worker/task_input.h"

#include "base/file.h"
#include "wire/flow.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static size_t count_parts(const Wire__Task *task)
{
    return 1 + flow_count_inputs(task);
}

/* Its size is 0 if that input gives standard input nothing. */
static Wire__Output part_at(const Wire__Task *task, size_t index)
{
    Wire__Output part = WIRE__OUTPUT__INIT;
    if (index)
        return flow_of(task)->inputs[index - 1]->value ? *flow_of(task)->inputs[index - 1]->value
                                                       : part;
    part.blob = task->input_blob;
    part.data = task->input_data;
    part.size = part.blob ? part.blob->size : part.data.len;
    return part;
}

static bool append(int fd, const Wire__FilePart *part)
{
    if (part->data.len || !part->size)
        return file_write_all(fd, part->data.data, part->data.len);
    const bool copied = file_copy_part(fd, part->path, 0, part->size);
    if (!copied && errno == ENODATA)
        errno = ESTALE; /* the file has shrunk */
    return copied;
}

static bool join_if_many(struct task_input *input, struct store *store, const Wire__Task *task,
                         struct error *error)
{
    Wire__Order order = WIRE__ORDER__INIT;
    void *parts = task_input_describe(input, task, &order);
    bool joined = true;
    if (wire__order__get_packed_size(&order) > FLOW_ORDERED_BYTES) {
        input->joined_path = store_scratch_pattern(store);
        int fd = mkostemp(input->joined_path, O_CLOEXEC);
        joined = fd >= 0;
        for (size_t i = 0; joined && i < order.n_input; i++) {
            joined = append(fd, order.input[i]);
            input->joined_bytes += order.input[i]->size;
        }
        joined = joined || fail_errno(error, "cannot write %s", input->joined_path);
        file_close(&fd);
    }
    free(parts);
    return joined;
}

bool task_input_stage(struct task_input *input, struct store *store, const Wire__Task *task,
                      struct error *error)
{
    for (size_t i = 0; i < count_parts(task); i++) {
        const Wire__Output part = part_at(task, i);
        char *path = part.blob ? store_keep(store, part.blob) : NULL;
        if (path) {
            words_adopt(&input->paths, path);
        } else if (part.blob) {
            error_format(error, "a task's standard input keeps disappearing from the cache");
            errno = ESTALE;
            return false;
        }
    }
    return join_if_many(input, store, task, error);
}

void *task_input_describe(const struct task_input *input, const Wire__Task *task,
                          Wire__Order *order)
{
    order->input = task->input;
    order->n_input = task->n_input;
    if (!input->paths.count && !task->input_data.len && !flow_count_inputs(task))
        return NULL;
    const size_t most = input->joined_path ? 1 : count_parts(task);
    Wire__FilePart *parts = alloc_zeroed(most, sizeof *parts + sizeof(Wire__FilePart *));
    order->input = (Wire__FilePart **)(void *)(parts + most);
    order->n_input = 0;
    for (size_t i = 0, paths = 0; i < most; i++) {
        const Wire__Output part = part_at(task, i);
        parts[i] = (Wire__FilePart)WIRE__FILE_PART__INIT;
        parts[i].size = input->joined_path ? input->joined_bytes : part.size;
        if (input->joined_path)
            parts[i].path = input->joined_path;
        else if (part.blob)
            parts[i].path = input->paths.items[paths++];
        else
            parts[i].data = part.data;
        if (parts[i].size || part.blob)
            order->input[order->n_input++] = &parts[i];
    }
    return parts;
}

void task_input_free(struct task_input *input)
{
    if (input->joined_path)
        unlink(input->joined_path);
    free(input->joined_path);
    words_free(&input->paths);
}
