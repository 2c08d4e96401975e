/* The members of the pool as a node last heard of them, and the grid that they form. The
 * directory asks it for a node's row, column or address. The coordinator is in the grid only if
 * it is alone. A zeroed layout is one that has not come yet. */
#pragma once

#include "base/map.h"
#include "core/outbox.h"
#include "core/quorum/strategy.h"

enum { LAYOUT_MAX_NODES = 16384 };
enum layout_party { LAYOUT_ROW, LAYOUT_COLUMN };

struct layout {
    Wire__Layout *list;
    struct map places; /* by node, pointers into the list */
    struct strategy grid;
    uint32_t *set;
    uint32_t home;
    uint64_t came_ms;
    uint64_t dial_ms; /* 0 while the coordinator is in reach */
    uint32_t dial_count;
};

void layout_shape(struct strategy *grid, size_t nodes, double ratio);
/* False if it is malformed, or known. */
bool layout_adopt(struct layout *layout, const Wire__Layout *list, struct outbox *outbox);
bool layout_has(const struct layout *layout, uint64_t node);
/* Empty if it is unknown, or does not listen. */
NEVER_NULL const char *layout_address(const struct layout *layout, uint64_t node);
/* Picks this node's row or column, or one so many further on, and returns its size. */
uint32_t layout_pick(struct layout *layout, enum layout_party party, uint32_t further);
uint64_t layout_picked(const struct layout *layout, uint32_t index);
/* While the coordinator is away, dials a few members, so that a star does not fall apart. */
void layout_dial_peers(struct layout *layout, struct outbox *outbox);
void layout_free(struct layout *layout);
