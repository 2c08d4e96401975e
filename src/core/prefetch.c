#include "core/prefetch.h"

#include "core/theft.h"
#include "wire/ending.h"

#include <sys/param.h>

enum { SMOOTHING = 8 };

void prefetch_learn(struct prefetch *prefetch, uint64_t runtime_us)
{
    const uint64_t sample_us = MAX(MIN(runtime_us, UINT32_MAX), 1);
    const uint64_t mean_us = prefetch->mean_us ? prefetch->mean_us : sample_us;
    prefetch->mean_us = (mean_us * (SMOOTHING - 1) + sample_us) / SMOOTHING;
}

size_t prefetch_ahead(const struct prefetch *prefetch, size_t slots)
{
    const size_t most =
        prefetch->mean_us < PREFETCH_SHORT_US ? PREFETCH_MAX_SHORT : PREFETCH_MAX_AHEAD;
    return prefetch->mean_us ? MIN(slots * (PREFETCH_HORIZON_US / prefetch->mean_us), most) : 0;
}

bool prefetch_may_queue(const Wire__Job *spec)
{
    const bool timed = spec->timeout_ms || spec->timeout_percent > 0 || spec->delay_ms;
    const bool gated = spec->max_load > 0 || spec->min_free_bytes || spec->n_needs || spec->lock[0];
    return !spec->needs_slot && spec->tries == 1 && !ending_may_halt(spec->halt) && !timed &&
           !gated && !theft_applies(spec);
}

void prefetch_forget(struct prefetch *prefetch)
{
    prefetch->mean_us = 0;
}
