#include "sim/graph/trial.h"

#include "core/graph/rounds.h"

#include <stdlib.h>
#include <sys/param.h>

struct graph_network {
    struct trial *trial;
    struct timing timing;
    struct transit transit;
};

static void send_note(void *context, const struct graph_algo *from, uint32_t port,
                      const struct graph_algo_note *note)
{
    struct graph_network *network = context;
    struct trial *trial = network->trial;
    const uint32_t arc = (uint32_t)(from->ports - trial->ports) + port;
    const uint64_t now_tick = network->transit.now_tick;
    const uint64_t at_tick = timing_arrival(&network->timing, (uint32_t)from->id, arc, now_tick);
    trial->longest_ticks = MAX(trial->longest_ticks, at_tick - now_tick);
    transit_add(&network->transit, &(struct flight){at_tick, trial->topology->arcs[arc], *note});
}

static void make_nodes(struct trial *trial, const struct graph_algo_plan *plan,
                       const struct trial *tree)
{
    const struct topology *topology = trial->topology;
    trial->nodes = alloc_zeroed(topology->nodes, sizeof *trial->nodes);
    trial->ports = alloc_zeroed(2 * (size_t)topology->edges + 1, sizeof *trial->ports);
    for (uint32_t arc = 0; arc < 2 * topology->edges; arc++)
        trial->ports[arc].neighbour = topology->arcs[arc].to;
    for (uint32_t node = 0; node < topology->nodes; node++) {
        trial->nodes[node] =
            graph_algo_make(plan, node, trial->ports + topology->first_arc[node],
                            topology_degree(topology, node), node == trial->source);
        if (tree)
            graph_algo_inherit_tree(&trial->nodes[node], &tree->nodes[node]);
    }
}

/* In a large graph each delivery would wait for memory: first for its node, then for the arcs. */
static void prefetch(const struct graph_network *network)
{
    const struct trial *trial = network->trial;
    const struct flight *near = transit_peek(&network->transit, 4);
    const struct flight *far = transit_peek(&network->transit, 8);
    if (!far)
        return;
    const struct graph_algo *graph_algo = &trial->nodes[far->arc.to];
    __builtin_prefetch(graph_algo);
    __builtin_prefetch(&graph_algo->awake);
    const ptrdiff_t arc = trial->nodes[near->arc.to].ports - trial->ports;
    __builtin_prefetch(&trial->topology->arcs[arc]);
    __builtin_prefetch(&trial->ports[arc]);
    if (network->timing.last_ticks)
        __builtin_prefetch(&network->timing.last_ticks[arc]);
}

static void deliver_all(struct graph_network *network)
{
    struct trial *trial = network->trial;
    struct transit *transit = &network->transit;
    uint64_t learned_tick = 0;
    for (uint32_t node = 0; node < trial->topology->nodes; node++)
        graph_algo_start(&trial->nodes[node]);
    for (const struct flight *flight;
         transit->count <= TRIAL_MAX_IN_FLIGHT && (flight = transit_take(transit));) {
        struct graph_algo *graph_algo = &trial->nodes[flight->arc.to];
        prefetch(network);
        trial->messages++;
        trial->messages_of[flight->note.kind]++;
        if (trial->watch)
            trial->watch(trial->context, flight);
        graph_algo->learned = false;
        graph_algo_receive(graph_algo, flight->arc.far_port, &flight->note);
        learned_tick = graph_algo->learned ? flight->at_tick : learned_tick;
    }
    const double unit = (double)MAX(trial->longest_ticks, 1);
    trial->time = (double)learned_tick / unit;
    trial->quiet_time = (double)transit->now_tick / unit;
}

static void measure_tree(struct trial *trial)
{
    trial->root = (uint32_t)trial->nodes[trial->source].root;
    uint32_t *distances = topology_distances(trial->topology, trial->root);
    trial->shortest_paths = true;
    for (uint32_t node = 0; node < trial->topology->nodes; node++) {
        const struct graph_algo *graph_algo = &trial->nodes[node];
        trial->setup_messages += rounds_setup_messages(graph_algo->rounds);
        trial->agreeing += graph_algo->root == trial->root;
        trial->radius = MAX(trial->radius, distances[node]);
        trial->depth = MAX(trial->depth, graph_algo->depth);
        trial->depth_sum += graph_algo->depth;
        trial->shortest_paths = trial->shortest_paths && graph_algo->depth == distances[node];
    }
    free(distances);
}

static bool run_on(struct trial *trial, const struct trial *tree, struct error *error)
{
    struct graph_network network = {
        trial, .timing = timing_make(trial->timing, trial->topology, trial->source, trial->seed)};
    const struct graph_algo_plan plan = {trial->algorithm, send_note, &network,
                                         trial->topology->nodes, trial->seed};
    make_nodes(trial, &plan, tree);
    deliver_all(&network);
    measure_tree(trial);
    transit_free(&network.transit);
    timing_free(&network.timing);
    return !network.transit.count ||
           fail(error, "%s has more than %d messages in flight at once; take a smaller graph",
                trial->algorithm->name, TRIAL_MAX_IN_FLIGHT);
}

bool trial_run(struct trial *trial, struct error *error)
{
    if (!trial->algorithm->needs_tree)
        return run_on(trial, NULL, error);
    struct trial tree = *trial;
    tree.algorithm = &graph_algo_echo;
    tree.watch = NULL;
    const bool ran = run_on(&tree, NULL, error) && run_on(trial, &tree, error);
    trial_free(&tree);
    return ran;
}

uint32_t trial_parent(const struct trial *trial, uint32_t node)
{
    const struct graph_algo *graph_algo = &trial->nodes[node];
    return graph_algo->parent == GRAPH_ALGO_NO_PORT
               ? node
               : (uint32_t)graph_algo->ports[graph_algo->parent].neighbour;
}

void trial_free(struct trial *trial)
{
    for (uint32_t node = 0; trial->nodes && node < trial->topology->nodes; node++)
        graph_algo_free(&trial->nodes[node]);
    free(trial->nodes);
    free(trial->ports);
}
