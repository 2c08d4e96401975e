/* Decides when a stored file may go from the coordinator's store. A sweep removes each blob that
 * is neither pinned nor named in the ledger. So a pin is dropped only once the ledger has
 * committed every write that may name its blobs, and no blob is ever without both.
 *
 * core.c hands over the pins that come with events. Votes and held results take pins of their
 * own. */
#pragma once

#include "core/outbox.h"

/* A sweep visits every blob, so it waits until there is this much to gain. */
enum { RETENTION_SWEEP_BYTES = 32 << 20 };

struct retention {
    struct deque deferred; /* effects that wait for a commit, oldest first */
    uint64_t spent_bytes;  /* since the last sweep */
};

void retention_pin(struct outbox *outbox, const Wire__Result *result);
/* These three act once the writes so far are durable. */
void retention_unpin(struct retention *retention, struct outbox *outbox,
                     const Wire__Result *result);
void retention_drop_pins(struct retention *retention, struct outbox *outbox, uint64_t pins);
/* A stage has used that much of the output of the one before. Enough of that brings a sweep. */
void retention_spend(struct retention *retention, struct outbox *outbox, uint64_t bytes);
/* Call this after each commit. */
void retention_committed(struct retention *retention, struct outbox *outbox);
void retention_free(struct retention *retention);
