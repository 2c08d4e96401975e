/* A run is one attempt at a task on a computer. It stands in for node/worker/runner.c and the
 * guardian: it waits for its files and its lock, queues, runs and is killed. computer.c passes the
 * core's effects here, and each start is answered by one EVENT_EXITED unless the computer stops.
 *
 * Each call of a range is a run of its own. They have consecutive ids, and take turns in one slot.
 */
#pragma once

#include "sim/cluster/user.h"

enum run_state {
    RUN_WAITING, /* for its files or its lock, before the guardian hears of it */
    RUN_QUEUED,
    RUN_REFUSED,
    RUN_RUNNING,
    RUN_EXITED,
    RUN_VANISHED
};

struct run {
    uint64_t id; /* from 1. A result carries it as its start time, so the audit can trace it */
    struct computer *computer;
    struct user *user;
    struct sim_task *sim_task;
    const struct run *earlier; /* of the same task */
    uint32_t ended_calls;      /* the runs before it in its range, which have yet to be reported */
    uint32_t later_calls;      /* and those after it, which may yet start */
    bool was_followed;         /* the next of those has started */
    uint64_t lease;
    uint64_t input;
    uint64_t values; /* see user_flow.h */
    uint32_t slot;
    uint32_t lane; /* once a queued one has started */
    uint64_t gpus;
    uint64_t reserved_memory;
    uint32_t unheeded_samples; /* in a row, at which it or a neighbour should have been stopped */
    uint32_t lanes;            /* if set, it is queued until fewer runs than this are running */
    bool announces;
    bool stops_queue;
    bool stopped_early; /* the queue, as the calls before it were reported */
    bool stopped;       /* the queue, at its end */
    bool lacks_files;
    struct sim_lock_client *lock_client;
    enum run_state state;
    uint64_t start_ms;
    uint64_t end_ms;
    uint64_t paused_ms;
    uint64_t due_ms; /* when it will end, if nothing pauses or kills it */
    bool killed;
    bool evicted;
    bool outgrew; /* its worker has ordered it killed for its memory */
    bool broken;  /* its input could not be fetched, or its output stored */
    bool repeats; /* its start has used up one of its task's excuses */
    int32_t exit_code;
    bool awaits_commit; /* the hub's present process has written its result */
};

static inline uint64_t run_worked_ms(const struct run *run)
{
    return run->end_ms - run->start_ms - run->paused_ms;
}

/* NULL for a verdict that the hub reached without one. */
struct run *run_behind(const struct sim *sim, const Wire__Result *result);
/* Whether the output is that of this run, as far as a call of a range has one. */
bool run_printed(const struct run *run, const Wire__Result *result);
/* For the effects that concern tasks. */
void run_act(struct computer *computer, const struct effect *effect);
/* From its lock client: the run has got its job's lock, or has lost the lease. */
void run_seat(struct run *run);
void run_unseat(struct run *run);
/* The computer is stopping, and its tasks with it. */
void run_abandon(struct computer *computer);
