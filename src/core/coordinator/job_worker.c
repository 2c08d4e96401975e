#include "core/coordinator/job_worker.h"

#include "core/coordinator/held_result.h"
#include "core/coordinator/stage/staged_job.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct job_worker *job_worker_of(struct job *job, struct member *member)
{
    struct job_worker *job_worker = map_get(&job->job_workers, member->node);
    if (!job_worker) {
        job_worker = alloc_zeroed(1, sizeof *job_worker);
        job_worker->member = member;
        map_put(&job->job_workers, member->node, job_worker);
    }
    return job_worker;
}

const struct member *job_worker_first_quarantined(const struct coordinator *coordinator,
                                                  const struct job *job, const char *why)
{
    for (size_t i = 0; i < coordinator->members.count; i++) {
        const struct member *member = deque_at(&coordinator->members, i);
        const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
        if (job_worker && job_worker->quarantine && member_takes_work(member) &&
            strcmp(job_worker->quarantine, why) == 0)
            return member;
    }
    return NULL;
}

void job_worker_quarantine(struct coordinator *coordinator, const struct job *job,
                           struct job_worker *job_worker, const char *why)
{
    struct member *member = job_worker->member;
    const uint64_t now_ms = coordinator->outbox->now_ms;
    if (job_worker->quarantine && now_ms < job_worker->probe_ms)
        return;
    const struct member *alike = job_worker_first_quarantined(coordinator, job, why);
    char *title = staged_job_job_title(job);
    if (!job_worker->quarantine && alike)
        outbox_warn(coordinator->outbox, "%s is quarantined from %s: the same as %s",
                    member->hello->name, title, alike->hello->name);
    else if (!job_worker->quarantine && coordinator->members.count > 1)
        outbox_warn(coordinator->outbox, "%s is quarantined from %s: %s", member->hello->name,
                    title, why);
    job_worker->quarantine_ms =
        job_worker->quarantine ? MIN(job_worker->quarantine_ms * 2, JOB_WORKER_MAX_QUARANTINE_MS)
                               : JOB_WORKER_FIRST_QUARANTINE_MS;
    char *reason = alloc_string(why);
    free(job_worker->quarantine);
    free(member->quarantine);
    job_worker->quarantine = reason;
    member->quarantine = alloc_format("%s: %s", title, reason);
    free(title);
    member->quarantine_end_ms = job_worker->probe_ms = now_ms + job_worker->quarantine_ms;
    member->quarantine_end_ms += job_worker->quarantine_ms; /* it shows until after the probe */
    job_worker->has_spec = false; /* which makes the worker prepare afresh */
}

void job_worker_release(struct job_worker *job_worker)
{
    free(job_worker->quarantine);
    free(job_worker->member->quarantine);
    job_worker->quarantine = job_worker->member->quarantine = NULL;
    job_worker->broken = false;
    job_worker->strikes = 0;
}

bool job_worker_is_doubted(const struct job_worker *job_worker)
{
    return job_worker->held.count >= JOB_WORKER_MAX_HELD ||
           (!job_worker->quarantine &&
            job_worker->doubts >=
                (job_worker->successes ? JOB_WORKER_MAX_PROVEN_DOUBTS : JOB_WORKER_MAX_DOUBTS));
}

bool job_worker_has_failed(const Wire__Task *task, const struct member *member)
{
    for (size_t i = 0; i < task->n_failed_on; i++)
        if (task->failed_on[i] == member->node)
            return true;
    return false;
}

bool job_worker_has_alternative(const struct coordinator *coordinator, const struct job *job,
                                const Wire__Task *task, const struct member *except)
{
    for (size_t i = 0; i < coordinator->members.count; i++) {
        const struct member *member = deque_at(&coordinator->members, i);
        const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
        if (member != except && member->state != MEMBER_LOST && !member->draining &&
            !(task && member->hello->owner_busy[0]) && !(job_worker && job_worker->quarantine) &&
            !(task && job_worker_has_failed(task, member)) && lend_fit(member, job->spec))
            return true;
    }
    return false;
}

bool job_worker_is_hopeless(const struct coordinator *coordinator, const struct job *job)
{
    size_t cursor = 0;
    for (const struct job_worker *job_worker; (job_worker = map_next(&job->job_workers, &cursor));)
        if (job_worker->broken && job_worker->member->state != MEMBER_LOST)
            return !job_worker_has_alternative(coordinator, job, NULL, NULL);
    return false;
}

void job_worker_free(void *pointer)
{
    struct job_worker *job_worker = pointer;
    if (!job_worker)
        return;
    deque_free(&job_worker->unsent, NULL);
    deque_free(&job_worker->held, held_result_free);
    free(job_worker->quarantine);
    free(job_worker);
}
