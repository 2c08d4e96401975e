#include "core/coordinator/schedule/gang_result.h"

#include "core/coordinator/held_result.h"
#include "core/coordinator/loan.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <inttypes.h>
#include <stdlib.h>

uint64_t cohort_lease(struct batch *batch, struct job *job, const Wire__Task *task)
{
    if (job->cohort.state == COHORT_WAITING) {
        job->cohort.state = COHORT_RUNNING;
        job->cohort.base = batch->last_lease;
        batch->last_lease += job->last_task;
    }
    return job->cohort.base + task->id;
}

bool cohort_adopt(struct job *job, const Wire__Claim *claim)
{
    if (job->cohort.state == COHORT_WAITING) {
        job->cohort.state = COHORT_RUNNING;
        job->cohort.base = claim->lease - claim->task;
    }
    return job->cohort.state == COHORT_RUNNING && job->cohort.base + claim->task == claim->lease;
}

void cohort_excuse(struct job *job)
{
    if (job->cohort.state == COHORT_FAILING)
        job->cohort.state = COHORT_EXCUSED;
}

static struct held_result *find_culprit(const struct cohort *cohort)
{
    for (size_t i = 0; i < cohort->answers.count; i++) {
        struct held_result *answer = deque_at(&cohort->answers, i);
        if (result_failed(answer->result))
            return answer;
    }
    return NULL;
}

static void stop_the_rest(struct batch *batch, struct job *job)
{
    size_t cursor = 0;
    for (const struct loan *loan; (loan = map_next(&job->loans, &cursor));)
        loan_recall_lease(batch, loan->share->member->node, job->id, loan->task->lease);
}

/* Returns the tries that the tasks have spent between them. */
static uint64_t count_failures(const struct job *job)
{
    uint64_t failures = 0;
    for (size_t i = 0; i < job->window.count; i++)
        failures += ((const Wire__Task *)deque_at(&job->window, i))->failures;
    for (size_t i = 0; i < job->cohort.answers.count; i++)
        failures += ((const struct held_result *)deque_at(&job->cohort.answers, i))->task->failures;
    return failures;
}

static void accept_all(struct batch *batch, struct job *job)
{
    for (size_t i = 0; i < job->cohort.answers.count; i++) {
        struct held_result *answer = deque_at(&job->cohort.answers, i);
        verdict_accept(batch, job, held_result_take_task(answer), answer->result);
    }
}

/* Those that have not failed on their own account fail with why. So a retry runs them all. */
static void fail_all(struct batch *batch, struct job *job, const char *why)
{
    for (size_t i = 0; i < job->cohort.answers.count; i++) {
        struct held_result *answer = deque_at(&job->cohort.answers, i);
        Wire__Result result = *answer->result;
        if (!result_failed(&result)) {
            result.exit_code = RESULT_NOT_RUN;
            result.trouble = proto_borrow(why);
            result.n_files = 0;
        }
        verdict_accept(batch, job, held_result_take_task(answer), &result);
    }
    for (Wire__Task *task; (task = job_take(job));)
        verdict_refuse(batch, job, task, task->trouble[0] ? task->trouble : why);
}

/* All get the next attempt's number, so no claim from this start is adopted later. */
static void restart_all(struct batch *batch, struct job *job)
{
    Wire__Result unfinished = WIRE__RESULT__INIT;
    unfinished.kind = WIRE__RESULT__KIND__RETURNED;
    for (size_t i = 0; i < job->window.count; i++) {
        Wire__Task *task = deque_at(&job->window, i);
        task->attempt++;
        verdict_record(batch, job, task, &unfinished);
    }
    for (size_t i = 0; i < job->cohort.answers.count; i++) {
        struct held_result *answer = deque_at(&job->cohort.answers, i);
        verdict_supersede(batch, job, held_result_take_task(answer), answer->result);
    }
}

static void conclude(struct batch *batch, struct job *job)
{
    const struct cohort *cohort = &job->cohort;
    struct held_result *culprit = find_culprit(cohort);
    const bool blamed = culprit && cohort->state != COHORT_EXCUSED;
    if (blamed)
        culprit->task->failures++;
    if (!culprit && cohort->answers.count == job->last_task) {
        accept_all(batch, job);
    } else if (blamed && job->spec->tries && count_failures(job) >= job->spec->tries) {
        char *why = alloc_format("task %" PRIu64 " of its group failed", culprit->task->seq);
        fail_all(batch, job, why);
        free(why);
    } else {
        restart_all(batch, job);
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

static void check_waiting(struct batch *batch, struct job *job)
{
    char *obstacle = job_may_start(job) ? find_obstacle(job) : NULL;
    if (!obstacle)
        return;
    outbox_tie_writes(batch->outbox, job->window.count);
    fail_all(batch, job, obstacle);
    free(obstacle);
}

/* Whether all its tasks are in memory. */
static bool gather(struct job *job)
{
    if (job->last_loaded < job->last_task)
        job->stretch_to = job->last_task;
    return job->last_loaded == job->last_task;
}

void cohort_advance(struct batch *batch, struct job *job)
{
    struct cohort *cohort = &job->cohort;
    if (!job->spec->as_one || !gather(job))
        return;
    const bool whole = !job->window.count;
    if (!whole && batch_awaits_reports(batch, job))
        return;
    if (cohort->state == COHORT_RUNNING && (!whole || find_culprit(cohort))) {
        cohort->state = whole ? COHORT_FAILING : COHORT_EXCUSED;
        stop_the_rest(batch, job);
    }
    if (cohort->state != COHORT_WAITING && !job->loans.count) {
        outbox_tie_writes(batch->outbox, job->window.count + cohort->answers.count);
        conclude(batch, job);
        cohort_abandon(batch, job);
    }
    if (cohort->state == COHORT_WAITING)
        check_waiting(batch, job);
}

void cohort_abandon(struct batch *batch, struct job *job)
{
    job->cohort.state = COHORT_WAITING;
    held_result_release_all(batch, &job->cohort.answers);
}

void cohort_free(struct cohort *cohort)
{
    deque_free(&cohort->answers, held_result_free);
}
