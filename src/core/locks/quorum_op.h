/* One request to take a lock, or to read or write a value. The node sends it to a quorum of
 * voters for a local program, and answers that program when they have all replied. This module
 * picks the quorum and passes over silent voters. lock_acquire.c and register_op.c supply the
 * steps. */
#pragma once

#include "base/map.h"
#include "core/locks/lock_acquire.h"
#include "core/quorum/quorums.h"

#define REPLY(KIND, ...)                                                                           \
    (&(Wire__Reply){PROTOBUF_C_MESSAGE_INIT(&wire__reply__descriptor),                             \
                    .kind = WIRE__REPLY__KIND__##KIND, __VA_ARGS__})

struct quorum_op {
    struct locks *locks;
    uint64_t client;
    Wire__LockRequest *lock_request;
    uint64_t requested_ms;
    uint64_t ticket;
    enum quorum_kind kind;
    struct quorum quorum; /* empty until one is found */
    struct map answers;   /* the latest poll from each voter, for this ticket */
    struct lock_acquire lock_acquire;
    Wire__Value *value; /* that it is storing */
};

/* Those of one node. */
struct quorum_ops {
    struct map by_client;
    struct map by_ticket;
    uint64_t last_ticket;
    uint64_t epoch;     /* in which they were begun */
    struct map awaited; /* by voter: since when it has owed this node an answer */
    uint64_t sweep_ms;
};

/* For locks.c. */
void quorum_op_seed_tickets(struct locks *locks, uint64_t incarnation);
void quorum_op_withdraw(struct locks *locks, uint64_t client);
void quorum_op_request(struct locks *locks, uint64_t client, const Wire__LockRequest *lock_request);
void quorum_op_hear(struct locks *locks, uint64_t from, const Wire__Poll *poll);
void quorum_op_advance_all(struct locks *locks);
void quorum_op_free_all(struct quorum_ops *quorum_ops);

/* For lock_acquire.c and register_op.c. */
/* Takes a new ticket, finds a quorum and asks it. */
void quorum_op_begin(struct quorum_op *quorum_op, enum quorum_kind kind);
/* Sends what the voter must answer. */
void quorum_op_ask(struct quorum_op *quorum_op, uint64_t voter, Wire__Poll *poll);
bool quorum_op_is_answered(const struct quorum_op *quorum_op);
void quorum_op_reply(const struct quorum_op *quorum_op, Wire__Reply *reply);
/* Frees it. */
void quorum_op_end(struct quorum_op *quorum_op);
