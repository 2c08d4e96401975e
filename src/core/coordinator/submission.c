#include "core/coordinator/submission.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/schedule/joined_range.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/submitter.h"
#include "wire/flow.h"
#include "wire/proto.h"
#include "wire/quorum.h"
#include "wire/range.h"
#include "wire/stage_id.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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

void submission_submit(struct coordinator *coordinator, uint64_t from, const Wire__Submit *submit)
{
    const bool attached = from == COORDINATOR_NODE;
    struct job *job = map_get(&coordinator->tokens, submit->spec->token);
    if (job && !attached && strcmp(job->spec->owner, submit->spec->owner) != 0) {
        answer(coordinator, from, 0, NULL, "another user's job has the same identity");
        return;
    }
    if (!job && coordinator->disk_trouble) {
        answer(coordinator, from, 0, NULL, coordinator->disk_trouble);
        return;
    }
    if (!job && coordinator->plain_jobs + coordinator->staged_jobs.count >= COORDINATOR_MAX_JOBS) {
        char *refusal =
            alloc_format("the pool has %d unfinished jobs, which is its limit; wait for "
                         "some to end, or cancel some",
                         COORDINATOR_MAX_JOBS);
        answer(coordinator, from, 0, NULL, refusal);
        free(refusal);
        return;
    }
    for (size_t i = 0; !job && !attached && i < submit_stage_count(submit); i++) {
        if (!predecessors_are_earlier(submit_stage(submit, i), coordinator->last_job + 1)) {
            answer(coordinator, from, 0, NULL, "it comes after a job that the pool has never had");
            return;
        }
    }
    if (!job) {
        Wire__Submit numbered = *submit;
        numbered.job = attached ? submit->job : coordinator_issue_job_id(coordinator);
        job = attached
                  ? job_new_attached(coordinator, numbered.job, submit->spec, submit->last_task)
                  : job_new(coordinator, numbered.job, submit->spec);
        coordinator_add(coordinator, job);
        for (size_t i = 0; i < submit->n_later_stages; i++)
            coordinator_add(coordinator, job_new(coordinator, stage_id_of(numbered.job, i + 1),
                                                 submit->later_stages[i]));
        outbox_write(coordinator->outbox, LEDGER_WRITE(SUBMIT, submit, &numbered), !attached);
        if (submit->spec->owner[0])
            outbox_note(coordinator->outbox, "%s submits job %" PRIu64, submit->spec->owner,
                        job->id);
    }
    submitter_arrive(coordinator, job, from);
    answer(coordinator, from, job->id, job, NULL);
}

/* Outside a graph, only a run's plain tasks may have anything of their own, and only needs. */
static bool takes_spec(const struct job *job, const Wire__TaskSpec *own)
{
    const Wire__Job *spec = job->spec;
    return spec->graph ||
           (job->attached && !spec->stage && !spec->balance && !quorum_duplicates(spec) &&
            !own->n_command && !own->n_after && !own->flow && !own->key);
}

/* Why the job cannot take the task under that id, or NULL. */
static const char *find_fault(const struct job *job, const Wire__Task *task, uint64_t id)
{
    if (task->id != id || task->attempt != 1 || task->failures || task->losses ||
        task->n_failed_on || (task->replaces && !job->attached))
        return "the tasks do not follow those that the job has";
    if ((task->count && !range_applies(job->spec)) ||
        (task->spec && (!takes_spec(job, task->spec) || task->count || joined_range_is(task))))
        return "the job takes no tasks of that kind";
    for (size_t i = 0; task->spec && i < task->spec->n_after; i++)
        if (task->spec->after[i] == 0 || task->spec->after[i] >= id)
            return "a task can only come after tasks that the job already has";
    return flow_find_fault(job->spec, task, !job->attached);
}

