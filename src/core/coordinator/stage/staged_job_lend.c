/* The longest remaining path goes first, which keeps every slot busy to the end. Left alone, that
 * would finish a whole stage before its heir began, so an heir's backlog holds its parent back. */
#include "core/coordinator/stage/staged_job.h"

#include "core/coordinator/coordinator.h"

#include <sys/param.h>

static bool is_heir(const struct job *job)
{
    return job->flow && job->spec->stage->feed == WIRE__STAGE__FEED__EACH;
}

const struct job *flow_laggard(const struct job *job)
{
    for (size_t i = 0; job->flow && i < job->spec->stage->n_heirs; i++) {
        const struct flow_stage *stage = &job->flow->stages[job->spec->stage->heirs[i]];
        const struct job *heir = stage->job;
        /* One that cannot start yet may be waiting for this very job. */
        if (!heir || !job_may_start(heir) || flow_is_barred(heir))
            continue;
        const uint64_t backlog = heir->window.count + heir->picky.count + job->loans.count;
        if (backlog >= FLOW_BACKLOG_PER_SLOT * MAX(job->flow->slots, 1) ||
            stage->waiting_bytes >= FLOW_BACKLOG_BYTES || heir->last_loaded < heir->last_task)
            return heir;
    }
    return NULL;
}

/* Windows fill one by one after a start, and the first to fill should not take every slot. */
static bool longer_path_is_loading(const struct job *job)
{
    for (size_t i = 0; i < job->flow->count; i++) {
        const struct job *other = job->flow->stages[i].job;
        if (other && other->loading && !other->window.count &&
            other->spec->stage->path > job->spec->stage->path)
            return true;
    }
    return false;
}

/* Nothing starts until all has arrived, or a failure could end a stage that lacks its items. */
bool flow_holds_back(const struct job *job)
{
    return job->flow && (job->flow->arriving || flow_is_barred(job) || flow_laggard(job) ||
                         longer_path_is_loading(job));
}

/* A job in stages has one share of the slots, however many stages it has. */
static size_t count_loans(const struct job *job)
{
    size_t count = job->flow ? 0 : job->loans.count;
    for (size_t i = 0; job->flow && i < job->flow->count; i++)
        if (job->flow->stages[i].job)
            count += job->flow->stages[i].job->loans.count;
    return count;
}

static int compare(size_t first, size_t second)
{
    return (first > second) - (first < second);
}

int flow_compare(const struct job *first, const struct job *second)
{
    if (!first->flow || first->flow != second->flow)
        return compare(count_loans(second), count_loans(first));
    const int longer = compare(first->spec->stage->path, second->spec->stage->path);
    return longer ? longer : compare(second->loans.count, first->loans.count);
}

bool flow_go_home(struct batch *batch, bool on)
{
    bool waiting = false;
    size_t cursor = 0;
    for (struct flow *flow; (flow = map_next(&batch->flows, &cursor));) {
        flow->going_home = on;
        for (size_t i = 0; i < flow->count; i++) {
            const struct job *job = flow->stages[i].job;
            waiting = waiting || (job && is_heir(job) && job->window.count);
        }
    }
    return waiting;
}

static const Wire__Task *find_native(const struct job *job, const struct member *member)
{
    for (size_t i = 0; is_heir(job) && i < job->window.count; i++) {
        const Wire__Task *task = deque_at(&job->window, i);
        if (task->origin == member->node)
            return task;
    }
    return NULL;
}

bool flow_suits(const struct job *job, const struct member *member)
{
    return !is_heir(job) || !job->flow->going_home || find_native(job, member);
}

Wire__Task *flow_take(struct job *job, const struct member *member)
{
    const Wire__Task *native = find_native(job, member);
    return native ? job_take_by_id(job, native->id, native->attempt) : job_take(job);
}
