/* The stages of one job. Each is a job to the rest of the coordinator, and the staged job orders
 * them. */
#pragma once

#include "base/deque.h"
#include "base/words.h"
#include "wire/message.h"

#include <stdbool.h>

struct coordinator;
struct inspect_input_need;
struct job;
struct member;

enum {
    /* A stage waits while its child stage has this much of its output to work through. */
    STAGED_JOB_BACKLOG_PER_SLOT = 3,
    STAGED_JOB_BACKLOG_BYTES = 256 << 20,
};

struct staged_job_stage {
    struct job *job;        /* NULL once it has ended */
    uint64_t writes;        /* up to its end, or its last offer */
    struct deque late;      /* tasks that a Load in progress cannot see */
    uint64_t waiting_bytes; /* of input, as of this step */
};

/* It lasts until every stage has ended. */
struct staged_job {
    struct coordinator *coordinator;
    uint64_t id;
    uint64_t slots; /* of the pool, as of this step */
    bool arriving;  /* its submitter has more to send, as of this step */
    bool going_home;
    size_t count;
    struct staged_job_stage stages[];
};

/* staged_job.c: barriers and ends. The first four do nothing for an ordinary job. */
void staged_job_join(struct coordinator *coordinator, struct job *job);
void staged_job_offered(struct job *job);
/* Ahead of the job's last mark, so that no crash leaves a barrier open behind a failure. */
void staged_job_stop_dependents(struct coordinator *coordinator, const struct job *job);
void staged_job_leave(struct coordinator *coordinator, const struct job *job);
/* Before lending. */
void staged_job_advance(struct coordinator *coordinator);
void staged_job_free(void *pointer);
/* The number by which users know the job. */
uint64_t staged_job_job_id(const struct job *job);
/* As "job 7", or "job 7, stage count". The caller frees it. */
char *staged_job_job_title(const struct job *job);
/* Whether its tasks come from other stages. */
bool staged_job_is_derived(const struct job *job);
/* Whether a stage that it comes after has yet to end, durably. */
bool staged_job_is_barred(const struct job *job);
bool staged_job_find_input_need(const struct coordinator *coordinator, uint64_t id,
                                struct inspect_input_need *input_need);
/* As explain_job(), for any job. */
bool staged_job_explain(const struct coordinator *coordinator, uint64_t id, struct words *reasons);

/* staged_job_handoff.c: from a task to its child tasks. */
/* Writes an accepted result. task is its task, which piece lacks. */
void staged_job_record(struct coordinator *coordinator, struct job *job, const Wire__Task *task,
                       const Wire__Piece *piece);
void staged_job_place_late(struct staged_job_stage *stage);

/* staged_job_lend.c: which task goes where. */
/* Whether the job may lend nothing for now. */
bool staged_job_holds_back(const struct job *job);
/* The child stage that has fallen too far behind the job, or NULL. */
const struct job *staged_job_laggard(const struct job *job);
/* Positive if the first job should have the next slot, negative if the second should.
 * They have one priority. */
int staged_job_compare(const struct job *first, const struct job *second);
/* While it is on, a task that prefers a worker suits no other. False if no such task waits. */
bool staged_job_go_home(struct coordinator *coordinator, bool on);
bool staged_job_suits(const struct job *job, const struct member *member);
/* Takes the task of the job's window that suits the worker best. */
Wire__Task *staged_job_take(struct job *job, const struct member *member);
