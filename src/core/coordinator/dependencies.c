#include "core/coordinator/dependencies.h"

#include "base/alloc.h"
#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/result_commit.h"
#include "wire/flow.h"
#include "wire/proto.h"
#include "wire/range.h"
#include "wire/result.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum task_state {
    TASK_ABSENT, /* it has not arrived; or if a later one has, it was done or withdrawn before */
    TASK_BLOCKED,
    TASK_READY, /* or on loan */
    TASK_DONE,
    TASK_FAILED,
    TASK_RESET, /* by a retry, and it has not arrived again */
    TASK_STATES,
};

/* For each state, a bit for each that may follow it. */
static const unsigned successors[TASK_STATES] = {
    [TASK_ABSENT] = 1U << TASK_BLOCKED | 1U << TASK_READY | 1U << TASK_FAILED,
    [TASK_BLOCKED] = 1U << TASK_READY,
    [TASK_READY] = 1U << TASK_DONE | 1U << TASK_FAILED,
    [TASK_FAILED] = 1U << TASK_RESET,
    [TASK_RESET] = 1U << TASK_BLOCKED | 1U << TASK_READY,
};

struct edge {
    struct blocked *follower;
    struct edge *next; /* of the same predecessor */
};

/* The encoded task follows the edges, since that takes a quarter of the memory. */
struct blocked {
    uint64_t id;
    uint64_t failed_predecessor;
    uint64_t awaited_write; /* while it is among the uncommitted */
    uint32_t unmet;
    uint32_t edge_count;
    size_t task_bytes;
    struct edge edges[];
};

static enum task_state state_of(const struct dependencies *dependencies, uint64_t id)
{
    return id < dependencies->states.size ? (enum task_state)dependencies->states.data[id]
                                          : TASK_ABSENT;
}

static void set_state(struct dependencies *dependencies, uint64_t id, uint32_t count,
                      enum task_state state)
{
    struct buffer *states = &dependencies->states;
    if (id + count > states->size) {
        const size_t added = id + count - states->size;
        memset(buffer_reserve(states, added), TASK_ABSENT, added);
        buffer_resize(states, id + count);
    }
    for (char *place = states->data + id; place < states->data + id + count; place++) {
        assert(successors[(size_t)*place] >> state & 1);
        dependencies->unloaded += (size_t)((state == TASK_RESET) - (*place == TASK_RESET));
        *place = (char)state;
    }
}

static bool is_pending(enum task_state state)
{
    return state == TASK_BLOCKED || state == TASK_READY || state == TASK_RESET;
}

/* The tasks that it comes after, and then one for each input. That is 0 if the input has none. */
static size_t count_predecessors(const Wire__Task *task)
{
    return task->spec ? task->spec->n_after + flow_count_inputs(task) : 0;
}

static uint64_t predecessor_at(const Wire__Task *task, size_t index)
{
    const Wire__TaskSpec *spec = task->spec;
    return index < spec->n_after ? spec->after[index]
                                 : spec->flow->inputs[index - spec->n_after]->task;
}

static size_t size_of(const struct blocked *blocked)
{
    return sizeof *blocked + blocked->edge_count * sizeof(struct edge) + blocked->task_bytes;
}

static void release(struct job *job, struct blocked *blocked)
{
    blocked->awaited_write = job->coordinator->outbox->writes;
    deque_push_back(job->coordinator->replicated ? &job->dependencies.uncommitted
                                                 : &job->dependencies.released,
                    blocked);
}

static void block(struct job *job, const Wire__Task *task, uint32_t edge_count,
                  uint64_t failed_predecessor)
{
    struct dependencies *dependencies = &job->dependencies;
    const struct blocked head = {.id = task->id,
                                 .failed_predecessor = failed_predecessor,
                                 .edge_count = edge_count,
                                 .task_bytes = wire__task__get_packed_size(task)};
    struct blocked *blocked = alloc_resize(NULL, size_of(&head), 1);
    *blocked = head;
    wire__task__pack(task, (uint8_t *)(blocked->edges + head.edge_count));
    for (size_t i = 0; i < count_predecessors(task); i++) {
        const uint64_t predecessor = predecessor_at(task, i);
        if (!is_pending(state_of(dependencies, predecessor)))
            continue;
        struct edge *edge = &blocked->edges[blocked->unmet++];
        *edge = (struct edge){blocked, map_get(&dependencies->followers, predecessor)};
        map_put(&dependencies->followers, predecessor, edge);
    }
    dependencies->blocked++;
    dependencies->blocked_bytes += size_of(blocked);
    if (!blocked->unmet)
        release(job, blocked);
}

bool dependencies_admit(struct job *job, const Wire__Task *task)
{
    struct dependencies *dependencies = &job->dependencies;
    const enum task_state state = state_of(dependencies, task->id);
    if (state != TASK_ABSENT && state != TASK_RESET)
        return false;
    struct blocked head = {0};
    bool awaits_commit = false;
    flow_queue_note_task(&job->flow_queue, task);
    for (size_t i = 0; i < count_predecessors(task); i++) {
        const enum task_state before = state_of(dependencies, predecessor_at(task, i));
        head.edge_count += is_pending(before);
        awaits_commit |= before == TASK_DONE && job->coordinator->replicated;
        head.failed_predecessor =
            before == TASK_FAILED ? predecessor_at(task, i) : head.failed_predecessor;
    }
    const bool ready = !head.edge_count && !head.failed_predecessor && !awaits_commit;
    if (!ready)
        block(job, task, head.edge_count, head.failed_predecessor);
    set_state(dependencies, task->id, range_count(task), ready ? TASK_READY : TASK_BLOCKED);
    return ready;
}

