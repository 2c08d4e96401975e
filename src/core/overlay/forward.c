/* Chooses the link that a message takes next, and decides whether one that arrives is stale,
 * passes on or is for this node. */
#include "core/overlay/parts.h"

#include <assert.h>

static void emit(const struct overlay *overlay, uint64_t hop, const Wire__Message *message)
{
    if (hop)
        outbox_emit(overlay->outbox,
                    &(struct effect){EFFECT_SEND, .send = {.message = message, .peer = hop}});
}

static bool is_upward(const Wire__Message *message)
{
    return message->to == COORDINATOR_NODE;
}

/* That of the worker whose circuit it is on. */
static const struct route *route_of(const struct overlay *overlay, const Wire__Message *message)
{
    const struct route *route =
        map_get(&overlay->routes, is_upward(message) ? message->from : message->to);
    return route && route->via ? route : NULL;
}

static bool is_on_circuit(const struct overlay *overlay, uint64_t neighbour,
                          const Wire__Message *message)
{
    const bool is_ruling = message->body_case == WIRE__MESSAGE__BODY_OVERLAY;
    if (!is_upward(message) &&
        (neighbour != overlay->parent || (message->from != COORDINATOR_NODE && !is_ruling)))
        return false;
    if (!is_upward(message) && message->to == overlay->outbox->node)
        return message->circuit == overlay->circuit && (overlay->circuit_open || is_ruling);
    const struct route *route = route_of(overlay, message);
    return route && route->place.circuit == message->circuit &&
           (!is_upward(message) || route->via->id == neighbour);
}

enum passage forward_admit(const struct overlay *overlay, uint64_t neighbour,
                           const Wire__Message *message)
{
    const uint64_t self = overlay->outbox->node;
    const enum passage passage = message->to == self ? PASSAGE_HERE : PASSAGE_ONWARD;
    if (message->from == self)
        return PASSAGE_STALE;
    switch (message->way) {
    case WIRE__MESSAGE__WAY__CIRCUIT:
        return is_on_circuit(overlay, neighbour, message) ? passage : PASSAGE_STALE;
    case WIRE__MESSAGE__WAY__LINK:
        return message->from == neighbour ? PASSAGE_HERE : PASSAGE_STALE;
    case WIRE__MESSAGE__WAY__FLOOD:
        return neighbour == overlay->parent ? PASSAGE_HERE : PASSAGE_STALE;
    case WIRE__MESSAGE__WAY__CHANNEL:
        /* Never back the way it came, so that it cannot bounce while the tree changes. */
        return passage == PASSAGE_HERE || forward_next_hop(overlay, message->to) != neighbour
                   ? passage
                   : PASSAGE_STALE;
    default:
        return PASSAGE_STALE;
    }
}

uint64_t forward_next_hop(const struct overlay *overlay, uint64_t node)
{
    if (map_get(&overlay->neighbours, node))
        return node;
    const struct neighbour *via = route_via(overlay, node);
    return via ? via->id : overlay->parent;
}

static uint64_t address_on_circuit(const struct overlay *overlay, Wire__Message *message)
{
    const struct route *route = route_of(overlay, message);
    if (is_upward(message) && message->from == overlay->outbox->node) {
        message->circuit = overlay->circuit;
        return overlay->circuit_open ? overlay->parent : 0;
    }
    if (route) {
        message->circuit = route->place.circuit;
        return is_upward(message) ? overlay->parent : route->via->id;
    }
    if (overlay->outbox->node != COORDINATOR_NODE || map_get(&overlay->routes, message->to))
        return 0;
    /* A client, whom only the driver knows. */
    message->start = overlay->outbox->timeline.start;
    message->writes = overlay->outbox->committed;
    return message->to;
}

uint64_t forward_address(const struct overlay *overlay, Wire__Message *message)
{
    assert(message->way != WIRE__MESSAGE__WAY__FLOOD);
    if (message->way == WIRE__MESSAGE__WAY__LINK)
        return message->to;
    return message->way == WIRE__MESSAGE__WAY__CIRCUIT ? address_on_circuit(overlay, message)
                                                       : forward_next_hop(overlay, message->to);
}

void forward_message(const struct overlay *overlay, Wire__Message *message)
{
    if (message->way != WIRE__MESSAGE__WAY__FLOOD) {
        emit(overlay, forward_address(overlay, message), message);
        return;
    }
    size_t cursor = 0;
    for (const struct neighbour *each; (each = map_next(&overlay->neighbours, &cursor));)
        if (each->below.count)
            emit(overlay, each->id, message);
}

void overlay_tell(const struct overlay *overlay, uint64_t neighbour, Wire__Message *message)
{
    message->way = WIRE__MESSAGE__WAY__LINK;
    message->from = overlay->outbox->node;
    message->to = neighbour;
    if (map_get(&overlay->neighbours, neighbour))
        emit(overlay, neighbour, message);
}

void overlay_flood(const struct overlay *overlay, Wire__Message *message)
{
    message->way = WIRE__MESSAGE__WAY__FLOOD;
    message->from = overlay->outbox->node;
    message->to = 0;
    forward_message(overlay, message);
}
