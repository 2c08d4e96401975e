/* The download of one blob, shared by every fetch that waits for it. It asks a waiter's peer for
 * parts, or several helpers at once, each within its window. It resumes from a partial file, and
 * turns to another peer when one fails. Only the blob transfer's own files call it. */
#pragma once

#include "store/blob_transfer_state.h"

struct pull_failure {
    enum fetch_cause cause;
    struct error error;
    struct blob blob;
};

struct waiter {
    struct pull *pull; /* NULL while it waits for nothing */
    uint64_t peer_id;
    uint64_t origin;
    bool patient;
    /* Called once it has left its pull, with NULL on success. It must not call back in here. */
    void (*ended)(struct waiter *waiter, const struct pull_failure *failure);
    void *owner;
    TAILQ_ENTRY(waiter) link;
};

/* The waiter may end before this returns. */
void pull_join(struct blob_transfer *blob_transfer, const struct blob *blob, struct waiter *waiter);
void pull_leave(struct waiter *waiter);
/* How much of the blob is in its partial file. */
uint64_t pull_written(const struct blob_transfer *blob_transfer, const struct blob *blob);

/* Takes a PART, a MISSING or a CHECKS. Only the blob's hash counts. */
void pull_receive(struct blob_transfer *blob_transfer, struct transfer_peer *peer,
                  const struct blob *blob, const Wire__Transfer *transfer);
/* After the blob transfer's peers have changed, and before a former one is freed. */
void pull_review_all(struct blob_transfer *blob_transfer);
void pull_tick_all(struct blob_transfer *blob_transfer);
/* Fails whoever waits for a peer that sends nothing. */
void pull_give_up_on(struct blob_transfer *blob_transfer, struct transfer_peer *peer);
