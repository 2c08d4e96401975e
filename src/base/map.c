#include "base/map.h"

#include "base/alloc.h"

#include <assert.h>
#include <stdlib.h>

static size_t home_of(const struct map *map, uint64_t key)
{
    /* The golden ratio spreads consecutive keys evenly. */
    return (size_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & (map->capacity - 1);
}

static struct map_entry *find(const struct map *map, uint64_t key)
{
    size_t index = home_of(map, key);
    while (map->entries[index].value && map->entries[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->entries[index];
}

static void grow(struct map *map)
{
    const struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 8;
    map->entries = alloc_zeroed(map->capacity, sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value)
            *find(map, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? find(map, key)->value : NULL;
}

void map_put(struct map *map, uint64_t key, void *value)
{
    assert(value);
    if (map->count * 2 >= map->capacity)
        grow(map);
    struct map_entry *entry = find(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
}

void *map_take(struct map *map, uint64_t key)
{
    void *value = map_get(map, key);
    if (!value)
        return NULL;
    /* Later entries of the same run move back, so that no search stops at the hole. */
    const size_t mask = map->capacity - 1;
    size_t hole = (size_t)(find(map, key) - map->entries);
    for (size_t next = (hole + 1) & mask; map->entries[next].value; next = (next + 1) & mask) {
        const size_t home = home_of(map, map->entries[next].key);
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->entries[hole] = map->entries[next];
            hole = next;
        }
    }
    map->entries[hole].value = NULL;
    map->count--;
    return value;
}

void *map_next(const struct map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        void *value = map->entries[(*cursor)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void map_free(struct map *map, void (*free_value)(void *))
{
    size_t cursor = 0;
    for (void *value; free_value && (value = map_next(map, &cursor));)
        free_value(value);
    free(map->entries);
    *map = (struct map){0};
}
