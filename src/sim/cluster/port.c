/* Does at the end of a simulated link what src/node/net does: it names peers, validates and
 * forwards messages, and holds them until their files have been fetched. */
#include "sim/cluster/sim_link.h"

#include "core/overlay/overlay.h"
#include "sim/cluster/run.h"
#include "wire/blobs.h"
#include "wire/proto.h"
#include "wire/validate.h"

#define FIRST_CLIENT_ID (UINT64_C(1) << 62)

static struct computer *sender_to(const struct sim_link_end *end)
{
    return sim_link_opposite(end)->computer;
}

static bool is_member(const struct sim_link_end *end)
{
    return end->peer == sender_to(end)->node && !end->computer->user;
}

static void take_id(struct sim_link_end *end, uint64_t id)
{
    struct sim_link_end *older = map_get(&end->computer->peers, id);
    if (older)
        sim_link_close(older);
    end->peer = id;
    map_put(&end->computer->peers, id, end);
    if (is_member(end))
        computer_step(end->computer, &(struct event){EVENT_LINK_UP, .link.peer = id});
}

void port_attach(struct sim_link_end *end)
{
    struct computer *computer = end->computer;
    take_id(end, computer == computer->sim->hub ? FIRST_CLIENT_ID + end->sim_link->serial
                                                : sender_to(end)->node);
    if (computer->user)
        user_linked(computer->user);
}

static void tell_client_gone(struct computer *hub, uint64_t client)
{
    Wire__Steer gone = WIRE__STEER__INIT;
    gone.action = WIRE__STEER__ACTION__CLIENT_GONE;
    Wire__Message *message = MESSAGE(STEER, steer, &gone);
    message->from = client;
    computer_step(hub, &(struct event){EVENT_MESSAGE, .message = message});
}

void port_detach(struct sim_link_end *end)
{
    struct computer *computer = end->computer;
    map_take(&computer->peers, end->peer);
    if (is_member(end))
        computer_step(computer, &(struct event){EVENT_LINK_DOWN,
                                                .link = {.peer = end->peer,
                                                         .for_good = computer->sim->one_run}});
    else if (sender_to(end)->user)
        tell_client_gone(computer, end->peer);
}

static struct computer *computer_of(const struct sim *sim, uint64_t node)
{
    return deque_at(&sim->nodes, node - COORDINATOR_NODE);
}

void port_route(struct computer *computer, const struct effect *effect)
{
    struct sim *sim = computer->sim;
    if (computer == sim->hub)
        deque_free(&computer_of(sim, effect->peer)->parked, proto_free);
    else if (effect->peer == COORDINATOR_NODE)
        computer->routed_ms = effect->kind == EFFECT_ROUTE_UP ? sim->now_ms : NEVER;
    if (computer->routed_ms == sim->now_ms)
        backup_note_route(computer);
    computer->was_routed = computer->was_routed || computer->routed_ms != NEVER;
}

static struct deque blobs_of(const Wire__Message *message)
{
    struct deque blobs = {0};
    blobs_of_message(message, &blobs);
    return blobs;
}

static bool has_blobs(const Wire__Message *message)
{
    struct deque blobs = blobs_of(message);
    const bool any = blobs.count;
    deque_free(&blobs, NULL);
    return any;
}

static void deliver_fetched(struct computer *hub, const Wire__Message *message)
{
    computer_step(hub, &(struct event){EVENT_MESSAGE, .pins = sim_store_add_fetch(hub, message),
                                       .message = message});
}

/* A clone answers for its original. */
static bool can_supply(const struct computer *worker, const Wire__Message *message)
{
    const struct sim *sim = worker->sim;
    for (size_t i = 0; i < sim->clones.count; i++) {
        const struct computer *clone = deque_at(&sim->clones, i);
        if (clone->original == worker && sim_store_has(clone, blobs_of(message)))
            return true;
    }
    return worker->keeps_files_ms <= sim->now_ms && sim_store_has(worker, blobs_of(message));
}

