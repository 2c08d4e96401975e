#include "core/coordinator/coordinator.h"

#include "core/coordinator/vote/ballot.h"

#include "core/coordinator/probation.h"
#include "core/coordinator/schedule/steal_peers.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/submitter.h"

#include <stdlib.h>

struct job *batch_job(const struct batch *batch, uint64_t id)
{
    for (size_t i = 0; i < batch->jobs.count; i++) {
        struct job *job = deque_at(&batch->jobs, i);
        if (job->id == id)
            return job;
    }
    return NULL;
}

void batch_add(struct batch *batch, struct job *job)
{
    deque_push_back(&batch->jobs, job);
    flow_join(batch, job);
}

void batch_recover(struct batch *batch, const Wire__Recovery *recovery)
{
    batch->last_job = recovery->last_job;
    /* From a random place, so that no two starts issue the same lease, even across a restore. */
    batch->last_lease = UINT64_C(1) << 62 | batch->outbox->timeline.start >> 3;
    for (size_t i = 0; i < recovery->n_members; i++)
        member_restore(batch, recovery->members[i]);
    for (size_t i = 0; i < recovery->n_jobs; i++) {
        struct job *job = job_revive(recovery->jobs[i]);
        job->recovered = true;
        batch_add(batch, job);
    }
}

bool batch_awaits_reports(const struct batch *batch, const struct job *job)
{
    return job->recovered && batch->awaited;
}

bool batch_is_future_lease(const struct batch *batch, uint64_t lease)
{
    return lease - batch->last_lease - 1 < UINT64_C(1) << 40;
}

void batch_stop(struct batch *batch, struct job *job, Wire__Ended__Cause cause)
{
    if (job_cause_kills(cause) || job->cause == WIRE__ENDED__CAUSE__COMPLETE)
        job->cause = cause;
    job_mark(job, batch->outbox, false);
    loan_recall(batch, job, job_cause_kills(job->cause), false);
}

static void take_leave(struct batch *batch, uint64_t node)
{
    struct member *member = member_find(batch, node);
    if (member && !member->rivals.on_circuit)
        member_lose(batch, member, false);
}

void batch_receive(struct batch *batch, const Wire__Message *message)
{
    switch (message->body_case) {
    case WIRE__MESSAGE__BODY_SUBMIT:
        intake_submit(batch, message->from, message->submit);
        break;
    case WIRE__MESSAGE__BODY_OFFER:
        intake_offer(batch, message->from, message->offer);
        break;
    case WIRE__MESSAGE__BODY_STEER:
        steer_receive(batch, message->from, message->steer);
        break;
    case WIRE__MESSAGE__BODY_DELIVERED:
        outbox_write(batch->outbox, LEDGER_WRITE(RESULT, result, message->delivered), false);
        break;
    case WIRE__MESSAGE__BODY_HELLO:
        member_greet(batch, message->from, message->hello);
        break;
    case WIRE__MESSAGE__BODY_GOODBYE:
        take_leave(batch, message->from);
        break;
    case WIRE__MESSAGE__BODY_RESULT:
        loan_repay(batch, message->from, message->result);
        break;
    case WIRE__MESSAGE__BODY_RESULTS:
        for (size_t i = 0; i < message->results->n_results; i++)
            loan_repay(batch, message->from, message->results->results[i]);
        break;
    case WIRE__MESSAGE__BODY_THEFT:
        crew_hear(batch, message->from, message->theft);
        break;
    case WIRE__MESSAGE__BODY_CHUNK:
        loan_chunk(batch, message->from, message->chunk);
        break;
    default:
        break;
    }
}

static void revive(struct batch *batch, const Wire__Unfinished *state, const Wire__Reopen *reopen)
{
    struct job *job = job_revive(state);
    batch_add(batch, job);
    submitter_revived(batch, job, reopen);
}

void batch_loaded(struct batch *batch, const Wire__Loaded *loaded)
{
    struct job *job = batch_job(batch, loaded->job);
    if (job) {
        job_loaded(job, loaded);
    } else if (map_take(&batch->reviving, loaded->job)) {
        if (loaded->revived)
            revive(batch, loaded->revived, loaded->reopen);
        for (size_t i = 0; i < loaded->n_stages; i++)
            revive(batch, loaded->stages[i], loaded->reopen);
    }
}

void batch_set_disk_trouble(struct batch *batch, const char *trouble)
{
    if (trouble && !batch->disk_trouble)
        outbox_warn(batch->outbox, "taking no new work until there is room: %s", trouble);
    else if (!trouble && batch->disk_trouble)
        outbox_note(batch->outbox, "there is room on the disk again");
    free(batch->disk_trouble);
    batch->disk_trouble =
        trouble ? alloc_format("the coordinator's disk is full (%s); `muster remove JOB` frees "
                               "what a job has stored",
                               trouble)
                : NULL;
}

static void record_running(struct batch *batch, struct job *job)
{
    const uint64_t count = loan_count_running(job);
    if (job->recorded_running == count)
        return;
    Wire__Running running = WIRE__RUNNING__INIT;
    running.job = job->id;
    running.count = job->recorded_running = count;
    outbox_write(batch->outbox, LEDGER_WRITE(RUNNING, running, &running), false);
}

static void end(struct batch *batch, struct job *job)
{
    tally_abandon(batch, job);
    cohort_abandon(batch, job);
    loan_recall(batch, job, true, true);
    flow_stop_dependents(batch, job);
    job_mark(job, batch->outbox, true);
    flow_leave(batch, job);
    if (job->attached) {
        Wire__Ended ended = WIRE__ENDED__INIT;
        ended.job = job->id;
        ended.cause = job->cause;
        ended.exit_status = job_exit_status(job);
        if (job->trouble)
            ended.trouble = job->trouble;
        outbox_send(batch->outbox, COORDINATOR_NODE, MESSAGE(ENDED, ended, &ended));
    }
    deque_remove(&batch->jobs, job);
    job_free(job);
}

/* After a restart, a job that was stopping has loans that only their holders know of. */
static bool is_over(const struct batch *batch, const struct job *job)
{
    return job_is_over(job) &&
           !(job->cause != WIRE__ENDED__CAUSE__COMPLETE && batch_awaits_reports(batch, job));
}

void batch_advance(struct batch *batch)
{
    member_advance(batch);
    for (size_t i = 0; i < batch->jobs.count; i++) {
        submitter_advance(batch, deque_at(&batch->jobs, i));
        unstored_advance(batch, deque_at(&batch->jobs, i));
        tally_advance(batch, deque_at(&batch->jobs, i));
        cohort_advance(batch, deque_at(&batch->jobs, i));
    }
    flow_advance(batch);
    for (size_t i = 0; i < batch->jobs.count; i++)
        probation_advance(batch, deque_at(&batch->jobs, i));
    lend_all(batch);
    for (size_t i = 0; i < batch->jobs.count;) {
        struct job *job = deque_at(&batch->jobs, i);
        record_running(batch, job);
        if (is_over(batch, job)) {
            end(batch, job);
        } else {
            job_refill(job, batch->outbox);
            i++;
        }
    }
}

void batch_free(struct batch *batch)
{
    deque_free(&batch->jobs, job_free);
    deque_free(&batch->members, member_free);
    buffer_free(&batch->vacancies);
    map_free(&batch->members_by_node, NULL);
    map_free(&batch->flows, flow_free);
    map_free(&batch->reviving, NULL);
    free(batch->disk_trouble);
}
