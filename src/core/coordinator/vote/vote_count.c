#include "core/coordinator/vote/vote_count.h"

#include "base/words.h"
#include "core/coordinator/coordinator.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/result_commit.h"
#include "core/coordinator/retry.h"
#include "core/coordinator/schedule/placement.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/task_queue.h"
#include "core/coordinator/vote/ballot.h"
#include "core/coordinator/vote/compare.h"
#include "wire/memory.h"
#include "wire/quorum.h"
#include "wire/result.h"
#include "wire/validate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { EXTRA_VOTES = 3 }; /* beyond twice the quorum */

static const struct vote *vote_at(const struct ballot *ballot, size_t index)
{
    return deque_at(&ballot->vote_groups.votes, index);
}

static bool is_elector(const struct job *job, const struct member *member,
                       const struct ballot *except)
{
    const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
    return !member->draining && !(job_worker && job_worker->quarantine) &&
           placement_fit(member, job->spec) && !(except && ballot_involves(except, member->node));
}

size_t vote_count_electors(const struct coordinator *coordinator, const struct job *job,
                           const struct ballot *except)
{
    size_t count = 0;
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        count += member->state != MEMBER_LOST && is_elector(job, member, except);
    }
    return count;
}

/* A worker that is restarting should not cost a task its vote. A run's hosts never come back. */
static bool elector_may_return(const struct coordinator *coordinator, const struct job *job,
                               const struct ballot *ballot)
{
    for (size_t i = 0; !job->attached && i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        if (member->state == MEMBER_LOST && is_elector(job, member, ballot) &&
            !outbox_is_due(coordinator->outbox, member->lost_ms + BALLOT_RETURN_MS))
            return true;
    }
    return false;
}

/* Whether the vote would be delivered with that one. A missing program says more of the node than
 * of the task, so under --copies another node is asked. */
static bool sides_with(const struct job *job, const struct vote *vote, const struct vote *leader)
{
    if (job->spec->agree > 1)
        return vote->vote_group == leader->vote_group;
    return result_lacks_program(leader->result) || !result_lacks_program(vote->result);
}

/* The size of the largest side, among those that have or that lack the program. */
static size_t find_leader(const struct job *job, const struct ballot *ballot, bool lacking,
                          const struct vote **leader)
{
    size_t most = 0;
    for (size_t i = 0; i < ballot->vote_groups.votes.count; i++) {
        const struct vote *vote = vote_at(ballot, i);
        size_t size = 0;
        for (size_t k = 0; k < ballot->vote_groups.votes.count; k++)
            size += sides_with(job, vote_at(ballot, k), vote);
        if (result_lacks_program(vote->result) == lacking && size > most) {
            most = size;
            *leader = vote;
        }
    }
    return most;
}

static void blame(struct coordinator *coordinator, const struct job *job,
                  struct job_worker *job_worker, uint64_t seq, const Wire__Result *result)
{
    char *title = staged_job_title(job);
    outbox_note(coordinator->outbox, "%s dissents on task %" PRIu64 " of %s", result->host, seq,
                title);
    free(title);
    job_worker_note_dissent(coordinator, job, job_worker, seq);
}

/* Under --copies, a task has failed if any copy has, so that one stands for the rest. */
static Wire__Result gather(const struct job *job, const struct ballot *ballot,
                           const struct vote *leader, Wire__Result **copies)
{
    size_t count = 0;
    for (size_t i = 0; i < ballot->vote_groups.votes.count && count < job->spec->copies; i++)
        if (sides_with(job, vote_at(ballot, i), leader))
            copies[count++] = vote_at(ballot, i)->result;
    for (size_t i = 0; i + 1 < count; i++) {
        if (result_failed(copies[i]) && !result_failed(copies[count - 1])) {
            Wire__Result *failed = copies[i];
            copies[i] = copies[count - 1];
            copies[count - 1] = failed;
        }
    }
    Wire__Result outcome = count ? *copies[count - 1] : *leader->result;
    outcome.copies = copies;
    outcome.n_copies = count ? count - 1 : 0;
    return outcome;
}

static void declare(struct coordinator *coordinator, struct job *job, struct ballot *ballot,
                    const struct vote *leader)
{
    Wire__Result *copies[VALIDATE_MAX_COPIES];
    Wire__Result outcome = gather(job, ballot, leader, copies);
    struct words voters = {0}, dissenters = {0};
    for (size_t i = 0; i < ballot->vote_groups.votes.count; i++) {
        const Wire__Result *result = vote_at(ballot, i)->result;
        struct job_worker *job_worker = map_get(&job->job_workers, result->node);
        const bool agrees = sides_with(job, vote_at(ballot, i), leader);
        words_add(agrees ? &voters : &dissenters, result->host);
        if (job_worker && agrees)
            job_worker_note_agreement(job_worker, !result_failed(result));
        else if (job_worker && !memory_has_stopped(result))
            blame(coordinator, job, job_worker, ballot->task->seq, result);
    }
    outcome.voters = voters.items;
    outcome.n_voters = voters.count;
    outcome.dissenters = dissenters.items;
    outcome.n_dissenters = dissenters.count;
    if (outcome.n_copies && wire__result__get_packed_size(&outcome) > VALIDATE_MAX_TASK_BYTES)
        result_commit_refuse(coordinator, job, ballot_take_task(ballot), WIRE__RESULT__CAUSE__OTHER,
                             "its copies return too many files");
    else
        retry_or_accept(coordinator, job, ballot_take_task(ballot), &outcome);
    words_free(&dissenters);
    words_free(&voters);
}

