#include "link/listener.h"

#include "base/alloc.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* In one turn: few, so that a crowd's handshakes end before later arrivals push them out. */
    MAX_ACCEPTS = 8,
    REST_MS = 100,
};

struct listener {
    int fd;
    struct listener_hooks hooks;
    void *user;
    uv_poll_t poll;
    uv_timer_t rest;
    uint32_t open_handles;
};

static void on_rested(uv_timer_t *rest);

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct listener *listener = poll->data;
    for (uint32_t i = 0; i < MAX_ACCEPTS && listener->fd >= 0; i++) {
        struct sockaddr_storage storage = {0};
        struct sockaddr *peer = (struct sockaddr *)&storage;
        const int fd =
            accept4(listener->fd, peer, &(socklen_t){sizeof storage}, SOCK_NONBLOCK | SOCK_CLOEXEC);
        const int code = errno;
        if (fd >= 0) {
            listener->hooks.accepted(listener->user, fd, peer);
        } else if (code == EAGAIN) {
            return;
        } else if (code != ECONNABORTED && code != EINTR) {
            uv_poll_stop(poll);
            uv_timer_start(&listener->rest, on_rested, REST_MS, 0);
            listener->hooks.starved(listener->user, code);
            return;
        }
    }
}

static void on_rested(uv_timer_t *rest)
{
    struct listener *listener = rest->data;
    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
}

struct listener *listener_open(uv_loop_t *loop, int fd, const struct listener_hooks *hooks,
                               void *user)
{
    struct listener *listener = alloc_zeroed(1, sizeof *listener);
    *listener = (struct listener){.fd = fd, .hooks = *hooks, .user = user, .open_handles = 2};
    const int code = uv_poll_init(loop, &listener->poll, fd);
    assert(code == 0);
    uv_timer_init(loop, &listener->rest);
    listener->poll.data = listener->rest.data = listener;
    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
    return listener;
}

int listener_fd(const struct listener *listener)
{
    return listener->fd;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct listener *listener = handle->data;
    if (--listener->open_handles == 0)
        free(listener);
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    uv_close((uv_handle_t *)&listener->poll, on_handle_closed);
    uv_close((uv_handle_t *)&listener->rest, on_handle_closed);
    close(listener->fd);
    listener->fd = -1;
}
