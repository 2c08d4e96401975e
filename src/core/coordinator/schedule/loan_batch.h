/* Collects the tasks that lend.c lends in one step, so that each worker gets those of a job in
 * as few messages as possible. It is empty between steps. */
#pragma once

#include "base/deque.h"
#include "wire/message.h"

struct coordinator;
struct job;
struct job_worker;

/* Of one job. */
struct loan_batch {
    struct deque job_workers; /* those with unsent tasks */
};

/* Of one job worker. The tasks belong to their loans. */
struct loan_batch_tasks {
    struct deque tasks;
};

void loan_batch_add(struct job *job, struct job_worker *job_worker, Wire__Task *task);
void loan_batch_send(struct coordinator *coordinator, struct job *job);
void loan_batch_free(struct loan_batch *loan_batch);
