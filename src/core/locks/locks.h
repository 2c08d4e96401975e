/* Pool-wide locks and replicated values, by quorums of voters.
 *
 *   registrar  the coordinator, which alone issues rosters of voters
 *   voter      a node of the roster: it keeps a docket for each lock and a copy of each value
 *   suit       a program's plea, which its node carries to a quorum: a bid, or a read or write
 *
 * A voter or registrar says nothing until its vows are on disk. Nothing here rests on the order or
 * the arrival of messages, as a program repeats its plea and each message has the whole state.
 * A pool that has never been asked has no roster, and one at rest sets no timer. */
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
    Wire__Office office; /* without its roster */
    uint64_t wary_until_ms;
    struct deque early; /* messages that have overtaken its installation */
    struct names dockets;
    size_t stakes;
    uint64_t sweep_ms;
    struct copies copies;
    struct map settled; /* the copies, by address, that a whole write quorum is known to have */
};

struct registrar {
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

struct senate {
    struct outbox *outbox;
    const struct batch *batch;
    struct electorate electorate;
    uint64_t vows, durable_vows;
    struct deque deferred;
    struct voter voter;
    struct registrar registrar;
    uint64_t last_ticket;
    uint64_t suits_epoch; /* in which they were begun */
    struct map suits;     /* by client */
    struct map tickets;   /* the same */
    struct map awaited;   /* by voter: since when it has owed this node an answer */
    uint64_t sweep_ms;
};

void senate_init(struct senate *senate, struct outbox *outbox, const struct batch *batch);
/* At the coordinator, before its vows are recalled. */
void senate_recover(struct senate *senate, const Wire__Recovery *recovery);
void senate_describe(struct senate *senate, const Wire__Hello *capacity);
void senate_recall(struct senate *senate, const Wire__Vow *vow);
void senate_vowed(struct senate *senate, uint64_t count);
/* It sees every message. False if that is for another part of the core. */
bool senate_receive(struct senate *senate, const Wire__Message *message);
void senate_client_gone(struct senate *senate, uint64_t client);
/* A worker has reached the coordinator. */
void senate_linked(struct senate *senate);
void senate_advance(struct senate *senate);
void senate_free(struct senate *senate);
