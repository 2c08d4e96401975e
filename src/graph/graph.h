/* A connected graph as the user named it, which igraph has read from a file or generated. main.c
 * makes one, and turns it into the topology on which a trial runs. */
#pragma once

#include "base/error.h"
#include "base/words.h"
#include "sim/graph/topology.h"

#include <igraph.h>

enum { GRAPH_MAX_NODES = 5000000, GRAPH_MAX_EDGES = 10000000, GRAPH_MAX_NAME_BYTES = 255 };

struct graph {
    struct topology topology; /* its nodes are in the order of their names */
    struct words names;       /* empty if each node is named by its number */
    bool numeric;             /* every name is a whole number */
};

struct graph_name {
    char text[GRAPH_MAX_NAME_BYTES + 1];
};

/* source is a file, or a generator such as ring:100. Either way the graph needs graph_free(). */
bool graph_open(struct graph *graph, const char *source, uint64_t seed, struct error *error);
struct graph_name graph_name(const struct graph *graph, uint32_t node);
bool graph_find(const struct graph *graph, const char *name, uint32_t *node, struct error *error);
void graph_free(struct graph *graph);

/* What graph_open() is made of. A sketch may have loops and parallel edges. */
struct sketch {
    size_t nodes;
    size_t edges;
    uint32_t *ends;
};

bool graph_generate(const char *source, uint64_t seed, struct sketch *sketch, struct error *error);
bool graph_read(const char *path, struct sketch *sketch, struct words *names, struct error *error);
/* Destroys *made. */
void graph_sketch(igraph_t *made, struct sketch *sketch);
/* Whether igraph succeeded. If not, the error has its reason. */
bool graph_check(igraph_error_t code, const char *source, struct error *error);
bool graph_is_number(const char *name);
