/* The clocks that the drivers read, and conversions for calls that wait. The core reads no
 * clock: it is given the time with each event. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline uint64_t clock_read_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

/* For durations and deadlines. */
static inline uint64_t clock_steady_us(void)
{
    return clock_read_us(CLOCK_MONOTONIC);
}

static inline uint64_t clock_steady_ms(void)
{
    return clock_steady_us() / 1000;
}

/* For leases, which run on while the machine is suspended. */
static inline uint64_t clock_boot_ms(void)
{
    return clock_read_us(CLOCK_BOOTTIME) / 1000;
}

/* Only for people to read: no decision rests on it (promise 8). */
static inline uint64_t clock_unix_us(void)
{
    return clock_read_us(CLOCK_REALTIME);
}

static inline struct timespec clock_timespec(uint64_t us)
{
    return (struct timespec){(time_t)(us / 1000000), (long)(us % 1000000) * 1000};
}

static inline void clock_sleep_ms(uint32_t ms)
{
    const struct timespec duration = clock_timespec(ms * UINT64_C(1000));
    nanosleep(&duration, NULL);
}

/* A deadline for condition_wait_until(). */
static inline struct timespec clock_deadline(uint64_t steady_ms)
{
    return (struct timespec){(time_t)(steady_ms / 1000), (long)(steady_ms % 1000) * 1000000};
}
