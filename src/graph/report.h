/* Prints what a trial measured beside the proven bounds, as text or as JSON. main.c calls it once
 * for each trial. */
#pragma once

#include "graph/graph.h"
#include "sim/graph/trial.h"

void report_print(const struct graph *graph, const struct trial *trial);
void report_print_json(const struct graph *graph, const struct trial *trial);
/* One line for a delivery. */
void report_flight(const struct graph *graph, const struct flight *flight, uint64_t unit_ticks,
                   FILE *file);
