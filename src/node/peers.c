#include "node/peers.h"

#include "core/overlay/overlay.h"
#include "node/parking.h"
#include "wire/proto.h"

#include <stdlib.h>

enum {
    /* A relay stops reading from its children while this much waits for its parent. */
    RELAY_BACKLOG_BYTES = 8 << 20,
    RELAY_CHECK_MS = 5,
};

/* Far from COORDINATOR_NODE, and a certificate's random id all but surely misses the range. */
#define FIRST_CLIENT_ID (UINT64_C(1) << 62)

struct peer {
    struct link *link;
    uint64_t id;
    uint64_t member_id;
    uint64_t serial; /* in the order of attaching */
    char *name;
    enum vet_sender role;
    bool held;
    bool awaits_survey;
};

struct peers {
    struct node *node;
    uint64_t self;
    const struct overlay *overlay;
    struct peers_hooks hooks;
    struct courier *courier;
    struct parking parking;
    struct map by_link;
    struct map by_id;
    uint64_t attached;
    uint64_t former_bytes; /* sent on links that are gone */
    uv_timer_t hold_timer;
};

static bool is_member(const struct peer *peer)
{
    return peer->id == peer->member_id;
}

uint64_t peers_helper_id(uint64_t member)
{
    return ~member;
}

static const struct peer *find_helper(const struct peers *peers, uint64_t id)
{
    return map_get(&peers->by_id, peers_helper_id(id));
}

static bool may_help(const struct peers *peers, uint64_t member)
{
    return peers->self != COORDINATOR_NODE && member != COORDINATOR_NODE;
}

struct link *peers_link(const struct peers *peers, uint64_t id)
{
    const struct peer *peer = map_get(&peers->by_id, id);
    if (!peer)
        peer = map_get(&peers->by_id, forward_next_hop(peers->overlay, id));
    return peer ? peer->link : NULL;
}

uint64_t peers_bytes_sent(const struct peers *peers)
{
    uint64_t bytes = peers->former_bytes;
    size_t cursor = 0;
    for (const struct peer *peer; (peer = map_next(&peers->by_link, &cursor));)
        bytes += link_bytes_sent(peer->link);
    return bytes;
}

static void send_as(const struct peers *peers, uint64_t from, uint64_t to,
                    const Wire__Message *message, bool bulk)
{
    Wire__Message addressed = *message;
    addressed.from = from;
    addressed.to = to;
    addressed.bulk = bulk;
    forward_message(peers->overlay, &addressed);
}

void peers_send(struct peers *peers, uint64_t id, const Wire__Message *message, bool bulk)
{
    send_as(peers, peers->self, id, message, bulk);
}

/* A relay serves its descendants in the coordinator's name. */
static void send_transfer(void *context, uint64_t id, const Wire__Transfer *transfer, bool bulk)
{
    const struct peers *peers = context;
    const struct peer *helper = find_helper(peers, id);
    Wire__Message *message = MESSAGE(TRANSFER, transfer, proto_borrow(transfer));
    message->bulk = bulk;
    if (helper)
        overlay_tell(peers->overlay, helper->id, message);
    else
        send_as(peers, id == COORDINATOR_NODE ? peers->self : COORDINATOR_NODE, id, message, bulk);
}

static void pass_on(void *context, uint64_t id, const Wire__Transfer *want)
{
    Wire__Transfer missing = *want;
    missing.kind = WIRE__TRANSFER__KIND__MISSING;
    if (find_helper(context, id))
        send_transfer(context, id, &missing, true);
    else
        send_as(context, id, COORDINATOR_NODE, MESSAGE(TRANSFER, transfer, proto_borrow(want)),
                false);
}

static bool seek(void *context, const struct blob *blob, uint64_t origin)
{
    const struct peers_hooks *hooks = &((struct peers *)context)->hooks;
    return hooks->seek && hooks->seek(hooks->context, blob, origin);
}

static void sought(void *context, const struct blob *blob)
{
    const struct peers_hooks *hooks = &((struct peers *)context)->hooks;
    hooks->sought(hooks->context, blob);
}

static size_t backlog_bytes(void *context, uint64_t id)
{
    const struct peer *helper = find_helper(context, id);
    const struct link *link = helper ? helper->link : peers_link(context, id);
    return link ? link_bytes_queued(link) : 0;
}

