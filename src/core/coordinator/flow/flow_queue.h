/* Takes a graph's tasks from their predecessors' success to the ready queue. A task that has a Flow
 * first has its inputs bound. It then gets its fingerprint, and is done without running if a pool's
 * ledger has a result of its owner's under that. A local run's ledger has no earlier runs.
 *
 * Nothing here is durable. After a restart a task is bound again, and a worker's loan of it is
 * adopted only if it had the same inputs (wire/digest.h). What is not in memory is asked of the
 * ledger, in one query at a time for all the tasks that wait. */
#pragma once

#include "core/coordinator/flow/locality.h"
#include "core/coordinator/flow/recent_results.h"
#include "wire/write.pb-c.h"

#include <stdbool.h>

struct job;

/* Of one job. Zeroed, it is ready. */
struct flow_queue {
    struct deque waiting;   /* tasks that are not bound until the ready queue has room */
    struct deque unbound;   /* those that need results from the ledger */
    struct deque unchecked; /* those whose fingerprints it must look up */
    struct deque fresh;     /* within one call: ready tasks for the front of the ready queue */
    struct map held;        /* the last three kinds, by id */
    struct deque twinned;   /* those that an earlier run is running: see steer/takeover.h */
    size_t held_bytes;
    bool asking;
    bool has_readers; /* some task has named another's result, so recent ones are kept */
    struct recent_results recent;
    struct locality locality;
};

/* A task has come into memory, though it may be blocked. */
void flow_queue_note_task(struct flow_queue *queue, const Wire__Task *task);
/* The task or the range has succeeded, and its successors are about to be released. */
void flow_queue_note_result(struct job *job, const Wire__Task *task, const Wire__Result *result);
/* Takes a task whose predecessors have all succeeded. */
void flow_queue_add(struct job *job, Wire__Task *task);
/* Passes tasks on. Those that it reuses or fails may release others. */
void flow_queue_advance(struct job *job);
void flow_queue_hear(struct job *job, const Wire__ResultQuery *answer);

size_t flow_queue_count(const struct flow_queue *queue);
/* A worker claims the task, so it is not reused. False while it waits for the ledger's answer. */
bool flow_queue_meet_claim(struct job *job, uint64_t id);
void flow_queue_free(struct flow_queue *queue);
