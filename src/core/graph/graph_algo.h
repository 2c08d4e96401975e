/* One node's part in a one-shot algorithm on a connected graph: a flood, an echo, a
 * shortest-path tree or an election. Broadcasts run them on real links, and the simulator counts
 * their messages. The algorithms assume that nothing fails, and that each link delivers in
 * order, however late. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GRAPH_ALGO_NO_PORT UINT32_MAX
#define GRAPH_ALGO_UNREACHED UINT32_MAX

/* These numbers cross links. */
enum graph_algo_kind {
    GRAPH_ALGO_EXPLORE,  /* id: the root; level: the receiver's depth, if it joins */
    GRAPH_ALGO_ECHO,     /* id: the root; value: the subtree's sum */
    GRAPH_ALGO_ANNOUNCE, /* id: the leader; level: the receiver's depth */
    GRAPH_ALGO_PHASE,    /* level: the depth that grows now */
    GRAPH_ALGO_ACCEPT,
    GRAPH_ALGO_REJECT,
    GRAPH_ALGO_CONNECT,  /* level */
    GRAPH_ALGO_INITIATE, /* level, searching; id and value: the fragment */
    GRAPH_ALGO_TEST,     /* level; id and value: the fragment */
    GRAPH_ALGO_REPORT,   /* id and value: the lightest way out */
    GRAPH_ALGO_REROOT,
    /* The rest are a synchronizer's. In all but the last, id is a cluster and level its cover. */
    GRAPH_ALGO_PULSE, /* round and value: a subtree's progress */
    GRAPH_ALGO_LAST,  /* as a pulse, and the subtree will have no more rounds */
    GRAPH_ALGO_GO,    /* round: the cluster's clock; value: whether the cluster is silent */
    GRAPH_ALGO_CLAIM,
    GRAPH_ALGO_GROW, /* value: the hops that the fringe has left to grow */
    GRAPH_ALGO_JOIN, /* value: whether the sender is at home in it */
    GRAPH_ALGO_DISSOLVE,
    GRAPH_ALGO_ACK, /* level: the kind of note that came */
    GRAPH_ALGO_KINDS,
};

struct graph_algo_note {
    uint64_t id;
    uint64_t value;
    uint32_t level;
    uint32_t round; /* under a synchronizer, the one in which it was sent */
    uint8_t kind;
    bool searching;
};

enum graph_algo_edge { GRAPH_ALGO_UNDECIDED, GRAPH_ALGO_BRANCH, GRAPH_ALGO_SPARE };

struct graph_algo_port {
    uint64_t neighbour;
    uint8_t edge;
};

/* Which synchronizer keeps an algorithm's rounds. It stops only when every node is done. */
enum graph_algo_rounds {
    GRAPH_ALGO_NO_ROUNDS,
    GRAPH_ALGO_ALPHA,
    GRAPH_ALGO_BETA,
    GRAPH_ALGO_GAMMA,
    GRAPH_ALGO_COVERS,
};

struct graph_algo;

struct graph_algo_algorithm {
    const char *name;
    void (*start)(struct graph_algo *graph_algo);
    void (*receive)(struct graph_algo *graph_algo, uint32_t port,
                    const struct graph_algo_note *note);
    bool elects;     /* it has no source */
    bool needs_tree; /* from graph_algo_inherit_tree() */
    enum graph_algo_rounds rounds;
};

/* What all nodes of one driver share. send must not call back into the algorithm. */
struct graph_algo_plan {
    const struct graph_algo_algorithm *algorithm;
    void (*send)(void *context, const struct graph_algo *from, uint32_t port,
                 const struct graph_algo_note *note);
    void *context;
    /* For drawing covers. All nodes must be given the same. */
    uint32_t nodes;
    uint64_t seed;
};

struct graph_algo {
    const struct graph_algo_plan *plan;
    struct graph_algo_port *ports;
    uint64_t id;
    uint32_t degree;

    /* The answer so far. */
    uint32_t parent; /* a port */
    uint32_t depth;
    uint32_t awaited; /* parts of the sum */
    uint64_t root;
    uint64_t sum; /* of the nodes in this subtree, or of those that a phase added to it */
    bool learned; /* the answer changed; the driver clears this */
    bool done;    /* this node knows that it has no more to do */

    bool is_source;
    bool holds_echo; /* until graph_algo_release_echo() */
    bool awake;
    uint32_t phase; /* of Dijkstra, at the source */
    struct fragment *fragment;
    struct rounds *rounds;
};

extern const struct graph_algo_algorithm graph_algo_flood, graph_algo_convergecast, graph_algo_echo,
    graph_algo_dijkstra, graph_algo_bellman_ford, graph_algo_synchronizer, graph_algo_beta,
    graph_algo_gamma, graph_algo_covers, graph_algo_min_id, graph_algo_extinction, graph_algo_merge;

/* NULL past the last. */
const struct graph_algo_algorithm *graph_algo_algorithm_at(size_t index);
const struct graph_algo_algorithm *graph_algo_algorithm_named(const char *name);
const char *graph_algo_kind_name(enum graph_algo_kind kind);

/* The ports are zeroed but for their neighbours, whose ids rise. They stay the caller's. */
struct graph_algo graph_algo_make(const struct graph_algo_plan *plan, uint64_t id,
                                  struct graph_algo_port *ports, uint32_t degree, bool is_source);
/* Takes this node's place in the tree that an echo has built on the same links. */
void graph_algo_inherit_tree(struct graph_algo *graph_algo, const struct graph_algo *echo);
/* Every node is started. A note starts one too, and a second start does nothing. */
void graph_algo_start(struct graph_algo *graph_algo);
/* Any note is safe, though a wrong one may spoil the answer. */
void graph_algo_receive(struct graph_algo *graph_algo, uint32_t port,
                        const struct graph_algo_note *note);
void graph_algo_release_echo(struct graph_algo *graph_algo);
void graph_algo_free(struct graph_algo *graph_algo);
