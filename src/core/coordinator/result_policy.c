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

void result_policy_accept(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                          Wire__Result *result)
{
    Wire__Piece piece = piece_of(job, task, result);
    const Wire__Ended__Cause cause = halt_count(&job->halt, job->spec->halt, result);
    piece.halts = cause != WIRE__ENDED__CAUSE__COMPLETE;
    piece.stored = !job->attached;
    if (job->attached) {
        outbox_send(coordinator->outbox, COORDINATOR_NODE, MESSAGE(PIECE, piece, &piece));
    } else {
        piece.task = NULL;
        piece.halt_cause = cause;
        piece.halt_status = job->halt.deciding_status;
        staged_job_record(coordinator, job, task, &piece);
    }
    proto_free(task);
    if (piece.halts)
        coordinator_stop(coordinator, job, cause);
}

void result_policy_record(struct coordinator *coordinator, const struct job *job,
                          const Wire__Task *task, const Wire__Result *result)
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
    outbox_write(coordinator->outbox, LEDGER_WRITE(RESULT, result, &piece), false);
}

void result_policy_supersede(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                             const Wire__Result *result)
{
    result_policy_record(coordinator, job, task, result);
    outbox_discard(coordinator->outbox, result);
    task->attempt++;
    job_put_back(job, task);
}

