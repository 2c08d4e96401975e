/* Lets a pool's named executor take over from the jobs of its earlier runs, which have the same
 * name and owner. One whose program has died starts nothing more. A task that such a job is running
 * is not run again: its twin here waits, and then finds the result in the ledger. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "wire/task.pb-c.h"

#include <stdbool.h>

struct job;

/* Of one job. Zeroed, it is ready. */
struct takeover {
    bool has_looked;
    struct buffer earlier; /* the ids of those jobs that have not ended */
    struct map running;    /* the starts of their loans' fingerprints, at the last look */
    bool is_unsure;        /* workers have yet to report their loans */
    uint64_t next_look_ms;
};

/* It comes before the job's tasks are checked for reuse. */
void takeover_advance(struct job *job);
/* Whether an earlier run may be running the task, which has its fingerprint. */
bool takeover_has_twin(const struct takeover *takeover, const Wire__Task *task);
void takeover_free(struct takeover *takeover);
