#include "client/lock/lock_thread.h"

#include "host/clock.h"
#include "loop/loop.h"
#include "wire/proto.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct liaison {
    struct liaison_hooks hooks;
    pthread_t thread;
    uv_loop_t loop;
    uv_async_t bell;
    struct petition *petition;
    _Atomic uint64_t deadline_ms; /* 0 unless it holds a lock */

    pthread_mutex_t mutex; /* for the rest */
    pthread_cond_t answered;
    Wire__Plea *plea; /* that the thread has yet to take */
    Wire__Reply *reply;
    enum pleader_news news;
    struct error stall;
    bool closing;
};

static void on_news(void *context, enum pleader_news news, const Wire__Reply *reply)
{
    struct liaison *liaison = context;
    const struct liaison_hooks *hooks = &liaison->hooks;
    const bool was_held = liaison->deadline_ms;
    if (news != PLEADER_STALLED)
        liaison->deadline_ms = news == PLEADER_HELD ? petition_deadline_ms(liaison->petition) : 0;
    if (news == PLEADER_HELD && hooks->leased)
        hooks->leased(liaison->deadline_ms);
    if (was_held && !liaison->deadline_ms && hooks->lost)
        hooks->lost(hooks->context, reply->why);
    pthread_mutex_lock(&liaison->mutex);
    const bool awaited = !was_held && !liaison->plea;
    if (awaited && news == PLEADER_STALLED) {
        if (!liaison->stall.text[0] && hooks->stalled)
            hooks->stalled(hooks->context, reply->why);
        error_format(&liaison->stall, "%s", reply->why);
    } else if (awaited && !liaison->reply) {
        liaison->reply = proto_copy(reply);
        liaison->news = news;
        pthread_cond_signal(&liaison->answered);
    }
    pthread_mutex_unlock(&liaison->mutex);
}

static void on_bell(uv_async_t *bell)
{
    struct liaison *liaison = bell->data;
    pthread_mutex_lock(&liaison->mutex);
    if (liaison->closing)
        uv_stop(bell->loop);
    else if (liaison->plea)
        petition_plead(liaison->petition, liaison->plea);
    proto_free(liaison->plea);
    liaison->plea = NULL;
    pthread_mutex_unlock(&liaison->mutex);
}

static void *run(void *context)
{
    struct liaison *liaison = context;
    uv_run(&liaison->loop, UV_RUN_DEFAULT);
    petition_close(liaison->petition);
    uv_close((uv_handle_t *)&liaison->bell, NULL);
    loop_close(&liaison->loop);
    return NULL;
}

bool liaison_start_thread(pthread_t *thread, void *(*body)(void *), void *context,
                          struct error *error)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    const int code = pthread_create(thread, NULL, body, context);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return code == 0 || fail(error, "cannot start a thread: %s", strerror(code));
}

static bool start(struct liaison *liaison, const struct court *court, struct error *error)
{
    if (!loop_init(&liaison->loop, error))
        return false;
    uv_async_init(&liaison->loop, &liaison->bell, on_bell);
    liaison->bell.data = liaison;
    liaison->petition = petition_open(&liaison->loop, court, on_news, liaison);
    if (liaison_start_thread(&liaison->thread, run, liaison, error))
        return true;
    uv_stop(&liaison->loop);
    run(liaison);
    return false;
}

struct liaison *liaison_open(bool local, const struct liaison_hooks *hooks, struct error *error)
{
    struct court court;
    if (!court_find(&court, local, error))
        return NULL;
    struct liaison *liaison = alloc_zeroed(1, sizeof *liaison);
    if (hooks)
        liaison->hooks = *hooks;
    pthread_mutex_init(&liaison->mutex, NULL);
    pthread_cond_init(&liaison->answered, NULL);
    const bool started = start(liaison, &court, error);
    free(court.directory);
    if (started)
        return liaison;
    free(liaison);
    return NULL;
}

/* With the mutex. */
static void await(struct liaison *liaison, uint64_t timeout_ms)
{
    const struct timespec deadline = clock_deadline(clock_steady_ms() + timeout_ms);
    while (!liaison->reply && pthread_cond_clockwait(&liaison->answered, &liaison->mutex,
                                                     CLOCK_MONOTONIC, &deadline) == 0) {
    }
}

Wire__Reply *liaison_ask(struct liaison *liaison, const Wire__Plea *plea, uint64_t timeout_ms,
                         bool *late, struct error *error)
{
    pthread_mutex_lock(&liaison->mutex);
    proto_free(liaison->plea);
    proto_free(liaison->reply);
    liaison->plea = proto_copy(plea);
    liaison->reply = NULL;
    liaison->stall.text[0] = '\0';
    uv_async_send(&liaison->bell);
    await(liaison, timeout_ms);
    Wire__Reply *reply = liaison->reply;
    liaison->reply = NULL;
    const enum pleader_news news = liaison->news;
    const char *doubt = plea->value ? "; the write may or may not take effect" : "";
    if (late)
        *late = !reply;
    if (!reply)
        error_format(error, "gave up waiting for %s%s%s%s", plea->name,
                     liaison->stall.text[0] ? ": " : "", liaison->stall.text, doubt);
    pthread_mutex_unlock(&liaison->mutex);
    if (!reply || news == PLEADER_HELD || news == PLEADER_ANSWERED)
        return reply;
    if (news == PLEADER_LOST)
        error_format(error, "lost touch with the pool%s", doubt);
    else
        error_format(error, "%s", reply->why);
    proto_free(reply);
    return NULL;
}

bool liaison_holds(const struct liaison *liaison)
{
    return clock_boot_ms() < liaison->deadline_ms;
}

void liaison_close(struct liaison *liaison)
{
    if (!liaison)
        return;
    pthread_mutex_lock(&liaison->mutex);
    liaison->closing = true;
    uv_async_send(&liaison->bell);
    pthread_mutex_unlock(&liaison->mutex);
    pthread_join(liaison->thread, NULL);
    proto_free(liaison->reply);
    free(liaison);
}

Wire__Plea liaison_lock_plea(const char *name, uint32_t seats)
{
    Wire__Plea plea = WIRE__PLEA__INIT;
    plea.name = proto_borrow(name);
    plea.seats = seats;
    return plea;
}

Wire__Plea liaison_value_plea(const char *name, Wire__Value *value)
{
    Wire__Plea plea = WIRE__PLEA__INIT;
    plea.kind = value ? WIRE__PLEA__KIND__PUT : WIRE__PLEA__KIND__GET;
    plea.name = proto_borrow(name);
    plea.value = value;
    if (value)
        value->name = plea.name;
    return plea;
}

uint64_t liaison_timeout_ms(double seconds)
{
    return seconds >= 0 && seconds < UINT32_MAX ? (uint64_t)(seconds * 1000) : LIAISON_FOR_EVER;
}
