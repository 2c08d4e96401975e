/* Pins on the blobs of a result or a task. */
#pragma once

#include "store/blob_transfer.h"
#include "wire/task.pb-c.h"

/* False, and nothing is pinned, unless the store has them all. */
bool pins_take(struct store *store, const Wire__Result *result);
/* Pins them whether or not they are present. */
void pins_hold(struct store *store, const Wire__Result *result);
/* store may be NULL if the result has no blobs. */
void pins_release(struct store *store, const Wire__Result *result);
void pins_release_task(struct store *store, const Wire__Task *task);

/* Those that keep a sweep from blobs until the ledger refers to them. Zeroed but for store, it is
 * ready. */
struct pins {
    struct store *store;
    struct deque deferred;
};

/* Each takes pins to release once that many of the ledger's writes are committed. */
void pins_defer_result(struct pins *pins, uint64_t writes, const Wire__Result *result);
void pins_defer_fetch(struct pins *pins, uint64_t writes, struct fetch *fetch);
void pins_expire(struct pins *pins, uint64_t committed);
/* Leaves the fetches to blob_transfer_close(). */
void pins_free(struct pins *pins);
