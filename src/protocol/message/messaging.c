#include "protocol/message/parts.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void post_init(struct post *post, const struct post_plan *plan)
{
    *post = (struct post){.plan = *plan,
                          .wake_ms = POST_NEVER,
                          .peers = alloc_zeroed(plan->members, sizeof *post->peers),
                          .serial = plan->seed >> 1};
    map_put(&post->ports, POST_GROUP_PORT, alloc_zeroed(1, sizeof(struct port)));
}

void errand_start(struct post *post, struct errand *errand, uint32_t peer, uint64_t deadline_ms,
                  void (*undo)(struct post *post, struct errand *errand))
{
    errand->status = POST_PENDING;
    errand->peer = peer;
    errand->id = ++post->serial;
    atomic_init(&errand->ticket, ~errand->id);
    errand->deadline_ms = deadline_ms;
    errand->undo = undo;
    map_put(&post->errands, errand->id, errand);
    post->wake_ms = MIN(post->wake_ms, deadline_ms);
    if (peer != POST_ANYONE)
        line_start_ticking(post);
}

void errand_end(struct post *post, struct errand *errand, enum post_status status)
{
    map_take(&post->errands, errand->id);
    /* No later write to a region may pass this one, which tells a reader that it came too late. */
    atomic_exchange(&errand->ticket, 0);
    errand->status = status;
    post->news++;
    if (errand->then)
        errand->then(post, errand->owner);
}

void errand_cancel(struct post *post, struct errand *errand, enum post_status status)
{
    if (errand->status != POST_PENDING)
        return;
    errand->undo(post, errand);
    errand_end(post, errand, status);
}

void *errand_find(const struct post *post, uint64_t id, uint32_t peer,
                  void (*undo)(struct post *post, struct errand *errand))
{
    struct errand *errand = map_get(&post->errands, id);
    return errand && errand->undo == undo && errand->peer == peer ? errand : NULL;
}

static int newest_first(const void *first, const void *second)
{
    const uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a < b) - (a > b);
}

/* Newest first, so that the room which one leaves is not given to another that is about to end. */
static void cancel_where(struct post *post, uint32_t peer, uint64_t due_ms, enum post_status status)
{
    uint64_t *ids = alloc_zeroed(post->errands.count, sizeof *ids);
    size_t count = 0, cursor = 0;
    for (const struct errand *errand; (errand = map_next(&post->errands, &cursor));)
        if ((peer == POST_ANYONE || errand->peer == peer) && errand->deadline_ms <= due_ms)
            ids[count++] = errand->id;
    qsort(ids, count, sizeof *ids, newest_first);
    for (size_t i = 0; i < count; i++) {
        struct errand *errand = map_get(&post->errands, ids[i]);
        if (errand)
            errand_cancel(post, errand, status);
    }
    free(ids);
}

void post_lose(struct post *post, uint32_t member)
{
    struct post_peer *peer = &post->peers[member];
    if (peer->lost || member == post->plan.self)
        return;
    peer->lost = true;
    post->news++;
    deque_free(&peer->kept, free);
    deque_free(&peer->names, free);
    struct deque letters = {0};
    struct letter *letter;
    for (size_t cursor = 0; (letter = map_next(&peer->letters, &cursor));)
        deque_push_back(&letters, letter);
    while ((letter = deque_pop_front(&letters)))
        port_revoke(post, letter);
    deque_free(&letters, NULL);
    cancel_where(post, member, POST_NEVER, POST_GONE);
}

bool post_is_lost(const struct post *post, uint32_t member)
{
    return post->peers[member].lost;
}

static bool dispatch(struct post *post, uint32_t from, const struct post_frame *frame,
                     struct post_body body)
{
    if (frame->status > POST_OK || frame->status < POST_REVOKED)
        return false;
    switch (frame->kind) {
    case POST_OPEN:
    case POST_CLOSE:
        return port_hear_name(post, from, frame, body);
    case POST_CALL:
        return port_hear_call(post, from, frame, body);
    case POST_CANCEL:
        port_revoke(post, map_get(&post->peers[from].letters, frame->call));
        return true;
    case POST_REPLY:
        return call_hear_reply(post, from, frame, body);
    case POST_PULL:
    case POST_PUSH:
        return move_serve(post, from, frame, body);
    case POST_MOVED:
        return move_hear(post, from, frame, body);
    default: /* a farewell has the effect of nonsense */
        return false;
    }
}

void post_receive(struct post *post, uint32_t from, const void *bytes, size_t size)
{
    if (from >= post->plan.members)
        return;
    post->heard++;
    struct post_frame frame;
    if (size >= sizeof frame) {
        memcpy(&frame, bytes, sizeof frame);
        const struct post_body body = {(const char *)bytes + sizeof frame, size - sizeof frame};
        if (!line_accept(post, from, &frame, size) || dispatch(post, from, &frame, body))
            return;
    }
    line_signal(post, from, POST_DISOWN, 0);
    post_lose(post, from);
}

static void hear_self(struct post *post)
{
    for (struct parcel *parcel; (parcel = deque_pop_front(&post->loopback)); free(parcel))
        post_receive(post, post->plan.self, parcel->bytes, parcel->size);
}

void post_advance(struct post *post)
{
    hear_self(post);
    if (post->now_ms < post->wake_ms)
        return;
    cancel_where(post, POST_ANYONE, post->now_ms, POST_TIMEOUT);
    line_tick(post);
    hear_self(post);
    post->wake_ms = post->tick_ms ? post->tick_ms : POST_NEVER;
    const struct errand *errand;
    for (size_t cursor = 0; (errand = map_next(&post->errands, &cursor));)
        post->wake_ms = MIN(post->wake_ms, errand->deadline_ms);
}

void post_say_farewell(struct post *post)
{
    for (uint32_t member = 0; member < post->plan.members; member++)
        if (member != post->plan.self)
            line_send(post, member, (struct post_frame){.kind = POST_FAREWELL},
                      (struct post_body){0});
}

void post_leave(struct post *post)
{
    cancel_where(post, POST_ANYONE, POST_NEVER, POST_GONE);
    post_say_farewell(post);
}

bool post_is_settled(const struct post *post)
{
    for (uint32_t member = 0; member < post->plan.members; member++)
        if (post->peers[member].kept.count)
            return false;
    return true;
}

void post_free(struct post *post)
{
    assert(!post->errands.count);
    for (uint32_t member = 0; member < post->plan.members; member++) {
        struct post_peer *peer = &post->peers[member];
        deque_free(&peer->names, free);
        map_free(&peer->letters, free);
        deque_free(&peer->moves, NULL);
        deque_free(&peer->kept, free);
    }
    free(post->peers);
    map_free(&post->errands, NULL);
    map_free(&post->ports, port_free);
    map_free(&post->lanes, call_free_lane);
    deque_free(&post->loopback, free);
    buffer_free(&post->body);
    buffer_free(&post->frame);
}
