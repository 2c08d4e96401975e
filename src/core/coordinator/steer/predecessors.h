/* Holds a job back until the jobs of its --after have succeeded, and those of its --after-any have
 * ended. The ledger says how each has ended, so a job starts only behind a durable end.
 *
 * One that is met stays so, in the job's mark, whatever later becomes of it. If one has failed,
 * so does this job, without running a task, and a retry of it looks again. */
#pragma once

#include "wire/write.pb-c.h"

#include <stdbool.h>

struct coordinator;
struct job;

/* Of one job. */
struct predecessors {
    uint64_t *met;
    size_t met_count;
    size_t unmet;
    bool asking;   /* the ledger has yet to answer */
    char *trouble; /* why the job is to fail, once it has its whole list */
};

/* For each new or revived job. The record may be NULL. */
void predecessors_init(struct job *job, const Wire__Steering *record);
void predecessors_advance(struct job *job);
void predecessors_hear(struct job *job, const Wire__Ending *ending);
/* Has the jobs that wait for this one ask the ledger, once the coordinator has let go of it. A
 * touch would be lost on one whose turn in this step is yet to end. */
void predecessors_wake_followers(struct coordinator *coordinator, const struct job *job);
/* The first that it waits for, or 0. */
uint64_t predecessors_first_unmet(const struct job *job);
/* Whether a job with that number may have these. */
bool predecessors_are_earlier(const Wire__Job *spec, uint64_t number);
void predecessors_free(struct predecessors *predecessors);
void predecessors_free_followers(void *pointer);
