/* Runs a lock client on a thread of its own, so that a lease is renewed whatever its holder is
 * doing. The library and the commands use it for calls that block. The thread takes no signal.
 * Only one thread at a time may ask. */
#pragma once

#include "client/lock/lock_endpoint.h"

struct lock_thread_hooks {
    void *context;
    /* Each may be NULL, and runs on that thread. */
    void (*stalled)(void *context, const char *why); /* once for each lock request */
    void (*lost)(void *context, const char *why);    /* the lease */
    /* For the first time or for longer, on clock_boot_ms(). */
    void (*leased)(void *context, uint64_t until_ms);
};

#define LOCK_THREAD_FOR_EVER (UINT64_MAX / 2) /* which leaves room to add the time */

struct lock_thread *lock_thread_open(bool local, const struct lock_thread_hooks *hooks,
                                     struct error *error);
/* Gives a reply that is HELD or VALUE, for the caller to free. On NULL, *late says whether the
 * time ran out; the lock request then stands until the next, or the end. */
Wire__Reply *lock_thread_ask(struct lock_thread *lock_thread, const Wire__LockRequest *lock_request,
                             uint64_t timeout_ms, bool *late, struct error *error);
/* From any thread. */
bool lock_thread_holds(const struct lock_thread *lock_thread);
/* Releases what it holds. Takes NULL. */
void lock_thread_close(struct lock_thread *lock_thread);

/* These borrow their arguments. value is NULL for a read. */
Wire__LockRequest lock_thread_lock_request(const char *name, uint32_t seats);
Wire__LockRequest lock_thread_value_request(const char *name, Wire__Value *value);
/* For ever if they are negative. */
uint64_t lock_thread_timeout_ms(double seconds);
