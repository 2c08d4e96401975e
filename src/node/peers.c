#include "node/peers.h"

#include "base/map.h"
#include "wire/blobs.h"
#include "wire/proto.h"

#include <stdlib.h>

enum { MAX_PARKED_MESSAGES = 16384, MAX_PARKED_BYTES = 128 << 20 };

/* Far from COORDINATOR_NODE, and a certificate's random id all but surely misses the range. */
#define FIRST_CLIENT_ID (UINT64_C(1) << 62)

struct peer {
    struct peers *peers;
    struct link *link;
    uint64_t id;
    uint64_t member_id;
    uint64_t serial; /* in the order of attaching */
    char *name;
    enum vet_sender role;
    struct deque parked;
    size_t parked_bytes;
    uint64_t received_bytes;
};

/* A message that waits for its blobs, or behind one that does. */
struct parked {
    struct peer *peer;
    Wire__Message *message;
    size_t size;
    struct fetch *fetch;
    bool ready;
};

struct peers {
    struct node *node;
    struct courier *courier;
    struct map by_link;
    struct map by_id;
    uint64_t clients;
    uint64_t former_bytes; /* sent on links that are gone */
};

static void warn(const struct peers *peers, char *text)
{
    const struct node_hooks *hooks = &node_parts(peers->node)->hooks;
    hooks->warn(hooks->context, text);
    free(text);
}

struct link *peers_link(const struct peers *peers, uint64_t id)
{
    const struct peer *peer = map_get(&peers->by_id, id);
    return peer ? peer->link : NULL;
}

uint64_t peers_bytes_sent_by(const struct peers *peers, uint64_t id)
{
    const struct peer *peer = map_get(&peers->by_id, id);
    if (id != node_parts(peers->node)->id)
        return peer ? peer->received_bytes : 0;
    uint64_t bytes = peers->former_bytes;
    for (size_t cursor = 0; (peer = map_next(&peers->by_link, &cursor));)
        bytes += link_bytes_sent(peer->link);
    return bytes;
}

void peers_send(struct peers *peers, uint64_t id, const Wire__Message *message, bool bulk)
{
    struct link *link = peers_link(peers, id);
    if (link)
        link_send(link, message, bulk);
}

static void send_transfer(void *context, uint64_t id, const Wire__Transfer *transfer, bool bulk)
{
    peers_send(context, id, MESSAGE(TRANSFER, transfer, proto_borrow(transfer)), bulk);
}

static size_t backlog_bytes(void *context, uint64_t id)
{
    const struct link *link = peers_link(context, id);
    return link ? link_bytes_queued(link) : 0;
}

struct peers *peers_new(struct node *node)
{
    struct peers *peers = alloc_zeroed(1, sizeof *peers);
    peers->node = node;
    peers->courier =
        courier_open(node_parts(node)->loop, node_parts(node)->store,
                     &(struct courier_options){
                         .context = peers, .send = send_transfer, .backlog_bytes = backlog_bytes});
    return peers;
}

struct courier *peers_courier(const struct peers *peers)
{
    return peers->courier;
}

static void parked_free(void *pointer)
{
    struct parked *parked = pointer;
    if (parked->fetch)
        courier_release(parked->fetch);
    proto_free(parked->message);
    free(parked);
}

static void peer_free(void *pointer)
{
    struct peer *peer = pointer;
    deque_free(&peer->parked, parked_free);
    free(peer->name);
    free(peer);
}

static void take_id(struct peer *peer, uint64_t id)
{
    peer->id = id;
    map_put(&peer->peers->by_id, id, peer);
    /* In this order: a worker's Hello changes its id at the other end, which drops its requests. */
    node_step(peer->peers->node, &(struct event){EVENT_LINK_UP, .peer = id});
    courier_peer_up(peer->peers->courier, id);
}

static void drop_id(struct peer *peer, bool for_good)
{
    struct peers *peers = peer->peers;
    const struct node_hooks *hooks = &node_parts(peers->node)->hooks;
    deque_free(&peer->parked, parked_free);
    peer->parked_bytes = 0;
    map_take(&peers->by_id, peer->id);
    courier_peer_down(peers->courier, peer->id);
    node_step(peers->node,
              &(struct event){EVENT_LINK_DOWN, .peer = peer->id, .for_good = for_good});
    if (hooks->peer_gone)
        hooks->peer_gone(hooks->context, peer->id);
}

void peers_attach(struct peers *peers, struct link *link, uint64_t member_id, const char *name,
                  enum vet_sender role)
{
    struct peer *peer = alloc_zeroed(1, sizeof *peer);
    *peer = (struct peer){.peers = peers,
                          .link = link,
                          .member_id = member_id,
                          .serial = peers->clients,
                          .name = alloc_string(name),
                          .role = role};
    map_put(&peers->by_link, (uintptr_t)link, peer);
    take_id(peer, role == VET_COORDINATOR ? COORDINATOR_NODE : FIRST_CLIENT_ID + peers->clients++);
}

void peers_detach(struct peers *peers, struct link *link, bool for_good)
{
    struct peer *peer = map_take(&peers->by_link, (uintptr_t)link);
    if (!peer)
        return;
    peers->former_bytes += link_bytes_sent(link);
    drop_id(peer, for_good);
    peer_free(peer);
}

/* The link's closed hook then detaches it. */
static void refuse(struct peer *peer, const char *why)
{
    warn(peer->peers,
         alloc_format("refused %s (%s): %s", peer->name, link_peer(peer->link)->address, why));
    Wire__Goodbye goodbye = WIRE__GOODBYE__INIT;
    goodbye.refusal = proto_borrow(why);
    if (peer->role != VET_COORDINATOR)
        link_send(peer->link, MESSAGE(GOODBYE, goodbye, &goodbye), false);
    link_finish(peer->link, why);
}

