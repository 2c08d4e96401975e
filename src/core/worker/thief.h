/* A worker's side of work stealing (core/theft.h). An idle worker asks its peers for tasks, and
 * a busy one grants half of its queue. worker.c calls it for each job in each step. A task that
 * was granted stays claimed until the thief has had time to report it, so none is lost on the
 * way. */
#pragma once

#include "base/deque.h"
#include "core/theft.h"
#include "wire/message.h"

/* For one job. */
struct thief {
    uint64_t *steal_peers; /* the workers that may run it, in the coordinator's order */
    uint32_t steal_peers_count;
    struct victim victim;
    uint32_t refusals;
    uint64_t rest_ms;
    uint64_t next_ms; /* when it may ask, or stops waiting for an answer */
    bool unreported;  /* the coordinator has yet to hear of something that it stole */
    bool is_donor;    /* as the broker believes */
    struct deque ceded;
};

/* A task that was stolen from this worker. */
struct ceded {
    Wire__Task *task;
    uint64_t until_ms;
};

/* At the root: one job's at a time. */
struct brokerage {
    uint64_t job;
    uint32_t steal_peers_count;
    struct victim_broker broker;
};

struct worker_job;
struct worker;

void thief_take_steal_peers(struct worker *worker, struct worker_job *worker_job,
                            const Wire__Loan *loan);
void thief_receive(struct worker *worker, uint64_t from, const Wire__Theft *theft);
/* Before the worker job starts a task. */
void thief_report(struct worker *worker, struct worker_job *worker_job);
/* After it has started what it can. */
void thief_advance(struct worker *worker, struct worker_job *worker_job);
void thief_free(struct thief *thief);
