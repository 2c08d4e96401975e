/* Chooses which peer an idle one asks for work, under each of the load-balancing policies. It
 * does no I/O, and the same seed gives the same choices. Peers are known by their places, from
 * 0, in a list that the caller keeps. The list may change between calls. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum victim_policy {
    VICTIM_AUTO,     /* its last lender and some at random; then it sleeps until it gets a gift */
    VICTIM_ARR,      /* asynchronous round robin: each peer has its own counter */
    VICTIM_GRR,      /* global round robin: the broker has the only counter */
    VICTIM_RP,       /* random polling */
    VICTIM_NN,       /* nearest neighbours: round robin within 20% of the places on either side */
    VICTIM_NN_GRAPH, /* round robin among its neighbours in a graph */
    VICTIM_SB,       /* scheduler-based: the broker tracks likely donors */
    VICTIM_POLICIES,
};

#define VICTIM_NAMES "auto, arr, grr, rp, nn, nn-graph or sb"
#define VICTIM_NONE UINT32_MAX

const char *victim_name(enum victim_policy policy);
bool victim_parse(const char *name, enum victim_policy *policy, struct error *error);
/* Whether the thief asks the broker, in place of victim_choose(). */
bool victim_is_brokered(enum victim_policy policy);

struct victim_view {
    uint32_t self;
    uint32_t count;
    const uint32_t *neighbours; /* for VICTIM_NN_GRAPH; NULL for those in a hypercube */
    uint32_t neighbour_count;
};

/* One thief's memory. Give it a policy, and a seed as its chance. */
struct victim {
    enum victim_policy policy;
    uint64_t chance;
    uint32_t turn;
};

/* Never the thief itself. VICTIM_NONE if there is nobody to ask. */
uint32_t victim_choose(struct victim *victim, const struct victim_view *view);
/* How many refusals in a row make a round, after which a thief should rest. */
uint32_t victim_round(enum victim_policy policy, const struct victim_view *view);

/* The root's memory. A zeroed one is ready. With no donor noted, it is GRR's counter. */
struct victim_broker {
    uint32_t turn;
    uint32_t *donors;
    uint32_t donor_count;
};

/* As victim_choose(). A thief is no donor. */
uint32_t victim_broker_choose(struct victim_broker *broker, uint32_t thief, uint32_t count);
/* For VICTIM_SB. */
void victim_broker_note(struct victim_broker *broker, uint32_t peer, bool has_work);
/* Leaves it ready. Call it also when the places change. */
void victim_broker_clear(struct victim_broker *broker);
