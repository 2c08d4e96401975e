/* Broadcasts on random graphs, with the links' messages interleaved at random, and some links cut.
 */
#include "unit.h"

#include "core/broadcast/broadcast.h"
#include "sim/rng.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

enum { NODES = 9, CLIENT = 1000, TIMEOUT_MS = 5000, SEEDS = 30 };

/* Node i has the id i + 1, so the first is the coordinator. */
struct pool {
    struct rng rng;
    struct messaging {
        struct pool *pool;
        struct outbox outbox;
        struct overlay overlay;
        struct broadcasts broadcasts;
        struct neighbour neighbour; /* as the others know it */
        struct member member;
        Wire__Hello hello;
        char name[2];
        struct deque from[NODES];
        unsigned runs;
        bool running;
        bool frozen;
    } posts[NODES];
    struct coordinator coordinator;
    uint64_t edges;
    uint64_t notes;
    Wire__Findings *findings;
};

static void on_effect(void *context, const struct effect *effect)
{
    struct messaging *post = context;
    struct pool *pool = post->pool;
    if (effect->kind == EFFECT_ASK) {
        post->runs++;
        post->running = true;
    } else if (effect->kind == EFFECT_SEND && effect->send.peer == CLIENT) {
        assert_null(pool->findings);
        pool->findings = proto_copy(effect->send.message->findings);
    } else if (effect->kind == EFFECT_SEND) {
        pool->notes +=
            effect->send.message->broadcast_step->step == WIRE__BROADCAST_STEP__STEP__NOTE;
        deque_push_back(&pool->posts[effect->send.peer - 1].from[post->outbox.node - 1],
                        proto_copy(effect->send.message));
    }
}

static void link_up(struct pool *pool, size_t left, size_t right)
{
    if (left == right || map_get(&pool->posts[left].overlay.neighbours, right + 1))
        return;
    map_put(&pool->posts[left].overlay.neighbours, right + 1, &pool->posts[right].neighbour);
    map_put(&pool->posts[right].overlay.neighbours, left + 1, &pool->posts[left].neighbour);
    pool->edges++;
}

static void lose_link(struct messaging *post, size_t other)
{
    deque_free(&post->from[other], proto_free);
    map_take(&post->overlay.neighbours, other + 1);
    broadcasts_link_down(&post->broadcasts, other + 1);
    effects_perform(&post->outbox.effects, on_effect, post);
}

static size_t any_node(struct pool *pool)
{
    return rng_between(&pool->rng, 0, NODES - 1);
}

static struct pool *pool_new(uint64_t seed)
{
    struct pool *pool = alloc_zeroed(1, sizeof *pool);
    pool->rng.state = seed;
    pool->coordinator.outbox = &pool->posts[0].outbox;
    for (size_t i = 0; i < NODES; i++) {
        struct messaging *post = &pool->posts[i];
        *post = (struct messaging){
            pool, .outbox = {.node = i + 1, .overlay = &post->overlay},
            .overlay.outbox = &post->outbox,
            .broadcasts = {.outbox = &post->outbox,
                           .overlay = &post->overlay,
                           .coordinator = &pool->coordinator},
            .neighbour.id = i + 1,
            /* As lost, so that only the echo brings answers. e2e/pool_each.bats tests the chase. */
            .member = {.node = i + 1, .hello = &post->hello, .state = MEMBER_LOST},
            .hello = WIRE__HELLO__INIT, .name = {(char)('a' + i)}};
        post->hello.name = post->name;
        deque_push_back(&pool->coordinator.members.list, &post->member);
        link_up(pool, i, i ? rng_between(&pool->rng, 0, i - 1) : 0);
    }
    for (uint64_t extra = rng_scale(&pool->rng, 30); extra; extra--) {
        const size_t left = any_node(pool);
        link_up(pool, left, any_node(pool));
    }
    return pool;
}

static void pool_free(struct pool *pool)
{
    for (struct messaging *post = pool->posts; post < pool->posts + NODES; post++) {
        broadcasts_free(&post->broadcasts);
        effects_free(&post->outbox.effects);
        map_free(&post->overlay.neighbours, NULL);
        for (size_t i = 0; i < NODES; i++)
            deque_free(&post->from[i], proto_free);
    }
    deque_free(&pool->coordinator.members.list, NULL);
    proto_free(pool->findings);
    free(pool);
}

static void ask(struct pool *pool, const char *command, const char *algorithm)
{
    Wire__Broadcast broadcast = WIRE__BROADCAST__INIT;
    broadcast.id = 7;
    broadcast.command = proto_borrow(command);
    broadcast.algorithm = proto_borrow(algorithm);
    broadcast.timeout_ms = TIMEOUT_MS;
    Wire__Message *message = MESSAGE(BROADCAST, broadcast, &broadcast);
    message->from = CLIENT;
    assert_true(broadcasts_receive(&pool->posts[0].broadcasts, message));
    effects_perform(&pool->posts[0].outbox.effects, on_effect, pool->posts);
}

/* One node takes a message, or sees its command end with the parity of its id. */
static void step(struct pool *pool, uint64_t now_ms)
{
    struct messaging *post = &pool->posts[any_node(pool)];
    if (post->frozen)
        return;
    post->outbox.now_ms = now_ms;
    Wire__Message *message = deque_pop_front(&post->from[any_node(pool)]);
    if (message) {
        broadcasts_receive(&post->broadcasts, message);
    } else if (post->running && rng_one_in(&pool->rng, 10)) {
        Wire__Result result = WIRE__RESULT__INIT;
        result.exit_code = (int32_t)(post->outbox.node % 2);
        post->running = false;
        broadcasts_answered(&post->broadcasts, 7, &result);
    }
    proto_free(message);
    broadcasts_advance(&post->broadcasts);
    effects_perform(&post->outbox.effects, on_effect, post);
}

