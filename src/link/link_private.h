/* Shows a link's state to the code that opens links and admits their peers: gateways, dials and
 * a group's direct links. Everything else uses link/link.h. */
#pragma once

#include "link/backlog.h"
#include "link/link.h"
#include "link/link_stream.h"

enum { LINK_STRANGER_FRAME_BYTES = 2048 };

enum link_state {
    LINK_HANDSHAKING,
    LINK_GREETING, /* it awaits the peer's preamble */
    LINK_OPEN,
    LINK_FINISHING, /* it writes what is queued, and discards what it reads */
    LINK_LINGERING, /* it awaits the peer's end, since a TCP reset could destroy our last words */
    LINK_CLOSED,
};

enum link_cause { LINK_OTHER_CAUSE, LINK_HUNG_UP, LINK_TIMED_OUT, LINK_FOREIGN, LINK_INCOMPATIBLE };

struct link_watch {
    uv_poll_t poll;
    int events;
};

struct link {
    enum link_state state;
    struct link_peer peer;
    struct link_hooks hooks;
    void *user;
    void *owner; /* the gateway or the dial's route */

    /* Until it is admitted, frames are small and nothing postpones its time-out. */
    bool admitted;
    bool patient;
    bool held;
    bool unwritable; /* a write failed, but the peer's last words may still be read */
    bool awaits_room;
    bool has_unread; /* where polling would not find it */
    uint32_t quiet_ticks;
    uint32_t waited_ticks;
    uint32_t patience_ticks;
    uint32_t max_patience_ticks;
    uint32_t heartbeat_ticks;
    size_t banner_bytes;
    uint64_t bytes_sent;
    char *why; /* the first reason to close */
    enum link_cause cause;

    struct link_stream stream;
    struct buffer inbox;
    struct backlog backlog;
    struct link_watch watches[2]; /* the second only for a pair of descriptors */
    uv_idle_t turn;
    uv_timer_t tick;
    uint32_t open_handles;
};

/* Takes the stream, even on failure. */
struct link *link_open(uv_loop_t *loop, struct link_stream stream, const struct link_hooks *hooks,
                       void *owner, struct error *error);
/* Keeps the address that the link has. */
void link_admit(struct link *link, uint64_t id, enum link_role role, const char *name, void *user);

/* Between link.c and link_pump.c. */
void link_pump(struct link *link, bool readable, bool writable);
void link_set_cause(struct link *link, enum link_cause cause, const char *why);

static inline bool link_is_pair(const struct link *link)
{
    return link->stream.read_fd != link->stream.write_fd;
}

static inline bool link_is_ending(const struct link *link)
{
    return link->state >= LINK_FINISHING;
}

static inline bool link_reads(const struct link *link)
{
    return link->state != LINK_CLOSED && (!link->held || link->state != LINK_OPEN);
}
