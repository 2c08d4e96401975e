#include "client/lock/lock_thread.h"

#include "base/background.h"
#include "host/clock.h"
#include "host/condition.h"
#include "loop/loop.h"
#include "wire/proto.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct lock_thread {
    struct lock_thread_hooks hooks;
    pthread_t thread;
    uv_loop_t loop;
    uv_async_t wakeup;
    struct lock_client *lock_client;
    _Atomic uint64_t deadline_ms; /* 0 unless it holds a lock */

    pthread_mutex_t mutex; /* for the rest */
    pthread_cond_t answered;
    Wire__LockRequest *lock_request; /* that the thread has yet to take */
    Wire__Reply *reply;
    enum lease_client_news news;
    struct error stall;
    bool closing;
};

static void on_news(void *context, enum lease_client_news news, const Wire__Reply *reply)
{
    struct lock_thread *lock_thread = context;
    const struct lock_thread_hooks *hooks = &lock_thread->hooks;
    const bool was_held = lock_thread->deadline_ms;
    if (news != LEASE_CLIENT_STALLED)
        lock_thread->deadline_ms =
            news == LEASE_CLIENT_HELD ? lock_client_deadline_ms(lock_thread->lock_client) : 0;
    if (news == LEASE_CLIENT_HELD && hooks->leased)
        hooks->leased(hooks->context, lock_thread->deadline_ms);
    if (was_held && !lock_thread->deadline_ms && hooks->lost)
        hooks->lost(hooks->context, reply->why);
    pthread_mutex_lock(&lock_thread->mutex);
    const bool awaited = !was_held && !lock_thread->lock_request;
    if (awaited && news == LEASE_CLIENT_STALLED) {
        if (!lock_thread->stall.text[0] && hooks->stalled)
            hooks->stalled(hooks->context, reply->why);
        error_format(&lock_thread->stall, "%s", reply->why);
    } else if (awaited && !lock_thread->reply) {
        lock_thread->reply = proto_copy(reply);
        lock_thread->news = news;
        pthread_cond_signal(&lock_thread->answered);
    }
    pthread_mutex_unlock(&lock_thread->mutex);
}

static void on_wakeup(uv_async_t *wakeup)
{
    struct lock_thread *lock_thread = wakeup->data;
    pthread_mutex_lock(&lock_thread->mutex);
    if (lock_thread->closing)
        uv_stop(wakeup->loop);
    else if (lock_thread->lock_request)
        lock_client_request(lock_thread->lock_client, lock_thread->lock_request);
    proto_free(lock_thread->lock_request);
    lock_thread->lock_request = NULL;
    pthread_mutex_unlock(&lock_thread->mutex);
}

static void *run(void *context)
{
    struct lock_thread *lock_thread = context;
    uv_run(&lock_thread->loop, UV_RUN_DEFAULT);
    lock_client_close(lock_thread->lock_client);
    uv_close((uv_handle_t *)&lock_thread->wakeup, NULL);
    loop_close(&lock_thread->loop);
    return NULL;
}

static bool start(struct lock_thread *lock_thread, const struct lock_endpoint *lock_endpoint,
                  struct error *error)
{
    if (!loop_init(&lock_thread->loop, error))
        return false;
    uv_async_init(&lock_thread->loop, &lock_thread->wakeup, on_wakeup);
    lock_thread->wakeup.data = lock_thread;
    lock_thread->lock_client =
        lock_client_open(&lock_thread->loop, lock_endpoint, on_news, lock_thread);
    if (background_start(&lock_thread->thread, run, lock_thread, error))
        return true;
    uv_stop(&lock_thread->loop);
    run(lock_thread);
    return false;
}

struct lock_thread *lock_thread_open(bool local, const struct lock_thread_hooks *hooks,
                                     struct error *error)
{
    struct lock_endpoint lock_endpoint;
    if (!lock_endpoint_find(&lock_endpoint, local, error))
        return NULL;
    struct lock_thread *lock_thread = alloc_zeroed(1, sizeof *lock_thread);
    if (hooks)
        lock_thread->hooks = *hooks;
    pthread_mutex_init(&lock_thread->mutex, NULL);
    condition_init(&lock_thread->answered);
    const bool started = start(lock_thread, &lock_endpoint, error);
    free(lock_endpoint.directory);
    if (started)
        return lock_thread;
    free(lock_thread);
    return NULL;
}

/* With the mutex. */
static void await(struct lock_thread *lock_thread, uint64_t timeout_ms)
{
    const struct timespec deadline = clock_deadline(clock_steady_ms() + timeout_ms);
    while (!lock_thread->reply &&
           condition_wait_until(&lock_thread->answered, &lock_thread->mutex, &deadline)) {
    }
}

Wire__Reply *lock_thread_ask(struct lock_thread *lock_thread, const Wire__LockRequest *lock_request,
                             uint64_t timeout_ms, bool *late, struct error *error)
{
    pthread_mutex_lock(&lock_thread->mutex);
    proto_free(lock_thread->lock_request);
    proto_free(lock_thread->reply);
    lock_thread->lock_request = proto_copy(lock_request);
    lock_thread->reply = NULL;
    lock_thread->stall.text[0] = '\0';
    uv_async_send(&lock_thread->wakeup);
    await(lock_thread, timeout_ms);
    Wire__Reply *reply = lock_thread->reply;
    lock_thread->reply = NULL;
    const enum lease_client_news news = lock_thread->news;
    const char *doubt = lock_request->value ? "; the write may or may not take effect" : "";
    if (late)
        *late = !reply;
    if (!reply)
        error_format(error, "gave up waiting for %s%s%s%s", lock_request->name,
                     lock_thread->stall.text[0] ? ": " : "", lock_thread->stall.text, doubt);
    pthread_mutex_unlock(&lock_thread->mutex);
    if (!reply || news == LEASE_CLIENT_HELD || news == LEASE_CLIENT_ANSWERED)
        return reply;
    if (news == LEASE_CLIENT_LOST)
        error_format(error, "lost touch with the pool%s", doubt);
    else
        error_format(error, "%s", reply->why);
    proto_free(reply);
    return NULL;
}

bool lock_thread_holds(const struct lock_thread *lock_thread)
{
    return clock_boot_ms() < lock_thread->deadline_ms;
}

void lock_thread_close(struct lock_thread *lock_thread)
{
    if (!lock_thread)
        return;
    pthread_mutex_lock(&lock_thread->mutex);
    lock_thread->closing = true;
    uv_async_send(&lock_thread->wakeup);
    pthread_mutex_unlock(&lock_thread->mutex);
    pthread_join(lock_thread->thread, NULL);
    proto_free(lock_thread->reply);
    free(lock_thread);
}

Wire__LockRequest lock_thread_lock_request(const char *name, uint32_t seats)
{
    Wire__LockRequest lock_request = WIRE__LOCK_REQUEST__INIT;
    lock_request.name = proto_borrow(name);
    lock_request.seats = seats;
    return lock_request;
}

Wire__LockRequest lock_thread_value_request(const char *name, Wire__Value *value)
{
    Wire__LockRequest lock_request = WIRE__LOCK_REQUEST__INIT;
    lock_request.kind = value ? WIRE__LOCK_REQUEST__KIND__PUT : WIRE__LOCK_REQUEST__KIND__GET;
    lock_request.name = proto_borrow(name);
    lock_request.value = value;
    if (value)
        value->name = lock_request.name;
    return lock_request;
}

uint64_t lock_thread_timeout_ms(double seconds)
{
    return seconds >= 0 && seconds < UINT32_MAX ? (uint64_t)(seconds * 1000) : LOCK_THREAD_FOR_EVER;
}
