#include "core/coordinator/schedule/steal_peers.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/member.h"
#include "core/coordinator/recall.h"
#include "core/coordinator/reconcile.h"
#include "core/coordinator/schedule/placement.h"
#include "core/theft.h"

#include <string.h>

enum { REST_AFTER_MS = 10000 };

/* Placement binds a thief too. One that is out of touch may still reach its peers. */
static bool may_steal(const struct job *job, const struct member *member)
{
    const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
    return member->state != MEMBER_LOST && !member->draining && !member->hello->owner_busy[0] &&
           placement_fit(member, job->spec) &&
           !(job_worker && (job_worker->quarantine || job_worker_is_doubted(job_worker)));
}

static void renew(const struct coordinator *coordinator, struct job *job)
{
    struct buffer nodes = {0};
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        if (may_steal(job, member))
            buffer_add(&nodes, &member->node, sizeof member->node);
    }
    job->steal_peers.version +=
        nodes.size != job->steal_peers.nodes.size ||
        (nodes.size && memcmp(nodes.data, job->steal_peers.nodes.data, nodes.size) != 0);
    buffer_free(&job->steal_peers.nodes);
    job->steal_peers.nodes = nodes;
}

bool steal_peers_are_resting(const struct job *job)
{
    return !job->steal_peers.rest_ms && !job->loans.by_lease.count;
}

static void announce(struct coordinator *coordinator, struct job *job)
{
    if (!job_may_start(job) || coordinator_awaits_reports(coordinator, job)) {
        job->steal_peers.version++; /* a recall has put them to sleep */
        return;
    }
    renew(coordinator, job);
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        struct member *member = deque_at(&coordinator->members.list, i);
        struct job_worker *job_worker = may_steal(job, member)
                                            ? job_worker_of(job, member)
                                            : map_get(&job->job_workers, member->node);
        if (!job_worker || member->state != MEMBER_READY ||
            job_worker->steal_peers_version == job->steal_peers.version)
            continue;
        job_worker_set_steal_peers_version(job_worker, job->steal_peers.version);
        if (!may_steal(job, member)) {
            recall_from(coordinator, member, job->id, false, false);
            continue;
        }
        Wire__Loan loan = WIRE__LOAN__INIT;

        loan.steal_peers = (uint64_t *)(void *)job->steal_peers.nodes.data;
        loan.n_steal_peers = job->steal_peers.nodes.size / sizeof *loan.steal_peers;
        job_worker_send_loan(coordinator, job, job_worker, &loan);
    }
}

void steal_peers_advance(struct coordinator *coordinator, struct job *job)
{
    struct steal_peers *peers = &job->steal_peers;
    if (!theft_applies(job->spec))
        return;
    if (job->loans.by_lease.count)
        peers->rest_ms = NEVER;
    else if (peers->rest_ms == NEVER)
        peers->rest_ms = coordinator->outbox->now_ms + REST_AFTER_MS;
    if (peers->rest_ms && outbox_is_due(coordinator->outbox, peers->rest_ms)) {
        peers->rest_ms = 0;
        peers->version++;
        recall_job(coordinator, job, false, false);
    }
    if (peers->rest_ms && coordinator->ready.count == (size_t)job->readiness.ready)
        announce(coordinator, job);
}

void steal_peers_hear(struct coordinator *coordinator, uint64_t from, const Wire__Theft *theft)
{
    struct member *member = member_find(coordinator, from);
    struct job *job = coordinator_job(coordinator, theft->job);
    if (!member || member->state != MEMBER_READY || !job)
        return;
    for (size_t i = 0; i < theft->n_claims; i++) {
        const Wire__Claim *claim = theft->claims[i];
        /* After a restart, the victim's report may be still to come. */
        if (!reconcile_uphold(coordinator, member, claim) &&
            !map_get(&job->loans.by_lease, claim->lease) &&
            !coordinator_awaits_reports(coordinator, job))
            recall_lease(coordinator, from, job->id, claim->lease, false);
    }
}

void steal_peers_free(struct steal_peers *steal_peers)
{
    buffer_free(&steal_peers->nodes);
}
