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

void reliable_stream_draft(struct messaging *messaging, struct draft *draft, uint32_t to,
                           const struct messaging_frame *frame, size_t body_size)
{
    const struct messaging_plan *plan = &messaging->plan;
    const bool is_short = messaging_is_short(messaging, frame->kind);
    const size_t size = (is_short ? MESSAGING_SHORT_FRAME_BYTES : sizeof *frame) + body_size;
    struct packed_frame *packed = NULL;
    char *bytes = NULL;
    if (to == plan->self || plan->lossy) {
        packed = alloc_resize(NULL, sizeof *packed + size, 1);
        packed->size = size;
        bytes = packed->bytes;
    } else if (plan->hooks.reserve) {
        bytes = plan->hooks.reserve(plan->hooks.context, to, size);
    }
    if (!bytes)
        bytes = buffer_reserve(&messaging->frame, size);
    if (is_short)
        memcpy(bytes, frame, MESSAGING_SHORT_FRAME_BYTES);
    else
        memcpy(bytes, frame, sizeof *frame);
    *draft = (struct draft){to, bytes, bytes + size - body_size, size, packed};
}

void reliable_stream_post(struct messaging *messaging, const struct draft *draft)
{
    struct messaging_peer *peer = &messaging->peers[draft->to];
    if (peer->lost) {
        free(draft->packed);
        return;
    }
    const bool is_self = draft->to == messaging->plan.self;
    if (messaging->plan.lossy) {
        struct messaging_frame *frame = (struct messaging_frame *)draft->bytes;
        frame->number = window_send(&peer->window, is_self ? NULL : draft->packed);
        frame->received = window_acknowledge(&peer->window);
    }
    messaging->begun++;
    if (is_self) {
        deque_push_back(&messaging->loopback, draft->packed);
        return;
    }
    transmit(messaging, draft->to, draft->bytes, draft->size);
    reliable_stream_start_ticking(messaging);
}

void reliable_stream_send(struct messaging *messaging, uint32_t to, struct messaging_frame frame,
                          struct messaging_body body)
{
    struct draft draft;
    reliable_stream_draft(messaging, &draft, to, &frame, body.size);
    if (body.size)
        memcpy(draft.body, body.bytes, body.size);
    reliable_stream_post(messaging, &draft);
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
    if (peer->lost || !messaging->plan.lossy)
        return !peer->lost;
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
