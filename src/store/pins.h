/* Pins and unpins all the blobs of a result or a task at once, for the drivers and the client. A
 * pinned blob is neither evicted nor swept. Pins are counted, so each hold needs one release. In
 * a node, the core decides when (core/coordinator/retention.h). */
#pragma once

#include "store/store.h"
#include "wire/task.pb-c.h"

/* False, and nothing is pinned, unless the store has them all. */
bool pins_take(struct store *store, const Wire__Result *result);
/* Pins them whether or not they are present. */
void pins_hold(struct store *store, const Wire__Result *result);
/* store may be NULL if the result has no blobs. */
void pins_release(struct store *store, const Wire__Result *result);
void pins_hold_task(struct store *store, const Wire__Task *task);
void pins_release_task(struct store *store, const Wire__Task *task);
