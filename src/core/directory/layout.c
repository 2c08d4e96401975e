#include "core/directory/layout.h"

#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <math.h>
#include <stdlib.h>

enum { KNIT_MS = 300, KNIT_LINKS = 3, KNIT_MAX_ROUNDS = 5 };

/* At the extremes, a row or a column still has two members. */
void layout_shape(struct strategy *grid, size_t nodes, double ratio)
{
    const double most = fmax((double)nodes / 4, 1);
    strategy_init(grid, &(struct strategy_spec){STRATEGY_WEIGHTED_GRID, (uint32_t)nodes, 2,
                                                .weights = {1, fmin(fmax(ratio, 1 / most), most)}});
}

bool layout_adopt(struct layout *layout, const Wire__Layout *list, struct outbox *outbox)
{
    if (!list || !list->n_nodes || list->n_nodes > LAYOUT_MAX_NODES ||
        list->n_addresses != list->n_nodes || (layout->list && layout->list->epoch == list->epoch))
        return false;
    layout_free(layout);
    *layout = (struct layout){.list = proto_copy(list),
                              .set = alloc_zeroed(list->n_nodes, sizeof *layout->set),
                              .came_ms = outbox->now_ms};
    for (uint32_t i = 0; i < list->n_nodes; i++) {
        map_put(&layout->places, list->nodes[i], &layout->list->addresses[i]);
        if (list->nodes[i] == outbox->node)
            layout->home = i;
    }
    layout_shape(&layout->grid, list->n_nodes, list->ratio);
    return true;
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

uint32_t layout_pick(struct layout *layout, enum layout_party party, uint32_t further)
{
    /* A diagonal step changes both the row and the column. */
    const uint32_t place = layout->home + further * (layout->grid.sides[0] + 1);
    return strategy_set(&layout->grid, party, place % layout->grid.spec.nodes, layout->set);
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
    proto_free(layout->list);
    map_free(&layout->places, NULL);
    strategy_free(&layout->grid);
    free(layout->set);
}
