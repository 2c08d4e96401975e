/* Says which nodes each party to a match must contact, so that all of them meet at some node. The
 * quorums and the directory are built on it. The strategies are those of Kranakis and Vitanyi,
 * "Weighted Distributed Match-Making". Nodes are numbered from 0.
 *
 * A strategy lays out the smallest structure with enough points, and folds the spare points back
 * onto the first. To survive f deaths, each point is a group of f + 1 nodes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { STRATEGY_MAX_WAYS = 6, STRATEGY_MAX_NODES = 1 << 20 };

enum strategy_kind {
    STRATEGY_CENTRAL,
    STRATEGY_BROADCAST, /* the heaviest party stays at home, and the others go everywhere */
    STRATEGY_GRID,      /* one axis for each party: a row and a column, for two */
    STRATEGY_WEIGHTED_GRID,
    STRATEGY_HYPERCUBE,
    STRATEGY_PROJECTIVE, /* hyperplanes of PG(ways, k); the same set whatever the party */
};

struct strategy_spec {
    enum strategy_kind kind;
    uint32_t nodes;
    uint32_t ways;                       /* parties; from 2 */
    uint32_t survives;                   /* dead nodes; fewer than nodes */
    double weights[STRATEGY_MAX_WAYS];   /* how often each party acts; 0 is 1 */
    uint32_t repeats[STRATEGY_MAX_WAYS]; /* how often it sends each message; 0 is 1 */
};

struct strategy {
    struct strategy_spec spec; /* with its defaults filled in */
    uint32_t groups;
    uint32_t points;                   /* at least groups */
    uint32_t sides[STRATEGY_MAX_WAYS]; /* of a grid: a party's set has points / side of them */
    uint32_t order;                    /* of a projective space: k */
    uint32_t *hyperplane;              /* through point 0; its shifts are the others */
    uint32_t hyperplane_size;
};

void strategy_init(struct strategy *strategy, const struct strategy_spec *spec);
/* Fills set, which has room for every node, in rising order, and returns its size. One set of each
 * party share survives + 1 nodes or more. Unless it is central, a node is in its own sets. */
uint32_t strategy_set(const struct strategy *strategy, uint32_t party, uint32_t node,
                      uint32_t *set);
/* What one member of a party's set adds to the cost of a match. */
double strategy_weight(const struct strategy *strategy, uint32_t party);
/* Theorem 2 where every node hosts as many matches as any other. */
double strategy_even_bound(const struct strategy *strategy);
/* Theorem 2, and so Theorem 1 if the weights are equal. reach[node * ways + party] is the number
 * of that party's sets that hold the node. */
double strategy_bound(const struct strategy *strategy, const uint32_t *reach);
void strategy_free(struct strategy *strategy);
