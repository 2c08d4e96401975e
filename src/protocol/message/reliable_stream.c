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

static void transmit(const struct messaging *messaging, uint32_t to, const void *bytes, size_t size)
{
    messaging->plan.hooks.send(messaging->plan.hooks.context, to, bytes, size);
}

void reliable_stream_start_ticking(struct messaging *messaging)
{
    if (messaging->tick_ms || !messaging->plan.lossy)
        return;
    messaging->tick_ms = messaging->now_ms + TICK_MS;
    messaging->wake_ms = MIN(messaging->wake_ms, messaging->tick_ms);
}

static void assemble(char *bytes, const struct messaging_frame *frame, struct messaging_body body)
{
    memcpy(bytes, frame, sizeof *frame);
    if (body.size)
        memcpy(bytes + sizeof *frame, body.bytes, body.size);
}

void reliable_stream_send(struct messaging *messaging, uint32_t to, struct messaging_frame frame,
                          struct messaging_body body)
{
    struct messaging_peer *peer = &messaging->peers[to];
    if (peer->lost)
        return;
    const size_t size = sizeof frame + body.size;
    frame.number = ++peer->sent;
    frame.received = peer->received;
    peer->owed_bytes = 0;
    if (to != messaging->plan.self && !messaging->plan.lossy) {
        char *bytes = buffer_reserve(&messaging->frame, size);
        assemble(bytes, &frame, body);
        transmit(messaging, to, bytes, size);
        return;
    }
    struct bootstrap *parcel = alloc_resize(NULL, sizeof *parcel + size, 1);
    parcel->size = size;
    assemble(parcel->bytes, &frame, body);
    if (to == messaging->plan.self) {
        deque_push_back(&messaging->loopback, parcel);
        return;
    }
    deque_push_back(&peer->kept, parcel);
    transmit(messaging, to, parcel->bytes, size);
    reliable_stream_start_ticking(messaging);
}

void reliable_stream_signal(struct messaging *messaging, uint32_t to, enum messaging_kind kind,
                            uint64_t round)
{
    struct messaging_peer *peer = &messaging->peers[to];
    const struct messaging_frame frame = {
        .kind = (uint8_t)kind, .received = peer->received, .size = peer->sent, .offset = round};
    peer->owed_bytes = 0;
    if (to != messaging->plan.self && (messaging->plan.lossy || kind == MESSAGING_DISOWN))
        transmit(messaging, to, &frame, sizeof frame);
}

void messaging_reroute(struct messaging *messaging, uint32_t member)
{
    struct messaging_peer *peer = &messaging->peers[member];
    peer->round++;
    for (size_t i = 0; i < peer->kept.count; i++) {
        const struct bootstrap *parcel = deque_at(&peer->kept, i);
        transmit(messaging, member, parcel->bytes, parcel->size);
    }
}

bool reliable_stream_accept(struct messaging *messaging, uint32_t from,
                            const struct messaging_frame *frame, size_t size)
{
    struct messaging_peer *peer = &messaging->peers[from];
    if (frame->kind == MESSAGING_DISOWN)
        messaging_lose(messaging, from);
    else if (peer->lost && frame->kind == MESSAGING_PROBE)
        reliable_stream_signal(messaging, from, MESSAGING_DISOWN, 0);
    if (peer->lost)
        return false;
    peer->silent_ticks = 0;
    while (peer->kept.count && peer->sent - peer->kept.count < frame->received)
        free(deque_pop_front(&peer->kept));
    if (frame->kind == MESSAGING_PROBE)
        reliable_stream_signal(messaging, from,
                               frame->size > peer->received ? MESSAGING_MISSING
                                                            : MESSAGING_ACKNOWLEDGE,
                               frame->offset);
    if (frame->kind == MESSAGING_MISSING && frame->offset == peer->round)
        messaging_reroute(messaging, from);
    if (frame->number != peer->received + 1)
        return false;
    peer->received++;
    peer->owed_bytes += size;
    if (peer->owed_bytes >= ACKNOWLEDGE_BYTES)
        reliable_stream_signal(messaging, from, MESSAGING_ACKNOWLEDGE, 0);
    return true;
}

void reliable_stream_tick(struct messaging *messaging)
{
    if (!messaging->tick_ms || messaging->now_ms < messaging->tick_ms)
        return;
    messaging->tick_ms = 0;
    const struct op *op;
    for (size_t cursor = 0; (op = map_next(&messaging->ops, &cursor));)
        if (op->peer != MESSAGING_ANYONE && op->peer != messaging->plan.self)
            messaging->peers[op->peer].awaited = true;
    for (uint32_t member = 0; member < messaging->plan.members; member++) {
        struct messaging_peer *peer = &messaging->peers[member];
        if (!peer->awaited && !peer->kept.count) {
            peer->silent_ticks = 0;
        } else if (++peer->silent_ticks > SILENT_TICKS) {
            messaging_lose(messaging, member);
        } else {
            reliable_stream_signal(messaging, member, MESSAGING_PROBE, peer->round);
            reliable_stream_start_ticking(messaging);
        }
        peer->awaited = false;
    }
}
