#include "base/deque.h"

#include "base/alloc.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void **place(const struct deque *deque, size_t index)
{
    return &deque->items[(deque->head + index) & (deque->capacity - 1)];
}

static void make_room(struct deque *deque)
{
    if (deque->count < deque->capacity)
        return;
    const size_t capacity = deque->capacity ? deque->capacity * 2 : 8;
    void **items = alloc_zeroed(capacity, sizeof *items);
    for (size_t i = 0; i < deque->count; i++)
        items[i] = *place(deque, i);
    free(deque->items);
    *deque = (struct deque){.items = items, .capacity = capacity, .count = deque->count};
}

void deque_push_back(struct deque *deque, void *item)
{
    make_room(deque);
    *place(deque, deque->count++) = item;
}

void deque_push_front(struct deque *deque, void *item)
{
    make_room(deque);
    deque->head--;
    deque->count++;
    *place(deque, 0) = item;
}

void *deque_pop_front(struct deque *deque)
{
    if (deque->count == 0)
        return NULL;
    void *item = *place(deque, 0);
    deque->head++;
    deque->count--;
    return item;
}

void *deque_pop_back(struct deque *deque)
{
    return deque->count ? *place(deque, --deque->count) : NULL;
}

void *deque_at(const struct deque *deque, size_t index)
{
    assert(index < deque->count);
    return *place(deque, index);
}

void deque_set(struct deque *deque, size_t index, void *item)
{
    assert(index < deque->count);
    *place(deque, index) = item;
}

void deque_insert(struct deque *deque, size_t index, void *item)
{
    assert(index <= deque->count);
    deque_push_front(deque, NULL);
    for (size_t i = 0; i < index; i++)
        *place(deque, i) = *place(deque, i + 1);
    *place(deque, index) = item;
}

void deque_remove(struct deque *deque, const void *item)
{
    size_t index = 0;
    while (index < deque->count && *place(deque, index) != item)
        index++;
    if (index == deque->count)
        return;
    for (; index > 0; index--)
        *place(deque, index) = *place(deque, index - 1);
    deque_pop_front(deque);
}

void deque_sort(struct deque *deque, int (*compare)(const void *one, const void *other))
{
    if (deque->count < 2)
        return;
    deque->head &= deque->capacity - 1;
    if (deque->head + deque->count > deque->capacity) {
        /* The order is about to change, so the part at the end may simply follow the other. */
        const size_t at_end = deque->capacity - deque->head;
        memmove(deque->items + deque->count - at_end, deque->items + deque->head,
                at_end * sizeof *deque->items);
        deque->head = 0;
    }
    qsort(deque->items + deque->head, deque->count, sizeof *deque->items, compare);
}

void deque_free(struct deque *deque, void (*free_item)(void *))
{
    for (size_t i = 0; free_item && i < deque->count; i++)
        free_item(*place(deque, i));
    free(deque->items);
    *deque = (struct deque){0};
}
