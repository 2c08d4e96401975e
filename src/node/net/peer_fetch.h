/* Joins a worker's blob transfer to core/directory/blob_source.h, which decides whom a file is
 * fetched from. It turns the transfer's hooks into events, and performs the pulls that the core
 * asks for, over links of its own. A node's peers own one, once it has credentials. Neither side
 * may be called from inside the other, so all goes through a queue that the next turn of the loop
 * empties.
 */
#pragma once

#include "node/net/file_links.h"
#include "node/node.h"
#include "store/blob.h"

struct peer_fetch {
    struct node *node;
    struct file_links links;
    struct map by_hash; /* the blobs that are being sought */
    struct map by_id;
    uint64_t last_id;
    struct deque notes;
    struct deque dialling; /* the notes of pulls that wait for a link */
    uv_timer_t timer;
};

/* The directory has this node's credentials, and lasts as long as the node. */
NEVER_NULL struct peer_fetch *peer_fetch_new(struct node *node, const char *directory);
/* These three are the blob transfer's hooks seek, helper_failed and sought. */
bool peer_fetch_seek(struct peer_fetch *peer_fetch, const struct blob *blob, uint64_t origin);
void peer_fetch_helper_failed(struct peer_fetch *peer_fetch, const struct blob *blob);
void peer_fetch_end(struct peer_fetch *peer_fetch, const struct blob *blob);
/* After the blob transfer is closed. The caller frees it once the loop has ended. */
void peer_fetch_close(struct peer_fetch *peer_fetch);