static void deliver(const struct peer *peer, Wire__Message *message)
{
    message->from = peer->id;
    node_step(peer->peers->node, &(struct event){EVENT_MESSAGE, .message = message});
}

static void deliver_parked(struct parked *parked)
{
    struct peer *peer = parked->peer;
    deque_remove(&peer->parked, parked);
    peer->parked_bytes -= parked->size;
    deliver(peer, parked->message);
    if (parked->fetch)
        node_pin_until_durable(peer->peers->node, parked->fetch);
    parked->fetch = NULL;
    parked_free(parked);
}

static bool is_result(const Wire__Message *message)
{
    return message->body_case == WIRE__MESSAGE__BODY_RESULT;
}

/* A result whose files cannot be had is no result (promise 3), so its task runs again. */
static void void_result(Wire__Result *result, const char *why)
{
    Wire__Result *broken = proto_new(&wire__result__descriptor);
    broken->kind = WIRE__RESULT__KIND__BROKEN;
    broken->job = result->job;
    broken->task = result->task;
    broken->lease = result->lease;
    broken->kept = result->kept;
    broken->trouble = alloc_format("cannot fetch a task's output: %s", why);
    const Wire__Result old = *result;
    *result = *broken;
    *broken = old;
    proto_free(broken);
}

static void on_fetched(void *context, struct fetch *fetch, const struct error *error)
{
    (void)fetch;
    struct parked *parked = context;
    struct peer *peer = parked->peer;
    if (is_result(parked->message)) {
        if (error)
            void_result(parked->message->result, error->text);
        deliver_parked(parked);
    } else if (error) {
        refuse(peer, error->text);
    } else {
        /* Offers keep their order. Results need not, so a large one holds up no other. */
        parked->ready = true;
        while (peer->parked.count && ((struct parked *)deque_at(&peer->parked, 0))->ready)
            deliver_parked(deque_at(&peer->parked, 0));
    }
}

/* Takes the message. */
static void park(struct peer *peer, Wire__Message *message, size_t size, const struct deque *blobs)
{
    struct parked *parked = alloc_zeroed(1, sizeof *parked);
    *parked = (struct parked){.peer = peer, .message = message, .size = size};
    deque_push_back(&peer->parked, parked);
    peer->parked_bytes += size;
    if (peer->parked.count > MAX_PARKED_MESSAGES || peer->parked_bytes > MAX_PARKED_BYTES) {
        refuse(peer, "too many of its messages wait for files");
        return;
    }
    Wire__Blob **list = alloc_zeroed(blobs->count, sizeof(Wire__Blob *));
    for (size_t i = 0; i < blobs->count; i++)
        list[i] = deque_at(blobs, i);
    parked->fetch = courier_fetch(peer->peers->courier, peer->id, list, blobs->count, false,
                                  on_fetched, parked);
    free(list);
}

static void greet(struct peer *peer, Wire__Message *message)
{
    struct peers *peers = peer->peers;
    if (peer->member_id <= COORDINATOR_NODE) {
        refuse(peer, "this link is not a worker's");
        return;
    }
    /* A Hello that was delayed on a dead link must not displace the live one. */
    const struct peer *holder = map_get(&peers->by_id, peer->member_id);
    if (holder && holder->serial > peer->serial) {
        refuse(peer, "the worker has a newer link");
        return;
    }
    if (peer->id != peer->member_id) {
        struct link *older = peers_link(peers, peer->member_id);
        if (older) {
            link_close(older, "the worker has connected again");
            peers_detach(peers, older, false);
        }
        drop_id(peer, false);
        take_id(peer, peer->member_id);
    }
    Wire__Hello named = *message->hello;
    named.name = peer->name;
    deliver(peer, MESSAGE(HELLO, hello, &named));
}

/* False if the message is still the caller's. */
static bool dispatch(struct peer *peer, Wire__Message *message, size_t size)
{
    const struct node_hooks *hooks = &node_parts(peer->peers->node)->hooks;
    struct deque blobs = {0};
    blobs_of_message(message, &blobs);
    const bool parks =
        blobs.count || (peer->parked.count && message->body_case == WIRE__MESSAGE__BODY_OFFER);
    if (parks)
        park(peer, message, size, &blobs);
    else if (message->body_case == WIRE__MESSAGE__BODY_TRANSFER)
        courier_receive(peer->peers->courier, peer->id, message->transfer);
    else if (message->body_case == WIRE__MESSAGE__BODY_HELLO)
        greet(peer, message);
    else if (message->body_case != WIRE__MESSAGE__BODY_REQUEST)
        deliver(peer, message);
    else if (hooks->request)
        hooks->request(hooks->context, peer->id, peer->role, message->request);
    deque_free(&blobs, NULL);
    return parks;
}

void peers_receive(struct peers *peers, struct link *link, const void *bytes, size_t size)
{
    struct peer *peer = map_get(&peers->by_link, (uintptr_t)link);
    if (!peer)
        return;
    peer->received_bytes += size;
    Wire__Message *message = proto_unpack(&wire__message__descriptor, bytes, size);
    struct error error;
    if (!message)
        refuse(peer, "a message cannot be read");
    else if (!vet_message(message, peer->role, &error))
        refuse(peer, error.text);
    else if (dispatch(peer, message, size))
        return;
    proto_free(message);
}

void peers_close(struct peers *peers)
{
    map_free(&peers->by_id, NULL);
    map_free(&peers->by_link, peer_free);
    courier_close(peers->courier);
}

void peers_free(struct peers *peers)
{
    free(peers);
}
