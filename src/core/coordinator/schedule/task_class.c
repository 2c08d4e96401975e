#include "core/coordinator/schedule/task_class.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/hash.h"
#include "core/coordinator/schedule/placement.h"
#include "core/coordinator/schedule/share.h"
#include "wire/ability.h"
#include "wire/amount.h"
#include "wire/proto.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

bool rank_outranks(const struct rank *one, const struct rank *other)
{
    if (one->pool_priority != other->pool_priority)
        return one->pool_priority > other->pool_priority;
    return one->share == other->share && one->priority > other->priority;
}

bool ready_queue_is_before(const void *one, const void *other)
{
    const struct rank *left = &((const struct ready_queue *)one)->rank;
    const struct rank *right = &((const struct ready_queue *)other)->rank;
    if (left->pool_priority != right->pool_priority)
        return left->pool_priority > right->pool_priority;
    if (left->share != right->share)
        return share_is_before(left->share, right->share);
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

bool task_class_is_before(const void *one, const void *other)
{
    return ready_queue_is_before(heap_first(&((const struct task_class *)one)->queues),
                                 heap_first(&((const struct task_class *)other)->queues));
}

static uint64_t hash_text(const char *text)
{
    return hash_add(HASH_START, text, strlen(text));
}

/* A sum, since the order of the needs means nothing. */
static uint64_t family_of(struct needs needs)
{
    uint64_t key = needs.job->max_slots + (needs.job->confined ? hash_text(ABILITY_SANDBOX) : 0);
    key += needs.job->owner[0] ? hash_text(needs.job->owner) : 0;
    size_t cursor = 0;
    for (const Wire__Amount *need; (need = needs_next(needs, &cursor));)
        if (strcmp(need->name, AMOUNT_MEMORY) != 0)
            key += hash_mix(hash_text(need->name) + need->amount);
    for (size_t i = 0; i < needs.job->n_abilities; i++)
        key += hash_text(needs.job->abilities[i]);
    return key;
}

bool task_class_matches(const struct task_class *task_class, struct needs needs)
{
    const Wire__Job *terms = task_class->terms;
    if (terms->max_slots != needs.job->max_slots || terms->n_abilities != needs.job->n_abilities ||
        terms->confined != needs.job->confined || strcmp(terms->owner, needs.job->owner) != 0)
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
    terms.confined = needs.job->confined;
    terms.max_slots = needs.job->max_slots;
    terms.owner = needs.job->owner;
    Wire__Job *copy = proto_copy(&terms);
    buffer_free(&amounts);
    return copy;
}

struct task_class *task_class_acquire(struct task_classes *classes, struct needs needs)
{
    /* After a collision, one class may come to exist twice, which does no harm. */
    const struct class_index_node index = {.family = family_of(needs),
                                           .memory = needs_amount(needs, AMOUNT_MEMORY)};
    uint64_t key = index.family + hash_mix(index.memory);
    struct task_class *task_class;
    while ((task_class = map_get(&classes->by_key, key)) && !task_class_matches(task_class, needs))
        key++;
    if (!task_class) {
        task_class = alloc_zeroed(1, sizeof *task_class);
        *task_class = (struct task_class){.key = key,
                                          .terms = copy_terms(needs),
                                          .queues.is_before = ready_queue_is_before,
                                          .index = index};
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

static void unpark(const struct task_classes *classes, struct task_class *task_class)
{
    if (task_class->state != TASK_CLASS_PARKED)
        return;
    task_class->state = TASK_CLASS_AWAKE;
    task_class->next_vacancy = MAX(task_class->next_vacancy, classes->next_vacancy);
}

static bool has_rank(const struct ready_queue *queue, const struct rank *rank)
{
    const struct ready_queue other = {.rank = *rank};
    return !ready_queue_is_before(queue, &other) && !ready_queue_is_before(&other, queue);
}

void task_class_place(struct task_classes *classes, struct ready_queue *queue,
                      const struct rank *rank)
{
    struct task_class *task_class = queue->task_class;
    if (rank ? queue->node.place && has_rank(queue, rank) : !queue->node.place)
        return;
    const bool was_first = heap_first(&task_class->queues) == queue;
    if (!rank && task_class->queues.count == 1) {
        /* First, since the order of classes cannot compare one that has no queue. */
        heap_remove(&task_class->order->awake, task_class);
        class_index_remove(&task_class->order->index, task_class);
        unpark(classes, task_class);
    }
    if (rank) {
        queue->rank = *rank;
        task_class->order = &rank->share->classes;
        heap_put(&task_class->queues, queue);
    } else {
        heap_remove(&task_class->queues, queue);
    }
    const struct ready_queue *first = heap_first(&task_class->queues);
    if (!first || (first != queue && !was_first))
        return;
    class_index_put(&task_class->order->index, task_class);
    if (first->rank.priority > task_class->priority) {
        /* It may now outrank a reservation that it has passed by. */
        unpark(classes, task_class);
        task_class->next_vacancy = 0;
    }
    task_class->priority = first->rank.priority;
    if (task_class->state == TASK_CLASS_AWAKE)
        heap_put(&task_class->order->awake, task_class);
}

void task_class_set_aside(struct task_classes *classes, struct task_class *task_class)
{
    heap_remove(&task_class->order->awake, task_class);
    task_class->state = TASK_CLASS_SET_ASIDE;
    task_class->references++;
    deque_push_back(&classes->set_aside, task_class);
}

void task_classes_restore(struct task_classes *classes)
{
    for (struct task_class *task_class; (task_class = deque_pop_front(&classes->set_aside));) {
        task_class->state = TASK_CLASS_AWAKE;
        if (task_class->queues.count)
            heap_put(&task_class->order->awake, task_class);
        task_class_release(classes, task_class);
    }
}

void task_class_park(struct task_class *task_class)
{
    heap_remove(&task_class->order->awake, task_class);
    task_class->state = TASK_CLASS_PARKED;
}

void task_class_wake(struct task_classes *classes, struct task_class *task_class)
{
    assert(task_class->state == TASK_CLASS_PARKED);
    unpark(classes, task_class);
    heap_put(&task_class->order->awake, task_class);
}

struct queue_search {
    const struct member *member;
    bool (*test)(const void *queue, void *context);
    void *context;
};

static bool fits_member(const struct task_class *task_class, void *context)
{
    return placement_fit(((const struct queue_search *)context)->member, task_class->terms);
}

static struct ready_queue *choose_by_test(const struct task_class *task_class,
                                          struct ready_queue *best, void *context)
{
    const struct queue_search *search = context;
    return heap_find(&task_class->queues, best, search->test, search->context);
}

struct ready_queue *class_order_find(const struct class_order *order, const struct member *member,
                                     bool (*test)(const void *queue, void *context), void *context)
{
    const struct class_search search = {fits_member, choose_by_test,
                                        &(struct queue_search){member, test, context}, NULL};
    return class_index_find(&order->index, &search, NULL);
}

void task_classes_free(struct task_classes *classes)
{
    assert(!classes->by_key.count);
    map_free(&classes->by_key, NULL);
    deque_free(&classes->set_aside, NULL);
}

void class_order_free(struct class_order *order)
{
    class_index_free(&order->index);
    heap_free(&order->awake);
}
