/* A trial's tree as SVG: a row for each depth, and the graph's other edges faint behind it. */
#pragma once

#include "graph/graph.h"
#include "sim/graph/trial.h"

enum { PICTURE_MAX_NODES = 5000 };

void picture_draw(const struct graph *graph, const struct trial *trial, FILE *file);
