#include "core/coordinator/task_queue.h"

#include "core/coordinator/retry.h"
#include "wire/proto.h"

#include <assert.h>
#include <sys/param.h>

/* A rough size: the lists of staged files can outweigh the arguments. */
enum { FILE_BYTES = 128 };

void task_queue_init(struct task_queue *queue, const Wire__Job *spec, uint64_t last_loaded,
                     uint64_t last_task)
{
    assert(!task_queue_has_tasks(queue) && last_loaded <= last_task);
    *queue = (struct task_queue){.spec = spec, .last_loaded = last_loaded, .last_task = last_task};
}

static size_t bytes_of(const Wire__Task *task)
{
    return task->args.len + task->n_files * FILE_BYTES;
}

static void place(struct task_queue *queue, Wire__Task *task, bool first)
{
    if (!queue->spec->together && (task->n_failed_on || task->losses >= RETRY_SUSPECT_LOSSES)) {
        deque_push_back(&queue->constrained, task);
        return;
    }
    queue->window_bytes += bytes_of(task);
    (first ? deque_push_front : deque_push_back)(&queue->window, task);
}

static uint32_t window_tasks(const struct task_queue *queue)
{
    return queue->spec->function ? JOB_WINDOW_CALLS : JOB_WINDOW_TASKS;
}

void task_queue_add(struct task_queue *queue, const Wire__Task *task)
{
    assert(task->id > queue->last_task);
    if (task_queue_is_loaded(queue) && queue->window.count < window_tasks(queue) &&
        queue->window_bytes < JOB_WINDOW_BYTES) {
        place(queue, proto_copy(task), false);
        queue->last_loaded = task->id;
    }
    queue->last_task = task->id;
}

void task_queue_refill(struct task_queue *queue, struct outbox *outbox, uint64_t job)
{
    const bool low = queue->window.count <= window_tasks(queue) / 2 &&
                     queue->window_bytes <= JOB_WINDOW_BYTES / 2;
    if (queue->loading || task_queue_is_loaded(queue) ||
        !(low || queue->stretch_to > queue->last_loaded))
        return;
    Wire__Load load = WIRE__LOAD__INIT;
    load.job = job;
    load.after_task = queue->last_loaded;
    load.last_task = queue->last_task;
    load.max_tasks = window_tasks(queue) / 2;
    load.max_bytes = JOB_WINDOW_BYTES / 2;
    queue->loading = true;
    queue->stretch_to = 0;
    outbox_write(outbox, LEDGER_WRITE(LOAD, load, &load), true);
}

void task_queue_loaded(struct task_queue *queue, const Wire__Loaded *loaded)
{
    queue->loading = false;
    queue->last_loaded = loaded->last_task;
    for (size_t i = 0; i < loaded->n_tasks; i++)
        place(queue, proto_copy(loaded->tasks[i]), false);
}

void task_queue_stretch(struct task_queue *queue, uint64_t task)
{
    assert(task > queue->last_loaded && task <= queue->last_task);
    queue->stretch_to = MAX(queue->stretch_to, task);
}

Wire__Task *task_queue_take(struct task_queue *queue)
{
    Wire__Task *task = deque_pop_front(&queue->window);
    if (task)
        queue->window_bytes -= bytes_of(task);
    return task;
}

static Wire__Task *remove_by_id(struct deque *tasks, uint64_t id, uint32_t attempt)
{
    for (size_t i = 0; i < tasks->count; i++) {
        Wire__Task *task = deque_at(tasks, i);
        if (task->id == id && task->attempt == attempt) {
            deque_remove(tasks, task);
            return task;
        }
    }
    return NULL;
}

Wire__Task *task_queue_take_by_id(struct task_queue *queue, uint64_t id, uint32_t attempt)
{
    Wire__Task *task = remove_by_id(&queue->window, id, attempt);
    if (!task)
        return remove_by_id(&queue->constrained, id, attempt);
    queue->window_bytes -= bytes_of(task);
    return task;
}

void task_queue_take_constrained(struct task_queue *queue, const Wire__Task *task)
{
    deque_remove(&queue->constrained, task);
}

void task_queue_put_back(struct task_queue *queue, Wire__Task *task)
{
    assert(task->id <= queue->last_loaded);
    place(queue, task, true);
}

bool task_queue_has_tasks(const struct task_queue *queue)
{
    return queue->window.count || queue->constrained.count;
}

bool task_queue_is_loaded(const struct task_queue *queue)
{
    return queue->last_loaded == queue->last_task;
}

size_t task_queue_check(const struct task_queue *queue)
{
    size_t bytes = 0;
    for (size_t i = 0; i < queue->window.count; i++)
        bytes += bytes_of(deque_at(&queue->window, i));
    assert(bytes == queue->window_bytes);
    assert(queue->last_loaded <= queue->last_task);
    assert(!queue->spec->together || !queue->constrained.count);
    return queue->window.count;
}

void task_queue_free(struct task_queue *queue)
{
    deque_free(&queue->window, proto_free);
    deque_free(&queue->constrained, proto_free);
}
