/* One member's part in a group's messages: ports, calls that open regions, and moves on those.
 *
 * Whatever takes time is an errand, which the caller owns and keeps in place until it has ended.
 * Every errand ends: with its answer, at its deadline, or when the member it needs is lost. A lost
 * member stays lost. Frames hold numbers as the machine does, so a group has one architecture. */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "base/map.h"

#include <stdatomic.h>
#include <stdbool.h>

enum {
    POST_MAX_MEMBERS = 4096,
    POST_MAX_PORTS = 1024, /* open at one member */
    POST_MAX_NAME_BYTES = 255,
    POST_MAX_REGIONS = 16,
    POST_MAX_REPLICAS = 15,
    POST_INLINE_BYTES = 4096,
    POST_WINDOW = 64,    /* calls from one member to one port that have no reply yet */
    POST_GROUP_PORT = 0, /* always open, and nameless */
    POST_READ = 1,
    POST_WRITE = 2,
};

#define POST_ANYONE UINT32_MAX
#define POST_NEVER UINT64_MAX

/* These numbers cross links. */
enum post_status {
    POST_PENDING = 1,
    POST_OK = 0,
    POST_INVALID = -1,
    POST_TIMEOUT = -2,
    POST_GONE = -3,
    POST_REFUSED = -4,
    POST_REVOKED = -5,
    POST_SPLIT = -6,
};

struct post_region {
    void *bytes;
    size_t size;
    unsigned rights;
    size_t moved; /* the end of the last byte that was written */
};

struct post_address {
    uint32_t member;
    uint32_t port;
};

/* Bytes in another process, which are good for as long as the word at ticket_at is ticket. */
struct post_source {
    uint64_t at;
    uint64_t ticket_at;
    uint64_t ticket;
};

/* Neither may call back. */
struct post_hooks {
    void *context;
    void (*send)(void *context, uint32_t to, const void *frame, size_t size);
    /* NULL between hosts. Gives OK, REVOKED, or REFUSED if the system does not allow it. */
    enum post_status (*read)(void *context, uint32_t from, const struct post_source *source,
                             void *bytes, size_t size);
};

struct post_plan {
    struct post_hooks hooks;
    uint32_t self;
    uint32_t members;
    uint32_t chunk_bytes; /* of a move, in one frame */
    bool lossy;           /* frames may be lost, repeated, or overtaken when the route changes */
    uint64_t seed;
};

struct post {
    struct post_plan plan;
    uint64_t now_ms;  /* the driver sets it before any call */
    uint64_t wake_ms; /* when post_advance() is next due */
    uint64_t news;    /* grows with all that somebody may wait for */
    uint64_t heard;   /* frames */
    struct map errands;

    /* The rest is private. */
    struct post_peer *peers;
    struct map ports;
    struct map lanes;
    struct deque loopback;
    struct buffer body, frame;
    uint64_t serial;
    uint64_t tick_ms; /* 0 while no line needs one */
    uint32_t last_port;
};

struct errand {
    enum post_status status;
    uint32_t peer; /* or POST_ANYONE */
    uint64_t id;
    _Atomic uint64_t ticket; /* ~id until it ends */
    uint64_t deadline_ms;
    void (*undo)(struct post *post, struct errand *errand); /* if it is cut short */
    void (*then)(struct post *post, void *owner);
    void *owner;
};

struct call {
    struct errand errand;
    struct post_address to;
    struct post_region *regions;
    size_t count;
    bool departed; /* or else the window is full */
};

/* A region as its receiver knows it. */
struct post_descriptor {
    uint64_t size;
    uint64_t at; /* its address; or if it came inline, its offset in the letter */
    uint32_t rights;
    uint32_t inlined;
};

/* A call at its receiver, until the reply. */
struct letter {
    uint32_t from;
    uint32_t port;
    uint64_t id;
    uint64_t ticket_at;
    bool queued;
    bool revoked;
    size_t count;
    struct post_descriptor regions[];
};

struct move {
    struct errand errand;
    bool writes;
    uint32_t region;
    uint64_t offset;
    char *bytes;
    size_t size;

    uint64_t call;
    size_t asked, done;
};

/* Waits for a letter. One that pulls also takes the letter's first region, and replies. */
struct wish {
    struct errand errand;
    struct port *port;
    uint32_t from; /* or POST_ANYONE */
    bool pulls;
    void *bytes;
    size_t size; /* the room, and afterwards what came */

    struct letter *letter;
    bool empty; /* the letter had no region */
    struct move move;
};

struct port {
    uint32_t number;
    _Atomic size_t waiting; /* any thread may read it */
    struct deque letters;
    struct deque wishes;
};

void post_init(struct post *post, const struct post_plan *plan);
/* Any bytes are safe. A member that sends nonsense is lost. */
void post_receive(struct post *post, uint32_t from, const void *bytes, size_t size);
/* Due after any other call, and at wake_ms. */
void post_advance(struct post *post);
/* What was under way to the member may have been lost. */
void post_reroute(struct post *post, uint32_t member);
void post_lose(struct post *post, uint32_t member);
bool post_is_lost(const struct post *post, uint32_t member);
void post_say_farewell(struct post *post);
/* Ends every errand, and tells the others. */
void post_leave(struct post *post);
/* Whether all that was sent has arrived, or never will. */
bool post_is_settled(const struct post *post);
/* Not while it has errands. */
void post_free(struct post *post);

/* Does nothing to one that has ended. */
void errand_cancel(struct post *post, struct errand *errand, enum post_status status);

/* NULL if too many are open. Every member hears of the name. */
struct port *port_open(struct post *post, const char *name);
/* NULL unless it is open. */
struct port *port_get(const struct post *post, uint32_t number);
void port_close(struct post *post, struct port *port);
/* Up to room of the ports with this name, in the order of their members. */
size_t port_find(const struct post *post, const char *name, struct post_address *found,
                 size_t room);

/* Each takes a struct that is zeroed but for its first group of fields. It may end at once. */
void call_begin(struct post *post, struct call *call, uint64_t deadline_ms);
void wish_start(struct post *post, struct wish *wish, uint64_t deadline_ms);
void move_start(struct post *post, struct move *move, struct letter *letter, uint64_t deadline_ms);

/* Frees the letter. answers is NULL, or has an entry for each of its regions; together they fit
 * POST_INLINE_BYTES. Says whether the sender was still waiting, as far as is known. */
enum post_status letter_reply(struct post *post, struct letter *letter, enum post_status status,
                              const struct post_region *answers);
