#include "graph/graph.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DIGITS = 18 };

/* igraph's handler takes no context. Its first reason is the most exact. */
static struct error igraph_reason;

static void keep_reason(const char *reason, const char *file, int line, igraph_error_t code)
{
    (void)file, (void)line, (void)code;
    if (!igraph_reason.text[0])
        error_format(&igraph_reason, "%s", reason);
    IGRAPH_FINALLY_FREE();
}

bool graph_check(igraph_error_t code, const char *source, struct error *error)
{
    for (char *byte = igraph_reason.text; *byte; byte++)
        if (*byte < ' ' || *byte > '~')
            *byte = ' ';
    return code == IGRAPH_SUCCESS || fail(error, "%s is malformed: %s", source, igraph_reason.text);
}

bool graph_is_number(const char *name)
{
    const char *digits = name + (*name == '-');
    const size_t count = strspn(digits, "0123456789");
    return count && count <= MAX_DIGITS && !digits[count];
}

static bool is_fit_to_print(const char *name)
{
    for (const unsigned char *byte = (const unsigned char *)name; *byte; byte++)
        if (*byte < ' ' || *byte == 0x7f || (*byte == 0xc2 && byte[1] < 0xa0))
            return false;
    json_t *text = json_string(name); /* NULL unless it is UTF-8 */
    const bool fit = text && strlen(name) <= GRAPH_MAX_NAME_BYTES;
    json_decref(text);
    return fit;
}

static int compare_names(const struct graph *graph, const char *left, const char *right)
{
    if (!graph->numeric)
        return strverscmp(left, right);
    const long long difference = strtoll(left, NULL, 10) - strtoll(right, NULL, 10);
    return difference < 0 ? -1 : difference > 0;
}

static int by_name(const void *left, const void *right, void *context)
{
    const struct graph *graph = context;
    return compare_names(graph, graph->names.items[*(const uint32_t *)left],
                         graph->names.items[*(const uint32_t *)right]);
}

/* Sorts the names, and renumbers the ends to match. */
static void renumber(struct graph *graph, uint32_t *ends, size_t count)
{
    const size_t nodes = graph->names.count;
    uint32_t *order = alloc_zeroed(2 * nodes, sizeof *order), *ranks = order + nodes;
    for (uint32_t node = 0; node < nodes; node++)
        order[node] = node;
    qsort_r(order, nodes, sizeof *order, by_name, graph);
    struct words sorted = {0};
    for (uint32_t rank = 0; rank < nodes; rank++) {
        ranks[order[rank]] = rank;
        words_add(&sorted, graph->names.items[order[rank]]);
    }
    for (size_t i = 0; i < count; i++)
        ends[i] = ranks[ends[i]];
    words_free(&graph->names);
    graph->names = sorted;
    free(order);
}

void graph_sketch(igraph_t *made, struct sketch *sketch)
{
    sketch->nodes = (size_t)igraph_vcount(made);
    sketch->edges = (size_t)igraph_ecount(made);
    sketch->ends = alloc_zeroed(2 * sketch->edges + 1, sizeof *sketch->ends);
    for (size_t edge = 0; edge < sketch->edges; edge++) {
        sketch->ends[2 * edge] = (uint32_t)IGRAPH_FROM(made, edge);
        sketch->ends[2 * edge + 1] = (uint32_t)IGRAPH_TO(made, edge);
    }
    igraph_destroy(made);
}

static bool convert(struct graph *graph, const struct sketch *sketch, const char *source,
                    struct error *error)
{
    const size_t nodes = sketch->nodes, edges = sketch->edges;
    if (!nodes)
        return fail(error, "%s has no nodes", source);
    if (nodes > GRAPH_MAX_NODES || edges > GRAPH_MAX_EDGES)
        return fail(error, "%s has more than %d nodes or %d edges", source, GRAPH_MAX_NODES,
                    GRAPH_MAX_EDGES);
    for (size_t i = 0; i < graph->names.count; i++) {
        if (!is_fit_to_print(graph->names.items[i]))
            return fail(error,
                        "%s is malformed: a node's id must be printable UTF-8, of at most %d bytes",
                        source, GRAPH_MAX_NAME_BYTES);
        graph->numeric = graph->numeric && graph_is_number(graph->names.items[i]);
    }
    if (graph->names.count)
        renumber(graph, sketch->ends, 2 * edges);
    graph->topology = topology_make((uint32_t)nodes, sketch->ends, edges);
    return true;
}

static bool check_connected(const struct graph *graph, const char *source, struct error *error)
{
    uint32_t *distances = topology_distances(&graph->topology, 0);
    uint32_t strays = 0, first_stray = 0;
    for (uint32_t node = 0; node < graph->topology.nodes; node++)
        if (distances[node] == TOPOLOGY_UNREACHED && !strays++)
            first_stray = node;
    free(distances);
    return !strays || fail(error,
                           "%s is disconnected: node %s is not connected to %" PRIu32
                           " of its %" PRIu32 " nodes, such as %s",
                           source, graph_name(graph, 0).text, strays, graph->topology.nodes,
                           graph_name(graph, first_stray).text);
}

bool graph_open(struct graph *graph, const char *source, uint64_t seed, struct error *error)
{
    *graph = (struct graph){.numeric = true};
    igraph_set_error_handler(keep_reason);
    igraph_set_warning_handler(igraph_warning_handler_ignore);
    struct sketch sketch = {0};
    const bool is_file = !strchr(source, ':') || strchr(source, '/') || access(source, F_OK) == 0;
    const bool converted = (is_file ? graph_read(source, &sketch, &graph->names, error)
                                    : graph_generate(source, seed, &sketch, error)) &&
                           convert(graph, &sketch, source, error);
    free(sketch.ends);
    return converted && check_connected(graph, source, error);
}

struct graph_name graph_name(const struct graph *graph, uint32_t node)
{
    struct graph_name name;
    if (graph->names.count)
        snprintf(name.text, sizeof name.text, "%s", graph->names.items[node]);
    else
        snprintf(name.text, sizeof name.text, "%" PRIu32, node);
    return name;
}

bool graph_find(const struct graph *graph, const char *name, uint32_t *node, struct error *error)
{
    const bool possible = !graph->numeric || graph_is_number(name);
    for (*node = 0; possible && *node < graph->topology.nodes; ++*node)
        if (compare_names(graph, graph_name(graph, *node).text, name) == 0)
            return true;
    return fail(error, "the graph has no node %s; its ids run from %s to %s", name,
                graph_name(graph, 0).text, graph_name(graph, graph->topology.nodes - 1).text);
}

void graph_free(struct graph *graph)
{
    topology_free(&graph->topology);
    words_free(&graph->names);
}
