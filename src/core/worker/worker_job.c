#include "core/worker/worker_job.h"

#include "core/worker/slots.h"
#include "core/worker/thief.h"
#include "core/worker/unsettled.h"
#include "core/worker/worker.h"
#include "wire/digest.h"
#include "wire/overrides.h"
#include "wire/proto.h"
#include "wire/range.h"
#include "wire/result.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    RANGE_OUTPUT_BYTES = 24 << 10, /* the driver cuts a range short that writes much more */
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

static void insert_by_id(struct deque *queue, Wire__Task *task)
{
    size_t index = 0;
    while (index < queue->count && ((const Wire__Task *)deque_at(queue, index))->id < task->id)
        index++;
    deque_insert(queue, index, task);
}

void worker_job_borrow(struct worker *worker, struct worker_job *worker_job, const Wire__Loan *loan)
{
    worker_job->total = loan->total;
    worker_job->recalled = worker_job->forgotten = false;
    thief_take_steal_peers(worker, worker_job, loan);
    for (size_t i = 0; i < loan->n_tasks; i++) {
        Wire__Task *task = proto_copy(loan->tasks[i]);
        if (task->attempt > 1)
            insert_by_id(&worker_job->queue, task);
        else
            deque_push_back(&worker_job->queue, task);
    }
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

static void pass_signal(struct worker *worker, const struct worker_job *worker_job,
                        const Wire__Recall *recall)
{
    for (uint32_t i = 0; i < worker->slots.count; i++)
        if (worker->slots.attempts[i].worker_job == worker_job)
            outbox_emit(
                worker->outbox,
                &(struct effect){EFFECT_SIGNAL, .signal = {i + 1, recall->signal, recall->kill}});
}

void worker_job_recall(struct worker *worker, struct worker_job *worker_job,
                       const Wire__Recall *recall)
{
    if (recall->signal)
        pass_signal(worker, worker_job, recall);
    if (recall->signal && !recall->kill)
        return;
    worker_job->forgotten = worker_job->forgotten || recall->forget;
    worker_job->recalled = true;
    worker_job_give_back_queue(worker, worker_job);
    for (uint32_t i = 0; i < worker->slots.count; i++) {
        if (worker->slots.attempts[i].worker_job == worker_job && recall->kill)
            slots_cancel(worker, &worker->slots.attempts[i], recall->keeps_evidence);
        else if (worker->slots.attempts[i].worker_job == worker_job)
            slots_withdraw(worker, &worker->slots.attempts[i]);
    }
}

void worker_job_recall_lease(struct worker *worker, struct worker_job *worker_job,
                             const Wire__Recall *recall)
{
    for (uint32_t i = 0; i < worker->slots.count; i++)
        if (worker->slots.attempts[i].worker_job &&
            worker->slots.attempts[i].task->lease == recall->lease)
            slots_cancel(worker, &worker->slots.attempts[i], recall->keeps_evidence);
    for (size_t i = 0; i < worker_job->queue.count; i++) {
        Wire__Task *task = deque_at(&worker_job->queue, i);
        if (task->lease == recall->lease) {
            deque_remove(&worker_job->queue, task);
            worker_job_give_back(worker, worker_job, task);
        }
    }
}

void worker_job_set(struct worker_job *worker_job, const Wire__Overrides *overrides)
{
    overrides_apply(overrides, worker_job->spec);
    /* A share of the median is worked out again with the next result. */
    if (overrides->changed & WIRE__OVERRIDES__BIT__TIMEOUT)
        worker_job->timeout_ms = overrides->timeout_ms;
}

void worker_job_replace(struct worker *worker, struct worker_job *worker_job)
{
    worker_job->replaced = true;
    worker_job_recall(worker, worker_job, &(Wire__Recall){.kill = true, .forget = true});
}

struct needs worker_job_next_needs(const struct worker_job *worker_job)
{
    return (struct needs){worker_job->spec,
                          ((const Wire__Task *)deque_at(&worker_job->queue, 0))->spec};
}

Wire__Task *worker_job_begin_attempt(struct worker_job *worker_job, uint64_t most)
{
    assert(worker_job->prepared && worker_job->queue.count);
    worker_job->attempts++;
    most = MIN(most, RANGE_OUTPUT_BYTES / MAX(worker_job->output_bytes, 1));
    const uint32_t count = (uint32_t)MAX(MIN(most, prefetch_range(&worker_job->prefetch)), 1);
    Wire__Task *first = deque_at(&worker_job->queue, 0);
    return count < range_count(first) ? range_split(first, count)
                                      : deque_pop_front(&worker_job->queue);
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

void worker_job_enqueue(struct worker *worker, struct worker_job *worker_job, Wire__Task *task)
{
    if (worker_job->recalled)
        worker_job_give_back(worker, worker_job, task);
    else
        deque_push_back(&worker_job->queue, task);
}

void worker_job_requeue(struct worker *worker, struct worker_job *worker_job, Wire__Task *task)
{
    if (worker_job->recalled)
        worker_job_give_back(worker, worker_job, task);
    else
        insert_by_id(&worker_job->queue, task);
}

/* Later tasks may be waiting here or in the driver, or be on their way. With one lane the wait is
 * free, since the coordinator has no room for another task until it has the result. */
bool worker_job_hold(struct worker_job *worker_job, uint32_t lanes)
{
    const bool holds = worker_job->queue.count || worker_job->attempts >= lanes || lanes == 1 ||
                       prefetch_is_short(&worker_job->prefetch);
    worker_job->holds += holds;
    return holds;
}

void worker_job_proceed(struct worker_job *worker_job)
{
    worker_job->holds -= worker_job->holds > 0;
}

void worker_job_welcome(struct worker_job *worker_job, const struct map *voided)
{
    worker_job->holds = 0;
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

void worker_job_learn(struct worker_job *worker_job, const Wire__Result *result)
{
    const uint32_t tasks = range_result_count(result);
    prefetch_learn(&worker_job->prefetch, result);
    worker_job->output_bytes =
        MAX(result->out ? result->out->size : 0, result->err ? result->err->size : 0) / tasks;
    if (worker_job->spec->timeout_percent <= 0 || result_failed(result))
        return;
    worker_job->runtimes_ms[worker_job->runtime_count++ % WORKER_JOB_RUNTIME_SAMPLES] =
        result->runtime_us / 1000 / tasks;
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
                         .count = task->count,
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
    result->count = task->count;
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
