#include "core/coordinator/coordinator.h"

#include "core/coordinator/control.h"
#include "core/coordinator/job.h"
#include "core/coordinator/loan.h"
#include "core/coordinator/member.h"
#include "core/coordinator/member_table.h"
#include "core/coordinator/probation.h"
#include "core/coordinator/recall.h"
#include "core/coordinator/result_receive.h"
#include "core/coordinator/retention.h"
#include "core/coordinator/schedule/gang_result.h"
#include "core/coordinator/schedule/lend.h"
#include "core/coordinator/schedule/steal_peers.h"
#include "core/coordinator/stage/barrier.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/submission.h"
#include "core/coordinator/submitter.h"
#include "core/coordinator/task_queue.h"
#include "core/coordinator/unstored.h"
#include "core/coordinator/vote/ballot.h"
#include "core/coordinator/vote/vote_count.h"

#include <assert.h>
#include <stdlib.h>

enum { STEPS_PER_CHECKED_ITEM = 4 };

struct job *coordinator_job(const struct coordinator *coordinator, uint64_t id)
{
    for (size_t i = 0; i < coordinator->jobs.count; i++) {
        struct job *job = deque_at(&coordinator->jobs, i);
        if (job->id == id)
            return job;
    }
    return NULL;
}

void coordinator_add(struct coordinator *coordinator, struct job *job)
{
    deque_push_back(&coordinator->jobs, job);
    staged_job_join(coordinator, job);
}

void coordinator_recover(struct coordinator *coordinator, const Wire__Recovery *recovery)
{
    coordinator->last_job = recovery->last_job;
    /* From a random place, so that no two starts issue the same lease, even across a restore. */
    coordinator->last_lease = UINT64_C(1) << 62 | coordinator->outbox->timeline.start >> 3;
    for (size_t i = 0; i < recovery->n_members; i++)
        member_restore(coordinator, recovery->members[i]);
    for (size_t i = 0; i < recovery->n_jobs; i++)
        coordinator_add(coordinator, job_revive(recovery->jobs[i], true));
}

bool coordinator_awaits_reports(const struct coordinator *coordinator, const struct job *job)
{
    return job->recovered && coordinator->members.awaited;
}

uint64_t coordinator_issue_job_id(struct coordinator *coordinator)
{
    return ++coordinator->last_job;
}

uint64_t coordinator_issue_leases(struct coordinator *coordinator, uint64_t count)
{
    const uint64_t first = coordinator->last_lease + 1;
    coordinator->last_lease += count;
    return first;
}

bool coordinator_is_future_lease(const struct coordinator *coordinator, uint64_t lease)
{
    return lease - coordinator->last_lease - 1 < UINT64_C(1) << 40;
}

static void on_goodbye(struct coordinator *coordinator, uint64_t node)
{
    struct member *member = member_find(coordinator, node);
    if (member && !member->duplicate_workers.on_circuit)
        member_lose(coordinator, member, false);
}

void coordinator_receive(struct coordinator *coordinator, const Wire__Message *message)
{
    switch (message->body_case) {
    case WIRE__MESSAGE__BODY_SUBMIT:
        submission_submit(coordinator, message->from, message->submit);
        break;
    case WIRE__MESSAGE__BODY_OFFER:
        submission_offer(coordinator, message->from, message->offer);
        break;
    case WIRE__MESSAGE__BODY_STEER:
        control_receive(coordinator, message->from, message->steer);
        break;
    case WIRE__MESSAGE__BODY_DELIVERED:
        outbox_write(coordinator->outbox, LEDGER_WRITE(RESULT, result, message->delivered), false);
        break;
    case WIRE__MESSAGE__BODY_HELLO:
        member_greet(coordinator, message->from, message->hello);
        break;
    case WIRE__MESSAGE__BODY_GOODBYE:
        on_goodbye(coordinator, message->from);
        break;
    case WIRE__MESSAGE__BODY_RESULT:
        result_receive(coordinator, message->from, message->result);
        break;
    case WIRE__MESSAGE__BODY_RESULTS:
        for (size_t i = 0; i < message->results->n_results; i++)
            result_receive(coordinator, message->from, message->results->results[i]);
        break;
    case WIRE__MESSAGE__BODY_THEFT:
        steal_peers_hear(coordinator, message->from, message->theft);
        break;
    case WIRE__MESSAGE__BODY_CHUNK:
        result_receive_chunk(coordinator, message->from, message->chunk);
        break;
    default:
        break;
    }
}

void coordinator_revive(struct coordinator *coordinator, uint64_t id, const Wire__Write *write)
{
    assert(!coordinator_job(coordinator, id) && !map_get(&coordinator->reviving, id));
    map_put(&coordinator->reviving, id, coordinator);
    outbox_write(coordinator->outbox, write, true);
}

