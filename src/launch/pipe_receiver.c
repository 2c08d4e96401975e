#include "launch/pipe_receiver.h"

#include "base/deque.h"
#include "base/file.h"
#include "host/shared_pipe.h"
#include "node/net/peers.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* A window is what has been asked for and is not yet in the pipe. Many pipes get a smaller one
 * each, so that all of them together stay below LINK_MAX_QUEUED_BYTES. */
enum { WINDOWS_BYTES = 8 << 20, MOST_WINDOW_BYTES = 1 << 20, LEAST_WINDOW_BYTES = 16 << 10 };

struct received_pipe {
    uv_poll_t poll;
    struct pipe_receiver *receiver;
    uint64_t seq;
    uint64_t attempt;
    int ends[2]; /* the reading one stays open, since the guardian finds it by name */
    char *name;
    struct deque unwritten; /* of struct buffer */
    size_t written_bytes;   /* of the first */
    uint64_t window_bytes;
    bool has_ended;
};

static void tell_run(const struct received_pipe *pipe, Wire__Piped *piped)
{
    piped->seq = pipe->seq;
    piped->attempt = pipe->attempt;
    peers_send(node_peers(pipe->receiver->node), COORDINATOR_NODE, MESSAGE(PIPED, piped, piped),
               false);
}

static void ask_for_more(struct received_pipe *pipe, bool opens)
{
    const uint64_t share = WINDOWS_BYTES / pipe->receiver->pipes.count;
    const uint64_t most = MAX(MIN(share, MOST_WINDOW_BYTES), LEAST_WINDOW_BYTES);
    if (pipe->has_ended || pipe->window_bytes > most / 2)
        return;
    Wire__Piped piped = WIRE__PIPED__INIT;
    piped.opens = opens;
    piped.room_bytes = (uint32_t)(most - pipe->window_bytes);
    pipe->window_bytes = most;
    tell_run(pipe, &piped);
}

static void free_part(void *part)
{
    buffer_free(part);
    free(part);
}

/* The pipe has a reader for as long as it lasts, so a write fails only when it is full. */
static size_t write_some(struct received_pipe *pipe, const void *bytes, size_t size)
{
    const ssize_t result = write(pipe->ends[1], bytes, size);
    const size_t written = (size_t)MAX(result, 0);
    pipe->window_bytes -= written;
    return written;
}

static void on_writable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct received_pipe *pipe = poll->data;
    while (pipe->unwritten.count) {
        const struct buffer *part = deque_at(&pipe->unwritten, 0);
        pipe->written_bytes +=
            write_some(pipe, part->data + pipe->written_bytes, part->size - pipe->written_bytes);
        if (pipe->written_bytes < part->size)
            break;
        free_part(deque_pop_front(&pipe->unwritten));
        pipe->written_bytes = 0;
    }
    ask_for_more(pipe, false);
    if (pipe->unwritten.count)
        return;
    uv_poll_stop(poll);
    if (pipe->has_ended)
        file_close(&pipe->ends[1]);
}

void pipe_receiver_receive(struct pipe_receiver *receiver, const Wire__Piped *piped)
{
    struct received_pipe *pipe = map_get(&receiver->pipes, piped->attempt);
    if (!pipe || pipe->has_ended)
        return;
    const size_t size = piped->data.len;
    const size_t written =
        pipe->unwritten.count || !size ? 0 : write_some(pipe, piped->data.data, size);
    if (written < size) {
        struct buffer *part = alloc_zeroed(1, sizeof *part);
        buffer_add(part, piped->data.data + written, size - written);
        deque_push_back(&pipe->unwritten, part);
    }
    pipe->has_ended = piped->ends;
    ask_for_more(pipe, false);
    if (pipe->unwritten.count)
        uv_poll_start(&pipe->poll, UV_WRITABLE, on_writable);
    else if (pipe->has_ended)
        file_close(&pipe->ends[1]);
}

static uint64_t open_pipe(void *context, uint64_t seq, char **name, struct error *error)
{
    struct pipe_receiver *receiver = context;
    struct received_pipe *pipe = alloc_zeroed(1, sizeof *pipe);
    /* The window is roomy already, and roomy pipes count against a limit of the account. */
    *name = pipe->name = shared_pipe_make(pipe->ends, false, error);
    if (!pipe->name) {
        free(pipe);
        return 0;
    }
    pipe->receiver = receiver;
    pipe->seq = seq;
    pipe->attempt = ++receiver->attempts;
    uv_poll_init(node_parts(receiver->node)->loop, &pipe->poll, pipe->ends[1]);
    pipe->poll.data = pipe;
    map_put(&receiver->pipes, pipe->attempt, pipe);
    ask_for_more(pipe, true);
    return pipe->attempt;
}

static void free_pipe(void *pointer)
{
    struct received_pipe *pipe = pointer;
    file_close(&pipe->ends[0]);
    file_close(&pipe->ends[1]);
    deque_free(&pipe->unwritten, free_part);
    free(pipe->name);
    free(pipe);
}

static void on_closed(uv_handle_t *poll)
{
    free_pipe(poll->data);
}

static void close_pipe(void *context, uint64_t attempt)
{
    struct received_pipe *pipe = map_take(&((struct pipe_receiver *)context)->pipes, attempt);
    Wire__Piped piped = WIRE__PIPED__INIT;
    piped.ends = true;
    tell_run(pipe, &piped);
    uv_close((uv_handle_t *)&pipe->poll, on_closed);
}

void pipe_receiver_start(struct pipe_receiver *receiver, struct node *node)
{
    receiver->node = node;
    runner_set_pipes(node_runner(node), (struct runner_pipes){receiver, open_pipe, close_pipe});
}

void pipe_receiver_stop(struct pipe_receiver *receiver)
{
    size_t cursor = 0;
    for (struct received_pipe *pipe; (pipe = map_next(&receiver->pipes, &cursor));) {
        pipe->has_ended = true;
        uv_poll_stop(&pipe->poll);
    }
}

void pipe_receiver_free(struct pipe_receiver *receiver)
{
    map_free(&receiver->pipes, free_pipe);
}
