/* Holds each incoming message that refers to blobs until the store has them, so that the core
 * never accepts a task or a result whose files are missing. The peers' receive path calls it. A
 * result whose files do not come is reported to the core, which decides what follows. The blobs
 * stay pinned until the core says otherwise. Where the node's may_name hook says no, the message
 * also waits for store/proof.h. */
#pragma once

#include "base/map.h"
#include "node/node.h"

struct blob_wait {
    struct node *node;
    struct blob_transfer *blob_transfer;
    void *context;
    /* The sender's files cannot be had, or too many of its messages wait. */
    void (*refuse)(void *context, uint64_t sender, const char *why);
    struct map sender_queues; /* by sender */
};

/* True if it has kept a copy of the message, used it up or refused it, whose encoding has that
 * size. */
bool blob_wait_take(struct blob_wait *blob_wait, const Wire__Message *message, size_t size);
/* Drops what a sender has waiting. */
void blob_wait_clear(struct blob_wait *blob_wait, uint64_t sender);
void blob_wait_free(struct blob_wait *blob_wait);
