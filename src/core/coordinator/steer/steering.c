#include "core/coordinator/steer/steering.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "core/coordinator/recall.h"
#include "core/coordinator/result_commit.h"
#include "wire/overrides.h"
#include "wire/proto.h"
#include "wire/range.h"
#include "wire/result.h"

static const char cancelled_text[] = "it was cancelled";

void steering_recover(struct job *job, const Wire__Steering *record)
{
    if (!record)
        return;
    overrides_apply(record->overrides, job->spec);
    job->steering = (struct steering){
        .changed = record->overrides ? record->overrides->changed : 0,
        .cancelled = spans_combine((struct spans){record->cancelled, record->n_cancelled},
                                   SPANS_UNION, (struct spans){0}),
        .last_cancelled = record->last_cancelled};
}

/* A worker cannot undo a timeout, so it hears of none that a crash might yet take back. */
static void tell(const struct job_worker *job_worker)
{
    const struct job *job = job_worker->job;
    Wire__Overrides overrides = overrides_of(job->spec, job->steering.changed);
    overrides.job = job->id;
    if (overrides.changed)
        outbox_send_when_durable(job->coordinator->outbox, job_worker->member->node,
                                 MESSAGE(OVERRIDES, overrides, &overrides));
}

const char *steering_set(struct job *job, const Wire__Overrides *overrides)
{
    const bool caps =
        overrides->changed & WIRE__OVERRIDES__BIT__MAX_RUNNING && overrides->max_running;
    if (caps && job->spec->together)
        return "its tasks run together, so their number cannot be capped";
    overrides_apply(overrides, job->spec);
    job->steering.changed |= overrides->changed;
    job_mark(job, job->coordinator->outbox, false);
    size_t cursor = 0;
    for (struct job_worker *job_worker; (job_worker = map_next(&job->job_workers, &cursor));) {
        if (job_worker->member->state != MEMBER_READY)
            continue;
        tell(job_worker);
        if (caps)
            job_worker_recall_surplus(job->coordinator, job, job_worker);
    }
    return NULL;
}

bool steering_is_cancelled(const struct job *job, const Wire__Task *task)
{
    return task->id <= job->steering.last_cancelled &&
           spans_overlap(job->steering.cancelled, task->seq, range_count(task));
}

/* Only a task's end acquits the workers that it has failed on, and doubted ones get no new tasks.
 */
static void drop_doubts(struct job *job, Wire__Task *task)
{
    for (size_t i = 0; i < task->n_failed_on; i++) {
        struct job_worker *doubted = map_get(&job->job_workers, task->failed_on[i]);
        if (!doubted)
            continue;
        job_worker_resolve_doubt(job->coordinator, job, doubted, task->seq, NULL);
        member_table_vacate(&job->coordinator->members, doubted->member);
    }
    task->n_failed_on = 0;
}

static void fail_ballot(struct job *job, struct ballot *ballot)
{
    drop_doubts(job, ballot->task);
    ballot_fail(ballot, WIRE__RESULT__CAUSE__CANCELLED, alloc_string(cancelled_text));
    job_touch(job);
}

/* A range comes back but for the task that runs, which has a loan of its own once it is reported.
 * Returns whether the loan is such a range. */
static bool enforce(struct job *job, const struct loan *loan)
{
    if (loan->cancelled || !steering_is_cancelled(job, loan->task))
        return false;
    if (loan->ballot)
        fail_ballot(job, loan->ballot);
    else if (!loan->task->count)
        recall_lease(job->coordinator, loan->job_worker->member->node, job->id, loan->task->lease,
                     true);
    return loan->task->count;
}

void steering_enforce(struct job_worker *job_worker)
{
    struct job *job = job_worker->job;
    if (!job->steering.cancelled.count)
        return;
    bool has_range = false;
    const struct loan *loan;
    TAILQ_FOREACH (loan, &job_worker->member->loans, of_member)
        has_range = (loan->job_worker == job_worker && enforce(job, loan)) || has_range;
    if (has_range)
        job_worker_recall_surplus(job->coordinator, job, job_worker);
}

void steering_repeat(struct job_worker *job_worker)
{
    struct job *job = job_worker->job;
    tell(job_worker);
    steering_enforce(job_worker);
    if (job->spec->max_running && job->steering.changed & WIRE__OVERRIDES__BIT__MAX_RUNNING)
        job_worker_recall_surplus(job->coordinator, job, job_worker);
}

