#include "core/coordinator/result_receive.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/held_result.h"
#include "core/coordinator/job.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/loan.h"
#include "core/coordinator/member.h"
#include "core/coordinator/probation.h"
#include "core/coordinator/proceed.h"
#include "core/coordinator/result_commit.h"
#include "core/coordinator/retry.h"
#include "core/coordinator/schedule/gang_result.h"
#include "core/coordinator/vote/ballot.h"
#include "wire/proto.h"

#include <stdlib.h>

static void judge_breakdown(struct coordinator *coordinator, struct job *job,
                            struct job_worker *job_worker, const char *trouble)
{
    job_worker_quarantine(coordinator, job, job_worker, trouble, true);
    /* A pool's job waits for a mended or a new worker. A run has none to wait for, unless
     * it has SSH hosts, and then only its client knows whether one is still on its way. */
    if (!job->attached || job->spec->login_directory || job->trouble ||
        !job_worker_is_hopeless(coordinator, job))
        return;
    char *why = job_worker->member->node == COORDINATOR_NODE
                    ? alloc_string(trouble)
                    : alloc_format("%s: %s", job_worker->member->hello->name, trouble);
    job_fail(coordinator, job, why);
    free(why);
}

static void judge(struct coordinator *coordinator, struct job *job, const struct loan *closed,
                  const Wire__Result *result)
{
    struct job_worker *job_worker = closed->job_worker;
    const bool ran = result->kind == WIRE__RESULT__KIND__RAN && !closed->cancelled;
    Wire__Result named = *result;
    named.host = job->attached && job_worker->member->node == COORDINATOR_NODE
                     ? ":"
                     : job_worker->member->hello->name;
    named.node = job_worker->member->node;
    named.attempt = closed->task->attempt;
    named.digest = 0;
    named.holds_job = false;
    const bool is_evidence = result->cause == WIRE__RESULT__CAUSE__CANCELLED &&
                             result->kind == WIRE__RESULT__KIND__RETURNED && !job->attached &&
                             !result->count;
    if (is_evidence && !closed->ballot && !closed->cancelled &&
        steering_is_cancelled(job, closed->task)) {
        steering_accept_killed(job, closed->task, &named);
        return;
    }
    named.job = job->id;
    if (is_evidence)
        outbox_write(coordinator->outbox, LEDGER_WRITE(EVIDENCE, evidence, &named), true);
    if (ran && job->spec->as_one) {
        job_worker_release(job_worker);
        gang_result_hold(coordinator, job, closed->task, &named);
        return;
    }
    if (result->kind == WIRE__RESULT__KIND__BROKEN || job_worker->member->hello->owner_busy[0])
        gang_result_excuse(job);
    if (ran && !closed->ballot) {
        retry_after_run(coordinator, job, job_worker, closed->task, &named);
        return;
    }
    if (ran)
        ballot_cast(coordinator, job, closed->ballot, job_worker, &named);
    else
        outbox_discard(coordinator->outbox, result);
    loan_return_task(job, closed);
    if (result->kind == WIRE__RESULT__KIND__BROKEN)
        judge_breakdown(coordinator, job, job_worker, result->trouble);
}

static bool is_unjudged(const struct job *job, uint64_t node, const Wire__Result *result)
{
    return ballot_holds(job, result) ||
           held_result_is_listed(&job->gang_result.answers, result->lease) ||
           probation_holds(job, node, result);
}

void result_receive(struct coordinator *coordinator, uint64_t from, const Wire__Result *result)
{
    struct job *job = coordinator_job(coordinator, result->job);
    struct loan *loan = loan_repaid_by(coordinator, job, from, result);
    proceed_note(coordinator, from, result);
    if (loan) {
        const struct loan closed = loan_close(job, loan);
        share_count_result(job, result);
        judge(coordinator, job, &closed, result);
    } else if (member_find_ready(coordinator, from)) {
        outbox_discard(coordinator->outbox, result);
    } else {
        return;
    }
    if (!job || !is_unjudged(job, from, result))
        result_commit_settle(coordinator, from, result);
}

void result_receive_chunk(struct coordinator *coordinator, uint64_t from, const Wire__Chunk *chunk)
{
    const struct job *job = coordinator_job(coordinator, chunk->job);
    const struct loan *loan = loan_held_by(job, chunk->lease, from);
    if (!loan || !job->attached)
        return;
    Wire__Piece piece = WIRE__PIECE__INIT;
    piece.job = job->id;
    piece.task = loan->task;
    piece.chunk = proto_borrow(chunk);
    outbox_send(coordinator->outbox, COORDINATOR_NODE, MESSAGE(PIECE, piece, &piece));
}
