/* The stages of one job. Each is a job to the rest of the coordinator, and the flow orders them. */
#pragma once

#include "base/deque.h"
#include "base/words.h"
#include "wire/message.h"

#include <stdbool.h>

struct batch;
struct inspect_hunger;
struct job;
struct member;

enum {
    /* A stage waits while its heir has this much of its output to work through. */
    FLOW_BACKLOG_PER_SLOT = 3,
    FLOW_BACKLOG_BYTES = 256 << 20,
};

struct flow_stage {
    struct job *job;        /* NULL once it has ended */
    uint64_t writes;        /* up to its end, or its last offer */
    struct deque late;      /* tasks that a Load in progress cannot see */
    uint64_t waiting_bytes; /* of input, as of this step */
};

/* It lasts until every stage has ended. */
struct flow {
    struct batch *batch;
    uint64_t id;
    uint64_t slots; /* of the pool, as of this step */
    bool arriving;  /* its submitter has more to send, as of this step */
    bool going_home;
    size_t count;
    struct flow_stage stages[];
};

/* staged_job.c: barriers and ends. The first four do nothing for an ordinary job. */
void flow_join(struct batch *batch, struct job *job);
void flow_offered(struct job *job);
/* Ahead of the job's last mark, so that no crash leaves a barrier open behind a failure. */
void flow_stop_dependents(struct batch *batch, const struct job *job);
void flow_leave(struct batch *batch, const struct job *job);
/* Before lending. */
void flow_advance(struct batch *batch);
void flow_free(void *pointer);
/* The number by which users know the job. */
uint64_t flow_job_id(const struct job *job);
/* As "job 7", or "job 7, stage count". The caller frees it. */
char *flow_job_title(const struct job *job);
/* Whether its tasks come from other stages. */
bool flow_is_derived(const struct job *job);
/* Whether a stage that it comes after has yet to end, durably. */
bool flow_is_barred(const struct job *job);
bool flow_find_hunger(const struct batch *batch, uint64_t id, struct inspect_hunger *hunger);
/* As explain_job(), for any job. */
bool flow_explain(const struct batch *batch, uint64_t id, struct words *reasons);

/* staged_job_handoff.c: from a task to its sequels. */
/* Writes an accepted result. task is its task, which piece lacks. */
void flow_record(struct batch *batch, struct job *job, const Wire__Task *task,
                 const Wire__Piece *piece);
void flow_place_late(struct flow_stage *stage);

/* staged_job_lend.c: which task goes where. */
/* Whether the job may lend nothing for now. */
bool flow_holds_back(const struct job *job);
/* The heir that has fallen too far behind the job, or NULL. */
const struct job *flow_laggard(const struct job *job);
/* Positive if the first job should have the next slot, negative if the second should.
 * They have one priority. */
int flow_compare(const struct job *first, const struct job *second);
/* While it is on, a task that prefers a worker suits no other. False if no such task waits. */
bool flow_go_home(struct batch *batch, bool on);
bool flow_suits(const struct job *job, const struct member *member);
/* Takes the task of the job's window that suits the worker best. */
Wire__Task *flow_take(struct job *job, const struct member *member);
