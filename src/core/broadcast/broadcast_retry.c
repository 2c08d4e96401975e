/* A relay that dies or hangs takes along the answers of its subtree, which may have another path.
 * So once the echo is in, or overdue, the coordinator asks each missing member for its answer
 * again. */
#include "core/broadcast/broadcast.h"

#include <stdlib.h>

enum { REROUTE_MS = 2000 };

struct straggler {
    uint64_t node;
    uint64_t give_up_ms; /* if it has no path by then */
    bool asked;
};

static void list_stragglers(struct canvass *canvass)
{
    const struct deque *members = &canvass->all->batch->members;
    for (size_t i = 0; i < members->count; i++) {
        const struct member *member = deque_at(members, i);
        if (member->node == COORDINATOR_NODE || member->state == MEMBER_LOST ||
            map_get(&canvass->accounted, member->node))
            continue;
        struct straggler *straggler = alloc_zeroed(1, sizeof *straggler);
        *straggler = (struct straggler){.node = member->node, .give_up_ms = NEVER};
        deque_push_back(&canvass->stragglers, straggler);
    }
    canvass->chasing = true;
}

static bool is_awaited(const struct canvass *canvass, struct straggler *straggler)
{
    struct outbox *outbox = canvass->all->outbox;
    const struct member *member = member_find(canvass->all->batch, straggler->node);
    if (!member || map_get(&canvass->accounted, straggler->node))
        return false;
    if (member->state < MEMBER_REPORTING) {
        if (straggler->give_up_ms == NEVER)
            straggler->give_up_ms = outbox->now_ms + REROUTE_MS;
        return !outbox_is_due(outbox, straggler->give_up_ms);
    }
    Wire__Ripple again = canvass_ripple(WIRE__RIPPLE__STEP__AGAIN);
    again.id = canvass->asked->id;
    if (!straggler->asked)
        overlay_send(canvass->all->overlay, straggler->node, MESSAGE(RIPPLE, ripple, &again));
    straggler->asked = true;
    straggler->give_up_ms = NEVER;
    return true;
}

bool chase_advance(struct canvass *canvass)
{
    if (!canvass->chasing)
        list_stragglers(canvass);
    for (size_t left = canvass->stragglers.count; left; left--) {
        struct straggler *straggler = deque_pop_front(&canvass->stragglers);
        if (is_awaited(canvass, straggler))
            deque_push_back(&canvass->stragglers, straggler);
        else
            free(straggler);
    }
    return canvass->stragglers.count > 0;
}

void chase_reply(const struct canvasses *all, uint64_t id, Wire__Answer *answer)
{
    Wire__Ripple ripple = canvass_ripple(WIRE__RIPPLE__STEP__AGAIN);
    ripple.id = id;
    ripple.answers = &answer;
    ripple.n_answers = answer != NULL;
    overlay_send(all->overlay, COORDINATOR_NODE, MESSAGE(RIPPLE, ripple, &ripple));
}

void chase_account(struct canvass *canvass, uint64_t node)
{
    if (canvass->client && member_find(canvass->all->batch, node))
        map_put(&canvass->accounted, node, canvass);
}
