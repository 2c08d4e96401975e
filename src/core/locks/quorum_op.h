/* A program's plea, as its node carries it to a quorum. */
#pragma once

#include "core/locks/locks_parts.h"

#define REPLY(KIND, ...)                                                                           \
    (&(Wire__Reply){PROTOBUF_C_MESSAGE_INIT(&wire__reply__descriptor),                             \
                    .kind = WIRE__REPLY__KIND__##KIND, __VA_ARGS__})

struct bid {
    uint64_t stamp;
    uint64_t fence; /* once it has had every turn of its quorum */
    uint32_t seat;
    bool in;   /* the program has been told, so nothing may be given back */
    bool wide; /* it is in, and asks every voter, since its own quorum has failed it */
    uint64_t told_ms;
};

struct suit {
    struct senate *senate;
    uint64_t client;
    Wire__Plea *plea;
    uint64_t pleaded_ms;
    uint64_t ticket;
    enum quorum_kind kind;
    struct quorum quorum; /* empty until one is found */
    struct map answers;   /* the latest poll from each voter, for this ticket */
    struct bid bid;
    Wire__Value *value; /* that it is storing */
};

/* quorum_op.c, for the senate. */
void suit_plead(struct senate *senate, uint64_t client, const Wire__Plea *plea);
void suit_hear(struct senate *senate, uint64_t from, const Wire__Poll *poll);
void suit_advance_all(struct senate *senate);
void suit_free(void *pointer);

/* quorum_op.c, for the two files below. */
/* Takes a new ticket, finds a quorum and asks it. */
void suit_begin(struct suit *suit, enum quorum_kind kind);
/* Sends what the voter must answer. */
void suit_ask(struct suit *suit, uint64_t voter, Wire__Poll *poll);
bool suit_is_answered(const struct suit *suit);
void suit_reply(const struct suit *suit, Wire__Reply *reply);
/* Frees it. */
void suit_end(struct suit *suit);

/* lock_acquire.c: locks. */
void bid_ask(struct suit *suit);
/* Takes the vote. */
void bid_hear(struct suit *suit, uint64_t from, Wire__Poll *vote);
void bid_release(struct suit *suit);

/* register_op.c: values. */
void motion_ask(struct suit *suit);
/* It may end the suit. */
void motion_conclude(struct suit *suit);
