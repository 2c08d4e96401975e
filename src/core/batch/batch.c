#include "core/batch/batch.h"

#include "core/batch/loan.h"
#include "wire/proto.h"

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

void batch_stop(struct batch *batch, struct job *job, Wire__Ended__Cause cause)
{
    const bool kill =
        cause != WIRE__ENDED__CAUSE__HALTED_SOON && cause != WIRE__ENDED__CAUSE__STOPPED;
    if (kill || job->cause == WIRE__ENDED__CAUSE__COMPLETE)
        job->cause = cause;
    loan_recall(batch, job, kill, false);
}

static void greet(struct batch *batch, uint64_t node, const Wire__Hello *hello)
{
    struct member *member = NULL;
    for (size_t i = 0; !member && i < batch->members.count; i++) {
        struct member *known = deque_at(&batch->members, i);
        member = known->node == node ? known : NULL;
    }
    if (!member) {
        member = alloc_zeroed(1, sizeof *member);
        member->node = node;
        deque_push_back(&batch->members, member);
    }
    proto_free(member->capacity);
    member->capacity = proto_copy(hello);
}

static void steer(struct batch *batch, const Wire__Steer *steer)
{
    struct job *job = batch_job(batch, steer->job);
    if (job && steer->action == WIRE__STEER__ACTION__DRAIN)
        job->sealed = true;
    else if (job)
        batch_stop(batch, job,
                   steer->action == WIRE__STEER__ACTION__CANCEL ? WIRE__ENDED__CAUSE__CANCELLED
                                                                : WIRE__ENDED__CAUSE__STOPPED);
}

void batch_receive(struct batch *batch, const Wire__Message *message)
{
    struct job *job;
    switch (message->body_case) {
    case WIRE__MESSAGE__BODY_SUBMIT:
        deque_push_back(&batch->jobs, job_new(message->from, message->submit));
        outbox_write(batch->outbox, LEDGER_WRITE(SUBMIT, submit, message->submit), false);
        break;
    case WIRE__MESSAGE__BODY_OFFER:
        job = batch_job(batch, message->offer->job);
        if (job)
            job_offer(job, batch->outbox, message->offer);
        break;
    case WIRE__MESSAGE__BODY_STEER:
        steer(batch, message->steer);
        break;
    case WIRE__MESSAGE__BODY_DELIVERED:
        outbox_write(batch->outbox, LEDGER_WRITE(RESULT, result, message->delivered), false);
        break;
    case WIRE__MESSAGE__BODY_HELLO:
        greet(batch, message->from, message->hello);
        break;
    case WIRE__MESSAGE__BODY_RESULT:
        loan_repay(batch, message->from, message->result);
        break;
    case WIRE__MESSAGE__BODY_CHUNK:
        loan_chunk(batch, message->from, message->chunk);
        break;
    default:
        break;
    }
}

void batch_committed(struct batch *batch, uint64_t writes)
{
    for (size_t i = 0; i < batch->jobs.count; i++)
        job_committed(deque_at(&batch->jobs, i), batch->outbox, writes);
}

void batch_loaded(struct batch *batch, const Wire__Offer *loaded)
{
    struct job *job = batch_job(batch, loaded->job);
    if (job)
        job_loaded(job, loaded);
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
    Wire__Ended ended = WIRE__ENDED__INIT;
    ended.job = job->id;
    ended.cause = job->cause;
    ended.exit_status =
        job->trouble ? HALT_ERROR_STATUS : halt_exit_status(&job->halt, job->spec->halt);
    if (job->trouble)
        ended.trouble = job->trouble;
    loan_recall(batch, job, true, true);
    outbox_write(batch->outbox, LEDGER_WRITE(ENDED, ended, &ended), false);
    outbox_send(batch->outbox, job->client, MESSAGE(ENDED, ended, &ended));
    deque_remove(&batch->jobs, job);
    job_free(job);
}

void batch_advance(struct batch *batch)
{
    for (size_t i = 0; i < batch->jobs.count;) {
        struct job *job = deque_at(&batch->jobs, i);
        loan_lend(batch, job);
        job_refill(job, batch->outbox);
        record_running(batch, job);
        if (job_is_over(job))
            end(batch, job);
        else
            i++;
    }
}

static void member_free(void *pointer)
{
    struct member *member = pointer;
    proto_free(member->capacity);
    free(member);
}

void batch_free(struct batch *batch)
{
    deque_free(&batch->jobs, job_free);
    deque_free(&batch->members, member_free);
}