/* Drops the tasks that the job has. If that is a part of a range, rest holds the other part. */
static Wire__Offer drop_known(const Wire__Offer *offer, uint64_t last_task, Wire__Task *rest)
{
    Wire__Offer fresh = *offer;
    for (; fresh.n_tasks && range_last_id(fresh.tasks[0]) <= last_task; fresh.n_tasks--)
        fresh.tasks++;
    fresh.tasks = (Wire__Task **)alloc_bytes(fresh.tasks, fresh.n_tasks * sizeof(Wire__Task *));
    if (fresh.n_tasks && fresh.tasks[0]->id <= last_task) {
        const uint32_t known = (uint32_t)(last_task + 1 - fresh.tasks[0]->id);
        *rest = range_part(fresh.tasks[0], known, fresh.tasks[0]->count - known);
        fresh.tasks[0] = rest;
    }
    return fresh;
}

/* Returns why it refuses, or NULL. */
static const char *extend_list(struct coordinator *coordinator, uint64_t from, struct job *job,
                               const Wire__Offer *fresh)
{
    uint64_t last_task = job->queue.last_task;
    for (size_t i = 0; i < fresh->n_tasks; i++) {
        const char *fault = find_fault(job, fresh->tasks[i], last_task + 1);
        if (fault)
            return fault;
        last_task = range_last_id(fresh->tasks[i]);
    }
    /* Some came while the job had ended, and a retry has revived it since. */
    if (fresh->last_task > last_task)
        return "the list ends after tasks that the job does not have";
    if (from) /* and not the driver */
        submitter_arrive(coordinator, job, from);
    if (job->spec->as_one && last_task > GANG_RESULT_MAX_TASKS) {
        char *why = alloc_format("at most %d tasks can start together", GANG_RESULT_MAX_TASKS);
        job_fail(coordinator, job, why);
        free(why);
        return job->trouble;
    }
    job_take_offer(job, coordinator->outbox, fresh);
    staged_job_offered(job);
    return NULL;
}

static bool has_key(const Wire__Offer *offer)
{
    return offer->n_tasks == 1 && offer->tasks[0]->spec && offer->tasks[0]->spec->key;
}

/* The coordinator gives the id. A task that is sent again has the same key, and gets the same id.
 */
static void add_to_open_job(struct coordinator *coordinator, uint64_t from, struct job *job,
                            const Wire__Task *task)
{
    Wire__Stored stored = WIRE__STORED__INIT;
    stored.job = job->id;
    stored.last_task = dependencies_find_key(&job->dependencies, task->spec->key);
    const char *refusal = NULL;
    if (!stored.last_task && (!job->spec->open || job->sealed)) {
        refusal =
            job->spec->open ? "the job has been closed" : "the job was not submitted with --open";
    } else if (!stored.last_task && job->cause != WIRE__ENDED__CAUSE__COMPLETE) {
        refusal = "the job is stopping";
    } else if (!stored.last_task) {
        Wire__Task numbered = *task;
        numbered.id = numbered.seq = stored.last_task = job->queue.last_task + 1;
        Wire__Offer offer = WIRE__OFFER__INIT;
        offer.job = job->id;
        offer.tasks = (Wire__Task *[]){&numbered};
        offer.n_tasks = 1;
        refusal = extend_list(coordinator, from, job, &offer);
        if (!refusal)
            dependencies_add_key(&job->dependencies, task->spec->key, numbered.id);
    }
    if (refusal)
        stored.refusal = proto_borrow(refusal);
    outbox_send_when_durable(coordinator->outbox, from, MESSAGE(STORED, stored, &stored));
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
    if (job && has_key(offer)) {
        add_to_open_job(coordinator, from, job, offer->tasks[0]);
        return;
    }
    if (job && job->spec->open) {
        /* The list of the command that has opened it, which is empty. */
        Wire__Stored stored = WIRE__STORED__INIT;
        stored.job = job->id;
        stored.sealed = true;
        if (offer->n_tasks)
            stored.refusal = "an open job takes its tasks one at a time";
        outbox_send_when_durable(coordinator->outbox, from, MESSAGE(STORED, stored, &stored));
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
    Wire__Task rest;
    const Wire__Offer fresh = drop_known(offer, job->queue.last_task, &rest);
    answer(coordinator, from, job->id, job, extend_list(coordinator, from, job, &fresh));
    free(fresh.tasks);
}
