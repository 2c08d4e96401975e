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
