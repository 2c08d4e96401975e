/* Says how far ahead of its slots a worker is supplied with tasks. It follows how long the job's
 * tasks take, so that short ones never wait for the coordinator and long ones are not hoarded.
 * Both the coordinator's lending and the worker's starts ask it. */
#pragma once

#include "wire/job.pb-c.h"

#include <stdbool.h>

enum {
    PREFETCH_HORIZON_US = 20000, /* work that waits ready for each slot */
    PREFETCH_MAX_AHEAD = 128,    /* of a worker's tasks, those that wait in its guardian */
    /* Shorter tasks than this are calls. Many more of them are lent, and wait in its core. */
    PREFETCH_SHORT_US = 100,
    PREFETCH_MAX_SHORT = 1024,
};

struct prefetch {
    uint64_t mean_us; /* 0 until a task has ended */
};

void prefetch_learn(struct prefetch *prefetch, uint64_t runtime_us);
void prefetch_forget(struct prefetch *prefetch);
/* Tasks beyond those that run: none, unless they are short. */
size_t prefetch_ahead(const struct prefetch *prefetch, size_t slots);
/* Whether a task may start without the core deciding on that very moment. */
bool prefetch_may_queue(const Wire__Job *spec);
