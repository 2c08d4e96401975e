/* Locks of the whole pool, as `muster lock` takes them. In a home with no pool they are this
 * machine's.
 *
 *     muster_lock *lock = muster_lock_take("database", 1, -1);
 *     while (muster_lock_is_held(lock) && more_to_write())
 *         write_some(muster_lock_fence(lock));
 *     muster_lock_release(lock);
 *
 * A thread of the library renews the lease. A child that is forked does not share the lock. */
#pragma once

#include "muster.h"

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct muster_lock muster_lock;

/* Waits its turn until fewer than seats hold the name: for that many seconds, or for ever if they
 * are negative. After NULL, muster_error() says why. */
muster_lock *muster_lock_take(const char *name, uint32_t seats, double seconds);

/* Higher than that of any earlier holder. Give it to what the lock guards, which can then refuse a
 * holder that was frozen past its lease. */
uint64_t muster_lock_fence(const muster_lock *lock);

/* From 1 to seats. No other holder has the same. */
uint32_t muster_lock_seat(const muster_lock *lock);

/* False for good once the lease is lost, which is 3 s before another can have the seat; and for
 * NULL. It only reads a clock, and any thread may call it. */
bool muster_lock_is_held(const muster_lock *lock);

/* Frees it. Returns 0, or -1 if the lease had been lost or lock is NULL. */
int muster_lock_release(muster_lock *lock);

#ifdef __cplusplus
}
#endif
