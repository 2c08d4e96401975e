/* Implements one member's part in a group's messages: ports, calls that open regions of memory
 * to their receiver, and moves to and from those regions. The library and the simulator drive
 * it, and it does no I/O.
 *
 * Whatever takes time is an op, which the caller owns and keeps in place until it has ended.
 * Every op ends: with its answer, at its deadline, or when the member that it needs is lost. A
 * lost member stays lost. Frames hold numbers as the machine does, so a group has one
 * architecture. */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "base/map.h"

#include <stdatomic.h>
#include <stdbool.h>

enum {
    MESSAGING_MAX_MEMBERS = 4096,
    MESSAGING_MAX_PORTS = 1024, /* open at one member */
    MESSAGING_MAX_NAME_BYTES = 255,
    MESSAGING_MAX_REGIONS = 16,
    MESSAGING_MAX_REPLICAS = 15,
    MESSAGING_INLINE_BYTES = 4096,
    MESSAGING_WINDOW = 64,    /* calls from one member to one port that have no reply yet */
    MESSAGING_GROUP_PORT = 0, /* always open, and nameless */
    MESSAGING_READ = 1,
    MESSAGING_WRITE = 2,
};

#define MESSAGING_ANYONE UINT32_MAX
#define MESSAGING_NEVER UINT64_MAX
#define MESSAGING_MAX_REGION_BYTES ((UINT64_C(1) << 61) - 1)

/* These numbers cross links. */
enum messaging_status {
    MESSAGING_PENDING = 1,
    MESSAGING_OK = 0,
    MESSAGING_INVALID = -1,
    MESSAGING_TIMEOUT = -2,
    MESSAGING_GONE = -3,
    MESSAGING_REFUSED = -4,
    MESSAGING_REVOKED = -5,
    MESSAGING_SPLIT = -6,
};

struct messaging_region {
    void *bytes;
    size_t size;
    unsigned rights;
    size_t moved; /* the end of the last byte that was written */
};

struct messaging_address {
    uint32_t member;
    uint32_t port;
};

/* Bytes in another process, which are good for as long as the word at ticket_at is ticket. */
struct messaging_source {
    uint64_t at;
    uint64_t ticket_at;
    uint64_t ticket;
};

/* None may call back. */
struct messaging_hooks {
    void *context;
    void (*send)(void *context, uint32_t to, const void *frame, size_t size);
    /* NULL between hosts. Gives OK, REVOKED, or REFUSED if the system does not allow it. */
    enum messaging_status (*read)(void *context, uint32_t from,
                                  const struct messaging_source *source, void *bytes, size_t size);
    /* Optional. Gives NULL, or the place in which to build the frame that is sent next. */
    void *(*reserve)(void *context, uint32_t to, size_t size);
};

struct messaging_plan {
    struct messaging_hooks hooks;
    uint32_t self;
    uint32_t members;
    uint32_t chunk_bytes; /* of a move, in one frame */
    bool lossy;           /* frames may be lost, repeated, or overtaken when the route changes */
    uint64_t seed;
};

struct messaging {
    struct messaging_plan plan;
    uint64_t now_ms;  /* the driver sets it before any call */
    uint64_t wake_ms; /* when messaging_advance() is next due */
    uint64_t news;    /* grows with all that somebody may wait for */
    uint64_t heard;   /* frames */
    uint64_t begun;   /* frames and ops */
    struct map ops;

    /* The rest is private. */
    struct messaging_peer *peers;
    struct map ports;
    struct map lanes;
    uint64_t idle_lane; /* the key of the one lane that is kept with no calls */
    struct incoming_call *spare_call;
    struct deque loopback;
    struct buffer frame;
    uint64_t serial;
    uint64_t tick_ms; /* 0 while no stream needs one */
    uint32_t last_port;
};

struct op {
    enum messaging_status status;
    uint32_t peer; /* or MESSAGING_ANYONE */
    uint64_t id;
    _Atomic uint64_t ticket; /* ~id unless it is cut short */
    uint64_t deadline_ms;
    void (*undo)(struct messaging *messaging, struct op *op); /* if it is cut short */
    void (*then)(struct messaging *messaging, void *owner);
    void *owner;
};

struct call {
    struct op op;
    struct messaging_address to;
    struct messaging_region *regions;
    uint32_t count; /* above 80 bytes, GCC clears a struct in a way that takes 20 ns */
    bool departed;  /* or else the window is full */
};

