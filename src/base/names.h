/* A table from names to pointers, kept as an array in the order of the names, for small sets
 * that are also listed. It owns neither names nor items. A zeroed table is empty and ready. */
#pragma once

#include <stddef.h>

struct names_entry {
    const char *name; /* the item's own */
    void *item;
};

struct names {
    struct names_entry *entries;
    size_t count;
};

void *names_get(const struct names *names, const char *name);
/* The name must be new. */
void names_put(struct names *names, const char *name, void *item);
/* Returns the item that it removed, or NULL. */
void *names_take(struct names *names, const char *name);
void names_free(struct names *names, void (*free_item)(void *));
