/* The claims about each algorithm, on random graphs and under every timing. */
#include "unit.h"

#include "base/hash.h"
#include "core/graph/cover_build.h"
#include "sim/graph/bound.h"

#include <stdlib.h>

enum { SEEDS = 120, MAX_NODES = 40, FAR = 1000 };

static const enum timing_kind timings[] = {TIMING_SYNC, TIMING_RANDOM, TIMING_LONG_WAY_FIRST,
                                           TIMING_LARGEST_FIRST};

/* What is true of a graph, worked out with none of the code under test. */
struct sample {
    struct topology topology;
    uint32_t nodes;
    uint32_t edges;
    uint32_t source;
    uint32_t distance[MAX_NODES][MAX_NODES];
};

static void measure(struct sample *sample, const uint32_t *ends, size_t edges)
{
    const uint32_t nodes = sample->nodes;
    uint32_t(*distance)[MAX_NODES] = sample->distance;
    for (uint32_t i = 0; i < nodes * nodes; i++)
        distance[i / nodes][i % nodes] = i / nodes == i % nodes ? 0 : FAR;
    for (size_t i = 0; i < 2 * edges; i += 2) {
        if (distance[ends[i]][ends[i + 1]] != FAR)
            continue;
        distance[ends[i]][ends[i + 1]] = distance[ends[i + 1]][ends[i]] = 1;
        sample->edges++;
    }
    for (uint32_t via = 0; via < nodes; via++)
        for (uint32_t from = 0; from < nodes; from++)
            for (uint32_t to = 0; to < nodes; to++)
                if (distance[from][via] + distance[via][to] < distance[from][to])
                    distance[from][to] = distance[from][via] + distance[via][to];
    sample->topology = topology_make(nodes, ends, edges);
}

/* From paths to dense graphs, with loops and parallel edges, and with the ids in no order. */
static struct sample draw(uint64_t seed)
{
    struct rng rng = {seed};
    struct sample sample = {.nodes = (uint32_t)rng_between(&rng, 1, MAX_NODES)};
    uint32_t ends[2 * 9 * MAX_NODES] = {0}, ids[MAX_NODES] = {0};
    for (uint32_t i = 0; i < sample.nodes; i++) {
        const uint64_t place = rng_between(&rng, 0, i);
        ids[i] = ids[place];
        ids[place] = i;
    }
    const uint64_t reach = rng_scale(&rng, MAX_NODES) + 1;
    const size_t edges = sample.nodes - 1 + rng_scale(&rng, UINT64_C(8) * sample.nodes);
    for (size_t i = 0; i < edges; i++) {
        const bool spans = i + 1 < sample.nodes;
        ends[2 * i] = ids[spans ? i + 1 : rng_between(&rng, 0, sample.nodes - 1)];
        ends[2 * i + 1] = ids[spans ? rng_between(&rng, i >= reach ? i + 1 - reach : 0, i)
                                    : rng_between(&rng, 0, sample.nodes - 1)];
    }
    sample.source = ids[0];
    measure(&sample, ends, edges);
    return sample;
}

static struct topology complete_graph(uint32_t nodes)
{
    uint32_t ends[2 * MAX_NODES * MAX_NODES];
    for (size_t i = 0; i < (size_t)nodes * nodes; i++) {
        ends[2 * i] = (uint32_t)(i / nodes);
        ends[2 * i + 1] = (uint32_t)(i % nodes);
    }
    return topology_make(nodes, ends, (size_t)nodes * nodes);
}

static struct trial play(const struct topology *topology,
                         const struct graph_algo_algorithm *algorithm, enum timing_kind timing,
                         uint32_t source, uint64_t seed)
{
    struct trial trial = {.topology = topology,
                          .algorithm = algorithm,
                          .timing = timing,
                          .source = source,
                          .seed = seed};
    struct error error;
    assert_true(trial_run(&trial, &error));
    return trial;
}

static uint32_t radius_of(const struct sample *sample, uint32_t node)
{
    uint32_t radius = 0;
    for (uint32_t other = 0; other < sample->nodes; other++)
        if (sample->distance[node][other] > radius)
            radius = sample->distance[node][other];
    return radius;
}

static void check_spanning_tree(const struct sample *sample, const struct trial *trial)
{
    const uint32_t root = trial->algorithm->elects ? 0 : sample->source;
    assert_int_equal(trial->topology->edges, sample->edges);
    assert_int_equal(trial->radius, radius_of(sample, root));
    for (uint32_t node = 0; node < sample->nodes; node++) {
        const uint32_t parent = trial_parent(trial, node);
        assert_int_equal(trial->nodes[node].root, root);
        assert_int_equal(sample->distance[node][parent], node != root);
        assert_int_equal(trial->nodes[node].depth,
                         node == root ? 0 : trial->nodes[parent].depth + 1);
    }
}

