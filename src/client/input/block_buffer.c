#include "client/input/block_buffer.h"

#include "base/file.h"
#include "host/kernel/descriptor.h"
#include "host/kernel/file_system.h"
#include "wire/proto.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Parts begin on a page, so that the whole of one can be given back. */
enum { PAGE_BYTES = 65536 };

struct block_part {
    uint64_t offset;
    uint64_t size;
};

static bool keep(struct block_buffer *block_buffer, uint64_t task, const struct block *block,
                 Wire__FilePart *range, struct error *error)
{
    if (!block_buffer->path) {
        block_buffer->fd = descriptor_in_memory("blocks");
        if (block_buffer->fd < 0)
            return fail_errno(error, "cannot keep a block of the input");
        block_buffer->path = alloc_string(descriptor_shared_path(block_buffer->fd).text);
    }
    const size_t body_size = block->path ? 0 : block->size;
    if (lseek(block_buffer->fd, (off_t)block_buffer->end, SEEK_SET) < 0 ||
        !file_write_all(block_buffer->fd, block->head, block->head_size) ||
        !file_write_all(block_buffer->fd, block->data, body_size))
        return fail_errno(error, "cannot keep a block of the input");
    range->path = block_buffer->path;
    range->offset = block_buffer->end;
    range->size = block->head_size + body_size;
    struct block_part *part = alloc_zeroed(1, sizeof *part);
    *part = (struct block_part){block_buffer->end, (range->size / PAGE_BYTES + 1) * PAGE_BYTES};
    block_buffer->end += part->size;
    pthread_mutex_lock(block_buffer->lock);
    map_put(&block_buffer->parts, task, part);
    block_buffer->holds_bodies = !block->path;
    pthread_mutex_unlock(block_buffer->lock);
    return true;
}

Wire__Task *block_buffer_block(struct block_buffer *block_buffer, const Wire__Task *task,
                               const struct block *block, struct error *error)
{
    Wire__FilePart kept = WIRE__FILE_PART__INIT, in_place = WIRE__FILE_PART__INIT;
    Wire__FilePart *ranges[2];
    Wire__Task fed = *task;
    fed.input = ranges;
    if (!block->path || block->head_size) {
        if (!keep(block_buffer, task->id, block, &kept, error))
            return NULL;
        ranges[fed.n_input++] = &kept;
    }
    if (block->path) {
        in_place.path = proto_borrow(block->path);
        in_place.offset = block->offset;
        in_place.size = block->size;
        ranges[fed.n_input++] = &in_place;
    }
    return proto_copy(&fed);
}

void block_buffer_release(struct block_buffer *block_buffer, uint64_t task)
{
    struct block_part *part = map_take(&block_buffer->parts, task);
    if (part)
        file_system_discard(block_buffer->fd, part->offset, part->size);
    free(part);
}

void block_buffer_free(struct block_buffer *block_buffer)
{
    if (block_buffer->path)
        close(block_buffer->fd);
    free(block_buffer->path);
    map_free(&block_buffer->parts, free);
}
