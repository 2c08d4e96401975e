/* Says how far ahead of its slots a worker is supplied with tasks. It follows how long the job's
 * tasks take, so that short ones never wait for the coordinator and long ones are not hoarded.
 * Both the coordinator's lending and the worker's starts ask it. */
#pragma once

#include "core/needs.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PREFETCH_HORIZON_US = 20000, /* work that waits ready for each slot */
    PREFETCH_RANGE_US = 4000,    /* work that goes in one range */
    PREFETCH_MAX_AHEAD = 128,    /* of a worker's loans, those that wait in its guardian */
    /* Shorter tasks than this are calls. Many more of them are lent, and wait in its core. */
    PREFETCH_SHORT_US = 100,
    PREFETCH_MAX_SHORT = 1024,
};

struct prefetch {
    uint64_t mean_ns; /* 0 until a task has ended */
};

/* The result may be a range's. */
void prefetch_learn(struct prefetch *prefetch, const Wire__Result *result);
void prefetch_forget(struct prefetch *prefetch);
/* Whether the tasks are known to take less than the horizon. */
bool prefetch_is_short(const struct prefetch *prefetch);
/* How much of a slot's horizon that many tasks fill. */
uint64_t prefetch_cost_us(const struct prefetch *prefetch, uint32_t count);
/* How many tasks go in one range. It is 1 unless they are short. */
uint32_t prefetch_range(const struct prefetch *prefetch);
/* How many loans a worker may have beyond its slots. */
size_t prefetch_max_loans(const struct prefetch *prefetch);

/* Whether a task may start without the core deciding on that very moment. */
bool prefetch_may_queue(struct needs task);
/* Whether its failure must be judged before the next task starts: for --retries and --halt. */
bool prefetch_stops_on_failure(struct needs task);