typedef void claim(const struct sample *sample, const struct trial *trial);

/* Besides the claim: every algorithm leaves a spanning tree, and keeps within its bounds. */
static void check(const struct graph_algo_algorithm *algorithm, claim *holds)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct sample sample = draw(seed);
        for (size_t i = 0; i < COUNT_OF(timings); i++) {
            struct trial trial = play(&sample.topology, algorithm, timings[i], sample.source, seed);
            const struct bounds bounds = bounds_of(&trial);
            check_spanning_tree(&sample, &trial);
            assert_true((double)trial.messages <= bounds.messages.value);
            assert_true(trial.time <= bounds.time.value);
            holds(&sample, &trial);
            trial_free(&trial);
        }
        topology_free(&sample.topology);
    }
}

static void is_breadth_first(const struct sample *sample, const struct trial *trial)
{
    for (uint32_t node = 0; node < sample->nodes; node++)
        assert_int_equal(trial->nodes[node].depth, sample->distance[trial->root][node]);
    assert_true(trial->shortest_paths);
}

static void floods(const struct sample *sample, const struct trial *trial)
{
    assert_int_equal(trial->messages, 2 * sample->edges - sample->nodes + 1);
    if (trial->timing != TIMING_SYNC)
        return;
    assert_true(trial->time == radius_of(sample, sample->source));
    is_breadth_first(sample, trial);
}

static void all_know_the_end(const struct sample *sample, const struct trial *trial)
{
    for (uint32_t node = 0; node < sample->nodes; node++)
        assert_true(trial->nodes[node].done);
}

static void counts(const struct sample *sample, const struct trial *trial)
{
    const bool alone = trial->algorithm == &graph_algo_convergecast;
    assert_int_equal(trial->nodes[sample->source].sum, sample->nodes);
    assert_int_equal(trial->messages_of[GRAPH_ALGO_ECHO], sample->nodes - 1);
    assert_int_equal(trial->messages, alone ? sample->nodes - 1 : 2 * sample->edges);
    all_know_the_end(sample, trial);
}

static void grows_by_phases(const struct sample *sample, const struct trial *trial)
{
    is_breadth_first(sample, trial);
    assert_true(trial->nodes[sample->source].done);
    assert_int_equal(trial->messages_of[GRAPH_ALGO_ACCEPT], sample->nodes - 1);
}

static void all_agree(const struct sample *sample, const struct trial *trial)
{
    assert_int_equal(trial->agreeing, sample->nodes);
}

static void flooding_takes_the_radius_and_one_message_for_each_other_arc(void **state)
{
    (void)state;
    check(&graph_algo_flood, floods);
}

static void a_convergecast_takes_one_message_for_each_tree_edge(void **state)
{
    (void)state;
    check(&graph_algo_convergecast, counts);
    check(&graph_algo_echo, counts);
}

static void breadth_first_trees_are_exact_under_any_timing(void **state)
{
    (void)state;
    check(&graph_algo_dijkstra, grows_by_phases);
    check(&graph_algo_bellman_ford, is_breadth_first);
    check(&graph_algo_synchronizer, is_breadth_first);
    check(&graph_algo_beta, is_breadth_first);
    check(&graph_algo_gamma, is_breadth_first);
    check(&graph_algo_covers, is_breadth_first);
}

static void every_election_finds_the_smallest_id(void **state)
{
    (void)state;
    check(&graph_algo_min_id, all_agree);
    check(&graph_algo_extinction, all_know_the_end);
    check(&graph_algo_merge, all_know_the_end);
}

/* What an algorithm sent, on which link and in which of its rounds, in any order of delivery. */
struct course {
    uint32_t first_round;
    uint64_t digest;
    uint32_t widest_skip; /* the highest cover that let a node skip rounds */
};

static void follow_course(void *context, const struct flight *flight)
{
    struct course *course = context;
    const struct graph_algo_note *note = &flight->note;
    const uint64_t facts[] = {flight->arc.to,
                              flight->arc.far_port,
                              note->kind,
                              note->id,
                              note->value,
                              note->level,
                              note->round - course->first_round};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        hash = hash_mix(hash + facts[i]);
    if (note->kind < GRAPH_ALGO_PULSE)
        course->digest += hash;
    if (note->kind == GRAPH_ALGO_GO && note->value && note->level > course->widest_skip)
        course->widest_skip = note->level;
}