static void fetch_result(void *subject)
{
    struct computer *worker = subject;
    struct sim *sim = worker->sim;
    /* Without a way to the worker, its results wait until the hub drops the route. */
    if (!worker->parked.count || worker->routed_ms == NEVER)
        return;
    Wire__Message *message =
        deque_at(&worker->parked, rng_between(&sim->rng, 0, worker->parked.count - 1));
    deque_remove(&worker->parked, message);
    const bool lacks = !sim_store_has(sim->hub, blobs_of(message));
    if (lacks && computer_disk_is_full(sim->hub)) {
        computer_step(
            sim->hub,
            &(struct event){EVENT_UNFETCHED, .unfetched = {message, "no space is left on the disk",
                                                           .own_fault = true}});
    } else if (lacks && (!can_supply(worker, message) || sim_store_transfer_fails(worker))) {
        audit_unfetched(run_behind(sim, message->result));
        computer_step(
            sim->hub,
            &(struct event){EVENT_UNFETCHED,
                            .unfetched = {message, .trouble = "a file is lost or corrupt"}});
    } else {
        deliver_fetched(sim->hub, message);
    }
    proto_free(message);
}

/* A user's messages keep their order, and the hub hangs up if their files do not come. */
static void fetch_offer(void *subject)
{
    struct sim_link_end *end = subject;
    Wire__Message *message = deque_pop_front(&end->parked);
    if (end->open && has_blobs(message) &&
        (end->sim_link->cut || sim_store_transfer_fails(end->computer)))
        sim_link_close(end);
    if (end->open)
        deliver_fetched(end->computer, message);
    proto_free(message);
}

static void promote(struct sim_link_end *end)
{
    const struct sim_link_end *holder = map_get(&end->computer->peers, sender_to(end)->node);
    if (holder && holder->sim_link->serial > end->sim_link->serial) {
        sim_link_close(end);
        return;
    }
    port_detach(end);
    take_id(end, sender_to(end)->node);
}

/* False if the message is still the caller's. */
static bool deliver(struct sim_link_end *end, Wire__Message *message, enum validate_sender role)
{
    struct computer *computer = end->computer;
    struct sim *sim = computer->sim;
    struct error error;
    audit_demand(sim, validate_message(message, role, &error),
                 "promise 7: %s refuses a message: %s", computer->name, error.text);
    if (computer->user) {
        user_receive(computer->user, message);
    } else if (role == VALIDATE_USER &&
               (has_blobs(message) ||
                (end->parked.count && message->body_case == WIRE__MESSAGE__BODY_OFFER))) {
        deque_push_back(&end->parked, message);
        computer_after(computer, 2 * sim_latency_ms(sim), fetch_offer, end);
        return true;
    } else if (has_blobs(message)) {
        struct computer *worker = computer_of(sim, message->from);
        deque_push_back(&worker->parked, message);
        computer_after(computer, 2 * sim_latency_ms(sim), fetch_result, worker);
        return true;
    } else {
        if (message->body_case == WIRE__MESSAGE__BODY_WELCOME)
            audit_welcome(computer, message->welcome);
        computer_step(computer, &(struct event){EVENT_MESSAGE, .message = message,
                                                .bytes_sent = computer->bytes_sent});
    }
    return false;
}

static bool dispatch(struct sim_link_end *end, Wire__Message *message)
{
    struct computer *computer = end->computer;
    if (sender_to(end)->user && !core_admits(computer->core, message)) {
        sim_link_send(computer, end->peer,
                      MESSAGE(GOODBYE, goodbye, &(Wire__Goodbye)WIRE__GOODBYE__INIT));
        return false;
    }
    if (sender_to(end)->user) {
        audit_demand(computer->sim, !sender_to(end)->user->orphaned,
                     "identity: the hub heeds %s, whose job a restore has undone",
                     sender_to(end)->name);
        message->from = end->peer;
        return deliver(end, message, VALIDATE_USER);
    }
    if (computer->user)
        return deliver(end, message, VALIDATE_COORDINATOR);
    if (!is_member(end) && message->body_case == WIRE__MESSAGE__BODY_HELLO)
        promote(end);
    if (!is_member(end))
        return false;
    const struct overlay *overlay = core_overlay(computer->core);
    const enum passage passage = forward_admit(overlay, end->peer, message);
    if (passage == PASSAGE_ONWARD)
        computer_forward(computer, message);
    return passage == PASSAGE_HERE &&
           deliver(end, message,
                   message->from == COORDINATOR_NODE ? VALIDATE_COORDINATOR : VALIDATE_WORKER);
}

void port_receive(struct sim_link_end *end, const struct buffer *packet)
{
    struct computer *computer = end->computer;
    Wire__Message *message = proto_unpack(&wire__message__descriptor, packet->data, packet->size);
    transcript_trace(computer->sim, computer->name, "receives", message, packet->data,
                     packet->size);
    computer->received++;
    if (!dispatch(end, message))
        proto_free(message);
}
