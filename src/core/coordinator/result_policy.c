#include "core/coordinator/vote/ballot.h"

#include "base/words.h"
#include "core/coordinator/held_result.h"
#include "core/coordinator/probation.h"
#include "core/coordinator/stage/staged_job.h"
#include "wire/proto.h"
#include "wire/quorum.h"
#include "wire/result.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_OPINIONS = 8, /* hosts that are asked to run a task whose program seems to be missing */
    MAX_STRIKES = 2,
};

static Wire__Piece piece_of(const struct job *job, Wire__Task *task, Wire__Result *result)
{
    Wire__Piece piece = WIRE__PIECE__INIT;
    piece.job = job->id;
    piece.task = task;
    piece.result = result;
    result->job = job->id;
    result->task = task->id;
    result->attempt = task->attempt;
    return piece;
}

void verdict_accept(struct batch *batch, struct job *job, Wire__Task *task, Wire__Result *result)
{
    Wire__Piece piece = piece_of(job, task, result);
    const Wire__Ended__Cause cause = halt_count(&job->halt, job->spec->halt, result);
    piece.halts = cause != WIRE__ENDED__CAUSE__COMPLETE;
    piece.stored = !job->attached;
    if (job->attached) {
        outbox_send(batch->outbox, COORDINATOR_NODE, MESSAGE(PIECE, piece, &piece));
    } else {
        piece.task = NULL;
        piece.halt_cause = cause;
        piece.halt_status = job->halt.deciding_status;
        flow_record(batch, job, task, &piece);
    }
    proto_free(task);
    if (piece.halts)
        batch_stop(batch, job, cause);
}

void verdict_record(struct batch *batch, const struct job *job, const Wire__Task *task,
                    const Wire__Result *result)
{
    Wire__Result bare = *result;
    bare.out = bare.err = NULL;
    bare.n_files = bare.n_copies = 0;
    Wire__Task counts = WIRE__TASK__INIT;
    counts.id = task->id;
    counts.attempt = task->attempt;
    counts.failures = task->failures;
    counts.losses = task->losses;
    Wire__Piece piece = piece_of(job, &counts, &bare);
    piece.superseded = true;
    outbox_write(batch->outbox, LEDGER_WRITE(RESULT, result, &piece), false);
}

void verdict_supersede(struct batch *batch, struct job *job, Wire__Task *task,
                       const Wire__Result *result)
{
    verdict_record(batch, job, task, result);
    outbox_discard(batch->outbox, result);
    task->attempt++;
    job_put_back(job, task);
}

void verdict_refuse(struct batch *batch, struct job *job, Wire__Task *task, const char *why)
{
    Wire__Result result = WIRE__RESULT__INIT;
    result.exit_code = RESULT_NOT_RUN;
    result.trouble = proto_borrow(why);
    verdict_accept(batch, job, task, &result);
}

/* The ballot of a copy still has the task. */
static void put_back(struct job *job, const struct loan *closed)
{
    if (closed->ballot || closed->cancelled)
        proto_free(closed->task);
    else
        job_put_back(job, closed->task);
}

/* It spends no try (promise 4). */
void verdict_lost(struct batch *batch, struct job *job, const struct loan *closed, bool crashed)
{
    static const char too_many[] = "too many workers were lost while they ran this task";
    struct ballot *ballot = closed->ballot;
    Wire__Task *task = ballot ? ballot->task : closed->task;
    Wire__Result result = WIRE__RESULT__INIT;
    result.kind = WIRE__RESULT__KIND__RETURNED;
    /* The copies of a race are one try between them. */
    const bool outlived = ballot && ballot->loans.count && quorum_of(job->spec) == 1;
    cohort_excuse(job);
    if (!crashed || closed->cancelled || outlived) {
        put_back(job, closed);
    } else if (++task->losses < JOB_MAX_LOSSES || job->spec->as_one) {
        verdict_record(batch, job, task, &result);
        put_back(job, closed);
    } else if (ballot) {
        free(ballot->trouble);
        ballot->trouble = alloc_string(too_many);
        put_back(job, closed);
    } else {
        verdict_refuse(batch, job, task, too_many);
    }
}

/* The task has its second opinion, so the workers that failed it are cleared or blamed. */
static void resolve_doubts(struct batch *batch, struct job *job, Wire__Task *task,
                           const struct share *judge, bool succeeded)
{
    for (size_t i = 0; i < task->n_failed_on; i++) {
        struct share *share = map_get(&job->shares, task->failed_on[i]);
        if (!share)
            continue;
        share->doubts -= share->doubts > 0;
        if (succeeded && share != judge && ++share->strikes >= MAX_STRIKES) {
            char *why = alloc_format("task %" PRIu64 " failed here and succeeded on %s", task->seq,
                                     judge->member->hello->name);
            share_quarantine(batch, job, share, why);
            free(why);
        }
    }
    task->n_failed_on = 0;
}

