#include "sim/cluster/sim_link.h"

#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MIN_DIAL_PAUSE_MS = 25, MAX_DIAL_PAUSE_MS = 1000 };

struct cable_end *cable_opposite(const struct cable_end *end)
{
    return end == &end->cable->near ? &end->cable->far : &end->cable->near;
}

static void packet_free(void *pointer)
{
    buffer_free(pointer);
    free(pointer);
}

static void arrive(void *subject)
{
    struct cable_end *end = subject;
    struct buffer *packet = deque_pop_front(&end->inbound);
    if (end->open && !end->cable->cut) {
        if (packet->size)
            port_receive(end, packet);
        else
            cable_close(end);
    }
    packet_free(packet);
}

static void transmit(struct cable_end *from, const Wire__Message *message)
{
    struct cable_end *to = cable_opposite(from);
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
    struct line *line = subject;
    struct computer *computer = line->computer, *target = line->target;
    struct sim *sim = computer->sim;
    if (!computer_is_awake(target) ||
        MAX(computer->reachable_ms, target->reachable_ms) > sim->now_ms) {
        line->pause_ms = MIN(line->pause_ms * 2 + MIN_DIAL_PAUSE_MS, MAX_DIAL_PAUSE_MS);
        computer_after(computer, line->pause_ms, dial, line);
        return;
    }
    struct cable *cable = sim_alloc(sim, 1, sizeof *cable);
    *cable = (struct cable){.near = {cable, target, .open = true},
                            .far = {cable, computer, .open = true},
                            .line = line,
                            .serial = sim->cables.count,
                            .made_ms = sim->now_ms};
    deque_push_back(&sim->cables, cable);
    deque_push_back(&target->ends, &cable->near);
    deque_push_back(&computer->ends, &cable->far);
    line->pause_ms = 0;
    port_attach(&cable->near);
    port_attach(&cable->far);
}

void cable_close(struct cable_end *end)
{
    if (!end->open)
        return;
    end->open = false;
    deque_remove(&end->computer->ends, end);
    transmit(end, NULL);
    port_detach(end);
    if (end == &end->cable->far)
        computer_after(end->computer, MIN_DIAL_PAUSE_MS, dial, end->cable->line);
}

void cable_plan(struct computer *computer, struct computer *target)
{
    for (size_t i = 0; i < computer->lines.count; i++)
        if (((const struct line *)deque_at(&computer->lines, i))->target == target)
            return;
    computer->sim->has_relays |= target != computer->sim->hub;
    struct line *line = sim_alloc(computer->sim, 1, sizeof *line);
    *line = (struct line){.computer = computer, .target = target};
    deque_push_back(&computer->lines, line);
}

void cable_dial(void *subject)
{
    struct computer *computer = subject;
    if (!computer->lines.count)
        cable_plan(computer, computer->sim->hub);
    for (size_t i = 0; i < computer->lines.count; i++)
        dial(deque_at(&computer->lines, i));
}

void cable_send(struct computer *from, uint64_t peer, const Wire__Message *message)
{
    struct cable_end *end = map_get(&from->peers, peer);
    if (end)
        transmit(end, message);
}

static void close_end(void *subject)
{
    cable_close(subject);
}

static void close_after(struct cable_end *end, uint64_t delay_ms)
{
    if (end->open)
        computer_after(end->computer, delay_ms, close_end, end);
}

void cable_sever(struct cable_end *end, uint64_t peer_notices_ms, uint64_t it_notices_ms)
{
    struct computer *computer = end->computer;
    struct cable_end *other = cable_opposite(end);
    if (other->computer == computer->sim->hub)
        story_tell(computer->sim, computer->name, "its link is cut");
    else
        story_tell(computer->sim, computer->name, "its link to %s is cut", other->computer->name);
    computer->sim->audit.faults++;
    end->cable->cut = true;
    close_after(other, peer_notices_ms);
    close_after(end, it_notices_ms);
}

static struct cable_end *upward_end(const struct computer *computer)
{
    return map_get(&computer->peers,
                   computer->core ? core_overlay(computer->core)->parent : COORDINATOR_NODE);
}

void cable_cut(struct computer *computer, uint64_t peer_notices_ms, uint64_t it_notices_ms)
{
    struct cable_end *end = upward_end(computer);
    if (end)
        cable_sever(end, peer_notices_ms, it_notices_ms);
}

void cable_partition(struct computer *computer, uint64_t duration_ms)
{
    struct sim *sim = computer->sim;
    for (size_t i = 0; i < computer->ends.count; i++)
        cable_sever(deque_at(&computer->ends, i), CABLE_SILENCE_MS, CABLE_SILENCE_MS);
    story_tell(sim, computer->name, "is out of reach for %" PRIu64 " ms", duration_ms);
    sim->audit.faults++;
    computer->reachable_ms = sim->now_ms + duration_ms;
}

void cable_abandon(struct computer *computer, bool silently)
{
    for (struct cable_end *end; (end = deque_pop_front(&computer->ends));) {
        end->open = false;
        end->cable->cut = end->cable->cut || silently;
        transmit(end, NULL);
        close_after(cable_opposite(end), CABLE_SILENCE_MS);
    }
    map_free(&computer->peers, NULL);
    computer->routed_ms = NEVER;
}

void cable_fall_silent(struct computer *computer)
{
    for (size_t i = 0; i < computer->ends.count; i++)
        close_after(cable_opposite(deque_at(&computer->ends, i)), CABLE_SILENCE_MS);
}

uint64_t cable_in_touch_ms(const struct computer *computer)
{
    const struct sim *sim = computer->sim;
    uint64_t since_ms = sim->hub->thaw_ms;
    for (size_t hops = 0; computer != sim->hub; hops++) {
        const struct cable_end *end = upward_end(computer);
        if (!end || end->cable->cut || !cable_opposite(end)->open || hops > sim->nodes.count)
            return 0;
        since_ms = MAX(since_ms, MAX(computer->thaw_ms, computer->routed_ms));
        since_ms = MAX(since_ms, computer->cloned_until_ms);
        computer = cable_opposite(end)->computer;
    }
    return sim->now_ms - MIN(since_ms, sim->now_ms);
}

void cable_release(void *pointer)
{
    struct cable *cable = pointer;
    deque_free(&cable->near.inbound, packet_free);
    deque_free(&cable->far.inbound, packet_free);
}
