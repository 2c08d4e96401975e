/* This is where a result becomes durable. retry.c, the votes and the gangs pass their verdicts
 * here, and each becomes a write to the ledger. A local run's result goes to its client first,
 * which prints it and then has it written, unless its job keeps results for later tasks.
 *
 * A worker keeps its result on disk until it is settled, and it is settled only after the ledger
 * has committed every write so far (promise 1). */
#pragma once

#include "wire/message.h"

struct coordinator;
struct job;

/* Makes the result the task's final one, counts it for --halt, and frees the task. */
void result_commit_accept(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                          Wire__Result *result);
/* The same, with a failure, for a task that no worker need be asked to run. */
void result_commit_refuse(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                          Wire__Result__Cause cause, const char *why);
/* Records an attempt that is not the last, without its output. The caller keeps the task. */
void result_commit_attempt(struct coordinator *coordinator, const struct job *job,
                           const Wire__Task *task, const Wire__Result *result);
/* Lets the worker forget the result, once the writes so far are durable. */
void result_commit_settle(struct coordinator *coordinator, uint64_t node,
                          const Wire__Result *result);
