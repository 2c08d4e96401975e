#include "sim/cluster/sim_link.h"

#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MIN_DIAL_PAUSE_MS = 25, MAX_DIAL_PAUSE_MS = 1000 };

struct sim_link_end *sim_link_opposite(const struct sim_link_end *end)
{
    return end == &end->sim_link->near ? &end->sim_link->far : &end->sim_link->near;
}

static void packet_free(void *pointer)
{
    buffer_free(pointer);
    free(pointer);
}

static void arrive(void *subject)
{
    struct sim_link_end *end = subject;
    struct buffer *packet = deque_pop_front(&end->inbound);
    if (end->open && !end->sim_link->cut) {
        if (packet->size)
            port_receive(end, packet);
        else
            sim_link_close(end);
    }
    packet_free(packet);
}

static void transmit(struct sim_link_end *from, const Wire__Message *message)
{
    struct sim_link_end *to = sim_link_opposite(from);
    struct sim *sim = from->computer->sim;
    if (!to->open)
        return;
    struct buffer *packet = alloc_zeroed(1, sizeof *packet);
    if (message)
        proto_pack(message, packet);
    from->computer->bytes_sent += packet->size;
    deque_push_back(&to->inbound, packet);
    const uint64_t arrival_ms = sim->now_ms + sim_latency_ms(sim);
    to->last_arrival_ms = MAX(to->last_arrival_ms, arrival_ms);
    computer_after(to->computer, to->last_arrival_ms - sim->now_ms, arrive, to);
}

static void dial(void *subject)
{
    struct sim_link_dialler *dialler = subject;
    struct computer *computer = dialler->computer, *target = dialler->target;
    struct sim *sim = computer->sim;
    if (!computer_is_awake(target) ||
        MAX(computer->reachable_ms, target->reachable_ms) > sim->now_ms) {
        dialler->pause_ms = MIN(dialler->pause_ms * 2 + MIN_DIAL_PAUSE_MS, MAX_DIAL_PAUSE_MS);
        computer_after(computer, dialler->pause_ms, dial, dialler);
        return;
    }
    struct sim_link *sim_link = sim_alloc(sim, 1, sizeof *sim_link);
    *sim_link = (struct sim_link){.near = {sim_link, target, .open = true},
                                  .far = {sim_link, computer, .open = true},
                                  .dialler = dialler,
                                  .serial = sim->sim_links.count,
                                  .made_ms = sim->now_ms};
    deque_push_back(&sim->sim_links, sim_link);
    deque_push_back(&target->ends, &sim_link->near);
    deque_push_back(&computer->ends, &sim_link->far);
    dialler->pause_ms = 0;
    port_attach(&sim_link->near);
    port_attach(&sim_link->far);
}

void sim_link_close(struct sim_link_end *end)
{
    if (!end->open)
        return;
    end->open = false;
    deque_remove(&end->computer->ends, end);
    transmit(end, NULL);
    port_detach(end);
    if (end == &end->sim_link->far)
        computer_after(end->computer, MIN_DIAL_PAUSE_MS, dial, end->sim_link->dialler);
}

void sim_link_plan(struct computer *computer, struct computer *target)
{
    for (size_t i = 0; i < computer->diallers.count; i++)
        if (((const struct sim_link_dialler *)deque_at(&computer->diallers, i))->target == target)
            return;
    computer->sim->has_relays |= target != computer->sim->hub;
    struct sim_link_dialler *dialler = sim_alloc(computer->sim, 1, sizeof *dialler);
    *dialler = (struct sim_link_dialler){.computer = computer, .target = target};
    deque_push_back(&computer->diallers, dialler);
}

void sim_link_dial(void *subject)
{
    struct computer *computer = subject;
    if (!computer->diallers.count)
        sim_link_plan(computer, computer->sim->hub);
    for (size_t i = 0; i < computer->diallers.count; i++)
        dial(deque_at(&computer->diallers, i));
}

void sim_link_send(struct computer *from, uint64_t peer, const Wire__Message *message)
{
    struct sim_link_end *end = map_get(&from->peers, peer);
    if (end)
        transmit(end, message);
}

static void close_end(void *subject)
{
    sim_link_close(subject);
}

static void close_after(struct sim_link_end *end, uint64_t delay_ms)
{
    if (end->open)
        computer_after(end->computer, delay_ms, close_end, end);
}

void sim_link_sever(struct sim_link_end *end, uint64_t peer_notices_ms, uint64_t it_notices_ms)
{
    struct computer *computer = end->computer;
    struct sim_link_end *other = sim_link_opposite(end);
    if (other->computer == computer->sim->hub)
        transcript_tell(computer->sim, computer->name, "its link is cut");
    else
        transcript_tell(computer->sim, computer->name, "its link to %s is cut",
                        other->computer->name);
    computer->sim->audit.faults++;
    end->sim_link->cut = true;
    close_after(other, peer_notices_ms);
    close_after(end, it_notices_ms);
}

static struct sim_link_end *upward_end(const struct computer *computer)
{
    return map_get(&computer->peers,
                   computer->core ? core_overlay(computer->core)->parent : COORDINATOR_NODE);
}

void sim_link_cut(struct computer *computer, uint64_t peer_notices_ms, uint64_t it_notices_ms)
{
    struct sim_link_end *end = upward_end(computer);
    if (end)
        sim_link_sever(end, peer_notices_ms, it_notices_ms);
}

void sim_link_partition(struct computer *computer, uint64_t duration_ms)
{
    struct sim *sim = computer->sim;
    for (size_t i = 0; i < computer->ends.count; i++)
        sim_link_sever(deque_at(&computer->ends, i), SIM_LINK_SILENCE_MS, SIM_LINK_SILENCE_MS);
    transcript_tell(sim, computer->name, "is out of reach for %" PRIu64 " ms", duration_ms);
    sim->audit.faults++;
    computer->reachable_ms = sim->now_ms + duration_ms;
}

void sim_link_abandon(struct computer *computer, bool silently)
{
    for (struct sim_link_end *end; (end = deque_pop_front(&computer->ends));) {
        end->open = false;
        end->sim_link->cut = end->sim_link->cut || silently;
        transmit(end, NULL);
        close_after(sim_link_opposite(end), SIM_LINK_SILENCE_MS);
    }
    map_free(&computer->peers, NULL);
    computer->routed_ms = NEVER;
}

void sim_link_fall_silent(struct computer *computer)
{
    for (size_t i = 0; i < computer->ends.count; i++)
        close_after(sim_link_opposite(deque_at(&computer->ends, i)), SIM_LINK_SILENCE_MS);
}

uint64_t sim_link_in_touch_ms(const struct computer *computer)
{
    const struct sim *sim = computer->sim;
    uint64_t since_ms = sim->hub->thaw_ms;
    for (size_t hops = 0; computer != sim->hub; hops++) {
        const struct sim_link_end *end = upward_end(computer);
        if (!end || end->sim_link->cut || !sim_link_opposite(end)->open || hops > sim->nodes.count)
            return 0;
        since_ms = MAX(since_ms, MAX(computer->thaw_ms, computer->routed_ms));
        since_ms = MAX(since_ms, computer->cloned_until_ms);
        computer = sim_link_opposite(end)->computer;
    }
    return sim->now_ms - MIN(since_ms, sim->now_ms);
}

void sim_link_release(void *pointer)
{
    struct sim_link *sim_link = pointer;
    deque_free(&sim_link->near.inbound, packet_free);
    deque_free(&sim_link->near.parked, proto_free);
    deque_free(&sim_link->far.inbound, packet_free);
}
