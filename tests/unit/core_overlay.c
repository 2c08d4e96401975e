/* The overlay alone, on random graphs whose links and nodes come and go, under any timing. */
#include "unit.h"

#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <stdlib.h>

enum { NODES = 12, SEEDS = 150, BLOWS = 25, MAX_DELIVERIES = 100000 };

/* Ids are from 1, so the first is the coordinator. */
struct site {
    struct world *world;
    struct outbox outbox;
    struct overlay overlay;
    bool linked[NODES + 1];
    struct deque inbound[NODES + 1];            /* a message without a body is the end of a link */
    uint64_t sent[NODES + 1], heard[NODES + 1]; /* on channels */
    uint64_t dials, surveys, floods;
};

struct world {
    uint64_t chance;
    uint64_t now_ms;
    uint64_t deliveries;
    struct site sites[NODES + 1];
};

static uint64_t any_node(struct world *world)
{
    world->chance = world->chance * UINT64_C(6364136223846793005) + 1;
    return (world->chance >> 33) % NODES + 1;
}

static void on_effect(void *context, const struct effect *effect)
{
    struct site *site = context;
    site->dials += effect->kind == EFFECT_DIAL;
    site->surveys += effect->kind == EFFECT_SURVEYED;
    if (effect->kind == EFFECT_SEND)
        deque_push_back(&site->world->sites[effect->send.peer].inbound[site->outbox.node],
                        proto_copy(effect->send.message));
}

static void perform(struct site *site)
{
    effects_perform(&site->outbox.effects, on_effect, site);
}

static void on_neighbour(void *context, uint64_t node, bool up)
{
    ((struct site *)context)->linked[node] = up;
}

static void on_circuit(void *context, uint64_t node, bool up, bool for_good)
{
    (void)context, (void)node, (void)up, (void)for_good;
}

static void boot(struct world *world, uint64_t id)
{
    struct site *site = &world->sites[id];
    site->world = world;
    site->outbox = (struct outbox){.node = id, .now_ms = world->now_ms};
    overlay_init(&site->overlay, &site->outbox,
                 (struct overlay_hooks){site, on_neighbour, on_circuit});
    overlay_describe(&site->overlay,
                     &(Wire__Hello){.incarnation = ++world->chance, .address = "here:1"});
}

static struct world *world_new(uint64_t seed)
{
    struct world *world = alloc_zeroed(1, sizeof *world);
    world->chance = seed;
    for (uint64_t id = 1; id <= NODES; id++)
        boot(world, id);
    return world;
}

static void take(struct site *site, uint64_t neighbour, Wire__Message *message)
{
    const enum passage passage = forward_admit(&site->overlay, neighbour, message);
    if (passage == PASSAGE_ONWARD)
        forward_message(&site->overlay, message);
    if (passage != PASSAGE_HERE || overlay_receive(&site->overlay, message, site->outbox.node))
        return;
    if (message->way == WIRE__MESSAGE__WAY__FLOOD)
        site->floods++;
    else
        assert_int_equal(message->recall->job, ++site->heard[message->from]);
}

static bool deliver(struct world *world, uint64_t to, uint64_t from)
{
    struct site *site = &world->sites[to];
    Wire__Message *message = deque_pop_front(&site->inbound[from]);
    if (!message)
        return false;
    assert_true(++world->deliveries < MAX_DELIVERIES);
    if (!message->body_case)
        overlay_link_down(&site->overlay, from, false);
    else if (site->linked[from])
        take(site, from, message);
    overlay_advance(&site->overlay);
    perform(site);
    proto_free(message);
    return true;
}

static void stir(struct world *world)
{
    for (uint64_t left = 40 * any_node(world); left > 0; left--) {
        const uint64_t to = any_node(world);
        deliver(world, to, any_node(world));
    }
}

static void drain(struct world *world)
{
    for (bool busy = true; busy;) {
        stir(world);
        busy = false;
        for (uint64_t to = 1; to <= NODES; to++)
            for (uint64_t from = 1; from <= NODES; from++)
                busy = deliver(world, to, from) || busy;
    }
}

