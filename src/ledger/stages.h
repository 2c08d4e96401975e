/* Reads a job that has stages, for the rest of the ledger's code. Each stage is stored as a job
 * of its own, with an id of wire/stage_id.h, and users know the whole by the id of the first.
 * Failures stick in sql. */
#pragma once

#include "ledger/sql.h"
#include "wire/message.h"

/* For SQL: the ids of the job that is parameter 1, and of its stages. */
#define STAGES_OF_JOB "(SELECT ?1 UNION SELECT job FROM stage WHERE head = ?1)"

/* The id of the job that this is a stage of, or 0. */
uint64_t stages_head(struct sql *sql, uint64_t job);
/* How many stages the job has; 0 unless it is the first of them. */
uint64_t stages_count(struct sql *sql, uint64_t job);
/* NULL if there is no such job. The caller frees it. */
Wire__Job *stages_spec(struct sql *sql, uint64_t job);
/* Sets the entry of each stage that has work left for a retry. */
void stages_find_incomplete(struct sql *sql, uint64_t job, size_t count, bool *incomplete);
/* Sets a view's counts and state from those of its stages. */
void stages_sum(Wire__JobView *view);
