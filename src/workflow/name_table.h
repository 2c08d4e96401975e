/* A hash table from names to items that are never removed, for the millions of files that a
 * workflow may have. An item's first member is its key. A zeroed table is empty and ready, and must
 * not be moved once it has been used. */
#pragma once

#include "base/arena.h"
#include "base/map.h"

struct name_key {
    const char *name;
    struct name_key *next; /* whose name has the same hash */
};

struct name_table {
    struct map map;
    struct arena arena; /* has the items and their names */
};

/* The name has size bytes, and need not end there. NULL if it is not in the table. */
void *name_table_find(const struct name_table *table, const char *name, size_t size);
/* Finds the item, or adds a zeroed one of item_bytes. */
NEVER_NULL void *name_table_enter(struct name_table *table, const char *name, size_t size,
                                  size_t item_bytes);
void name_table_free(struct name_table *table);
