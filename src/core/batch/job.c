#include "core/batch/job.h"

#include "core/batch/loan.h"
#include "wire/proto.h"

#include <stdlib.h>

struct unstored {
    uint64_t write;
    uint64_t last_task;
};

struct job *job_new(uint64_t client, const Wire__Submit *submit)
{
    struct job *job = alloc_zeroed(1, sizeof *job);
    job->id = submit->job;
    job->client = client;
    job->spec = proto_copy(submit->spec);
    job->last_task = job->last_loaded = submit->last_task;
    return job;
}

static void admit(struct job *job, const Wire__Task *task)
{
    deque_push_back(&job->window, proto_copy(task));
    job->window_bytes += task->args.len;
    job->last_loaded = task->id;
}

void job_offer(struct job *job, struct outbox *outbox, const Wire__Offer *offer)
{
    for (size_t i = 0; i < offer->n_tasks; i++) {
        if (job->last_loaded == job->last_task && job->window.count < JOB_WINDOW_TASKS &&
            job->window_bytes < JOB_WINDOW_BYTES)
            admit(job, offer->tasks[i]);
        job->last_task = offer->tasks[i]->id;
    }
    job->halt.tasks += offer->n_tasks;
    job->halt.earlier_failures = offer->earlier_failures;
    job->sealed = offer->seal;
    job->total = offer->total;

    /* The client waits for this commit only when it runs far ahead of the workers. */
    const bool urgent = job->last_loaded < job->last_task;
    struct unstored *unstored = alloc_zeroed(1, sizeof *unstored);
    unstored->write = outbox_write(outbox, LEDGER_WRITE(OFFER, offer, proto_borrow(offer)), urgent);
    unstored->last_task = job->last_task;
    deque_push_back(&job->unstored, unstored);
}

void job_committed(struct job *job, struct outbox *outbox, uint64_t writes)
{
    Wire__Stored stored = WIRE__STORED__INIT;
    stored.job = job->id;
    while (job->unstored.count) {
        struct unstored *oldest = deque_at(&job->unstored, 0);
        if (oldest->write > writes)
            break;
        stored.last_task = oldest->last_task;
        free(deque_pop_front(&job->unstored));
    }
    if (stored.last_task)
        outbox_send(outbox, job->client, MESSAGE(STORED, stored, &stored));
}

void job_refill(struct job *job, struct outbox *outbox)
{
    if (job->loading || job->last_loaded == job->last_task ||
        job->window.count > JOB_WINDOW_TASKS / 2 || job->window_bytes > JOB_WINDOW_BYTES / 2)
        return;
    Wire__Load load = WIRE__LOAD__INIT;
    load.job = job->id;
    load.after_task = job->last_loaded;
    load.max_tasks = JOB_WINDOW_TASKS / 2;
    load.max_bytes = JOB_WINDOW_BYTES / 2;
    job->loading = true;
    outbox_write(outbox, LEDGER_WRITE(LOAD, load, &load), true);
}

void job_loaded(struct job *job, const Wire__Offer *loaded)
{
    job->loading = false;
    for (size_t i = 0; i < loaded->n_tasks; i++)
        admit(job, loaded->tasks[i]);
}

Wire__Task *job_take(struct job *job)
{
    if (job->cause != WIRE__ENDED__CAUSE__COMPLETE || (job->spec->needs_total && !job->sealed))
        return NULL;
    Wire__Task *task = deque_pop_front(&job->window);
    if (task)
        job->window_bytes -= task->args.len;
    return task;
}

void job_put_back(struct job *job, Wire__Task *task)
{
    deque_push_front(&job->window, task);
    job->window_bytes += task->args.len;
}

bool job_is_over(const struct job *job)
{
    const bool exhausted =
        job->sealed && job->window.count == 0 && job->last_loaded == job->last_task;
    return job->loans.count == 0 && (exhausted || job->cause != WIRE__ENDED__CAUSE__COMPLETE);
}

void job_free(void *pointer)
{
    struct job *job = pointer;
    if (!job)
        return;
    proto_free(job->spec);
    deque_free(&job->window, proto_free);
    deque_free(&job->unstored, free);
    map_free(&job->loans, loan_free);
    map_free(&job->shares, free);
    free(job->trouble);
    free(job);
}
