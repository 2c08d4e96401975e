/* muster-sim-graph, which `muster sim flood|echo|bfs|elect` executes. It alone needs igraph. */
#include "base/units.h"
#include "graph/comparison.h"
#include "graph/picture.h"
#include "graph/report.h"
#include "sim/commands/command.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage_format[] =
    "Usage: muster sim %s --graph G [OPTION...]\n"
    "\n"
    "%s\n"
    "It prints the messages and the time beside their bounds. The unit of time is the longest "
    "delay.\n"
    "G and A may be lists with commas, and A may be `all`. Every combination is then run, the "
    "report\n"
    "is a table, and --svg draws a chart of messages against time.\n"
    "\n"
    "  --graph G       a .gml or .graphml file, a file of `ID ID` lines, or one of ring:N, "
    "path:N,\n"
    "                  star:N, tree:N, complete:N, hypercube:D, grid:AxB, torus:AxB,\n"
    "                  band:N:WIDTH, random:N:DEGREE\n"
    "  --algorithm A   %s\n"
    "%s"
    "  --timing T      sync (the default), async for random delays, or worst for an adversary's\n"
    "  --seed S        for random graphs, delays and clusters; 1 by default\n"
    "  --svg [FILE]    draw the tree; with no file, on standard output in place of the report\n"
    "  --trace         list the messages; on standard error if JSON or SVG is printed\n"
    "  --json          print the report as JSON\n"
    "\n"
    "Example: muster sim %s --graph grid:8x8 --timing async --svg tree.svg\n";

static const struct simulation {
    const char *name;
    const char *summary;
    const char *choices;
    struct choice {
        const char *name;
        const struct graph_algo_algorithm *algorithm;
    } algorithms[COMPARISON_MAX_ALGORITHMS + 1];
} simulations[] = {
    {"flood",
     "Floods a message from one node, which builds a spanning tree.",
     "flood (the default), or synchronizer to flood in rounds",
     {{"flood", &graph_algo_flood}, {"synchronizer", &graph_algo_synchronizer}}},
    {"echo",
     "Counts the nodes by a convergecast up the tree of a flood.",
     "echo (the default), or convergecast on a tree that is already there",
     {{"echo", &graph_algo_echo}, {"convergecast", &graph_algo_convergecast}}},
    {"bfs",
     "Builds a breadth-first tree. Plain flooding does so only in synchronous rounds.",
     "bellman-ford (the default), dijkstra, flood, alpha (or synchronizer), beta, gamma or covers",
     {{"bellman-ford", &graph_algo_bellman_ford},
      {"dijkstra", &graph_algo_dijkstra},
      {"flood", &graph_algo_flood},
      {"synchronizer", &graph_algo_synchronizer},
      {"alpha", &graph_algo_synchronizer},
      {"beta", &graph_algo_beta},
      {"gamma", &graph_algo_gamma},
      {"covers", &graph_algo_covers}}},
    {"elect",
     "Elects the node with the smallest id.",
     "min-id (the default), echo or merge",
     {{"min-id", &graph_algo_min_id},
      {"echo", &graph_algo_extinction},
      {"extinction", &graph_algo_extinction},
      {"merge", &graph_algo_merge}}},
};

struct graph_options {
    const char *graph;
    const char *algorithm;
    const char *source;
    const char *timing;
    const char *seed;
    const char *svg;
    bool trace;
    bool json;
};

struct tracer {
    const struct graph *graph;
    uint64_t unit_ticks;
    FILE *file;
};

static bool prints_svg(const struct graph_options *request)
{
    return request->svg && strcmp(request->svg, "-") == 0;
}

static bool is_random(const struct graph_options *request)
{
    return strcmp(request->timing, "async") == 0 || strcmp(request->timing, "random") == 0;
}

static void split(const char *list, struct words *items)
{
    char *copy = alloc_string(list);
    for (char *rest = copy; rest;)
        words_add(items, strsep(&rest, ","));
    free(copy);
}

