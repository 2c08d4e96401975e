/* A program's lock request, as its node carries it to a quorum. */
#pragma once

#include "core/locks/locks_parts.h"

#define REPLY(KIND, ...)                                                                           \
    (&(Wire__Reply){PROTOBUF_C_MESSAGE_INIT(&wire__reply__descriptor),                             \
                    .kind = WIRE__REPLY__KIND__##KIND, __VA_ARGS__})

struct lock_acquire {
    uint64_t stamp;
    uint64_t fence; /* once it has had every turn of its quorum */
    uint32_t seat;
    bool in;   /* the program has been told, so nothing may be given back */
    bool wide; /* it is in, and asks every voter, since its own quorum has failed it */
    uint64_t told_ms;
};

struct quorum_op {
    struct locks *locks;
    uint64_t client;
    Wire__LockRequest *lock_request;
    uint64_t pleaded_ms;
    uint64_t ticket;
    enum quorum_kind kind;
    struct quorum quorum; /* empty until one is found */
    struct map answers;   /* the latest poll from each voter, for this ticket */
    struct lock_acquire lock_acquire;
    Wire__Value *value; /* that it is storing */
};

/* quorum_op.c, for the locks. */
void quorum_op_plead(struct locks *locks, uint64_t client, const Wire__LockRequest *lock_request);
void quorum_op_hear(struct locks *locks, uint64_t from, const Wire__Poll *poll);
void quorum_op_advance_all(struct locks *locks);
void quorum_op_free(void *pointer);

/* quorum_op.c, for the two files below. */
/* Takes a new ticket, finds a quorum and asks it. */
void quorum_op_begin(struct quorum_op *quorum_op, enum quorum_kind kind);
/* Sends what the voter must answer. */
void quorum_op_ask(struct quorum_op *quorum_op, uint64_t voter, Wire__Poll *poll);
bool quorum_op_is_answered(const struct quorum_op *quorum_op);
void quorum_op_reply(const struct quorum_op *quorum_op, Wire__Reply *reply);
/* Frees it. */
void quorum_op_end(struct quorum_op *quorum_op);

/* lock_acquire.c: locks. */
void lock_acquire_ask(struct quorum_op *quorum_op);
/* Takes the vote. */
void lock_acquire_hear(struct quorum_op *quorum_op, uint64_t from, Wire__Poll *vote);
void lock_acquire_release(struct quorum_op *quorum_op);

/* register_op.c: values. */
void register_op_ask(struct quorum_op *quorum_op);
/* It may end the suit. */
void register_op_conclude(struct quorum_op *quorum_op);
