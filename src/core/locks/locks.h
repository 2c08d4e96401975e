/* Pool-wide locks and replicated values, kept by quorums of voters. core.c passes this module
 * its messages and events, and it hands them to three roles. The coordinator names the voters
 * (voter_roster.h). Each voter keeps the state of every lock and a copy of every value
 * (voter.h). Any node carries its programs' requests to a quorum (quorum_op.h).
 *
 * A node promises nothing until its voter records are on disk. Nothing here rests on the order
 * or the arrival of messages, because a program repeats its request and each message has the
 * whole state. A pool that has never been asked has no roster, and one at rest sets no timer. */
#pragma once

#include "core/coordinator/coordinator.h"
#include "core/locks/lock_state.h"
#include "core/locks/quorum_op.h"
#include "core/locks/voter.h"
#include "core/locks/voter_roster.h"

#define POLL(KIND, ...)                                                                            \
    (&(Wire__Poll){PROTOBUF_C_MESSAGE_INIT(&wire__poll__descriptor),                               \
                   .kind = WIRE__POLL__KIND__##KIND, __VA_ARGS__})
#define VOTER_RECORD(KIND, field, body)                                                            \
    (&(Wire__VoterRecord){PROTOBUF_C_MESSAGE_INIT(&wire__voter_record__descriptor),                \
                          .body_case = WIRE__VOTER_RECORD__BODY_##KIND, .field = (body)})

enum {
    LOCKS_EVERYONE = 0,
    LOCKS_MAX_DEFERRED = 20000, /* answers that wait for a disk; more are lost */
};

struct locks {
    struct outbox *outbox;
    const struct coordinator *coordinator;
    struct quorums quorums;
    uint64_t voter_records, durable_voter_records;
    struct deque deferred;
    struct voter voter;
    struct voter_roster voter_roster;
    struct lock_states lock_states;
    struct quorum_ops quorum_ops;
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

/* The rest is for the modules of this folder. Both sends set the poll's epoch. */
void locks_send(struct locks *locks, uint64_t to, Wire__Poll *poll);
void locks_send_when_recorded(struct locks *locks, uint64_t to, Wire__Poll *poll);
void locks_send_roster(struct locks *locks, uint64_t to);
/* The key is the table, a slash and the name. */
void locks_record(struct locks *locks, const char *table, const char *name,
                  Wire__VoterRecord *voter_record);
/* Unless the roster that it has is as new. */
void locks_adopt(struct locks *locks, const Wire__Roster *roster);
