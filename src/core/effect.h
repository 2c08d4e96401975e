/* An effect is one thing that the core wants done: send a message, write to the ledger, start a
 * task. core_step() returns them in a list, and the driver performs them in order once the step is
 * over. The kind says which member of the union is set, and each kind below names that member
 * first. Whatever an effect points to stays valid while the driver performs that effect. */
#pragma once

#include "base/arena.h"
#include "base/deque.h"
#include "wire/locks.pb-c.h"
#include "wire/message.h"

#include <stdbool.h>

enum effect_kind {
    EFFECT_SEND,         /* send */
    EFFECT_ROUTE_UP,     /* peer, the coordinator or a descendant, has a new circuit through here */
    EFFECT_ROUTE_DOWN,   /* peer */
    EFFECT_DIAL,         /* dial: that node is worth a link */
    EFFECT_SURVEYED,     /* Every node's statistics have come. */
    EFFECT_TELL,         /* told, a message for the client on this node */
    EFFECT_WRITE,        /* write: answered by EVENT_COMMITTED */
    EFFECT_VOTER_RECORD, /* voter_record; those of one step reach the disk together or not at all */
    EFFECT_PREPARE,      /* prepare: answered by EVENT_PREPARED */
    EFFECT_START,        /* start: answered by EVENT_EXITED */
    EFFECT_KILL,         /* slot */
    EFFECT_WITHDRAW,     /* slot: as a kill, but only if the attempt is still queued */
    EFFECT_SIGNAL,       /* signal, from the job's user or for want of memory */
    EFFECT_CONTINUE_QUEUE, /* Answers an event that says that the queue has stopped. */
    EFFECT_PAUSE,          /* Every process of every task stops, and none starts. */
    EFFECT_RESUME,         /* They go on. */
    EFFECT_DISCARD,        /* result, whose spool files nobody will read */
    EFFECT_KEEP,           /* result, which should outlive this process */
    EFFECT_RELEASE,        /* result, which ran here: its copy on disk and its blobs may go */
    EFFECT_PIN,            /* result, whose blobs a vote needs */
    EFFECT_UNPIN,          /* result, whose blobs need that pin no more */
    EFFECT_DROP_PINS,      /* pins, which came with an event */
    EFFECT_SWEEP,          /* Blobs that are neither pinned nor named in the ledger are removed. */
    EFFECT_CUT,            /* cut: answered by EVENT_CUT */
    EFFECT_CUT_END,        /* No more of that stage is wanted, so the driver may close its input. */
    EFFECT_PULL,           /* pull */
    EFFECT_COMPARE,        /* compare: answered by EVENT_COMPARED */
    EFFECT_FORGET,         /* job */
    EFFECT_ASK,            /* ask: answered by EVENT_ANSWERED */
    EFFECT_UNASK,          /* broadcast, whose command is killed */
    EFFECT_PROBE,          /* Answered by EVENT_PROBED. */
    EFFECT_LEAVE,          /* text, which may say why the coordinator has dismissed this worker */
    EFFECT_WARN,           /* text */
    EFFECT_NOTE,           /* text, for a pool's log */
    EFFECT_WAKE,           /* at_ms, which replaces the last; NEVER for no timer */
};

#define NEVER UINT64_MAX

/* EVENT_RUNNING must follow, unless the attempt ends within a moment. */
struct attempt_start {
    uint64_t job;
    const Wire__Task *task; /* It lasts until the attempt's first event. */
    uint32_t slot;          /* from 1 */
    uint32_t slots;
    uint64_t total; /* of the job's tasks */
    uint64_t gpus;  /* a bit for each */
    uint32_t lanes; /* If set, it is queued, and starts when fewer attempts than this run. */
    uint64_t node_memory_bytes; /* that all tasks may use together; UINT64_MAX for the machine's */
    bool stops_queue;           /* if it fails. A range that is left unfinished always does. */
};

struct comparison_request {
    uint64_t job;
    const Wire__Job *spec; /* NULL if the job has ended, and wants no answer */
    const Wire__Output *pair[2];
    const char *name; /* of the file that the two outputs stand for */
};

/* Asks for more tasks of a stage behind a barrier, cut from the output of the stages before it. */
struct cut_request {
    uint64_t job;
    const Wire__Job *spec;
    uint64_t after_task;
};

struct effect {
    enum effect_kind kind;
    union {
        struct {
            uint64_t peer; /* a neighbour or a client */
            const Wire__Message *message;
        } send;
        uint64_t peer;
        struct {
            uint64_t peer;
            const char *address;
        } dial;
        const Wire__Message *told;
        struct {
            const Wire__Write *change;
            bool urgent; /* Something waits for it. */
            bool tied;   /* It goes in one commit with the next. */
        } write;
        const Wire__VoterRecord *voter_record;
        struct {
            uint64_t job;
            const Wire__Job *spec;
        } prepare;
        struct attempt_start start;
        uint32_t slot;
        struct {
            uint32_t slot;
            uint32_t number;
            /* It is sent only as the first step of the kill that follows. SIGKILL also cuts short
             * a kill that has begun. */
            bool begins_kill;
        } signal;
        const Wire__Result *result;
        struct comparison_request compare;
        uint64_t job;
        struct {
            uint64_t broadcast;
            const char *command;
        } ask;
        uint64_t broadcast;
        const char *text;
        uint64_t at_ms;
        uint64_t pins;
        struct cut_request cut;
        struct {
            uint64_t id;   /* as in EVENT_BLOB_WANTED */
            uint64_t peer; /* a holder, or COORDINATOR_NODE once all holders have failed */
            const char *address;
        } pull;
    };
};

/* The effects that wait to be performed, oldest first. A zeroed list is empty. */
struct effects {
    struct deque waiting;
    struct arena arena;
    struct deque adopted;
    bool performing;
};

typedef void effect_handler(void *context, const struct effect *effect);

/* Appends a copy of the effect and of all that it points to, except for the task of a start. */
void effects_add(struct effects *effects, const struct effect *effect);
/* As effects_add(), but for an effect whose pointers outlast it, so that they are not copied. */
void effects_add_borrowed(struct effects *effects, const struct effect *effect);
/* Frees a protobuf message once the effects so far have been performed. */
void effects_adopt(struct effects *effects, void *message);
/* Gives each effect to the handler in order, and empties the list. The handler may step the core.
 * The effects of that step join the end of the list, and its own call of this returns at once. */
void effects_perform(struct effects *effects, effect_handler *handler, void *context);
void effects_free(struct effects *effects);
