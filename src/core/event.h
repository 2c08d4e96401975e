/* What goes into the core, and what comes out. All pointers are borrowed for one call. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

enum event_kind {
    EVENT_TIMER,
    EVENT_MESSAGE,   /* message */
    EVENT_CAPACITY,  /* capacity: this node's slots and resources */
    EVENT_PREPARED,  /* job, and trouble if it failed */
    EVENT_CHUNK,     /* slot, lane, chunk */
    EVENT_EXITED,    /* slot, lane, result, killed */
    EVENT_PROBED,    /* load, free_bytes */
    EVENT_UNPAUSED,  /* paused_ms, which no timeout counts */
    EVENT_COMMITTED, /* writes: how many are durable, of all so far */
    EVENT_LOADED,    /* loaded: the answer to a Load */
};

struct event {
    enum event_kind kind;
    uint64_t now_ms;
    const Wire__Message *message;
    const Wire__Hello *capacity;
    uint64_t job;
    const char *trouble;
    uint32_t slot;
    uint32_t lane; /* of a queued attempt: the slot as users see it */
    const Wire__Chunk *chunk;
    const Wire__Result *result;
    bool killed;
    uint32_t load;
    uint64_t free_bytes;
    uint64_t paused_ms;
    uint64_t writes;
    const Wire__Offer *loaded;
};

enum effect_kind {
    EFFECT_TELL,     /* message, for the client on this node */
    EFFECT_WRITE,    /* write; urgent if something waits for it */
    EFFECT_PREPARE,  /* job, spec: answered by EVENT_PREPARED */
    EFFECT_START,    /* job, task, slot, slots, queued, total, gpus: answered by EVENT_EXITED */
    EFFECT_KILL,     /* slot */
    EFFECT_WITHDRAW, /* slot: as a kill, but only if it is still queued */
    EFFECT_DISCARD,  /* result, whose output nobody will read */
    EFFECT_FORGET,   /* job */
    EFFECT_PROBE,    /* answered by EVENT_PROBED */
    EFFECT_WARN,     /* text */
    EFFECT_WAKE,     /* at_ms replaces the last; NEVER for no timer */
};

#define NEVER UINT64_MAX

struct effect {
    enum effect_kind kind;
    const Wire__Message *message;
    const Wire__Write *write;
    bool urgent;
    uint64_t job;
    const Wire__Job *spec;
    const Wire__Task *task;
    uint32_t slot; /* from 1 */
    uint32_t slots;
    bool queued; /* it starts when fewer than slots attempts run */
    uint64_t total;
    uint64_t gpus; /* a bit for each */
    const Wire__Result *result;
    const char *text;
    uint64_t at_ms;
};

typedef void effect_handler(void *context, const struct effect *effect);
