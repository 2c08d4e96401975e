#include "node/net/tunnel.h"

#include "core/overlay/overlay.h"
#include "link/certificate.h"

#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WINDOW_BYTES = 1 << 20, /* sent, and not known to be written at the other end */
    READ_BYTES = 64 << 10,
    WRITE_OVERHEAD_BYTES = 256, /* so that the window also bounds the number of writes */
    ROUTE_WAIT_MS = 5000,
    LINGER_MS = LINK_SILENT_TICKS * LINK_TICK_MS,
    MAX_AT_COORDINATOR = 16 * TUNNEL_MAX_OPEN,
};

struct tunnel {
    struct tunnels *tunnels;
    uint64_t id;
    uint64_t peer;
    char *address; /* until it has been sent */
    uv_pipe_t socket;
    uv_timer_t deadline;
    uv_shutdown_t shutdown;
    uint32_t open_handles;
    uint64_t sent_bytes;    /* of our window */
    uint64_t taken_bytes;   /* of the peer's */
    uint64_t written_bytes; /* of those, the ones that we have yet to give back */
    bool read_all, told_end, wrote_all;
};

struct write {
    uv_write_t request;
    size_t size;
    char bytes[];
};

static uv_stream_t *stream_of(struct tunnel *tunnel)
{
    return (uv_stream_t *)&tunnel->socket;
}

static void send_word(const struct tunnel *tunnel, Wire__Tunnel word)
{
    word.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&wire__tunnel__descriptor);
    word.id = tunnel->id;
    peers_send(node_peers(tunnel->tunnels->node), tunnel->peer, MESSAGE(TUNNEL, tunnel, &word),
               !word.written);
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct tunnel *tunnel = handle->data;
    if (--tunnel->open_handles)
        return;
    free(tunnel->address);
    free(tunnel);
}

static void close_tunnel(struct tunnel *tunnel)
{
    if (uv_is_closing((uv_handle_t *)&tunnel->socket))
        return;
    if (!tunnel->read_all && !tunnel->address)
        send_word(tunnel, (Wire__Tunnel){.end = true});
    map_take(&tunnel->tunnels->open, tunnel->id);
    uv_close((uv_handle_t *)&tunnel->socket, on_handle_closed);
    uv_close((uv_handle_t *)&tunnel->deadline, on_handle_closed);
}

static void on_deadline(uv_timer_t *timer)
{
    close_tunnel(timer->data);
}

static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)handle, (void)suggested;
    *buffer = uv_buf_init(alloc_resize(NULL, READ_BYTES, 1), READ_BYTES);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    struct tunnel *tunnel = stream->data;
    if (size)
        send_word(tunnel,
                  (Wire__Tunnel){.data = {size > 0 ? (size_t)size : 0, (uint8_t *)buffer->base},
                                 .end = size < 0});
    free(buffer->base);
    tunnel->read_all = size < 0;
    tunnel->sent_bytes += size > 0 ? (uint64_t)size + WRITE_OVERHEAD_BYTES : 0;
    if (tunnel->read_all || tunnel->sent_bytes >= WINDOW_BYTES)
        uv_read_stop(stream);
    if (size < 0 && (tunnel->wrote_all || size != UV_EOF))
        close_tunnel(tunnel);
}

static void on_written(uv_write_t *request, int status)
{
    struct tunnel *tunnel = request->handle->data;
    tunnel->written_bytes += ((struct write *)request)->size + WRITE_OVERHEAD_BYTES;
    free(request);
    /* After a failure the socket may still have last words to read, and then its end. */
    if (status == UV_ECANCELED || tunnel->written_bytes < WINDOW_BYTES / 4 ||
        uv_is_closing((uv_handle_t *)&tunnel->socket))
        return;
    send_word(tunnel, (Wire__Tunnel){.written = tunnel->written_bytes});
    tunnel->taken_bytes -= tunnel->written_bytes;
    tunnel->written_bytes = 0;
}

static void on_shut_down(uv_shutdown_t *request, int status)
{
    (void)status;
    struct tunnel *tunnel = request->handle->data;
    tunnel->wrote_all = true;
    if (tunnel->read_all)
        close_tunnel(tunnel);
}

