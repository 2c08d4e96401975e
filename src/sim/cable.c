#include "sim/cable.h"

#include "sim/run.h"
#include "wire/proto.h"
#include "wire/vet.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { FIRST_CLIENT_ID = 1000, MIN_DIAL_PAUSE_MS = 25, MAX_DIAL_PAUSE_MS = 1000 };

static struct cable_end *opposite(const struct cable_end *end)
{
    return end == &end->cable->hub ? &end->cable->far : &end->cable->hub;
}

static void packet_free(void *pointer)
{
    buffer_free(pointer);
    free(pointer);
}

static void take_id(struct cable *cable, uint64_t id)
{
    struct computer *hub = cable->hub.computer;
    cable->peer = id;
    map_put(&hub->sim->peers, id, cable);
    computer_step(hub, &(struct event){EVENT_LINK_UP, .peer = id});
}

static void drop_id(struct cable *cable)
{
    struct computer *hub = cable->hub.computer;
    map_take(&hub->sim->peers, cable->peer);
    computer_step(
        hub, &(struct event){EVENT_LINK_DOWN, .peer = cable->peer, .for_good = hub->sim->one_run});
}

static void arrive(void *subject);

static void transmit(struct cable_end *from, const Wire__Message *message)
{
    struct cable_end *to = opposite(from);
    struct sim *sim = from->computer->sim;
    if (!to->open)
        return;
    struct buffer *packet = alloc_zeroed(1, sizeof *packet);
    if (message)
        proto_pack(message, packet);
    deque_push_back(&to->inbound, packet);
    const uint64_t arrival_ms = sim->now_ms + sim_latency_ms(sim);
    to->last_arrival_ms = MAX(to->last_arrival_ms, arrival_ms);
    computer_after(to->computer, to->last_arrival_ms - sim->now_ms, arrive, to);
}

static void close_end(void *subject)
{
    struct cable_end *end = subject;
    struct computer *computer = end->computer;
    if (!end->open)
        return;
    end->open = false;
    transmit(end, NULL);
    if (end == &end->cable->hub) {
        drop_id(end->cable);
        return;
    }
    computer->cable = NULL;
    if (!computer->user)
        computer_step(computer, &(struct event){EVENT_LINK_DOWN, .peer = COORDINATOR_NODE});
    computer_after(computer, MIN_DIAL_PAUSE_MS, cable_dial, computer);
}

static void deliver_to_hub(const struct cable *cable, Wire__Message *message)
{
    message->from = cable->peer;
    computer_step(cable->hub.computer, &(struct event){EVENT_MESSAGE, .message = message});
}

static void void_result(const struct sim *sim, Wire__Result *result)
{
    run_behind(sim, result)->chore->may_repeat = true;
    result->kind = WIRE__RESULT__KIND__BROKEN;
    result->trouble = alloc_string("cannot fetch a task's output");
}

static void unpark(void *subject)
{
    struct cable *cable = subject;
    struct sim *sim = cable->hub.computer->sim;
    Wire__Message *message =
        deque_at(&cable->parked, dice_between(&sim->dice, 0, cable->parked.count - 1));
    deque_remove(&cable->parked, message);
    if (cable->hub.open && !cable->cut) {
        if (computer_disk_is_full(sim->hub) || computer_disk_is_full(cable->far.computer))
            void_result(sim, message->result);
        deliver_to_hub(cable, message);
    }
    proto_free(message);
}

static void greet(struct cable *cable, Wire__Message *hello)
{
    const struct computer *worker = cable->far.computer;
    struct cable *holder = map_get(&worker->sim->peers, worker->node);
    if (holder && holder->serial > cable->serial) {
        close_end(&cable->hub);
        return;
    }
    if (holder != cable) {
        if (holder)
            close_end(&holder->hub);
        drop_id(cable);
        take_id(cable, worker->node);
    }
    deliver_to_hub(cable, hello);
}

/* Takes the message. */
static void dispatch(struct cable_end *end, Wire__Message *message)
{
    struct cable *cable = end->cable;
    struct computer *computer = end->computer;
    if (computer->user) {
        user_receive(computer->user, message);
    } else if (end == &cable->far) {
        computer_step(computer, &(struct event){EVENT_MESSAGE, .message = message});
    } else if (message->body_case == WIRE__MESSAGE__BODY_RESULT && message->result->out) {
        deque_push_back(&cable->parked, message);
        computer_after(computer, 2 * sim_latency_ms(computer->sim), unpark, cable);
        return;
    } else if (message->body_case == WIRE__MESSAGE__BODY_HELLO) {
        greet(cable, message);
    } else {
        deliver_to_hub(cable, message);
    }
    proto_free(message);
}

