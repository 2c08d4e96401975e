#include "core/coordinator/schedule/gang.h"

#include "core/coordinator/loan.h"

#include <sys/param.h>

static bool is_whole(const struct job *job)
{
    return job->sealed && job->last_task && job->window.count == job->last_task;
}

/* A gang that has lost a task holds slots that only its end will free. */
static bool goes_on(const struct job *job)
{
    return !job->spec->as_one && job->sealed && job->last_loaded == job->last_task &&
           !is_whole(job);
}

static size_t count_free(const struct batch *batch, const struct member *member,
                         const Wire__Job *spec)
{
    const size_t slots = member->hello->slots;
    size_t count = MIN(lend_fit(member, spec), slots - MIN(slots, member->borrowed));
    while (count && !lend_has_resources(batch, member, spec, count))
        count--;
    return count;
}

static size_t count_slots(const struct batch *batch, const struct job *job, bool free_only)
{
    size_t count = 0;
    for (size_t i = 0; i < batch->members.count; i++) {
        const struct member *member = deque_at(&batch->members, i);
        const struct share *share = map_get(&job->shares, member->node);
        if (member_takes_work(member) &&
            !(share && share->quarantine && !outbox_is_due(batch->outbox, share->probe_ms)))
            count += free_only ? count_free(batch, member, job->spec) : lend_fit(member, job->spec);
    }
    return count;
}

static bool is_in_line(const struct batch *batch, const struct job *job)
{
    return job->spec->together && is_whole(job) && job_may_start(job) &&
           count_slots(batch, job, false) >= job->last_task;
}

struct job *gang_arrange(const struct batch *batch)
{
    struct job *first = NULL;
    for (size_t i = 0; i < batch->jobs.count; i++) {
        struct job *job = deque_at(&batch->jobs, i);
        if ((!first || job->spec->priority > first->spec->priority) && is_in_line(batch, job))
            first = job;
    }
    for (size_t i = 0; i < batch->jobs.count; i++) {
        struct job *job = deque_at(&batch->jobs, i);
        job->stands_back = job->spec->together
                               ? !goes_on(job)
                               : first && job->spec->priority <= first->spec->priority;
    }
    return first && count_slots(batch, first, true) >= first->last_task ? first : NULL;
}
