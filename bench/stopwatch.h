/* What the benchmarks of messages share, so that each rival does the same work. */
#pragma once

#include <time.h>

enum { SMALL_BYTES = 64, BULK_BYTES = 1 << 20, WARM_UP = 1000 };

static inline double stopwatch_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
