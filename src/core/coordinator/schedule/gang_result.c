#include "core/coordinator/schedule/gang_result.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/held_result.h"
#include "core/coordinator/job.h"
#include "core/coordinator/recall.h"
#include "core/coordinator/result_commit.h"
#include "core/coordinator/retry.h"
#include "core/coordinator/task_queue.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <inttypes.h>
#include <stdlib.h>

uint64_t gang_result_lease(struct coordinator *coordinator, struct job *job, const Wire__Task *task)
{
    if (job->gang_result.state == GANG_RESULT_WAITING) {
        job->gang_result.state = GANG_RESULT_RUNNING;
        job->gang_result.base = coordinator_issue_leases(coordinator, job->queue.last_task) - 1;
    }
    return job->gang_result.base + task->id;
}

bool gang_result_adopt(struct job *job, const Wire__Claim *claim)
{
    if (job->gang_result.state == GANG_RESULT_WAITING) {
        job->gang_result.state = GANG_RESULT_RUNNING;
        job->gang_result.base = claim->lease - claim->task;
    }
    return job->gang_result.state == GANG_RESULT_RUNNING &&
           job->gang_result.base + claim->task == claim->lease;
}

void gang_result_hold(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                      const Wire__Result *result)
{
    held_result_add(coordinator, &job->gang_result.answers, task, result);
}

void gang_result_excuse(struct job *job)
{
    if (job->gang_result.state == GANG_RESULT_FAILING)
        job->gang_result.state = GANG_RESULT_EXCUSED;
}

static struct held_result *find_failed(const struct gang_result *gang_result)
{
    for (size_t i = 0; i < gang_result->answers.count; i++) {
        struct held_result *answer = deque_at(&gang_result->answers, i);
        if (result_failed(answer->result))
            return answer;
    }
    return NULL;
}

static void stop_the_rest(struct coordinator *coordinator, struct job *job)
{
    size_t cursor = 0;
    for (const struct loan *loan; (loan = map_next(&job->loans.by_lease, &cursor));)
        recall_lease(coordinator, loan->job_worker->member->node, job->id, loan->task->lease,
                     false);
}

/* Returns the tries that the tasks have spent between them. */
static uint64_t count_failures(const struct job *job)
{
    uint64_t failures = 0;
    for (size_t i = 0; i < job->queue.plain.tasks.count; i++)
        failures += ((const Wire__Task *)deque_at(&job->queue.plain.tasks, i))->failures;
    for (size_t i = 0; i < job->gang_result.answers.count; i++)
        failures +=
            ((const struct held_result *)deque_at(&job->gang_result.answers, i))->task->failures;
    return failures;
}

static void accept_all(struct coordinator *coordinator, struct job *job)
{
    for (size_t i = 0; i < job->gang_result.answers.count; i++) {
        struct held_result *answer = deque_at(&job->gang_result.answers, i);
        result_commit_accept(coordinator, job, held_result_take_task(answer), answer->result);
    }
}

/* Those that have not failed on their own account fail with why. So a retry runs them all. */
static void fail_all(struct coordinator *coordinator, struct job *job, Wire__Result__Cause cause,
                     const char *why)
{
    for (size_t i = 0; i < job->gang_result.answers.count; i++) {
        struct held_result *answer = deque_at(&job->gang_result.answers, i);
        Wire__Result result = *answer->result;
        if (!result_failed(&result)) {
            result.exit_code = RESULT_NOT_RUN;
            result.cause = cause;
            result.trouble = proto_borrow(why);
            result.n_files = 0;
        }
        result_commit_accept(coordinator, job, held_result_take_task(answer), &result);
    }
    for (Wire__Task *task; (task = task_queue_take(&job->queue.plain, 1));)
        result_commit_refuse(coordinator, job, task,
                             task->trouble[0] ? WIRE__RESULT__CAUSE__OTHER : cause,
                             task->trouble[0] ? task->trouble : why);
}