/* NULL for a node that is no member. */
static const char *name_of(const struct peers *peers, uint64_t id, const char *claimed)
{
    const struct peer *peer = map_get(&peers->by_id, id);
    if (peer)
        return peer->name;
    return peers->hooks.name_of ? peers->hooks.name_of(peers->hooks.context, id) : claimed;
}

/* A neighbour's link is finished, and its closed hook then detaches it. */
static void refuse(void *context, uint64_t id, const char *why)
{
    struct peers *peers = context;
    const struct peer *peer = map_get(&peers->by_id, id);
    const char *name = name_of(peers, id, NULL);
    const struct node_hooks *hooks = &node_parts(peers->node)->hooks;
    char *text = alloc_format("refused %s (%s): %s", name ? name : "a node",
                              peer ? link_peer(peer->link)->address : "through a relay", why);
    hooks->warn(hooks->context, text);
    free(text);
    Wire__Goodbye goodbye = WIRE__GOODBYE__INIT;
    goodbye.refusal = proto_borrow(why);
    if (peers->self == COORDINATOR_NODE)
        peers_send(peers, id, MESSAGE(GOODBYE, goodbye, &goodbye), false);
    if (peer)
        link_finish(peer->link, why);
}

struct peers *peers_new(struct node *node)
{
    const struct node_parts *parts = node_parts(node);
    struct peers *peers = alloc_zeroed(1, sizeof *peers);
    peers->node = node;
    peers->self = parts->id;
    peers->overlay = core_overlay(node_core(node));
    peers->courier = courier_open(parts->loop, parts->store,
                                  &(struct courier_options){.context = peers,
                                                            .send = send_transfer,
                                                            .backlog_bytes = backlog_bytes,
                                                            .pass_on = pass_on,
                                                            .seek = seek,
                                                            .sought = sought,
                                                            .source = COORDINATOR_NODE});
    peers->parking = (struct parking){node, peers->courier, peers, .refuse = refuse};
    uv_timer_init(parts->loop, &peers->hold_timer);
    peers->hold_timer.data = peers;
    return peers;
}

void peers_set_hooks(struct peers *peers, const struct peers_hooks *hooks)
{
    peers->hooks = *hooks;
}

struct courier *peers_courier(const struct peers *peers)
{
    return peers->courier;
}

static void change_route(struct peers *peers, uint64_t id, bool up)
{
    const struct node_hooks *hooks = &node_parts(peers->node)->hooks;
    parking_clear(&peers->parking, id);
    (up ? courier_peer_up : courier_peer_down)(peers->courier, id);
    if (!up && hooks->peer_gone)
        hooks->peer_gone(hooks->context, id);
    if (peers->hooks.route)
        peers->hooks.route(peers->hooks.context, id, up);
}

static void ask(struct peers *peers, uint64_t id, enum vet_sender role,
                const Wire__Request *request)
{
    const struct node_hooks *hooks = &node_parts(peers->node)->hooks;
    struct peer *peer = map_get(&peers->by_id, id);
    if (!hooks->request)
        return;
    /* A list of the nodes waits for their latest figures. */
    if (peer && request->kind == WIRE__REQUEST__KIND__NODES && !request->cursor && !request->room) {
        peer->awaits_survey = true;
        node_step(peers->node, &(struct event){.kind = EVENT_SURVEY});
    } else {
        hooks->request(hooks->context, id, role, request);
    }
}

static void list_nodes(struct peers *peers)
{
    const struct node_hooks *hooks = &node_parts(peers->node)->hooks;
    size_t cursor = 0;
    for (struct peer *peer; (peer = map_next(&peers->by_id, &cursor)); peer->awaits_survey = false)
        if (peer->awaits_survey)
            hooks->request(hooks->context, peer->id, peer->role,
                           &(Wire__Request)WIRE__REQUEST__INIT);
}

