#include "link/backlog.h"

#include "wire/proto.h"

#include <stdlib.h>

/* Up to here, copying frames together costs less than another write. */
enum { BATCH_BYTES = 64 << 10 };

static void free_batch(void *batch)
{
    buffer_free(batch);
    free(batch);
}

void backlog_add(struct backlog *backlog, const void *message, bool bulk)
{
    if (!bulk) {
        proto_pack_frame(message, &backlog->control);
        return;
    }
    struct deque *batches = &backlog->bulk;
    struct buffer *batch = batches->count ? deque_at(batches, batches->count - 1) : NULL;
    if (!batch || batch->size >= BATCH_BYTES) {
        batch = alloc_zeroed(1, sizeof *batch);
        deque_push_back(batches, batch);
    }
    const size_t before = batch->size;
    proto_pack_frame(message, batch);
    backlog->bulk_bytes += batch->size - before;
}

size_t backlog_size(const struct backlog *backlog)
{
    return backlog->leaving.size - backlog->left_bytes + backlog->control.size +
           backlog->bulk_bytes;
}

static void settle_next(struct backlog *backlog)
{
    backlog->leaving = backlog->control;
    backlog->control = (struct buffer){0};
    if (!backlog->bulk.count)
        return;
    struct buffer *batch = deque_at(&backlog->bulk, 0);
    if (backlog->leaving.size && batch->size > BATCH_BYTES)
        return;
    deque_pop_front(&backlog->bulk);
    backlog->bulk_bytes -= batch->size;
    if (backlog->leaving.size) {
        buffer_add(&backlog->leaving, batch->data, batch->size);
        buffer_free(batch);
    } else {
        backlog->leaving = *batch;
    }
    free(batch);
}

const char *backlog_front(struct backlog *backlog, size_t *size)
{
    if (!backlog->leaving.size)
        settle_next(backlog);
    *size = backlog->leaving.size - backlog->left_bytes;
    return backlog->leaving.data + backlog->left_bytes;
}

void backlog_consume(struct backlog *backlog, size_t size)
{
    backlog->left_bytes += size;
    if (backlog->left_bytes == backlog->leaving.size) {
        buffer_free(&backlog->leaving);
        backlog->left_bytes = 0;
    }
}

void backlog_free(struct backlog *backlog)
{
    buffer_free(&backlog->leaving);
    buffer_free(&backlog->control);
    deque_free(&backlog->bulk, free_batch);
    *backlog = (struct backlog){0};
}