/* Time stands still unless it is told to run, so no timeout hides a wait that would never end. */
static void finish(struct pool *pool, bool time_runs)
{
    for (uint64_t steps = 0; !pool->findings; steps++) {
        assert_true(steps < 1000000);
        step(pool, time_runs ? steps / 4 : 0);
    }
}

/* A tree is breadth-first if no link spans more than one depth. */
static void assert_breadth_first(const struct pool *pool)
{
    for (size_t i = 0; i < (size_t)NODES * NODES; i++) {
        const Wire__Standing *one = pool->findings->standings[i / NODES],
                             *other = pool->findings->standings[i % NODES];
        if (map_get(&pool->posts[one->node - 1].overlay.neighbours, other->node))
            assert_in_range(one->depth, 0, other->depth + 1);
    }
}

static void a_probe_ends_only_when_its_algorithm_has(void **state)
{
    (void)state;
    const struct graph_algo_algorithm *algorithm;
    for (size_t i = 0; (algorithm = graph_algo_algorithm_at(i)); i++) {
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            struct pool *pool = pool_new(seed);
            ask(pool, "", algorithm->name);
            finish(pool, false);
            assert_int_equal(pool->findings->n_standings, NODES);
            uint64_t received = 0;
            for (size_t node = 0; node < NODES; node++) {
                received += pool->findings->standings[node]->messages;
                assert_int_equal(pool->findings->standings[node]->root, COORDINATOR_NODE);
                assert_int_equal(pool->posts[node].broadcasts.open.count, 0);
            }
            assert_int_equal(received, pool->notes);
            if (algorithm->rounds)
                assert_breadth_first(pool);
            if (algorithm == &graph_algo_flood)
                assert_int_equal(received, 2 * pool->edges - NODES + 1);
            pool_free(pool);
        }
    }
}

/* Returns how many nodes answered. */
static size_t check_answers(const struct pool *pool)
{
    size_t answered = 0;
    for (size_t i = 0; i < pool->findings->n_answers; i++) {
        const Wire__Answer *answer = pool->findings->answers[i];
        for (size_t name = 0; name < answer->n_names; name++, answered++)
            assert_int_equal(answer->status, (answer->names[name][0] - 'a' + 1) % 2);
    }
    assert_int_equal(answered + pool->findings->n_silent, NODES);
    assert_in_range(pool->findings->n_answers, 1, 2);
    for (size_t node = 0; node < NODES; node++)
        assert_in_range(pool->posts[node].runs, 0, 1);
    return answered;
}

static void every_node_answers_once(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct pool *pool = pool_new(seed);
        ask(pool, "true", "");
        finish(pool, false);
        assert_int_equal(check_answers(pool), NODES);
        pool_free(pool);
    }
}

static void links_that_come_and_go_neither_stall_a_broadcast_nor_repeat_a_command(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < UINT64_C(10) * SEEDS; seed++) {
        struct pool *pool = pool_new(seed);
        const bool probes = seed % 3 == 0;
        ask(pool, probes ? "" : "true", "merge");
        for (int change = 0; change < 4; change++) {
            for (uint64_t steps = rng_scale(&pool->rng, 1000); steps; steps--)
                step(pool, 0);
            const size_t left = any_node(pool), right = any_node(pool);
            lose_link(&pool->posts[left], right);
            lose_link(&pool->posts[right], left);
            if (rng_one_in(&pool->rng, 2))
                link_up(pool, left, right);
        }
        finish(pool, false);
        if (!probes)
            check_answers(pool);
        else if (!pool->findings->refusal[0])
            assert_int_equal(pool->findings->n_standings + pool->findings->n_silent, NODES);
        pool_free(pool);
    }
}

static void a_frozen_node_hides_no_other(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct pool *pool = pool_new(seed);
        pool->posts[NODES - 1].frozen = true; /* the last is a leaf of the first tree */
        ask(pool, "true", "");
        finish(pool, true);
        assert_int_equal(check_answers(pool), NODES - 1);
        assert_string_equal(pool->findings->silent[0], pool->posts[NODES - 1].name);
        pool_free(pool);
    }
}

static void past_the_limit_a_node_loses_its_output_but_is_still_named(void **state)
{
    (void)state;
    enum { COUNT = 100, BYTES = 65536, KEPT = (4 << 20) / BYTES - 1 };
    struct replies heard = {0};
    Wire__Answer answer = WIRE__ANSWER__INIT;
    answer.out = (ProtobufCBinaryData){BYTES, alloc_zeroed(BYTES, 1)};
    answer.n_nodes = 1;
    for (uint64_t node = 0; node <= COUNT; node++) {
        answer.nodes = &node;
        answer.out.data[0] = (uint8_t)(node % COUNT);
        replies_add_answer(&heard, &answer);
    }
    Wire__BroadcastStep *broadcast_step = replies_as_step(&heard);
    assert_int_equal(broadcast_step->n_answers, KEPT + 1);
    assert_int_equal(broadcast_step->answers[0]->n_nodes, 2);
    assert_int_equal(broadcast_step->answers[KEPT]->n_nodes, COUNT - KEPT);
    assert_non_null(strstr(broadcast_step->answers[KEPT]->trouble, "dropped"));
    proto_free(broadcast_step);
    free(answer.out.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_probe_ends_only_when_its_algorithm_has),
        cmocka_unit_test(every_node_answers_once),
        cmocka_unit_test(links_that_come_and_go_neither_stall_a_broadcast_nor_repeat_a_command),
        cmocka_unit_test(a_frozen_node_hides_no_other),
        cmocka_unit_test(past_the_limit_a_node_loses_its_output_but_is_still_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
