/* The members of the pool as a node last heard of them, and the grids that they form. The
 * directory asks it for a name's row or column, or a node's address. The coordinator is in the grid
 * only if it is alone. A zeroed layout is one that has not come yet.
 *
 * Until new shapes are settled a node keeps the former ones too, and its row or column is the union
 * of what each gives. The coordinator settles them only when every member has posted by them. So
 * any two members share some shapes, and a query meets a post in that grid. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "core/outbox.h"

enum { LAYOUT_MAX_NODES = 16384 };

enum layout_set {
    LAYOUT_ROW,
    LAYOUT_COLUMN,
    LAYOUT_ROW_GAINED, /* in the row by the newest shapes alone */
    LAYOUT_ROW_LOST,   /* by former ones alone */
};

struct layout {
    Wire__Layout *list;
    struct map places;   /* by node, pointers into the list */
    struct deque shapes; /* the oldest first; there are some whenever there is a list */
    uint32_t *set, *scratch;
    uint8_t *marks; /* by place; zero between picks */
    uint32_t home;
    uint64_t came_ms;
    uint64_t dial_ms; /* 0 while the coordinator is in reach */
    uint32_t dial_count;
};

/* Whether a LAYOUT is well formed, and has a list or belongs to the one that is known. */
bool layout_accepts(const struct layout *layout, const Wire__Directory *word);
/* Both take a part of such a word, and give false if it is known or absent. */
bool layout_adopt(struct layout *layout, const Wire__Layout *list, struct outbox *outbox);
bool layout_add_shapes(struct layout *layout, const Wire__Shapes *shapes);
/* Forgets all shapes but the newest. */
void layout_settle(struct layout *layout);
/* Of the newest shapes. */
uint64_t layout_version(const struct layout *layout);
bool layout_has(const struct layout *layout, uint64_t node);
/* Empty if it is unknown, or does not listen. */
NEVER_NULL const char *layout_address(const struct layout *layout, uint64_t node);
/* Picks this node's set for the name, or one so many further on, and returns its size. */
uint32_t layout_pick(struct layout *layout, enum layout_set which, const char *name,
                     uint32_t further);
uint64_t layout_picked(const struct layout *layout, uint32_t index);
/* While the coordinator is away, dials a few members, so that a star does not fall apart. */
void layout_dial_peers(struct layout *layout, struct outbox *outbox);
void layout_free(struct layout *layout);
