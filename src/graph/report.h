/* What a trial showed, beside its bounds. */
#pragma once

#include "graph/graph.h"
#include "sim/graph/trial.h"

void report_print(const struct graph *graph, const struct trial *trial);
void report_print_json(const struct graph *graph, const struct trial *trial);
/* One line for a delivery. */
void report_flight(const struct graph *graph, const struct flight *flight, uint64_t unit_ticks,
                   FILE *file);