static void choose(struct comparison *comparison, const struct graph_algo_algorithm *algorithm)
{
    for (size_t i = 0; i < comparison->algorithm_count; i++)
        if (comparison->algorithms[i] == algorithm)
            return;
    comparison->algorithms[comparison->algorithm_count++] = algorithm;
}

static bool choose_named(const struct simulation *simulation, const char *name,
                         struct comparison *comparison, struct error *error)
{
    bool known = false;
    for (const struct choice *choice = simulation->algorithms; choice->name; choice++) {
        if (strcmp(name, "all") == 0 || strcmp(name, choice->name) == 0) {
            choose(comparison, choice->algorithm);
            known = true;
        }
    }
    return known || fail(error, "sim %s has no algorithm %s, only %s", simulation->name, name,
                         simulation->choices);
}

static bool is_single(const struct comparison *comparison)
{
    return comparison->graphs.count == 1 && comparison->algorithm_count == 1;
}

static bool plan(const struct simulation *simulation, const struct graph_options *request,
                 struct comparison *comparison, uint64_t *seed, struct error *error)
{
    if (!request->graph)
        return fail(error, "sim %s needs --graph", simulation->name);
    if (access(request->graph, F_OK) == 0)
        words_add(&comparison->graphs, request->graph);
    else
        split(request->graph, &comparison->graphs);
    if (comparison->graphs.count > COMPARISON_MAX_GRAPHS)
        return fail(error, "--graph takes at most %d graphs", COMPARISON_MAX_GRAPHS);
    if (words_contain(&comparison->graphs, ""))
        return fail(error, "--graph has an empty name in '%s'", request->graph);
    struct words names = {0};
    split(request->algorithm ? request->algorithm : simulation->algorithms->name, &names);
    bool known = true;
    for (size_t i = 0; known && i < names.count; i++)
        known = choose_named(simulation, names.items[i], comparison, error);
    words_free(&names);
    if (!known)
        return false;
    if (!is_random(request) && strcmp(request->timing, "worst") != 0 &&
        strcmp(request->timing, "sync") != 0)
        return fail(error, "--timing takes sync, async or worst, not %s", request->timing);
    if (prints_svg(request) && request->json)
        return fail(error, "with --json, --svg needs the name of a file");
    if (request->trace && !is_single(comparison))
        return fail(error, "--trace needs one graph and one algorithm");
    return sim_command_count("seed", request->seed, 0, UNITS_MAX, seed, error);
}

static void trace_flight(void *context, const struct flight *flight)
{
    const struct tracer *tracer = context;
    report_flight(tracer->graph, flight, tracer->unit_ticks, tracer->file);
}

/* The unit of time is known only at the end, so the trace comes from a replay. */
static bool trace(const struct graph *graph, struct trial replay, uint64_t unit_ticks, FILE *file,
                  struct error *error)
{
    struct tracer tracer = {graph, unit_ticks, file};
    replay.watch = trace_flight;
    replay.context = &tracer;
    const bool ran = trial_run(&replay, error);
    trial_free(&replay);
    return ran;
}

static FILE *open_svg(const struct graph_options *request, struct error *error)
{
    FILE *file = prints_svg(request) ? stdout : fopen(request->svg, "w");
    if (!file)
        fail_errno(error, "cannot write %s", request->svg);
    return file;
}

static bool close_svg(const struct graph_options *request, FILE *file, struct error *error)
{
    const bool written = !ferror(file);
    return file == stdout || (fclose(file) == 0 && written) ||
           fail_errno(error, "cannot write %s", request->svg);
}

static bool show_trial(const struct graph_options *request, const struct graph *graph,
                       struct trial *trial, struct error *error)
{
    if (request->svg && graph->topology.nodes > PICTURE_MAX_NODES)
        return fail(error, "--svg draws at most %d nodes", PICTURE_MAX_NODES);
    const struct trial fresh = *trial;
    FILE *trace_file = request->json || prints_svg(request) ? stderr : stdout;
    if (!trial_run(trial, error) ||
        (request->trace && !trace(graph, fresh, trial->longest_ticks, trace_file, error)))
        return false;
    if (request->svg) {
        FILE *file = open_svg(request, error);
        if (file)
            picture_draw(graph, trial, file);
        if (!file || !close_svg(request, file, error))
            return false;
    }
    if (request->json)
        sim_command_print_json(report_as_json(graph, trial));
    else if (!prints_svg(request))
        report_print(graph, trial);
    return true;
}

