#include "core/coordinator/submitter.h"

#include "base/alloc.h"
#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/steer/halt.h"

#include <stdlib.h>

void submitter_free_jobs(void *pointer)
{
    map_free(pointer, NULL);
    free(pointer);
}

void submitter_leave(struct coordinator *coordinator, struct job *job)
{
    struct map *jobs = map_get(&coordinator->submitters, job->submitter.client);
    if (jobs && map_take(jobs, job->id) && !jobs->count)
        submitter_free_jobs(map_take(&coordinator->submitters, job->submitter.client));
}

static void set_client(struct coordinator *coordinator, struct job *job, uint64_t client)
{
    if (!job || job->attached || job->spec->open || staged_job_is_derived(job))
        return;
    if (job->submitter.client != client) {
        submitter_leave(coordinator, job);
        struct map *jobs = map_get(&coordinator->submitters, client);
        jobs = jobs ? jobs : alloc_zeroed(1, sizeof *jobs);
        map_put(&coordinator->submitters, client, jobs);
        map_put(jobs, job->id, job);
    }
    job->submitter = (struct submitter){.client = client};
    job_await_list(job, coordinator->outbox);
}

void submitter_arrive(struct coordinator *coordinator, struct job *job, uint64_t client)
{
    if (!job->staged_job)
        set_client(coordinator, job, client);
    for (size_t i = 0; job->staged_job && i < job->staged_job->count; i++)
        set_client(coordinator, job->staged_job->stages[i].job, client);
}

const char *submitter_take_over(struct coordinator *coordinator, struct job *job, uint64_t client)
{
    if (job->submitter.client && job->submitter.client != client)
        return "the command that submitted it is still running";
    submitter_arrive(coordinator, job, client);
    /* Other stages may have relied on a stage's seal, so that holds until the job has ended. */
    if (job->sealed && !job->staged_job)
        job_unseal(job, coordinator->outbox);
    return NULL;
}

void submitter_revived(struct coordinator *coordinator, struct job *job, const Wire__Reopen *reopen)
{
    if (staged_job_is_derived(job))
        return;
    if (!reopen) {
        job_cut_short(job, coordinator->outbox);
        return;
    }
    submitter_arrive(coordinator, job, reopen->submitter);
    /* As in a local run, --halt counts afresh after --resume. */
    if (reopen->action != WIRE__STEER__ACTION__REJOIN)
        halt_restart(&job->halt);
}

void submitter_refuse(struct submitter *submitter, uint64_t client)
{
    submitter->refused = client;
}

static bool awaits_list(const struct job *job)
{
    return !job->sealed && !job->attached && !job->spec->open && !job->trouble &&
           !staged_job_is_derived(job) && job->cause == WIRE__ENDED__CAUSE__COMPLETE;
}

void submitter_gone(struct coordinator *coordinator, uint64_t client)
{
    struct map *jobs = map_take(&coordinator->submitters, client);
    if (!jobs)
        return;
    size_t cursor = 0;
    for (struct job *job; (job = map_next(jobs, &cursor));) {
        job->submitter.client = 0;
        if (awaits_list(job))
            job_touch(job);
    }
    submitter_free_jobs(jobs);
}

bool submitter_is_awaited(const struct job *job)
{
    return !job->submitter.client && awaits_list(job);
}

/* No stage starts before every list has come, so all of them end together. */
static void end_other_stages(struct coordinator *coordinator, const struct staged_job *staged_job)
{
    for (size_t i = 0; i < staged_job->count; i++) {
        struct job *stage = staged_job->stages[i].job;
        if (stage && awaits_list(stage))
            job_cut_short(stage, coordinator->outbox);
        else if (stage && !stage->trouble && stage->cause == WIRE__ENDED__CAUSE__COMPLETE)
            job_stop(coordinator, stage, WIRE__ENDED__CAUSE__STOPPED);
    }
}

void submitter_advance(struct coordinator *coordinator, struct job *job)
{
    if (submitter_is_awaited(job)) {
        if (!job->submitter.cut_short_ms)
            job->submitter.cut_short_ms = coordinator->outbox->now_ms + SUBMITTER_GRACE_MS;
        if (outbox_is_due(coordinator->outbox, job->submitter.cut_short_ms))
            job_cut_short(job, coordinator->outbox);
    }
    if (job->staged_job && job_is_cut_short(job))
        end_other_stages(coordinator, job->staged_job);
}