void dependencies_finish(struct job *job, const Wire__Task *task, const Wire__Result *result)
{
    struct dependencies *dependencies = &job->dependencies;
    if (!job->spec->graph)
        return;
    const bool failed = result_failed(result);
    if (!failed)
        flow_queue_note_result(job, task, result);
    set_state(dependencies, task->id, range_count(task), failed ? TASK_FAILED : TASK_DONE);
    for (uint64_t id = task->id; dependencies->followers.count && id <= range_last_id(task); id++) {
        for (struct edge *edge = map_take(&dependencies->followers, id); edge; edge = edge->next) {
            edge->follower->failed_predecessor = failed ? id : edge->follower->failed_predecessor;
            if (--edge->follower->unmet == 0)
                release(job, edge->follower);
        }
    }
}

bool dependencies_await_commit_of(const struct job *job, const Wire__Task *task)
{
    return job->coordinator->replicated && map_get(&job->dependencies.followers, task->id);
}

static void refuse(struct job *job, Wire__Task *task, uint64_t predecessor)
{
    char *why =
        alloc_format("it is blocked, since task %" PRIu64 " has not succeeded", predecessor);
    result_commit_refuse(job->coordinator, job, task, WIRE__RESULT__CAUSE__BLOCKED, why);
    free(why);
}

static int compare_ids(const void *one, const void *other)
{
    const uint64_t first = (*(const struct blocked *const *)one)->id,
                   second = (*(const struct blocked *const *)other)->id;
    return (first > second) - (first < second);
}

static void pass_released(struct job *job)
{
    struct dependencies *dependencies = &job->dependencies;
    deque_sort(&dependencies->released, compare_ids);
    for (struct blocked *blocked; (blocked = deque_pop_front(&dependencies->released));
         free(blocked)) {
        Wire__Task *task = proto_unpack(&wire__task__descriptor,
                                        blocked->edges + blocked->edge_count, blocked->task_bytes);
        assert(task);
        dependencies->blocked--;
        dependencies->blocked_bytes -= size_of(blocked);
        set_state(dependencies, task->id, 1, TASK_READY);
        if (!blocked->failed_predecessor) {
            flow_queue_add(job, task);
        } else if (state_of(dependencies, blocked->failed_predecessor) == TASK_FAILED) {
            refuse(job, task, blocked->failed_predecessor);
        } else {
            /* A retry came while it waited for another predecessor, so it is judged afresh. */
            dependencies->states.data[task->id] = TASK_ABSENT;
            if (dependencies_admit(job, task))
                flow_queue_add(job, task);
            else
                proto_free(task);
        }
    }
}

void dependencies_advance(struct job *job)
{
    /* The ledger may have reset a failure already, and would keep a task blocked behind it. */
    if (!job->spec->graph || job->retries.awaits_ledger)
        return;
    struct deque *uncommitted = &job->dependencies.uncommitted;
    while (uncommitted->count &&
           ((const struct blocked *)deque_at(uncommitted, 0))->awaited_write <=
               job->coordinator->outbox->committed)
        deque_push_back(&job->dependencies.released, deque_pop_front(uncommitted));
    do {
        pass_released(job);
        flow_queue_advance(job);
    } while (job->dependencies.released.count);
}

void dependencies_note_failed(struct dependencies *dependencies, const Wire__Loaded *loaded)
{
    for (size_t i = 0; i < loaded->n_failed; i++)
        if (state_of(dependencies, loaded->failed[i]) == TASK_ABSENT)
            set_state(dependencies, loaded->failed[i], 1, TASK_FAILED);
}

void dependencies_retry(struct job *job, const Wire__Loaded *loaded)
{
    for (size_t i = 0; i < loaded->n_failed; i++) {
        if (state_of(&job->dependencies, loaded->failed[i]) == TASK_FAILED) {
            set_state(&job->dependencies, loaded->failed[i], 1, TASK_RESET);
            task_queue_rewind(job, loaded->failed[i]);
        }
    }
}

bool dependencies_are_full(const struct job *job)
{
    return (job->dependencies.blocked_bytes >= DEPENDENCIES_MAX_BYTES ||
            flow_queue_count(&job->flow_queue) >= JOB_WINDOW_CALLS) &&
           !job->dependencies.unloaded;
}

bool dependencies_hold_any(const struct job *job)
{
    return job->dependencies.blocked || flow_queue_count(&job->flow_queue);
}

bool dependencies_has_ended(const struct job *job, uint64_t task)
{
    return task <= job->queue.last_loaded && !is_pending(state_of(&job->dependencies, task));
}

uint64_t dependencies_find_key(const struct dependencies *dependencies, uint64_t key)
{
    const uint64_t *task = map_get(&dependencies->keys, key);
    return task ? *task : 0;
}

void dependencies_add_key(struct dependencies *dependencies, uint64_t key, uint64_t task)
{
    map_put(&dependencies->keys, key, alloc_bytes(&task, sizeof task));
}

void dependencies_free(struct dependencies *dependencies)
{
    size_t cursor = 0;
    for (struct edge *edge; (edge = map_next(&dependencies->followers, &cursor));)
        for (; edge; edge = edge->next)
            if (--edge->follower->unmet == 0)
                deque_push_back(&dependencies->released, edge->follower);
    deque_free(&dependencies->released, free);
    deque_free(&dependencies->uncommitted, free);
    map_free(&dependencies->followers, NULL);
    map_free(&dependencies->keys, free);
    buffer_free(&dependencies->states);
}
