/* Acquires a lock for one quorum operation; lock_state.h is the voter's side. The lock is held
 * once a whole quorum has promised the same seat, or to a sole holder the turn, under the same
 * fencing number. Without rivals that takes one round for a sole holder, as its voters' numbers
 * rise together, and two for a seat.
 *
 * A request that must wait takes a stamp after the last that its quorum knows, so none starves.
 * It gives a turn back whenever an earlier request wants it, so none deadlock. Maekawa's FAILED
 * message only puts that moment off, and is not needed. */
#pragma once

#include "wire/lock_request.h"

#include <stdbool.h>

struct quorum_op;

struct lock_acquire {
    uint64_t stamp;
    uint64_t fence; /* once it has had every turn of its quorum */
    uint32_t seat;
    bool held; /* the program has been told, so nothing may be given back */
    bool wide; /* it is held, and asks every voter, since its own quorum has failed it */
    uint64_t told_ms;
};

void lock_acquire_ask(struct quorum_op *quorum_op);
/* Takes the vote. */
void lock_acquire_hear(struct quorum_op *quorum_op, uint64_t from, Wire__Poll *vote);
void lock_acquire_release(struct quorum_op *quorum_op);
