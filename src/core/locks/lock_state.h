/* The state of each lock at one voter, for voter.c. For each lock, a voter has one turn to give,
 * which is the vote of Maekawa's algorithm. Each time that it gives the turn, the lock's fencing
 * number rises.
 *
 * A lock with one holder is held by keeping the turn. Where several may hold it, each uses the
 * turn to take a numbered seat and then gives the turn up, so a quorum is no larger for many
 * seats than for one.
 *
 * The turn goes to the first request in the queue. If an earlier one arrives, the voter asks for
 * the turn back, and a requester that does not yet hold the lock returns it. */
#pragma once

#include "base/names.h"
#include "base/words.h"
#include "wire/lock_request.h"

struct locks;

#define LOCK_STATE_EVERY_LOCK ""

struct lock_states {
    struct names by_name;
    size_t requests; /* in all their queues */
};

void lock_state_recall(struct locks *locks, const Wire__LockState *record);
void lock_state_ask(struct locks *locks, uint64_t from, const Wire__Poll *ask);
void lock_state_release(struct locks *locks, const Wire__Poll *release);
/* Ends the leases that have run out, and grants what can be granted. */
void lock_state_sweep_all(struct locks *locks);
/* Raises the fence to the highest given, and adds the locks of which a lease may be running. */
void lock_state_report_all(const struct locks *locks, uint64_t *fence, struct words *busy);
/* A long list ends with LOCK_STATE_EVERY_LOCK. */
void lock_state_note_busy(struct words *busy, const char *name);
void lock_state_erase_all(struct locks *locks);
void lock_state_free_all(struct lock_states *lock_states);
