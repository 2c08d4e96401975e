#include "link/tls_sniffer.h"

#include "base/alloc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { RECORD_HEADER_BYTES = 5, MAX_PEEK_BYTES = 4096, HANDSHAKE_RECORD = 22 };

struct sniffed_connection {
    struct tls_sniffer *tls_sniffer;
    int fd;
    int awaited_bytes;
    char address[LINK_MAX_ADDRESS_BYTES + 1];
    uv_poll_t poll;
    uv_timer_t deadline;
    uint32_t open_handles;
};

static void on_handle_closed(uv_handle_t *handle)
{
    struct sniffed_connection *connection = handle->data;
    if (--connection->open_handles == 0)
        free(connection);
}

/* The connection lasts until the loop's next turn. Returns its descriptor. */
static int release(struct sniffed_connection *connection)
{
    deque_remove(&connection->tls_sniffer->connections, connection);
    uv_close((uv_handle_t *)&connection->poll, on_handle_closed);
    uv_close((uv_handle_t *)&connection->deadline, on_handle_closed);
    return connection->fd;
}

/* The kernel then reports the socket readable only with that much, or at its end. */
static void await(struct sniffed_connection *connection, int bytes)
{
    connection->awaited_bytes = bytes;
    setsockopt(connection->fd, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct sniffed_connection *connection = poll->data;
    uint8_t bytes[MAX_PEEK_BYTES];
    const ssize_t size = recv(connection->fd, bytes, sizeof bytes, MSG_PEEK);
    if (size < 0 && errno == EAGAIN)
        return;
    if (size < connection->awaited_bytes || bytes[0] != HANDSHAKE_RECORD) {
        close(release(connection));
        return;
    }
    const int whole = MIN(RECORD_HEADER_BYTES + (bytes[3] << 8 | bytes[4]), MAX_PEEK_BYTES);
    await(connection, size < whole ? whole : 1);
    const char *own = connection->tls_sniffer->protocol,
               *protocol = own ? own : TLS_SNIFFER_PROTOCOL;
    if (size >= whole)
        connection->tls_sniffer->sorted(connection->tls_sniffer->user, release(connection),
                                        connection->address,
                                        memmem(bytes, (size_t)whole, protocol, strlen(protocol)));
}

static void on_deadline(uv_timer_t *timer)
{
    close(release(timer->data));
}

void tls_sniffer_add(struct tls_sniffer *tls_sniffer, int fd, const char *address)
{
    if (tls_sniffer->connections.count >= tls_sniffer->capacity)
        close(release(deque_at(&tls_sniffer->connections, 0)));
    struct sniffed_connection *connection = alloc_zeroed(1, sizeof *connection);
    *connection =
        (struct sniffed_connection){.tls_sniffer = tls_sniffer, .fd = fd, .open_handles = 2};
    snprintf(connection->address, sizeof connection->address, "%s", address);
    await(connection, RECORD_HEADER_BYTES);
    uv_poll_init(tls_sniffer->loop, &connection->poll, fd);
    uv_timer_init(tls_sniffer->loop, &connection->deadline);
    connection->poll.data = connection->deadline.data = connection;
    uv_poll_start(&connection->poll, UV_READABLE, on_readable);
    uv_timer_start(&connection->deadline, on_deadline, (uint64_t)LINK_SILENT_TICKS * LINK_TICK_MS,
                   0);
    deque_push_back(&tls_sniffer->connections, connection);
}

void tls_sniffer_close(struct tls_sniffer *tls_sniffer)
{
    while (tls_sniffer->connections.count)
        close(release(deque_at(&tls_sniffer->connections, 0)));
    deque_free(&tls_sniffer->connections, NULL);
}
