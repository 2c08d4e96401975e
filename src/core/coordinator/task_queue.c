#include "core/coordinator/task_queue.h"

#include "base/alloc.h"
#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/schedule/joined_range.h"
#include "core/theft.h"
#include "wire/message.h"
#include "wire/proto.h"
#include "wire/quorum.h"
#include "wire/range.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

/* A rough size: the lists of staged files can outweigh the arguments. */
enum { FILE_BYTES = 128, MIN_WINDOW_TASKS = 2 };

void task_queue_init(struct job *job, uint64_t last_loaded, uint64_t last_task)
{
    assert(last_loaded <= last_task);
    job->queue =
        (struct task_queue){.last_loaded = last_loaded, .last_task = last_task, .plain.job = job};
    job->queue.plain.task_class =
        task_class_acquire(&job->coordinator->classes, (struct needs){job->spec, NULL});
}

/* Whether any task of the job may start, whatever a silent worker has of the others. */
static bool may_pass_held(const struct job *job)
{
    const Wire__Job *spec = job->spec;
    return job->coordinator->replicated && !spec->graph && !spec->stage && !spec->together &&
           !spec->max_running && !quorum_duplicates(spec) && !theft_applies(spec);
}

void task_queue_hold(struct job *job, uint64_t last_loaded)
{
    if (may_pass_held(job) && coordinator_awaits_reports(job->coordinator, job))
        job->queue.last_held = last_loaded;
}

static size_t bytes_of(const Wire__Task *task)
{
    return task->args.len + task->n_files * FILE_BYTES +
           (task->spec && (task->spec->n_command || task->spec->flow)
                ? wire__task_spec__get_packed_size(task->spec)
                : 0);
}

static void count_entry(struct task_queue *queue, const Wire__Task *task, int sign)
{
    queue->count += (size_t)sign;
    queue->bytes += (size_t)sign * bytes_of(task);
}

static struct ready_queue *queue_for(struct job *job, const Wire__Task *task)
{
    if (!task->spec || !task->spec->n_needs)
        return &job->queue.plain;
    struct task_classes *classes = &job->coordinator->classes;
    struct task_class *task_class =
        task_class_acquire(classes, (struct needs){job->spec, task->spec});
    struct ready_queue *queue = task_class == job->queue.plain.task_class
                                    ? &job->queue.plain
                                    : map_get(&job->queue.others, task_class->key);
    if (queue) {
        task_class_release(classes, task_class);
        return queue;
    }
    queue = alloc_zeroed(1, sizeof *queue);
    *queue = (struct ready_queue){.job = job, .task_class = task_class};
    map_put(&job->queue.others, task_class->key, queue);
    return queue;
}

/* A task that comes back stays behind the retries of earlier ones. */
static size_t count_earlier_retries(const struct deque *tasks, uint64_t id)
{
    size_t count = 0;
    for (; count < tasks->count; count++) {
        const Wire__Task *other = deque_at(tasks, count);
        if (other->attempt == 1 || other->id > id)
            break;
    }
    return count;
}

static void place(struct job *job, Wire__Task *task, bool first)
{
    struct ready_queue *queue = queue_for(job, task);
    count_entry(&job->queue, task, 1);
    steering_note_queued(job, task);
    if (task->id <= job->queue.last_held)
        (first ? deque_push_front : deque_push_back)(&job->queue.held, task);
    else if (!job->spec->together && (task->n_failed_on || task->losses >= RETRY_SUSPECT_LOSSES))
        deque_push_back(&queue->constrained, task);
    else if (!first)
        deque_push_back(&queue->tasks, task);
    else if (task->attempt == 1 && count_earlier_retries(&queue->tasks, task->id))
        deque_insert(&queue->tasks, count_earlier_retries(&queue->tasks, task->id), task);
    else
        deque_push_front(&queue->tasks, task);
    job_touch(job);
}