/* False if no node wants a timer afterwards. */
static bool pass_second(struct world *world)
{
    world->now_ms += 1000;
    for (uint64_t id = 1; id <= NODES; id++) {
        world->sites[id].outbox.now_ms = world->now_ms;
        world->sites[id].outbox.wake_ms = NEVER;
        overlay_advance(&world->sites[id].overlay);
        perform(&world->sites[id]);
    }
    drain(world);
    bool waking = false;
    for (uint64_t id = 1; id <= NODES; id++)
        waking = waking || world->sites[id].outbox.wake_ms != NEVER;
    return waking;
}

static void rest(struct world *world)
{
    for (uint32_t seconds = 0; pass_second(world); seconds++)
        assert_true(seconds < 15);
}

static void join(struct world *world, uint64_t one, uint64_t other)
{
    struct site *left = &world->sites[one], *right = &world->sites[other];
    if (one == other || left->linked[other] || right->linked[one])
        return;
    deque_free(&left->inbound[other], proto_free);
    deque_free(&right->inbound[one], proto_free);
    overlay_link_up(&left->overlay, other);
    perform(left);
    overlay_link_up(&right->overlay, one);
    perform(right);
}

/* The other end notices later. */
static void cut(struct world *world, uint64_t one, uint64_t other)
{
    if (!world->sites[one].linked[other])
        return;
    overlay_link_down(&world->sites[one].overlay, other, false);
    perform(&world->sites[one]);
    deque_push_back(&world->sites[other].inbound[one], proto_new(&wire__message__descriptor));
}

static void isolate(struct world *world, uint64_t id)
{
    for (uint64_t other = 1; other <= NODES; other++)
        cut(world, id, other);
}

static void restart(struct world *world, uint64_t id)
{
    isolate(world, id);
    overlay_free(&world->sites[id].overlay);
    effects_free(&world->sites[id].outbox.effects);
    boot(world, id);
}

static void strike(struct world *world, bool may_restart)
{
    const uint64_t one = any_node(world), kind = any_node(world);
    if (kind <= 2)
        (may_restart ? restart : isolate)(world, kind == 1 ? world->sites[one].overlay.root : one);
    else if (kind <= 5)
        cut(world, one, world->sites[one].overlay.parent);
    for (uint32_t i = 0; kind > 5 && i < 3; i++)
        join(world, one, any_node(world));
    stir(world);
}

static void world_free(struct world *world)
{
    drain(world);
    for (uint64_t id = 1; id <= NODES; id++) {
        overlay_free(&world->sites[id].overlay);
        effects_free(&world->sites[id].outbox.effects);
    }
    for (uint64_t to = 1; to <= NODES; to++)
        for (uint64_t from = 1; from <= NODES; from++)
            deque_free(&world->sites[to].inbound[from], proto_free);
    free(world);
}

static void expect_shortest_paths(const struct world *world)
{
    uint64_t root[NODES + 1] = {0};
    uint32_t depth[NODES + 1] = {0};
    for (uint64_t id = 1; id <= NODES; id++)
        root[id] = id;
    for (uint32_t round = 0; round < NODES; round++)
        for (uint64_t id = 1; id <= NODES; id++)
            for (uint64_t by = 1; by <= NODES; by++)
                if (world->sites[id].linked[by] &&
                    (root[by] < root[id] || (root[by] == root[id] && depth[by] + 1 < depth[id]))) {
                    root[id] = root[by];
                    depth[id] = depth[by] + 1;
                }
    for (uint64_t id = 1; id <= NODES; id++) {
        const struct overlay *overlay = &world->sites[id].overlay;
        assert_int_equal(overlay->root, root[id]);
        assert_int_equal(overlay->depth, depth[id]);
        assert_int_equal(overlay->circuit_open, id != root[id] && root[id] == COORDINATOR_NODE);
        assert_true(id == root[id] || overlay_is_child(&world->sites[overlay->parent].overlay, id));
    }
}

static void each_part_settles_on_shortest_paths_to_its_smallest_id(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct world *world = world_new(seed);
        for (uint32_t blow = 1; blow <= 2 * BLOWS; blow++) {
            strike(world, true);
            if (blow % 10 == 0) {
                rest(world);
                expect_shortest_paths(world);
            }
        }
        world_free(world);
    }
}

