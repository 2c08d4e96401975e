#include "core/batch/loan.h"

#include "wire/amount.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <stdlib.h>
#include <sys/param.h>

/* How many tasks of this job the worker could run at once. */
static size_t fit(const Wire__Hello *capacity, const Wire__Job *spec)
{
    uint64_t tasks = capacity->slots;
    for (size_t i = 0; i < spec->n_needs; i++) {
        const Wire__Amount *need = spec->needs[i];
        const uint64_t has = amount_of(capacity->resources, capacity->n_resources, need->name);
        if (need->amount)
            tasks = MIN(tasks, has / need->amount);
    }
    return tasks;
}

static size_t room_for(const struct member *member, const struct job *job)
{
    const struct share *share = map_get(&job->shares, member->node);
    const size_t held = share ? share->borrowed : 0;
    const size_t slots = member->capacity->slots;
    const size_t ahead = pace_may_queue(job->spec) ? pace_ahead(&job->pace, slots) : 0;
    const size_t fits = fit(member->capacity, job->spec) + ahead;
    if (member->borrowed >= slots + ahead || held >= fits)
        return 0;
    return MIN(slots + ahead - member->borrowed, fits - held);
}

static void lend_to(struct batch *batch, struct job *job, struct member *member)
{
    const size_t room = MIN(room_for(member, job), job->window.count);
    if (room == 0)
        return;
    Wire__Loan message = WIRE__LOAN__INIT;
    message.job = job->id;
    message.total = job->total;
    message.tasks = alloc_zeroed(room, sizeof(Wire__Task *));
    struct share *share = map_get(&job->shares, member->node);
    for (Wire__Task *task; message.n_tasks < room && (task = job_take(job));) {
        if (!share) {
            share = alloc_zeroed(1, sizeof *share);
            share->member = member;
            map_put(&job->shares, member->node, share);
            message.spec = job->spec;
        }
        struct loan *loan = alloc_zeroed(1, sizeof *loan);
        *loan = (struct loan){share, task};
        map_put(&job->loans, task->id, loan);
        share->borrowed++;
        member->borrowed++;
        message.tasks[message.n_tasks++] = task;
    }
    if (message.n_tasks)
        outbox_send(batch->outbox, member->node, MESSAGE(LOAN, loan, &message));
    free(message.tasks);
}

void loan_lend(struct batch *batch, struct job *job)
{
    for (size_t i = 0; i < batch->members.count && job->window.count; i++)
        lend_to(batch, job, deque_at(&batch->members, i));
}

uint64_t loan_count_running(const struct job *job)
{
    uint64_t count = 0;
    size_t cursor = 0;
    for (const struct share *share; (share = map_next(&job->shares, &cursor));)
        count += MIN(share->borrowed, share->member->capacity->slots);
    return count;
}

void loan_recall(struct batch *batch, const struct job *job, bool kill, bool forget)
{
    Wire__Recall recall = WIRE__RECALL__INIT;
    recall.job = job->id;
    recall.kill = kill;
    recall.forget = forget;
    size_t cursor = 0;
    for (const struct share *share; (share = map_next(&job->shares, &cursor));)
        outbox_send(batch->outbox, share->member->node, MESSAGE(RECALL, recall, &recall));
}

static struct loan *held_by(const struct job *job, uint64_t task, uint64_t node)
{
    struct loan *loan = job ? map_get(&job->loans, task) : NULL;
    return loan && loan->share->member->node == node ? loan : NULL;
}

static void accept_result(struct batch *batch, struct job *job, Wire__Piece *piece)
{
    const Wire__Ended__Cause cause = halt_count(&job->halt, job->spec->halt, piece->result);
    piece->halts = cause != WIRE__ENDED__CAUSE__COMPLETE;
    outbox_send(batch->outbox, job->client, MESSAGE(PIECE, piece, piece));
    if (piece->halts)
        batch_stop(batch, job, cause);
}

/* True if the result is final. */
static bool judge(struct batch *batch, struct job *job, Wire__Task *task,
                  const Wire__Result *result)
{
    if (result->kind == WIRE__RESULT__KIND__BROKEN && !job->trouble) {
        job->trouble = alloc_string(result->trouble);
        batch_stop(batch, job, WIRE__ENDED__CAUSE__BROKEN);
    }
    if (result->kind != WIRE__RESULT__KIND__RAN)
        return false;
    pace_learn(&job->pace, result->runtime_us);
    Wire__Piece piece = WIRE__PIECE__INIT;
    piece.job = job->id;
    piece.task = task;
    piece.result = proto_borrow(result);
    const uint32_t tries = job->spec->tries;
    piece.superseded = result_failed(result) && (tries == 0 || task->attempt < tries);
    if (!piece.superseded) {
        accept_result(batch, job, &piece);
        return true;
    }
    outbox_write(batch->outbox, LEDGER_WRITE(RESULT, result, &piece), false);
    task->attempt++;
    return false;
}

void loan_repay(struct batch *batch, uint64_t from, const Wire__Result *result)
{
    struct job *job = batch_job(batch, result->job);
    /* Only the holder of the loan can repay it, and only once (promise 2). */
    struct loan *loan = held_by(job, result->task, from);
    if (!loan) {
        outbox_discard(batch->outbox, result);
        return;
    }
    map_take(&job->loans, result->task);
    loan->share->borrowed--;
    loan->share->member->borrowed--;
    if (!judge(batch, job, loan->task, result)) {
        outbox_discard(batch->outbox, result);
        job_put_back(job, loan->task);
        loan->task = NULL;
    }
    loan_free(loan);
}

void loan_chunk(struct batch *batch, uint64_t from, const Wire__Chunk *chunk)
{
    const struct job *job = batch_job(batch, chunk->job);
    const struct loan *loan = held_by(job, chunk->task, from);
    if (!loan)
        return;
    Wire__Piece piece = WIRE__PIECE__INIT;
    piece.job = job->id;
    piece.task = loan->task;
    piece.chunk = proto_borrow(chunk);
    outbox_send(batch->outbox, job->client, MESSAGE(PIECE, piece, &piece));
}

void loan_free(void *pointer)
{
    struct loan *loan = pointer;
    if (loan)
        proto_free(loan->task);
    free(loan);
}