void task_queue_append(struct job *job, Wire__Task *task)
{
    struct task_queue *queue = &job->queue;
    if (!queue->unsorted.count && queue->others.count < JOB_WINDOW_CLASSES) {
        place(job, task, false);
        return;
    }
    deque_push_back(&queue->unsorted, task);
    steering_note_queued(job, task);
    count_entry(queue, task, 1);
    job_touch(job);
}

static bool is_empty(const struct ready_queue *queue)
{
    return !queue->tasks.count && !queue->constrained.count;
}

static void sort_more(struct job *job)
{
    struct task_queue *queue = &job->queue;
    size_t cursor = 0, used = 0;
    for (const struct ready_queue *ready;
         queue->unsorted.count && (ready = task_queue_next(queue, &cursor));)
        used += !is_empty(ready);
    while (queue->unsorted.count && used < JOB_WINDOW_CLASSES) {
        Wire__Task *task = deque_pop_front(&queue->unsorted);
        count_entry(queue, task, -1);
        used += is_empty(queue_for(job, task));
        place(job, task, false);
    }
}

/* For a task that comes into memory. */
static void admit(struct job *job, const Wire__Task *task)
{
    if (!job->spec->graph || dependencies_admit(job, task))
        flow_queue_add(job, proto_copy(task));
}

/* A gang is needed whole, and a job with many loans needs enough to replace them. */
static size_t scale_window(const struct job *job, size_t full)
{
    const size_t jobs = job->coordinator->jobs.count;
    return jobs <= JOB_FULL_WINDOWS || job->spec->together ? full : full * JOB_FULL_WINDOWS / jobs;
}

static size_t window_tasks(const struct job *job)
{
    size_t share = scale_window(job, job->spec->function ? JOB_WINDOW_CALLS : JOB_WINDOW_TASKS);
    /* The next leader must hold back all that this one has loaded. */
    if (may_pass_held(job) && !prefetch_is_short(&job->prefetch) && !job->queue.others.count &&
        job->queue.last_loaded >= job->queue.last_held)
        share = MIN(share, MAX(JOB_NARROW_TASKS,
                               JOB_NARROW_TASKS_FOR_A_SLOT * job->coordinator->members.slots));
    return MAX(MAX(share, MIN_WINDOW_TASKS),
               MIN(2 * job->loans.by_lease.count, JOB_STRETCHED_TASKS));
}

static size_t window_bytes(const struct job *job)
{
    return job->loans.by_lease.count ? JOB_WINDOW_BYTES : scale_window(job, JOB_WINDOW_BYTES);
}

void task_queue_add(struct job *job, const Wire__Task *task)
{
    struct task_queue *queue = &job->queue;
    assert(task->id > queue->last_task);
    if (!job->coordinator->replicated && task_queue_is_loaded(queue) &&
        queue->count < window_tasks(job) && queue->bytes < window_bytes(job) &&
        !dependencies_are_full(job)) {
        admit(job, task);
        queue->last_loaded = range_last_id(task);
    }
    queue->last_task = range_last_id(task);
    job_touch(job);
}

static void release_held(struct job *job)
{
    struct task_queue *queue = &job->queue;
    queue->last_held = 0;
    while (queue->held.count) {
        Wire__Task *task = deque_pop_back(&queue->held);
        count_entry(queue, task, -1);
        place(job, task, true);
    }
}

/* Held tasks leave the window free, up to twice its usual size. */
static bool is_low(const struct job *job)
{
    const struct task_queue *queue = &job->queue;
    return queue->count - MIN(queue->held.count, 2 * (size_t)JOB_WINDOW_CALLS) <=
               window_tasks(job) / 2 &&
           queue->bytes <=
               window_bytes(job) / 2 + (queue->held.count ? 2 * (size_t)JOB_WINDOW_BYTES : 0) &&
           !dependencies_are_full(job);
}

