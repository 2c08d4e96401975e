/* Draws the tree that a trial built as SVG, for --svg. Each depth is a row, and the graph's other
 * edges are faint behind the tree. */
#pragma once

#include "graph/graph.h"
#include "sim/graph/trial.h"

enum { PICTURE_MAX_NODES = 5000 };

void picture_draw(const struct graph *graph, const struct trial *trial, FILE *file);
/* Escapes what SVG would take for markup. */
void picture_write_text(const char *text, FILE *file);
