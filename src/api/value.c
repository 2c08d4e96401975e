/* The small replicated values of libmuster, which a program reads and writes through the pool's
 * voters. */
#include "api/api.h"
#include "base/background.h"
#include "client/lock/lock_thread.h"
#include "host/clock.h"
#include "host/condition.h"
#include "wire/proto.h"

#include <math.h>
#include <muster/value.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXCHANGE_MS = 50,
    PATIENCE_MS = 5000, /* of one exchange, so that closing never waits for longer */
};

_Static_assert((int)MUSTER_VALUE_MAX_BYTES == (int)LOCK_REQUEST_MAX_VALUE_BYTES, "one limit");

static Wire__Reply *ask_once(const char *name, Wire__Value *value, double seconds)
{
    const Wire__LockRequest lock_request = lock_thread_value_request(name, value);
    struct lock_thread *lock_thread = lock_thread_open(false, NULL, api_error());
    Wire__Reply *reply = lock_thread
                             ? lock_thread_ask(lock_thread, &lock_request,
                                               lock_thread_timeout_ms(seconds), NULL, api_error())
                             : NULL;
    lock_thread_close(lock_thread);
    return reply;
}

int muster_value_set(const char *name, const void *data, size_t size, double seconds)
{
    Wire__Value value = WIRE__VALUE__INIT;
    value.data = (ProtobufCBinaryData){size, proto_borrow(data)};
    Wire__Reply *reply = ask_once(name, &value, seconds);
    const int result = reply ? 0 : -1;
    proto_free(reply);
    return result;
}

int muster_value_get(const char *name, void *data, size_t *size, double seconds)
{
    Wire__Reply *reply = ask_once(name, NULL, seconds);
    const Wire__Value *value = reply ? reply->value : NULL;
    *size = value && value->data.len <= MUSTER_VALUE_MAX_BYTES ? value->data.len : 0;
    if (*size)
        memcpy(data, value->data.data, *size);
    const int result = reply ? value != NULL : -1;
    proto_free(reply);
    return result;
}

struct muster_bound {
    _Atomic double best;
    char *name;
    Wire__Value__Kind kind;
    struct lock_thread *lock_thread;
    pthread_t thread;

    pthread_mutex_t mutex; /* for the rest */
    pthread_cond_t changed;
    uint64_t begun, completed; /* the numbers of exchanges */
    double agreed;             /* in the last that was completed */
    bool hurried;
    bool closing;
    bool broken; /* for good */
    struct error error;
};

double muster_bound_peek(const muster_bound *bound)
{
    return atomic_load_explicit(&bound->best, memory_order_relaxed);
}

static bool improve(muster_bound *bound, double number)
{
    double best = bound->best;
    while (bound->kind == WIRE__VALUE__KIND__FALLING ? number < best : number > best)
        if (atomic_compare_exchange_weak(&bound->best, &best, number))
            return true;
    return false;
}

/* An offer that is no better than the pool's costs what a read does. */
static bool exchange(muster_bound *bound, double *agreed, bool *late, struct error *error)
{
    const double best = bound->best;
    char text[32];
    Wire__Value value = WIRE__VALUE__INIT;
    value.kind = bound->kind;
    value.version = lock_request_version_of(bound->kind, best);
    value.data.data = (uint8_t *)text;
    value.data.len = (size_t)snprintf(text, sizeof text, "%.17g", best);
    const Wire__LockRequest lock_request = lock_thread_value_request(bound->name, &value);
    Wire__Reply *reply =
        lock_thread_ask(bound->lock_thread, &lock_request, PATIENCE_MS, late, error);
    const bool done = reply;
    *agreed = reply && reply->value ? lock_request_number_of(reply->value) : best;
    improve(bound, *agreed);
    proto_free(reply);
    return done;
}

static bool await_change(muster_bound *bound, const struct timespec *deadline)
{
    return condition_wait_until(&bound->changed, &bound->mutex, deadline);
}

static void *keep_exchanging(void *context)
{
    muster_bound *bound = context;
    pthread_mutex_lock(&bound->mutex);
    while (!bound->closing && !bound->broken) {
        bound->begun++;
        bound->hurried = false;
        pthread_mutex_unlock(&bound->mutex);
        bool late;
        struct error error;
        double agreed;
        const bool done = exchange(bound, &agreed, &late, &error);
        pthread_mutex_lock(&bound->mutex);
        if (done) {
            bound->completed = bound->begun;
            bound->agreed = agreed;
        } else {
            bound->error = error;
        }
        bound->broken = !done && !late;
        pthread_cond_broadcast(&bound->changed);
        const struct timespec next = clock_deadline(clock_steady_ms() + EXCHANGE_MS);
        while (!bound->hurried && !bound->closing && await_change(bound, &next)) {
        }
    }
    pthread_mutex_unlock(&bound->mutex);
    return NULL;
}

void muster_bound_offer(muster_bound *bound, double number)
{
    if (!improve(bound, number))
        return;
    pthread_mutex_lock(&bound->mutex);
    bound->hurried = true;
    pthread_cond_broadcast(&bound->changed);
    pthread_mutex_unlock(&bound->mutex);
}

int muster_bound_sync(muster_bound *bound, double *best, double seconds)
{
    const struct timespec deadline =
        clock_deadline(clock_steady_ms() + lock_thread_timeout_ms(seconds));
    pthread_mutex_lock(&bound->mutex);
    const uint64_t earlier = bound->begun;
    bound->hurried = true;
    pthread_cond_broadcast(&bound->changed);
    while (bound->completed <= earlier && !bound->broken && await_change(bound, &deadline)) {
    }
    const bool done = bound->completed > earlier || fail(api_error(), "%s", bound->error.text);
    if (done && best)
        *best = bound->agreed;
    pthread_mutex_unlock(&bound->mutex);
    return done ? 0 : -1;
}

static void bound_free(muster_bound *bound)
{
    lock_thread_close(bound->lock_thread);
    free(bound->name);
    free(bound);
}

muster_bound *muster_bound_open(const char *name, enum muster_direction direction, double seconds)
{
    muster_bound *bound = alloc_zeroed(1, sizeof *bound);
    const bool falls = direction == MUSTER_FALLING;
    bound->best = falls ? INFINITY : -INFINITY;
    bound->name = alloc_string(name);
    bound->kind = falls ? WIRE__VALUE__KIND__FALLING : WIRE__VALUE__KIND__RISING;
    bound->lock_thread = lock_thread_open(false, NULL, api_error());
    error_format(&bound->error, "gave up waiting for %s", name);
    pthread_mutex_init(&bound->mutex, NULL);
    condition_init(&bound->changed);
    if (!bound->lock_thread ||
        !background_start(&bound->thread, keep_exchanging, bound, api_error())) {
        bound_free(bound);
        return NULL;
    }
    if (muster_bound_sync(bound, NULL, seconds) == 0)
        return bound;
    muster_bound_close(bound);
    return NULL;
}

void muster_bound_close(muster_bound *bound)
{
    if (!bound)
        return;
    pthread_mutex_lock(&bound->mutex);
    bound->closing = true;
    pthread_cond_broadcast(&bound->changed);
    pthread_mutex_unlock(&bound->mutex);
    pthread_join(bound->thread, NULL);
    bound_free(bound);
}
