/* What a job's place in a pipeline means for lending its tasks. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

struct batch;
struct job;
struct member;

/* Whether the job may lend nothing for now. */
bool flow_holds_back(const struct batch *batch, const struct job *job);
/* Positive if the first job should have the worker's next slot, negative if the second should.
 * They have one priority. */
int flow_compare(const struct job *first, const struct job *second, const struct member *member);
/* Takes the task of the job's window that suits the worker best. */
Wire__Task *flow_take(struct job *job, const struct member *member);
/* Whether a later stage waits for the job's results to be committed. */
bool flow_is_awaited(const struct job *job);
/* Writes an accepted result. task is its task, which piece lacks. */
void flow_record(struct batch *batch, struct job *job, const Wire__Task *task,
                 const Wire__Piece *piece);
/* While it is on, a task that prefers a worker suits no other. False if no such task waits. */
bool flow_go_home(struct batch *batch, bool on);
bool flow_suits(const struct job *job, const struct member *member);
/* The number by which users know the job. */
uint64_t flow_job_id(const struct job *job);
/* Whether its tasks come from other stages. */
bool flow_is_derived(const struct job *job);
