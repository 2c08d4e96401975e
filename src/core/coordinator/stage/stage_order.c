#include "core/coordinator/stage/stage_order.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/task_queue.h"

#include <sys/param.h>

const struct job *stage_order_lagging_child(const struct job *job)
{
    for (size_t i = 0; job->staged_job && i < job->spec->stage->n_child_stages; i++) {
        const struct staged_job_stage *stage =
            &job->staged_job->stages[job->spec->stage->child_stages[i]];
        const struct job *child_stage = stage->job;
        /* One that cannot start yet may be waiting for this very job. */
        if (!child_stage || !job_may_start(child_stage) || staged_job_is_barred(child_stage))
            continue;
        const uint64_t backlog = child_stage->queue.window.count +
                                 child_stage->queue.constrained.count + job->loans.by_lease.count;
        if (backlog >= STAGED_JOB_BACKLOG_PER_SLOT * MAX(job->staged_job->slots, 1) ||
            stage->waiting_bytes >= STAGED_JOB_BACKLOG_BYTES ||
            child_stage->queue.last_loaded < child_stage->queue.last_task)
            return child_stage;
    }
    return NULL;
}

/* Windows fill one by one after a start, and the first to fill should not take every slot. */
static bool longer_path_is_loading(const struct job *job)
{
    for (size_t i = 0; i < job->staged_job->count; i++) {
        const struct job *other = job->staged_job->stages[i].job;
        if (other && other->queue.loading && !other->queue.window.count &&
            other->spec->stage->path > job->spec->stage->path)
            return true;
    }
    return false;
}

/* Nothing starts until all has arrived, or a failure could end a stage that lacks its items. */
bool stage_order_holds_back(const struct job *job)
{
    return job->staged_job && (job->staged_job->arriving || staged_job_is_barred(job) ||
                               stage_order_lagging_child(job) || longer_path_is_loading(job));
}

/* A job in stages has one share of the slots, however many stages it has. */
static size_t count_loans(const struct job *job)
{
    size_t count = job->staged_job ? 0 : job->loans.by_lease.count;
    for (size_t i = 0; job->staged_job && i < job->staged_job->count; i++)
        if (job->staged_job->stages[i].job)
            count += job->staged_job->stages[i].job->loans.by_lease.count;
    return count;
}

static int compare(size_t first, size_t second)
{
    return (first > second) - (first < second);
}

int stage_order_compare(const struct job *first, const struct job *second)
{
    if (!first->staged_job || first->staged_job != second->staged_job)
        return compare(count_loans(second), count_loans(first));
    const int longer = compare(first->spec->stage->path, second->spec->stage->path);
    return longer ? longer : compare(second->loans.by_lease.count, first->loans.by_lease.count);
}

static const Wire__Task *find_by_origin(const struct job *job, const struct member *member)
{
    for (size_t i = 0; staged_job_is_child(job) && i < job->queue.window.count; i++) {
        const Wire__Task *task = deque_at(&job->queue.window, i);
        if (task->origin == member->node)
            return task;
    }
    return NULL;
}

bool stage_order_suits_origin(const struct job *job, const struct member *member)
{
    return !staged_job_is_child(job) || find_by_origin(job, member);
}

Wire__Task *stage_order_take(struct job *job, const struct member *member)
{
    const Wire__Task *local = find_by_origin(job, member);
    return local ? task_queue_take_by_id(&job->queue, local->id, local->attempt)
                 : task_queue_take(&job->queue);
}
