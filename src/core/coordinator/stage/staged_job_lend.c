/* The longest remaining path goes first, which keeps every slot busy to the end. Left alone, that
 * would finish a whole stage before its child stage began, so a child stage's backlog holds its
 * parent back. */
#include "core/coordinator/stage/staged_job.h"

#include "core/coordinator/coordinator.h"

#include <sys/param.h>

static bool is_child_stage(const struct job *job)
{
    return job->staged_job && job->spec->stage->feed == WIRE__STAGE__FEED__EACH;
}

const struct job *staged_job_laggard(const struct job *job)
{
    for (size_t i = 0; job->staged_job && i < job->spec->stage->n_child_stages; i++) {
        const struct staged_job_stage *stage =
            &job->staged_job->stages[job->spec->stage->child_stages[i]];
        const struct job *child_stage = stage->job;
        /* One that cannot start yet may be waiting for this very job. */
        if (!child_stage || !job_may_start(child_stage) || staged_job_is_barred(child_stage))
            continue;
        const uint64_t backlog =
            child_stage->window.count + child_stage->constrained.count + job->loans.count;
        if (backlog >= STAGED_JOB_BACKLOG_PER_SLOT * MAX(job->staged_job->slots, 1) ||
            stage->waiting_bytes >= STAGED_JOB_BACKLOG_BYTES ||
            child_stage->last_loaded < child_stage->last_task)
            return child_stage;
    }
    return NULL;
}

/* Windows fill one by one after a start, and the first to fill should not take every slot. */
static bool longer_path_is_loading(const struct job *job)
{
    for (size_t i = 0; i < job->staged_job->count; i++) {
        const struct job *other = job->staged_job->stages[i].job;
        if (other && other->loading && !other->window.count &&
            other->spec->stage->path > job->spec->stage->path)
            return true;
    }
    return false;
}

/* Nothing starts until all has arrived, or a failure could end a stage that lacks its items. */
bool staged_job_holds_back(const struct job *job)
{
    return job->staged_job && (job->staged_job->arriving || staged_job_is_barred(job) ||
                               staged_job_laggard(job) || longer_path_is_loading(job));
}

/* A job in stages has one share of the slots, however many stages it has. */
static size_t count_loans(const struct job *job)
{
    size_t count = job->staged_job ? 0 : job->loans.count;
    for (size_t i = 0; job->staged_job && i < job->staged_job->count; i++)
        if (job->staged_job->stages[i].job)
            count += job->staged_job->stages[i].job->loans.count;
    return count;
}

static int compare(size_t first, size_t second)
{
    return (first > second) - (first < second);
}

int staged_job_compare(const struct job *first, const struct job *second)
{
    if (!first->staged_job || first->staged_job != second->staged_job)
        return compare(count_loans(second), count_loans(first));
    const int longer = compare(first->spec->stage->path, second->spec->stage->path);
    return longer ? longer : compare(second->loans.count, first->loans.count);
}

bool staged_job_go_home(struct coordinator *coordinator, bool on)
{
    bool waiting = false;
    size_t cursor = 0;
    for (struct staged_job *staged_job;
         (staged_job = map_next(&coordinator->staged_jobs, &cursor));) {
        staged_job->going_home = on;
        for (size_t i = 0; i < staged_job->count; i++) {
            const struct job *job = staged_job->stages[i].job;
            waiting = waiting || (job && is_child_stage(job) && job->window.count);
        }
    }
    return waiting;
}

static const Wire__Task *find_native(const struct job *job, const struct member *member)
{
    for (size_t i = 0; is_child_stage(job) && i < job->window.count; i++) {
        const Wire__Task *task = deque_at(&job->window, i);
        if (task->origin == member->node)
            return task;
    }
    return NULL;
}

bool staged_job_suits(const struct job *job, const struct member *member)
{
    return !is_child_stage(job) || !job->staged_job->going_home || find_native(job, member);
}

Wire__Task *staged_job_take(struct job *job, const struct member *member)
{
    const Wire__Task *native = find_native(job, member);
    return native ? job_take_by_id(job, native->id, native->attempt) : job_take(job);
}
