/* Decides which members are voters. It runs at the coordinator, where locks.c calls it. To
 * replace a roster, it seals enough of its voters to meet every quorum. They report their
 * values, their highest fencing number, and the locks that are in use. The next roster begins
 * with those values and above that number, and lets no new holder into those locks for the
 * length of a lease.
 *
 * A restart may be a restore from an older copy, which has undone some of what the coordinator
 * promised as a voter and of the rosters that it issued. So it ends the epoch. The next one
 * takes its number and its lowest fence from the wall clock, the one thing that a restore does
 * not turn back, and lets no new holder into any lock until the leases from before have run out. */
#pragma once

#include "base/map.h"
#include "base/words.h"
#include "core/locks/copies.h"
#include "wire/message.h"

#include <stdbool.h>

struct locks;

struct voter_roster {
    uint32_t max_voters;
    /* After a restart, which may be a restore. */
    uint64_t restart_unix_us; /* else 0 */
    uint64_t least_epoch;
    uint64_t wary_until_ms;
    bool sealing;
    struct copies copies;   /* that the epoch began with; while sealing, also those found since */
    struct map answered;    /* the voters that are sealed, or else installed */
    struct map written_off; /* nodes that were revoked */
    uint64_t floor;
    struct words busy;
    size_t seen_absent;
    uint64_t review_ms; /* 0 for never */
};

void voter_roster_recover(struct voter_roster *voter_roster, const Wire__Recovery *recovery);
void voter_roster_recall(struct locks *locks, const Wire__Handover *handover);
/* Once its voter records are recalled. */
void voter_roster_start(struct locks *locks, uint32_t max_voters);
/* A member has brought a roster that the coordinator issued, and a restore made it forget. */
void voter_roster_catch_up(struct locks *locks);
/* The members may have changed. */
void voter_roster_review_soon(struct locks *locks);
void voter_roster_receive(struct locks *locks, uint64_t from, const Wire__Poll *poll);
void voter_roster_advance(struct locks *locks);
void voter_roster_free(struct voter_roster *voter_roster);