void peers_act(struct peers *peers, const struct effect *effect)
{
    const struct peer *peer = map_get(&peers->by_id, effect->peer);
    if (effect->kind == EFFECT_ROUTE_UP || effect->kind == EFFECT_ROUTE_DOWN)
        change_route(peers, effect->peer, effect->kind == EFFECT_ROUTE_UP);
    else if (effect->kind == EFFECT_SEND && peer)
        link_send(peer->link, effect->message, effect->message->bulk);
    else if (effect->kind == EFFECT_SURVEYED)
        list_nodes(peers);
    else if (effect->kind == EFFECT_DIAL && peers->hooks.dial)
        peers->hooks.dial(peers->hooks.context, effect->peer, effect->text);
}

static void drop_id(struct peers *peers, const struct peer *peer, bool for_good)
{
    if (may_help(peers, peer->id))
        courier_peer_down(peers->courier, peers_helper_id(peer->id));
    map_take(&peers->by_id, peer->id);
    if (is_member(peer))
        node_step(peers->node,
                  &(struct event){EVENT_LINK_DOWN, .peer = peer->id, .for_good = for_good});
    else
        change_route(peers, peer->id, false);
}

static void become_member(struct peers *peers, struct peer *peer)
{
    const struct peer *older = map_get(&peers->by_id, peer->member_id);
    if (older) {
        link_close(older->link, "the node has connected again");
        peers_detach(peers, older->link, false);
    }
    peer->id = peer->member_id;
    map_put(&peers->by_id, peer->id, peer);
    node_step(peers->node, &(struct event){EVENT_LINK_UP, .peer = peer->id});
    if (may_help(peers, peer->id))
        courier_helper_up(peers->courier, peers_helper_id(peer->id));
}

void peers_attach(struct peers *peers, struct link *link, uint64_t member_id, const char *name,
                  enum vet_sender role)
{
    struct peer *peer = alloc_zeroed(1, sizeof *peer);
    *peer = (struct peer){.link = link,
                          .member_id = role == VET_COORDINATOR ? COORDINATOR_NODE : member_id,
                          .serial = peers->attached++,
                          .name = alloc_string(name),
                          .role = role};
    map_put(&peers->by_link, (uintptr_t)link, peer);
    if (peers->self != COORDINATOR_NODE) {
        become_member(peers, peer);
        return;
    }
    peer->id = FIRST_CLIENT_ID + peer->serial;
    map_put(&peers->by_id, peer->id, peer);
    change_route(peers, peer->id, true);
}

static void peer_free(void *pointer)
{
    free(((struct peer *)pointer)->name);
    free(pointer);
}

void peers_detach(struct peers *peers, struct link *link, bool for_good)
{
    struct peer *peer = map_take(&peers->by_link, (uintptr_t)link);
    if (!peer)
        return;
    peers->former_bytes += link_bytes_sent(link);
    drop_id(peers, peer, for_good);
    peer_free(peer);
}

/* Turns a client into a worker, or says why not. */
static const char *promote(struct peers *peers, struct peer *peer, const Wire__Message *hello)
{
    if (peer->member_id <= COORDINATOR_NODE || hello->from != peer->member_id)
        return "this link is not that worker's";
    /* A Hello that was delayed on a dead link must not displace the live one. */
    const struct peer *holder = map_get(&peers->by_id, peer->member_id);
    if (holder && holder->serial > peer->serial)
        return "the worker has a newer link";
    drop_id(peers, peer, false);
    become_member(peers, peer);
    return NULL;
}

static void greet(struct peers *peers, const Wire__Message *message)
{
    Wire__Hello hello = *message->hello;
    Wire__Message named = *message;
    named.hello = &hello;
    hello.name = proto_borrow(name_of(peers, message->from, hello.name));
    if (hello.name)
        node_step(peers->node, &(struct event){EVENT_MESSAGE, .message = &named});
    else
        refuse(peers, message->from, "its certificate was revoked");
}

