#include "core/coordinator/vote/ballot.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/loan.h"
#include "core/coordinator/probation.h"
#include "core/coordinator/result_commit.h"
#include "core/coordinator/retention.h"
#include "core/coordinator/retry.h"
#include "wire/proto.h"
#include "wire/quorum.h"

#include <assert.h>
#include <stdlib.h>

struct ballot *ballot_open(struct job *job, Wire__Task *task)
{
    struct ballot *ballot = alloc_zeroed(1, sizeof *ballot);
    *ballot = (struct ballot){.task = task, .wanted = quorum_of(job->spec)};
    job->ballots.copies_wanted += ballot->wanted;
    deque_push_back(&job->ballots.list, ballot);
    return ballot;
}

struct ballot *ballot_of(const struct job *job, uint64_t task)
{
    for (size_t i = 0; i < job->ballots.list.count; i++) {
        struct ballot *ballot = deque_at(&job->ballots.list, i);
        if (ballot->task->id == task)
            return ballot;
    }
    return NULL;
}

static const Wire__Result *vote_by(const struct ballot *ballot, uint64_t node)
{
    for (size_t i = 0; i < ballot->vote_groups.votes.count; i++) {
        const struct vote *vote = deque_at(&ballot->vote_groups.votes, i);
        if (vote->result->node == node)
            return vote->result;
    }
    return NULL;
}

bool ballot_involves(const struct ballot *ballot, uint64_t node)
{
    for (size_t i = 0; i < ballot->loans.count; i++)
        if (((const struct loan *)deque_at(&ballot->loans, i))->job_worker->member->node == node)
            return true;
    return vote_by(ballot, node);
}

bool ballot_holds(const struct job *job, const Wire__Result *result)
{
    const struct ballot *ballot = job ? ballot_of(job, result->task) : NULL;
    for (size_t i = 0; ballot && i < ballot->vote_groups.votes.count; i++)
        if (((const struct vote *)deque_at(&ballot->vote_groups.votes, i))->result->lease ==
            result->lease)
            return true;
    return false;
}

/* A node races against itself only where there is no other, as in a local run. */
static bool could_use(const struct coordinator *coordinator, const struct job *job,
                      const struct ballot *ballot, const struct member *member)
{
    if (!ballot->loans.count || ballot->task->losses >= RETRY_SUSPECT_LOSSES ||
        ballot->spares >= BALLOT_SPARE_COPIES || job_worker_has_failed(ballot->task, member))
        return false;
    return !ballot_involves(ballot, member->node) ||
           (quorum_of(job->spec) == 1 && ballot->spares == 0 &&
            !job_worker_has_alternative(coordinator, job, NULL, member));
}

struct ballot *ballot_choose(const struct coordinator *coordinator, const struct job *job,
                             const struct member *member, bool spare)
{
    struct ballot *best = NULL;
    for (size_t i = 0; i < job->ballots.list.count && (spare || job->ballots.copies_wanted); i++) {
        struct ballot *ballot = deque_at(&job->ballots.list, i);
        const bool risky = ballot->task->losses >= RETRY_SUSPECT_LOSSES && member->suspects;
        if (!spare && ballot->wanted && !risky && !ballot_involves(ballot, member->node))
            return ballot;
        if (spare && (!best || ballot->spares < best->spares) &&
            could_use(coordinator, job, ballot, member))
            best = ballot;
    }
    return best;
}

Wire__Task *ballot_lend(struct job *job, struct ballot *ballot, struct job_worker *job_worker,
                        uint64_t lease, bool spare)
{
    Wire__Task *copy = proto_copy(ballot->task);
    copy->lease = lease;
    ballot->spares += spare;
    /* Voters must see the same task. Rivals may share a disk, so each needs its own drafts. */
    if (spare && quorum_of(job->spec) == 1)
        copy->attempt += ballot->spares;
    if (ballot->wanted) {
        ballot->wanted--;
        job->ballots.copies_wanted--;
    }
    deque_push_back(&ballot->loans, loan_open(job, job_worker, copy, ballot));
    return copy;
}

void ballot_cast(struct coordinator *coordinator, const struct job *job, struct ballot *ballot,
                 struct job_worker *job_worker, const Wire__Result *result)
{
    struct vote *vote = alloc_zeroed(1, sizeof *vote);
    vote->result = proto_copy(result);
    deque_push_back(&ballot->vote_groups.votes, vote);
    retention_pin(coordinator->outbox, result);
    /* That was its probe. A dissenter gets no other while the outcome is open. */
    if (job_worker->broken)
        job_worker_release(job_worker);
    else if (quorum_of(job->spec) > 1)
        job_worker_extend_quarantine(coordinator, job, job_worker);
}

void ballot_drop_loan(struct ballot *ballot, const struct loan *loan)
{
    deque_remove(&ballot->loans, loan);
}

void ballot_set_wanted(struct job *job, struct ballot *ballot, size_t wanted)
{
    job->ballots.copies_wanted += wanted - ballot->wanted;
    ballot->wanted = (uint32_t)wanted;
}

void ballot_fail(struct ballot *ballot, Wire__Result__Cause cause, char *why)
{
    free(ballot->trouble);
    ballot->trouble = why;
    ballot->cause = cause;
}

void ballot_compared(struct ballot *ballot, bool same)
{
    if (same)
        ballot->vote_groups.part++;
    else
        vote_groups_differ(&ballot->vote_groups);
}

Wire__Task *ballot_take_task(struct ballot *ballot)
{
    Wire__Task *task = ballot->task;
    ballot->task = NULL;
    return task;
}

static void vote_free(void *pointer)
{
    struct vote *vote = pointer;
    proto_free(vote->result);
    free(vote);
}

static void ballot_free(void *pointer)
{
    struct ballot *ballot = pointer;
    proto_free(ballot->task);
    deque_free(&ballot->loans, NULL);
    deque_free(&ballot->vote_groups.votes, vote_free);
    free(ballot->trouble);
    free(ballot);
}

void ballot_close(struct coordinator *coordinator, struct job *job, struct ballot *ballot)
{
    while (ballot->loans.count)
        loan_cancel(coordinator, job, deque_at(&ballot->loans, 0));
    for (size_t i = 0; i < ballot->vote_groups.votes.count; i++) {
        const Wire__Result *result =
            ((const struct vote *)deque_at(&ballot->vote_groups.votes, i))->result;
        retention_unpin(&coordinator->retention, coordinator->outbox, result);
        if (!probation_holds(job, result->node, result))
            result_commit_settle(coordinator, result->node, result);
    }
    job->ballots.copies_wanted -= ballot->wanted;
    deque_remove(&job->ballots.list, ballot);
    ballot_free(ballot);
}

size_t ballots_check(const struct ballots *ballots)
{
    size_t wanted = 0;
    for (size_t i = 0; i < ballots->list.count; i++) {
        const struct ballot *ballot = deque_at(&ballots->list, i);
        assert(ballot->task);
        for (size_t k = 0; k < ballot->loans.count; k++)
            assert(((const struct loan *)deque_at(&ballot->loans, k))->ballot == ballot);
        wanted += ballot->wanted;
    }
    assert(wanted == ballots->copies_wanted);
    return ballots->list.count;
}

void ballots_free(struct ballots *ballots)
{
    deque_free(&ballots->list, ballot_free);
}
