#include "core/coordinator/schedule/gang.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "core/coordinator/schedule/placement.h"
#include "core/coordinator/task_queue.h"

#include <stdlib.h>
#include <sys/param.h>

static bool is_whole(const struct job *job)
{
    return job->sealed && job->queue.last_task && job->queue.window.count == job->queue.last_task;
}

/* A gang that has lost a task holds slots that only its end will free. */
static bool goes_on(const struct job *job)
{
    return !job->spec->as_one && job->sealed && task_queue_is_loaded(&job->queue) && !is_whole(job);
}

static size_t count_free(const struct coordinator *coordinator, const struct member *member,
                         const Wire__Job *spec)
{
    const size_t slots = member->hello->slots;
    size_t count = MIN(placement_fit(member, spec), slots - MIN(slots, member->borrowed));
    while (count && !placement_has_resources(coordinator, member, spec, count))
        count--;
    return count;
}

static size_t count_slots(const struct coordinator *coordinator, const struct job *job,
                          bool free_only)
{
    size_t count = 0;
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
        if (member_takes_work(member) &&
            !(job_worker && job_worker->quarantine &&
              !outbox_is_due(coordinator->outbox, job_worker->probe_ms)))
            count += free_only ? count_free(coordinator, member, job->spec)
                               : placement_fit(member, job->spec);
    }
    return count;
}

static bool is_in_line(const struct coordinator *coordinator, const struct job *job)
{
    return job->spec->together && is_whole(job) && job_may_start(job) &&
           count_slots(coordinator, job, false) >= job->queue.last_task;
}

struct job *gang_arrange(const struct coordinator *coordinator)
{
    struct job *first = NULL;
    for (size_t i = 0; i < coordinator->jobs.count; i++) {
        struct job *job = deque_at(&coordinator->jobs, i);
        if ((!first || job->spec->priority > first->spec->priority) && is_in_line(coordinator, job))
            first = job;
    }
    for (size_t i = 0; i < coordinator->jobs.count; i++) {
        struct job *job = deque_at(&coordinator->jobs, i);
        job->gang.held_back = job->spec->together
                                  ? !goes_on(job)
                                  : first && job->spec->priority <= first->spec->priority;
    }
    return first && count_slots(coordinator, first, true) >= first->queue.last_task ? first : NULL;
}

void gang_admit(struct gang *gang)
{
    gang->held_back = false;
}
