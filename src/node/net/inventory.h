/* Has workers drop the files of removed jobs. A worker caches a file only while the coordinator
 * stores it, or while it is pinned there.
 *
 * After a sweep, the coordinator tells the workers what it has removed. One that was away has
 * missed that, so the coordinator asks each worker that comes within reach what it holds, and
 * answers in the same way. A worker that cannot drop a file yet, since it is pinned, asks about it
 * again later. Files are named by a part of their hash, which is not enough to fetch one by. */
#pragma once

#include "node/node.h"

struct inventory;

/* For a node with a store and peers. */
NEVER_NULL struct inventory *inventory_new(struct node *node);
void inventory_receive(struct inventory *inventory, uint64_t from, const Wire__Inventory *message);
/* It sends nothing any more. */
void inventory_stop(struct inventory *inventory);
/* After loop_close(). */
void inventory_free(struct inventory *inventory);

/* These are the coordinator's. */
void inventory_ask(struct node *node, uint64_t member);
/* The keys are as from store_key(), one after another. */
void inventory_announce(struct node *node, const struct buffer *removed_keys);
