/* Carries messages to and from one known peer, over TLS, a Unix socket or two descriptors. Nodes
 * and clients get links from a gateway, an uplink or link_open_pipes(). Messages of one priority
 * arrive whole and in order until the link closes, and heartbeats reveal a peer that has gone.
 *
 * Every hook runs from the loop, never from within a function of this layer, and may call any of
 * them. The process must ignore SIGPIPE. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <uv.h>

enum {
    LINK_MAX_FRAME_BYTES = 16 << 20,
    LINK_MAX_QUEUED_BYTES = 256 << 20, /* a peer that lets more pile up is dropped */
    LINK_MAX_BANNER_BYTES = 64 << 10,
    LINK_MAX_NAME_BYTES = 64,
    LINK_MAX_ADDRESS_BYTES = 263, /* a DNS name, brackets and a port */
    LINK_TICK_MS = 1000,
    LINK_HEARTBEAT_TICKS = 2,
    LINK_SILENT_TICKS = 10,
};

/* As in wire.Role. */
enum link_role { LINK_WORKER, LINK_ADMIN, LINK_USER, LINK_COORDINATOR };

struct link_peer {
    uint64_t id; /* a coordinator's is its pool's; 0 at either end of a Unix socket */
    enum link_role role;
    char name[LINK_MAX_NAME_BYTES + 1];
    char owner[LINK_MAX_NAME_BYTES + 1]; /* of the jobs that it submits; a gateway fills it in */
    uint64_t enrolled_unix_s;            /* by its certificate and the coordinator's clock; or 0 */
    char address[LINK_MAX_ADDRESS_BYTES + 1]; /* HOST:PORT, or "local" */
    bool for_files; /* it has dialled a worker to fetch files, and the link carries nothing else */
};

struct link;

struct link_hooks {
    void (*opened)(struct link *link);
    /* The bytes last until the hook returns. */
    void (*received)(struct link *link, const void *bytes, size_t size);
    /* Exactly once. The link is freed afterwards. */
    void (*closed)(struct link *link, const char *why);
};

/* Takes both descriptors, even on failure: pipes or sockets, or one socket twice. Whoever
 * made them vouches for the peer. Text before the peer's preamble is skipped, and is awaited
 * without a time limit, since ssh may be asking for a password. closed may come without opened. */
struct link *link_open_pipes(uv_loop_t *loop, int read_fd, int write_fd,
                             const struct link_peer *peer, const struct link_hooks *hooks,
                             void *user, struct error *error);

/* Queues a protobuf message, also before opened. Control frames overtake queued bulk frames, though
 * not one that has begun to leave, so keep those to a megabyte or so. A message past
 * LINK_MAX_FRAME_BYTES closes the link. Does nothing on a link that is closing. */
void link_send(struct link *link, const void *message, bool bulk);
/* Stops or resumes the calls of received, at once. The peer's silence is not counted meanwhile. */
void link_hold(struct link *link, bool held);
/* From now on only the end of the stream, or an error, means that the peer has gone. */
void link_bear_silence(struct link *link);
/* In place of LINK_SILENT_TICKS. */
void link_set_patience(struct link *link, uint32_t ticks);
/* For a peer whose silence must be noticed soon: caps the patience. The peer must beat quickly. */
void link_limit_patience(struct link *link, uint32_t ticks);
/* Sends a heartbeat at every tick. */
void link_beat_quickly(struct link *link);
/* Both end the calls of received, and pass a copy of why to closed. The first drops what is
 * queued; the second delivers it, unless the peer takes nothing for LINK_SILENT_TICKS. */
void link_close(struct link *link, const char *why);
void link_finish(struct link *link, const char *why);

const struct link_peer *link_peer(const struct link *link);
void *link_user(const struct link *link);
void link_set_user(struct link *link, void *user);
uint64_t link_bytes_sent(const struct link *link);
size_t link_bytes_queued(const struct link *link);
const char *link_role_name(enum link_role role);
const char *link_role_article(enum link_role role); /* "a" or "an" */

static inline bool link_role_is_person(enum link_role role)
{
    return role == LINK_ADMIN || role == LINK_USER;
}
