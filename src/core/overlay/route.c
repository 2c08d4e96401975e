/* Keeps the routes to a node's descendants, and their circuits. Whenever its path changes, a node
 * names a new circuit and announces it up the tree, and each ancestor notes the child that leads to
 * it. A relay passes only the circuit that it has noted, and never notes one twice, so a circuit
 * delivers a prefix of what was sent. Both ends hear when it ends.
 *
 * Announcements on different paths can overtake each other. The last to arrive wins, and the loser
 * is told, so that a node whose live circuit was displaced announces another. */
#include "core/overlay/parts.h"

#include <stdlib.h>

static bool is_coordinator(const struct overlay *overlay)
{
    return overlay->outbox->node == COORDINATOR_NODE;
}

static void tell_change(const struct overlay *overlay, uint64_t node, bool up, bool for_good)
{
    if (node == COORDINATOR_NODE || is_coordinator(overlay))
        overlay->hooks.circuit(overlay->hooks.context, node, up, for_good);
    outbox_emit(overlay->outbox,
                &(struct effect){up ? EFFECT_ROUTE_UP : EFFECT_ROUTE_DOWN, .peer = node});
}

struct neighbour *route_via(const struct overlay *overlay, uint64_t node)
{
    const struct route *route = map_get(&overlay->routes, node);
    return route ? route->via : NULL;
}

static void send_ruling(const struct overlay *overlay, uint64_t node, bool open)
{
    Wire__Ruling ruling = WIRE__RULING__INIT;
    ruling.open = open;
    outbox_send(overlay->outbox, node, OVERLAY_MESSAGE(RULING, ruling, &ruling));
}

static void drop(struct overlay *overlay, struct route *route, bool for_good)
{
    const uint64_t node = route->place.node;
    map_take(&route->via->below, node);
    route->via = NULL;
    if (!is_coordinator(overlay))
        free(map_take(&overlay->routes, node));
    tell_change(overlay, node, false, for_good);
}

void route_add(struct overlay *overlay, struct neighbour *via, const Wire__Place *place)
{
    struct route *route = map_get(&overlay->routes, place->node);
    if (route && route->via) {
        if (route->via != via)
            send_ruling(overlay, place->node, false);
        drop(overlay, route, false);
        route = map_get(&overlay->routes, place->node);
    }
    if (!route)
        map_put(&overlay->routes, place->node, route = alloc_zeroed(1, sizeof *route));
    route->via = via;
    route->place = (Wire__Place){PROTOBUF_C_MESSAGE_INIT(&wire__place__descriptor),
                                 .node = place->node,
                                 .circuit = place->circuit,
                                 .parent = place->parent,
                                 .depth = place->depth,
                                 .bytes_sent = route->place.bytes_sent};
    map_put(&via->below, place->node, route);
    if (is_coordinator(overlay) && place->circuit)
        send_ruling(overlay, place->node, true);
    tell_change(overlay, place->node, true, false);
}

static void send_roll(const struct overlay *overlay, Wire__Roll *roll)
{
    if (overlay->parent && (roll->n_arrived || roll->n_departed))
        overlay_tell(overlay, overlay->parent, OVERLAY_MESSAGE(ROLL, roll, roll));
}

/* Returns the places that it dropped, for the caller to free. */
static Wire__Place *drop_all(struct overlay *overlay, struct neighbour *via, uint64_t spared,
                             bool for_good, size_t *count)
{
    Wire__Place *places = alloc_zeroed(via->below.count, sizeof *places);
    size_t cursor = *count = 0;
    for (const struct route *route; (route = map_next(&via->below, &cursor));)
        if (route->place.node != spared)
            places[(*count)++] = route->place;
    for (size_t i = 0; i < *count; i++)
        drop(overlay, map_get(&overlay->routes, places[i].node),
             for_good && places[i].node == via->id);
    return places;
}

void route_drop_below(struct overlay *overlay, struct neighbour *via, uint64_t spared,
                      bool for_good)
{
    Wire__Roll roll = WIRE__ROLL__INIT;
    Wire__Place *places = drop_all(overlay, via, spared, for_good, &roll.n_departed);
    roll.departed = alloc_zeroed(roll.n_departed, sizeof(Wire__Place *));
    for (size_t i = 0; i < roll.n_departed; i++)
        roll.departed[i] = &places[i];
    send_roll(overlay, &roll);
    free(roll.departed);
    free(places);
}

void route_take_roll(struct overlay *overlay, struct neighbour *via, const Wire__Roll *roll)
{
    const uint64_t self = overlay->outbox->node;
    if (via->beacon.parent != self)
        return;
    Wire__Roll onward = WIRE__ROLL__INIT;
    onward.arrived = alloc_zeroed(roll->n_arrived, sizeof(Wire__Place *));
    onward.departed = alloc_zeroed(roll->n_departed, sizeof(Wire__Place *));
    for (size_t i = 0; i < roll->n_departed; i++) {
        struct route *route = map_get(&via->below, roll->departed[i]->node);
        if (route && route->place.circuit == roll->departed[i]->circuit) {
            drop(overlay, route, false);
            onward.departed[onward.n_departed++] = roll->departed[i];
        }
    }
    for (size_t i = 0; i < roll->n_arrived && overlay->routes.count < OVERLAY_MAX_ROUTES; i++) {
        Wire__Place *place = roll->arrived[i];
        if (place->node > COORDINATOR_NODE && place->node != self) {
            route_add(overlay, via, place);
            onward.arrived[onward.n_arrived++] = place;
        }
    }
    send_roll(overlay, &onward);
    free(onward.arrived);
    free(onward.departed);
}

void route_set_open(struct overlay *overlay, bool open)
{
    if (overlay->circuit_open == open)
        return;
    overlay->circuit_open = open;
    tell_change(overlay, COORDINATOR_NODE, open, false);
}

void route_reset(struct overlay *overlay)
{
    route_set_open(overlay, false);
    /* The former parent learns from the beacon, and the descendants announce themselves again. */
    size_t cursor = 0, count;
    for (struct neighbour *each; (each = map_next(&overlay->neighbours, &cursor));)
        if (each->below.count)
            free(drop_all(overlay, each, 0, false, &count));
    overlay->circuit = overlay->announce_ms = 0;
    route_set_open(overlay, overlay->parent == COORDINATOR_NODE);
}

void route_announce(struct overlay *overlay)
{
    Wire__Place place = WIRE__PLACE__INIT;
    place.node = overlay->outbox->node;
    place.circuit = overlay->circuit = ++overlay->serial;
    place.parent = overlay->parent;
    place.depth = overlay->depth;
    overlay->announce_ms = 0;
    Wire__Roll roll = WIRE__ROLL__INIT;
    roll.arrived = (Wire__Place *[]){&place};
    roll.n_arrived = 1;
    send_roll(overlay, &roll);
}
