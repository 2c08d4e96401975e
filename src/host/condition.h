/* Condition variables whose deadlines are on the steady clock, so that setting the date moves none.
 * One that is waited for with a deadline must come from condition_init(). */
#pragma once

#include "host/clock.h"

#include <pthread.h>
#include <stdbool.h>

static inline void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &steady);
    pthread_condattr_destroy(&steady);
}

/* False once the deadline has passed. */
static inline bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock,
                                        const struct timespec *steady_deadline)
{
    return pthread_cond_timedwait(condition, lock, steady_deadline) == 0;
}
