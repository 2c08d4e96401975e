/* A petition on a thread of its own, so that a lease is renewed whatever its holder is doing.
 * The thread takes no signal. One thread at a time may ask. */
#pragma once

#include "client/lock/lock_endpoint.h"

struct liaison_hooks {
    void *context;
    /* Each may be NULL, and runs on the liaison's thread. */
    void (*stalled)(void *context, const char *why); /* once for each plea */
    void (*lost)(void *context, const char *why);    /* the lease */
    void (*leased)(uint64_t until_ms); /* for the first time or for longer, on clock_boot_ms() */
};

#define LIAISON_FOR_EVER (UINT64_MAX / 2) /* which leaves room to add the time */

struct liaison *liaison_open(bool local, const struct liaison_hooks *hooks, struct error *error);
/* Gives a reply that is HELD or VALUE, for the caller to free. On NULL, *late says whether the
 * time ran out; the plea then stands until the next, or the end. */
Wire__Reply *liaison_ask(struct liaison *liaison, const Wire__Plea *plea, uint64_t timeout_ms,
                         bool *late, struct error *error);
/* From any thread. */
bool liaison_holds(const struct liaison *liaison);
/* Releases what it holds. Takes NULL. */
void liaison_close(struct liaison *liaison);

/* These borrow their arguments. value is NULL for a read. */
Wire__Plea liaison_lock_plea(const char *name, uint32_t seats);
Wire__Plea liaison_value_plea(const char *name, Wire__Value *value);
/* For ever if they are negative. */
uint64_t liaison_timeout_ms(double seconds);
/* With every signal blocked, as a library's threads should be. */
bool liaison_start_thread(pthread_t *thread, void *(*body)(void *), void *context,
                          struct error *error);
