#include "cli/loop.h"

#include "host/signals.h"

#include <unistd.h>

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
