/* `muster each` and `muster nodes --probe`. A canvass spreads from the coordinator by flood and
 * echo, over the links that each node has when it first hears of it. */
#pragma once

#include "core/coordinator/coordinator.h"
#include "core/overlay/overlay.h"

enum { CANVASSES_MAX_ASKED = 16, CANVASSES_REMEMBERED = 64 };

struct canvasses {
    struct outbox *outbox;
    struct overlay *overlay;
    const struct batch *batch;
    struct deque open;
    /* So that an invitation on a new link cannot run a command again. */
    struct ended {
        uint64_t id;
        Wire__Answer *answer; /* this node's, or NULL */
    } ended[CANVASSES_REMEMBERED];
    size_t ended_count;
};

/* False if the message is for another part of the core. */
bool canvasses_receive(struct canvasses *all, const Wire__Message *message);
void canvasses_link_down(struct canvasses *all, uint64_t neighbour);
/* The command of an EFFECT_ASK has ended. */
void canvasses_answered(struct canvasses *all, uint64_t id, const Wire__Result *result);
void canvasses_advance(struct canvasses *all);
void canvasses_free(struct canvasses *all);
