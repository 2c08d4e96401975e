/* Prints what a trial measured beside the proven bounds, as text or as JSON. main.c calls it once
 * for each trial. */
#pragma once

#include "graph/graph.h"
#include "sim/graph/trial.h"

#include <jansson.h>

void report_print(const struct graph *graph, const struct trial *trial);
json_t *report_as_json(const struct graph *graph, const struct trial *trial);
/* One line for a delivery. */
void report_flight(const struct graph *graph, const struct flight *flight, uint64_t unit_ticks,
                   FILE *file);