static struct course course_of(const struct topology *topology,
                               struct graph_algo_algorithm algorithm, enum graph_algo_rounds rounds,
                               enum timing_kind timing, uint64_t seed)
{
    struct course course = {.first_round =
                                rounds >= GRAPH_ALGO_GAMMA ? cover_build_span(topology->nodes) : 0};
    algorithm.rounds = rounds;
    struct trial trial = {
        topology,      &algorithm,        timing, (uint32_t)(seed % topology->nodes), seed,
        follow_course, .context = &course};
    struct error error;
    assert_true(trial_run(&trial, &error));
    for (uint32_t node = 0; node < topology->nodes; node++)
        assert_true(trial.nodes[node].done);
    assert_int_equal(trial.agreeing, topology->nodes);
    trial_free(&trial);
    return course;
}

static void no_delay_and_no_choice_of_synchronizer_changes_an_algorithms_course(void **state)
{
    (void)state;
    const struct graph_algo_algorithm halting[] = {graph_algo_flood, graph_algo_echo,
                                                   graph_algo_extinction, graph_algo_merge};
    for (uint64_t seed = 0; seed < SEEDS / 2; seed++) {
        const struct graph_algo_algorithm algorithm = halting[seed % COUNT_OF(halting)];
        struct sample sample = draw(seed);
        const struct topology *topology = &sample.topology;
        const struct course lockstep =
            course_of(topology, algorithm, GRAPH_ALGO_ALPHA, TIMING_SYNC, seed);
        for (enum graph_algo_rounds rounds = GRAPH_ALGO_ALPHA; rounds <= GRAPH_ALGO_COVERS;
             rounds++)
            assert_int_equal(
                course_of(topology, algorithm, rounds, timings[1 + seed % 3], seed).digest,
                lockstep.digest);
        topology_free(&sample.topology);
    }
}

/* Each node is linked to the one before it, and to so many of the width before it, at random. */
static struct topology long_graph(uint32_t nodes, uint32_t links, uint32_t width, uint64_t seed)
{
    struct rng rng = {seed};
    uint32_t *ends = alloc_zeroed(2 * (size_t)nodes * (links + 1), sizeof *ends), *end = ends;
    for (uint32_t node = 1; node < nodes; node++) {
        for (uint32_t link = 0; link <= links; link++) {
            const uint64_t back = link ? rng_between(&rng, 1, width) : 1;
            *end++ = node;
            *end++ = back < node ? node - (uint32_t)back : 0;
        }
    }
    struct topology topology = topology_make(nodes, ends, (size_t)(end - ends) / 2);
    free(ends);
    return topology;
}

static void nodes_that_skip_rounds_miss_no_note(void **state)
{
    (void)state;
    const struct graph_algo_algorithm slow[] = {graph_algo_echo, graph_algo_merge};
    uint32_t widest_skip = 0;
    for (uint64_t seed = 0; seed < 7; seed++) {
        struct topology topology = long_graph(seed ? 200 : 600, 1, 1 + seed % 4, seed);
        const struct graph_algo_algorithm algorithm = slow[seed % COUNT_OF(slow)];
        const struct course course =
            course_of(&topology, algorithm, GRAPH_ALGO_COVERS, timings[1 + seed % 3], seed);
        assert_int_equal(
            course.digest,
            course_of(&topology, algorithm, GRAPH_ALGO_ALPHA, TIMING_SYNC, seed).digest);
        widest_skip = course.widest_skip > widest_skip ? course.widest_skip : widest_skip;
        topology_free(&topology);
    }
    assert_int_equal(widest_skip, 3);
}

static struct trial bounded(const struct topology *topology,
                            const struct graph_algo_algorithm *algorithm)
{
    struct trial trial = play(topology, algorithm, TIMING_SYNC, 0, 1);
    const struct bounds bounds = bounds_of(&trial);
    assert_true(trial.shortest_paths);
    assert_true((double)trial.messages <= bounds.messages.value);
    assert_true(trial.time <= bounds.time.value);
    trial_free(&trial);
    return trial;
}

static void gamma_sends_less_than_alpha_and_is_faster_than_beta(void **state)
{
    (void)state;
    struct topology dense = long_graph(600, 12, 8, 1);
    const struct trial alpha = bounded(&dense, &graph_algo_synchronizer),
                       beta = bounded(&dense, &graph_algo_beta),
                       gamma = bounded(&dense, &graph_algo_gamma);
    assert_true(beta.messages < gamma.messages && 3 * gamma.messages < 2 * alpha.messages);
    assert_true(alpha.time < gamma.time && 5 * gamma.time < beta.time);
    assert_int_equal(alpha.setup_messages, 0);
    assert_int_equal(beta.setup_messages, 2 * dense.edges - dense.nodes + 1);
    /* A pulse on each arc in each round before the first, and then the claims and the joins. */
    assert_int_equal(gamma.setup_messages,
                     UINT64_C(2) * dense.edges * (cover_build_span(dense.nodes) - 1) +
                         gamma.messages_of[GRAPH_ALGO_CLAIM] + gamma.messages_of[GRAPH_ALGO_JOIN]);
    topology_free(&dense);
}

