/* Decides how many ticks each message of a trial takes. trial.c asks it for each. Only the ratios
 * of these times matter. */
#pragma once

#include "core/graph/graph_algo.h"
#include "sim/graph/topology.h"
#include "sim/rng.h"

enum timing_kind {
    TIMING_SYNC,
    TIMING_RANDOM,
    /* The adversaries. */
    TIMING_SLOWEST,        /* every note takes the longest delay */
    TIMING_LONG_WAY_FIRST, /* the longer a path from the source, the sooner it arrives */
    TIMING_LARGEST_FIRST,  /* each id spreads as far as it can before a smaller one sets out */
};

struct timing {
    enum timing_kind kind;
    const struct topology *topology;
    struct rng rng;
    uint64_t *last_ticks; /* of each arc, so that no note overtakes another */
    uint32_t *depths;
    uint64_t slow_ticks;
};

enum timing_kind timing_worst_for(const struct graph_algo_algorithm *algorithm);
/* NULL unless it is an adversary. */
const char *timing_adversary_name(enum timing_kind kind);

struct timing timing_make(enum timing_kind kind, const struct topology *topology, uint32_t source,
                          uint64_t seed);
/* When a note that is sent now arrives. */
uint64_t timing_arrival(struct timing *timing, uint32_t from, uint32_t arc, uint64_t now_tick);
void timing_free(struct timing *timing);
