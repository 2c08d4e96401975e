#include "node/net/peers_state.h"

#include "node/net/inventory.h"
#include "wire/proto.h"

#include <stdlib.h>

/* Far from COORDINATOR_NODE, and a certificate's random id all but surely misses the range. */
#define FIRST_CLIENT_ID (UINT64_C(1) << 62)

struct link *peers_link(const struct peers *peers, uint64_t id)
{
    const struct peer *peer = map_get(&peers->by_id, id);
    if (!peer)
        peer = map_get(&peers->by_id, forward_next_hop(peers->overlay, id));
    return peer ? peer->link : NULL;
}

const struct link_peer *peers_client(const struct peers *peers, uint64_t id)
{
    const struct peer *peer = map_get(&peers->by_id, id);
    return peer && !peer_is_member(peer) ? link_peer(peer->link) : NULL;
}

uint64_t peers_bytes_sent(const struct peers *peers)
{
    uint64_t bytes = peers->former_bytes;
    size_t cursor = 0;
    for (const struct peer *peer; (peer = map_next(&peers->by_link, &cursor));)
        bytes += link_bytes_sent(peer->link);
    return bytes + (peers->peer_fetch ? file_links_bytes_sent(&peers->peer_fetch->links) : 0);
}

static void send_to(const struct peers *peers, uint64_t id, const Wire__Message *message)
{
    const struct peer *peer = map_get(&peers->by_id, id);
    if (peer)
        link_send(peer->link, message, message->bulk);
}

void peers_forward(const struct peers *peers, Wire__Message *message)
{
    send_to(peers, forward_address(peers->overlay, message), message);
}

void peers_send_as(const struct peers *peers, uint64_t from, uint64_t to,
                   const Wire__Message *message, bool bulk)
{
    Wire__Message addressed = *message;
    addressed.from = from;
    addressed.to = to;
    addressed.bulk = bulk;
    peers_forward(peers, &addressed);
}

void peers_send(struct peers *peers, uint64_t id, const Wire__Message *message, bool bulk)
{
    peers_send_as(peers, peers->self, id, message, bulk);
}

const char *peers_name_of(const struct peers *peers, uint64_t id, const char *claimed)
{
    const struct peer *peer = map_get(&peers->by_id, id);
    if (peer)
        return peer->name;
    return peers->hooks.name_of ? peers->hooks.name_of(peers->hooks.context, id) : claimed;
}

void peers_refuse(void *context, uint64_t id, const char *why)
{
    struct peers *peers = context;
    const struct peer *peer = map_get(&peers->by_id, id);
    const char *name = peers_name_of(peers, id, NULL);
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
    peers->blob_transfer = peers_open_blob_transfer(peers);
    peers->blob_wait =
        (struct blob_wait){node, peers->blob_transfer, peers, .refuse = peers_refuse};
    peers->inventory = inventory_new(node);
    uv_timer_init(parts->loop, &peers->hold_timer);
    peers->hold_timer.data = peers;
    return peers;
}

void peers_set_hooks(struct peers *peers, const struct peers_hooks *hooks)
{
    peers->hooks = *hooks;
}

struct blob_transfer *peers_blob_transfer(const struct peers *peers)
{
    return peers->blob_transfer;
}

static void change_route(struct peers *peers, uint64_t id, bool up)
{
    const struct node_hooks *hooks = &node_parts(peers->node)->hooks;
    blob_wait_clear(&peers->blob_wait, id);
    (up ? blob_transfer_peer_up : blob_transfer_peer_down)(peers->blob_transfer, id);
    if (!up && hooks->peer_gone)
        hooks->peer_gone(hooks->context, id);
    if (peers->hooks.route)
        peers->hooks.route(peers->hooks.context, id, up);
}

static void list_nodes(struct peers *peers)
{
    const struct node_hooks *hooks = &node_parts(peers->node)->hooks;
    size_t cursor = 0;
    Wire__Request request = WIRE__REQUEST__INIT;
    for (struct peer *peer; (peer = map_next(&peers->by_id, &cursor));
         peer->awaits_survey = false) {
        request.id = peer->survey_request;
        request.own_only = peer->survey_own_only;
        if (peer->awaits_survey)
            hooks->request(hooks->context, peer->id, &request);
    }
}

void peers_act(struct peers *peers, const struct effect *effect)
{
    if (effect->kind == EFFECT_ROUTE_UP || effect->kind == EFFECT_ROUTE_DOWN)
        change_route(peers, effect->peer, effect->kind == EFFECT_ROUTE_UP);
    else if (effect->kind == EFFECT_SEND)
        send_to(peers, effect->send.peer, effect->send.message);
    else if (effect->kind == EFFECT_SURVEYED)
        list_nodes(peers);
    else if (effect->kind == EFFECT_DIAL && peers->hooks.dial)
        peers->hooks.dial(peers->hooks.context, effect->dial.peer, effect->dial.address);
}

static void drop_id(struct peers *peers, const struct peer *peer, bool for_good)
{
    map_take(&peers->by_id, peer->id);
    if (peer_is_member(peer))
        node_step(peers->node, &(struct event){EVENT_LINK_DOWN,
                                               .link = {.peer = peer->id, .for_good = for_good}});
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
    node_step(peers->node, &(struct event){EVENT_LINK_UP, .link.peer = peer->id});
}

void peers_attach(struct peers *peers, struct link *link, uint64_t member_id, const char *name,
                  enum validate_sender role)
{
    struct peer *peer = alloc_zeroed(1, sizeof *peer);
    *peer = (struct peer){.link = link,
                          .member_id = role == VALIDATE_COORDINATOR ? COORDINATOR_NODE : member_id,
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

const char *peers_promote(struct peers *peers, struct peer *peer, const Wire__Message *hello)
{
    if (peer->member_id <= COORDINATOR_NODE || hello->from != peer->member_id)
        return "this link is not that worker's";
    /* A Hello that was delayed on a dead link must not displace the live one. */
    const struct peer *holder = map_get(&peers->by_id, peer->member_id);
    if (holder && holder->serial > peer->serial)
        return "the worker has a newer link";
    drop_id(peers, peer, false);
    peer->role = VALIDATE_WORKER; /* whatever its certificate allows on a link of its own */
    become_member(peers, peer);
    return NULL;
}

void peers_close(struct peers *peers)
{
    uv_timer_stop(&peers->hold_timer);
    map_free(&peers->by_id, NULL);
    map_free(&peers->by_link, peer_free);
    inventory_stop(peers->inventory);
    blob_wait_free(&peers->blob_wait);
    blob_transfer_close(peers->blob_transfer);
    if (peers->peer_fetch)
        peer_fetch_close(peers->peer_fetch);
}

void peers_free(struct peers *peers)
{
    if (!peers)
        return;
    inventory_free(peers->inventory);
    arena_free(&peers->arena);
    free(peers->peer_fetch);
    free(peers);
}
