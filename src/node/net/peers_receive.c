/* Takes each message that arrives on a link, and either relays it or validates it and delivers
 * it to the part of this node that it is for. */
#include "node/net/peers_state.h"

#include "core/core.h"
#include "node/net/inventory.h"
#include "wire/proto.h"

enum {
    /* A relay stops reading from its children while this much waits for its parent. */
    RELAY_BACKLOG_BYTES = 8 << 20,
    RELAY_CHECK_MS = 5,
};

static void greet(struct peers *peers, const Wire__Message *message)
{
    Wire__Hello hello = *message->hello;
    Wire__Message named = *message;
    named.hello = &hello;
    hello.name = proto_borrow(peers_name_of(peers, message->from, hello.name));
    if (hello.name)
        node_step(peers->node, &(struct event){EVENT_MESSAGE, .message = &named});
    else
        peers_refuse(peers, message->from, "its certificate was revoked");
}

static void ask(struct peers *peers, uint64_t id, const Wire__Request *request)
{
    const struct node_hooks *hooks = &node_parts(peers->node)->hooks;
    struct peer *peer = map_get(&peers->by_id, id);
    if (!hooks->request)
        return;
    /* A list of the nodes waits for their latest figures, unless its peer is waiting for one. */
    if (peer && request->kind == WIRE__REQUEST__KIND__NODES && !request->cursor && !request->room &&
        !request->withdraw && !peer->awaits_survey) {
        peer->awaits_survey = true;
        peer->survey_request = request->id;
        peer->survey_own_only = request->own_only;
        node_step(peers->node, &(struct event){.kind = EVENT_SURVEY});
    } else {
        hooks->request(hooks->context, id, request);
    }
}

static void deliver(struct peers *peers, const Wire__Message *message)
{
    struct event event = {EVENT_MESSAGE, .message = message};
    switch (message->body_case) {
    case WIRE__MESSAGE__BODY_TRANSFER:
        blob_transfer_receive(peers->blob_transfer, message->from, message->transfer);
        break;
    case WIRE__MESSAGE__BODY_INVENTORY:
        inventory_receive(peers->inventory, message->from, message->inventory);
        break;
    case WIRE__MESSAGE__BODY_HELLO:
        greet(peers, message);
        break;
    case WIRE__MESSAGE__BODY_PEEK:
        node_peek(peers->node, message->peek);
        break;
    case WIRE__MESSAGE__BODY_REQUEST:
        ask(peers, message->from, message->request);
        break;
    case WIRE__MESSAGE__BODY_TUNNEL:
    case WIRE__MESSAGE__BODY_REVOKED:
    case WIRE__MESSAGE__BODY_PEER_GRANT:
    case WIRE__MESSAGE__BODY_PIPED:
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

static bool is_congested(const struct peers *peers)
{
    const struct link *link = peers_link(peers, peers->overlay->parent);
    return link && link_bytes_queued(link) > RELAY_BACKLOG_BYTES;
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
        (message->transfer->kind == WIRE__TRANSFER__KIND__WANT ||
         message->transfer->kind == WIRE__TRANSFER__KIND__WRONG))
        blob_transfer_relay(peers->blob_transfer, message->from, message->transfer);
    else
        peers_forward(peers, message);
    if (message->to == COORDINATOR_NODE && is_congested(peers)) {
        link_hold(from->link, from->held = true);
        uv_timer_start(&peers->hold_timer, on_hold_timer, RELAY_CHECK_MS, RELAY_CHECK_MS);
    }
}

/* Only a circuit proves who sent a message and tells when that sender has gone. These kinds are
 * answered along one, or leave state that lasts as long. */
static bool needs_circuit(const Wire__Message *message)
{
    switch (message->body_case) {
    case WIRE__MESSAGE__BODY_HELLO:
    case WIRE__MESSAGE__BODY_REQUEST:
    case WIRE__MESSAGE__BODY_INVENTORY:
    case WIRE__MESSAGE__BODY_TRANSFER:
    case WIRE__MESSAGE__BODY_SUBMIT:
    case WIRE__MESSAGE__BODY_OFFER:
    case WIRE__MESSAGE__BODY_RESULT:
    case WIRE__MESSAGE__BODY_PEEK:
    case WIRE__MESSAGE__BODY_PIPED:
    case WIRE__MESSAGE__BODY_TUNNEL:
    case WIRE__MESSAGE__BODY_REVOKED:
        return true;
    default:
        return false;
    }
}

static void dispatch(struct peers *peers, struct peer *peer, Wire__Message *message, size_t size)
{
    const char *refusal = !peer_is_member(peer) && message->body_case == WIRE__MESSAGE__BODY_HELLO
                              ? peers_promote(peers, peer, message)
                              : NULL;
    if (!core_admits(node_core(peers->node), message))
        refusal = "the coordinator was restored from an older copy, and what it told this command "
                  "before no longer holds; `muster status` lists the jobs that it has";
    if (refusal) {
        peers_refuse(peers, peer->id, refusal);
        return;
    }
    if (!peer_is_member(peer)) {
        message->from = peer->id;
        message->way = WIRE__MESSAGE__WAY__CIRCUIT;
    }
    if (message->way != WIRE__MESSAGE__WAY__CIRCUIT && needs_circuit(message)) {
        peers_refuse(peers, peer->id, "a message has left its circuit");
        return;
    }
    const enum passage passage =
        peer_is_member(peer) ? forward_admit(peers->overlay, peer->id, message) : PASSAGE_HERE;
    if (passage == PASSAGE_ONWARD)
        relay(peers, peer, message);
    if (passage != PASSAGE_HERE)
        return;
    /* A user proves its role on a link of its own, which no relay can speak for. */
    const enum validate_sender role = message->from == peer->id           ? peer->role
                                      : message->from == COORDINATOR_NODE ? VALIDATE_COORDINATOR
                                                                          : VALIDATE_WORKER;
    const struct node_hooks *hooks = &node_parts(peers->node)->hooks;
    struct error error;
    if (!validate_message(message, role, &error))
        peers_refuse(peers, message->from, error.text);
    else if ((!hooks->admit || hooks->admit(hooks->context, message)) &&
             !blob_wait_take(&peers->blob_wait, message, size))
        deliver(peers, message);
}

void peers_receive(struct peers *peers, struct link *link, const void *bytes, size_t size)
{
    struct peer *peer = map_get(&peers->by_link, (uintptr_t)link);
    if (!peer)
        return;
    Wire__Message *message =
        proto_unpack_into(&peers->arena, &wire__message__descriptor, bytes, size);
    if (!message)
        peers_refuse(peers, peer->id, "a message cannot be read");
    else
        dispatch(peers, peer, message, size);
    arena_clear(&peers->arena);
}
