#include "core/worker/worker_job.h"

#include "core/worker/slots.h"
#include "core/worker/thief.h"
#include "core/worker/unsettled.h"
#include "core/worker/worker.h"
#include "wire/digest.h"
#include "wire/proto.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MEDIAN_MIN_SAMPLES = 3,
    /* A share of a few milliseconds' median would kill on the scheduler's noise alone. */
    MIN_RELATIVE_TIMEOUT_MS = 100,
};

struct worker_job *worker_job_new(const Wire__Loan *loan)
{
    struct worker_job *worker_job = alloc_zeroed(1, sizeof *worker_job);
    worker_job->job = loan->job;
    worker_job->digest = loan->digest;
    worker_job->spec = proto_copy(loan->spec);
    worker_job->timeout_ms = loan->spec->timeout_ms;
    return worker_job;
}

void worker_job_borrow(struct worker *worker, struct worker_job *worker_job, const Wire__Loan *loan)
{
    worker_job->total = loan->total;
    worker_job->recalled = worker_job->forgotten = false;
    thief_take_steal_peers(worker, worker_job, loan);
    for (size_t i = 0; i < loan->n_tasks; i++)
        deque_push_back(&worker_job->queue, proto_copy(loan->tasks[i]));
}

void worker_job_prepare(struct worker *worker, struct worker_job *worker_job)
{
    assert(!worker_job->preparing);
    worker_job->preparing = true;
    outbox_emit(worker->outbox,
                &(struct effect){EFFECT_PREPARE,
                                 .prepare = {.job = worker_job->job, .spec = worker_job->spec}});
}

void worker_job_prepared(struct worker_job *worker_job, const char *trouble)
{
    worker_job->prepared = !trouble;
    if (trouble && !worker_job->trouble)
        worker_job->trouble = alloc_string(trouble);
}

void worker_job_unprepare(struct worker *worker, struct worker_job *worker_job)
{
    if (worker_job->preparing)
        outbox_emit(worker->outbox, &(struct effect){EFFECT_FORGET, .job = worker_job->job});
    worker_job->preparing = false;
    free(worker_job->trouble);
    worker_job->trouble = NULL;
}

void worker_job_recall(struct worker *worker, struct worker_job *worker_job, bool kill, bool forget)
{
    worker_job->forgotten = worker_job->forgotten || forget;
    worker_job->recalled = true;
    worker_job_give_back_queue(worker, worker_job);
    for (uint32_t i = 0; i < worker->slots.count; i++) {
        if (worker->slots.attempts[i].worker_job == worker_job && kill)
            slots_kill(worker, &worker->slots.attempts[i], ATTEMPT_CANCELLED);
        else if (worker->slots.attempts[i].worker_job == worker_job)
            slots_withdraw(worker, &worker->slots.attempts[i]);
    }
}

void worker_job_recall_lease(struct worker *worker, struct worker_job *worker_job, uint64_t lease)
{
    for (uint32_t i = 0; i < worker->slots.count; i++)
        if (worker->slots.attempts[i].worker_job && worker->slots.attempts[i].task->lease == lease)
            slots_kill(worker, &worker->slots.attempts[i], ATTEMPT_CANCELLED);
    for (size_t i = 0; i < worker_job->queue.count; i++) {
        Wire__Task *task = deque_at(&worker_job->queue, i);
        if (task->lease == lease) {
            deque_remove(&worker_job->queue, task);
            worker_job_give_back(worker, worker_job, task);
        }
    }
}

void worker_job_replace(struct worker *worker, struct worker_job *worker_job)
{
    worker_job->replaced = true;
    worker_job_recall(worker, worker_job, true, true);
}

Wire__Task *worker_job_begin_attempt(struct worker_job *worker_job)
{
    assert(worker_job->prepared && worker_job->queue.count);
    worker_job->attempts++;
    return deque_pop_front(&worker_job->queue);
}

void worker_job_end_attempt(struct worker_job *worker_job)
{
    assert(worker_job->attempts > 0);
    worker_job->attempts--;
}

Wire__Task *worker_job_take_last(struct worker_job *worker_job)
{
    return deque_pop_back(&worker_job->queue);
}

