#include "core/coordinator/steer/steering.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "core/coordinator/recall.h"
#include "core/coordinator/result_commit.h"
#include "wire/proto.h"
#include "wire/range.h"
#include "wire/result.h"
#include "wire/overrides.h"

static const char cancelled_text[] = "it was cancelled";

void steering_recover(struct job *job, const Wire__Steering *record)
{
    if (!record)
        return;
    overrides_apply(record->overrides, job->spec);
    job->steering = (struct steering){
        .changed = record->overrides ? record->overrides->changed : 0,
        .cancelled = spans_combine((struct spans){record->cancelled, record->n_cancelled}, SPANS_UNION, (struct spans){0}),
        .last_cancelled = record->last_cancelled};
}

void steering_tell(const struct job_worker *job_worker)
{
    const struct job *job = job_worker->job;
    Wire__Overrides overrides = overrides_of(job->spec, job->steering.changed);
    overrides.job = job->id;
    if (overrides.changed)
        outbox_send(job->coordinator->outbox, job_worker->member->node, MESSAGE(OVERRIDES, overrides, &overrides));
}

const char *steering_set(struct job *job, const Wire__Overrides *overrides)
{
    const bool caps = overrides->changed & WIRE__OVERRIDES__BIT__MAX_RUNNING && overrides->max_running;
    if (caps && job->spec->together)
        return "its tasks run together, so their number cannot be capped";
    overrides_apply(overrides, job->spec);
    job->steering.changed |= overrides->changed;
    job_mark(job, job->coordinator->outbox, false);
    size_t cursor = 0;
    for (struct job_worker *job_worker; (job_worker = map_next(&job->job_workers, &cursor));) {
        if (job_worker->member->state != MEMBER_READY)
            continue;
        steering_tell(job_worker);
        if (caps)
            job_worker_recall_surplus(job->coordinator, job, job_worker);
    }
    return NULL;
}

bool steering_is_cancelled(const struct job *job, const Wire__Task *task)
{
    return task->id <= job->steering.last_cancelled && spans_overlap(job->steering.cancelled, task->seq, range_count(task));
}

/* A range comes back but for the task that runs, which has a loan of its own once it is reported. */
void steering_enforce(struct job *job, const struct loan *loan)
{
    if (loan->cancelled || !steering_is_cancelled(job, loan->task))
        return;
    if (loan->task->count)
        job_worker_recall_surplus(job->coordinator, job, loan->job_worker);
    else if (!loan->ballot)
        recall_lease(job->coordinator, loan->job_worker->member->node, job->id, loan->task->lease, true);
}

static void combine(struct job *job, enum spans_operation operation, struct spans tasks)
{
    const struct spans combined = spans_combine(job->steering.cancelled, operation, tasks);
    spans_free(&job->steering.cancelled);
    job->steering.cancelled = combined;
}

const char *steering_cancel(struct job *job, struct spans tasks)
{
    if (job->spec->together)
        return "its tasks run together, so only the whole job can be cancelled";
    if (job->steering.cancelled.count + tasks.count > SPANS_MAX)
        return "too many separate tasks of it have been cancelled";
    combine(job, SPANS_UNION, tasks);
    job->steering.last_cancelled = job->queue.last_task;
    job->steering.must_sweep = true;
    job_mark(job, job->coordinator->outbox, false);
    size_t cursor = 0;
    for (const struct loan *loan; (loan = map_next(&job->loans.by_lease, &cursor));)
        steering_enforce(job, loan);
    for (size_t i = 0; i < job->ballots.list.count; i++) {
        struct ballot *ballot = deque_at(&job->ballots.list, i);
        if (steering_is_cancelled(job, ballot->task))
            ballot_fail(ballot, WIRE__RESULT__CAUSE__CANCELLED, alloc_string(cancelled_text));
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

void steering_note_queued(struct job *job, const Wire__Task *task)
{
    job->steering.must_sweep = job->steering.must_sweep || steering_is_cancelled(job, task);
}

/* Takes the entry. What is not cancelled of it goes back. */
static void fail_cancelled(struct job *job, Wire__Task *rest)
{
    while (rest) {
        const Wire__Span *span = spans_find(job->steering.cancelled, rest->seq);
        const bool is_cancelled = span && span->first <= rest->seq;
        const uint64_t count = is_cancelled ? 1 : span ? span->first - rest->seq : UINT64_MAX;
        Wire__Task *front = count < range_count(rest) ? range_split(rest, (uint32_t)count) : rest;
        rest = front == rest ? NULL : rest;
        if (is_cancelled)
            result_commit_refuse(job->coordinator, job, front, WIRE__RESULT__CAUSE__CANCELLED, cancelled_text);
        else
            task_queue_put_back(job, front);
    }
}

void steering_advance(struct job *job)
{
    if (!job->steering.must_sweep)
        return;
    struct deque entries = {0};
    task_queue_take_all(job, steering_is_cancelled, &entries);
    for (Wire__Task *entry; (entry = deque_pop_front(&entries));)
        fail_cancelled(job, entry);
    deque_free(&entries, NULL);
    job->steering.must_sweep = false;
}

void steering_accept_killed(struct job *job, Wire__Task *task, Wire__Result *result)
{
    result->kind = WIRE__RESULT__KIND__RAN;
    result->exit_code = result_failed(result) ? result->exit_code : RESULT_NOT_RUN;
    result->trouble = proto_borrow(cancelled_text);
    result_commit_accept(job->coordinator, job, task, result);
}
