/* Opens and closes the libuv event loop of a command or a node, and delivers signals on it.
 * Closing gives links two seconds to send what they have queued. */
#pragma once

#include "base/error.h"

#include <uv.h>

bool loop_init(uv_loop_t *loop, struct error *error);
/* Waits briefly for closing links to deliver, then closes every handle, and the loop. */
void loop_close(uv_loop_t *loop);

/* Zeroed, it watches nothing, and may be stopped and closed. */
struct loop_signals {
    int fd; /* for signals_next() */
    uv_poll_t poll;
    void (*check)(void *context);
    void *context;
};

/* Calls check while a signal is pending. It blocks them, so it comes before any thread. */
bool loop_signals_start(struct loop_signals *signals, uv_loop_t *loop, void (*check)(void *context),
                        void *context, struct error *error);
/* Before the loop closes. */
void loop_signals_stop(struct loop_signals *signals);
/* After that. */
void loop_signals_close(struct loop_signals *signals);