/* On a path four times as long, the other synchronizers and Dijkstra send 16 times as much. */
static void under_covers_a_longer_path_costs_little_more_for_each_node(void **state)
{
    (void)state;
    struct topology shorter = long_graph(400, 0, 1, 0), longer = long_graph(1600, 0, 1, 0);
    const struct trial first = bounded(&shorter, &graph_algo_covers),
                       second = bounded(&longer, &graph_algo_covers);
    assert_true(second.messages < 10 * first.messages);
    assert_true(second.time < 6 * first.time);
    topology_free(&shorter);
    topology_free(&longer);
}

static struct trial worst_case(const struct topology *topology,
                               const struct graph_algo_algorithm *algorithm)
{
    struct trial trial = play(topology, algorithm, timing_worst_for(algorithm), 0, 0);
    trial_free(&trial);
    return trial;
}

static void the_adversaries_reach_the_worst_cases(void **state)
{
    (void)state;
    const uint32_t n = MAX_NODES;
    struct topology complete = complete_graph(n);
    const struct trial flood = worst_case(&complete, &graph_algo_flood);
    assert_int_equal(flood.depth, n - 1);
    assert_false(flood.shortest_paths);
    assert_true(worst_case(&complete, &graph_algo_echo).time >= n - 1);
    assert_int_equal(worst_case(&complete, &graph_algo_synchronizer).depth, 1);
    /* Node i takes i distances, or i smaller ids, and passes each to n - 2 others. */
    const uint64_t relayed = (uint64_t)complete.edges * (n - 2);
    assert_int_equal(worst_case(&complete, &graph_algo_bellman_ford).messages, n - 1 + relayed);
    assert_int_equal(worst_case(&complete, &graph_algo_min_id).messages,
                     UINT64_C(2) * complete.edges + relayed);
    topology_free(&complete);
}

static void count_send(void *context, const struct graph_algo *from, uint32_t port,
                       const struct graph_algo_note *note)
{
    assert_in_range(port, 0, from->degree - 1);
    assert_in_range(note->kind, 0, GRAPH_ALGO_KINDS - 1);
    ++*(uint64_t *)context;
}

static void no_note_makes_a_node_leave_its_ports(void **state)
{
    (void)state;
    const struct graph_algo_algorithm *algorithm;
    struct rng rng = {1};
    for (size_t i = 0; (algorithm = graph_algo_algorithm_at(i)); i++) {
        uint64_t sent = 0;
        const struct graph_algo_plan plan = {algorithm, count_send, &sent, .nodes = 2};
        for (int life = 0; life < 300; life++) {
            struct graph_algo_port ports[] = {{.neighbour = 1}, {.neighbour = 3}, {.neighbour = 4}};
            struct graph_algo graph_algo =
                graph_algo_make(&plan, 2, ports, COUNT_OF(ports), rng_one_in(&rng, 2));
            graph_algo.parent = algorithm->needs_tree ? 0 : graph_algo.parent;
            for (int step = 0; step < 100; step++) {
                const struct graph_algo_note note = {
                    rng_between(&rng, 0, 5) - 1,
                    rng_between(&rng, 0, 5) - 1,
                    (uint32_t)rng_between(&rng, 0, 3) - 1,
                    (uint32_t)rng_scale(&rng, 200) - 2,
                    (uint8_t)rng_between(&rng, 0, GRAPH_ALGO_KINDS - 1),
                    rng_one_in(&rng, 2)};
                graph_algo_receive(&graph_algo, (uint32_t)rng_between(&rng, 0, 2), &note);
            }
            graph_algo_free(&graph_algo);
        }
        assert_true(sent > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flooding_takes_the_radius_and_one_message_for_each_other_arc),
        cmocka_unit_test(a_convergecast_takes_one_message_for_each_tree_edge),
        cmocka_unit_test(breadth_first_trees_are_exact_under_any_timing),
        cmocka_unit_test(every_election_finds_the_smallest_id),
        cmocka_unit_test(no_delay_and_no_choice_of_synchronizer_changes_an_algorithms_course),
        cmocka_unit_test(nodes_that_skip_rounds_miss_no_note),
        cmocka_unit_test(gamma_sends_less_than_alpha_and_is_faster_than_beta),
        cmocka_unit_test(under_covers_a_longer_path_costs_little_more_for_each_node),
        cmocka_unit_test(the_adversaries_reach_the_worst_cases),
        cmocka_unit_test(no_note_makes_a_node_leave_its_ports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