void worker_job_enqueue(struct worker *worker, struct worker_job *worker_job, Wire__Task *task,
                        bool first)
{
    if (worker_job->recalled)
        worker_job_give_back(worker, worker_job, task);
    else
        (first ? deque_push_front : deque_push_back)(&worker_job->queue, task);
}

void worker_job_drop_voided(struct worker_job *worker_job, const struct map *voided)
{
    for (size_t left = worker_job->queue.count; left > 0; left--) {
        Wire__Task *task = deque_pop_front(&worker_job->queue);
        if (map_get(voided, task->lease))
            proto_free(task);
        else
            deque_push_back(&worker_job->queue, task);
    }
}

static int compare_times(const void *left, const void *right)
{
    const uint64_t first = *(const uint64_t *)left, second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

void worker_job_learn_runtime(struct worker_job *worker_job, uint64_t runtime_ms)
{
    worker_job->runtimes_ms[worker_job->runtime_count++ % WORKER_JOB_RUNTIME_SAMPLES] = runtime_ms;
    if (worker_job->runtime_count < MEDIAN_MIN_SAMPLES)
        return;
    uint64_t sorted[WORKER_JOB_RUNTIME_SAMPLES];
    const size_t count = MIN(worker_job->runtime_count, WORKER_JOB_RUNTIME_SAMPLES);
    memcpy(sorted, worker_job->runtimes_ms, sizeof sorted);
    qsort(sorted, count, sizeof *sorted, compare_times);
    const uint64_t median_ms = sorted[count / 2];
    const uint64_t timeout_ms =
        (uint64_t)((double)median_ms * worker_job->spec->timeout_percent / 100);
    worker_job->timeout_ms = MAX(timeout_ms, MIN_RELATIVE_TIMEOUT_MS);
}

Wire__Claim worker_job_claim(const struct worker_job *worker_job, const Wire__Task *task)
{
    return (Wire__Claim){PROTOBUF_C_MESSAGE_INIT(&wire__claim__descriptor),
                         .job = worker_job->job,
                         .task = task->id,
                         .lease = task->lease,
                         .attempt = task->attempt,
                         .hops = task->hops,
                         .digest = digest_of_task(worker_job->digest, task)};
}

void worker_job_repay(struct worker *worker, const struct worker_job *worker_job, Wire__Task *task,
                      Wire__Result *result)
{
    result->job = worker_job->job;
    result->task = task->id;
    result->attempt = task->attempt;
    result->lease = task->lease;
    result->hops = task->hops;
    if (worker->outbox->node != COORDINATOR_NODE)
        result->digest = digest_of_task(worker_job->digest, task);
    unsettled_send(worker, result);
    proto_free(task);
}

void worker_job_give_back(struct worker *worker, const struct worker_job *worker_job,
                          Wire__Task *task)
{
    Wire__Result result = WIRE__RESULT__INIT;
    result.kind = worker_job->trouble ? WIRE__RESULT__KIND__BROKEN : WIRE__RESULT__KIND__RETURNED;
    if (worker_job->trouble)
        result.trouble = worker_job->trouble;
    worker_job_repay(worker, worker_job, task, &result);
}

void worker_job_give_back_queue(struct worker *worker, struct worker_job *worker_job)
{
    /* Last first, since the coordinator puts each ahead of the others. */
    for (Wire__Task *task; (task = deque_pop_back(&worker_job->queue));)
        worker_job_give_back(worker, worker_job, task);
}

/* The coordinator keeps to -j too, but does not count attempts that it has voided. */
bool worker_job_is_at_limit(const struct worker *worker, const struct worker_job *worker_job)
{
    const uint32_t limit = worker_job->spec->max_slots;
    return limit && limit < worker->capacity->slots && worker_job->attempts >= limit;
}

void worker_job_free(void *pointer)
{
    struct worker_job *worker_job = pointer;
    proto_free(worker_job->spec);
    free(worker_job->trouble);
    thief_free(&worker_job->thief);
    deque_free(&worker_job->queue, proto_free);
    free(worker_job);
}