/* Whether the host has shown itself broken, and another may do better. */
static bool is_host_to_blame(const struct batch *batch, const struct job *job,
                             const struct share *share, const Wire__Task *task,
                             const Wire__Result *result)
{
    const bool known = share->quarantine && !share->broken;
    if (!result_lacks_program(result))
        return known && share_has_alternative(batch, job, task, share->member);
    if (share->successes && !share->quarantine && task->n_failed_on)
        return false;
    /* Where it is known to lack the program, the task waits for a worker that has it. */
    return known || (task->n_failed_on + 1 < MAX_OPINIONS &&
                     share_has_alternative(batch, job, task, share->member));
}

void verdict_repeat(struct batch *batch, struct job *job, struct share *share, Wire__Task *task,
                    Wire__Result *result)
{
    if (!share_has_failed(task, share->member)) {
        task->failed_on =
            alloc_resize(task->failed_on, task->n_failed_on + 1, sizeof *task->failed_on);
        task->failed_on[task->n_failed_on++] = share->member->node;
        share->doubts++;
    }
    if (result_lacks_program(result) && !share->successes)
        share->strikes = MAX_STRIKES - 1;
    if (share->quarantine)
        share_quarantine(batch, job, share, share->quarantine);
    verdict_supersede(batch, job, task, result);
}

void verdict_conclude(struct batch *batch, struct job *job, Wire__Task *task, Wire__Result *result)
{
    const bool failed = result_failed(result);
    task->failures += failed;
    if (failed && (job->spec->tries == 0 || task->failures < job->spec->tries))
        verdict_supersede(batch, job, task, result);
    else
        verdict_accept(batch, job, task, result);
}

void verdict_believe(struct batch *batch, struct job *job, struct share *share, Wire__Task *task,
                     Wire__Result *result)
{
    const bool failed = result_failed(result);
    struct words hosts = {0};
    for (size_t i = 0; i < task->n_failed_on; i++) {
        const struct member *member = member_find(batch, task->failed_on[i]);
        words_add(&hosts, member ? member->hello->name : "a former worker");
    }
    Wire__Result told = *result;
    told.broken_hosts = hosts.items;
    told.n_broken_hosts = hosts.count;

    pace_learn(&job->pace, result->runtime_us);
    resolve_doubts(batch, job, task, share, !failed);
    share->successes += !failed;
    if (!failed || share->quarantine)
        share_release(share);
    verdict_conclude(batch, job, task, &told);
    words_free(&hosts);
}

void verdict_judge_run(struct batch *batch, struct job *job, struct share *share, Wire__Task *task,
                       Wire__Result *result)
{
    const bool doubtful = result_failed(result) && !job->spec->together;
    const bool started = !result_lacks_program(result);
    share->failures += doubtful && started;
    if (doubtful && is_host_to_blame(batch, job, share, task, result))
        verdict_repeat(batch, job, share, task, result);
    else if (!doubtful || !started || !probation_hold(batch, job, share, task, result))
        verdict_believe(batch, job, share, task, result);
}

static void judge_breakdown(struct batch *batch, struct job *job, struct share *share,
                            const char *trouble)
{
    share->broken = true;
    share_quarantine(batch, job, share, trouble);
    /* A pool's job waits for a mended or a new worker. A run has none to wait for, unless
     * it has SSH hosts, and then only its client knows whether one is still on its way. */
    if (!job->attached || job->spec->login_directory || job->trouble ||
        !share_is_hopeless(batch, job))
        return;
    job->trouble = share->member->node == COORDINATOR_NODE
                       ? alloc_string(trouble)
                       : alloc_format("%s: %s", share->member->hello->name, trouble);
    batch_stop(batch, job, WIRE__ENDED__CAUSE__BROKEN);
}

void verdict_judge(struct batch *batch, struct job *job, const struct loan *closed,
                   const Wire__Result *result)
{
    struct share *share = closed->share;
    const bool ran = result->kind == WIRE__RESULT__KIND__RAN && !closed->cancelled;
    Wire__Result named = *result;
    named.host =
        job->attached && share->member->node == COORDINATOR_NODE ? ":" : share->member->hello->name;
    named.node = share->member->node;
    named.attempt = closed->task->attempt;
    named.digest = 0;
    if (ran && job->spec->as_one) {
        share_release(share);
        held_result_add(batch, &job->cohort.answers, closed->task, &named);
        return;
    }
    if (result->kind == WIRE__RESULT__KIND__BROKEN || share->member->hello->owner_busy[0])
        cohort_excuse(job);
    if (ran && !closed->ballot) {
        verdict_judge_run(batch, job, share, closed->task, &named);
        return;
    }
    if (ran)
        ballot_cast(batch, job, closed->ballot, share, &named);
    else
        outbox_discard(batch->outbox, result);
    put_back(job, closed);
    if (result->kind == WIRE__RESULT__KIND__BROKEN)
        judge_breakdown(batch, job, share, result->trouble);
}
