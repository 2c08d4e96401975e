#include "core/directory/name_counts.h"

#include "base/alloc.h"
#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

enum { SLACK = 4, MAX_COUNTS = 8192 };

#define NEGLIGIBLE 0.1

Wire__NameCount name_counts_key(const char *name)
{
    const char *colon = strchr(name, ':');
    Wire__NameCount count = WIRE__NAME_COUNT__INIT;
    count.key = hash_add(HASH_START, name, strlen(name));
    count.class_key = ~hash_add(HASH_START, name, colon ? (size_t)(colon - name) : 0);
    return count;
}

static void add_under(struct name_counts *counts, uint64_t key, const Wire__NameCount *more)
{
    Wire__NameCount *count = map_get(&counts->by_key, key);
    if (!count && counts->by_key.count >= MAX_COUNTS)
        return;
    if (!count) {
        map_put(&counts->by_key, key, count = alloc_zeroed(1, sizeof *count));
        wire__name_count__init(count);
        count->key = key;
        count->class_key = more->class_key;
    }
    count->posts += more->posts;
    count->queries += more->queries;
}

void name_counts_add(struct name_counts *counts, const Wire__NameCount *more, size_t most)
{
    if (counts->by_key.count >= SLACK * most)
        name_counts_trim(counts, most);
    add_under(counts, more->key, more);
}

void name_counts_add_to_class(struct name_counts *counts, const Wire__NameCount *more)
{
    add_under(counts, more->class_key, more);
}

static int busiest_first(const void *one, const void *other)
{
    const Wire__NameCount *a = *(Wire__NameCount *const *)one,
                          *b = *(Wire__NameCount *const *)other;
    const double lead = (a->posts + a->queries) - (b->posts + b->queries);
    return lead != 0 ? (lead < 0) - (lead > 0) : (a->key > b->key) - (a->key < b->key);
}

struct deque name_counts_list(const struct name_counts *counts)
{
    struct deque list = {0};
    size_t cursor = 0;
    for (Wire__NameCount *count; (count = map_next(&counts->by_key, &cursor));)
        deque_push_back(&list, count);
    deque_sort(&list, busiest_first);
    return list;
}

void name_counts_trim(struct name_counts *counts, size_t most)
{
    struct deque list = name_counts_list(counts);
    size_t names = 0;
    for (Wire__NameCount *count; (count = deque_pop_front(&list));)
        if (count->key != count->class_key && ++names > most) {
            map_take(&counts->by_key, count->key);
            name_counts_add_to_class(counts, count);
            free(count);
        }
    deque_free(&list, NULL);
}

void name_counts_fade(struct name_counts *counts, double factor)
{
    struct deque list = name_counts_list(counts);
    for (Wire__NameCount *count; (count = deque_pop_front(&list));) {
        count->posts *= factor;
        count->queries *= factor;
        if (count->posts + count->queries < NEGLIGIBLE)
            free(map_take(&counts->by_key, count->key));
    }
    deque_free(&list, NULL);
}

void name_counts_free(struct name_counts *counts)
{
    map_free(&counts->by_key, free);
    *counts = (struct name_counts){0};
}
