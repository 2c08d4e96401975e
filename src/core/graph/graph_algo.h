/* One node's part in a one-shot algorithm on a connected graph. The algorithms assume that nothing
 * fails, and that each link delivers in order, however late. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WAVE_NO_PORT UINT32_MAX
#define WAVE_UNREACHED UINT32_MAX

/* These numbers cross links. */
enum wave_kind {
    WAVE_EXPLORE,  /* id: the root; level: the receiver's depth, if it joins */
    WAVE_ECHO,     /* id: the root; value: the subtree's sum */
    WAVE_ANNOUNCE, /* id: the leader; level: the receiver's depth */
    WAVE_PHASE,    /* level: the depth that grows now */
    WAVE_ACCEPT,
    WAVE_REJECT,
    WAVE_CONNECT,  /* level */
    WAVE_INITIATE, /* level, searching; id and value: the fragment */
    WAVE_TEST,     /* level; id and value: the fragment */
    WAVE_REPORT,   /* id and value: the lightest way out */
    WAVE_REROOT,
    WAVE_PULSE, /* the sender's round is over */
    WAVE_LAST,  /* as a pulse, and it will have no more rounds */
    WAVE_KINDS,
};

struct wave_note {
    uint64_t id;
    uint64_t value;
    uint32_t level;
    uint8_t kind;
    bool searching;
};

enum wave_edge { WAVE_UNDECIDED, WAVE_BRANCH, WAVE_SPARE };

struct wave_port {
    uint64_t neighbour;
    uint8_t edge;
    bool odd_round; /* for the synchronizer, as is the next */
    bool closed;
};

struct wave;

struct wave_algorithm {
    const char *name;
    void (*start)(struct wave *wave);
    void (*receive)(struct wave *wave, uint32_t port, const struct wave_note *note);
    bool elects;     /* it has no source */
    bool needs_tree; /* from wave_inherit_tree() */
    bool in_rounds;  /* under the synchronizer, which stops only when every node is done */
};

/* What all nodes of one driver share. send must not call back into the wave. */
struct wave_plan {
    const struct wave_algorithm *algorithm;
    void (*send)(void *context, const struct wave *from, uint32_t port,
                 const struct wave_note *note);
    void *context;
};

struct wave {
    const struct wave_plan *plan;
    struct wave_port *ports;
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
    bool holds_echo; /* until wave_release_echo() */
    bool awake;
    uint32_t phase; /* of Dijkstra, at the source */
    struct fragment *fragment;
    struct rounds *rounds;
};

extern const struct wave_algorithm wave_flood, wave_convergecast, wave_echo, wave_dijkstra,
    wave_bellman_ford, wave_synchronizer, wave_min_id, wave_extinction, wave_merge;

/* NULL past the last. */
const struct wave_algorithm *wave_algorithm_at(size_t index);
const struct wave_algorithm *wave_algorithm_named(const char *name);
const char *wave_kind_name(enum wave_kind kind);

/* The ports are zeroed but for their neighbours, whose ids rise. They stay the caller's. */
struct wave wave_make(const struct wave_plan *plan, uint64_t id, struct wave_port *ports,
                      uint32_t degree, bool is_source);
/* Takes this node's place in the tree that an echo has built on the same links. */
void wave_inherit_tree(struct wave *wave, const struct wave *echo);
/* Every node is started. A note starts one too, and a second start does nothing. */
void wave_start(struct wave *wave);
/* Any note is safe, though a wrong one may spoil the answer. */
void wave_receive(struct wave *wave, uint32_t port, const struct wave_note *note);
void wave_release_echo(struct wave *wave);
void wave_free(struct wave *wave);
