#include "host/guardian/stdin_feeder.h"

#include "base/file.h"
#include "host/shared_pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A whole block of the default size then goes in one call. */
enum { PIPE_BYTES = 1 << 20 };

struct stdin_feeder stdin_feeder_of(const Wire__Order *order)
{
    return (struct stdin_feeder){.ranges = order->input,
                                 .count = order->n_input,
                                 .file = -1,
                                 .pipe = {-1, -1},
                                 .is_live = order->live_input,
                                 .live_pipe = -1};
}

static bool open_range(struct stdin_feeder *feeder, struct error *error)
{
    file_close(&feeder->file);
    feeder->sent_bytes = 0;
    if (feeder->ranges[0]->data.len)
        return true;
    feeder->file = open(feeder->ranges[0]->path, O_RDONLY | O_CLOEXEC);
    return feeder->file >= 0 || fail_errno(error, "cannot read %s", feeder->ranges[0]->path);
}

bool stdin_feeder_open(struct stdin_feeder *feeder, struct error *error)
{
    if (feeder->count == 0 && !feeder->is_live)
        return true;
    if (feeder->count && feeder->ranges[0]->offset == SHARED_PIPE_OFFSET) {
        feeder->count = 0;
        feeder->pipe[0] = shared_pipe_take(feeder->ranges[0]->path, error);
        return feeder->pipe[0] >= 0;
    }
    if (pipe2(feeder->pipe, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot make a pipe");
    fcntl(feeder->pipe[1], F_SETPIPE_SZ, PIPE_BYTES);
    fcntl(feeder->pipe[1], F_SETFL, O_NONBLOCK);
    if (!feeder->is_live)
        return open_range(feeder, error);
    feeder->live_pipe = feeder->pipe[1];
    feeder->pipe[1] = -1;
    return true;
}

void stdin_feeder_hand_over(struct stdin_feeder *feeder)
{
    file_close(&feeder->pipe[0]);
}

static bool send_range(struct stdin_feeder *feeder, struct error *error)
{
    const Wire__FilePart *range = feeder->ranges[0];
    if (feeder->sent_bytes < range->size) {
        off64_t offset = (off64_t)(range->offset + feeder->sent_bytes);
        const uint64_t left = range->size - feeder->sent_bytes;
        const ssize_t sent = range->data.len
                                 ? write(feeder->pipe[1], range->data.data + offset, left)
                                 : splice(feeder->file, &offset, feeder->pipe[1], NULL,
                                          left < PIPE_BYTES ? left : PIPE_BYTES, SPLICE_F_NONBLOCK);
        if (sent == 0)
            return fail(error, "%s became shorter while a task read it", range->path);
        if (sent < 0 && errno == EPIPE)
            feeder->count = 0;
        if (sent < 0)
            return errno == EPIPE || errno == EAGAIN ||
                   fail_errno(error, "cannot read %s", range->path);
        feeder->sent_bytes += (uint64_t)sent;
    }
    if (feeder->sent_bytes < range->size)
        return true;
    feeder->ranges++;
    return --feeder->count == 0 || open_range(feeder, error);
}

bool stdin_feeder_more(struct stdin_feeder *feeder, struct error *error)
{
    const bool sent = send_range(feeder, error);
    if (!sent || feeder->count == 0)
        stdin_feeder_close(feeder);
    return sent;
}

void stdin_feeder_take(struct stdin_feeder *feeder, const Wire__Excerpt *question,
                       Wire__Excerpt *answer)
{
    /* After a lost answer, a question repeats what has been written. */
    if (feeder->live_pipe >= 0 && question->in_offset == feeder->sent_bytes) {
        const ssize_t sent = write(feeder->live_pipe, question->in.data, question->in.len);
        feeder->sent_bytes += sent > 0 ? (uint64_t)sent : 0;
        if (sent < 0 ? errno == EPIPE : question->in_ends && (size_t)sent == question->in.len)
            file_close(&feeder->live_pipe);
    }
    answer->in_offset = feeder->sent_bytes;
    answer->in_ends = feeder->live_pipe < 0;
}

void stdin_feeder_close(struct stdin_feeder *feeder)
{
    file_close(&feeder->file);
    file_close(&feeder->pipe[0]);
    file_close(&feeder->pipe[1]);
}
