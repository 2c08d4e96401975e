#include "core/coordinator/coordinator.h"

#include "core/coordinator/job.h"
#include "core/coordinator/loan.h"
#include "core/coordinator/member.h"
#include "core/coordinator/member_table.h"
#include "core/coordinator/probation.h"
#include "core/coordinator/proceed.h"
#include "core/coordinator/recall.h"
#include "core/coordinator/result_receive.h"
#include "core/coordinator/retention.h"
#include "core/coordinator/schedule/gang_result.h"
#include "core/coordinator/schedule/lend.h"
#include "core/coordinator/schedule/steal_peers.h"
#include "core/coordinator/stage/barrier.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/steer/control.h"
#include "core/coordinator/submission.h"
#include "core/coordinator/submitter.h"
#include "core/coordinator/task_queue.h"
#include "core/coordinator/unstored.h"
#include "core/coordinator/vote/ballot.h"
#include "core/coordinator/vote/vote_count.h"

#include <assert.h>
#include <stdlib.h>

enum { STEPS_PER_CHECKED_ITEM = 4 };

void coordinator_init(struct coordinator *coordinator, struct outbox *outbox)
{
    *coordinator = (struct coordinator){.outbox = outbox};
}

struct job *coordinator_job(const struct coordinator *coordinator, uint64_t id)
{
    struct job *job = map_get(&coordinator->jobs, id);
    return job ? job : map_get(&coordinator->former_ids, id);
}

void coordinator_add(struct coordinator *coordinator, struct job *job)
{
    map_put(&coordinator->jobs, job->id, job);
    if (!map_get(&coordinator->tokens, job->spec->token))
        map_put(&coordinator->tokens, job->spec->token, job);
    if (job->former_id)
        map_put(&coordinator->former_ids, job->former_id, job);
    coordinator->plain_jobs += !job->spec->stage;
    staged_job_join(coordinator, job);
    job_touch(job);
}

void coordinator_recover(struct coordinator *coordinator, const Wire__Recovery *recovery)
{
    coordinator->last_job = recovery->last_job;
    coordinator->replicated = recovery->replicated;
    /* From a random place, so that no two starts issue the same lease, even across a restore. */
    coordinator->last_lease = UINT64_C(1) << 62 | coordinator->outbox->timeline.start >> 3;
    shares_recover(coordinator, recovery);
    for (size_t i = 0; i < recovery->n_members; i++)
        member_restore(coordinator, recovery->members[i]);
    coordinator->awaited_reports = coordinator->members.awaited;
    for (size_t i = 0; i < recovery->n_jobs; i++)
        coordinator_add(coordinator, job_revive(coordinator, recovery->jobs[i], true));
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
    case WIRE__MESSAGE__BODY_STARTED:
        loan_note_started(coordinator, message->from, message->started);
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
    struct job *job = job_revive(coordinator, state, false);
    coordinator_add(coordinator, job);
    submitter_revived(coordinator, job, reopen);
}

