/* Pins on the blobs of a result or a task. */
#pragma once

#include "store/store.h"
#include "wire/task.pb-c.h"

/* False, and nothing is pinned, unless the store has them all. */
bool pins_take(struct store *store, const Wire__Result *result);
/* store may be NULL if the result has no blobs. */
void pins_release(struct store *store, const Wire__Result *result);
void pins_release_task(struct store *store, const Wire__Task *task);
