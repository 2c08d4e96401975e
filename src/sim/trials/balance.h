/* Runs one search with the library's own stealers on virtual time, for `muster sim balance`. Any
 * node can reach any other. All the work starts on the first node, which is also the broker. */
#pragma once

#include "sim/trials/balance_load.h"

#include "protocol/search/victim.h"

struct balance_model {
    uint64_t link_ns;
    uint64_t message_ns; /* of the sender, and again of the receiver */
    bool between_tasks;  /* a busy node reads messages only then */
};

struct balance_trial {
    struct balance_model model;
    const struct balance_load *load;
    uint32_t nodes;
    enum victim_policy policy;
};

struct balance_result {
    uint64_t time_ns;   /* until the first node knows that all is done */
    uint64_t work_ns;   /* of all tasks */
    uint64_t spread_ns; /* until every node has had work, */
    bool spread;        /* if that ever was */
    uint64_t tasks;     /* by the search's own total */
    uint64_t requests;  /* for work */
    uint64_t messages;
};

struct balance_result balance_play(const struct balance_trial *trial, uint64_t seed);
