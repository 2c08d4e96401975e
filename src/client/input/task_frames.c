#include "client/input/task_frames.h"

#include "client/executor/kept_results.h"
#include "wire/proto.h"

#include <errno.h>
#include <unistd.h>

enum { READ_BYTES = 65536 };

static bool await_bytes(struct task_frames *frames, size_t size, struct error *error)
{
    struct buffer *bytes = &frames->bytes;
    while (bytes->size - frames->taken_bytes < size) {
        if (frames->taken_bytes)
            buffer_drop_front(bytes, frames->taken_bytes);
        frames->taken_bytes = 0;
        const ssize_t got =
            TEMP_FAILURE_RETRY(read(frames->fd, buffer_reserve(bytes, READ_BYTES), READ_BYTES));
        if (got <= 0)
            return got ? fail_errno(error, "cannot read the program's tasks")
                       : fail(error, "the program has gone before the end of its tasks");
        buffer_resize(bytes, bytes->size + (size_t)got);
    }
    return true;
}

static bool read_offer(struct task_frames *frames, struct error *error)
{
    if (!await_bytes(frames, PROTO_FRAME_HEADER_BYTES, error))
        return false;
    const size_t size = proto_frame_size(frames->bytes.data + frames->taken_bytes);
    frames->taken_bytes += PROTO_FRAME_HEADER_BYTES;
    if (!await_bytes(frames, size, error))
        return false;
    arena_clear(&frames->arena);
    const Wire__Message *message = proto_unpack_into(
        &frames->arena, &wire__message__descriptor, frames->bytes.data + frames->taken_bytes, size);
    frames->taken_bytes += size;
    frames->next_task = 0;
    frames->offer =
        message && message->body_case == WIRE__MESSAGE__BODY_OFFER ? message->offer : NULL;
    return frames->offer || fail(error, "the program has sent something other than tasks");
}

enum feed_status task_frames_next(struct task_frames *frames, const Wire__Task **task,
                                  struct error *error)
{
    while (!frames->offer || frames->next_task == frames->offer->n_tasks) {
        if (frames->offer && frames->offer->seal)
            return FEED_END;
        if (!read_offer(frames, error))
            return FEED_FAILED;
    }
    *task = frames->offer->tasks[frames->next_task++];
    return !frames->kept || kept_results_apply(frames->kept, ++frames->count, (*task)->spec, error)
               ? FEED_MORE
               : FEED_FAILED;
}

void task_frames_free(struct task_frames *frames)
{
    buffer_free(&frames->bytes);
    arena_free(&frames->arena);
}
