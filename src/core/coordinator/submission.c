#include "core/coordinator/submission.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/submitter.h"
#include "wire/proto.h"

#include <stdlib.h>

static void answer(struct coordinator *coordinator, uint64_t to, uint64_t id, const struct job *job,
                   const char *refusal)
{
    if (!to) /* the driver, for a stage */
        return;
    Wire__Stored stored = WIRE__STORED__INIT;
    stored.job = id;
    stored.last_task = job ? job->queue.last_task : 0;
    stored.sealed = job && job->sealed;
    stored.ended = !job && !refusal;
    if (refusal)
        stored.refusal = proto_borrow(refusal);
    outbox_send_when_durable(coordinator->outbox, to, MESSAGE(STORED, stored, &stored));
}

static struct job *find_by_token(const struct coordinator *coordinator, uint64_t token)
{
    for (size_t i = 0; i < coordinator->jobs.count; i++) {
        struct job *job = deque_at(&coordinator->jobs, i);
        if (job->spec->token == token)
            return job;
    }
    return NULL;
}

void submission_submit(struct coordinator *coordinator, uint64_t from, const Wire__Submit *submit)
{
    const bool attached = from == COORDINATOR_NODE;
    struct job *job = find_by_token(coordinator, submit->spec->token);
    if (!job && coordinator->disk_trouble) {
        answer(coordinator, from, 0, NULL, coordinator->disk_trouble);
        return;
    }
    if (!job && coordinator->jobs.count + submit->n_later_stages >= COORDINATOR_MAX_JOBS) {
        char *refusal = alloc_format("the pool has %d unfinished jobs, which is its limit",
                                     COORDINATOR_MAX_JOBS);
        answer(coordinator, from, 0, NULL, refusal);
        free(refusal);
        return;
    }
    if (!job) {
        Wire__Submit numbered = *submit;
        numbered.job = attached ? submit->job : coordinator_issue_job_id(coordinator);
        job = attached ? job_new_attached(numbered.job, submit->spec, submit->last_task)
                       : job_new(numbered.job, submit->spec);
        coordinator_add(coordinator, job);
        for (size_t i = 0; i < submit->n_later_stages; i++)
            coordinator_add(coordinator, job_new(coordinator_issue_job_id(coordinator),
                                                 submit->later_stages[i]));
        outbox_write(coordinator->outbox, LEDGER_WRITE(SUBMIT, submit, &numbered), !attached);
    }
    submitter_arrive(coordinator, job, from);
    answer(coordinator, from, job->id, job, NULL);
}

static bool is_fresh(const Wire__Task *task, uint64_t id)
{
    return task->id == id && task->attempt == 1 && !task->failures && !task->losses &&
           !task->n_failed_on;
}

/* The tasks of a job that has ended are only in the ledger, so that alone has to change. */
static void amend(struct coordinator *coordinator, uint64_t from, const Wire__Offer *offer)
{
    if (coordinator_job(coordinator, offer->job) || map_get(&coordinator->reviving, offer->job)) {
        answer(coordinator, from, offer->job, NULL,
               "the job has not ended; wait for it, or cancel it");
        return;
    }
    outbox_write(coordinator->outbox, LEDGER_WRITE(OFFER, offer, proto_borrow(offer)), true);
    Wire__Stored stored = WIRE__STORED__INIT;
    stored.job = offer->job;
    outbox_send_when_durable(coordinator->outbox, from, MESSAGE(STORED, stored, &stored));
}

void submission_offer(struct coordinator *coordinator, uint64_t from, const Wire__Offer *offer)
{
    struct job *job = coordinator_job(coordinator, offer->job);
    if (coordinator->disk_trouble && from && (offer->n_tasks || offer->amendment)) {
        if (job && !offer->amendment)
            submitter_refuse(&job->submitter, from);
        answer(coordinator, from, offer->job, NULL, coordinator->disk_trouble);
        return;
    }
    if (job && from && from == job->submitter.refused) {
        answer(coordinator, from, offer->job, NULL, "an earlier part of the list was refused");
        return;
    }
    if (offer->amendment) {
        amend(coordinator, from, offer);
        return;
    }
    if (!job || job->sealed) {
        answer(coordinator, from, offer->job, job, NULL);
        return;
    }
    if (staged_job_is_derived(job) && from) {
        answer(coordinator, from, job->id, job, "the stage gets its tasks from other stages");
        return;
    }
    if (offer->trouble[0] && !job->trouble)
        job_fail(coordinator, job, offer->trouble);
    Wire__Offer fresh = *offer;
    for (; fresh.n_tasks && fresh.tasks[0]->id <= job->queue.last_task; fresh.n_tasks--)
        fresh.tasks++;
    for (size_t i = 0; i < fresh.n_tasks; i++) {
        if (!is_fresh(fresh.tasks[i], job->queue.last_task + 1 + i) ||
            (fresh.tasks[i]->replaces && !job->attached)) {
            answer(coordinator, from, job->id, job,
                   "the tasks do not follow those that the job has");
            return;
        }
    }
    if (from) /* and not the driver */
        submitter_arrive(coordinator, job, from);
    if (job->spec->as_one && job->queue.last_task + fresh.n_tasks > GANG_RESULT_MAX_TASKS) {
        char *why = alloc_format("at most %d tasks can start together", GANG_RESULT_MAX_TASKS);
        job_fail(coordinator, job, why);
        free(why);
        answer(coordinator, from, job->id, job, job->trouble);
        return;
    }
    job_take_offer(job, coordinator->outbox, &fresh);
    staged_job_offered(job);
    answer(coordinator, from, job->id, job, NULL);
}
