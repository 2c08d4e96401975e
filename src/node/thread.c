#include "node/thread.h"

#include "host/clock.h"

#include <errno.h>

bool thread_start(struct thread *thread, uv_loop_t *loop, void *(*body)(void *context),
                  uv_async_cb on_news, void *context, struct error *error)
{
    pthread_mutex_init(&thread->lock, NULL);
    pthread_cond_init(&thread->wake, NULL);
    uv_async_init(loop, &thread->news, on_news);
    thread->news.data = context;
    errno = pthread_create(&thread->id, NULL, body, context);
    thread->started = errno == 0;
    if (thread->started)
        return true;
    error_format_errno(error, "cannot start a thread");
    uv_close((uv_handle_t *)&thread->news, NULL);
    return false;
}

void thread_tell_loop(struct thread *thread)
{
    uv_async_send(&thread->news);
}

bool thread_join(struct thread *thread, uint32_t wait_ms)
{
    if (!thread->started)
        return true;
    const struct timespec deadline = clock_deadline(clock_steady_ms() + wait_ms);
    thread->started =
        pthread_clockjoin_np(thread->id, NULL, CLOCK_MONOTONIC, wait_ms ? &deadline : NULL) != 0;
    if (!thread->started)
        uv_close((uv_handle_t *)&thread->news, NULL);
    return !thread->started;
}
