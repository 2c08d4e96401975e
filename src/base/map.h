/* A hash table from 64-bit numbers to pointers that are not NULL. It does not own its values.
 * The order of a walk depends only on the calls that were made, so the core may use it and stay
 * deterministic. A zeroed map is empty and ready. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    void *value;
};

struct map {
    struct map_entry *entries;
    size_t capacity;
    size_t count;
};

void *map_get(const struct map *map, uint64_t key);
void map_put(struct map *map, uint64_t key, void *value);
/* Returns the value that it removed, or NULL. */
void *map_take(struct map *map, uint64_t key);
/* Walks the values of an unchanging map from *cursor = 0, until it gives NULL. */
void *map_next(const struct map *map, size_t *cursor);
/* Passes each value to free_value, unless that is NULL. */
void map_free(struct map *map, void (*free_value)(void *));
