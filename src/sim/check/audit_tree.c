/* Checks the overlay's tree once the pool is at rest. */
#include "core/overlay/overlay.h"
#include "sim/cluster/sim_link.h"

#include <inttypes.h>

static uint32_t depth_of(const struct computer *computer)
{
    return core_overlay(computer->core)->depth;
}

/* Depths that no link can better, each one more than a parent's, are the distances from the hub. */
void audit_tree(struct computer *computer)
{
    struct sim *sim = computer->sim;
    const struct overlay *overlay = core_overlay(computer->core);
    const struct route *route = map_get(&core_overlay(sim->hub->core)->routes, computer->node);
    if (computer == sim->hub)
        return;
    audit_demand(sim, overlay->root == COORDINATOR_NODE && overlay->circuit_open,
                 "tree: %s never finds the hub", computer->name);
    audit_demand(sim,
                 route && route->via && route->place.parent == overlay->parent &&
                     route->place.depth == overlay->depth,
                 "tree: the hub has %s in the wrong place", computer->name);
    for (size_t i = 0; i < computer->ends.count; i++) {
        const struct computer *other = sim_link_opposite(deque_at(&computer->ends, i))->computer;
        audit_demand(sim,
                     other->node == overlay->parent ? overlay->depth == depth_of(other) + 1
                                                    : overlay->depth <= depth_of(other) + 1,
                     "tree: %s is at depth %" PRIu32 ", though %s is at %" PRIu32, computer->name,
                     overlay->depth, other->name, depth_of(other));
    }
}
