/* The broadcasts that are under way at a node, for `muster each` and `muster nodes --probe`.
 * core.c passes it their messages. A broadcast spreads from the coordinator by flood and echo,
 * over the links that each node has when it first hears of it. A node runs a broadcast's command
 * once, however often it is invited. */
#pragma once

#include "core/coordinator/coordinator.h"
#include "core/overlay/overlay.h"

enum { BROADCASTS_MAX_ASKED = 16, BROADCASTS_REMEMBERED = 64 };

struct broadcasts {
    struct outbox *outbox;
    struct overlay *overlay;
    const struct coordinator *coordinator;
    struct deque open;
    /* So that an invitation on a new link cannot run a command again. */
    struct ended {
        uint64_t id;
        Wire__Answer *answer; /* this node's, or NULL */
    } ended[BROADCASTS_REMEMBERED];
    size_t ended_count;
};

/* False if the message is for another part of the core. */
bool broadcasts_receive(struct broadcasts *all, const Wire__Message *message);
void broadcasts_link_down(struct broadcasts *all, uint64_t neighbour);
/* The command of an EFFECT_ASK has ended. */
void broadcasts_answered(struct broadcasts *all, uint64_t id, const Wire__Result *result);
void broadcasts_advance(struct broadcasts *all);
void broadcasts_free(struct broadcasts *all);
