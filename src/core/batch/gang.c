#include "core/batch/gang.h"

#include "core/batch/loan.h"

#include <sys/param.h>

static bool is_unstarted(const struct job *job)
{
    const uint32_t size = job->spec->together;
    return size && !job->loans.count && (job->last_loaded < size || job->window.count >= size);
}

static size_t count_slots(const struct batch *batch, const struct job *job, bool free_only)
{
    size_t count = 0;
    for (size_t i = 0; i < batch->members.count; i++) {
        const struct member *member = deque_at(&batch->members, i);
        const struct share *share = map_get(&job->shares, member->node);
        const size_t slots = member->hello->slots, taken = free_only ? member->borrowed : 0;
        if (member_takes_work(member) && !(share && share->quarantine))
            count += MIN(lend_fit(member, job->spec), slots - MIN(slots, taken));
    }
    return count;
}

struct job *gang_arrange(const struct batch *batch)
{
    struct job *first = NULL;
    for (size_t i = 0; i < batch->jobs.count; i++) {
        struct job *job = deque_at(&batch->jobs, i);
        if (is_unstarted(job) && job_may_start(job) && job->window.count >= job->spec->together &&
            (!first || job->spec->priority > first->spec->priority) &&
            count_slots(batch, job, false) >= job->spec->together)
            first = job;
    }
    for (size_t i = 0; i < batch->jobs.count; i++) {
        struct job *job = deque_at(&batch->jobs, i);
        /* A gang that has lost a task holds slots that only its end will free. */
        job->stands_back = job->spec->together
                               ? is_unstarted(job)
                               : first && job->spec->priority <= first->spec->priority;
    }
    return first && count_slots(batch, first, true) >= first->spec->together ? first : NULL;
}
