#include "core/prefetch.h"

#include "core/theft.h"
#include "wire/ending.h"

#include <sys/param.h>

enum { SMOOTHING = 8 };

void pace_learn(struct pace *pace, uint64_t runtime_us)
{
    const uint64_t sample_us = MAX(MIN(runtime_us, UINT32_MAX), 1);
    const uint64_t mean_us = pace->mean_us ? pace->mean_us : sample_us;
    pace->mean_us = (mean_us * (SMOOTHING - 1) + sample_us) / SMOOTHING;
}

size_t pace_ahead(const struct pace *pace, size_t slots)
{
    const size_t most = pace->mean_us < PACE_BRISK_US ? PACE_MAX_BRISK : PACE_MAX_AHEAD;
    return pace->mean_us ? MIN(slots * (PACE_HORIZON_US / pace->mean_us), most) : 0;
}

bool pace_may_queue(const Wire__Job *spec)
{
    const bool timed = spec->timeout_ms || spec->timeout_percent > 0 || spec->delay_ms;
    const bool gated = spec->max_load > 0 || spec->min_free_bytes || spec->n_needs || spec->lock[0];
    return !spec->needs_slot && spec->tries == 1 && !ending_may_halt(spec->halt) && !timed &&
           !gated && !theft_applies(spec);
}
