/* A thread that works beside the event loop, with the lock that the two share and a way for each
 * to wake the other. Whatever may block for long, such as reading input or committing the
 * ledger, runs on one. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <uv.h>

struct thread {
    pthread_t id;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    uv_async_t news; /* its data is the context */
    bool started;
    void *(*body)(void *context);
    /* Apart from the lock above, which a thread that is stuck may hold. */
    struct {
        pthread_mutex_t lock;
        pthread_cond_t wake;
        bool reached;
    } end;
};

/* on_news runs on the loop after thread_tell_loop(), at least once for any number of calls. */
bool thread_start(struct thread *thread, uv_loop_t *loop, void *(*body)(void *context),
                  uv_async_cb on_news, void *context, struct error *error);
void thread_tell_loop(struct thread *thread);
/* False if it is still busy after wait_ms, as in a read or write that may never end. */
bool thread_join(struct thread *thread, uint32_t wait_ms);

enum { THREAD_WAIT_FOR_EVER = 0 };

/* Calls work on libuv's pool, and runs the loop until it returns. */
void thread_run_aside(uv_loop_t *loop, void (*work)(void *context), void *context);