void task_queue_refill(struct job *job)
{
    struct task_queue *queue = &job->queue;
    if (queue->last_held && !coordinator_awaits_reports(job->coordinator, job))
        release_held(job);
    sort_more(job);
    if (queue->loading || task_queue_is_loaded(queue))
        return;
    if (queue->rewind_to) {
        queue->last_loaded = MIN(queue->last_loaded, queue->rewind_to - 1);
        queue->rewind_to = 0;
    }
    if (!is_low(job) && queue->stretch_to <= queue->last_loaded)
        return;
    const bool stretches = queue->stretch_to > queue->last_loaded;
    Wire__Load load = WIRE__LOAD__INIT;
    load.job = job->id;
    load.after_task = queue->last_loaded;
    load.last_task = queue->last_loaded < queue->last_held ? MIN(queue->last_held, queue->last_task)
                                                           : queue->last_task;
    load.is_recorded = job->coordinator->replicated;
    load.max_tasks = (uint32_t)MAX(window_tasks(job), stretches ? JOB_WINDOW_TASKS : 0) / 2;
    load.max_bytes = (stretches ? JOB_WINDOW_BYTES : window_bytes(job)) / 2;
    load.wants_failed = job->spec->graph;
    queue->loading = true;
    queue->stretch_to = 0;
    outbox_write(job->coordinator->outbox, LEDGER_WRITE(LOAD, load, &load), true);
}

void task_queue_loaded(struct job *job, const Wire__Loaded *loaded)
{
    job->queue.loading = false;
    job->queue.last_loaded = loaded->last_task;
    dependencies_note_failed(&job->dependencies, loaded);
    for (size_t i = 0; i < loaded->n_tasks; i++)
        admit(job, loaded->tasks[i]);
    job_touch(job);
}

void task_queue_stretch(struct job *job, uint64_t task)
{
    struct task_queue *queue = &job->queue;
    assert(task > queue->last_loaded && task <= queue->last_task);
    queue->stretch_to = MAX(queue->stretch_to, task);
    job_touch(job);
}

void task_queue_rewind(struct job *job, uint64_t task)
{
    job->queue.rewind_to = job->queue.rewind_to ? MIN(job->queue.rewind_to, task) : task;
    job_touch(job);
}

/* Takes count tasks of the list's entry, from the index first on. */
static Wire__Task *take_part(struct job *job, struct deque *list, size_t entry, uint32_t first,
                             uint32_t count)
{
    struct task_queue *queue = &job->queue;
    Wire__Task *task = deque_at(list, entry);
    count_entry(queue, task, -1);
    job_touch(job);
    if (first) {
        Wire__Task *front = range_split(task, first);
        deque_insert(list, entry, front);
        count_entry(queue, front, 1);
    }
    if (count == range_count(task)) {
        deque_remove(list, task);
        return task;
    }
    Wire__Task *part = range_split(task, count);
    count_entry(queue, task, 1);
    return part;
}

Wire__Task *task_queue_take(struct ready_queue *queue, uint32_t most)
{
    if (!queue->tasks.count)
        return NULL;
    const Wire__Task *task = deque_at(&queue->tasks, 0);
    /* After a loss they go singly, so that the next loss is blamed on one. */
    return take_part(queue->job, &queue->tasks, 0, 0,
                     task->losses ? 1 : MIN(most, range_count(task)));
}

Wire__Task *task_queue_take_at(struct ready_queue *queue, size_t index)
{
    return take_part(queue->job, &queue->tasks, index, 0, 1);
}

/* The ready queue whose first task may follow that one in a range. The likeliest is tried first. */
static struct ready_queue *find_sequel(struct ready_queue *likeliest, const Wire__Task *last)
{
    size_t cursor = 0;
    for (struct ready_queue *queue = likeliest; queue;
         queue = task_queue_next(&likeliest->job->queue, &cursor))
        if (queue->tasks.count && joined_range_continues(last, deque_at(&queue->tasks, 0)))
            return queue;
    return NULL;
}

