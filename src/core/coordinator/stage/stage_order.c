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
        const uint64_t backlog = child_stage->queue.count + job->loans.by_lease.count;
        if (backlog >= STAGED_JOB_BACKLOG_PER_SLOT * MAX(job->coordinator->members.slots, 1) ||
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
        if (other && other->queue.loading && !other->queue.plain.tasks.count &&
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
