/* What each of several algorithms cost on each of several graphs. main.c fills it in, and shows it
 * as a table, as JSON or as a chart of messages against time. */
#pragma once

#include "graph/graph.h"
#include "sim/graph/trial.h"

#include <jansson.h>

enum { COMPARISON_MAX_GRAPHS = 16, COMPARISON_MAX_ALGORITHMS = 8 };

struct comparison {
    struct words graphs;
    const struct graph_algo_algorithm *algorithms[COMPARISON_MAX_ALGORITHMS];
    size_t algorithm_count;

    /* Out. */
    struct comparison_row {
        uint32_t nodes;
        uint32_t edges;
        uint32_t radius;
        uint64_t messages;
        uint64_t setup_messages;
        double time;
        bool breadth_first;
    } rows[COMPARISON_MAX_GRAPHS][COMPARISON_MAX_ALGORITHMS];
    json_t *reports; /* an array, by graph and then by algorithm */
};

void comparison_add(struct comparison *comparison, size_t graph_index, size_t algorithm_index,
                    const struct graph *graph, const struct trial *trial);
void comparison_print(const struct comparison *comparison);
void comparison_draw(const struct comparison *comparison, FILE *file);
