#include "core/overlay/parts.h"

#include <stdlib.h>

enum { CONTESTED_MS = 2000, CONTESTED_PAUSE_MS = 250 };

void overlay_init(struct overlay *overlay, struct outbox *outbox, struct overlay_hooks hooks)
{
    *overlay = (struct overlay){.outbox = outbox, .hooks = hooks, .root = outbox->node};
    outbox->overlay = overlay;
}

void overlay_describe(struct overlay *overlay, const Wire__Hello *capacity)
{
    /* Spread out, so that the names of two starts never meet. */
    if (!overlay->serial)
        overlay->serial = capacity->incarnation * UINT64_C(0x9e3779b97f4a7c15) >> 1;
    free(overlay->address);
    overlay->address = capacity->address[0] ? alloc_string(capacity->address) : NULL;
}

void overlay_link_up(struct overlay *overlay, uint64_t node)
{
    overlay_link_down(overlay, node, false);
    struct neighbour *neighbour = alloc_zeroed(1, sizeof *neighbour);
    neighbour->id = node;
    map_put(&overlay->neighbours, node, neighbour);
    tree_greet(overlay, neighbour);
    overlay->hooks.neighbour(overlay->hooks.context, node, true);
}

static void neighbour_free(void *pointer)
{
    map_free(&((struct neighbour *)pointer)->below, NULL);
    free(pointer);
}

void overlay_link_down(struct overlay *overlay, uint64_t node, bool for_good)
{
    struct neighbour *neighbour = map_take(&overlay->neighbours, node);
    if (!neighbour)
        return;
    route_drop_below(overlay, neighbour, 0, for_good);
    survey_excuse(overlay, neighbour);
    neighbour_free(neighbour);
    if (node == overlay->parent)
        tree_choose(overlay);
    overlay->hooks.neighbour(overlay->hooks.context, node, false);
    if (for_good)
        channel_lose(overlay, node);
}

void overlay_forget(struct overlay *overlay, uint64_t node)
{
    if (route_via(overlay, node))
        return;
    free(map_take(&overlay->routes, node));
    channel_lose(overlay, node);
}

bool overlay_is_child(const struct overlay *overlay, uint64_t neighbour)
{
    const struct neighbour *via = route_via(overlay, neighbour);
    return via && via->id == neighbour;
}

static void take_word(struct overlay *overlay, struct neighbour *from, const Wire__Overlay *word,
                      uint64_t bytes_sent)
{
    switch (word->body_case) {
    case WIRE__OVERLAY__BODY_BEACON:
        tree_hear(overlay, from, word->beacon);
        break;
    case WIRE__OVERLAY__BODY_RENEWAL:
        tree_renew(overlay, word->renewal);
        break;
    case WIRE__OVERLAY__BODY_ROLL:
        route_take_roll(overlay, from, word->roll);
        break;
    case WIRE__OVERLAY__BODY_SURVEY:
        survey_receive(overlay, from, word->survey, bytes_sent);
        break;
    default:
        break;
    }
}

static void take_ruling(struct overlay *overlay, const Wire__Ruling *ruling)
{
    route_set_open(overlay, ruling->open && overlay->root == COORDINATOR_NODE);
    if (ruling->open)
        return;
    /* Two processes with one id would displace each other before either could be heard. */
    const uint64_t now_ms = overlay->outbox->now_ms;
    if (now_ms < overlay->contested_until_ms)
        overlay->announce_ms = now_ms + CONTESTED_PAUSE_MS;
    else
        route_announce(overlay);
    overlay->contested_until_ms = now_ms + CONTESTED_MS;
}

bool overlay_receive(struct overlay *overlay, const Wire__Message *message, uint64_t bytes_sent)
{
    if (message->way == WIRE__MESSAGE__WAY__CHANNEL)
        return channel_receive(overlay, message);
    if (message->way == WIRE__MESSAGE__WAY__FLOOD) {
        Wire__Message onward = *message;
        forward_message(overlay, &onward);
        /* Without a circuit, a worker gets its orders when it next says Hello. */
        return message->from == COORDINATOR_NODE && !overlay->circuit_open;
    }
    if (message->body_case != WIRE__MESSAGE__BODY_OVERLAY)
        return false;
    struct neighbour *from = map_get(&overlay->neighbours, message->from);
    if (message->way == WIRE__MESSAGE__WAY__LINK && from)
        take_word(overlay, from, message->overlay, bytes_sent);
    else if (message->overlay->body_case == WIRE__OVERLAY__BODY_RULING && overlay->parent)
        take_ruling(overlay, message->overlay->ruling);
    return true;
}

void overlay_advance(struct overlay *overlay)
{
    tree_advance(overlay);
    if (overlay->announce_ms && outbox_is_due(overlay->outbox, overlay->announce_ms))
        route_announce(overlay);
    channel_advance(overlay);
    survey_advance(overlay);
}

void overlay_free(struct overlay *overlay)
{
    map_free(&overlay->neighbours, neighbour_free);
    map_free(&overlay->routes, free);
    map_free(&overlay->channels, channel_free);
    deque_free(&overlay->survey.places, free);
    free(overlay->address);
}
