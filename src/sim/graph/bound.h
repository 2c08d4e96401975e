/* Gives the proven limits on a trial's messages and time, with their constants. The report prints
 * them, and the tests demand that no trial passes them. */
#pragma once

#include "sim/graph/trial.h"

/* Formulas speak of n nodes, m edges, the radius r from the root, and the tree's depth d. Those
 * of gamma and covers also speak of the s messages of the set-up, the c links of the clusters,
 * l = cover_build_span() and t = cover_build_levels(). */
struct bound {
    const char *formula;
    const char *order; /* as the textbooks give it, with D for the diameter */
    double value;
};

struct bounds {
    struct bound messages;
    struct bound time;
};

struct bounds bounds_of(const struct trial *trial);
