/* What the guardian, which samples memory, and the core, which judges the samples, agree on. */
#pragma once

#include "wire/guardian.pb-c.h"

#include <sys/param.h>

/* A machine with less than this to spare is short of memory. */
static inline uint64_t memory_margin_bytes(const Wire__MemorySample *sample)
{
    return MIN(sample->total_bytes / 50, UINT64_C(1) << 30);
}

/* For messages. It rounds up, so that a use shows as more than a limit that it has passed. */
static inline uint64_t memory_megabytes(uint64_t bytes)
{
    return (bytes >> 20) + (bytes % (1 << 20) != 0);
}

/* Whether the attempt was stopped for the memory that it used, which is no fault of its host. */
static inline bool memory_has_stopped(const Wire__Result *result)
{
    return result->cause == WIRE__RESULT__CAUSE__MEMORY_SHORT ||
           result->cause == WIRE__RESULT__CAUSE__MEMORY_LIMIT;
}