static void deliver(struct peers *peers, const Wire__Message *message, enum vet_sender role)
{
    struct event event = {EVENT_MESSAGE, .message = message};
    switch (message->body_case) {
    case WIRE__MESSAGE__BODY_TRANSFER:
        courier_receive(peers->courier,
                        message->way == WIRE__MESSAGE__WAY__LINK ? peers_helper_id(message->from)
                                                                 : message->from,
                        message->transfer);
        break;
    case WIRE__MESSAGE__BODY_HELLO:
        greet(peers, message);
        break;
    case WIRE__MESSAGE__BODY_REQUEST:
        ask(peers, message->from, role, message->request);
        break;
    case WIRE__MESSAGE__BODY_TUNNEL:
    case WIRE__MESSAGE__BODY_REVOKED:
        if (peers->hooks.received)
            peers->hooks.received(peers->hooks.context, message);
        break;
    default:
        if (message->body_case == WIRE__MESSAGE__BODY_OVERLAY &&
            message->overlay->body_case == WIRE__OVERLAY__BODY_SURVEY && peers->overlay->parent &&
            message->from == peers->overlay->parent)
            event.bytes_sent = peers_bytes_sent(peers);
        node_step(peers->node, &event);
    }
}

static bool is_congested(struct peers *peers)
{
    return backlog_bytes(peers, peers->overlay->parent) > RELAY_BACKLOG_BYTES;
}

static void on_hold_timer(uv_timer_t *timer)
{
    struct peers *peers = timer->data;
    const bool congested = is_congested(peers);
    size_t cursor = 0;
    for (struct peer *peer; (peer = map_next(&peers->by_link, &cursor));)
        if (peer->held && (!congested || peer->id == peers->overlay->parent))
            link_hold(peer->link, peer->held = false);
    if (!congested)
        uv_timer_stop(timer);
}

/* Only what goes up is held back, and the root always reads, so no two nodes wait for each other.
 * What goes down has been asked for. */
static void relay(struct peers *peers, struct peer *from, Wire__Message *message)
{
    if (message->body_case == WIRE__MESSAGE__BODY_TRANSFER && message->to == COORDINATOR_NODE &&
        message->transfer->kind == WIRE__TRANSFER__KIND__WANT)
        courier_relay(peers->courier, message->from, message->transfer);
    else
        forward_message(peers->overlay, message);
    if (message->to == COORDINATOR_NODE && is_congested(peers)) {
        link_hold(from->link, from->held = true);
        uv_timer_start(&peers->hold_timer, on_hold_timer, RELAY_CHECK_MS, RELAY_CHECK_MS);
    }
}

/* False if the message is still the caller's. */
static bool dispatch(struct peers *peers, struct peer *peer, Wire__Message *message, size_t size)
{
    const char *refusal = !is_member(peer) && message->body_case == WIRE__MESSAGE__BODY_HELLO
                              ? promote(peers, peer, message)
                              : NULL;
    if (refusal) {
        refuse(peers, peer->id, refusal);
        return false;
    }
    if (!is_member(peer)) {
        message->from = peer->id;
        message->way = WIRE__MESSAGE__WAY__CIRCUIT;
    }
    const enum passage passage =
        is_member(peer) ? forward_admit(peers->overlay, peer->id, message) : PASSAGE_HERE;
    if (passage == PASSAGE_ONWARD)
        relay(peers, peer, message);
    if (passage != PASSAGE_HERE)
        return false;
    /* A user proves its role on a link of its own, which no relay can speak for. */
    const enum vet_sender role = message->from == peer->id           ? peer->role
                                 : message->from == COORDINATOR_NODE ? VET_COORDINATOR
                                                                     : VET_WORKER;
    struct error error;
    if (!vet_message(message, role, &error))
        refuse(peers, message->from, error.text);
    else if (parking_take(&peers->parking, message, size))
        return true;
    else
        deliver(peers, message, role);
    return false;
}

void peers_receive(struct peers *peers, struct link *link, const void *bytes, size_t size)
{
    struct peer *peer = map_get(&peers->by_link, (uintptr_t)link);
    if (!peer)
        return;
    Wire__Message *message = proto_unpack(&wire__message__descriptor, bytes, size);
    if (!message)
        refuse(peers, peer->id, "a message cannot be read");
    else if (!dispatch(peers, peer, message, size))
        proto_free(message);
}

void peers_close(struct peers *peers)
{
    uv_timer_stop(&peers->hold_timer);
    map_free(&peers->by_id, NULL);
    map_free(&peers->by_link, peer_free);
    parking_free(&peers->parking);
    courier_close(peers->courier);
}

void peers_free(struct peers *peers)
{
    free(peers);
}
