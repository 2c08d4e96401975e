#include "core/coordinator/schedule/ready.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/stage/stage_order.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/theft.h"
#include "wire/quorum.h"
#include "wire/stage_id.h"

#include <assert.h>

/* After a restart, holders report before anything that they may have is lent again. */
bool ready_is_lending(const struct job *job)
{
    const bool has_tasks = task_queue_has_tasks(&job->queue) || job->queue.loading;
    return job_may_start(job) && !job_is_at_cap(job) &&
           (!coordinator_awaits_reports(job->coordinator, job) || task_queue_has_unheld(job)) &&
           job->unstored.loans.count < UNSTORED_MAX &&
           (job->ballots.copies_wanted || (has_tasks && !stage_order_holds_back(job)));
}

bool ready_is_pending(const struct job *job)
{
    return retry_awaits_commit(job->coordinator, job) ||
           (task_queue_is_dry(&job->queue) && !job->ballots.copies_wanted);
}

/* A recall forgets the mean, so that what came back is not lent ahead again at once. */
bool ready_is_for_thieves(const struct job *job)
{
    return theft_applies(job->spec) && job->prefetch.mean_ns;
}

/* A job in stages has one share of the slots, however many stages it has. */
struct rank ready_rank(const struct job *job)
{
    struct rank rank = {.pool_priority = job->spec->confined ? 0 : job->spec->priority,
                        .share = job->share,
                        .priority = job->spec->priority,
                        .running = job->loans.running,
                        .loans = job->loans.by_lease.count,
                        .number = stage_id_number(job->id),
                        .own_loans = job->loans.by_lease.count,
                        .job = job->id};
    for (size_t i = 0; job->staged_job && i < job->staged_job->count; i++) {
        const struct job *other = job->staged_job->stages[i].job;
        rank.running += other && other != job ? other->loans.running : 0;
        rank.loans += other && other != job ? other->loans.by_lease.count : 0;
    }
    rank.shortness = job->spec->stage ? UINT32_MAX - job->spec->stage->path : 0;
    return rank;
}

static bool wants_place(const struct ready_queue *queue)
{
    const struct job *job = queue->job;
    return queue->tasks.count || queue->constrained.count ||
           (queue == &job->queue.plain &&
            (job->ballots.copies_wanted || task_queue_is_dry(&job->queue)));
}

static void place_gang(struct job *job, bool ready)
{
    struct heap *gangs = &job->share->gangs;
    job->coordinator->ready.gang_count -= gangs->count;
    heap_remove(gangs, &job->queue.plain);
    job->queue.plain.rank = ready_rank(job);
    if (ready && gang_is_whole(job))
        heap_put(gangs, &job->queue.plain);
    job->coordinator->ready.gang_count += gangs->count;
}

static void place(struct job *job, bool ready)
{
    struct ready_jobs *all = &job->coordinator->ready;
    const struct readiness next = {
        ready, ready && !job->spec->together && !job->spec->max_running &&
                   !quorum_duplicates(job->spec) &&
                   (prefetch_is_short(&job->prefetch) || ready_is_for_thieves(job))};
    all->count += (size_t)(next.ready - job->readiness.ready);
    all->short_count += (size_t)(next.is_short - job->readiness.is_short);
    job->readiness = next;
    if (job->spec->together) {
        place_gang(job, ready);
        return;
    }
    struct rank rank = ready_rank(job);
    size_t cursor = 0;
    for (struct ready_queue *queue; (queue = task_queue_next(&job->queue, &cursor));) {
        rank.task = queue->tasks.count ? ((const Wire__Task *)deque_at(&queue->tasks, 0))->id : 0;
        task_class_place(&job->coordinator->classes, queue,
                         ready && wants_place(queue) ? &rank : NULL);
        reservation_note_class(job->coordinator, queue->task_class);
    }
}

void ready_update(struct job *job)
{
    const struct staged_job *staged_job = job->staged_job;
    task_queue_refill(job);
    if (!staged_job)
        place(job, ready_is_lending(job));
    for (size_t i = 0; staged_job && i < staged_job->count; i++)
        if (staged_job->stages[i].job)
            place(staged_job->stages[i].job, ready_is_lending(staged_job->stages[i].job));
}

void ready_withdraw(struct job *job)
{
    place(job, false);
}

void ready_check(const struct job *job)
{
    assert(job->readiness.ready == ready_is_lending(job));
    size_t cursor = 0;
    for (const struct ready_queue *queue;
         !job->spec->together && (queue = task_queue_next(&job->queue, &cursor));) {
        assert((queue->node.place != 0) == (job->readiness.ready && wants_place(queue)));
        assert(!queue->node.place || queue->rank.running == ready_rank(job).running);
    }
}
