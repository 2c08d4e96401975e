/* A replica's state. replica.c starts it and follows its role, replica_io.c is libraft's disk,
 * network and state machine, replica_receive.c decides when libraft sees a message, and
 * replica_members.c keeps track of the others. */
#pragma once

#include "base/deque.h"
#include "replica/raft_codec.h"
#include "replica/replica.h"
#include "replica/replica_log.h"

/* A newcomer has so many rounds, each at most so long, to catch up the rest of the way. */
enum { REPLICA_PROMOTION_ROUNDS = 2, REPLICA_PROMOTION_ROUND_MS = 2000 };

struct replica_peer {
    uint64_t id;
    char *description; /* from its last knock, or NULL */
    char *version;
    uint64_t knocked_ms;
    uint64_t full_ms; /* when it last said that it lacks room, or 0 if it has room */
    /* The rest is a leader's. */
    uint64_t confirmed_ms; /* when we sent the latest message that it has answered */
    uint64_t stored;       /* the last index that it has */
};

struct replica {
    struct replica_options options;
    struct replica_log_self self;
    struct raft raft;
    struct raft_io io;
    struct raft_fsm fsm;
    raft_io_tick_cb tick;
    raft_io_recv_cb receive;
    struct deque completions; /* libraft must not be called back from within a request */
    uint64_t started_ms;
    uint64_t ticks;
    bool ended;
    bool must_reload;
    bool is_full;

    uint64_t applied;       /* to the ledger */
    uint64_t last_commit;   /* that libraft has passed on */
    uint64_t last_change;   /* of members, in the log */
    uint64_t loaded_commit; /* the last in the log at the start */
    uint64_t snapshot_index;
    uint64_t snapshot_term;
    uint64_t snapshot_bytes; /* of the commits since */
    struct {
        Wire__RaftSnapshot *snapshot; /* NULL unless one waits for the ledger */
        unsigned trailing;
        struct raft_io_snapshot_put *request;
        raft_io_snapshot_put_cb done;
    } put;

    /* A standby's. */
    const Wire__RaftMessage *answering;
    struct deque held; /* messages that wait for files, oldest first */
    size_t held_bytes;
    size_t fetching; /* for this many of them */
    uint64_t heard_ms;
    Wire__ReplicaMessage *early_request; /* for a pre-vote, or NULL */
    /* When the files of the latest leader have not fitted. */
    struct {
        uint64_t term; /* of that leader */
        uint64_t pause_ms;
        uint64_t retry_ms; /* 0 if all have fitted */
    } unstored;
    uint64_t ignored_leader;

    /* A leader's. */
    uint64_t first_commit; /* 0 until it is elected */
    struct map peers;
    uint64_t *roll; /* NULL until it is set */
    size_t roll_count;
    uint64_t revoked_ticks; /* since it found itself off the roll */
    /* Later versions of libraft call back only through their own raft_io, so requests have no
     * hooks. */
    struct deque proposals;
    struct raft_change change;
    uint64_t promotee;
    uint64_t promotion_ends_ms;
    struct raft_transfer transfer;
    uint64_t handed_over_ms; /* 0 until it begins to */
};

static inline uint64_t replica_now_ms(const struct replica *replica)
{
    return replica->options.hooks.now_ms(replica->options.hooks.context);
}

/* libraft's getters take no const. */
static inline struct raft *replica_raft(const struct replica *replica)
{
    return (struct raft *)&replica->raft;
}

static inline bool replica_lacks_room(const struct replica *replica)
{
    return replica->is_full || replica_now_ms(replica) < replica->unstored.retry_ms;
}

void replica_end(struct replica *replica, enum replica_end end, const char *why);
/* After each call of libraft. */
void replica_settle(struct replica *replica);
bool replica_send(struct replica *replica, uint64_t to, Wire__ReplicaMessage *message);

void replica_io_init(struct replica *replica);
/* Finishes the requests that can be finished. */
void replica_io_complete(struct replica *replica);

void replica_receive_drop_held(struct replica *replica);
/* After each tick. */
void replica_receive_review(struct replica *replica);

NEVER_NULL struct replica_peer *replica_members_peer(struct replica *replica, uint64_t id);
void replica_members_hear_knock(struct replica *replica, const Wire__ReplicaMessage *knock);
/* Takes a leader one step towards its roll. */
void replica_members_steer(struct replica *replica);
/* Whether a member that is in touch still needs the entries up to that index. */
bool replica_members_lag(const struct replica *replica, uint64_t index);
void replica_members_free(struct replica *replica);
