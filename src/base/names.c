#include "base/names.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

static size_t place_of(const struct names *names, const char *name)
{
    size_t low = 0;
    for (size_t high = names->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(names->entries[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *names_get(const struct names *names, const char *name)
{
    const size_t place = place_of(names, name);
    return place < names->count && strcmp(names->entries[place].name, name) == 0
               ? names->entries[place].item
               : NULL;
}

void names_put(struct names *names, const char *name, void *item)
{
    const size_t place = place_of(names, name);
    names->entries = alloc_resize(names->entries, names->count + 1, sizeof *names->entries);
    struct names_entry *entry = &names->entries[place];
    memmove(entry + 1, entry, (names->count++ - place) * sizeof *entry);
    *entry = (struct names_entry){name, item};
}

void *names_take(struct names *names, const char *name)
{
    void *item = names_get(names, name);
    if (item) {
        const size_t place = place_of(names, name);
        struct names_entry *entry = &names->entries[place];
        memmove(entry, entry + 1, (--names->count - place) * sizeof *entry);
    }
    return item;
}

void names_free(struct names *names, void (*free_item)(void *))
{
    for (size_t i = 0; i < names->count; i++)
        free_item(names->entries[i].item);
    free(names->entries);
    *names = (struct names){0};
}
