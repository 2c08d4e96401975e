/* A binary heap of items that each know their place in it, so that any one can be moved or removed
 * in logarithmic time. An item begins with a struct heap_node, and is in one heap at most. The heap
 * does not own its items. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct heap_node {
    size_t place; /* from 1; 0 if it is in no heap */
};

/* Zeroed but for is_before, it is empty and ready. */
struct heap {
    bool (*is_before)(const void *one, const void *other);
    struct heap_node **items; /* in no useful order, but for the first */
    size_t count;
    size_t capacity;
};

/* NULL if it is empty. */
void *heap_first(const struct heap *heap);
/* Adds the item, or moves it to where it now belongs. */
void heap_put(struct heap *heap, void *item);
/* Does nothing if the item is in no heap. */
void heap_remove(struct heap *heap, void *item);
/* Returns the first item that passes the test, if that comes before best; else best, which may be
 * NULL. It costs in proportion to the items that fail. */
void *heap_find(const struct heap *heap, void *best, bool (*test)(const void *item, void *context),
                void *context);
void heap_free(struct heap *heap);
