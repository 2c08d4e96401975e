#include "core/directory/lookup.h"

#include "core/directory/directory.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    ROUND_MS = 1000,
    STRAGGLER_MS = 200, /* for the rest of a column, once something is found */
    SETTLE_MS = 300,    /* after a new layout, while posts are on their way to their new rows */
};

struct lookup {
    uint64_t id;
    Wire__Directory__Kind kind;
    char *name;
    directory_found *found;
    void *context;
    struct map notices; /* by node */
    uint32_t round;     /* from 1 */
    uint32_t awaited;
    bool early; /* this round began before the layout had settled */
    uint64_t due_ms, deadline_ms;
};

static struct lookup *begin(struct directory *directory, struct lookup wanted, const char *name)
{
    struct lookup *lookup = alloc_zeroed(1, sizeof *lookup);
    *lookup = wanted;
    lookup->id = ++directory->last_lookup;
    lookup->name = alloc_string(name);
    deque_push_back(&directory->lookups, lookup);
    outbox_is_due(directory->outbox, directory->outbox->now_ms + 1);
    return lookup;
}

struct lookup *directory_query(struct directory *directory, const char *name,
                               directory_found *found, void *context)
{
    directory_count(directory, name, 0, 1);
    return begin(directory,
                 (struct lookup){0, WIRE__DIRECTORY__KIND__QUERY, .found = found, context}, name);
}

struct lookup *directory_queue(struct directory *directory, const char *name,
                               directory_found *found, void *context)
{
    return begin(directory,
                 (struct lookup){0, WIRE__DIRECTORY__KIND__QUEUE, .found = found, context}, name);
}

void lookup_free(void *pointer)
{
    struct lookup *lookup = pointer;
    map_free(&lookup->notices, proto_free);
    free(lookup->name);
    free(lookup);
}

void directory_cancel(struct directory *directory, struct lookup *lookup)
{
    if (!lookup)
        return;
    deque_remove(&directory->lookups, lookup);
    lookup_free(lookup);
}

static void take_answer(struct lookup *lookup, const Wire__Directory *answer, uint64_t now_ms)
{
    for (size_t i = 0; i < answer->n_notices && lookup->notices.count < DIRECTORY_MAX_FOUND; i++) {
        const Wire__Notice *notice = answer->notices[i];
        const Wire__Notice *known = map_get(&lookup->notices, notice->node);
        if (notice->value.len > DIRECTORY_MAX_VALUE_BYTES ||
            (known && known->age_ms <= notice->age_ms))
            continue;
        proto_free(map_take(&lookup->notices, notice->node));
        map_put(&lookup->notices, notice->node, proto_copy(notice));
        lookup->due_ms = MIN(lookup->due_ms, now_ms + STRAGGLER_MS);
    }
    if (answer->round == lookup->round && lookup->awaited)
        lookup->awaited--;
}

void lookup_hear(struct directory *directory, const Wire__Directory *answer)
{
    for (size_t i = 0; i < directory->lookups.count; i++) {
        struct lookup *lookup = deque_at(&directory->lookups, i);
        if (lookup->id == answer->lookup) {
            take_answer(lookup, answer, directory->outbox->now_ms);
            return;
        }
    }
}

static void ask(struct directory *directory, struct lookup *lookup)
{
    struct layout *layout = &directory->layout;
    const uint64_t now_ms = directory->outbox->now_ms;
    const bool queues = lookup->kind == WIRE__DIRECTORY__KIND__QUEUE;
    lookup->awaited = queues ? 1 : layout_pick(layout, LAYOUT_COLUMN, lookup->name, lookup->round);
    lookup->early = !queues && now_ms < layout->came_ms + SETTLE_MS;
    lookup->due_ms = queues ? NEVER : now_ms + ROUND_MS;
    Wire__Directory query = WIRE__DIRECTORY__INIT;
    query.kind = lookup->kind;
    query.name = lookup->name;
    query.lookup = lookup->id;
    query.round = ++lookup->round;
    for (uint32_t i = 0; i < lookup->awaited; i++)
        directory_send(directory, queues ? COORDINATOR_NODE : layout_picked(layout, i), &query);
}

/* True when it is over. */
static bool proceed(struct directory *directory, struct lookup *lookup)
{
    struct outbox *outbox = directory->outbox;
    if (!lookup->deadline_ms)
        lookup->deadline_ms = outbox->now_ms + DIRECTORY_PATIENCE_MS;
    if (outbox_is_due(outbox, lookup->deadline_ms))
        return true;
    if (!directory->layout.list)
        return false;
    if (lookup->round && !lookup->awaited) {
        if (lookup->notices.count || !lookup->early)
            return true;
        lookup->early = false;
        lookup->awaited = 1; /* nobody, so that another round follows */
        lookup->due_ms = directory->layout.came_ms + SETTLE_MS;
    }
    if (!outbox_is_due(outbox, lookup->due_ms))
        return false;
    if (lookup->notices.count)
        return true;
    ask(directory, lookup);
    return outbox_is_due(outbox, lookup->due_ms);
}

static int newest_first(const void *one, const void *other)
{
    const Wire__Notice *a = *(Wire__Notice *const *)one, *b = *(Wire__Notice *const *)other;
    return (a->age_ms > b->age_ms) - (a->age_ms < b->age_ms);
}

static void conclude(struct lookup *lookup)
{
    Wire__Notice **notices = alloc_zeroed(lookup->notices.count + 1, sizeof(Wire__Notice *));
    size_t count = 0, cursor = 0;
    while ((notices[count] = map_next(&lookup->notices, &cursor)))
        count++;
    qsort(notices, count, sizeof(Wire__Notice *), newest_first);
    lookup->found(lookup->context, notices, count);
    free(notices);
    lookup_free(lookup);
}

/* A callback may cancel other lookups, so they go round the queue instead of being indexed. */
void lookup_advance_all(struct directory *directory)
{
    struct deque *lookups = &directory->lookups;
    for (size_t left = lookups->count; left > 0 && lookups->count; left--) {
        struct lookup *lookup = deque_pop_front(lookups);
        if (proceed(directory, lookup))
            conclude(lookup);
        else
            deque_push_back(lookups, lookup);
    }
}