/* Each direction ends by itself, since a reset could destroy a refusal that is still under way. */
static bool take_word(struct tunnel *tunnel, const Wire__Tunnel *word)
{
    if (word->written > tunnel->sent_bytes ||
        (word->data.len && (tunnel->told_end || tunnel->taken_bytes >= WINDOW_BYTES)))
        return false;
    tunnel->sent_bytes -= word->written;
    if (word->written && !tunnel->read_all && tunnel->sent_bytes < WINDOW_BYTES)
        uv_read_start(stream_of(tunnel), on_allocate, on_read);
    if (word->data.len) {
        struct write *write = alloc_resize(NULL, sizeof *write + word->data.len, 1);
        write->size = word->data.len;
        memcpy(write->bytes, word->data.data, write->size);
        tunnel->taken_bytes += write->size + WRITE_OVERHEAD_BYTES;
        const uv_buf_t buffer = uv_buf_init(write->bytes, (unsigned)write->size);
        if (uv_write(&write->request, stream_of(tunnel), &buffer, 1, on_written)) {
            free(write);
            return false;
        }
    }
    if (!word->end || tunnel->told_end)
        return true;
    tunnel->told_end = true;
    uv_timer_start(&tunnel->deadline, on_deadline, LINGER_MS, 0);
    return uv_shutdown(&tunnel->shutdown, stream_of(tunnel), on_shut_down) == 0;
}

static struct tunnel *add(struct tunnels *tunnels, uint64_t id, uint64_t peer, int fd)
{
    uv_loop_t *loop = node_parts(tunnels->node)->loop;
    struct tunnel *tunnel = alloc_zeroed(1, sizeof *tunnel);
    *tunnel = (struct tunnel){.tunnels = tunnels, .id = id, .peer = peer, .open_handles = 2};
    uv_pipe_init(loop, &tunnel->socket, false);
    uv_pipe_open(&tunnel->socket, fd);
    uv_timer_init(loop, &tunnel->deadline);
    tunnel->socket.data = tunnel->deadline.data = tunnel;
    map_put(&tunnels->open, id, tunnel);
    return tunnel;
}

static void open_far_end(struct tunnel *tunnel)
{
    uv_timer_stop(&tunnel->deadline);
    send_word(tunnel, (Wire__Tunnel){.address = tunnel->address});
    free(tunnel->address);
    tunnel->address = NULL;
    uv_read_start(stream_of(tunnel), on_allocate, on_read);
}

void tunnel_offer(struct tunnels *tunnels, int fd, const char *address)
{
    if (tunnels->open.count >= TUNNEL_MAX_OPEN) {
        close(fd);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct tunnel *tunnel = add(tunnels, certificate_random_id(), COORDINATOR_NODE, fd);
    tunnel->address = alloc_string(address);
    uv_timer_start(&tunnel->deadline, on_deadline, ROUTE_WAIT_MS, 0);
    if (core_overlay(node_core(tunnels->node))->circuit_open)
        open_far_end(tunnel);
}

int tunnel_receive(struct tunnels *tunnels, const Wire__Message *message)
{
    const Wire__Tunnel *word = message->tunnel;
    struct tunnel *tunnel = map_get(&tunnels->open, word->id);
    if (tunnel && tunnel->peer == message->from && !take_word(tunnel, word))
        close_tunnel(tunnel);
    if (tunnel || !word->address[0] || message->to != COORDINATOR_NODE)
        return -1;
    int ends[2];
    if (tunnels->open.count >= MAX_AT_COORDINATOR ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0) {
        send_word(&(struct tunnel){tunnels, word->id, .peer = message->from},
                  (Wire__Tunnel){.end = true});
        return -1;
    }
    uv_read_start(stream_of(add(tunnels, word->id, message->from, ends[0])), on_allocate, on_read);
    return ends[1];
}

void tunnel_route(struct tunnels *tunnels, uint64_t peer, bool up)
{
    struct deque found = {0};
    struct tunnel *tunnel;
    for (size_t cursor = 0; (tunnel = map_next(&tunnels->open, &cursor));)
        if (!peer || (tunnel->peer == peer && up == (tunnel->address != NULL)))
            deque_push_back(&found, tunnel);
    while ((tunnel = deque_pop_front(&found)))
        (up ? open_far_end : close_tunnel)(tunnel);
    deque_free(&found, NULL);
}

void tunnel_close_all(struct tunnels *tunnels)
{
    tunnel_route(tunnels, 0, false);
    map_free(&tunnels->open, NULL);
}
