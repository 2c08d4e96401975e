/* Match-making with weights for each pair: server i and client j cost p(i,j)|P(i)| + q(i,j)|Q(j)|.
 * Each row of the matrices is a name, or a class of them, and gets the grid that is best for it.
 * The costs are exact means over all pairs of nodes. */
#pragma once

#include "core/quorum/strategy.h"
#include "sim/trials/pair_matrix.h"

enum { MATCH_MAX_REPEATS = 100, MATCH_MAX_WEIGHT = 1000000 };

struct match_figures {
    double cost;
    double bound;      /* for this spread of load */
    double even_bound; /* for an even one */
    double sizes[STRATEGY_MAX_WAYS];
    double *loads; /* by node; the caller frees them */
};

struct match_pairs {
    struct pair_matrix weights, repeats;
    uint32_t rows, columns;
    struct strategy_spec spec;
    struct strategy *shapes; /* by row */
    struct strategy single;  /* the best one for all rows */
};

/* Either path may be NULL. Free it after a failure too. */
bool match_pairs_read(struct match_pairs *pairs, const char *weights, const char *repeats,
                      struct error *error);
/* The spec is of a weighted grid for two, whose own weights and repeats multiply the matrices. It
 * has a node for each row and column. Returns about how many messages an assessment counts. */
uint64_t match_pairs_lay_out(struct match_pairs *pairs, const struct strategy_spec *spec);
/* Of each row's own shape, or of the single one. The bound is the paper's inequality (8), which is
 * for one strategy, and so is summed over the rows where each has its own. */
struct match_figures match_pairs_assess(const struct match_pairs *pairs, bool single);
void match_pairs_free(struct match_pairs *pairs);
