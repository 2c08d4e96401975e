#include "core/coordinator/result_commit.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/stage/handoff.h"
#include "core/coordinator/steer/halt.h"
#include "wire/flow.h"
#include "wire/proto.h"
#include "wire/result.h"

static Wire__Piece piece_of(const struct job *job, Wire__Task *task, Wire__Result *result)
{
    Wire__Piece piece = WIRE__PIECE__INIT;
    piece.job = job->id;
    piece.task = task;
    piece.result = result;
    result->job = job->id;
    result->task = task->id;
    result->attempt = task->attempt;
    return piece;
}

void result_commit_accept(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                          Wire__Result *result)
{
    Wire__Piece piece = piece_of(job, task, result);
    const Wire__Ended__Cause cause = halt_count(&job->halt, job->spec->halt, result);
    piece.halts = cause != WIRE__ENDED__CAUSE__COMPLETE;
    piece.stored = !job->attached || job->spec->keeps_results;
    const bool succeeded = !result_failed(result);
    if (succeeded && flow_of(task)) {
        result->fingerprint = flow_of(task)->fingerprint;
        piece.owner = job->spec->owner;
    }
    /* A run's store is a cache, and any later task may read these. */
    if (succeeded && job->attached && piece.stored && !result_is_inline(result))
        retention_pin(coordinator->outbox, result);
    if (job->attached)
        outbox_send(coordinator->outbox, COORDINATOR_NODE, MESSAGE(PIECE, piece, &piece));
    if (piece.stored) {
        piece.task = NULL;
        piece.halt_cause = cause;
        piece.halt_status = job->halt.deciding_status;
        handoff_write(coordinator, job, task, &piece);
    }
    dependencies_finish(job, task, result);
    result->fingerprint = (ProtobufCBinaryData){0};
    job_touch(job);
    proto_free(task);
    /* The tasks that run could not end without those that have yet to start. */
    if (piece.halts && (job_cause_kills(cause) || !job->spec->shares_stream))
        job_stop(coordinator, job, cause);
}

void result_commit_refuse(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                          Wire__Result__Cause cause, const char *why)
{
    Wire__Result result = WIRE__RESULT__INIT;
    result.exit_code = task->trouble_code ? task->trouble_code : RESULT_NOT_RUN;
    result.cause = cause;
    result.trouble = proto_borrow(why);
    result_commit_accept(coordinator, job, task, &result);
}

void result_commit_attempt(struct coordinator *coordinator, const struct job *job,
                           const Wire__Task *task, const Wire__Result *result)
{
    Wire__Result bare = *result;
    bare.out = bare.err = NULL;
    bare.n_files = bare.n_left_files = bare.n_copies = 0;
    Wire__Task counts = WIRE__TASK__INIT;
    counts.id = task->id;
    counts.count = task->count;
    counts.attempt = task->attempt;
    counts.failures = task->failures;
    counts.losses = task->losses;
    counts.spec = result->cause == WIRE__RESULT__CAUSE__MEMORY_SHORT ? task->spec : NULL;
    Wire__Piece piece = piece_of(job, &counts, &bare);
    piece.superseded = true;
    outbox_write(coordinator->outbox, LEDGER_WRITE(RESULT, result, &piece), !job->attached);
}

void result_commit_settle(struct coordinator *coordinator, uint64_t node,
                          const Wire__Result *result)
{
    if (!result->kept)
        return;
    Wire__Settled settled = WIRE__SETTLED__INIT;
    settled.leases = proto_borrow(&result->lease);
    settled.n_leases = 1;
    outbox_send_when_durable(coordinator->outbox, node, MESSAGE(SETTLED, settled, &settled));
}
