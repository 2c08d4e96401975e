/* Makes the covers that tell one synchronizer from another, by messages, for rounds.c.
 *
 *   alpha   The stars: each node is the root of its own home, and its neighbours are the fringe.
 *   beta    One tree, which a flood from the source builds, and no fringe.
 *   gamma   Random cells with a fringe of one hop. The stars serve while they are built.
 *   covers  As gamma, and then ever wider cells, each level built under those before it while the
 *           algorithm runs. Nodes far from any note then skip their rounds.
 *
 * Cells are drawn after Miller, Peng and Xu: each node floods a claim from a random round on,
 * unless a claim has come first. Any draw gives a true cover. Whatever the draw, a tree is less
 * than reach * cover_build_span() deep, and on average a node is in a constant number of them. */
#pragma once

#include "core/graph/cover.h"

/* A cover of cells takes that many rounds to build, for each hop of its reach. */
uint32_t cover_build_span(uint32_t nodes);
/* At most how many covers of cells come into use in that many rounds of an algorithm. */
uint32_t cover_build_levels(uint32_t nodes, uint32_t rounds);
/* Gives all the covers that the node may come to use. The caller frees them. */
struct cover *cover_build_plan(const struct graph_algo *graph_algo, uint32_t *count);
/* Call it in the round of cover->alarm, after that round's notes. */
void cover_build_wake(const struct graph_algo *graph_algo, struct cover *cover);
/* Takes a claim or a growth in its round, or a join as it comes. */
void cover_build_receive(const struct graph_algo *graph_algo, struct cover *cover, uint32_t port,
                         const struct graph_algo_note *note);
/* Takes a claim of beta's flood as it comes. */
void cover_build_tree(const struct graph_algo *graph_algo, struct cover *cover,
                      const struct cover_progress *own, uint32_t port, uint64_t root);
