/* Joins a worker's blob transfer to core/directory/blob_source.h, which decides whom a file is
 * fetched from. It turns the transfer's hooks into events, and performs the dials and pulls that
 * the core asks for. mesh.c owns one. Neither side may be called from inside the other, so all
 * goes through a queue that the next turn of the loop empties. */
#pragma once

#include "base/deque.h"
#include "store/blob.h"

#include <uv.h>

struct mesh;

struct peer_fetch {
    struct mesh *mesh;
    struct map by_hash; /* the blobs that are being sought */
    struct map by_id;
    uint64_t last_id;
    struct deque notes;
    uv_timer_t timer;
};

void peer_fetch_init(struct peer_fetch *peer_fetch, struct mesh *mesh);
/* These two are the blob transfer's hooks seek and sought. */
bool peer_fetch_seek(struct peer_fetch *peer_fetch, const struct blob *blob, uint64_t origin);
void peer_fetch_end(struct peer_fetch *peer_fetch, const struct blob *blob);
void peer_fetch_close(struct peer_fetch *peer_fetch);
