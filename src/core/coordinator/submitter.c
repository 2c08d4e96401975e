#include "core/coordinator/submitter.h"

#include "core/coordinator/stage/staged_job.h"
#include "wire/proto.h"

#include <stdlib.h>

static void attend(struct batch *batch, struct job *job, uint64_t client)
{
    if (!job || job->attached || flow_is_derived(job))
        return;
    job->submitter = client;
    job->cut_short_ms = 0;
    if (!job_is_cut_short(job))
        return;
    free(job->trouble);
    job->trouble = NULL;
    job_mark(job, batch->outbox, false);
}

void submitter_arrive(struct batch *batch, struct job *job, uint64_t client)
{
    if (!job->flow)
        attend(batch, job, client);
    for (size_t i = 0; job->flow && i < job->flow->count; i++)
        attend(batch, job->flow->stages[i].job, client);
}

const char *submitter_take_over(struct batch *batch, struct job *job, uint64_t client)
{
    if (job->submitter && job->submitter != client)
        return "the command that submitted it is still running";
    submitter_arrive(batch, job, client);
    /* Other stages may have relied on a stage's seal, so that holds until the job has ended. */
    if (job->sealed && !job->flow) {
        Wire__Offer unseal = WIRE__OFFER__INIT;
        unseal.job = job->id;
        job->sealed = false;
        outbox_write(batch->outbox, LEDGER_WRITE(OFFER, offer, &unseal), true);
    }
    return NULL;
}

void submitter_revived(struct batch *batch, struct job *job, const Wire__Reopen *reopen)
{
    if (flow_is_derived(job))
        return;
    if (!reopen) {
        job_cut_short(job, batch->outbox);
        return;
    }
    submitter_arrive(batch, job, reopen->submitter);
    /* As in a local run, --halt counts afresh after --resume. */
    if (reopen->action != WIRE__STEER__ACTION__REJOIN)
        job->halt = (struct halt){.tasks = job->halt.tasks - job->halt.succeeded - job->halt.failed,
                                  .earlier_failures = job->halt.failed};
}

void submitter_gone(struct batch *batch, uint64_t client)
{
    for (size_t i = 0; i < batch->jobs.count; i++) {
        struct job *job = deque_at(&batch->jobs, i);
        if (job->submitter == client)
            job->submitter = 0;
    }
}

static bool awaits_list(const struct job *job)
{
    return !job->sealed && !job->attached && !job->trouble && !flow_is_derived(job) &&
           job->cause == WIRE__ENDED__CAUSE__COMPLETE;
}

/* No stage starts before every list has come, so all of them end together. */
static void end_other_stages(struct batch *batch, const struct flow *flow)
{
    for (size_t i = 0; i < flow->count; i++) {
        struct job *stage = flow->stages[i].job;
        if (stage && awaits_list(stage))
            job_cut_short(stage, batch->outbox);
        else if (stage && !stage->trouble && stage->cause == WIRE__ENDED__CAUSE__COMPLETE)
            batch_stop(batch, stage, WIRE__ENDED__CAUSE__STOPPED);
    }
}

void submitter_advance(struct batch *batch, struct job *job)
{
    if (!job->submitter && awaits_list(job)) {
        if (!job->cut_short_ms)
            job->cut_short_ms = batch->outbox->now_ms + SUBMITTER_GRACE_MS;
        if (outbox_is_due(batch->outbox, job->cut_short_ms))
            job_cut_short(job, batch->outbox);
    }
    if (job->flow && job_is_cut_short(job))
        end_other_stages(batch, job->flow);
}
