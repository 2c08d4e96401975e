#include "core/coordinator/recall.h"

#include "core/coordinator/coordinator.h"
#include "core/overlay/overlay.h"

/* A run prints what it keeps, and so has no use for the output of a task that it has killed. */
static Wire__Recall recall_of(const struct coordinator *coordinator, uint64_t id, bool kill,
                              bool forget)
{
    const struct job *job = coordinator_job(coordinator, id);
    Wire__Recall recall = WIRE__RECALL__INIT;
    recall.job = id;
    recall.kill = kill;
    recall.forget = forget;
    recall.keeps_evidence = kill && !forget && job && !job->attached;
    return recall;
}

void recall_from(struct coordinator *coordinator, const struct member *member, uint64_t job,
                 bool kill, bool forget)
{
    Wire__Recall recall = recall_of(coordinator, job, kill, forget);
    outbox_send(coordinator->outbox, member->node, MESSAGE(RECALL, recall, &recall));
}

void recall_lease(struct coordinator *coordinator, uint64_t node, uint64_t job, uint64_t lease,
                  bool keeps_evidence)
{
    Wire__Recall recall = recall_of(coordinator, job, false, false);
    recall.lease = lease;
    recall.keeps_evidence = keeps_evidence;
    outbox_send(coordinator->outbox, node, MESSAGE(RECALL, recall, &recall));
}

void recall_signal(struct coordinator *coordinator, const struct job *job, uint32_t signal,
                   bool kill)
{
    Wire__Recall recall = recall_of(coordinator, job->id, kill, false);
    recall.signal = signal;
    size_t cursor = 0;
    for (const struct job_worker *job_worker;
         signal && (job_worker = map_next(&job->job_workers, &cursor));)
        if (job_worker->member->state == MEMBER_READY)
            outbox_send(coordinator->outbox, job_worker->member->node,
                        MESSAGE(RECALL, recall, &recall));
}

void recall_job(struct coordinator *coordinator, const struct job *job, bool kill, bool forget)
{
    const struct overlay *overlay = coordinator->outbox->overlay;
    /* The end of a small job is no reason to wake every node. */
    const bool floods = (!forget && (job->job_workers.count || job->recovered)) ||
                        job->job_workers.count > overlay->neighbours.count;
    if (floods) {
        Wire__Recall recall = recall_of(coordinator, job->id, kill, forget);
        overlay_flood(overlay, MESSAGE(RECALL, recall, &recall));
    }
    size_t cursor = 0;
    for (const struct job_worker *job_worker; (job_worker = map_next(&job->job_workers, &cursor));)
        if (job_worker->member->state == MEMBER_READY &&
            (!floods || job_worker->member->node == COORDINATOR_NODE))
            recall_from(coordinator, job_worker->member, job->id, kill, forget);
}
