/* Runs jobs on a pool with no faults, for `muster sim batch`. It uses the real cores and the real
 * ledger, on virtual time that is fine enough for tasks of a millisecond. The coordinator is one of
 * the workers, as under mpirun. All nodes join, and all jobs are submitted, at time 0. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct replay_job {
    uint64_t *runtimes_us; /* in the order of the list */
    uint64_t task_count;
    uint64_t delay_ms; /* --delay */
    int32_t priority;
    uint32_t cpus; /* that each task reserves, or 0 */
    uint64_t memory_bytes;
};

/* A kind of machine, which has a core for each slot. */
struct replay_shape {
    uint32_t slots;
    uint64_t memory_bytes;
};

struct replay_plan {
    struct replay_job *jobs;
    size_t job_count;
    const struct replay_shape *shapes; /* which the nodes have in turn */
    size_t shape_count;
    uint32_t nodes;
    uint64_t latency_us;
};

struct replay_outcome {
    uint64_t time_us;
    uint64_t messages;
    uint64_t slots;
    uint64_t last_start_us; /* until then, some task was waiting */
    /* Shares of all slots' time that tasks filled. A task fills a slot for each of its cpus. */
    double busy;        /* until the last start */
    double usable_busy; /* on each node, until the last start of a task that would fit there */
    double efficiency;  /* until the end */
};

bool replay_run(const struct replay_plan *plan, struct replay_outcome *outcome,
                struct error *error);
