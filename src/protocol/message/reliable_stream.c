/* Frames to one member, in order and once, on a carrier that may lose them. The sender keeps what
 * is not acknowledged, and sends it again on a new route, or when a probe has found a gap. */
#include "protocol/message/parts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* Silence is counted in ticks, so a member that was frozen blames nobody for it. */
    TICK_MS = 1000,
    SILENT_TICKS = 15,
    ACKNOWLEDGE_BYTES = 1 << 20,
};

static void transmit(const struct post *post, uint32_t to, const void *bytes, size_t size)
{
    post->plan.hooks.send(post->plan.hooks.context, to, bytes, size);
}

void line_start_ticking(struct post *post)
{
    if (post->tick_ms || !post->plan.lossy)
        return;
    post->tick_ms = post->now_ms + TICK_MS;
    post->wake_ms = MIN(post->wake_ms, post->tick_ms);
}

static void assemble(char *bytes, const struct post_frame *frame, struct post_body body)
{
    memcpy(bytes, frame, sizeof *frame);
    if (body.size)
        memcpy(bytes + sizeof *frame, body.bytes, body.size);
}

void line_send(struct post *post, uint32_t to, struct post_frame frame, struct post_body body)
{
    struct post_peer *peer = &post->peers[to];
    if (peer->lost)
        return;
    const size_t size = sizeof frame + body.size;
    frame.number = ++peer->sent;
    frame.received = peer->received;
    peer->owed_bytes = 0;
    if (to != post->plan.self && !post->plan.lossy) {
        char *bytes = buffer_reserve(&post->frame, size);
        assemble(bytes, &frame, body);
        transmit(post, to, bytes, size);
        return;
    }
    struct parcel *parcel = alloc_resize(NULL, sizeof *parcel + size, 1);
    parcel->size = size;
    assemble(parcel->bytes, &frame, body);
    if (to == post->plan.self) {
        deque_push_back(&post->loopback, parcel);
        return;
    }
    deque_push_back(&peer->kept, parcel);
    transmit(post, to, parcel->bytes, size);
    line_start_ticking(post);
}

void line_signal(struct post *post, uint32_t to, enum post_kind kind, uint64_t round)
{
    struct post_peer *peer = &post->peers[to];
    const struct post_frame frame = {
        .kind = (uint8_t)kind, .received = peer->received, .size = peer->sent, .offset = round};
    peer->owed_bytes = 0;
    if (to != post->plan.self && (post->plan.lossy || kind == POST_DISOWN))
        transmit(post, to, &frame, sizeof frame);
}

void post_reroute(struct post *post, uint32_t member)
{
    struct post_peer *peer = &post->peers[member];
    peer->round++;
    for (size_t i = 0; i < peer->kept.count; i++) {
        const struct parcel *parcel = deque_at(&peer->kept, i);
        transmit(post, member, parcel->bytes, parcel->size);
    }
}

bool line_accept(struct post *post, uint32_t from, const struct post_frame *frame, size_t size)
{
    struct post_peer *peer = &post->peers[from];
    if (frame->kind == POST_DISOWN)
        post_lose(post, from);
    else if (peer->lost && frame->kind == POST_PROBE)
        line_signal(post, from, POST_DISOWN, 0);
    if (peer->lost)
        return false;
    peer->silent_ticks = 0;
    while (peer->kept.count && peer->sent - peer->kept.count < frame->received)
        free(deque_pop_front(&peer->kept));
    if (frame->kind == POST_PROBE)
        line_signal(post, from, frame->size > peer->received ? POST_MISSING : POST_ACKNOWLEDGE,
                    frame->offset);
    if (frame->kind == POST_MISSING && frame->offset == peer->round)
        post_reroute(post, from);
    if (frame->number != peer->received + 1)
        return false;
    peer->received++;
    peer->owed_bytes += size;
    if (peer->owed_bytes >= ACKNOWLEDGE_BYTES)
        line_signal(post, from, POST_ACKNOWLEDGE, 0);
    return true;
}

void line_tick(struct post *post)
{
    if (!post->tick_ms || post->now_ms < post->tick_ms)
        return;
    post->tick_ms = 0;
    const struct errand *errand;
    for (size_t cursor = 0; (errand = map_next(&post->errands, &cursor));)
        if (errand->peer != POST_ANYONE && errand->peer != post->plan.self)
            post->peers[errand->peer].awaited = true;
    for (uint32_t member = 0; member < post->plan.members; member++) {
        struct post_peer *peer = &post->peers[member];
        if (!peer->awaited && !peer->kept.count) {
            peer->silent_ticks = 0;
        } else if (++peer->silent_ticks > SILENT_TICKS) {
            post_lose(post, member);
        } else {
            line_signal(post, member, POST_PROBE, peer->round);
            line_start_ticking(post);
        }
        peer->awaited = false;
    }
}