static void revive(struct coordinator *coordinator, const Wire__Unfinished *state,
                   const Wire__Reopen *reopen)
{
    struct job *job = job_revive(state, false);
    coordinator_add(coordinator, job);
    submitter_revived(coordinator, job, reopen);
}

void coordinator_loaded(struct coordinator *coordinator, const Wire__Loaded *loaded)
{
    struct job *job = coordinator_job(coordinator, loaded->job);
    if (job) {
        task_queue_loaded(&job->queue, loaded);
    } else if (map_take(&coordinator->reviving, loaded->job)) {
        if (loaded->revived)
            revive(coordinator, loaded->revived, loaded->reopen);
        for (size_t i = 0; i < loaded->n_stages; i++)
            revive(coordinator, loaded->stages[i], loaded->reopen);
    }
}

void coordinator_set_disk_trouble(struct coordinator *coordinator, const char *trouble)
{
    if (trouble && !coordinator->disk_trouble)
        outbox_warn(coordinator->outbox, "taking no new work until there is room: %s", trouble);
    else if (!trouble && coordinator->disk_trouble)
        outbox_note(coordinator->outbox, "there is room on the disk again");
    free(coordinator->disk_trouble);
    coordinator->disk_trouble =
        trouble ? alloc_format("the coordinator's disk is full (%s); `muster remove JOB` frees "
                               "what a job has stored",
                               trouble)
                : NULL;
}

static void end(struct coordinator *coordinator, struct job *job)
{
    assert(!job->loans.by_lease.count && !job->loans.running && !job->unstored.loans.count);
    vote_count_abandon(coordinator, job);
    gang_result_abandon(coordinator, job);
    recall_job(coordinator, job, true, true);
    staged_job_stop_dependents(coordinator, job);
    job_mark(job, coordinator->outbox, true);
    staged_job_leave(coordinator, job);
    if (job->attached) {
        Wire__Ended ended = WIRE__ENDED__INIT;
        ended.job = job->id;
        ended.cause = job->cause;
        ended.exit_status = job_exit_status(job);
        if (job->trouble)
            ended.trouble = job->trouble;
        outbox_send(coordinator->outbox, COORDINATOR_NODE, MESSAGE(ENDED, ended, &ended));
    }
    deque_remove(&coordinator->jobs, job);
    job_free(job);
}

/* After a restart, a job that was stopping has loans that only their holders know of. */
static bool is_over(const struct coordinator *coordinator, const struct job *job)
{
    return job_is_over(job) && !(job->cause != WIRE__ENDED__CAUSE__COMPLETE &&
                                 coordinator_awaits_reports(coordinator, job));
}

/* Asserts every derived count against what it counts. A count that has drifted stays wrong, so it
 * is enough to check at intervals that grow with the check's size, which is O(1) for each step. */
static void check_invariants(struct coordinator *coordinator)
{
    if (coordinator->steps_to_check-- > 0)
        return;
    size_t items = member_table_check(&coordinator->members) + loans_check(coordinator);
    for (size_t i = 0; i < coordinator->jobs.count; i++) {
        const struct job *job = deque_at(&coordinator->jobs, i);
        items +=
            task_queue_check(&job->queue) + ballots_check(&job->ballots) + probation_check(job);
        assert(!job->loan_batch.job_workers.count);
    }
    coordinator->steps_to_check = STEPS_PER_CHECKED_ITEM * items;
}

void coordinator_advance(struct coordinator *coordinator)
{
    member_advance(coordinator);
    for (size_t i = 0; i < coordinator->jobs.count; i++) {
        submitter_advance(coordinator, deque_at(&coordinator->jobs, i));
        unstored_advance(coordinator, deque_at(&coordinator->jobs, i));
        vote_count_advance(coordinator, deque_at(&coordinator->jobs, i));
        gang_result_advance(coordinator, deque_at(&coordinator->jobs, i));
    }
    staged_job_advance(coordinator);
    for (size_t i = 0; i < coordinator->jobs.count; i++)
        probation_advance(coordinator, deque_at(&coordinator->jobs, i));
    lend_all(coordinator);
    for (size_t i = 0; i < coordinator->jobs.count;) {
        struct job *job = deque_at(&coordinator->jobs, i);
        loans_record_running(coordinator, job);
        if (is_over(coordinator, job)) {
            end(coordinator, job);
        } else {
            task_queue_refill(&job->queue, coordinator->outbox, job->id);
            i++;
        }
    }
    barrier_advance(coordinator);
    check_invariants(coordinator);
}

void coordinator_free(struct coordinator *coordinator)
{
    deque_free(&coordinator->jobs, job_free);
    member_table_free(&coordinator->members);
    map_free(&coordinator->staged_jobs, staged_job_free);
    map_free(&coordinator->reviving, NULL);
    retention_free(&coordinator->retention);
    free(coordinator->disk_trouble);
}
