#include "graph/report.h"

#include "core/graph/cover_build.h"
#include "sim/graph/bound.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *timing_name(enum timing_kind kind)
{
    return kind == TIMING_SYNC ? "sync" : kind == TIMING_RANDOM ? "async" : "worst";
}

static bool counts_nodes(const struct trial *trial)
{
    return trial->algorithm == &graph_algo_echo || trial->algorithm == &graph_algo_convergecast ||
           trial->algorithm == &graph_algo_extinction;
}

static void print_bound(const struct bound *bound)
{
    printf("bound %s = %.0f, which is %s\n", bound->formula, bound->value, bound->order);
}

void report_print(const struct graph *graph, const struct trial *trial)
{
    const struct bounds bounds = bounds_of(trial);
    const char *adversary = timing_adversary_name(trial->timing);
    printf("algorithm  %s\ntiming     %s", trial->algorithm->name, timing_name(trial->timing));
    if (adversary)
        printf(", by the adversary %s", adversary);
    printf("\nnodes      %-12" PRIu32 " n\nedges      %-12" PRIu32 " m\n", graph->topology.nodes,
           graph->topology.edges);
    if (trial->algorithm->elects)
        printf("leader     %-12s named by %" PRIu32 " of the nodes\n",
               graph_name(graph, trial->root).text, trial->agreeing);
    else
        printf("source     %s\n", graph_name(graph, trial->root).text);
    printf("radius     %-12" PRIu32 " r, the distance from it to the farthest node\n"
           "depth      %-12" PRIu32 " d; the tree is %s breadth-first tree\n"
           "depth_sum  %" PRIu64 "\n",
           trial->radius, trial->depth, trial->shortest_paths ? "a" : "not a", trial->depth_sum);
    if (counts_nodes(trial))
        printf("counted    %-12" PRIu64 " nodes, by the %s\n", trial->nodes[trial->root].sum,
               trial->algorithm->elects ? "leader" : "source");
    printf("time       %-12.6g ", trial->time);
    print_bound(&bounds.time);
    printf("messages   %-12" PRIu64 " ", trial->messages);
    print_bound(&bounds.messages);
    for (enum graph_algo_kind kind = 0; kind < GRAPH_ALGO_KINDS; kind++)
        if (trial->messages_of[kind] && trial->messages_of[kind] < trial->messages)
            printf("  %-10s %" PRIu64 "\n", graph_algo_kind_name(kind), trial->messages_of[kind]);
    if (trial->setup_messages)
        printf("set-up     %-12" PRIu64 " s, of those messages\n", trial->setup_messages);
    if (trial->messages_of[GRAPH_ALGO_JOIN])
        printf("clusters   %-12" PRIu64 " c, the links of their trees; l = %" PRIu32
               " and t = %" PRIu32 "\n",
               trial->messages_of[GRAPH_ALGO_JOIN], cover_build_span(graph->topology.nodes),
               trial->algorithm == &graph_algo_covers
                   ? cover_build_levels(graph->topology.nodes, trial->radius)
                   : 1);
}

static json_t *name_as_json(const struct graph *graph, uint32_t node)
{
    const struct graph_name name = graph_name(graph, node);
    return graph->numeric ? json_integer(strtoll(name.text, NULL, 10)) : json_string(name.text);
}

static json_t *time_as_json(double time)
{
    return time == (double)(json_int_t)time ? json_integer((json_int_t)time) : json_real(time);
}

json_t *report_as_json(const struct graph *graph, const struct trial *trial)
{
    const struct bounds bounds = bounds_of(trial);
    json_t *kinds = json_object();
    for (enum graph_algo_kind kind = 0; kind < GRAPH_ALGO_KINDS; kind++)
        if (trial->messages_of[kind])
            json_object_set_new(kinds, graph_algo_kind_name(kind),
                                json_integer((json_int_t)trial->messages_of[kind]));
    json_t *report = json_pack(
        "{ss ss ss* sI sI so sI sI sI sI sb sI sI sI ss so so sI ss so}", "algorithm",
        trial->algorithm->name, "timing", timing_name(trial->timing), "adversary",
        timing_adversary_name(trial->timing), "nodes", (json_int_t)graph->topology.nodes, "edges",
        (json_int_t)graph->topology.edges, trial->algorithm->elects ? "leader" : "source",
        name_as_json(graph, trial->root), "agreeing", (json_int_t)trial->agreeing, "radius",
        (json_int_t)trial->radius, "depth", (json_int_t)trial->depth, "depth_sum",
        (json_int_t)trial->depth_sum, "breadth_first", trial->shortest_paths, "messages",
        (json_int_t)trial->messages, "setup_messages", (json_int_t)trial->setup_messages,
        "message_bound", (json_int_t)bounds.messages.value, "message_formula",
        bounds.messages.formula, "messages_by_kind", kinds, "time", time_as_json(trial->time),
        "time_bound", (json_int_t)bounds.time.value, "time_formula", bounds.time.formula,
        "quiet_time", time_as_json(trial->quiet_time));
    if (counts_nodes(trial))
        json_object_set_new(report, "counted",
                            json_integer((json_int_t)trial->nodes[trial->root].sum));
    return report;
}

static void print_contents(const struct graph *graph, const struct graph_algo_note *note,
                           FILE *file)
{
    const enum graph_algo_kind kind = note->kind;
    const uint32_t id = (uint32_t)note->id, value = (uint32_t)note->value;
    if (kind == GRAPH_ALGO_EXPLORE || kind == GRAPH_ALGO_ANNOUNCE)
        fprintf(file, " root %s depth %" PRIu32, graph_name(graph, id).text, note->level);
    else if (kind == GRAPH_ALGO_ECHO)
        fprintf(file, " root %s count %" PRIu32, graph_name(graph, id).text, value);
    else if (kind == GRAPH_ALGO_PHASE || kind == GRAPH_ALGO_CONNECT)
        fprintf(file, " level %" PRIu32, note->level);
    else if (kind == GRAPH_ALGO_REPORT && note->id >= graph->topology.nodes)
        fprintf(file, " smallest %s", graph_name(graph, value).text);
    else if (kind == GRAPH_ALGO_REPORT || kind == GRAPH_ALGO_INITIATE || kind == GRAPH_ALGO_TEST)
        fprintf(file, " level %" PRIu32 " edge %s %s", note->level, graph_name(graph, id).text,
                graph_name(graph, value).text);
    else if (kind >= GRAPH_ALGO_PULSE && kind != GRAPH_ALGO_ACK)
        fprintf(file, " cover %" PRIu32 " cluster %s", note->level, graph_name(graph, id).text);
    if (kind == GRAPH_ALGO_PULSE || kind == GRAPH_ALGO_GO)
        fprintf(file, " round %" PRIu32, note->round);
}

void report_flight(const struct graph *graph, const struct flight *flight, uint64_t unit_ticks,
                   FILE *file)
{
    const struct topology *topology = &graph->topology;
    const uint32_t from =
        topology->arcs[topology->first_arc[flight->arc.to] + flight->arc.far_port].to;
    fprintf(file, "%.6f %s -> %s %s", (double)flight->at_tick / (double)unit_ticks,
            graph_name(graph, from).text, graph_name(graph, flight->arc.to).text,
            graph_algo_kind_name(flight->note.kind));
    print_contents(graph, &flight->note, file);
    putc('\n', file);
}
