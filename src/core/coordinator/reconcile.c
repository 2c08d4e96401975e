#include "core/coordinator/reconcile.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/loan.h"
#include "core/coordinator/member.h"
#include "core/coordinator/recall.h"
#include "core/coordinator/schedule/gang_result.h"
#include "core/coordinator/task_queue.h"
#include "core/coordinator/vote/ballot.h"
#include "core/theft.h"
#include "wire/digest.h"
#include "wire/quorum.h"
#include "wire/range.h"

#include <stdlib.h>

/* After a restart, a claim may lie beyond the window, which then stretches to reach it. */
static bool must_wait_for(struct job *job, uint64_t task)
{
    if (!flow_queue_meet_claim(job, task))
        return true;
    if (task <= job->queue.last_loaded || task > job->queue.last_task ||
        job->queue.count >= JOB_STRETCHED_TASKS || dependencies_are_full(job))
        return false;
    task_queue_stretch(job, task);
    return true;
}

static uint32_t count_of(const Wire__Claim *claim)
{
    return MAX(claim->count, 1);
}

static bool is_claimed(const struct job *job, const Wire__Task *task, const Wire__Claim *claim)
{
    return task->attempt == claim->attempt &&
           (!claim->digest || claim->digest == digest_of_task(job->digest, task));
}

/* Takes the task, and returns it unless the claim is for something else under its number. */
static Wire__Task *check_claimed(struct job *job, Wire__Task *task, const Wire__Claim *claim)
{
    if (!task || is_claimed(job, task, claim))
        return task;
    task_queue_put_back(job, task);
    return NULL;
}

static bool adopt_copy(struct job *job, struct member *member, const Wire__Claim *claim)
{
    Wire__Task *task =
        check_claimed(job, task_queue_take_by_id(job, claim->task, 1, claim->attempt), claim);
    struct ballot *ballot = task ? ballot_open(job, task) : ballot_of(job, claim->task);
    if (!ballot || !is_claimed(job, ballot->task, claim) || ballot_involves(ballot, member->node))
        return false;
    ballot_lend(job, ballot, job_worker_of(job, member), claim->lease, false);
    return true;
}

bool reconcile_uphold(struct coordinator *coordinator, struct member *member,
                      const Wire__Claim *claim)
{
    struct job *job = coordinator_job(coordinator, claim->job);
    /* A lease that was never issued would meet a later loan of the same number. */
    if (!job || !claim->lease || coordinator_is_future_lease(coordinator, claim->lease))
        return false;
    loan_isolate(job, member, claim->lease, count_of(claim));
    const struct loan *known = map_get(&job->loans.by_lease, claim->lease);
    const bool ceded = claim->ceded && (!known || known->ceded);
    struct loan *loan = loan_follow(job, member, claim->lease, claim->hops);
    if (loan && loan->job_worker->member == member && loan->task->hops == claim->hops)
        loan_set_ceded(loan, ceded);
    /* The order to kill it may have been lost with the link. */
    if (loan && gang_result_is_stopping(&job->gang_result))
        recall_lease(coordinator, member->node, job->id, claim->lease, false);
    if (loan)
        return loan->job_worker->member == member && loan->task->id == claim->task &&
               range_count(loan->task) == count_of(claim);
    if (quorum_duplicates(job->spec))
        return adopt_copy(job, member, claim);
    /* Nobody else has it, so the work need not be lost. An attempt already counted is stale. */
    Wire__Task *task = task_queue_take_by_id(job, claim->task, count_of(claim), claim->attempt);
    /* A victim goes on claiming a loan that its thief has repaid, and that was made again. */
    if (!task && !claim->ceded && !claim->count)
        task = loan_take_ceded(job, claim->task, claim->attempt);
    task = check_claimed(job, task, claim);
    if (!task)
        return false;
    /* After a restore, the job may have only a part of the group that ran. */
    if (job->spec->as_one && (!job->sealed || !gang_result_adopt(job, claim))) {
        task_queue_put_back(job, task);
        return false;
    }
    task->lease = claim->lease;
    task->hops = claim->hops;
    loan = loan_open(job, job_worker_of(job, member), task, NULL);
    loan_set_ceded(loan, ceded);
    loan_set_ahead(job, loan,
                   !claim->finished && (task->count || member->borrowed > member->hello->slots));
    return true;
}

static void resume_orders(struct coordinator *coordinator, struct member *member)
{
    for (size_t i = 0; i < member->report->n_jobs; i++) {
        struct job *job = coordinator_job(coordinator, member->report->jobs[i]);
        if (job && job->digest == member->report->job_digests[i])
            job_worker_of(job, member); /* so that it hears when the job ends */
        else
            recall_from(coordinator, member, member->report->jobs[i], true, true);
    }
    struct job_worker *job_worker;
    TAILQ_FOREACH (job_worker, &member->job_workers, of_member) {
        const struct job *job = job_worker->job;
        job_worker_relinked(job_worker);
        steering_repeat(job_worker);
        const bool steals = theft_applies(job->spec);
        if (((job_worker->borrowed || steals) && (member->draining || !job_may_start(job))) ||
            (steals && steal_peers_are_resting(job)))
            recall_from(coordinator, member, job->id, job_cause_kills(job->cause), false);
    }
}

void reconcile_kill_early(struct coordinator *coordinator, const struct member *member)
{
    const Wire__Hello *report = member->report;
    bool may_wait = false;
    for (size_t i = 0; i < report->n_jobs; i++) {
        const struct job *job = coordinator_job(coordinator, report->jobs[i]);
        may_wait = may_wait || (job && !task_queue_is_loaded(&job->queue));
    }
    for (size_t i = 0; may_wait && i < report->n_jobs; i++) {
        const struct job *job = coordinator_job(coordinator, report->jobs[i]);
        const bool is_known = job && job->digest == report->job_digests[i];
        if (!is_known || job_cause_kills(job->cause))
            recall_from(coordinator, member, report->jobs[i], true, !is_known);
    }
}

void reconcile_judge(struct coordinator *coordinator, struct member *member)
{
    const Wire__Hello *report = member->report;
    bool waiting = false;
    for (size_t i = 0; i < report->n_claims; i++) {
        struct job *job = coordinator_job(coordinator, report->claims[i]->job);
        waiting = (job &&
                   must_wait_for(job, report->claims[i]->task + count_of(report->claims[i]) - 1)) ||
                  waiting;
    }
    if (waiting)
        return;

    Wire__Welcome welcome = WIRE__WELCOME__INIT;
    welcome.void_leases = alloc_zeroed(report->n_claims, sizeof *welcome.void_leases);
    welcome.void_counts = alloc_zeroed(report->n_claims, sizeof *welcome.void_counts);
    struct map upheld = {0};
    for (size_t i = 0; i < report->n_claims; i++) {
        const Wire__Claim *claim = report->claims[i];
        if (reconcile_uphold(coordinator, member, claim)) {
            map_put(&upheld, claim->lease, member);
        } else if (!claim->finished) { /* a result stays until it is settled: it may not be durable
                                        */
            welcome.void_leases[welcome.n_void_leases++] = claim->lease;
            welcome.void_counts[welcome.n_void_counts++] = MIN(count_of(claim), RANGE_MAX_TASKS);
        }
    }
    loan_take_back(coordinator, member, &upheld, member->restarted);
    outbox_send(coordinator->outbox, member->node, MESSAGE(WELCOME, welcome, &welcome));
    resume_orders(coordinator, member);
    member_set_ready(coordinator, member);
    map_free(&upheld, NULL);
    free(welcome.void_leases);
    free(welcome.void_counts);
}
