/* One of a pool's several coordinators, as far as agreeing goes. libraft elects the leader and
 * orders the commits. This module gives it a disk and a network, keeps a commit out of the log
 * until its files are here, and says for how long a leader is surely the only one.
 *
 * It writes its log (replica_log.h) and does no other I/O. A driver carries its messages, fetches
 * files and applies commits: src/node/replica on real machines, and src/sim/replica under faults.
 * No hook may call the replica. A replica leads at most once, and then stops. Its driver starts a
 * new one from the disk, so losing the lead and crashing are one case. */
#pragma once

#include "base/words.h"
#include "ledger/sql.h"
#include "wire/replica.pb-c.h"

enum {
    REPLICA_TICK_MS = 100,
    /* A standby that hears no leader for this long, or up to half as long again, calls an election.
     */
    REPLICA_ELECTION_MS = 1200,
    /* A standby votes for nobody else within REPLICA_ELECTION_MS of hearing its leader. The
     * difference allows for clocks whose rates differ. */
    REPLICA_LEASE_MS = 1000,
    REPLICA_MAX_MEMBERS = 7,
    REPLICA_EVERYONE = 0,
};

enum replica_end {
    REPLICA_RESTART,   /* it has lost the lead, or must read its log anew */
    REPLICA_DISMISSED, /* the pool goes on without it, which its log now records */
    REPLICA_FAILED,
};

struct replica_hooks {
    void *context;
    uint64_t (*now_ms)(void *context); /* it must run on while the machine is suspended */
    uint64_t (*random)(void *context);
    /* False if the message is surely lost. REPLICA_EVERYONE is whoever is in reach. */
    bool (*send)(void *context, uint64_t to, const Wire__ReplicaMessage *message);
    /* Takes the commit. The driver applies them in order, and calls replica_applied(). */
    void (*apply)(void *context, Wire__Commit *commit);
    /* Gets and syncs those that the peer has, keeps them until the commit of that index is applied,
     * and calls replica_fetched(). It replaces an earlier fetch, so a count of 0 only cancels. */
    void (*fetch)(void *context, uint64_t from, Wire__Blob *const *blobs, size_t count,
                  uint64_t index);
    /* Gets the peer's ledger and its files, unless that is under way, and calls replica_applied().
     * It is repeated for as long as it is needed. */
    void (*copy)(void *context, uint64_t from);
    /* It has won an election. The driver fills in the first commit, as for replica_propose(). */
    void (*elected)(void *context, Wire__Commit *first);
    /* No hook follows. */
    void (*ended)(void *context, enum replica_end end, const char *why);
};

struct replica_options {
    struct sql *log;
    const char *description; /* its name and then its addresses, with a blank between any two */
    uint64_t applied;        /* the index of the last commit in its ledger */
    /* The log is shortened once it has grown by this many commits, or by this many bytes. */
    uint32_t snapshot_commits;
    uint64_t snapshot_bytes;
    /* Unless 0, it becomes the pool's only coordinator, in at least this generation. */
    uint64_t recover_as;
    const struct words *known_addresses; /* of the pool's coordinators, read at the opening */
    struct replica_hooks hooks;
};

struct replica_member {
    uint64_t id;
    const char *description;
    const char *version;
    bool votes;    /* else it is catching up */
    bool in_touch; /* only a leader knows */
    bool is_full;  /* its disk, as it has lately said */
};

struct replica;

struct replica *replica_open(const struct replica_options *options, struct error *error);
void replica_close(struct replica *replica);

/* Every REPLICA_TICK_MS. */
void replica_tick(struct replica *replica);
void replica_receive(struct replica *replica, const Wire__ReplicaMessage *message);
void replica_fetched(struct replica *replica, bool succeeded);
/* In place of that, or after the copy hook, if the disk has no room for the files. */
void replica_cannot_store(struct replica *replica);
/* Whether the disk has only its reserve left. */
void replica_set_full(struct replica *replica, bool is_full);
void replica_applied(struct replica *replica, uint64_t index);
/* For the first message on a new link. It points into the replica. */
Wire__ReplicaMessage replica_knock(const struct replica *replica);

/* Sets the commit's index, and appends it to the log. Unless the replica ends first, it comes to
 * the apply hook once a majority has it. False if this one does not lead, or is handing over. */
bool replica_propose(struct replica *replica, Wire__Commit *commit);
/* The coordinators that the pool has enrolled and not revoked. A leader adds those that knock, and
 * removes all others. */
void replica_set_roll(struct replica *replica, const uint64_t *ids, size_t count);
/* Passes the lead on, and then ends. False if nobody could take it. */
bool replica_hand_over(struct replica *replica);

/* Whether it leads, and its ledger has every commit of earlier leaders. */
bool replica_leads(const struct replica *replica);
/* Until that time nobody else can lead. 0 unless replica_leads(). */
uint64_t replica_lease_ms(const struct replica *replica);
/* Adds where the coordinators were that it has recovered the pool without. It must keep links
 * there, since one that no longer counts it as a member would never call. */
void replica_add_former_addresses(const struct replica *replica, struct words *addresses);
/* The leader that it has lately heard, or 0. */
uint64_t replica_leader(const struct replica *replica);
/* Whether this leader, or every majority that it could use, lacks room for new work. */
bool replica_pool_is_full(const struct replica *replica);
/* The leader that it does not follow for lack of room, or 0. */
uint64_t replica_ignored_leader(const struct replica *replica);
/* Whether a ledger with that last commit names every file that the log needs, so that the store may
 * be swept by it. */
bool replica_may_sweep(const struct replica *replica, uint64_t index);
/* False past the last. The texts last until the next call of another function. */
bool replica_member_at(const struct replica *replica, size_t index, struct replica_member *member);
/* Whether a majority of the others is in touch; or that one is not, and another is. Those that are
 * revoked already must be given as out of touch. */
bool replica_may_revoke(const struct replica_member *members, size_t count, uint64_t id);
