#include "workflow/name_table.h"

#include <string.h>
#include <xxhash.h>

static struct name_key *search(struct name_key *key, const char *name, size_t size)
{
    while (key && (strncmp(key->name, name, size) != 0 || key->name[size]))
        key = key->next;
    return key;
}

void *name_table_find(const struct name_table *table, const char *name, size_t size)
{
    return search(map_get(&table->map, XXH3_64bits(name, size)), name, size);
}

void *name_table_enter(struct name_table *table, const char *name, size_t size, size_t item_bytes)
{
    const uint64_t hash = XXH3_64bits(name, size);
    struct name_key *first = map_get(&table->map, hash), *key = search(first, name, size);
    if (key)
        return key;
    key = memset(arena_allocate(&table->arena, item_bytes + size + 1), 0, item_bytes + size + 1);
    *key = (struct name_key){memcpy((char *)key + item_bytes, name, size), first};
    map_put(&table->map, hash, key);
    return key;
}

void name_table_free(struct name_table *table)
{
    map_free(&table->map, NULL);
    arena_free(&table->arena);
}
