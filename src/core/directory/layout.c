#include "core/directory/layout.h"

#include "core/directory/shapes.h"
#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <math.h>
#include <stdlib.h>

enum { KNIT_MS = 300, KNIT_LINKS = 3, KNIT_MAX_ROUNDS = 5 };
/* More than two pile up only if coordinators keep restarting in the middle of a change. */
enum { MAX_UNSETTLED = 8 };
enum { IN_FORMER = 1, IN_NEWEST = 2 };

bool layout_accepts(const struct layout *layout, const Wire__Directory *word)
{
    const Wire__Layout *list = word->layout;
    const Wire__Shapes *shapes = word->shapes;
    if (!shapes || shapes->n_keys > SHAPES_MAX || shapes->n_ratios != shapes->n_keys)
        return false;
    if (!list)
        return layout->list && layout->list->epoch == word->epoch;
    return list->n_nodes && list->n_nodes <= LAYOUT_MAX_NODES && list->n_addresses == list->n_nodes;
}

static void free_members(struct layout *layout)
{
    proto_free(layout->list);
    map_free(&layout->places, NULL);
    free(layout->set);
    free(layout->scratch);
    free(layout->marks);
}

bool layout_adopt(struct layout *layout, const Wire__Layout *list, struct outbox *outbox)
{
    if (!list || (layout->list && layout->list->epoch == list->epoch))
        return false;
    free_members(layout);
    *layout = (struct layout){.list = proto_copy(list),
                              .shapes = layout->shapes,
                              .set = alloc_zeroed(list->n_nodes, sizeof *layout->set),
                              .scratch = alloc_zeroed(list->n_nodes, sizeof *layout->scratch),
                              .marks = alloc_zeroed(list->n_nodes, sizeof *layout->marks),
                              .came_ms = outbox->now_ms};
    for (uint32_t i = 0; i < list->n_nodes; i++) {
        map_put(&layout->places, list->nodes[i], &layout->list->addresses[i]);
        if (list->nodes[i] == outbox->node)
            layout->home = i;
    }
    return true;
}

uint64_t layout_version(const struct layout *layout)
{
    return ((const Wire__Shapes *)deque_at(&layout->shapes, layout->shapes.count - 1))->version;
}

bool layout_add_shapes(struct layout *layout, const Wire__Shapes *shapes)
{
    if (layout->shapes.count && layout_version(layout) == shapes->version)
        return false;
    if (layout->shapes.count == MAX_UNSETTLED)
        proto_free(deque_pop_front(&layout->shapes));
    deque_push_back(&layout->shapes, proto_copy(shapes));
    return true;
}

void layout_settle(struct layout *layout)
{
    while (layout->shapes.count > 1)
        proto_free(deque_pop_front(&layout->shapes));
}

bool layout_has(const struct layout *layout, uint64_t node)
{
    return node == COORDINATOR_NODE || map_get(&layout->places, node);
}

const char *layout_address(const struct layout *layout, uint64_t node)
{
    char *const *address = map_get(&layout->places, node);
    return address ? *address : "";
}

uint32_t layout_pick(struct layout *layout, enum layout_set which, const char *name,
                     uint32_t further)
{
    const Wire__NameCount keys = name_counts_key(name);
    uint32_t marked = 0, size = 0;
    for (size_t age = 0; age < layout->shapes.count; age++) {
        struct strategy grid;
        shapes_grid_of(deque_at(&layout->shapes, age), &keys, layout->list->n_nodes, &grid);
        /* A diagonal step changes both the row and the column. */
        const uint32_t place = (layout->home + further * (grid.sides[0] + 1)) % grid.spec.nodes;
        const uint32_t count = strategy_set(&grid, which == LAYOUT_COLUMN, place, layout->scratch);
        strategy_free(&grid);
        for (const uint32_t *member = layout->scratch; member < layout->scratch + count; member++) {
            if (!layout->marks[*member])
                layout->set[marked++] = *member;
            layout->marks[*member] |= age + 1 < layout->shapes.count ? IN_FORMER : IN_NEWEST;
        }
    }
    const int only = which == LAYOUT_ROW_GAINED ? IN_NEWEST
                     : which == LAYOUT_ROW_LOST ? IN_FORMER
                                                : 0;
    for (uint32_t i = 0; i < marked; i++) {
        const uint32_t member = layout->set[i];
        if (!only || layout->marks[member] == only)
            layout->set[size++] = member;
        layout->marks[member] = 0;
    }
    return size;
}

uint64_t layout_picked(const struct layout *layout, uint32_t index)
{
    return layout->list->nodes[layout->set[index]];
}

static void dial_from(const struct layout *layout, struct outbox *outbox, size_t first)
{
    const Wire__Layout *list = layout->list;
    for (size_t i = 0; i < list->n_nodes; i++) {
        const size_t place = (first + i) % list->n_nodes;
        if (list->nodes[place] == outbox->node || !list->addresses[place][0])
            continue;
        if (!map_get(&outbox->overlay->neighbours, list->nodes[place]))
            outbox_emit(outbox,
                        &(struct effect){EFFECT_DIAL, .dial = {.peer = list->nodes[place],
                                                               .address = list->addresses[place]}});
        return;
    }
}

/* The next two keep the pool whole, and one far ahead keeps its paths short. A node that is left
 * with few links tries further on. */
void layout_dial_peers(struct layout *layout, struct outbox *outbox)
{
    if (!layout->list || outbox->overlay->root == COORDINATOR_NODE) {
        layout->dial_ms = layout->dial_count = 0;
        return;
    }
    if (!layout->dial_ms)
        layout->dial_ms = outbox->now_ms + KNIT_MS;
    if (layout->dial_count == KNIT_MAX_ROUNDS ||
        (layout->dial_count && outbox->overlay->neighbours.count >= KNIT_LINKS) ||
        !outbox_is_due(outbox, layout->dial_ms))
        return;
    const size_t first = layout->home + 2 * (size_t)layout->dial_count++;
    dial_from(layout, outbox, first + 1);
    dial_from(layout, outbox, first + 2);
    dial_from(layout, outbox, first + 2 + (size_t)sqrt((double)layout->list->n_nodes));
    layout->dial_ms = outbox->now_ms + ((uint64_t)KNIT_MS << layout->dial_count);
    outbox_is_due(outbox, layout->dial_ms);
}

void layout_free(struct layout *layout)
{
    free_members(layout);
    deque_free(&layout->shapes, proto_free);
}