static void combine(struct job *job, enum spans_operation operation, struct spans tasks)
{
    const struct spans combined = spans_combine(job->steering.cancelled, operation, tasks);
    spans_free(&job->steering.cancelled);
    job->steering.cancelled = combined;
}

/* No task after last_task is meant. */
static const char *add_cancelled(struct job *job, struct spans tasks, uint64_t last_task)
{
    if (job->steering.cancelled.count + tasks.count > SPANS_MAX)
        return "too many separate tasks of it have been cancelled";
    combine(job, SPANS_UNION, tasks);
    job->steering.last_cancelled = MAX(job->steering.last_cancelled, last_task);
    job->steering.must_sweep = true;
    job_mark(job, job->coordinator->outbox, false);
    return NULL;
}

const char *steering_withdraw(struct job *job, struct spans waiting, struct spans lent)
{
    spans_free(&job->steering.recalled);
    job->steering.recalled = spans_combine(lent, SPANS_UNION, (struct spans){0});
    return waiting.count ? add_cancelled(job, waiting, waiting.items[waiting.count - 1]->last)
                         : NULL;
}

const char *steering_cancel(struct job *job, struct spans tasks)
{
    const char *refusal = job->spec->together
                              ? "its tasks run together, so only the whole job can be cancelled"
                              : add_cancelled(job, tasks, job->queue.last_task);
    if (refusal)
        return refusal;
    size_t cursor = 0;
    for (struct job_worker *job_worker; (job_worker = map_next(&job->job_workers, &cursor));)
        steering_enforce(job_worker);
    for (size_t i = 0; i < job->ballots.list.count; i++) {
        struct ballot *ballot = deque_at(&job->ballots.list, i);
        if (steering_is_cancelled(job, ballot->task))
            fail_ballot(job, ballot);
    }
    return NULL;
}

void steering_uncancel(struct job *job, struct spans tasks)
{
    if (!job->steering.cancelled.count)
        return;
    combine(job, SPANS_DIFFERENCE, tasks.count ? tasks : job->steering.cancelled);
    job_mark(job, job->coordinator->outbox, false);
}

/* Cancels those of its tasks that were recalled. */
static void take_recalled(struct job *job, const Wire__Task *task)
{
    Wire__Span span = WIRE__SPAN__INIT;
    span.first = task->seq;
    span.last = task->seq + range_count(task) - 1;
    const struct spans whole = {(Wire__Span *[]){&span}, 1};
    struct spans others = spans_combine(whole, SPANS_DIFFERENCE, job->steering.recalled);
    struct spans back = spans_combine(whole, SPANS_DIFFERENCE, others);
    struct spans rest = spans_combine(job->steering.recalled, SPANS_DIFFERENCE, whole);
    spans_free(&job->steering.recalled);
    job->steering.recalled = rest;
    if (!task->failures && !task->losses)
        add_cancelled(job, back, range_last_id(task));
    spans_free(&back);
    spans_free(&others);
}

void steering_note_queued(struct job *job, const Wire__Task *task)
{
    if (spans_overlap(job->steering.recalled, task->seq, range_count(task)))
        take_recalled(job, task);
    job->steering.must_sweep = job->steering.must_sweep || steering_is_cancelled(job, task);
}

uint32_t steering_count_spared(const struct job *job, const Wire__Task *task)
{
    if (!steering_is_cancelled(job, task))
        return range_count(task);
    const uint64_t first = spans_find(job->steering.cancelled, task->seq)->first;
    return first > task->seq ? (uint32_t)(first - task->seq) : 0;
}

void steering_advance(struct job *job)
{
    /* After a restart the queue has tasks that still run, and their workers have the evidence. */
    if (!job->steering.must_sweep || coordinator_awaits_reports(job->coordinator, job))
        return;
    struct deque tasks = {0};
    task_queue_take_cancelled(job, &tasks);
    for (Wire__Task *task; (task = deque_pop_front(&tasks));) {
        drop_doubts(job, task);
        result_commit_refuse(job->coordinator, job, task, WIRE__RESULT__CAUSE__CANCELLED,
                             cancelled_text);
    }
    deque_free(&tasks, NULL);
    job->steering.must_sweep = false;
}

void steering_accept_killed(struct job *job, Wire__Task *task, Wire__Result *result)
{
    result->kind = WIRE__RESULT__KIND__RAN;
    result->exit_code = result_failed(result) ? result->exit_code : RESULT_NOT_RUN;
    result->trouble = proto_borrow(cancelled_text);
    drop_doubts(job, task);
    result_commit_accept(job->coordinator, job, task, result);
}
