/* Sends frames to each member in order and once, on a carrier that may lose them. protocol/window.h
 * keeps the order. This file encodes its probes, and gives up on a member that stays silent. */
#include "protocol/message/parts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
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
    messaging->tick_ms = messaging->now_ms + WINDOW_TICK_MS;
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
    const bool is_self = to == messaging->plan.self;
    struct packed_frame *packed = NULL;
    if (is_self || messaging->plan.lossy) {
        packed = alloc_resize(NULL, sizeof *packed + size, 1);
        packed->size = size;
    }
    char *bytes = packed ? packed->bytes : buffer_reserve(&messaging->frame, size);
    frame.number = window_send(&peer->window, is_self ? NULL : packed);
    frame.received = window_acknowledge(&peer->window);
    assemble(bytes, &frame, body);
    if (is_self) {
        deque_push_back(&messaging->loopback, packed);
        return;
    }
    transmit(messaging, to, bytes, size);
    reliable_stream_start_ticking(messaging);
}

void reliable_stream_signal(struct messaging *messaging, uint32_t to, enum messaging_kind kind,
                            uint64_t round)
{
    struct window *window = &messaging->peers[to].window;
    const struct messaging_frame frame = {.kind = (uint8_t)kind,
                                          .received = window_acknowledge(window),
                                          .size = window->sent,
                                          .offset = round};
    if (to != messaging->plan.self && (messaging->plan.lossy || kind == MESSAGING_DISOWN))
        transmit(messaging, to, &frame, sizeof frame);
}

static void send_again(struct messaging *messaging, uint32_t member, uint64_t round)
{
    struct window *window = &messaging->peers[member].window;
    if (!window_begin_round(window, round))
        return;
    for (size_t i = 0; i < window->kept.count; i++) {
        const struct packed_frame *packed = deque_at(&window->kept, i);
        transmit(messaging, member, packed->bytes, packed->size);
    }
}

void messaging_reroute(struct messaging *messaging, uint32_t member)
{
    send_again(messaging, member, messaging->peers[member].window.round);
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
    for (void *packed; (packed = window_release(&peer->window, frame->received));)
        free(packed);
    if (frame->kind == MESSAGING_PROBE)
        reliable_stream_signal(messaging, from,
                               window_has_gap(&peer->window, frame->size) ? MESSAGING_MISSING
                                                                          : MESSAGING_ACKNOWLEDGE,
                               frame->offset);
    if (frame->kind == MESSAGING_MISSING)
        send_again(messaging, from, frame->offset);
    if (!window_accept(&peer->window, frame->number, size))
        return false;
    if (peer->window.owed_bytes >= ACKNOWLEDGE_BYTES)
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
        const enum window_action action = window_tick(&peer->window, peer->awaited, SILENT_TICKS);
        if (action == WINDOW_GIVE_UP) {
            messaging_lose(messaging, member);
        } else if (action == WINDOW_PROBE) {
            reliable_stream_signal(messaging, member, MESSAGING_PROBE, peer->window.round);
            reliable_stream_start_ticking(messaging);
        }
        peer->awaited = false;
    }
}
