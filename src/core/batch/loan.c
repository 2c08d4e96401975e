#include "core/batch/loan.h"

#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

void loan_open(struct job *job, struct share *share, Wire__Task *task)
{
    struct loan *loan = alloc_zeroed(1, sizeof *loan);
    *loan = (struct loan){share, task, task->losses >= JOB_SUSPECT_LOSSES};
    map_put(&job->loans, task->id, loan);
    share->borrowed++;
    share->member->borrowed++;
    share->member->suspects += loan->suspect;
}

/* Returns the task. */
static Wire__Task *close_loan(struct job *job, struct loan *loan)
{
    Wire__Task *task = loan->task;
    map_take(&job->loans, task->id);
    loan->share->borrowed--;
    loan->share->member->borrowed--;
    loan->share->member->suspects -= loan->suspect;
    free(loan);
    return task;
}

uint64_t loan_count_running(const struct job *job)
{
    uint64_t count = 0;
    size_t cursor = 0;
    for (const struct share *share; (share = map_next(&job->shares, &cursor));)
        count += MIN(share->borrowed, share->member->hello->slots);
    return count;
}

void loan_recall_from(struct batch *batch, const struct member *member, uint64_t job, bool kill,
                      bool forget)
{
    Wire__Recall recall = WIRE__RECALL__INIT;
    recall.job = job;
    recall.kill = kill;
    recall.forget = forget;
    outbox_send(batch->outbox, member->node, MESSAGE(RECALL, recall, &recall));
}

void loan_recall(struct batch *batch, const struct job *job, bool kill, bool forget)
{
    size_t cursor = 0;
    for (const struct share *share; (share = map_next(&job->shares, &cursor));)
        if (share->member->state == MEMBER_READY)
            loan_recall_from(batch, share->member, job->id, kill, forget);
}

static struct loan *held_by(const struct job *job, uint64_t task, uint64_t node)
{
    struct loan *loan = job ? map_get(&job->loans, task) : NULL;
    return loan && loan->share->member->node == node ? loan : NULL;
}

void loan_repay(struct batch *batch, uint64_t from, const Wire__Result *result)
{
    /* Until its report is judged there is no telling, and it will send the result again. */
    const struct member *member = member_find(batch, from);
    if (!member || member->state != MEMBER_READY)
        return;
    /* Only the holder of the lease can repay it, and only once (promise 2). */
    struct job *job = batch_job(batch, result->job);
    struct loan *loan = held_by(job, result->task, from);
    if (loan && loan->task->lease == result->lease) {
        struct share *share = loan->share;
        verdict_judge(batch, job, share, close_loan(job, loan), result);
    } else {
        outbox_discard(batch->outbox, result);
    }
    if (!result->kept)
        return;
    Wire__Settled settled = WIRE__SETTLED__INIT;
    settled.leases = proto_borrow(&result->lease);
    settled.n_leases = 1;
    outbox_send_when_durable(batch->outbox, from, MESSAGE(SETTLED, settled, &settled));
}

void loan_chunk(struct batch *batch, uint64_t from, const Wire__Chunk *chunk)
{
    const struct job *job = batch_job(batch, chunk->job);
    const struct loan *loan = held_by(job, chunk->task, from);
    if (!loan || !job->attached)
        return;
    Wire__Piece piece = WIRE__PIECE__INIT;
    piece.job = job->id;
    piece.task = loan->task;
    piece.chunk = proto_borrow(chunk);
    outbox_send(batch->outbox, COORDINATOR_NODE, MESSAGE(PIECE, piece, &piece));
}

struct held {
    struct job *job;
    struct loan *loan;
};

static int compare_leases(const void *left, const void *right)
{
    const uint64_t first = ((const struct held *)left)->loan->task->lease;
    const uint64_t second = ((const struct held *)right)->loan->task->lease;
    return (first > second) - (first < second);
}

void loan_take_back(struct batch *batch, struct member *member, const struct map *upheld,
                    bool crashed)
{
    struct held *held = alloc_zeroed(member->borrowed, sizeof *held);
    size_t count = 0;
    for (size_t i = 0; member->borrowed && i < batch->jobs.count; i++) {
        struct job *job = deque_at(&batch->jobs, i);
        size_t cursor = 0;
        for (struct loan *loan; (loan = map_next(&job->loans, &cursor));)
            if (loan->share->member == member && !(upheld && map_get(upheld, loan->task->lease)))
                held[count++] = (struct held){job, loan};
    }
    /* Loans start in order, so the oldest are those that were running. */
    qsort(held, count, sizeof *held, compare_leases);
    while (count-- > 0) {
        struct job *job = held[count].job;
        Wire__Task *task = close_loan(job, held[count].loan);
        if (crashed && count < member->hello->slots)
            verdict_lost(batch, job, task);
        else
            job_put_back(job, task);
    }
    free(held);
}

void loan_free(void *pointer)
{
    struct loan *loan = pointer;
    if (loan)
        proto_free(loan->task);
    free(loan);
}
