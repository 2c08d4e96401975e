/* What the locks's files ask of each other. */
#pragma once

#include "core/locks/locks.h"

#define POLL(KIND, ...)                                                                            \
    (&(Wire__Poll){PROTOBUF_C_MESSAGE_INIT(&wire__poll__descriptor),                               \
                   .kind = WIRE__POLL__KIND__##KIND, __VA_ARGS__})
#define VOTER_RECORD(KIND, field, body)                                                            \
    (&(Wire__VoterRecord){PROTOBUF_C_MESSAGE_INIT(&wire__voter_record__descriptor),                \
                          .body_case = WIRE__VOTER_RECORD__BODY_##KIND, .field = (body)})

#define LOCK_STATE_EVERY_LOCK ""

enum {
    LOCKS_EVERYONE = 0,
    LOCKS_MAX_DEFERRED = 20000, /* answers that wait for a disk; more are lost */
};

/* locks.c. Both sends set the poll's epoch. */
void locks_send(struct locks *locks, uint64_t to, Wire__Poll *poll);
void locks_send_when_recorded(struct locks *locks, uint64_t to, Wire__Poll *poll);
void locks_send_roster(struct locks *locks, uint64_t to);
/* The key is the shelf, a slash and the name. */
void locks_record(struct locks *locks, const char *shelf, const char *name,
                  Wire__VoterRecord *voter_record);
/* Unless the roster that it has is as new. */
void locks_adopt(struct locks *locks, const Wire__Roster *roster);

/* copies.c */
bool copies_are_full(const struct copies *copies);
/* True if the value was later than the copy, which it has replaced. */
bool copies_merge(struct copies *copies, const Wire__Value *value);
/* For the caller to free, without the values. */
NEVER_NULL Wire__Value **copies_list(const struct copies *copies);
void copies_free(struct copies *copies);

/* voter.c */
bool voter_serves(const struct locks *locks);
void voter_record_term(struct locks *locks);
void voter_recall_term(struct locks *locks, const Wire__Term *term);
/* Keeps a request of an epoch in which it has yet to serve, until it does. */
void voter_keep_early(struct voter *voter, const Wire__Message *message);
void voter_receive(struct locks *locks, uint64_t from, const Wire__Poll *poll);
void voter_advance(struct locks *locks);
void voter_free(struct voter *voter);

/* lock_state.c */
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
void lock_state_free(void *pointer);

/* voter_roster.c */
void voter_roster_recall(struct locks *locks, const Wire__Handover *handover);
/* Once its voter records are recalled. */
void voter_roster_restart(struct locks *locks);
/* A member has brought a roster that the coordinator issued, and a restore made it forget. */
void voter_roster_catch_up(struct locks *locks);
/* The members may have changed. */
void voter_roster_stir(struct locks *locks);
void voter_roster_receive(struct locks *locks, uint64_t from, const Wire__Poll *poll);
void voter_roster_advance(struct locks *locks);
void voter_roster_free(struct voter_roster *voter_roster);
