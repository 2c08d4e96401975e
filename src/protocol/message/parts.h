/* Declares the frames between members, and what the files of this folder call in each other.
 * Code outside the folder uses messaging.h and service.h. */
#pragma once

#include "protocol/message/messaging.h"
#include "protocol/window.h"

/* These numbers cross links. */
enum messaging_kind {
    /* Outside the order of a stream. */
    MESSAGING_ACKNOWLEDGE,
    MESSAGING_PROBE,   /* size: frames sent; offset: the round */
    MESSAGING_MISSING, /* offset: the round */
    MESSAGING_DISOWN,  /* the sender has lost the receiver */
    /* In order, and once. */
    MESSAGING_FAREWELL,
    MESSAGING_OPEN,   /* port; the body is its name */
    MESSAGING_CLOSE,  /* port */
    MESSAGING_CALL,   /* call, port, ticket_at, region: how many; descriptors, and inline bytes */
    MESSAGING_CANCEL, /* call */
    MESSAGING_REPLY,  /* call, port, status; for each region a size and bytes, or no body */
    MESSAGING_PULL,   /* call, move, region, offset, size */
    MESSAGING_PUSH,   /* the same, with the bytes; or with at and ticket_at */
    MESSAGING_MOVED,  /* answers either: the same, with status, and the bytes of a pull */
};

struct messaging_frame {
    uint64_t call;
    uint64_t ticket_at;
    uint32_t port;
    uint16_t region;
    uint8_t kind;
    int8_t status;
    /* Where no frame is lost, a call and a reply end here, since each cache line costs time. */
    uint64_t number;
    uint64_t received;
    uint64_t move;
    uint64_t offset;
    uint64_t size;
    uint64_t at;
};

enum { MESSAGING_SHORT_FRAME_BYTES = offsetof(struct messaging_frame, number) };

static inline bool messaging_is_short(const struct messaging *messaging, uint8_t kind)
{
    return !messaging->plan.lossy && (kind == MESSAGING_CALL || kind == MESSAGING_REPLY);
}

struct messaging_body {
    const char *bytes;
    size_t size;
};

struct messaging_peer {
    bool lost;
    bool indirect; /* its memory cannot be read, or it cannot read ours */
    struct deque names;
    struct map incoming_calls;
    struct deque moves; /* with more to ask for */
    size_t moving_bytes;
    struct window window;
    bool awaited;
};

struct packed_frame {
    size_t size;
    char bytes[];
};

void op_start(struct messaging *messaging, struct op *op, uint32_t peer, uint64_t deadline_ms,
              void (*undo)(struct messaging *messaging, struct op *op));
/* The op may be freed by the time it returns. */
void op_end(struct messaging *messaging, struct op *op, enum messaging_status status);
/* NULL unless it is of the kind that has this undo, and waits for that peer. */
void *op_find(const struct messaging *messaging, uint64_t id, uint32_t peer,
              void (*undo)(struct messaging *messaging, struct op *op));

/* A frame that is built where it is kept or sent from. */
struct draft {
    uint32_t to;
    char *bytes, *body;
    size_t size;
    struct packed_frame *packed;
};

/* The caller fills the body between these two, and sends nothing else meanwhile. */
void reliable_stream_draft(struct messaging *messaging, struct draft *draft, uint32_t to,
                           const struct messaging_frame *frame, size_t body_size);
void reliable_stream_post(struct messaging *messaging, const struct draft *draft);
void reliable_stream_send(struct messaging *messaging, uint32_t to, struct messaging_frame frame,
                          struct messaging_body body);
void reliable_stream_signal(struct messaging *messaging, uint32_t to, enum messaging_kind kind,
                            uint64_t round);
/* Whether the frame is the next in order. */
bool reliable_stream_accept(struct messaging *messaging, uint32_t from,
                            const struct messaging_frame *frame, size_t size);
void reliable_stream_start_ticking(struct messaging *messaging);
void reliable_stream_tick(struct messaging *messaging);

/* Those that take a frame are false if it is nonsense. */
bool port_hear_name(struct messaging *messaging, uint32_t from, const struct messaging_frame *frame,
                    struct messaging_body body);
bool port_hear_call(struct messaging *messaging, uint32_t from, const struct messaging_frame *frame,
                    struct messaging_body body);
void port_revoke(struct messaging *messaging, struct incoming_call *incoming_call);
void port_free(void *pointer);

struct call *call_find(const struct messaging *messaging, uint64_t id, uint32_t peer);
bool call_hear_reply(struct messaging *messaging, uint32_t from,
                     const struct messaging_frame *frame, struct messaging_body body);
void call_free_lane(void *pointer);

bool move_serve(struct messaging *messaging, uint32_t from, const struct messaging_frame *frame,
                struct messaging_body body);
bool move_hear(struct messaging *messaging, uint32_t from, const struct messaging_frame *frame,
               struct messaging_body body);

static inline bool messaging_fits(uint64_t offset, uint64_t size, uint64_t room)
{
    return offset <= room && size <= room - offset;
}
