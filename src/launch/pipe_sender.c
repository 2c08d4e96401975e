#include "launch/pipe_sender.h"

#include "base/deque.h"
#include "node/net/peers.h"
#include "wire/proto.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

struct sent_pipe {
    uv_poll_t poll;
    struct pipe_sender *sender;
    int fd;
    uint64_t seq;
    uint64_t agent;
    uint64_t attempt;
    uint64_t room_bytes;
};

/* With no bytes, it sends the end. */
static void send_bytes(const struct sent_pipe *pipe, const uint8_t *bytes, size_t size)
{
    Wire__Piped piped = WIRE__PIPED__INIT;
    piped.seq = pipe->seq;
    piped.attempt = pipe->attempt;
    piped.data = (ProtobufCBinaryData){size, proto_borrow(bytes)};
    piped.ends = !size;
    peers_send(node_peers(pipe->sender->node), pipe->agent, MESSAGE(PIPED, piped, &piped), true);
}

static void on_closed(uv_handle_t *poll)
{
    free(poll->data);
}

static void close_pipe(struct sent_pipe *pipe)
{
    map_take(&pipe->sender->pipes, pipe->seq);
    uv_close((uv_handle_t *)&pipe->poll, on_closed);
    close(pipe->fd);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct sent_pipe *pipe = poll->data;
    uint8_t bytes[VALIDATE_MAX_INLINE_BYTES];
    while (pipe->room_bytes) {
        const ssize_t got = read(pipe->fd, bytes, MIN(pipe->room_bytes, sizeof bytes));
        if (got < 0 && status == 0 && (errno == EAGAIN || errno == EINTR))
            return;
        /* Only a terminal can fail, by hanging up. */
        send_bytes(pipe, bytes, (size_t)MAX(got, 0));
        if (got <= 0) {
            close_pipe(pipe);
            return;
        }
        pipe->room_bytes -= (uint64_t)got;
    }
    uv_poll_stop(poll);
}

static struct sent_pipe *open_pipe(struct pipe_sender *sender, uint64_t agent,
                                   const Wire__Piped *piped)
{
    struct sent_pipe opened = {
        .sender = sender, .seq = piped->seq, .agent = agent, .attempt = piped->attempt};
    if (!sender->open(sender->context, piped->seq, &opened.fd))
        return NULL;
    if (opened.fd < 0) {
        send_bytes(&opened, NULL, 0);
        return NULL;
    }
    struct sent_pipe *pipe = alloc_zeroed(1, sizeof *pipe);
    *pipe = opened;
    uv_poll_init(node_parts(sender->node)->loop, &pipe->poll, pipe->fd);
    pipe->poll.data = pipe;
    map_put(&sender->pipes, pipe->seq, pipe);
    return pipe;
}

void pipe_sender_receive(struct pipe_sender *sender, uint64_t agent, const Wire__Piped *piped)
{
    struct sent_pipe *pipe = map_get(&sender->pipes, piped->seq);
    const bool is_own = pipe && pipe->agent == agent && pipe->attempt == piped->attempt;
    if (pipe && (piped->opens || (piped->ends && is_own)))
        close_pipe(pipe);
    pipe = piped->opens ? open_pipe(sender, agent, piped) : is_own && !piped->ends ? pipe : NULL;
    if (!pipe)
        return;
    pipe->room_bytes += piped->room_bytes;
    uv_poll_start(&pipe->poll, UV_READABLE, on_readable);
}

void pipe_sender_drop(struct pipe_sender *sender, uint64_t agent)
{
    struct deque dropped = {0};
    size_t cursor = 0;
    for (struct sent_pipe *pipe; (pipe = map_next(&sender->pipes, &cursor));)
        if (!agent || pipe->agent == agent)
            deque_push_back(&dropped, pipe);
    while (dropped.count)
        close_pipe(deque_pop_front(&dropped));
    deque_free(&dropped, NULL);
    if (!agent)
        map_free(&sender->pipes, NULL);
}
