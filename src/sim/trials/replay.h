/* Runs one batch on a pool with no faults, for `muster sim batch`. It uses the real cores and the
 * real ledger, on virtual time that is fine enough for tasks of a millisecond. The coordinator is
 * one of the workers, as under mpirun. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct replay_plan {
    const uint64_t *runtimes_us; /* in the order of the list */
    uint64_t task_count;
    uint64_t delay_ms; /* --delay */
    uint32_t nodes;
    uint32_t slots;
    uint64_t latency_us;
};

struct replay_outcome {
    uint64_t time_us;
    uint64_t messages;
};

bool replay_run(const struct replay_plan *plan, struct replay_outcome *outcome,
                struct error *error);
