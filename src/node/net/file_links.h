/* The links over which workers send each other files. Such a link carries Transfers and nothing
 * else, and is no part of the overlay, so it changes no route and gives its peer no other say. A
 * node asks over those that it has dialled, and answers over those that it has accepted. Each is a
 * helper to the blob transfer. peer_fetch.c owns them.
 *
 * A worker serves a file to whoever knows its hash, so no hash crosses such a link. In its place
 * goes its first half, which the directory shows anyway, and a digest of the whole with the ids of
 * both ends. A node that claims to hold a file thus learns nothing by being asked for it. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "link/link.h"
#include "store/blob_transfer.h"

enum { FILE_LINKS_MAX_DIALLED = 32 };

struct file_links {
    /* The owner sets these, zeroes the rest, and calls file_links_start(). */
    uint64_t self;
    struct store *store;
    struct blob_transfer *blob_transfer;
    const char *directory; /* which has this node's credentials */
    void *context;
    /* Answers each file_links_dial(), perhaps at once, and perhaps several with one call. helper is
     * the link's id in the blob transfer, or 0 if there is no link. */
    void (*dialled)(void *context, uint64_t member, uint64_t helper, bool unanswered);

    struct map by_id;     /* those that are up */
    struct map by_link;   /* the same */
    struct map by_member; /* those that this node has dialled, also in vain */
    uint64_t last_id;
    uint64_t former_bytes; /* sent on links that are gone */
    struct arena arena;
    uv_timer_t timer;
    bool closed;
};

/* Whether the user has set MUSTER_NO_PEERS. This node then dials none. */
bool file_links_are_off(void);
void file_links_start(struct file_links *links, uv_loop_t *loop);
void file_links_dial(struct file_links *links, uint64_t member, const char *address);
/* A gateway's hooks, for a link whose peer is for_files. */
void file_links_accept(struct file_links *links, struct link *link);
void file_links_receive(struct file_links *links, struct link *link, const void *bytes,
                        size_t size);
void file_links_detach(struct file_links *links, struct link *link);
/* To a helper that is up. */
void file_links_send(const struct file_links *links, uint64_t helper,
                     const Wire__Transfer *transfer, bool bulk);
/* NULL unless it is. */
struct link *file_links_find(const struct file_links *links, uint64_t helper);
/* Walks the links that are up, as map_next() does. */
struct link *file_links_next(const struct file_links *links, size_t *cursor);
uint64_t file_links_bytes_sent(const struct file_links *links);
/* After the blob transfer is closed. The gateway's hooks may still be called, and do nothing. */
void file_links_close(struct file_links *links);
