#include "core/broadcast/broadcast_retry.h"

#include "core/broadcast/broadcast.h"

#include <stdlib.h>

enum { REROUTE_MS = 2000 };

struct straggler {
    uint64_t node;
    uint64_t give_up_ms; /* if it has no path by then */
    bool asked;
};

static void list_stragglers(struct broadcast *broadcast)
{
    const struct deque *members = &broadcast->all->coordinator->members.list;
    for (size_t i = 0; i < members->count; i++) {
        const struct member *member = deque_at(members, i);
        if (member->node == COORDINATOR_NODE || member->state == MEMBER_LOST ||
            map_get(&broadcast->accounted, member->node))
            continue;
        struct straggler *straggler = alloc_zeroed(1, sizeof *straggler);
        *straggler = (struct straggler){.node = member->node, .give_up_ms = NEVER};
        deque_push_back(&broadcast->stragglers, straggler);
    }
    broadcast->retrying = true;
}

static bool is_awaited(const struct broadcast *broadcast, struct straggler *straggler)
{
    struct outbox *outbox = broadcast->all->outbox;
    const struct member *member = member_find(broadcast->all->coordinator, straggler->node);
    if (!member || map_get(&broadcast->accounted, straggler->node))
        return false;
    if (member->state < MEMBER_REPORTING) {
        if (straggler->give_up_ms == NEVER)
            straggler->give_up_ms = outbox->now_ms + REROUTE_MS;
        return !outbox_is_due(outbox, straggler->give_up_ms);
    }
    Wire__BroadcastStep again = broadcast_step_of(WIRE__BROADCAST_STEP__STEP__AGAIN);
    again.id = broadcast->asked->id;
    if (!straggler->asked)
        overlay_send(broadcast->all->overlay, straggler->node,
                     MESSAGE(BROADCAST_STEP, broadcast_step, &again));
    straggler->asked = true;
    straggler->give_up_ms = NEVER;
    return true;
}

bool broadcast_retry_advance(struct broadcast *broadcast)
{
    if (!broadcast->retrying)
        list_stragglers(broadcast);
    for (size_t left = broadcast->stragglers.count; left; left--) {
        struct straggler *straggler = deque_pop_front(&broadcast->stragglers);
        if (is_awaited(broadcast, straggler))
            deque_push_back(&broadcast->stragglers, straggler);
        else
            free(straggler);
    }
    return broadcast->stragglers.count > 0;
}

void broadcast_retry_reply(const struct broadcasts *all, uint64_t id, Wire__Answer *answer)
{
    Wire__BroadcastStep broadcast_step = broadcast_step_of(WIRE__BROADCAST_STEP__STEP__AGAIN);
    broadcast_step.id = id;
    broadcast_step.answers = &answer;
    broadcast_step.n_answers = answer != NULL;
    overlay_send(all->overlay, COORDINATOR_NODE,
                 MESSAGE(BROADCAST_STEP, broadcast_step, &broadcast_step));
}

void broadcast_retry_account(struct broadcast *broadcast, uint64_t node)
{
    if (broadcast->client && member_find(broadcast->all->coordinator, node))
        map_put(&broadcast->accounted, node, broadcast);
}
