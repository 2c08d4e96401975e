/* Small values that a pool's voters keep, as `muster value` reads and writes them. A read sees
 * every write that was complete before it began.
 *
 * Calls wait for a quorum for the seconds given, or for ever if they are negative. After NULL or
 * -1, muster_error() says why; a write may then have taken effect or not. */
#pragma once

#include "muster.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MUSTER_VALUE_MAX_BYTES = 4096 };

/* Returns 0 or -1. */
int muster_value_set(const char *name, const void *data, size_t size, double seconds);

/* data has room for MUSTER_VALUE_MAX_BYTES. Returns 1, 0 if it was never set, or -1. */
int muster_value_get(const char *name, void *data, size_t *size, double seconds);

/* A number that only falls or only rises, such as the best bound so far of a search. It starts at
 * infinity, or minus infinity. Any number of threads may use one at once. */
typedef struct muster_bound muster_bound;

enum muster_direction { MUSTER_FALLING = 1, MUSTER_RISING = 2 };

/* Reads it once. From then on a thread of the library exchanges it with the pool. */
muster_bound *muster_bound_open(const char *name, enum muster_direction direction, double seconds);

/* The best that this process has heard of, which lags the pool by about 50 ms. It costs one load
 * from memory. */
double muster_bound_peek(const muster_bound *bound);

/* Improves it, if number is better; NaN never is. It never waits for the pool. */
void muster_bound_offer(muster_bound *bound, double number);

/* Waits until the pool has this process's offers. *best, unless that is NULL, is then at least as
 * good as any that a sync gave before this one began. Returns 0 or -1. */
int muster_bound_sync(muster_bound *bound, double *best, double seconds);

/* Offers since the last sync may be lost. Takes NULL. */
void muster_bound_close(muster_bound *bound);

#ifdef __cplusplus
}
#endif
