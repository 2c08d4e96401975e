#include "protocol/message/parts.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void messaging_init(struct messaging *messaging, const struct messaging_plan *plan)
{
    *messaging = (struct messaging){.plan = *plan,
                                    .wake_ms = MESSAGING_NEVER,
                                    .peers = alloc_zeroed(plan->members, sizeof *messaging->peers),
                                    .serial = plan->seed >> 1};
    map_put(&messaging->ports, MESSAGING_GROUP_PORT, alloc_zeroed(1, sizeof(struct port)));
}

void op_limit(struct messaging *messaging, struct op *op, uint64_t deadline_ms)
{
    op->deadline_ms = deadline_ms;
    messaging->wake_ms = MIN(messaging->wake_ms, deadline_ms);
}

void op_start(struct messaging *messaging, struct op *op, uint32_t peer, uint64_t deadline_ms,
              void (*undo)(struct messaging *messaging, struct op *op))
{
    op->status = MESSAGING_PENDING;
    op->peer = peer;
    op->id = ++messaging->serial;
    atomic_init(&op->ticket, ~op->id);
    op->undo = undo;
    op_limit(messaging, op, deadline_ms);
    messaging->begun++;
    map_put(&messaging->ops, op->id, op);
    if (peer != MESSAGING_ANYONE)
        reliable_stream_start_ticking(messaging);
}

void op_end(struct messaging *messaging, struct op *op, enum messaging_status status)
{
    map_take(&messaging->ops, op->id);
    op->status = status;
    messaging->news++;
    if (op->then)
        op->then(messaging, op->owner);
}

void op_cancel(struct messaging *messaging, struct op *op, enum messaging_status status)
{
    if (op->status != MESSAGING_PENDING)
        return;
    op->undo(messaging, op);
    /* No later write to a region may pass this one, which tells a reader that it came too late. An
     * op that ends otherwise has had its answer, so nobody reads. */
    atomic_exchange(&op->ticket, 0);
    op_end(messaging, op, status);
}

void *op_find(const struct messaging *messaging, uint64_t id, uint32_t peer,
              void (*undo)(struct messaging *messaging, struct op *op))
{
    struct op *op = map_get(&messaging->ops, id);
    return op && op->undo == undo && op->peer == peer ? op : NULL;
}

static int newest_first(const void *first, const void *second)
{
    const uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a < b) - (a > b);
}

/* Newest first, so that the room which one leaves is not given to another that is about to end. */
static void cancel_where(struct messaging *messaging, uint32_t peer, uint64_t due_ms,
                         enum messaging_status status)
{
    uint64_t *ids = alloc_zeroed(messaging->ops.count, sizeof *ids);
    size_t count = 0, cursor = 0;
    for (const struct op *op; (op = map_next(&messaging->ops, &cursor));)
        if ((peer == MESSAGING_ANYONE || op->peer == peer) && op->deadline_ms <= due_ms)
            ids[count++] = op->id;
    qsort(ids, count, sizeof *ids, newest_first);
    for (size_t i = 0; i < count; i++) {
        struct op *op = map_get(&messaging->ops, ids[i]);
        if (op)
            op_cancel(messaging, op, status);
    }
    free(ids);
}

void messaging_lose(struct messaging *messaging, uint32_t member)
{
    struct messaging_peer *peer = &messaging->peers[member];
    if (peer->lost || member == messaging->plan.self)
        return;
    peer->lost = true;
    messaging->news++;
    deque_free(&peer->window.kept, free);
    deque_free(&peer->names, free);
    struct deque incoming_calls = {0};
    struct incoming_call *incoming_call;
    for (size_t cursor = 0; (incoming_call = map_next(&peer->incoming_calls, &cursor));)
        deque_push_back(&incoming_calls, incoming_call);
    while ((incoming_call = deque_pop_front(&incoming_calls)))
        port_revoke(messaging, incoming_call);
    deque_free(&incoming_calls, NULL);
    cancel_where(messaging, member, MESSAGING_NEVER, MESSAGING_GONE);
}

bool messaging_is_lost(const struct messaging *messaging, uint32_t member)
{
    return messaging->peers[member].lost;
}

