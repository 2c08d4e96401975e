/* Pool-wide locks and replicated values, by quorums of voters.
 *
 *   voter roster  the coordinator, which alone issues rosters of voters
 *   voter      a node of the roster: it keeps a lock state for each lock and a copy of each value
 *   suit       a program's lock request, which its node carries to a quorum: a bid, or a read or
 * write
 *
 * A voter or voter roster says nothing until its voter records are on disk. Nothing here rests on
 * the order or the arrival of messages, as a program repeats its lock request and each message has
 * the whole state. A pool that has never been asked has no roster, and one at rest sets no timer.
 */
#pragma once

#include "base/names.h"
#include "base/words.h"
#include "core/coordinator/coordinator.h"
#include "core/quorum/quorums.h"
#include "wire/lock_request.h"

/* The latest copy of each value. */
struct copies {
    struct names values;
    size_t bytes;
};

struct voter {
    Wire__Term term; /* without its roster */
    uint64_t wary_until_ms;
    struct deque early; /* messages that have overtaken its installation */
    struct names lock_states;
    size_t lock_entries;
    uint64_t sweep_ms;
    struct copies copies;
    struct map settled; /* the copies, by address, that a whole write quorum is known to have */
};

struct voter_roster {
    uint32_t max_voters;
    /* After a restart, which may be a restore: see voter_roster.c. */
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

struct locks {
    struct outbox *outbox;
    const struct coordinator *coordinator;
    struct quorums quorums;
    uint64_t voter_records, durable_voter_records;
    struct deque deferred;
    struct voter voter;
    struct voter_roster voter_roster;
    uint64_t last_ticket;
    uint64_t quorum_ops_epoch; /* in which they were begun */
    struct map quorum_ops;     /* by client */
    struct map tickets;        /* the same */
    struct map awaited;        /* by voter: since when it has owed this node an answer */
    uint64_t sweep_ms;
};

void locks_init(struct locks *locks, struct outbox *outbox, const struct coordinator *coordinator);
/* At the coordinator, before its voter records are recalled. */
void locks_recover(struct locks *locks, const Wire__Recovery *recovery);
void locks_describe(struct locks *locks, const Wire__Hello *capacity);
void locks_recall(struct locks *locks, const Wire__VoterRecord *voter_record);
void locks_recorded(struct locks *locks, uint64_t count);
/* It sees every message. False if that is for another part of the core. */
bool locks_receive(struct locks *locks, const Wire__Message *message);
void locks_client_gone(struct locks *locks, uint64_t client);
/* A worker has reached the coordinator. */
void locks_linked(struct locks *locks);
void locks_advance(struct locks *locks);
void locks_free(struct locks *locks);