Wire__Task *task_queue_take_joined(struct ready_queue *queue, uint32_t most,
                                   const Wire__Hello *worker)
{
    struct job *job = queue->job;
    const Wire__Task *first = deque_at(&queue->tasks, 0);
    if (first->losses || !joined_range_admits(first) || !range_applies(job->spec))
        return task_queue_take(queue, most);
    const uint32_t fit = needs_fit(task_class_needs(queue->task_class), worker);
    struct deque tasks = {0};
    for (size_t bytes = 0; queue && tasks.count < most && bytes < RANGE_FULL_BYTES &&
                           needs_fit(task_class_needs(queue->task_class), worker) == fit;) {
        Wire__Task *task = task_queue_take(queue, 1);
        deque_push_back(&tasks, task);
        bytes += task->args.len;
        queue = find_sequel(queue, task);
    }
    Wire__Task *range = joined_range_make(&tasks);
    deque_free(&tasks, NULL);
    return range;
}

static Wire__Task *take_from(struct job *job, struct deque *list, uint64_t id, uint32_t count,
                             uint32_t attempt)
{
    for (size_t i = 0; i < list->count; i++) {
        const Wire__Task *task = deque_at(list, i);
        if (task->id <= id && id <= range_last_id(task) && count - 1 <= range_last_id(task) - id &&
            task->attempt == attempt)
            return take_part(job, list, i, (uint32_t)(id - task->id), count);
    }
    return NULL;
}

/* NULL unless one entry has them all. */
static Wire__Task *take_entry(struct job *job, uint64_t id, uint32_t count, uint32_t attempt)
{
    Wire__Task *task = NULL;
    size_t cursor = 0;
    for (struct ready_queue *queue; !task && (queue = task_queue_next(&job->queue, &cursor));) {
        task = take_from(job, &queue->tasks, id, count, attempt);
        task = task ? task : take_from(job, &queue->constrained, id, count, attempt);
    }
    task = task ? task : take_from(job, &job->queue.held, id, count, attempt);
    return task ? task : take_from(job, &job->queue.unsorted, id, count, attempt);
}

Wire__Task *task_queue_take_by_id(struct job *job, uint64_t id, uint32_t count, uint32_t attempt)
{
    Wire__Task *task = take_entry(job, id, count, attempt);
    if (task || count == 1 || count > RANGE_MAX_TASKS || !job->spec->graph)
        return task;
    struct deque tasks = {0};
    bool joins = true;
    while (joins && tasks.count < count) {
        task = take_entry(job, id + tasks.count, 1, attempt);
        joins =
            task && (tasks.count ? joined_range_continues(deque_at(&tasks, tasks.count - 1), task)
                                 : joined_range_admits(task));
        if (task)
            deque_push_back(&tasks, task);
    }
    task = joins ? joined_range_make(&tasks) : NULL;
    while (tasks.count)
        place(job, deque_pop_back(&tasks), true);
    deque_free(&tasks, NULL);
    return task;
}

/* What is left of a range keeps its place. */
static void take_cancelled_from(struct job *job, struct deque *list, struct deque *taken)
{
    for (size_t left = list->count; left > 0; left--) {
        Wire__Task *rest = deque_pop_front(list);
        count_entry(&job->queue, rest, -1);
        while (rest) {
            const uint32_t spared = steering_count_spared(job, rest), count = MAX(spared, 1);
            Wire__Task *front = count < range_count(rest) ? range_split(rest, count) : rest;
            rest = front == rest ? NULL : rest;
            deque_push_back(spared ? list : taken, front);
            if (spared)
                count_entry(&job->queue, front, 1);
        }
    }
}

void task_queue_take_cancelled(struct job *job, struct deque *taken)
{
    size_t cursor = 0;
    for (struct ready_queue *queue; (queue = task_queue_next(&job->queue, &cursor));) {
        take_cancelled_from(job, &queue->tasks, taken);
        take_cancelled_from(job, &queue->constrained, taken);
    }
    take_cancelled_from(job, &job->queue.unsorted, taken);
    take_cancelled_from(job, &job->queue.held, taken);
    job_touch(job);
}

void task_queue_retried(struct job *job, const Wire__Loaded *loaded)
{
    for (size_t i = loaded->n_tasks; i-- > 0;)
        if (loaded->tasks[i]->id <= job->queue.last_loaded)
            place(job, proto_copy(loaded->tasks[i]), true);
}

