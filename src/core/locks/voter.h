/* A node's part as a voter, while a roster names it. It keeps the node's term and its copies of
 * values, answers reads and writes, and passes requests for locks to lock_state.c. locks.c calls
 * it. It answers nothing before its records are on disk, and nothing once the coordinator has
 * sealed its epoch. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "core/locks/copies.h"
#include "wire/message.h"

#include <stdbool.h>

struct locks;

struct voter {
    Wire__Term term;        /* without its roster */
    uint64_t wary_until_ms; /* until then, a lock that was in use admits no new holder */
    struct deque early;     /* messages that have overtaken its installation */
    uint64_t sweep_ms;
    struct copies copies;
    struct map settled; /* the copies, by address, that a whole write quorum is known to have */
};

bool voter_serves(const struct locks *locks);
void voter_record_term(struct locks *locks);
/* Has each lock that it no longer remembers begin above that fencing number. */
void voter_raise_floor(struct locks *locks, uint64_t fence);
void voter_recall_term(struct locks *locks, const Wire__Term *term);
/* Keeps a request of an epoch in which it has yet to serve, until it does. */
void voter_keep_early(struct voter *voter, const Wire__Message *message);
void voter_receive(struct locks *locks, uint64_t from, const Wire__Poll *poll);
void voter_advance(struct locks *locks);
void voter_free(struct voter *voter);
