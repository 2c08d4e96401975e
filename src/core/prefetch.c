#include "core/prefetch.h"

#include "core/theft.h"
#include "wire/amount.h"
#include "wire/ending.h"
#include "wire/range.h"

#include <sys/param.h>

enum { SMOOTHING = 8, OVERHEAD_NS = 1000 /* the least that a task costs besides its runtime */ };

void prefetch_learn(struct prefetch *prefetch, const Wire__Result *result)
{
    const uint64_t sample_ns =
        MIN(result->runtime_us, UINT32_MAX) * 1000 / range_result_count(result) + OVERHEAD_NS;
    const uint64_t mean_ns = prefetch->mean_ns ? prefetch->mean_ns : sample_ns;
    /* A range is many samples at once. */
    const uint64_t weight = MIN(range_result_count(result), SMOOTHING / 2);
    prefetch->mean_ns = (mean_ns * (SMOOTHING - weight) + sample_ns * weight) / SMOOTHING;
}

void prefetch_forget(struct prefetch *prefetch)
{
    prefetch->mean_ns = 0;
}

bool prefetch_is_short(const struct prefetch *prefetch)
{
    return prefetch->mean_ns && prefetch->mean_ns / 1000 < PREFETCH_HORIZON_US;
}

uint64_t prefetch_cost_us(const struct prefetch *prefetch, uint32_t count)
{
    return prefetch_is_short(prefetch)
               ? MIN(prefetch->mean_ns * count / 1000, PREFETCH_HORIZON_US - 1)
               : PREFETCH_HORIZON_US;
}

uint32_t prefetch_range(const struct prefetch *prefetch)
{
    const uint64_t count =
        prefetch->mean_ns ? UINT64_C(1000) * PREFETCH_RANGE_US / prefetch->mean_ns : 1;
    return (uint32_t)MIN(MAX(count, 1), RANGE_MAX_TASKS);
}

size_t prefetch_max_loans(const struct prefetch *prefetch)
{
    return prefetch->mean_ns / 1000 < PREFETCH_SHORT_US ? PREFETCH_MAX_SHORT : PREFETCH_MAX_AHEAD;
}

bool prefetch_may_queue(struct needs task)
{
    const Wire__Job *spec = task.job;
    const bool gated =
        spec->delay_ms || spec->max_load > 0 || spec->min_free_bytes || spec->lock[0];
    return !spec->needs_slot && !gated && !theft_applies(spec) && !needs_amount(task, AMOUNT_GPUS);
}

bool prefetch_stops_on_failure(struct needs task)
{
    return ending_tries(task.job, task.own) != 1 || ending_may_halt(task.job->halt);
}
