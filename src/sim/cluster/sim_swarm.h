/* Workers that fetch large files from each other, in place of node/net/peer_fetch.c and
 * store/pull.c. The real core picks the holders, and the real part window shares out the parts.
 * The files belong to no job, and meet whatever faults the pool has. */
#pragma once

#include "base/map.h"
#include "core/effect.h"

struct computer;
struct sim;

/* A computer's share in it. A zeroed one is ready. */
struct sim_swarm {
    bool is_firewalled; /* dials to it go unanswered */
    uint64_t part_ms;   /* that it takes to send a part, besides the link's delay */
    uint64_t parts_sent;
    uint64_t stalls;   /* of holders that it has waited for in vain */
    struct map copies; /* by file */
};

/* The worker wants the file, unless it is down or wants it already. Files are numbered from 1.
 * origin may be 0. */
void sim_swarm_want(struct computer *worker, uint64_t file, uint64_t parts, uint64_t origin);
bool sim_swarm_has(const struct computer *worker, uint64_t file);
/* Plans some crowds within that time, and gives the workers their speeds and firewalls. */
void sim_swarm_draw(struct sim *sim, uint64_t within_ms);
/* Takes an EFFECT_PULL. */
void sim_swarm_pull(struct computer *worker, const struct effect *effect);
/* Once the pool is at rest. */
void sim_swarm_audit(const struct computer *worker);
/* Its files do not outlive its process. */
void sim_swarm_free(struct sim_swarm *swarm);
