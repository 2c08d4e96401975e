/* Messages that wait for the blobs that they refer to, before the core sees them. */
#pragma once

#include "base/map.h"
#include "node/node.h"

struct parking {
    struct node *node;
    struct courier *courier;
    void *context;
    /* The sender's files cannot be had, or too many of its messages wait. */
    void (*refuse)(void *context, uint64_t sender, const char *why);
    struct map lots; /* by sender */
};

/* True if it has taken the message, whose encoding has that size. */
bool parking_take(struct parking *parking, Wire__Message *message, size_t size);
/* Drops what a sender has waiting. */
void parking_clear(struct parking *parking, uint64_t sender);
void parking_free(struct parking *parking);
