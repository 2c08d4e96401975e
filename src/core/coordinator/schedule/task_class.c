#include "core/coordinator/schedule/task_class.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/hash.h"
#include "core/coordinator/schedule/placement.h"
#include "wire/proto.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

bool ready_queue_is_before(const void *one, const void *other)
{
    const struct rank *left = &((const struct ready_queue *)one)->rank;
    const struct rank *right = &((const struct ready_queue *)other)->rank;
    if (left->priority != right->priority)
        return left->priority > right->priority;
    if (left->running != right->running)
        return left->running < right->running;
    if (left->loans != right->loans)
        return left->loans < right->loans;
    if (left->number != right->number)
        return left->number < right->number;
    if (left->shortness != right->shortness)
        return left->shortness < right->shortness;
    if (left->own_loans != right->own_loans)
        return left->own_loans < right->own_loans;
    return left->job != right->job ? left->job < right->job : left->task < right->task;
}

static bool is_class_before(const void *one, const void *other)
{
    return ready_queue_is_before(heap_first(&((const struct task_class *)one)->queues),
                                 heap_first(&((const struct task_class *)other)->queues));
}

void task_classes_init(struct task_classes *classes)
{
    classes->ready.is_before = is_class_before;
}

static uint64_t hash_text(const char *text)
{
    return hash_add(HASH_START, text, strlen(text));
}

/* A sum, since the order of the needs means nothing. */
static uint64_t key_of(struct needs needs)
{
    uint64_t key = needs.job->max_slots;
    size_t cursor = 0;
    for (const Wire__Amount *need; (need = needs_next(needs, &cursor));)
        key += hash_mix(hash_text(need->name) + need->amount);
    for (size_t i = 0; i < needs.job->n_abilities; i++)
        key += hash_text(needs.job->abilities[i]);
    return key;
}

bool task_class_matches(const struct task_class *task_class, struct needs needs)
{
    const Wire__Job *terms = task_class->terms;
    if (terms->max_slots != needs.job->max_slots || terms->n_abilities != needs.job->n_abilities)
        return false;
    for (size_t i = 0; i < terms->n_abilities; i++)
        if (strcmp(terms->abilities[i], needs.job->abilities[i]) != 0)
            return false;
    size_t cursor = 0, count = 0;
    for (const Wire__Amount *need; (need = needs_next(needs, &cursor)); count++)
        if (needs_amount(task_class_needs(task_class), need->name) != need->amount)
            return false;
    return count == terms->n_needs;
}

static Wire__Job *copy_terms(struct needs needs)
{
    struct buffer amounts = {0};
    size_t cursor = 0;
    for (const Wire__Amount *need; (need = needs_next(needs, &cursor));)
        buffer_add(&amounts, &need, sizeof(Wire__Amount *));
    Wire__Job terms = WIRE__JOB__INIT;
    terms.needs = (Wire__Amount **)(void *)amounts.data;
    terms.n_needs = amounts.size / sizeof(Wire__Amount *);
    terms.abilities = needs.job->abilities;
    terms.n_abilities = needs.job->n_abilities;
    terms.max_slots = needs.job->max_slots;
    Wire__Job *copy = proto_copy(&terms);
    buffer_free(&amounts);
    return copy;
}

struct task_class *task_class_acquire(struct task_classes *classes, struct needs needs)
{
    /* After a collision, one class may come to exist twice, which does no harm. */
    uint64_t key = key_of(needs);
    struct task_class *task_class;
    while ((task_class = map_get(&classes->by_key, key)) && !task_class_matches(task_class, needs))
        key++;
    if (!task_class) {
        task_class = alloc_zeroed(1, sizeof *task_class);
        *task_class = (struct task_class){
            .key = key, .terms = copy_terms(needs), .queues.is_before = ready_queue_is_before};
        map_put(&classes->by_key, key, task_class);
    }
    task_class->references++;
    return task_class;
}

void task_class_release(struct task_classes *classes, struct task_class *task_class)
{
    if (--task_class->references > 0)
        return;
    assert(!task_class->queues.count && !task_class->node.place);
    map_take(&classes->by_key, task_class->key);
    heap_free(&task_class->queues);
    proto_free(task_class->terms);
    free(task_class);
}

void task_class_place(struct task_classes *classes, struct ready_queue *queue,
                      const struct rank *rank)
{
    struct task_class *task_class = queue->task_class;
    if (!rank && !queue->node.place)
        return;
    if (rank) {
        queue->rank = *rank;
        heap_put(&task_class->queues, queue);
    } else {
        /* First, since the order of classes cannot compare one that has no queue. */
        heap_remove(&classes->ready, task_class);
        heap_remove(&task_class->queues, queue);
    }
    if (task_class->queues.count && !task_class->set_aside)
        heap_put(&classes->ready, task_class);
}

void task_class_set_aside(struct task_classes *classes, struct task_class *task_class)
{
    heap_remove(&classes->ready, task_class);
    task_class->set_aside = true;
    task_class->references++;
    deque_push_back(&classes->set_aside, task_class);
}

void task_classes_restore(struct task_classes *classes)
{
    for (struct task_class *task_class; (task_class = deque_pop_front(&classes->set_aside));) {
        task_class->set_aside = false;
        if (task_class->queues.count)
            heap_put(&classes->ready, task_class);
        task_class_release(classes, task_class);
    }
}

struct ready_queue *task_classes_find(const struct task_classes *classes,
                                      const struct member *member,
                                      bool (*test)(const void *queue, void *context), void *context)
{
    struct ready_queue *best = NULL;
    for (size_t i = 0; i < classes->ready.count; i++) {
        const struct task_class *task_class = (const struct task_class *)classes->ready.items[i];
        if ((!best || ready_queue_is_before(heap_first(&task_class->queues), best)) &&
            placement_fit(member, task_class->terms))
            best = heap_find(&task_class->queues, best, test, context);
    }
    return best;
}

void task_classes_free(struct task_classes *classes)
{
    assert(!classes->by_key.count);
    map_free(&classes->by_key, NULL);
    heap_free(&classes->ready);
    deque_free(&classes->set_aside, NULL);
}
