/* muster-sim-graph, which `muster sim flood|echo|bfs|elect` executes. It alone needs igraph. */
#include "base/units.h"
#include "graph/picture.h"
#include "graph/report.h"
#include "sim/commands/command.h"

#include <stdlib.h>
#include <string.h>

static const char usage_format[] =
    "Usage: muster sim %s --graph G [OPTION...]\n"
    "\n"
    "%s\n"
    "It prints the messages and the time beside their bounds. The unit of time is the longest "
    "delay.\n"
    "\n"
    "  --graph G       a .gml or .graphml file, a file of `ID ID` lines, or one of ring:N, "
    "path:N,\n"
    "                  star:N, tree:N, complete:N, hypercube:D, grid:AxB, torus:AxB, "
    "random:N:DEGREE\n"
    "  --algorithm A   %s\n"
    "%s"
    "  --timing T      sync (the default), async for random delays, or worst for an adversary's\n"
    "  --seed S        for random graphs and delays; 1 by default\n"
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
    } algorithms[5];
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
     "bellman-ford (the default), dijkstra, flood or synchronizer",
     {{"bellman-ford", &graph_algo_bellman_ford},
      {"dijkstra", &graph_algo_dijkstra},
      {"flood", &graph_algo_flood},
      {"synchronizer", &graph_algo_synchronizer}}},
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

static bool plan(const struct simulation *simulation, const struct graph_options *request,
                 struct trial *trial, struct error *error)
{
    const struct choice *choice = simulation->algorithms;
    while (request->algorithm && choice->name && strcmp(choice->name, request->algorithm) != 0)
        choice++;
    if (!request->graph)
        return fail(error, "sim %s needs --graph", simulation->name);
    if (!choice->name)
        return fail(error, "sim %s has no algorithm %s, only %s", simulation->name,
                    request->algorithm, simulation->choices);
    trial->algorithm = choice->algorithm;
    if (strcmp(request->timing, "async") == 0 || strcmp(request->timing, "random") == 0)
        trial->timing = TIMING_RANDOM;
    else if (strcmp(request->timing, "worst") == 0)
        trial->timing = timing_worst_for(trial->algorithm);
    else if (strcmp(request->timing, "sync") != 0)
        return fail(error, "--timing takes sync, async or worst, not %s", request->timing);
    if (prints_svg(request) && request->json)
        return fail(error, "with --json, --svg needs the name of a file");
    return sim_command_count("seed", request->seed, 0, UNITS_MAX, &trial->seed, error);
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

static bool draw(const struct graph *graph, const struct trial *trial, const char *path,
                 struct error *error)
{
    FILE *file = fopen(path, "w");
    if (!file)
        return fail_errno(error, "cannot write %s", path);
    picture_draw(graph, trial, file);
    const bool written = !ferror(file);
    return (fclose(file) == 0 && written) || fail_errno(error, "cannot write %s", path);
}

static bool simulate(const struct graph_options *request, const struct graph *graph,
                     struct trial *trial, struct error *error)
{
    trial->topology = &graph->topology;
    if (request->source && !graph_find(graph, request->source, &trial->source, error))
        return false;
    if (request->svg && graph->topology.nodes > PICTURE_MAX_NODES)
        return fail(error, "--svg draws at most %d nodes", PICTURE_MAX_NODES);
    const struct trial fresh = *trial;
    FILE *trace_file = request->json || prints_svg(request) ? stderr : stdout;
    if (!trial_run(trial, error) ||
        (request->trace && !trace(graph, fresh, trial->longest_ticks, trace_file, error)) ||
        (request->svg && !prints_svg(request) && !draw(graph, trial, request->svg, error)))
        return false;
    if (prints_svg(request))
        picture_draw(graph, trial, stdout);
    else if (request->json)
        report_print_json(graph, trial);
    else
        report_print(graph, trial);
    return true;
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
    struct trial trial = {0};
    struct graph graph;
    struct error error;
    int status;
    if (!parse(simulation, argc, argv, &request, &status))
        return status;
    if (!plan(simulation, &request, &trial, &error))
        return sim_command_misused(simulation->name, &error);
    const bool ran = graph_open(&graph, request.graph, trial.seed, &error) &&
                     simulate(&request, &graph, &trial, &error);
    trial_free(&trial);
    graph_free(&graph);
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
