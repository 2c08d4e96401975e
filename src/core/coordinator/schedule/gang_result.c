#include "core/coordinator/schedule/gang_result.h"

#include "core/coordinator/held_result.h"
#include "core/coordinator/loan.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <inttypes.h>
#include <stdlib.h>

uint64_t gang_result_lease(struct coordinator *coordinator, struct job *job, const Wire__Task *task)
{
    if (job->gang_result.state == GANG_RESULT_WAITING) {
        job->gang_result.state = GANG_RESULT_RUNNING;
        job->gang_result.base = coordinator->last_lease;
        coordinator->last_lease += job->last_task;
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

void gang_result_excuse(struct job *job)
{
    if (job->gang_result.state == GANG_RESULT_FAILING)
        job->gang_result.state = GANG_RESULT_EXCUSED;
}

static struct held_result *find_culprit(const struct gang_result *gang_result)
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
    for (const struct loan *loan; (loan = map_next(&job->loans, &cursor));)
        loan_recall_lease(coordinator, loan->job_worker->member->node, job->id, loan->task->lease);
}

/* Returns the tries that the tasks have spent between them. */
static uint64_t count_failures(const struct job *job)
{
    uint64_t failures = 0;
    for (size_t i = 0; i < job->window.count; i++)
        failures += ((const Wire__Task *)deque_at(&job->window, i))->failures;
    for (size_t i = 0; i < job->gang_result.answers.count; i++)
        failures +=
            ((const struct held_result *)deque_at(&job->gang_result.answers, i))->task->failures;
    return failures;
}

static void accept_all(struct coordinator *coordinator, struct job *job)
{
    for (size_t i = 0; i < job->gang_result.answers.count; i++) {
        struct held_result *answer = deque_at(&job->gang_result.answers, i);
        result_policy_accept(coordinator, job, held_result_take_task(answer), answer->result);
    }
}

/* Those that have not failed on their own account fail with why. So a retry runs them all. */
static void fail_all(struct coordinator *coordinator, struct job *job, const char *why)
{
    for (size_t i = 0; i < job->gang_result.answers.count; i++) {
        struct held_result *answer = deque_at(&job->gang_result.answers, i);
        Wire__Result result = *answer->result;
        if (!result_failed(&result)) {
            result.exit_code = RESULT_NOT_RUN;
            result.trouble = proto_borrow(why);
            result.n_files = 0;
        }
        result_policy_accept(coordinator, job, held_result_take_task(answer), &result);
    }
    for (Wire__Task *task; (task = job_take(job));)
        result_policy_refuse(coordinator, job, task, task->trouble[0] ? task->trouble : why);
}

/* All get the next attempt's number, so no claim from this start is adopted later. */
static void restart_all(struct coordinator *coordinator, struct job *job)
{
    Wire__Result unfinished = WIRE__RESULT__INIT;
    unfinished.kind = WIRE__RESULT__KIND__RETURNED;
    for (size_t i = 0; i < job->window.count; i++) {
        Wire__Task *task = deque_at(&job->window, i);
        task->attempt++;
        result_policy_record(coordinator, job, task, &unfinished);
    }
    for (size_t i = 0; i < job->gang_result.answers.count; i++) {
        struct held_result *answer = deque_at(&job->gang_result.answers, i);
        result_policy_supersede(coordinator, job, held_result_take_task(answer), answer->result);
    }
}

static void conclude(struct coordinator *coordinator, struct job *job)
{
    const struct gang_result *gang_result = &job->gang_result;
    struct held_result *culprit = find_culprit(gang_result);
    const bool blamed = culprit && gang_result->state != GANG_RESULT_EXCUSED;
    if (blamed)
        culprit->task->failures++;
    if (!culprit && gang_result->answers.count == job->last_task) {
        accept_all(coordinator, job);
    } else if (blamed && job->spec->tries && count_failures(job) >= job->spec->tries) {
        char *why = alloc_format("task %" PRIu64 " of its group failed", culprit->task->seq);
        fail_all(coordinator, job, why);
        free(why);
    } else {
        restart_all(coordinator, job);
    }
}

/* Why the waiting tasks can never start, for the caller to free; or NULL. */
static char *find_obstacle(const struct job *job)
{
    for (size_t i = 0; i < job->window.count; i++) {
        const Wire__Task *task = deque_at(&job->window, i);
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
    outbox_tie_writes(coordinator->outbox, job->window.count);
    fail_all(coordinator, job, obstacle);
    free(obstacle);
}

/* Whether all its tasks are in memory. */
static bool gather(struct job *job)
{
    if (job->last_loaded < job->last_task)
        job->stretch_to = job->last_task;
    return job->last_loaded == job->last_task;
}

void gang_result_advance(struct coordinator *coordinator, struct job *job)
{
    struct gang_result *gang_result = &job->gang_result;
    if (!job->spec->as_one || !gather(job))
        return;
    const bool whole = !job->window.count;
    if (!whole && coordinator_awaits_reports(coordinator, job))
        return;
    if (gang_result->state == GANG_RESULT_RUNNING && (!whole || find_culprit(gang_result))) {
        gang_result->state = whole ? GANG_RESULT_FAILING : GANG_RESULT_EXCUSED;
        stop_the_rest(coordinator, job);
    }
    if (gang_result->state != GANG_RESULT_WAITING && !job->loans.count) {
        outbox_tie_writes(coordinator->outbox, job->window.count + gang_result->answers.count);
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