/* All get the next attempt's number, so no claim from this start is adopted later. */
static void restart_all(struct coordinator *coordinator, struct job *job)
{
    Wire__Result unfinished = WIRE__RESULT__INIT;
    unfinished.kind = WIRE__RESULT__KIND__RETURNED;
    for (size_t i = 0; i < job->queue.plain.tasks.count; i++) {
        Wire__Task *task = deque_at(&job->queue.plain.tasks, i);
        task->attempt++;
        result_commit_attempt(coordinator, job, task, &unfinished);
    }
    for (size_t i = 0; i < job->gang_result.answers.count; i++) {
        struct held_result *answer = deque_at(&job->gang_result.answers, i);
        retry_requeue(coordinator, job, held_result_take_task(answer), answer->result);
    }
}

static void conclude(struct coordinator *coordinator, struct job *job)
{
    const struct gang_result *gang_result = &job->gang_result;
    struct held_result *failed = find_failed(gang_result);
    const bool blamed = failed && gang_result->state != GANG_RESULT_EXCUSED;
    if (blamed)
        failed->task->failures++;
    /* After a restore, the ledger may hold only the first tasks of a group that had started. */
    if (!failed && job->sealed && gang_result->answers.count == job->queue.last_task) {
        accept_all(coordinator, job);
    } else if (blamed &&
               (job->spec->tries ? count_failures(job) >= job->spec->tries
                                 : failed->result->cause == WIRE__RESULT__CAUSE__MEMORY_SHORT)) {
        char *why = alloc_format("task %" PRIu64 " of its group failed", failed->task->seq);
        fail_all(coordinator, job, WIRE__RESULT__CAUSE__GROUP_FAILED, why);
        free(why);
    } else {
        restart_all(coordinator, job);
    }
}

/* Why the waiting tasks can never start, for the caller to free; or NULL. */
static char *find_obstacle(const struct job *job)
{
    for (size_t i = 0; i < job->queue.plain.tasks.count; i++) {
        const Wire__Task *task = deque_at(&job->queue.plain.tasks, i);
        if (task->trouble[0])
            return alloc_format("task %" PRIu64 " of its group cannot run", task->seq);
        if (task->losses >= JOB_MAX_LOSSES)
            return alloc_format("too many workers were lost while they ran task %" PRIu64
                                " of its group",
                                task->seq);
    }
    return NULL;
}

static void check_waiting(struct coordinator *coordinator, struct job *job)
{
    char *obstacle = job_may_start(job) ? find_obstacle(job) : NULL;
    if (!obstacle)
        return;
    outbox_tie_writes(coordinator->outbox, job->queue.plain.tasks.count);
    fail_all(coordinator, job, WIRE__RESULT__CAUSE__OTHER, obstacle);
    free(obstacle);
}

/* Whether all its tasks are in memory. */
static bool gather(struct job *job)
{
    if (job->queue.last_loaded < job->queue.last_task)
        task_queue_stretch(job, job->queue.last_task);
    return task_queue_is_loaded(&job->queue);
}

void gang_result_advance(struct coordinator *coordinator, struct job *job)
{
    struct gang_result *gang_result = &job->gang_result;
    if (!job->spec->as_one || !gather(job))
        return;
    const bool whole = !job->queue.plain.tasks.count;
    if (!whole && coordinator_awaits_reports(coordinator, job))
        return;
    if (gang_result->state == GANG_RESULT_RUNNING && (!whole || find_failed(gang_result))) {
        gang_result->state = whole ? GANG_RESULT_FAILING : GANG_RESULT_EXCUSED;
        stop_the_rest(coordinator, job);
    }
    if (gang_result->state != GANG_RESULT_WAITING && !job->loans.by_lease.count) {
        outbox_tie_writes(coordinator->outbox,
                          job->queue.plain.tasks.count + gang_result->answers.count);
        conclude(coordinator, job);
        gang_result_abandon(coordinator, job);
    }
    if (gang_result->state == GANG_RESULT_WAITING)
        check_waiting(coordinator, job);
}

void gang_result_abandon(struct coordinator *coordinator, struct job *job)
{
    job->gang_result.state = GANG_RESULT_WAITING;
    held_result_release_all(coordinator, &job->gang_result.answers);
}

void gang_result_free(struct gang_result *gang_result)
{
    deque_free(&gang_result->answers, held_result_free);
}
