#include "client/input/block_buffer.h"

#include "base/file.h"
#include "wire/proto.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Parts begin on a page, so that the whole of one can be given back. */
enum { PAGE_BYTES = 65536 };

struct part {
    uint64_t offset;
    uint64_t size;
};

static bool keep(struct stash *stash, uint64_t task, const struct block *block, Wire__Range *range,
                 struct error *error)
{
    if (!stash->path) {
        stash->fd = memfd_create("blocks", MFD_CLOEXEC);
        if (stash->fd < 0)
            return fail_errno(error, "cannot keep a block of the input");
        stash->path = alloc_format("/proc/%d/fd/%d", getpid(), stash->fd);
    }
    const size_t body_size = block->path ? 0 : block->size;
    if (lseek(stash->fd, (off_t)stash->end, SEEK_SET) < 0 ||
        !file_write_all(stash->fd, block->head, block->head_size) ||
        !file_write_all(stash->fd, block->data, body_size))
        return fail_errno(error, "cannot keep a block of the input");
    range->path = stash->path;
    range->offset = stash->end;
    range->size = block->head_size + body_size;
    struct part *part = alloc_zeroed(1, sizeof *part);
    *part = (struct part){stash->end, (range->size / PAGE_BYTES + 1) * PAGE_BYTES};
    stash->end += part->size;
    pthread_mutex_lock(stash->lock);
    map_put(&stash->parts, task, part);
    stash->holds_bodies = !block->path;
    pthread_mutex_unlock(stash->lock);
    return true;
}

Wire__Task *stash_block(struct stash *stash, const Wire__Task *task, const struct block *block,
                        struct error *error)
{
    Wire__Range kept = WIRE__RANGE__INIT, in_place = WIRE__RANGE__INIT;
    Wire__Range *ranges[2];
    Wire__Task fed = *task;
    fed.input = ranges;
    if (!block->path || block->head_size) {
        if (!keep(stash, task->id, block, &kept, error))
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

void stash_release(struct stash *stash, uint64_t task)
{
    struct part *part = map_take(&stash->parts, task);
    if (part)
        fallocate(stash->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)part->offset,
                  (off_t)part->size);
    free(part);
}

void stash_free(struct stash *stash)
{
    if (stash->path)
        close(stash->fd);
    free(stash->path);
    map_free(&stash->parts, free);
}
