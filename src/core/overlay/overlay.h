/* Joins a node's links into a pool, so that the other parts of the core can reach any member. The
 * smallest id is the root, so the coordinator is whenever it can be reached, and every other node
 * keeps a shortest path to it. A message goes one of four ways:
 *
 *   link     to a neighbour; in order until that link is down
 *   circuit  between a worker and the coordinator; in order until the worker's path changes
 *   channel  between any two members; in order and once, whatever the path does, until one is lost
 *   flood    from the root to every node, in order with their circuits
 *
 * A channel ends when the other member restarts, or owes an acknowledgement and stays silent. What
 * it had not acknowledged may or may not have arrived, and sending again opens another.
 *
 * Relays forward a body without looking at it. A pool at rest sends nothing and sets no timer. */
#pragma once

#include "base/map.h"
#include "core/outbox.h"

enum {
    OVERLAY_MAX_DEPTH = 1 << 20,
    OVERLAY_MAX_ROUTES = 1 << 20,
    OVERLAY_BEST_OFFERS = 16,
};

struct neighbour {
    uint64_t id;
    Wire__Beacon beacon; /* its last; the root is 0 until one comes */
    bool asked;          /* for a renewal, since that beacon */
    bool owes_survey;
    struct map below; /* the routes that lead through it */
};

/* How to reach a descendant. The coordinator also keeps the last place of a member that has gone.
 */
struct route {
    Wire__Place place;
    struct neighbour *via; /* NULL if it has gone */
};

/* The best that this node has offered of a root. Only a better offer cannot be its own echo. */
struct best_offer {
    uint64_t root;
    uint64_t sequence;
    uint32_t depth;
    uint64_t expires_ms;
};

struct survey {
    uint64_t wave;
    size_t awaited;
    uint64_t deadline_ms;
    bool running;
    struct deque places;
};

/* Each may send. */
struct overlay_hooks {
    void *context;
    void (*neighbour)(void *context, uint64_t node, bool up);
    /* A worker hears of its circuit, with COORDINATOR_NODE; the coordinator of every worker's. */
    void (*circuit)(void *context, uint64_t node, bool up, bool for_good);
};

struct overlay {
    struct outbox *outbox;
    struct overlay_hooks hooks;
    struct map neighbours;
    uint64_t root;
    uint64_t parent; /* 0 at the root */
    uint32_t depth;
    uint64_t path;     /* changes with any link between this node and its root */
    bool circuit_open; /* to the coordinator */
    struct map routes; /* by descendant */

    /* The rest is private. */
    uint64_t serial; /* the last name given to a circuit or a channel */
    uint64_t sequence;
    uint64_t parent_path;
    uint64_t own_sequence;
    uint64_t wanted_sequence;
    uint64_t next_renewal_ms;
    struct best_offer best_offers[OVERLAY_BEST_OFFERS];

    uint64_t circuit;
    uint64_t contested_until_ms; /* its circuit was displaced of late */
    uint64_t announce_ms;        /* of the next circuit, if that is put off; else 0 */

    struct map channels;
    uint64_t next_tick_ms; /* 0 while no channel needs one */
    char *address;
    struct survey survey;
};

/* These three copy the message, and set its addresses. The first is for a neighbour, and is lost if
 * there is no such link. The second uses the channel. */
void overlay_tell(const struct overlay *overlay, uint64_t neighbour, Wire__Message *message);
void overlay_send(struct overlay *overlay, uint64_t member, Wire__Message *message);
/* On the channel, but out of its order, and only once: it may be lost, and costs no receipt. */
void overlay_send_unreliably(struct overlay *overlay, uint64_t member, Wire__Message *message);
/* To every node below this one. */
void overlay_flood(const struct overlay *overlay, Wire__Message *message);
/* The node is no member. Frees its channel and its last place, unless it is still in the tree. */
void overlay_forget(struct overlay *overlay, uint64_t node);
/* members is keyed by node. Frees the idle channels to those that have long been missing from it.
 */
void overlay_prune(struct overlay *overlay, const struct map *members);
bool overlay_is_child(const struct overlay *overlay, uint64_t neighbour);

/* For core.c and outbox.c. */
void overlay_init(struct overlay *overlay, struct outbox *outbox, struct overlay_hooks hooks);
void overlay_describe(struct overlay *overlay, const Wire__Hello *capacity);
void overlay_link_up(struct overlay *overlay, uint64_t node);
void overlay_link_down(struct overlay *overlay, uint64_t node, bool for_good);
/* False if the message is for another part of the core. */
bool overlay_receive(struct overlay *overlay, const Wire__Message *message, uint64_t bytes_sent);
void overlay_advance(struct overlay *overlay);
void overlay_free(struct overlay *overlay);

/* forward.c: which link a message takes. Nothing here changes the overlay. */
enum passage { PASSAGE_STALE, PASSAGE_ONWARD, PASSAGE_HERE };
/* A driver asks this of all that a neighbour sends, and forwards or delivers it accordingly. */
enum passage forward_admit(const struct overlay *overlay, uint64_t neighbour,
                           const Wire__Message *message);
/* 0 if there is none. */
uint64_t forward_next_hop(const struct overlay *overlay, uint64_t node);
/* Puts the number of its circuit on a message, and returns the neighbour or client that gets it
 * next, or 0 if there is no route. A driver uses this to relay, and to send its own messages. */
uint64_t forward_address(const struct overlay *overlay, Wire__Message *message);
/* For the core: adds the effects that send the message on its way. */
void forward_message(const struct overlay *overlay, Wire__Message *message);

/* survey.c: statistics, merged on their way to the root. */
void survey_start(struct overlay *overlay);
