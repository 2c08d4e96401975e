#include "loop/loop.h"

#include "host/signals.h"

#include <unistd.h>

enum { FLUSH_MS = 2000 };

bool loop_init(uv_loop_t *loop, struct error *error)
{
    const int code = uv_loop_init(loop);
    return code == 0 || fail(error, "cannot start the event loop: %s", uv_strerror(code));
}

static void on_pending(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    const struct loop_signals *signals = poll->data;
    signals->check(signals->context);
}

bool loop_signals_start(struct loop_signals *signals, uv_loop_t *loop, void (*check)(void *context),
                        void *context, struct error *error)
{
    const int fd = signals_open();
    if (fd < 0)
        return fail_errno(error, "cannot watch for signals");
    *signals = (struct loop_signals){.fd = fd, .check = check, .context = context};
    uv_poll_init(loop, &signals->poll, fd);
    signals->poll.data = signals;
    uv_poll_start(&signals->poll, UV_READABLE, on_pending);
    return true;
}

void loop_signals_stop(struct loop_signals *signals)
{
    if (signals->check)
        uv_poll_stop(&signals->poll);
}

void loop_signals_close(struct loop_signals *signals)
{
    if (signals->check)
        close(signals->fd);
    signals->check = NULL;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void on_patience_over(uv_timer_t *timer)
{
    *(bool *)timer->data = true;
}

void loop_close(uv_loop_t *loop)
{
    uv_timer_t patience;
    bool expired = false;
    uv_timer_init(loop, &patience);
    patience.data = &expired;
    uv_timer_start(&patience, on_patience_over, FLUSH_MS, 0);
    uv_unref((uv_handle_t *)&patience);
    while (!expired && uv_run(loop, UV_RUN_ONCE)) {
    }
    uv_walk(loop, close_handle, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
}