static void send_next(struct world *world, uint64_t from, uint64_t to)
{
    Wire__Recall numbered = WIRE__RECALL__INIT;
    numbered.job = ++world->sites[from].sent[to];
    overlay_send(&world->sites[from].overlay, to, MESSAGE(RECALL, recall, &numbered));
    perform(&world->sites[from]);
}

static void join_in_line(struct world *world, uint64_t first)
{
    for (uint64_t id = first; id < NODES; id++)
        join(world, id, id + 1);
    rest(world);
}

static void channels_deliver_in_order_and_once_whatever_the_routes_do(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct world *world = world_new(seed);
        for (uint32_t blow = 1; blow <= BLOWS; blow++) {
            for (uint64_t from = 1; from <= NODES; from++)
                send_next(world, from, (from + any_node(world) % 3) % NODES + 1);
            strike(world, false);
            if (blow % 8 == 0)
                pass_second(world);
        }
        drain(world);
        join_in_line(world, 1);
        for (uint64_t from = 1; from <= NODES; from++)
            for (uint64_t to = 1; to <= NODES; to++)
                assert_int_equal(world->sites[to].heard[from], world->sites[from].sent[to]);
        world_free(world);
    }
}

static void a_channel_ends_when_its_member_is_silent_or_restarts(void **state)
{
    (void)state;
    struct world *world = world_new(1);
    const struct map *channels = &world->sites[2].overlay.channels;
    join_in_line(world, 2);
    send_next(world, 2, NODES);
    rest(world);
    assert_int_equal(channels->count, 1);

    restart(world, NODES);
    drain(world);
    join(world, NODES - 1, NODES);
    rest(world);
    send_next(world, 2, NODES);
    drain(world);
    assert_int_equal(channels->count, 0);

    isolate(world, NODES);
    send_next(world, 2, NODES);
    const uint64_t cut_ms = world->now_ms;
    rest(world);
    assert_int_equal(channels->count, 0);
    assert_int_equal(world->now_ms - cut_ms, 11000);
    world_free(world);
}

static void a_busy_channel_asks_for_a_direct_link(void **state)
{
    (void)state;
    struct world *world = world_new(1);
    join_in_line(world, 1);
    for (uint32_t i = 0; i < 15; i++)
        send_next(world, 3, 9);
    rest(world);
    assert_int_equal(world->sites[3].dials + world->sites[9].dials, 0);
    send_next(world, 3, 9);
    drain(world);
    assert_true(world->sites[3].dials && world->sites[9].dials);
    world_free(world);
}

static void a_flood_and_a_survey_cross_each_link_of_the_tree_once(void **state)
{
    (void)state;
    struct world *world = world_new(1);
    struct site *hub = &world->sites[COORDINATOR_NODE];
    for (uint64_t id = 3; id <= NODES; id++)
        join(world, id, id / 3 + 1);
    join_in_line(world, 1);

    world->deliveries = 0;
    overlay_flood(&hub->overlay, MESSAGE(RECALL, recall, &(Wire__Recall)WIRE__RECALL__INIT));
    perform(hub);
    drain(world);
    assert_int_equal(world->deliveries, NODES - 1);
    survey_start(&hub->overlay);
    perform(hub);
    drain(world);
    assert_int_equal(world->deliveries, 3 * (NODES - 1));
    assert_int_equal(hub->surveys, 1);
    for (uint64_t id = 2; id <= NODES; id++) {
        const struct route *route = map_get(&hub->overlay.routes, id);
        assert_int_equal(route->place.bytes_sent, id);
        assert_int_equal(world->sites[id].floods, 1);
    }
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_part_settles_on_shortest_paths_to_its_smallest_id),
        cmocka_unit_test(channels_deliver_in_order_and_once_whatever_the_routes_do),
        cmocka_unit_test(a_channel_ends_when_its_member_is_silent_or_restarts),
        cmocka_unit_test(a_busy_channel_asks_for_a_direct_link),
        cmocka_unit_test(a_flood_and_a_survey_cross_each_link_of_the_tree_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
