/* Orders a pool's nodes as the tree that their parents make, and draws its branches, for the
 * lists of nodes. It copes with parents that are missing or form a ring. */
#pragma once

#include "base/deque.h"
#include "wire/query.pb-c.h"

/* branches is the text that goes before the node's name. */
typedef void outline_row(void *context, const Wire__NodeView *node, const char *branches);

/* Calls row once for each of the views, a parent before its children. */
void outline_walk(const struct deque *views, outline_row *row, void *context);