static void receive(struct cable_end *end, const struct buffer *packet)
{
    struct sim *sim = end->computer->sim;
    const struct computer *sender = opposite(end)->computer;
    const enum vet_sender role = sender == sim->hub ? VET_COORDINATOR
                                 : sender->user     ? VET_USER
                                                    : VET_WORKER;
    Wire__Message *message = proto_unpack(&wire__message__descriptor, packet->data, packet->size);
    story_trace(sim, end->computer->name, "receives", message, packet->data, packet->size);
    struct error error;
    audit_demand(sim, vet_message(message, role, &error), "promise 7: %s is refused: %s",
                 sender->name, error.text);
    dispatch(end, message);
}

static void arrive(void *subject)
{
    struct cable_end *end = subject;
    struct buffer *packet = deque_pop_front(&end->inbound);
    if (end->open && !end->cable->cut) {
        if (packet->size)
            receive(end, packet);
        else
            close_end(end);
    }
    packet_free(packet);
}

void cable_dial(void *subject)
{
    struct computer *computer = subject;
    struct sim *sim = computer->sim;
    if (!computer_is_awake(sim->hub) || computer->reachable_ms > sim->now_ms) {
        computer->dial_pause_ms =
            MIN(computer->dial_pause_ms * 2 + MIN_DIAL_PAUSE_MS, MAX_DIAL_PAUSE_MS);
        computer_after(computer, computer->dial_pause_ms, cable_dial, computer);
        return;
    }
    struct cable *cable = sim_alloc(sim, 1, sizeof *cable);
    *cable = (struct cable){.hub = {cable, sim->hub, .open = true},
                            .far = {cable, computer, .open = true},
                            .serial = sim->cables.count,
                            .made_ms = sim->now_ms};
    deque_push_back(&sim->cables, cable);
    computer->cable = cable;
    computer->dial_pause_ms = 0;
    take_id(cable, FIRST_CLIENT_ID + sim->cables.count);
    if (computer->user)
        user_linked(computer->user);
    else
        computer_step(computer, &(struct event){EVENT_LINK_UP, .peer = COORDINATOR_NODE});
}

void cable_send(struct computer *from, const Wire__Message *message)
{
    const bool from_hub = from == from->sim->hub;
    struct cable *cable = from_hub ? map_get(&from->sim->peers, message->to) : from->cable;
    if (cable)
        transmit(from_hub ? &cable->hub : &cable->far, message);
}

static void close_after(struct cable_end *end, uint64_t delay_ms)
{
    computer_after(end->computer, delay_ms, close_end, end);
}

void cable_cut(struct computer *computer, uint64_t hub_notices_ms, uint64_t it_notices_ms)
{
    struct cable *cable = computer->cable;
    if (!cable)
        return;
    story_tell(computer->sim, computer->name, "its link is cut");
    computer->sim->audit.faults++;
    cable->cut = true;
    close_after(&cable->hub, hub_notices_ms);
    close_after(&cable->far, it_notices_ms);
}

void cable_partition(struct computer *computer, uint64_t duration_ms)
{
    struct sim *sim = computer->sim;
    cable_cut(computer, CABLE_SILENCE_MS, CABLE_SILENCE_MS);
    story_tell(sim, computer->name, "is out of reach for %" PRIu64 " ms", duration_ms);
    sim->audit.faults++;
    computer->reachable_ms = sim->now_ms + duration_ms;
}

static struct cable_end *open_end(const struct computer *computer, size_t index)
{
    struct cable *cable = deque_at(&computer->sim->cables, index);
    struct cable_end *end = cable->hub.computer == computer ? &cable->hub : &cable->far;
    return end->computer == computer && end->open ? end : NULL;
}

void cable_abandon(struct computer *computer, bool silently)
{
    struct sim *sim = computer->sim;
    for (size_t i = 0; i < sim->cables.count; i++) {
        struct cable_end *end = open_end(computer, i);
        if (!end)
            continue;
        end->open = false;
        end->cable->cut = end->cable->cut || silently;
        transmit(end, NULL);
        close_after(opposite(end), CABLE_SILENCE_MS);
    }
    computer->cable = NULL;
    if (computer == sim->hub)
        map_free(&sim->peers, NULL);
}

void cable_fall_silent(struct computer *computer)
{
    for (size_t i = 0; i < computer->sim->cables.count; i++) {
        const struct cable_end *end = open_end(computer, i);
        if (end)
            close_after(opposite(end), CABLE_SILENCE_MS);
    }
}

uint64_t cable_in_touch_ms(const struct computer *computer)
{
    const struct sim *sim = computer->sim;
    const struct cable *cable = computer->cable;
    if (computer != sim->hub && (!cable || cable->cut || !cable->hub.open))
        return 0;
    const uint64_t awake_ms = MAX(computer->thaw_ms, sim->hub->thaw_ms);
    const uint64_t since_ms = MAX(awake_ms, cable ? cable->made_ms : 0);
    return sim->now_ms - MIN(since_ms, sim->now_ms);
}

void cable_release(void *pointer)
{
    struct cable *cable = pointer;
    deque_free(&cable->hub.inbound, packet_free);
    deque_free(&cable->far.inbound, packet_free);
    deque_free(&cable->parked, proto_free);
}
