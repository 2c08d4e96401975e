/* Finds a fellow worker to fetch a file from, so that the coordinator need not send it to each.
 * A node posts a file in the directory as soon as it has a source, and serves what it has so far.
 */
#pragma once

#include "base/deque.h"
#include "store/blob.h"

#include <uv.h>

struct mesh;

struct swarm {
    struct mesh *mesh;
    struct map quests_by_hash;
    struct deque quests;
    uv_timer_t timer;
    uint32_t strikes; /* dials in a row that were never answered */
    uint64_t struck_ms;
};

void swarm_init(struct swarm *swarm, struct mesh *mesh);
/* The courier's hooks. They only take note, as the core or the courier may be in mid-step. */
bool swarm_seek(struct swarm *swarm, const struct blob *blob, uint64_t origin);
void swarm_end(struct swarm *swarm, const struct blob *blob);
void swarm_close(struct swarm *swarm);
