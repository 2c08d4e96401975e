#include "core/coordinator/flow/flow_queue.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/flow/binding.h"
#include "core/coordinator/job.h"
#include "core/coordinator/result_commit.h"
#include "wire/fingerprint.h"
#include "wire/flow.h"
#include "wire/proto.h"
#include "wire/range.h"

#include <assert.h>
#include <stdlib.h>

/* Binding copies a value for each of its readers, so it stops while this much is bound. */
enum { MAX_BOUND_BYTES = 4 * JOB_WINDOW_BYTES };

void flow_queue_note_task(struct flow_queue *queue, const Wire__Task *task)
{
    for (size_t i = 0; !queue->has_readers && i < flow_count_inputs(task); i++)
        queue->has_readers = task->spec->flow->inputs[i]->task;
}

void flow_queue_note_result(struct job *job, const Wire__Task *task, const Wire__Result *result)
{
    struct flow_queue *queue = &job->flow_queue;
    const struct map *followers = &job->dependencies.followers;
    if (flow_of(task) && result->cause != WIRE__RESULT__CAUSE__REUSED)
        locality_note_run(&queue->locality, task, result->node);
    if (!queue->has_readers || (task->count && !followers->count))
        return;
    struct range_reader range;
    for (range_open(&range, task, result); range_next(&range);)
        if (!task->count || map_get(followers, range.task.id))
            recent_results_add(&queue->recent, range.task.id, &range.result);
}

void flow_queue_add(struct job *job, Wire__Task *task)
{
    if (!flow_of(task) || task->trouble[0]) {
        task_queue_append(job, task);
        return;
    }
    deque_push_back(&job->flow_queue.waiting, task);
    job_touch(job);
}

static void hold(struct flow_queue *queue, struct deque *list, Wire__Task *task)
{
    deque_push_back(list, task);
    map_put(&queue->held, task->id, task);
    queue->held_bytes += wire__task__get_packed_size(task);
}

static Wire__Task *let_go(struct flow_queue *queue, Wire__Task *task)
{
    map_take(&queue->held, task->id);
    queue->held_bytes -= wire__task__get_packed_size(task);
    return task;
}

static void make_ready(struct job *job, Wire__Task *task)
{
    struct flow_queue *queue = &job->flow_queue;
    if (locality_set_origin(&queue->locality, task))
        hold(queue, &queue->fresh, task);
    else
        task_queue_append(job, task);
}

/* They go first, in their order, since the worker that made their inputs has just freed a slot. */
static void place_fresh(struct job *job)
{
    struct flow_queue *queue = &job->flow_queue;
    while (queue->fresh.count)
        task_queue_put_back(job, let_go(queue, deque_pop_back(&queue->fresh)));
}

/* A cancelled task has to fail, and a job that is stopping takes no new results. */
static bool may_reuse(const struct job *job, const Wire__Task *task)
{
    return job->cause == WIRE__ENDED__CAUSE__COMPLETE && !steering_is_cancelled(job, task);
}

static void reuse(struct job *job, Wire__Task *task, const Wire__Result *known)
{
    Wire__Result result = WIRE__RESULT__INIT;
    result.cause = WIRE__RESULT__CAUSE__REUSED;
    result.node = known->node;
    result.out = known->out;
    result.err = known->err;
    result.files = known->files;
    result.n_files = known->n_files;
    result_commit_accept(job->coordinator, job, task, &result);
}

static void set_fingerprint(const struct job *job, Wire__Task *task)
{
    Wire__Flow *flow = task->spec->flow;
    const struct fingerprint fingerprint = fingerprint_of(job->spec, task);
    flow->fingerprint = (ProtobufCBinaryData){
        sizeof fingerprint.bytes, (uint8_t *)alloc_bytes(&fingerprint, sizeof fingerprint.bytes)};
}

static void check(struct job *job, Wire__Task *task)
{
    if (takeover_has_twin(&job->takeover, task) && may_reuse(job, task))
        deque_push_back(&job->flow_queue.twinned, task);
    else
        hold(&job->flow_queue, &job->flow_queue.unchecked, task);
}

/* Its inputs are bound. */
static void judge(struct job *job, Wire__Task *task)
{
    const Wire__Flow__Reuse terms = task->spec->flow->reuse;
    if (terms == WIRE__FLOW__REUSE__ALLOWED || terms == WIRE__FLOW__REUSE__FORCED)
        set_fingerprint(job, task);
    if (terms == WIRE__FLOW__REUSE__CURRENT)
        reuse(job, task, &(Wire__Result)WIRE__RESULT__INIT);
    else if (terms == WIRE__FLOW__REUSE__ALLOWED && !job->attached)
        check(job, task);
    else
        make_ready(job, task);
}

static int compare_ids(const void *one, const void *other)
{
    const uint64_t first = *(const uint64_t *)one, second = *(const uint64_t *)other;
    return (first > second) - (first < second);
}

