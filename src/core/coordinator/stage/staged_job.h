/* The stages of one job. Each stage is a job of its own to the rest of the coordinator, and this
 * module relates them: it keeps a barrier shut until the end of the stages before it is durable,
 * and spreads a failure or a halt to the stages that depend on it. coordinator.c calls it as
 * jobs come and go, and in each step. */
#pragma once

#include "base/words.h"
#include "core/coordinator/stage/handoff.h"
#include "wire/message.h"

#include <stdbool.h>

struct coordinator;
struct job;

struct staged_job_stage {
    struct job *job; /* NULL once it has ended */
    uint64_t writes; /* up to its end, or its last offer */
    struct handoff handoff;
    uint64_t waiting_bytes; /* of input, as of this step */
};

enum {
    /* A stage waits while its child stage has this much of its output to work through. */
    STAGED_JOB_BACKLOG_PER_SLOT = 3,
    STAGED_JOB_BACKLOG_BYTES = 256 << 20,
};

/* It lasts until every stage has ended. */
struct staged_job {
    struct coordinator *coordinator;
    uint64_t id;
    bool arriving; /* its submitter has more to send, as of this step */

    size_t count;
    struct staged_job_stage stages[];
};

/* The first four do nothing for an ordinary job. */
void staged_job_join(struct coordinator *coordinator, struct job *job);
void staged_job_offered(struct job *job);
/* Ahead of the job's last mark, so that no crash leaves a barrier open behind a failure. */
void staged_job_stop_dependents(struct coordinator *coordinator, const struct job *job);
void staged_job_leave(struct coordinator *coordinator, const struct job *job);
/* Before lending, for each stage that has been touched. */
void staged_job_advance(struct coordinator *coordinator, struct job *job);
/* Whether it waits for something that does not touch it: a commit, or more slots in the pool. */
bool staged_job_is_waiting(const struct job *job);
void staged_job_free(void *pointer);
/* The number by which users know the job. */
uint64_t staged_job_id(const struct job *job);
/* As "job 7", or "job 7, stage count". The caller frees it. */
char *staged_job_title(const struct job *job);
/* Whether its tasks come from other stages. */
bool staged_job_is_derived(const struct job *job);
/* Whether it gets a task for each task of its parent stage. */
bool staged_job_is_child(const struct job *job);
/* Whether a stage that it comes after has yet to end, durably. */
bool staged_job_is_barred(const struct job *job);

/* As explain_job(), for any job. */
bool staged_job_explain(const struct coordinator *coordinator, uint64_t id, unsigned kinds,
                        struct words *reasons);