static bool dispatch(struct messaging *messaging, uint32_t from,
                     const struct messaging_frame *frame, struct messaging_body body)
{
    if (frame->status > MESSAGING_OK || frame->status < MESSAGING_REVOKED)
        return false;
    switch (frame->kind) {
    case MESSAGING_OPEN:
    case MESSAGING_CLOSE:
        return port_hear_name(messaging, from, frame, body);
    case MESSAGING_CALL:
        return port_hear_call(messaging, from, frame, body);
    case MESSAGING_CANCEL:
        port_revoke(messaging, map_get(&messaging->peers[from].incoming_calls, frame->call));
        return true;
    case MESSAGING_REPLY:
        return call_hear_reply(messaging, from, frame, body);
    case MESSAGING_PULL:
    case MESSAGING_PUSH:
        return move_serve(messaging, from, frame, body);
    case MESSAGING_MOVED:
        return move_hear(messaging, from, frame, body);
    default: /* a farewell has the effect of nonsense */
        return false;
    }
}

/* Leaves the body. False if there are too few bytes. */
static bool take_frame(const struct messaging *messaging, struct messaging_frame *frame,
                       struct messaging_body *rest)
{
    if (rest->size < MESSAGING_SHORT_FRAME_BYTES)
        return false;
    memcpy(frame, rest->bytes, MESSAGING_SHORT_FRAME_BYTES);
    const size_t size =
        messaging_is_short(messaging, frame->kind) ? MESSAGING_SHORT_FRAME_BYTES : sizeof *frame;
    if (rest->size < size)
        return false;
    if (size == sizeof *frame)
        memcpy(frame, rest->bytes, sizeof *frame);
    *rest = (struct messaging_body){rest->bytes + size, rest->size - size};
    return true;
}

void messaging_receive(struct messaging *messaging, uint32_t from, const void *bytes, size_t size)
{
    if (from >= messaging->plan.members)
        return;
    messaging->heard++;
    struct messaging_frame frame = {0};
    struct messaging_body body = {bytes, size};
    if (take_frame(messaging, &frame, &body) &&
        (!reliable_stream_accept(messaging, from, &frame, size) ||
         dispatch(messaging, from, &frame, body)))
        return;
    reliable_stream_signal(messaging, from, MESSAGING_DISOWN, 0);
    messaging_lose(messaging, from);
}

static void hear_self(struct messaging *messaging)
{
    for (struct packed_frame *packed; (packed = deque_pop_front(&messaging->loopback));
         free(packed))
        messaging_receive(messaging, messaging->plan.self, packed->bytes, packed->size);
}

void messaging_advance(struct messaging *messaging)
{
    hear_self(messaging);
    if (messaging->now_ms < messaging->wake_ms)
        return;
    cancel_where(messaging, MESSAGING_ANYONE, messaging->now_ms, MESSAGING_TIMEOUT);
    reliable_stream_tick(messaging);
    hear_self(messaging);
    messaging->wake_ms = messaging->tick_ms ? messaging->tick_ms : MESSAGING_NEVER;
    const struct op *op;
    for (size_t cursor = 0; (op = map_next(&messaging->ops, &cursor));)
        messaging->wake_ms = MIN(messaging->wake_ms, op->deadline_ms);
}

void messaging_say_farewell(struct messaging *messaging)
{
    for (uint32_t member = 0; member < messaging->plan.members; member++)
        if (member != messaging->plan.self)
            reliable_stream_send(messaging, member,
                                 (struct messaging_frame){.kind = MESSAGING_FAREWELL},
                                 (struct messaging_body){0});
}

void messaging_leave(struct messaging *messaging)
{
    cancel_where(messaging, MESSAGING_ANYONE, MESSAGING_NEVER, MESSAGING_GONE);
    messaging_say_farewell(messaging);
}

bool messaging_is_settled(const struct messaging *messaging)
{
    for (uint32_t member = 0; member < messaging->plan.members; member++)
        if (messaging->peers[member].window.kept.count)
            return false;
    return true;
}

void messaging_free(struct messaging *messaging)
{
    assert(!messaging->ops.count);
    for (uint32_t member = 0; member < messaging->plan.members; member++) {
        struct messaging_peer *peer = &messaging->peers[member];
        deque_free(&peer->names, free);
        map_free(&peer->incoming_calls, free);
        deque_free(&peer->moves, NULL);
        deque_free(&peer->window.kept, free);
    }
    free(messaging->peers);
    map_free(&messaging->ops, NULL);
    map_free(&messaging->ports, port_free);
    map_free(&messaging->lanes, call_free_lane);
    deque_free(&messaging->loopback, free);
    free(messaging->spare_call);
    buffer_free(&messaging->frame);
}
