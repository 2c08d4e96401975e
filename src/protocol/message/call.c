/* Sends calls, and takes their replies. Every call that departs gets one reply, even if it is
 * cancelled, and only that makes room for another. So a receiver that is stuck is sent a bounded
 * amount. */
#include "protocol/message/parts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The calls to one port. */
struct lane {
    uint32_t unanswered;
    struct deque held;
};

static uint64_t lane_key(struct messaging_address address)
{
    return (uint64_t)address.member << 32 | address.port;
}

void call_free_lane(void *pointer)
{
    deque_free(&((struct lane *)pointer)->held, NULL);
    free(pointer);
}

static bool goes_inline(const struct messaging_region *region, size_t inlined)
{
    return region->rights & MESSAGING_READ &&
           messaging_fits(inlined, region->size, MESSAGING_INLINE_BYTES);
}

static void depart(struct messaging *messaging, struct lane *lane, struct call *call)
{
    const size_t count = call->count, head = count * sizeof(struct messaging_descriptor);
    size_t inlined = 0;
    for (size_t i = 0; i < count; i++)
        inlined += goes_inline(&call->regions[i], inlined) ? call->regions[i].size : 0;
    struct draft draft;
    reliable_stream_draft(messaging, &draft, call->to.member,
                          &(struct messaging_frame){.kind = MESSAGING_CALL,
                                                    .call = call->op.id,
                                                    .port = call->to.port,
                                                    .ticket_at = (uintptr_t)&call->op.ticket,
                                                    .region = (uint16_t)count},
                          head + inlined);
    inlined = 0;
    for (size_t i = 0; i < count; i++) {
        const struct messaging_region *region = &call->regions[i];
        const bool small = goes_inline(region, inlined);
        const uint64_t at = messaging->plan.hooks.read ? (uintptr_t)region->bytes : 0;
        const uint64_t size =
            MIN(region->size, MESSAGING_MAX_REGION_BYTES); /* no buffer has more */
        const struct messaging_descriptor descriptor = {
            .size = size & MESSAGING_MAX_REGION_BYTES,
            .rights = region->rights & (MESSAGING_READ | MESSAGING_WRITE),
            .inlined = small,
            .at = small ? head + inlined : at,
        };
        /* To set bit-fields in place would read the line, which its reader has. */
        memcpy(draft.body + i * sizeof descriptor, &descriptor, sizeof descriptor);
        if (small && region->size) {
            memcpy(draft.body + head + inlined, region->bytes, region->size);
            inlined += region->size;
        }
    }
    reliable_stream_post(messaging, &draft);
    lane->unanswered++;
    call->departed = true;
}

static void undo(struct messaging *messaging, struct op *op)
{
    const struct call *call = (struct call *)op;
    if (call->departed)
        reliable_stream_send(messaging, call->to.member,
                             (struct messaging_frame){.kind = MESSAGING_CANCEL, .call = op->id},
                             (struct messaging_body){0});
    else
        deque_remove(&((struct lane *)map_get(&messaging->lanes, lane_key(call->to)))->held, call);
}

struct call *call_find(const struct messaging *messaging, uint64_t id, uint32_t peer)
{
    return op_find(messaging, id, peer, undo);
}

void call_begin(struct messaging *messaging, struct call *call, uint64_t deadline_ms)
{
    op_start(messaging, &call->op, call->to.member, deadline_ms, undo);
    if (messaging_is_lost(messaging, call->to.member)) {
        op_end(messaging, &call->op, MESSAGING_GONE);
        return;
    }
    struct lane *lane = map_get(&messaging->lanes, lane_key(call->to));
    if (!lane) {
        lane = alloc_zeroed(1, sizeof *lane);
        map_put(&messaging->lanes, lane_key(call->to), lane);
    }
    if (lane->unanswered < MESSAGING_WINDOW)
        depart(messaging, lane, call);
    else
        deque_push_back(&lane->held, call);
}

static bool take_answers(struct call *call, struct messaging_body body)
{
    for (size_t i = 0; i < call->count && body.size; i++) {
        struct messaging_region *region = &call->regions[i];
        uint32_t size;
        if (body.size < sizeof size)
            return false;
        memcpy(&size, body.bytes, sizeof size);
        if (size > body.size - sizeof size ||
            size > (region->rights & MESSAGING_WRITE ? region->size : 0))
            return false;
        if (size)
            memcpy(region->bytes, body.bytes + sizeof size, size);
        region->moved = MAX(region->moved, size);
        body = (struct messaging_body){body.bytes + sizeof size + size,
                                       body.size - sizeof size - size};
    }
    return !body.size;
}

bool call_hear_reply(struct messaging *messaging, uint32_t from,
                     const struct messaging_frame *frame, struct messaging_body body)
{
    const uint64_t key = lane_key((struct messaging_address){from, frame->port});
    struct lane *lane = map_get(&messaging->lanes, key);
    struct call *call = call_find(messaging, frame->call, from);
    if (!lane || !lane->unanswered ||
        (call && (!call->departed || call->to.port != frame->port || !take_answers(call, body))))
        return false;
    lane->unanswered--;
    if (lane->held.count) {
        depart(messaging, lane, deque_pop_front(&lane->held));
        messaging->news++;
    } else if (!lane->unanswered && key != messaging->idle_lane) {
        const struct lane *idle = map_get(&messaging->lanes, messaging->idle_lane);
        if (idle && !idle->unanswered)
            call_free_lane(map_take(&messaging->lanes, messaging->idle_lane));
        messaging->idle_lane = key;
    }
    if (call)
        op_end(messaging, &call->op, frame->status);
    return true;
}
