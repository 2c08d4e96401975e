/* The sender's side. Every call that departs gets one reply, even if it is cancelled, and only that
 * makes room in the window: so a receiver that is stuck is sent a bounded amount. */
#include "protocol/message/parts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The calls to one port. */
struct lane {
    uint32_t unanswered;
    struct deque held;
};

static uint64_t lane_key(struct post_address address)
{
    return (uint64_t)address.member << 32 | address.port;
}

void call_free_lane(void *pointer)
{
    deque_free(&((struct lane *)pointer)->held, NULL);
    free(pointer);
}

static void depart(struct post *post, struct lane *lane, struct call *call)
{
    struct post_descriptor descriptors[POST_MAX_REGIONS];
    const size_t head = call->count * sizeof *descriptors;
    buffer_clear(&post->body);
    char *body = buffer_reserve(&post->body, head + POST_INLINE_BYTES);
    size_t inlined = 0;
    for (size_t i = 0; i < call->count; i++) {
        const struct post_region *region = &call->regions[i];
        const bool small =
            region->rights & POST_READ && post_fits(inlined, region->size, POST_INLINE_BYTES);
        const uint64_t at = post->plan.hooks.read ? (uintptr_t)region->bytes : 0;
        descriptors[i] = (struct post_descriptor){region->size, small ? head + inlined : at,
                                                  region->rights, small};
        if (small && region->size) {
            memcpy(body + head + inlined, region->bytes, region->size);
            inlined += region->size;
        }
    }
    memcpy(body, descriptors, head);
    lane->unanswered++;
    call->departed = true;
    line_send(post, call->to.member,
              (struct post_frame){.kind = POST_CALL,
                                  .call = call->errand.id,
                                  .port = call->to.port,
                                  .ticket_at = (uintptr_t)&call->errand.ticket,
                                  .region = (uint16_t)call->count},
              (struct post_body){body, head + inlined});
}

static void undo(struct post *post, struct errand *errand)
{
    const struct call *call = (struct call *)errand;
    if (call->departed)
        line_send(post, call->to.member,
                  (struct post_frame){.kind = POST_CANCEL, .call = errand->id},
                  (struct post_body){0});
    else
        deque_remove(&((struct lane *)map_get(&post->lanes, lane_key(call->to)))->held, call);
}

struct call *call_find(const struct post *post, uint64_t id, uint32_t peer)
{
    return errand_find(post, id, peer, undo);
}

void call_begin(struct post *post, struct call *call, uint64_t deadline_ms)
{
    errand_start(post, &call->errand, call->to.member, deadline_ms, undo);
    if (post_is_lost(post, call->to.member)) {
        errand_end(post, &call->errand, POST_GONE);
        return;
    }
    struct lane *lane = map_get(&post->lanes, lane_key(call->to));
    if (!lane) {
        lane = alloc_zeroed(1, sizeof *lane);
        map_put(&post->lanes, lane_key(call->to), lane);
    }
    if (lane->unanswered < POST_WINDOW)
        depart(post, lane, call);
    else
        deque_push_back(&lane->held, call);
}

static bool take_answers(struct call *call, struct post_body body)
{
    for (size_t i = 0; i < call->count && body.size; i++) {
        struct post_region *region = &call->regions[i];
        uint32_t size;
        if (body.size < sizeof size)
            return false;
        memcpy(&size, body.bytes, sizeof size);
        if (size > body.size - sizeof size ||
            size > (region->rights & POST_WRITE ? region->size : 0))
            return false;
        if (size)
            memcpy(region->bytes, body.bytes + sizeof size, size);
        region->moved = MAX(region->moved, size);
        body = (struct post_body){body.bytes + sizeof size + size, body.size - sizeof size - size};
    }
    return !body.size;
}

bool call_hear_reply(struct post *post, uint32_t from, const struct post_frame *frame,
                     struct post_body body)
{
    const uint64_t key = lane_key((struct post_address){from, frame->port});
    struct lane *lane = map_get(&post->lanes, key);
    struct call *call = call_find(post, frame->call, from);
    if (!lane ||
        (call && (!call->departed || call->to.port != frame->port || !take_answers(call, body))))
        return false;
    lane->unanswered--;
    if (lane->held.count) {
        depart(post, lane, deque_pop_front(&lane->held));
        post->news++;
    } else if (!lane->unanswered) {
        call_free_lane(map_take(&post->lanes, key));
    }
    if (call)
        errand_end(post, &call->errand, frame->status);
    return true;
}
