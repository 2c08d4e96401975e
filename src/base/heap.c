#include "base/heap.h"

#include "base/alloc.h"

#include <assert.h>
#include <stdlib.h>

static struct heap_node *at(const struct heap *heap, size_t place)
{
    return heap->items[place - 1];
}

static void set(const struct heap *heap, size_t place, struct heap_node *node)
{
    heap->items[place - 1] = node;
    node->place = place;
}

/* Fills the hole with the node, or moves the hole to where the node belongs. */
static void settle(const struct heap *heap, size_t hole, struct heap_node *node)
{
    for (; hole > 1 && heap->is_before(node, at(heap, hole / 2)); hole /= 2)
        set(heap, hole, at(heap, hole / 2));
    for (size_t child; (child = 2 * hole) <= heap->count; hole = child) {
        child += child < heap->count && heap->is_before(at(heap, child + 1), at(heap, child));
        if (!heap->is_before(at(heap, child), node))
            break;
        set(heap, hole, at(heap, child));
    }
    set(heap, hole, node);
}

void *heap_first(const struct heap *heap)
{
    return heap->count ? at(heap, 1) : NULL;
}

void heap_put(struct heap *heap, void *item)
{
    struct heap_node *node = item;
    if (!node->place && heap->count == heap->capacity) {
        heap->capacity = 2 * heap->capacity + 4;
        heap->items = alloc_resize(heap->items, heap->capacity, sizeof(struct heap_node *));
    }
    settle(heap, node->place ? node->place : ++heap->count, node);
}

void heap_remove(struct heap *heap, void *item)
{
    struct heap_node *node = item;
    if (!node->place)
        return;
    assert(at(heap, node->place) == node);
    struct heap_node *last = at(heap, heap->count--);
    if (last != node)
        settle(heap, node->place, last);
    node->place = 0;
}

void *heap_find(const struct heap *heap, void *best, bool (*test)(const void *item, void *context),
                void *context)
{
    for (size_t place = 1; place;) {
        struct heap_node *node = place <= heap->count ? at(heap, place) : NULL;
        const bool better = node && (!best || heap->is_before(node, best));
        if (better && !test(node, context)) {
            place *= 2;
            continue;
        }
        best = better ? node : best;
        /* Nothing below is better, so on to the next branch. */
        while (place % 2)
            place /= 2;
        place += place > 0;
    }
    return best;
}

void heap_free(struct heap *heap)
{
    free(heap->items);
    *heap = (struct heap){.is_before = heap->is_before};
}
