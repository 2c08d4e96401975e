#include "core/coordinator/stage/barrier.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/submission.h"

#include <assert.h>

void barrier_enable(struct barrier *barrier)
{
    assert(barrier->state == BARRIER_NO_DRIVER);
    barrier->state = BARRIER_IDLE;
}

bool barrier_needs_tasks(const struct job *job)
{
    return job->staged_job && job->spec->stage->feed == WIRE__STAGE__FEED__LINES && !job->sealed &&
           job->cause == WIRE__ENDED__CAUSE__COMPLETE && !staged_job_is_barred(job);
}

/* NULL if the stage has been sealed or cancelled, or retried from another place. */
static const struct job *find_open_stage(const struct coordinator *coordinator)
{
    const struct barrier *barrier = &coordinator->barrier;
    const struct job *job = barrier->job ? coordinator_job(coordinator, barrier->job) : NULL;
    return job && barrier_needs_tasks(job) && job->queue.last_task == barrier->last_task ? job
                                                                                         : NULL;
}

/* Such a stage stays touched. */
static const struct job *find_next_stage(const struct coordinator *coordinator)
{
    for (size_t i = 0; coordinator->staged_jobs.count && i < coordinator->touched.count; i++)
        if (barrier_needs_tasks(deque_at(&coordinator->touched, i)))
            return deque_at(&coordinator->touched, i);
    return NULL;
}

static void close_stage(struct coordinator *coordinator)
{
    if (coordinator->barrier.job)
        outbox_emit(coordinator->outbox, &(struct effect){.kind = EFFECT_CUT_END});
    coordinator->barrier.job = 0;
}

void barrier_cut(struct coordinator *coordinator, const Wire__Offer *offer)
{
    struct barrier *barrier = &coordinator->barrier;
    assert(barrier->state == BARRIER_CUTTING && offer->job == barrier->job);
    barrier->state = BARRIER_IDLE;
    if (!find_open_stage(coordinator)) {
        close_stage(coordinator);
        return;
    }
    barrier->last_task += offer->n_tasks;
    submission_offer(coordinator, 0, offer);
}

void barrier_advance(struct coordinator *coordinator)
{
    struct barrier *barrier = &coordinator->barrier;
    if (barrier->state != BARRIER_IDLE)
        return;
    const struct job *job = find_open_stage(coordinator);
    if (!job) {
        close_stage(coordinator);
        job = find_next_stage(coordinator);
    }
    if (!job ||
        job->staged_job->stages[job->spec->stage->index].writes > coordinator->outbox->committed)
        return;
    *barrier = (struct barrier){BARRIER_CUTTING, job->id, job->queue.last_task};
    outbox_emit(coordinator->outbox,
                &(struct effect){EFFECT_CUT, .cut = {job->id, job->spec, barrier->last_task}});
}