/* The caller frees the list. */
static uint64_t *list_missing(const struct deque *unbound, size_t *count)
{
    struct buffer list = {0};
    for (size_t i = 0; i < unbound->count; i++) {
        const Wire__Flow *flow = flow_of(deque_at(unbound, i));
        for (size_t k = 0; k < flow->n_inputs; k++)
            if (flow_is_unbound(flow->inputs[k]))
                buffer_add(&list, &flow->inputs[k]->task, sizeof(uint64_t));
    }
    uint64_t *ids = (uint64_t *)(void *)list.data;
    const size_t total = list.size / sizeof *ids;
    if (total)
        qsort(ids, total, sizeof *ids, compare_ids);
    *count = 0;
    for (size_t i = 0; i < total; i++)
        if (!i || ids[i] != ids[i - 1])
            ids[(*count)++] = ids[i];
    return ids;
}

/* After a restart, a task that could be reused may still be running. */
static size_t count_checkable(const struct job *job)
{
    return coordinator_awaits_reports(job->coordinator, job) ? 0 : job->flow_queue.unchecked.count;
}

/* The query follows every earlier write, so the ledger has each result that has been accepted. */
static void ask(struct job *job)
{
    struct flow_queue *queue = &job->flow_queue;
    Wire__ResultQuery query = WIRE__RESULT_QUERY__INIT;
    query.job = job->id;
    query.owner = job->spec->owner;
    query.tasks = list_missing(&queue->unbound, &query.n_tasks);
    query.fingerprints = alloc_zeroed(queue->unchecked.count + 1, sizeof *query.fingerprints);
    for (; query.n_fingerprints < count_checkable(job); query.n_fingerprints++)
        query.fingerprints[query.n_fingerprints] =
            flow_of(deque_at(&queue->unchecked, query.n_fingerprints))->fingerprint;
    queue->asking = true;
    outbox_write(job->coordinator->outbox, LEDGER_WRITE(RESULT_QUERY, result_query, &query), true);
    free(query.tasks);
    free(query.fingerprints);
}

void flow_queue_advance(struct job *job)
{
    struct flow_queue *queue = &job->flow_queue;
    struct error error;
    takeover_advance(job);
    for (size_t left = queue->twinned.count; left > 0; left--)
        check(job, deque_pop_front(&queue->twinned));
    while (queue->waiting.count && job->queue.bytes + queue->held_bytes < MAX_BOUND_BYTES) {
        Wire__Task *task = deque_pop_front(&queue->waiting);
        const enum binding_state state = binding_advance(task, &queue->recent, &error);
        if (state == BINDING_WHOLE)
            judge(job, task);
        else if (state == BINDING_PARTIAL)
            hold(queue, &queue->unbound, task);
        else
            result_commit_refuse(job->coordinator, job, task, WIRE__RESULT__CAUSE__OTHER,
                                 error.text);
    }
    place_fresh(job);
    if (!job->dependencies.released.count)
        recent_results_trim(&queue->recent);
    if ((queue->unbound.count || count_checkable(job)) && !queue->asking &&
        job->cause == WIRE__ENDED__CAUSE__COMPLETE)
        ask(job);
}

void flow_queue_hear(struct job *job, const Wire__ResultQuery *answer)
{
    struct flow_queue *queue = &job->flow_queue;
    assert(queue->asking && answer->answered_fingerprints <= queue->unchecked.count);
    queue->asking = false;
    job_touch(job);
    for (size_t i = 0; i < answer->n_results; i++)
        recent_results_add(&queue->recent, answer->results[i]->task, answer->results[i]);
    while (queue->unbound.count)
        deque_push_front(&queue->waiting, let_go(queue, deque_pop_back(&queue->unbound)));
    for (size_t i = 0, found = 0; i < answer->answered_fingerprints; i++) {
        Wire__Task *task = let_go(queue, deque_pop_front(&queue->unchecked));
        const bool is_known =
            found < answer->n_reusable &&
            proto_same_bytes(answer->reusable[found]->fingerprint, flow_of(task)->fingerprint);
        if (is_known && may_reuse(job, task))
            reuse(job, task, answer->reusable[found]);
        else
            make_ready(job, task);
        found += is_known;
    }
    place_fresh(job);
}

size_t flow_queue_count(const struct flow_queue *queue)
{
    assert(queue->held.count == queue->unbound.count + queue->unchecked.count + queue->fresh.count);
    return queue->waiting.count + queue->twinned.count + queue->held.count;
}

bool flow_queue_meet_claim(struct job *job, uint64_t id)
{
    struct flow_queue *queue = &job->flow_queue;
    Wire__Task *task = map_get(&queue->held, id);
    if (task && !queue->asking && flow_of(task)->fingerprint.len) {
        deque_remove(&queue->unchecked, task);
        task_queue_put_back(job, let_go(queue, task));
    }
    return !task || !queue->asking;
}

void flow_queue_free(struct flow_queue *queue)
{
    deque_free(&queue->waiting, proto_free);
    deque_free(&queue->unbound, proto_free);
    deque_free(&queue->unchecked, proto_free);
    deque_free(&queue->fresh, NULL);
    deque_free(&queue->twinned, proto_free);
    map_free(&queue->held, NULL);
    locality_free(&queue->locality);
    recent_results_free(&queue->recent);
}