void task_queue_take_constrained(struct ready_queue *queue, const Wire__Task *task)
{
    deque_remove(&queue->constrained, task);
    count_entry(&queue->job->queue, task, -1);
    job_touch(queue->job);
}

void task_queue_put_back(struct job *job, Wire__Task *task)
{
    assert(task->id <= job->queue.last_loaded || job->spec->graph);
    if (!joined_range_is(task)) {
        place(job, task, true);
        return;
    }
    struct deque singles = {0};
    joined_range_dissolve(task, &singles);
    while (singles.count)
        place(job, deque_pop_back(&singles), true);
    deque_free(&singles, NULL);
}

struct ready_queue *task_queue_next(const struct task_queue *queue, size_t *cursor)
{
    if (*cursor == 0) {
        *cursor = 1;
        struct ready_queue *plain = proto_borrow(&queue->plain);
        assert(plain);
        return plain;
    }
    size_t place = *cursor - 1;
    struct ready_queue *next = map_next(&queue->others, &place);
    *cursor = place + 1;
    return next;
}

static void clear(struct ready_queue *queue)
{
    struct task_classes *classes = &queue->job->coordinator->classes;
    assert(!queue->node.place);
    task_class_release(classes, queue->task_class);
    deque_free(&queue->tasks, proto_free);
    deque_free(&queue->constrained, proto_free);
}

static void ready_queue_free(void *pointer)
{
    clear(pointer);
    free(pointer);
}

void task_queue_prune(struct job *job)
{
    enum { KEPT_QUEUES = 16 }; /* since a class that has just run out is likely to come again */
    struct map *others = &job->queue.others;
    if (others->count <= KEPT_QUEUES + 2 * MIN(job->queue.count, JOB_WINDOW_CLASSES))
        return;
    struct map kept = {0};
    size_t cursor = 0;
    for (struct ready_queue *queue; (queue = map_next(others, &cursor));) {
        if (!is_empty(queue) || queue->node.place)
            map_put(&kept, queue->task_class->key, queue);
        else
            ready_queue_free(queue);
    }
    map_free(others, NULL);
    *others = kept;
}

bool task_queue_has_tasks(const struct task_queue *queue)
{
    return queue->count;
}

bool task_queue_has_unheld(const struct job *job)
{
    const struct task_queue *queue = &job->queue;
    /* Cancelled tasks leave the queue only after the reports. */
    return queue->last_held && may_pass_held(job) && !job->steering.must_sweep &&
           (queue->count > queue->held.count || queue->loading);
}

bool task_queue_is_dry(const struct task_queue *queue)
{
    return queue->loading && queue->count == queue->held.count;
}

bool task_queue_is_loaded(const struct task_queue *queue)
{
    return queue->last_loaded == queue->last_task && !queue->rewind_to;
}

size_t task_queue_check(const struct job *job)
{
    struct task_queue counted = {0};
    size_t cursor = 0;
    for (const struct ready_queue *queue; (queue = task_queue_next(&job->queue, &cursor));) {
        for (size_t i = 0; i < queue->tasks.count; i++)
            count_entry(&counted, deque_at(&queue->tasks, i), 1);
        for (size_t i = 0; i < queue->constrained.count; i++)
            count_entry(&counted, deque_at(&queue->constrained, i), 1);
        assert(!job->spec->together || !queue->constrained.count);
    }
    for (size_t i = 0; i < job->queue.unsorted.count; i++)
        count_entry(&counted, deque_at(&job->queue.unsorted, i), 1);
    for (size_t i = 0; i < job->queue.held.count; i++)
        count_entry(&counted, deque_at(&job->queue.held, i), 1);
    assert(counted.count == job->queue.count && counted.bytes == job->queue.bytes);
    assert(job->queue.last_loaded <= job->queue.last_task);
    return counted.count;
}

void task_queue_free(struct job *job)
{
    clear(&job->queue.plain);
    map_free(&job->queue.others, ready_queue_free);
    deque_free(&job->queue.unsorted, proto_free);
    deque_free(&job->queue.held, proto_free);
}
