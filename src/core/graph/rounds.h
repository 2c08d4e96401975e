/* Runs an algorithm in rounds, for graph_algo.c. This is Awerbuch's alpha synchronizer, on
 * ordered links. A node ends each round with a pulse on every link, and the algorithm sees a
 * round's notes only when every neighbour's pulse is in. It sees them in the order of the ports,
 * so its course does not depend on any delay. */
#pragma once

#include "core/graph/graph_algo.h"

void rounds_start(struct graph_algo *graph_algo);
void rounds_receive(struct graph_algo *graph_algo, uint32_t port,
                    const struct graph_algo_note *note);
void rounds_free(struct rounds *rounds);