void coordinator_loaded(struct coordinator *coordinator, const Wire__Loaded *loaded)
{
    struct job *job = coordinator_job(coordinator, loaded->job);
    if (job && loaded->ending) {
        predecessors_hear(job, loaded->ending);
    } else if (job && loaded->result_query) {
        flow_queue_hear(job, loaded->result_query);
        dependencies_advance(job);
    } else if (job && loaded->retried) {
        job->retries.awaits_ledger = false;
        (job->spec->graph ? dependencies_retry : task_queue_retried)(job, loaded);
        halt_forget_failures(&job->halt, loaded->n_failed);
        job_touch(job);
    } else if (job) {
        task_queue_loaded(job, loaded);
        dependencies_advance(job); /* before a worker's claims on those tasks are judged */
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
    share_release(coordinator, job->share); /* first, so that whoever sees the end sees its use */
    job_mark(job, coordinator->outbox, true);
    ready_withdraw(job);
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
    submitter_leave(coordinator, job);
    map_take(&coordinator->jobs, job->id);
    map_take(&coordinator->former_ids, job->former_id);
    if (map_get(&coordinator->tokens, job->spec->token) == job)
        map_take(&coordinator->tokens, job->spec->token);
    coordinator->plain_jobs -= !job->spec->stage;
    predecessors_wake_followers(coordinator, job);
    job_free(job);
}

/* After a restart, a job that was stopping has loans that only their holders know of. */
static bool is_over(const struct coordinator *coordinator, const struct job *job)
{
    return job_is_over(job) && !(job->cause != WIRE__ENDED__CAUSE__COMPLETE &&
                                 coordinator_awaits_reports(coordinator, job));
}

/* Whether something other than a touch may let it go on: a time, a commit, or a change of members.
 */
static bool stays_touched(const struct coordinator *coordinator, const struct job *job)
{
    return job->ballots.list.count || job->probation.job_workers.count ||
           job->unstored.loans.count || job->gang_result.state != GANG_RESULT_WAITING ||
           job->loans.ahead || job->steal_peers.rest_ms || job->dependencies.released.count ||
           job->dependencies.uncommitted.count || job->flow_queue.waiting.count ||
           job->takeover.earlier.size || job->steering.must_sweep ||
           (job->readiness.ready && gang_goes_on(job)) || retry_awaits_commit(coordinator, job) ||
           submitter_is_awaited(job) || staged_job_is_waiting(job);
}

/* Asserts every derived count against what it counts. A count that has drifted stays wrong, so it
 * is enough to check at intervals that grow with the check's size, which is O(1) for each step. */
static void check_invariants(struct coordinator *coordinator)
{
    if (coordinator->steps_to_check-- > 0)
        return;
    size_t items = member_table_check(&coordinator->members) + loans_check(coordinator) +
                   reservations_check(coordinator) + shares_check(coordinator);
    size_t cursor = 0;
    for (const struct job *job; (job = map_next(&coordinator->jobs, &cursor)); items++) {
        items += task_queue_check(job) + ballots_check(&job->ballots) + probation_check(job);
        assert(!job->loan_batch.job_workers.count);
        if (!job->touched) {
            ready_check(job);
            assert(!is_over(coordinator, job) && !stays_touched(coordinator, job));
        }
    }
    coordinator->steps_to_check = STEPS_PER_CHECKED_ITEM * items;
}

/* The list may grow meanwhile. */
static void for_each_touched(struct coordinator *coordinator,
                             void (*advance)(struct coordinator *, struct job *))
{
    for (size_t i = 0; i < coordinator->touched.count; i++)
        advance(coordinator, deque_at(&coordinator->touched, i));
}

static void judge_results(struct coordinator *coordinator, struct job *job)
{
    job_touch(job); /* and so its other stages */
    submitter_advance(coordinator, job);
    predecessors_advance(job);
    unstored_advance(coordinator, job);
    vote_count_advance(coordinator, job);
    gang_result_advance(coordinator, job);
    probation_advance(coordinator, job);
    dependencies_advance(job);
}

static void take_place(struct coordinator *coordinator, struct job *job)
{
    (void)coordinator;
    steering_advance(job);
    ready_update(job);
}

static void send_orders(struct coordinator *coordinator, struct job *job)
{
    loan_batch_send(coordinator, job);
    steal_peers_advance(coordinator, job);
    lend_ahead_review(job);
}

/* Ends the jobs that are over. A job that one of those touches has its turn in the next step. */
static void finish_step(struct coordinator *coordinator)
{
    struct deque *touched = &coordinator->touched;
    for (size_t left = touched->count; left > 0; left--) {
        struct job *job = deque_pop_front(touched);
        loans_record_running(coordinator, job);
        if (is_over(coordinator, job)) {
            end(coordinator, job);
            continue;
        }
        ready_update(job);
        task_queue_prune(job);
        job->touched = stays_touched(coordinator, job);
        if (job->touched)
            deque_push_back(touched, job);
    }
}

void coordinator_advance(struct coordinator *coordinator)
{
    member_advance(coordinator);
    size_t cursor = 0;
    for (struct job *job; coordinator->awaited_reports && !coordinator->members.awaited &&
                          (job = map_next(&coordinator->jobs, &cursor));)
        job_touch(job);
    coordinator->awaited_reports = coordinator->members.awaited;
    for_each_touched(coordinator, judge_results);
    for_each_touched(coordinator, staged_job_advance);
    for_each_touched(coordinator, take_place);
    shares_advance(coordinator);
    lend_all(coordinator);
    proceed_lend_retries(coordinator);
    for_each_touched(coordinator, send_orders);
    proceed_send(coordinator);
    finish_step(coordinator);
    shares_save(coordinator);
    barrier_advance(coordinator);
    check_invariants(coordinator);
}

void coordinator_free(struct coordinator *coordinator)
{
    reservations_free(coordinator);
    size_t cursor = 0;
    for (struct job *job; (job = map_next(&coordinator->jobs, &cursor));)
        ready_withdraw(job);
    map_free(&coordinator->jobs, job_free);
    map_free(&coordinator->tokens, NULL);
    map_free(&coordinator->former_ids, NULL);
    map_free(&coordinator->submitters, submitter_free_jobs);
    deque_free(&coordinator->touched, NULL);
    deque_free(&coordinator->holds, free);
    shares_free(&coordinator->shares);
    task_classes_free(&coordinator->classes);
    member_table_free(&coordinator->members);
    map_free(&coordinator->staged_jobs, staged_job_free);
    map_free(&coordinator->reviving, NULL);
    map_free(&coordinator->followers, predecessors_free_followers);
    retention_free(&coordinator->retention);
    free(coordinator->disk_trouble);
}