static void name_voter(const Wire__Result *result, struct buffer *text)
{
    buffer_add_text(text, result->host);
    if (result->exit_code == RESULT_TIMED_OUT)
        buffer_add_text(text, " (timed out)");
    else if (result_failed(result))
        buffer_format(text, " (status %" PRIu32 ")", result_status(result));
}

static void give_up(struct coordinator *coordinator, struct job *job, struct ballot *ballot)
{
    struct buffer why = {0};
    buffer_format(&why, "no agreement: no %" PRIu32 " of", quorum_of(job->spec));
    for (size_t i = 0; i < ballot->vote_groups.votes.count; i++) {
        buffer_add_text(&why, i ? ", " : " ");
        name_voter(vote_at(ballot, i)->result, &why);
    }
    buffer_add_text(&why, " gave the same answer");
    result_commit_refuse(coordinator, job, ballot_take_task(ballot),
                         WIRE__RESULT__CAUSE__NO_AGREEMENT, buffer_text(&why));
    buffer_free(&why);
}

/* Each of these returns how many more copies the ballot wants, or takes its task. */

static size_t count_votes(struct coordinator *coordinator, struct job *job, struct ballot *ballot)
{
    if (!compare_votes(coordinator, job, ballot))
        return 0;
    const size_t quorum = quorum_of(job->spec);
    const size_t asked = ballot->vote_groups.votes.count + ballot->loans.count;
    const size_t left = 2 * quorum + EXTRA_VOTES - MIN(asked, 2 * quorum + EXTRA_VOTES);
    const struct vote *leader = NULL;
    const size_t lead = find_leader(job, ballot, false, &leader);
    if (lead >= quorum) {
        declare(coordinator, job, ballot, leader);
        return 0;
    }
    const bool more_may_come = job->attached && job->spec->awaits_hosts && !job->hosts_complete;
    if (ballot->loans.count || asked < quorum ||
        (left && (more_may_come || vote_count_electors(coordinator, job, ballot) ||
                  elector_may_return(coordinator, job, ballot))))
        return MIN(left, quorum - MIN(quorum, lead + ballot->loans.count));
    if (find_leader(job, ballot, true, &leader) >= quorum)
        declare(coordinator, job, ballot, leader);
    else
        give_up(coordinator, job, ballot);
    return 0;
}

/* The first success wins. A failure stands only once no other copy runs. */
static size_t count_race(struct coordinator *coordinator, struct job *job, struct ballot *ballot)
{
    Wire__Result *best = NULL;
    for (size_t i = 0; i < ballot->vote_groups.votes.count; i++) {
        Wire__Result *result = vote_at(ballot, i)->result;
        if (!best || result_lacks_program(best) || (result_failed(best) && !result_failed(result)))
            best = result;
    }
    if (ballot->loans.count && (!best || result_failed(best)))
        return 0;
    struct job_worker *job_worker = best ? map_get(&job->job_workers, best->node) : NULL;
    for (size_t i = 0; i < ballot->vote_groups.votes.count; i++)
        if (!job_worker || vote_at(ballot, i)->result != best)
            outbox_discard(coordinator->outbox, vote_at(ballot, i)->result);
    if (job_worker) {
        ballot->task->attempt =
            result_failed(best) ? ballot->task->attempt + ballot->spares : best->attempt;
        retry_after_run(coordinator, job, job_worker, ballot_take_task(ballot), best);
    } else {
        task_queue_put_back(job, ballot_take_task(ballot));
    }
    return 0;
}

void vote_count_advance(struct coordinator *coordinator, struct job *job)
{
    for (size_t i = 0; i < job->ballots.list.count;) {
        struct ballot *ballot = deque_at(&job->ballots.list, i);
        size_t wanted = 0;
        if (ballot->trouble)
            result_commit_refuse(coordinator, job, ballot_take_task(ballot), ballot->cause,
                                 ballot->trouble);
        else
            wanted =
                (quorum_of(job->spec) > 1 ? count_votes : count_race)(coordinator, job, ballot);
        ballot_set_wanted(job, ballot, wanted);
        if (ballot->task)
            i++;
        else
            ballot_close(coordinator, job, ballot);
    }
}

void vote_count_abandon(struct coordinator *coordinator, struct job *job)
{
    while (job->ballots.list.count)
        ballot_close(coordinator, job, deque_at(&job->ballots.list, 0));
    if (job->spec->agree > 1 && job->spec->compare[0])
        outbox_emit(coordinator->outbox, &(struct effect){EFFECT_COMPARE, .compare.job = job->id});
}
