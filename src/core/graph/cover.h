/* One node's part in a cover, which is what a synchronizer keeps its rounds by. A cover is a set
 * of clusters, and a cluster is a tree. Each node is at home in one cluster, and that cluster also
 * holds, as its fringe, every node within the cover's reach of it.
 *
 * A node's clock is the first round in which it may still send. Pulses carry the least clock of
 * each subtree up to the root, in multiples of the reach, and a go takes the cluster's least clock
 * down to those who are at home in it. If the whole cluster was silent, nothing can come to them
 * for as many rounds as the reach, and the go lets them skip those.
 *
 * rounds.c drives it, and cover_build.c makes the clusters. */
#pragma once

#include "core/graph/graph_algo.h"

#define COVER_NEVER UINT32_MAX

/* Of one node, or of all in a subtree. */
struct cover_progress {
    uint32_t clock;
    uint32_t silent_from; /* no note has been sent in that round or a later one */
    uint32_t alarm;       /* nor will be before this one, unless a note causes it */
};

enum cover_role { COVER_STRANGER, COVER_FRINGE, COVER_AT_HOME };

struct cover_cluster {
    uint64_t id;
    struct cover_child {
        struct cover_progress progress;
        uint8_t role;
    } * children; /* by port; NULL at a leaf */
    uint32_t parent;
    uint32_t reported; /* the subtree's clock, as last passed up */
    uint32_t behind;   /* children whose clocks have not passed that */
    bool dissolved;
};

struct cover {
    struct cover_cluster *clusters; /* those that this node is in, its home first */
    uint32_t count;
    uint32_t level; /* its place among a node's covers */
    uint32_t reach;
    uint32_t first; /* it serves the clocks from first to last */
    uint32_t last;
    uint32_t alarm;   /* the round of this node's next step in building it */
    uint32_t granted; /* the clock of the home's latest go */
    uint32_t horizon; /* all notes of earlier rounds have come, once every cover has granted */
};

/* NULL if this node is not in it. The pointer lasts until the next cluster is added. */
struct cover_cluster *cover_find(const struct cover *cover, uint64_t id);
struct cover_cluster *cover_add_cluster(struct cover *cover, uint64_t id, uint32_t parent);
void cover_add_child(const struct graph_algo *graph_algo, const struct cover *cover,
                     struct cover_cluster *cluster, uint32_t port, enum cover_role role);
/* Call it when the node's clock has moved. */
void cover_report(const struct graph_algo *graph_algo, struct cover *cover,
                  const struct cover_progress *own);
/* Takes a pulse, a go or a dissolution. */
void cover_receive(const struct graph_algo *graph_algo, struct cover *cover,
                   const struct cover_progress *own, uint32_t port,
                   const struct graph_algo_note *note);
/* Whether a node with that clock need not wait for this cover. */
bool cover_grants(const struct cover *cover, uint32_t clock);
/* Gives up the cluster, and tells its neighbours in the tree but for one. */
void cover_dissolve(const struct graph_algo *graph_algo, const struct cover *cover,
                    struct cover_cluster *cluster, uint32_t except);
void cover_free(struct cover *cover);
