#include "core/coordinator/schedule/placement.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "core/coordinator/stage/stage_order.h"
#include "wire/ability.h"
#include "wire/proto.h"

size_t placement_fit_task(const struct member *member, struct needs needs)
{
    if (needs.job->confined && !member_has_ability(member, ABILITY_SANDBOX))
        return 0;
    for (size_t i = 0; i < needs.job->n_abilities; i++)
        if (!member_has_ability(member, needs.job->abilities[i]))
            return 0;
    return needs_fit(needs, member->hello);
}

size_t placement_fit(const struct member *member, const Wire__Job *spec)
{
    return placement_fit_task(member, (struct needs){spec, NULL});
}

bool placement_admits(const struct job *job, const struct member *member)
{
    const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
    if (!job_worker)
        return true;
    if (job->spec->max_slots && job_worker->borrowed >= job->spec->max_slots)
        return false;
    /* A gang cannot probe with a single task. */
    return !job_worker->quarantine ||
           ((!job_worker->borrowed || job->spec->together) &&
            outbox_is_due(job->coordinator->outbox, job_worker->probe_ms));
}

Wire__Task *placement_find_constrained(const struct ready_queue *queue, const struct member *member)
{
    const struct job *job = queue->job;
    for (size_t i = 0; i < queue->constrained.count; i++) {
        Wire__Task *task = deque_at(&queue->constrained, i);
        if (task->losses >= RETRY_SUSPECT_LOSSES && member->suspects)
            continue;
        if (!job_worker_has_failed(task, member) ||
            !job_worker_has_alternative(job->coordinator, job, task, member))
            return task;
    }
    return NULL;
}

bool placement_suits(const struct ready_queue *queue, const struct member *member)
{
    const struct job *job = queue->job;
    if (!placement_admits(job, member))
        return false;
    if (ballot_choose(job->coordinator, job, member, false))
        return true;
    if (job->ballots.list.count >= BALLOT_MAX_WAITING + job->loans.by_lease.count ||
        (job->ballots.copies_wanted && stage_order_holds_back(job)))
        return false;
    const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
    const bool has_fresh =
        queue->tasks.count || (task_queue_is_dry(&job->queue) && !job->ballots.copies_wanted);
    return (has_fresh && !(job_worker && job_worker_is_doubted(job_worker))) ||
           placement_find_constrained(queue, member);
}

static bool suits(const void *queue, void *member)
{
    return placement_suits(queue, member);
}

struct ready_queue *placement_choose(const struct task_class *task_class,
                                     const struct member *member)
{
    return heap_find(&task_class->queues, NULL, suits, proto_borrow(member));
}
