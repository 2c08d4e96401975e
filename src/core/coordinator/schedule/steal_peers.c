#include "core/coordinator/schedule/steal_peers.h"

#include <stdlib.h>
#include <string.h>

enum { REST_AFTER_MS = 10000 };

/* Placement binds a thief too. One that is out of touch may still reach its peers. */
static bool may_steal(const struct job *job, const struct member *member)
{
    const struct share *share = map_get(&job->shares, member->node);
    return member->state != MEMBER_LOST && !member->draining && !member->hello->owner_busy[0] &&
           lend_fit(member, job->spec) &&
           !(share && (share->quarantine || share_is_doubted(share)));
}

static void renew(const struct batch *batch, struct job *job)
{
    struct buffer crew = {0};
    for (size_t i = 0; i < batch->members.count; i++) {
        const struct member *member = deque_at(&batch->members, i);
        if (may_steal(job, member))
            buffer_add(&crew, &member->node, sizeof member->node);
    }
    job->crew_version += crew.size != job->crew.size ||
                         (crew.size && memcmp(crew.data, job->crew.data, crew.size) != 0);
    buffer_free(&job->crew);
    job->crew = crew;
}

bool crew_rests(struct batch *batch, struct job *job)
{
    if (job->loans.count)
        job->crew_rest_ms = NEVER;
    else if (job->crew_rest_ms == NEVER)
        job->crew_rest_ms = batch->outbox->now_ms + REST_AFTER_MS;
    if (job->crew_rest_ms && outbox_is_due(batch->outbox, job->crew_rest_ms)) {
        job->crew_rest_ms = 0;
        job->crew_version++;
        loan_recall(batch, job, false, false);
    }
    return !job->crew_rest_ms;
}

void crew_announce(struct batch *batch, struct job *job)
{
    if (!job_may_start(job) || batch_awaits_reports(batch, job)) {
        job->crew_version++; /* a recall has put them to sleep */
        return;
    }
    renew(batch, job);
    for (size_t i = 0; i < batch->members.count; i++) {
        struct member *member = deque_at(&batch->members, i);
        struct share *share =
            may_steal(job, member) ? share_of(job, member) : map_get(&job->shares, member->node);
        if (!share || member->state != MEMBER_READY || share->crew_version == job->crew_version)
            continue;
        share->crew_version = job->crew_version;
        if (!may_steal(job, member)) {
            loan_recall_from(batch, member, job->id, false, false);
            continue;
        }
        Wire__Loan loan = WIRE__LOAN__INIT;
        loan.job = job->id;
        loan.total = job->total;
        loan.spec = share->has_spec ? NULL : job->spec;
        loan.digest = loan.spec ? job->digest : 0;
        loan.crew = (uint64_t *)(void *)job->crew.data;
        loan.n_crew = job->crew.size / sizeof *loan.crew;
        share->has_spec = true;
        share->recalling = false;
        outbox_send(batch->outbox, member->node, MESSAGE(LOAN, loan, &loan));
    }
}

void crew_hear(struct batch *batch, uint64_t from, const Wire__Theft *theft)
{
    struct member *member = member_find(batch, from);
    struct job *job = batch_job(batch, theft->job);
    if (!member || member->state != MEMBER_READY || !job)
        return;
    for (size_t i = 0; i < theft->n_claims; i++) {
        const Wire__Claim *claim = theft->claims[i];
        /* After a restart, the victim's report may be still to come. */
        if (!report_uphold(batch, member, claim) && !map_get(&job->loans, claim->lease) &&
            !batch_awaits_reports(batch, job))
            loan_recall_lease(batch, from, job->id, claim->lease);
    }
}
