#include "link/tls_sniffer.h"

#include "base/alloc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { RECORD_HEADER_BYTES = 5, MAX_PEEK_BYTES = 4096, HANDSHAKE_RECORD = 22 };

struct caller {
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
    struct caller *caller = handle->data;
    if (--caller->open_handles == 0)
        free(caller);
}

/* The caller lasts until the loop's next turn. Returns its descriptor. */
static int release(struct caller *caller)
{
    deque_remove(&caller->tls_sniffer->callers, caller);
    uv_close((uv_handle_t *)&caller->poll, on_handle_closed);
    uv_close((uv_handle_t *)&caller->deadline, on_handle_closed);
    return caller->fd;
}

/* The kernel then reports the socket readable only with that much, or at its end. */
static void await(struct caller *caller, int bytes)
{
    caller->awaited_bytes = bytes;
    setsockopt(caller->fd, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct caller *caller = poll->data;
    uint8_t bytes[MAX_PEEK_BYTES];
    const ssize_t size = recv(caller->fd, bytes, sizeof bytes, MSG_PEEK);
    if (size < 0 && errno == EAGAIN)
        return;
    if (size < caller->awaited_bytes || bytes[0] != HANDSHAKE_RECORD) {
        close(release(caller));
        return;
    }
    const int whole = MIN(RECORD_HEADER_BYTES + (bytes[3] << 8 | bytes[4]), MAX_PEEK_BYTES);
    await(caller, size < whole ? whole : 1);
    if (size >= whole)
        caller->tls_sniffer->sorted(
            caller->tls_sniffer->user, release(caller), caller->address,
            memmem(bytes, (size_t)whole, TLS_SNIFFER_PROTOCOL, strlen(TLS_SNIFFER_PROTOCOL)));
}

static void on_deadline(uv_timer_t *timer)
{
    close(release(timer->data));
}

void tls_sniffer_add(struct tls_sniffer *tls_sniffer, int fd, const char *address)
{
    if (tls_sniffer->callers.count >= tls_sniffer->capacity)
        close(release(deque_at(&tls_sniffer->callers, 0)));
    struct caller *caller = alloc_zeroed(1, sizeof *caller);
    *caller = (struct caller){.tls_sniffer = tls_sniffer, .fd = fd, .open_handles = 2};
    snprintf(caller->address, sizeof caller->address, "%s", address);
    await(caller, RECORD_HEADER_BYTES);
    uv_poll_init(tls_sniffer->loop, &caller->poll, fd);
    uv_timer_init(tls_sniffer->loop, &caller->deadline);
    caller->poll.data = caller->deadline.data = caller;
    uv_poll_start(&caller->poll, UV_READABLE, on_readable);
    uv_timer_start(&caller->deadline, on_deadline, (uint64_t)LINK_SILENT_TICKS * LINK_TICK_MS, 0);
    deque_push_back(&tls_sniffer->callers, caller);
}

void tls_sniffer_close(struct tls_sniffer *tls_sniffer)
{
    while (tls_sniffer->callers.count)
        close(release(deque_at(&tls_sniffer->callers, 0)));
    deque_free(&tls_sniffer->callers, NULL);
}
