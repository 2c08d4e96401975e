/* What goes into the core, and what comes out. All pointers are borrowed for one call. */
#pragma once

#include "wire/locks.pb-c.h"
#include "wire/message.h"

#include <stdbool.h>

enum event_kind {
    EVENT_TIMER,
    /* A peer's message has passed forward_admit() and validate_message(). */
    EVENT_MESSAGE,     /* message; with a Survey, bytes_sent by this node */
    EVENT_LINK_UP,     /* peer, a member. Messages on a link arrive in order, until it is down */
    EVENT_LINK_DOWN,   /* peer, and for_good if it cannot come back */
    EVENT_CLIENT_GONE, /* peer, a program of this machine */
    EVENT_RECALLED,    /* voter record, from the disk, before the first link */
    EVENT_RECORDED,    /* writes: how many voter records are durable, of all since the start */
    /* For a worker. */
    EVENT_KEPT,     /* result, from the disk, before the first link */
    EVENT_CAPACITY, /* capacity: this node's name, slots and resources; before the first link */
    EVENT_PREPARED, /* job, and trouble if it failed */
    EVENT_CHUNK,    /* slot, lane, chunk */
    EVENT_EXITED,   /* slot, lane, result, killed */
    EVENT_SEATED,   /* slot, which has got its job's lock */
    EVENT_PROBED,   /* load, free_bytes */
    EVENT_UNPAUSED, /* paused_ms, which no timeout counts */
    EVENT_OWNER,    /* owner */
    EVENT_ANSWERED, /* job, which is the broadcast, and result, with its output in memory */
    /* For a coordinator. */
    EVENT_RECOVERED, /* recovery, before all else in a lasting pool */
    EVENT_COMMITTED, /* writes: how many are durable, of all since the start */
    EVENT_COMPARED,  /* job, same; or trouble, if the command could not say */
    EVENT_SURVEY,    /* asks for every node's statistics: answered by EFFECT_SURVEYED */
    EVENT_LOADED,    /* loaded: an answer from the ledger, before its EVENT_COMMITTED */
    EVENT_UNFETCHED, /* message, a result whose files did not come; trouble, and own_fault */
    EVENT_DISK,      /* trouble, if the ledger is short of room; else it has room again */
};

struct event {
    enum event_kind kind;
    uint32_t slot;
    uint32_t lane; /* of a queued attempt: the slot as users see it */
    uint32_t load;
    uint64_t now_ms;
    const Wire__Message *message;
    uint64_t peer;
    uint64_t bytes_sent;
    const Wire__Hello *capacity;
    uint64_t job;
    const char *trouble;
    const Wire__Chunk *chunk;
    const Wire__Result *result;
    uint64_t free_bytes;
    uint64_t paused_ms;
    const struct owner_news *owner;
    const Wire__Recovery *recovery;
    uint64_t writes;
    const Wire__Loaded *loaded;
    const Wire__VoterRecord *voter_record;
    bool killed;
    bool same;
    bool for_good;
    bool own_fault; /* of this node's disk, and not of the sender */
    bool more;      /* another event follows at once, so the core may put off its decisions */
};

enum effect_kind {
    EFFECT_SEND,       /* message, on the link to peer */
    EFFECT_ROUTE_UP,   /* peer, the coordinator or a descendant, has a new circuit through here */
    EFFECT_ROUTE_DOWN, /* peer */
    EFFECT_DIAL,       /* peer, at the address in text, is worth a link */
    EFFECT_SURVEYED,
    EFFECT_TELL,  /* message, for the client on this node */
    EFFECT_WRITE, /* write; urgent if something waits for it; tied to the next in one commit */
    EFFECT_VOTER_RECORD, /* voter record; those of one step reach the disk together or not at all */
    EFFECT_PREPARE,      /* job, spec: answered by EVENT_PREPARED */
    EFFECT_START,        /* job, task, slot, slots, queued, total, gpus: answered by EVENT_EXITED */
    EFFECT_KILL,         /* slot */
    EFFECT_WITHDRAW,     /* slot: as a kill, but only if it is still queued */
    EFFECT_PAUSE,        /* every process of every task stops, and none starts */
    EFFECT_RESUME,       /* they go on */
    EFFECT_DISCARD,      /* result, whose spool files nobody will read */
    EFFECT_KEEP,         /* result, which should outlive this process */
    EFFECT_RELEASE,      /* result, which ran here: its copy on disk and its blobs may go */
    EFFECT_PIN,          /* result, whose blobs a vote needs */
    EFFECT_UNPIN,        /* result, once the writes so far are durable */
    EFFECT_COMPARE,      /* job, spec, pair, and their name as text: answered by EVENT_COMPARED.
                            Without a spec, the job has ended and wants no answer */
    EFFECT_FORGET,       /* job */
    EFFECT_ASK,   /* job, which is a broadcast, and text, its command: answered by EVENT_ANSWERED */
    EFFECT_UNASK, /* job: kills that command */
    EFFECT_PROBE, /* answered by EVENT_PROBED */
    EFFECT_LEAVE, /* the coordinator has dismissed this worker; text may say why */
    EFFECT_WARN,  /* text */
    EFFECT_NOTE,  /* text, for a pool's log */
    EFFECT_WAKE,  /* at_ms replaces the last; NEVER for no timer */
};

#define NEVER UINT64_MAX

struct effect {
    enum effect_kind kind;
    uint32_t slot; /* from 1 */
    uint32_t slots;
    bool urgent;
    bool tied;
    bool queued; /* it starts when fewer than slots attempts run */
    const Wire__Message *message;
    uint64_t peer;
    const Wire__Write *write;
    const Wire__VoterRecord *voter_record;
    uint64_t job;
    const Wire__Job *spec;
    const Wire__Task *task;
    uint64_t total;
    uint64_t gpus; /* a bit for each */
    const Wire__Result *result;
    const Wire__Output *pair[2];
    const char *text;
    uint64_t at_ms;
};

typedef void effect_handler(void *context, const struct effect *effect);
