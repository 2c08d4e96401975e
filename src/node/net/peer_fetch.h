/* Finds a fellow worker to fetch a file from, so that the coordinator need not send it to each.
 * A node posts a file in the directory as soon as it has a source, and serves what it has so far.
 */
#pragma once

#include "base/deque.h"
#include "store/blob.h"

#include <uv.h>

struct mesh;

struct peer_fetch {
    struct mesh *mesh;
    struct map quests_by_hash;
    struct deque quests;
    uv_timer_t timer;
    uint32_t strikes; /* dials in a row that were never answered */
    uint64_t struck_ms;
};

void peer_fetch_init(struct peer_fetch *peer_fetch, struct mesh *mesh);
/* The blob transfer's hooks. They only take note, as the core or the blob transfer may be in
 * mid-step. */
bool peer_fetch_seek(struct peer_fetch *peer_fetch, const struct blob *blob, uint64_t origin);
void peer_fetch_end(struct peer_fetch *peer_fetch, const struct blob *blob);
void peer_fetch_close(struct peer_fetch *peer_fetch);