void result_policy_refuse(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                          const char *why)
{
    Wire__Result result = WIRE__RESULT__INIT;
    result.exit_code = RESULT_NOT_RUN;
    result.trouble = proto_borrow(why);
    result_policy_accept(coordinator, job, task, &result);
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
void result_policy_lost(struct coordinator *coordinator, struct job *job, const struct loan *closed,
                        bool crashed)
{
    static const char too_many[] = "too many workers were lost while they ran this task";
    struct ballot *ballot = closed->ballot;
    Wire__Task *task = ballot ? ballot->task : closed->task;
    Wire__Result result = WIRE__RESULT__INIT;
    result.kind = WIRE__RESULT__KIND__RETURNED;
    /* The copies of a race are one try between them. */
    const bool outlived = ballot && ballot->loans.count && quorum_of(job->spec) == 1;
    gang_result_excuse(job);
    if (!crashed || closed->cancelled || outlived) {
        put_back(job, closed);
    } else if (++task->losses < JOB_MAX_LOSSES || job->spec->as_one) {
        result_policy_record(coordinator, job, task, &result);
        put_back(job, closed);
    } else if (ballot) {
        free(ballot->trouble);
        ballot->trouble = alloc_string(too_many);
        put_back(job, closed);
    } else {
        result_policy_refuse(coordinator, job, task, too_many);
    }
}

/* The task has its second opinion, so the workers that failed it are cleared or blamed. */
static void resolve_doubts(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                           const struct job_worker *judge, bool succeeded)
{
    for (size_t i = 0; i < task->n_failed_on; i++) {
        struct job_worker *job_worker = map_get(&job->job_workers, task->failed_on[i]);
        if (!job_worker)
            continue;
        job_worker->doubts -= job_worker->doubts > 0;
        if (succeeded && job_worker != judge && ++job_worker->strikes >= MAX_STRIKES) {
            char *why = alloc_format("task %" PRIu64 " failed here and succeeded on %s", task->seq,
                                     judge->member->hello->name);
            job_worker_quarantine(coordinator, job, job_worker, why);
            free(why);
        }
    }
    task->n_failed_on = 0;
}

/* Whether the host has shown itself broken, and another may do better. */
static bool is_host_to_blame(const struct coordinator *coordinator, const struct job *job,
                             const struct job_worker *job_worker, const Wire__Task *task,
                             const Wire__Result *result)
{
    const bool known = job_worker->quarantine && !job_worker->broken;
    if (!result_lacks_program(result))
        return known && job_worker_has_alternative(coordinator, job, task, job_worker->member);
    if (job_worker->successes && !job_worker->quarantine && task->n_failed_on)
        return false;
    /* Where it is known to lack the program, the task waits for a worker that has it. */
    return known || (task->n_failed_on + 1 < MAX_OPINIONS &&
                     job_worker_has_alternative(coordinator, job, task, job_worker->member));
}

void result_policy_repeat(struct coordinator *coordinator, struct job *job,
                          struct job_worker *job_worker, Wire__Task *task, Wire__Result *result)
{
    if (!job_worker_has_failed(task, job_worker->member)) {
        task->failed_on =
            alloc_resize(task->failed_on, task->n_failed_on + 1, sizeof *task->failed_on);
        task->failed_on[task->n_failed_on++] = job_worker->member->node;
        job_worker->doubts++;
    }
    if (result_lacks_program(result) && !job_worker->successes)
        job_worker->strikes = MAX_STRIKES - 1;
    if (job_worker->quarantine)
        job_worker_quarantine(coordinator, job, job_worker, job_worker->quarantine);
    result_policy_supersede(coordinator, job, task, result);
}

void result_policy_conclude(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                            Wire__Result *result)
{
    const bool failed = result_failed(result);
    task->failures += failed;
    if (failed && (job->spec->tries == 0 || task->failures < job->spec->tries))
        result_policy_supersede(coordinator, job, task, result);
    else
        result_policy_accept(coordinator, job, task, result);
}

void result_policy_believe(struct coordinator *coordinator, struct job *job,
                           struct job_worker *job_worker, Wire__Task *task, Wire__Result *result)
{
    const bool failed = result_failed(result);
    struct words hosts = {0};
    for (size_t i = 0; i < task->n_failed_on; i++) {
        const struct member *member = member_find(coordinator, task->failed_on[i]);
        words_add(&hosts, member ? member->hello->name : "a former worker");
    }
    Wire__Result told = *result;
    told.broken_hosts = hosts.items;
    told.n_broken_hosts = hosts.count;

    prefetch_learn(&job->prefetch, result->runtime_us);
    resolve_doubts(coordinator, job, task, job_worker, !failed);
    job_worker->successes += !failed;
    if (!failed || job_worker->quarantine)
        job_worker_release(job_worker);
    result_policy_conclude(coordinator, job, task, &told);
    words_free(&hosts);
}

void result_policy_judge_run(struct coordinator *coordinator, struct job *job,
                             struct job_worker *job_worker, Wire__Task *task, Wire__Result *result)
{
    const bool doubtful = result_failed(result) && !job->spec->together;
    const bool started = !result_lacks_program(result);
    job_worker->failures += doubtful && started;
    if (doubtful && is_host_to_blame(coordinator, job, job_worker, task, result))
        result_policy_repeat(coordinator, job, job_worker, task, result);
    else if (!doubtful || !started || !probation_hold(coordinator, job, job_worker, task, result))
        result_policy_believe(coordinator, job, job_worker, task, result);
}

static void judge_breakdown(struct coordinator *coordinator, struct job *job,
                            struct job_worker *job_worker, const char *trouble)
{
    job_worker->broken = true;
    job_worker_quarantine(coordinator, job, job_worker, trouble);
    /* A pool's job waits for a mended or a new worker. A run has none to wait for, unless
     * it has SSH hosts, and then only its client knows whether one is still on its way. */
    if (!job->attached || job->spec->login_directory || job->trouble ||
        !job_worker_is_hopeless(coordinator, job))
        return;
    job->trouble = job_worker->member->node == COORDINATOR_NODE
                       ? alloc_string(trouble)
                       : alloc_format("%s: %s", job_worker->member->hello->name, trouble);
    coordinator_stop(coordinator, job, WIRE__ENDED__CAUSE__BROKEN);
}

void result_policy_judge(struct coordinator *coordinator, struct job *job,
                         const struct loan *closed, const Wire__Result *result)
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
    if (ran && job->spec->as_one) {
        job_worker_release(job_worker);
        held_result_add(coordinator, &job->gang_result.answers, closed->task, &named);
        return;
    }
    if (result->kind == WIRE__RESULT__KIND__BROKEN || job_worker->member->hello->owner_busy[0])
        gang_result_excuse(job);
    if (ran && !closed->ballot) {
        result_policy_judge_run(coordinator, job, job_worker, closed->task, &named);
        return;
    }
    if (ran)
        ballot_cast(coordinator, job, closed->ballot, job_worker, &named);
    else
        outbox_discard(coordinator->outbox, result);
    put_back(job, closed);
    if (result->kind == WIRE__RESULT__KIND__BROKEN)
        judge_breakdown(coordinator, job, job_worker, result->trouble);
}