/* A region as its receiver knows it. */
struct messaging_descriptor {
    uint64_t size : 61;
    uint64_t rights : 2;
    uint64_t inlined : 1;
    uint64_t at; /* its address; or if it came inline, its offset in the incoming call */
};

/* A call at its receiver, until the reply. */
struct incoming_call {
    uint32_t from;
    uint32_t port;
    uint64_t id;
    uint64_t ticket_at;
    bool queued;
    bool revoked;
    bool small; /* its memory can serve any other small one */
    size_t count;
    struct messaging_descriptor regions[];
};

struct move {
    struct op op;
    bool writes;
    uint32_t region;
    uint64_t offset;
    char *bytes;
    size_t size;

    uint64_t call;
    size_t asked, done;
};

/* Waits for an incoming call. One that pulls also takes the incoming call's first region, and
 * replies. */
struct receive_op {
    struct op op;
    struct port *port;
    uint32_t from; /* or MESSAGING_ANYONE */
    bool pulls;
    void *bytes;
    size_t size; /* the room, and afterwards what came */

    struct incoming_call *incoming_call;
    bool empty; /* the incoming call had no region */
    struct move move;
};

struct port {
    uint32_t number;
    _Atomic size_t waiting; /* any thread may read it */
    struct deque incoming_calls;
    struct deque receive_ops;
};

void messaging_init(struct messaging *messaging, const struct messaging_plan *plan);
/* Any bytes are safe. A member that sends nonsense is lost. */
void messaging_receive(struct messaging *messaging, uint32_t from, const void *bytes, size_t size);
/* Is due at wake_ms, and may be after any other call. */
void messaging_advance(struct messaging *messaging);
static inline bool messaging_is_due(const struct messaging *messaging)
{
    return messaging->loopback.count || messaging->now_ms >= messaging->wake_ms;
}
/* What was under way to the member may have been lost. */
void messaging_reroute(struct messaging *messaging, uint32_t member);
void messaging_lose(struct messaging *messaging, uint32_t member);
bool messaging_is_lost(const struct messaging *messaging, uint32_t member);
void messaging_say_farewell(struct messaging *messaging);
/* Ends every op, and tells the others. */
void messaging_leave(struct messaging *messaging);
/* Whether all that was sent has arrived, or never will. */
bool messaging_is_settled(const struct messaging *messaging);
/* Not while it has ops. */
void messaging_free(struct messaging *messaging);

/* Gives a deadline to an op that was begun with none. */
void op_limit(struct messaging *messaging, struct op *op, uint64_t deadline_ms);
/* Does nothing to one that has ended. */
void op_cancel(struct messaging *messaging, struct op *op, enum messaging_status status);

/* NULL if too many are open. Every member hears of the name. */
struct port *port_open(struct messaging *messaging, const char *name);
/* NULL unless it is open. */
struct port *port_get(const struct messaging *messaging, uint32_t number);
void port_close(struct messaging *messaging, struct port *port);
/* Up to room of the ports with this name, in the order of their members. */
size_t port_find(const struct messaging *messaging, const char *name,
                 struct messaging_address *found, size_t room);

/* Each takes a struct that is zeroed but for its first group of fields. It may end at once. */
void call_begin(struct messaging *messaging, struct call *call, uint64_t deadline_ms);
void receive_op_start(struct messaging *messaging, struct receive_op *receive_op,
                      uint64_t deadline_ms);
void move_start(struct messaging *messaging, struct move *move, struct incoming_call *incoming_call,
                uint64_t deadline_ms);

/* A region's bytes, if they came with the call and may still be read. Otherwise it takes a move. */
static inline const void *incoming_call_bytes(const struct messaging *messaging,
                                              const struct incoming_call *incoming_call,
                                              uint32_t index)
{
    const struct messaging_descriptor *region = &incoming_call->regions[index];
    return region->inlined && !incoming_call->revoked && incoming_call->from != messaging->plan.self
               ? (const char *)incoming_call->regions + region->at
               : NULL;
}

/* Frees the incoming call. answers is NULL, or has an entry for each of its regions; together they
 * fit MESSAGING_INLINE_BYTES. Says whether the sender was still waiting, as far as is known. */
enum messaging_status incoming_call_reply(struct messaging *messaging,
                                          struct incoming_call *incoming_call,
                                          enum messaging_status status,
                                          const struct messaging_region *answers);
