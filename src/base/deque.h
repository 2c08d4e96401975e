/* A double-ended queue of pointers, which also serves every layer as its growing list. It does
 * not own its items. A zeroed deque is empty and ready. */
#pragma once

#include <stddef.h>

struct deque {
    void **items;
    size_t capacity;
    size_t head;
    size_t count;
};

void deque_push_back(struct deque *deque, void *item);
void deque_push_front(struct deque *deque, void *item);
/* Both give NULL when it is empty. */
void *deque_pop_front(struct deque *deque);
void *deque_pop_back(struct deque *deque);
void *deque_at(const struct deque *deque, size_t index);
void deque_set(struct deque *deque, size_t index, void *item);
/* The items before that index make way, so it is quick near the front. */
void deque_insert(struct deque *deque, size_t index, void *item);
/* Removes the first such item, keeping the order. It is quick near the front. */
void deque_remove(struct deque *deque, const void *item);
/* The comparison gets pointers to two items, as from qsort(). */
void deque_sort(struct deque *deque, int (*compare)(const void *one, const void *other));
/* Passes each item to free_item, unless that is NULL. */
void deque_free(struct deque *deque, void (*free_item)(void *));