static bool show_comparison(const struct graph_options *request,
                            const struct comparison *comparison, struct error *error)
{
    if (request->svg) {
        FILE *file = open_svg(request, error);
        if (file)
            comparison_draw(comparison, file);
        if (!file || !close_svg(request, file, error))
            return false;
    }
    if (request->json)
        sim_command_print_json(json_incref(comparison->reports));
    else if (!prints_svg(request))
        comparison_print(comparison);
    return true;
}

/* Runs every algorithm on one of the graphs. */
static bool simulate(const struct graph_options *request, struct comparison *comparison,
                     size_t index, uint64_t seed, struct error *error)
{
    struct graph graph;
    uint32_t source = 0;
    bool ran = graph_open(&graph, comparison->graphs.items[index], seed, error) &&
               (!request->source || graph_find(&graph, request->source, &source, error));
    for (size_t i = 0; ran && i < comparison->algorithm_count; i++) {
        struct trial trial = {&graph.topology, comparison->algorithms[i], .source = source,
                              .seed = seed,
                              .timing = is_random(request) ? TIMING_RANDOM : TIMING_SYNC};
        if (strcmp(request->timing, "worst") == 0)
            trial.timing = timing_worst_for(trial.algorithm);
        if (is_single(comparison))
            ran = show_trial(request, &graph, &trial, error);
        else if ((ran = trial_run(&trial, error)))
            comparison_add(comparison, index, i, &graph, &trial);
        trial_free(&trial);
    }
    graph_free(&graph);
    return ran;
}

static bool parse(const struct simulation *simulation, int argc, char **argv,
                  struct graph_options *request, int *status)
{
    static char svg_to_stdout[] = "--svg=-";
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--svg") == 0 && (i + 1 == argc || strncmp(argv[i + 1], "--", 2) == 0))
            argv[i] = svg_to_stdout;
    const struct sim_option options[] = {{"graph", .value = &request->graph},
                                         {"algorithm", .value = &request->algorithm},
                                         {"source", .value = &request->source},
                                         {"timing", .value = &request->timing},
                                         {"seed", .value = &request->seed},
                                         {"svg", .value = &request->svg},
                                         {"trace", .given = &request->trace},
                                         {"json", .given = &request->json},
                                         {0}};
    char *usage =
        alloc_format(usage_format, simulation->name, simulation->summary, simulation->choices,
                     simulation->algorithms[0].algorithm->elects
                         ? ""
                         : "  --source ID     where it starts; the smallest id by default\n",
                     simulation->name);
    const bool parsed = sim_command_parse(argc, argv, usage, options, status);
    free(usage);
    return parsed;
}

static int run(const struct simulation *simulation, int argc, char **argv)
{
    struct graph_options request = {.timing = "sync", .seed = "1"};
    struct error error;
    int status;
    if (!parse(simulation, argc, argv, &request, &status))
        return status;
    struct comparison comparison = {.reports = json_array()};
    uint64_t seed = 0;
    const bool planned = plan(simulation, &request, &comparison, &seed, &error);
    bool ran = planned;
    for (size_t i = 0; ran && i < comparison.graphs.count; i++)
        ran = simulate(&request, &comparison, i, seed, &error);
    ran = ran && (is_single(&comparison) || show_comparison(&request, &comparison, &error));
    json_decref(comparison.reports);
    words_free(&comparison.graphs);
    if (!planned)
        return sim_command_misused(simulation->name, &error);
    return ran ? 0 : sim_command_fail(&error);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < COUNT_OF(simulations); i++)
        if (strcmp(argv[1], simulations[i].name) == 0)
            return sim_command_finish(run(&simulations[i], argc - 1, argv + 1));
    fputs("muster: this program is for `muster sim` to run\n", stderr);
    return SIM_COMMAND_FAILED;
}
