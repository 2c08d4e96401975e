/* A loan is sent once it is this large, so that it fits in a frame with its largest task. */
#include "core/coordinator/schedule/loan_batch.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/recall.h"

#include <stdlib.h>

enum { LOAN_BYTES = 1 << 20 };

void loan_batch_add(struct job *job, struct job_worker *job_worker, Wire__Task *task)
{
    if (!job_worker->unsent.tasks.count)
        deque_push_back(&job->loan_batch.job_workers, job_worker);
    deque_push_back(&job_worker->unsent.tasks, task);
}

static void send_loan(struct coordinator *coordinator, const struct job *job,
                      struct job_worker *job_worker)
{
    Wire__Loan loan = WIRE__LOAN__INIT;

    loan.tasks = alloc_zeroed(job_worker->unsent.tasks.count, sizeof(Wire__Task *));
    Wire__Task *copies = alloc_zeroed(job_worker->unsent.tasks.count, sizeof *copies);
    for (size_t bytes = 0; job_worker->unsent.tasks.count && bytes < LOAN_BYTES;) {
        Wire__Task *task = &copies[loan.n_tasks];
        *task = *(Wire__Task *)deque_pop_front(&job_worker->unsent.tasks);
        /* Another machine has the same bytes as input_blob. */
        if (job_worker->member->node != COORDINATOR_NODE)
            task->n_input = 0;
        loan.tasks[loan.n_tasks++] = task;
        bytes += wire__task__get_packed_size(task);
    }
    job_worker_send_loan(coordinator, job, job_worker, &loan);
    free(loan.tasks);
    free(copies);
    /* A refused task may have halted the job since this one was dealt. */
    if (!job_may_start(job))
        recall_from(coordinator, job_worker->member, job->id, job_cause_kills(job->cause), false);
}

void loan_batch_send(struct coordinator *coordinator, struct job *job)
{
    for (struct job_worker *job_worker;
         (job_worker = deque_pop_front(&job->loan_batch.job_workers));)
        while (job_worker->unsent.tasks.count)
            send_loan(coordinator, job, job_worker);
}

void loan_batch_free(struct loan_batch *loan_batch)
{
    deque_free(&loan_batch->job_workers, NULL);
}
