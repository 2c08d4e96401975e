/* Runs an algorithm in rounds under a synchronizer, for graph_algo.c. A node plays a round when
 * its covers (cover.h) say that all notes of the round before have come. The algorithm sees them in
 * the order of the ports, so its course depends on no delay, and on no choice of synchronizer.
 *
 * A node's clock passes a round when that round's notes are acknowledged. Under the stars a pulse
 * follows each note on its own link, so none is. */
#pragma once

#include "core/graph/graph_algo.h"

void rounds_start(struct graph_algo *graph_algo);
void rounds_receive(struct graph_algo *graph_algo, uint32_t port,
                    const struct graph_algo_note *note);
/* Every note that the node sends passes through here. */
void rounds_stamp(struct rounds *rounds, struct graph_algo_note *note);
/* How many of its notes built covers, or kept the rounds before the algorithm's first. 0 for NULL.
 */
uint64_t rounds_setup_messages(const struct rounds *rounds);
void rounds_free(struct rounds *rounds);
