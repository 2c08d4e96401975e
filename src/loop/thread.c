#include "loop/thread.h"

#include "host/condition.h"

#include <errno.h>

static void *run_body(void *argument)
{
    struct thread *thread = argument;
    thread->body(thread->news.data);
    pthread_mutex_lock(&thread->end.lock);
    thread->end.reached = true;
    pthread_cond_signal(&thread->end.wake);
    pthread_mutex_unlock(&thread->end.lock);
    return NULL;
}

bool thread_start(struct thread *thread, uv_loop_t *loop, void *(*body)(void *context),
                  uv_async_cb on_news, void *context, struct error *error)
{
    pthread_mutex_init(&thread->lock, NULL);
    condition_init(&thread->wake);
    pthread_mutex_init(&thread->end.lock, NULL);
    condition_init(&thread->end.wake);
    thread->end.reached = false;
    thread->body = body;
    uv_async_init(loop, &thread->news, on_news);
    thread->news.data = context;
    errno = pthread_create(&thread->id, NULL, run_body, thread);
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

static bool ends_within(struct thread *thread, uint32_t wait_ms)
{
    const struct timespec deadline = clock_deadline(clock_steady_ms() + wait_ms);
    pthread_mutex_lock(&thread->end.lock);
    while (!thread->end.reached &&
           condition_wait_until(&thread->end.wake, &thread->end.lock, &deadline)) {
    }
    const bool reached = thread->end.reached;
    pthread_mutex_unlock(&thread->end.lock);
    return reached;
}

bool thread_join(struct thread *thread, uint32_t wait_ms)
{
    if (!thread->started)
        return true;
    if (wait_ms != THREAD_WAIT_FOR_EVER && !ends_within(thread, wait_ms))
        return false;
    pthread_join(thread->id, NULL);
    thread->started = false;
    uv_close((uv_handle_t *)&thread->news, NULL);
    return true;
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
