/* Which grid each name uses. A table of shapes gives some names and classes a ratio of their own.
 * A name without one takes its class's, and failing that the square grid. The coordinator chooses
 * the table from the counts of posts and queries, and every node reads it. */
#pragma once

#include "core/directory/name_counts.h"
#include "core/quorum/strategy.h"

enum { SHAPES_MAX_NAMES = 64, SHAPES_MAX = SHAPES_MAX_NAMES + 8 /* with classes */ };

/* Its first party posts, and its second queries. */
void shapes_grid_of(const Wire__Shapes *shapes, const Wire__NameCount *name, size_t nodes,
                    struct strategy *grid);
/* A table without a version, for the caller to free; or NULL if no change would pay. */
Wire__Shapes *shapes_choose(const Wire__Shapes *present, const struct name_counts *counts,
                            size_t nodes);
