/* An event is one thing that has happened to a node: a message has come, a task has ended, a write
 * has reached the disk. A driver (node/node.c, or the simulator) builds one and gives it to
 * core_step(). The kind says which member of the union is set, and each kind below names that
 * member first. The core copies what it keeps, so pointers need to last for the step alone. */
#pragma once

#include "wire/guardian.pb-c.h"
#include "wire/locks.pb-c.h"
#include "wire/message.h"

#include <stdbool.h>

enum event_kind {
    EVENT_TIMER,       /* The time of the last EFFECT_WAKE has come. */
    EVENT_CONTINUE,    /* The client on this node has had its turn: see core_drive(). */
    EVENT_MESSAGE,     /* message, which has passed forward_admit() and validate_message() */
    EVENT_LINK_UP,     /* link, to a member. Its messages arrive in order until it is down. */
    EVENT_LINK_DOWN,   /* link */
    EVENT_CLIENT_GONE, /* client, a program of this machine */
    EVENT_RECALLED,    /* voter_record, read from the disk before the first link */
    EVENT_RECORDED,    /* writes: how many voter records are durable, of all since the start */
    /* For a worker. */
    EVENT_KEPT,     /* result, read from the disk before the first link */
    EVENT_CAPACITY, /* capacity: this node's name, slots and resources, before the first link */
    EVENT_PREPARED, /* prepared */
    EVENT_CHUNK,    /* output */
    EVENT_EXITED,   /* exited */
    EVENT_RUNNING,  /* running: an attempt that was queued, or has waited for a lock, has begun */
    EVENT_PROBED,   /* probed */
    EVENT_MEMORY,   /* memory, unasked, while attempts run */
    EVENT_UNPAUSED, /* paused_ms, which no timeout counts */
    EVENT_OVERLOAD, /* is_overloaded: each true stops an attempt, and none starts until a false */
    EVENT_STRAIN,   /* is_strained: after a true, no attempt starts until a false */
    EVENT_OWNER,    /* owner */
    EVENT_ANSWERED, /* answered */
    EVENT_BLOB_WANTED,   /* wanted: answered by EFFECT_PULL, for one holder or several */
    EVENT_HOLDER_FAILED, /* failed: at most once for each of those, until the blob has ended */
    EVENT_BLOB_ENDED,    /* ended: the transfer of a wanted blob is over */
    /* For a coordinator. */
    EVENT_RECOVERED,  /* recovery, before all else in a lasting pool */
    EVENT_REPLICATED, /* The pool has several coordinators from now on. */
    EVENT_COMMITTED,  /* writes: how many ledger writes are durable, of all since the start */
    EVENT_ADMISSION,  /* admission, a change from the gateway, which only becomes a write */
    EVENT_COMPARED,   /* compared */
    EVENT_SURVEY,     /* Asks for every node's statistics, and is answered by EFFECT_SURVEYED. */
    EVENT_LOADED,     /* loaded: an answer from the ledger, before its EVENT_COMMITTED */
    EVENT_UNFETCHED,  /* unfetched */
    EVENT_DISK,       /* disk_trouble, if the ledger is short of room; NULL once it has room */
    EVENT_CAN_CUT,    /* The driver can perform EFFECT_CUT from now on. */
    EVENT_CUT,        /* offer: the next tasks behind a barrier, or the trouble in cutting them */
};

enum holder_fault {
    HOLDER_UNANSWERED, /* the dial, as behind a firewall */
    HOLDER_REFUSED,    /* there is no link, and that took no time to find out */
    HOLDER_BROKE_OFF,  /* it has gone or fallen silent, lacks the blob, or sent a wrong part */
};

struct holder_failure {
    uint64_t id;     /* as in EVENT_BLOB_WANTED */
    uint64_t holder; /* if it is unanswered */
    enum holder_fault fault;
};

struct attempt_output {
    uint32_t slot;
    uint32_t lane; /* of a queued attempt: the slot as users see it */
    const Wire__Chunk *chunk;
};

/* Of a range, the tasks after the one that runs are no longer part of the attempt. */
struct attempt_running {
    uint32_t slot;
    uint32_t lane;
    uint32_t age_ms;
    const Wire__Result *done; /* of a range: the tasks before the one that runs; or NULL */
    bool stopped;             /* no queued attempt starts until EFFECT_CONTINUE_QUEUE */
    uint64_t start_unix_us;   /* 0 if its process has yet to start */
};

/* The result may be for only the first tasks of a range. The others have not started. */
struct attempt_exit {
    uint32_t slot;
    uint32_t lane;
    const Wire__Result *result;
    bool killed;
    bool stopped; /* as above */
};

struct event {
    enum event_kind kind;
    bool more; /* Another event follows at once, so the core may put off its decisions. */
    uint64_t now_ms;
    /* The driver's number for pins that it holds on this event's blobs, or 0. It keeps them until
     * EFFECT_DROP_PINS. */
    uint64_t pins;
    union {
        struct {
            const Wire__Message *message;
            uint64_t bytes_sent; /* by this node so far; needed only with a Survey */
        };
        struct {
            uint64_t peer;
            bool for_good; /* The peer cannot come back. */
        } link;
        uint64_t client;
        const Wire__VoterRecord *voter_record;
        uint64_t writes;
        const Wire__Result *result;
        const Wire__Hello *capacity;
        struct {
            uint64_t job;
            const char *trouble; /* NULL if the job's tasks can start */
        } prepared;
        struct attempt_output output;
        struct attempt_running running;
        struct attempt_exit exited;
        struct {
            uint32_t load;
            uint64_t free_bytes;
        } probed;
        const Wire__MemorySample *memory;
        uint64_t paused_ms;
        bool is_overloaded;
        bool is_strained;
        const struct owner_news *owner;
        struct {
            uint64_t broadcast;
            const Wire__Result *result; /* with its output in memory */
        } answered;
        const Wire__Recovery *recovery;
        struct {
            uint64_t job;
            bool same;
            const char *trouble; /* if the command could not say */
        } compared;
        const Wire__Loaded *loaded;
        const Wire__AdmissionChange *admission;
        struct {
            const Wire__Message *message; /* a result whose files did not come */
            const char *trouble;
            bool own_fault; /* of this node's disk, and not of the sender */
        } unfetched;
        const char *disk_trouble;
        const Wire__Offer *offer;
        struct {
            uint64_t id; /* the driver's number for this transfer */
            const Wire__Blob *blob;
            uint64_t origin; /* the node that made it, or 0 */
        } wanted;
        struct holder_failure failed;
        struct {
            uint64_t id;
            bool stored;
        } ended;
    };
};
