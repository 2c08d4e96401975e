/* What the senate's files ask of each other. */
#pragma once

#include "core/locks/locks.h"

#define POLL(KIND, ...)                                                                            \
    (&(Wire__Poll){PROTOBUF_C_MESSAGE_INIT(&wire__poll__descriptor),                               \
                   .kind = WIRE__POLL__KIND__##KIND, __VA_ARGS__})
#define VOW(KIND, field, body)                                                                     \
    (&(Wire__Vow){PROTOBUF_C_MESSAGE_INIT(&wire__vow__descriptor),                                 \
                  .body_case = WIRE__VOW__BODY_##KIND, .field = (body)})

#define DOCKET_EVERY_LOCK ""

enum {
    SENATE_EVERYONE = 0,
    SENATE_MAX_DEFERRED = 20000, /* answers that wait for a disk; more are lost */
};

/* locks.c. Both sends set the poll's epoch. */
void senate_send(struct senate *senate, uint64_t to, Wire__Poll *poll);
void senate_send_when_vowed(struct senate *senate, uint64_t to, Wire__Poll *poll);
void senate_send_roster(struct senate *senate, uint64_t to);
/* The key is the shelf, a slash and the name. */
void senate_vow(struct senate *senate, const char *shelf, const char *name, Wire__Vow *vow);
/* Unless the roster that it has is as new. */
void senate_adopt(struct senate *senate, const Wire__Roster *roster);

/* copies.c */
bool copies_are_full(const struct copies *copies);
/* True if the value was later than the copy, which it has replaced. */
bool copies_merge(struct copies *copies, const Wire__Value *value);
/* For the caller to free, without the values. */
NEVER_NULL Wire__Value **copies_list(const struct copies *copies);
void copies_free(struct copies *copies);

/* voter.c */
bool voter_serves(const struct senate *senate);
void voter_vow_office(struct senate *senate);
void voter_recall_office(struct senate *senate, const Wire__Office *office);
/* Keeps a request of an epoch in which it has yet to serve, until it does. */
void voter_keep_early(struct voter *voter, const Wire__Message *message);
void voter_receive(struct senate *senate, uint64_t from, const Wire__Poll *poll);
void voter_advance(struct senate *senate);
void voter_free(struct voter *voter);

/* lock_state.c */
void docket_recall(struct senate *senate, const Wire__Docket *record);
void docket_ask(struct senate *senate, uint64_t from, const Wire__Poll *ask);
void docket_release(struct senate *senate, const Wire__Poll *release);
/* Ends the leases that have run out, and grants what can be granted. */
void docket_sweep_all(struct senate *senate);
/* Raises the fence to the highest given, and adds the locks of which a lease may be running. */
void docket_report_all(const struct senate *senate, uint64_t *fence, struct words *busy);
/* A long list ends with DOCKET_EVERY_LOCK. */
void docket_note_busy(struct words *busy, const char *name);
void docket_erase_all(struct senate *senate);
void docket_free(void *pointer);

/* voter_roster.c */
void registrar_recall(struct senate *senate, const Wire__Handover *handover);
/* Once its vows are recalled. */
void registrar_restart(struct senate *senate);
/* A member has brought a roster that the coordinator issued, and a restore made it forget. */
void registrar_catch_up(struct senate *senate);
/* The members may have changed. */
void registrar_stir(struct senate *senate);
void registrar_receive(struct senate *senate, uint64_t from, const Wire__Poll *poll);
void registrar_advance(struct senate *senate);
void registrar_free(struct registrar *registrar);
