/* What the files of this folder share. */
#pragma once

#include "protocol/message/messaging.h"

/* These numbers cross links. */
enum post_kind {
    /* Outside the order of a line. */
    POST_ACKNOWLEDGE,
    POST_PROBE,   /* size: frames sent; offset: the round */
    POST_MISSING, /* offset: the round */
    POST_DISOWN,  /* the sender has lost the receiver */
    /* In order, and once. */
    POST_FAREWELL,
    POST_OPEN,   /* port; the body is its name */
    POST_CLOSE,  /* port */
    POST_CALL,   /* call, port, ticket_at, region: how many; descriptors, and inline bytes */
    POST_CANCEL, /* call */
    POST_REPLY,  /* call, port, status; for each region a size and bytes, or no body */
    POST_PULL,   /* call, move, region, offset, size */
    POST_PUSH,   /* the same, with the bytes; or with at and ticket_at */
    POST_MOVED,  /* answers either: the same, with status, and the bytes of a pull */
};

struct post_frame {
    uint64_t number;
    uint64_t received;
    uint64_t call;
    uint64_t move;
    uint64_t offset;
    uint64_t size;
    uint64_t at;
    uint64_t ticket_at;
    uint32_t port;
    uint16_t region;
    uint8_t kind;
    int8_t status;
};

struct post_body {
    const char *bytes;
    size_t size;
};

struct post_peer {
    bool lost;
    bool indirect; /* its memory cannot be read, or it cannot read ours */
    struct deque names;
    struct map letters;
    struct deque moves; /* with more to ask for */
    size_t moving_bytes;

    uint64_t sent, received;
    struct deque kept; /* the last that were sent */
    size_t owed_bytes; /* received since the last acknowledgement */
    uint64_t round;    /* of sending again */
    uint32_t silent_ticks;
    bool awaited;
};

struct parcel {
    size_t size;
    char bytes[];
};

void errand_start(struct post *post, struct errand *errand, uint32_t peer, uint64_t deadline_ms,
                  void (*undo)(struct post *post, struct errand *errand));
/* The errand may be freed by the time it returns. */
void errand_end(struct post *post, struct errand *errand, enum post_status status);
/* NULL unless it is of the kind that has this undo, and waits for that peer. */
void *errand_find(const struct post *post, uint64_t id, uint32_t peer,
                  void (*undo)(struct post *post, struct errand *errand));

void line_send(struct post *post, uint32_t to, struct post_frame frame, struct post_body body);
void line_signal(struct post *post, uint32_t to, enum post_kind kind, uint64_t round);
/* Whether the frame is the next in order. */
bool line_accept(struct post *post, uint32_t from, const struct post_frame *frame, size_t size);
void line_start_ticking(struct post *post);
void line_tick(struct post *post);

/* Those that take a frame are false if it is nonsense. */
bool port_hear_name(struct post *post, uint32_t from, const struct post_frame *frame,
                    struct post_body body);
bool port_hear_call(struct post *post, uint32_t from, const struct post_frame *frame,
                    struct post_body body);
void port_revoke(struct post *post, struct letter *letter);
void port_free(void *pointer);

struct call *call_find(const struct post *post, uint64_t id, uint32_t peer);
bool call_hear_reply(struct post *post, uint32_t from, const struct post_frame *frame,
                     struct post_body body);
void call_free_lane(void *pointer);

bool move_serve(struct post *post, uint32_t from, const struct post_frame *frame,
                struct post_body body);
bool move_hear(struct post *post, uint32_t from, const struct post_frame *frame,
               struct post_body body);

static inline bool post_fits(uint64_t offset, uint64_t size, uint64_t room)
{
    return offset <= room && size <= room - offset;
}
