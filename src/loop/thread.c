#include "loop/thread.h"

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

struct blocking_call {
    uv_work_t job;
    void (*work)(void *context);
    void *context;
    bool done;
};

static void run_call(uv_work_t *job)
{
    const struct blocking_call *call = job->data;
    call->work(call->context);
}

static void after_call(uv_work_t *job, int status)
{
    (void)status;
    ((struct blocking_call *)job->data)->done = true;
}

void thread_run_aside(uv_loop_t *loop, void (*work)(void *context), void *context)
{
    struct blocking_call call = {.job.data = &call, .work = work, .context = context};
    uv_queue_work(loop, &call.job, run_call, after_call);
    while (!call.done)
        uv_run(loop, UV_RUN_ONCE);
}
