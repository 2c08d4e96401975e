/* Keeps an ordered stream to each other member, which outlives changes of route. protocol/window.h
 * keeps the order. This file adds the names by which each end notices that the other has restarted,
 * and asks for a direct link when a channel is busy. */
#include "core/overlay/parts.h"

#include "protocol/window.h"
#include "wire/proto.h"

#include <stdlib.h>

enum {
    SILENT_TICKS = 10,
    ACKNOWLEDGE_BYTES = 256 << 10,
    MAX_KEPT_BYTES = 64 << 20, /* a member that falls further behind is lost */
    MESSAGE_OVERHEAD_BYTES = 256,
    /* A channel that has carried this many is worth a link of its own. */
    BUSY_MESSAGES = 16,
    /* A member whose link only dropped is back by then. A later one loses its first messages. */
    MISSING_MS = 60000,
};

struct overlay_channel {
    uint64_t node;
    uint64_t mine, yours;
    struct window window;
    size_t kept_bytes;
    uint64_t carried;  /* messages either way, without the directory's */
    uint64_t prune_ms; /* 0 unless it was missing from the members, and has not been used since */
};

static size_t weight_of(const Wire__Message *message)
{
    return wire__message__get_packed_size(message) + MESSAGE_OVERHEAD_BYTES;
}

static void start_ticking(struct overlay *overlay)
{
    if (!overlay->next_tick_ms)
        overlay->next_tick_ms = overlay->outbox->now_ms + WINDOW_TICK_MS;
    outbox_is_due(overlay->outbox, overlay->next_tick_ms);
}

static struct overlay_channel *channel_to(struct overlay *overlay, uint64_t node)
{
    struct overlay_channel *channel = map_get(&overlay->channels, node);
    if (!channel) {
        channel = alloc_zeroed(1, sizeof *channel);
        *channel = (struct overlay_channel){.node = node, .mine = ++overlay->serial};
        map_put(&overlay->channels, node, channel);
    }
    channel->prune_ms = 0;
    return channel;
}

static void transmit(const struct overlay *overlay, struct overlay_channel *channel,
                     const Wire__Message *body, uint64_t number)
{
    Wire__ChannelHeader header = WIRE__CHANNEL_HEADER__INIT;
    header.mine = channel->mine;
    header.yours = channel->yours;
    header.number = number;
    header.received = window_acknowledge(&channel->window);
    Wire__Message message = *body;
    message.way = WIRE__MESSAGE__WAY__CHANNEL;
    message.from = overlay->outbox->node;
    message.to = channel->node;
    message.channel_header = &header;
    forward_message(overlay, &message);
}

static void send_receipt(const struct overlay *overlay, struct overlay_channel *channel,
                         Wire__Receipt__Kind kind, uint64_t round)
{
    Wire__Receipt receipt = WIRE__RECEIPT__INIT;
    receipt.kind = kind;
    receipt.sent = channel->window.sent;
    receipt.round = round;
    if (overlay->address && channel->carried >= BUSY_MESSAGES &&
        !map_get(&overlay->neighbours, channel->node))
        receipt.address = overlay->address;
    transmit(overlay, channel, OVERLAY_MESSAGE(RECEIPT, receipt, &receipt), 0);
}

/* So that each end hears where the other listens as soon as the channel is busy. The directory
 * says little to many, and would use up the links. */
static void introduce_if_busy(const struct overlay *overlay, struct overlay_channel *channel,
                              const Wire__Message *message)
{
    if (message->body_case != WIRE__MESSAGE__BODY_DIRECTORY && ++channel->carried == BUSY_MESSAGES)
        send_receipt(overlay, channel, WIRE__RECEIPT__KIND__ACKNOWLEDGE, 0);
}

void overlay_send(struct overlay *overlay, uint64_t member, Wire__Message *message)
{
    if (member == overlay->outbox->node) {
        outbox_send(overlay->outbox, member, message);
        return;
    }
    struct overlay_channel *channel = channel_to(overlay, member);
    start_ticking(overlay);
    if (channel->kept_bytes > MAX_KEPT_BYTES)
        return;
    channel->kept_bytes += weight_of(message);
    transmit(overlay, channel, message, window_send(&channel->window, proto_copy(message)));
    introduce_if_busy(overlay, channel, message);
}

void overlay_send_unreliably(struct overlay *overlay, uint64_t member, Wire__Message *message)
{
    if (member == overlay->outbox->node)
        outbox_send(overlay->outbox, member, message);
    else
        transmit(overlay, channel_to(overlay, member), message, 0);
}

void channel_lose(struct overlay *overlay, uint64_t node)
{
    channel_free(map_take(&overlay->channels, node));
}

void overlay_prune(struct overlay *overlay, const struct map *members)
{
    const uint64_t now_ms = overlay->outbox->now_ms;
    struct deque stale = {0};
    size_t cursor = 0;
    for (struct overlay_channel *channel; (channel = map_next(&overlay->channels, &cursor));) {
        if (channel->node == COORDINATOR_NODE || map_get(members, channel->node))
            channel->prune_ms = 0;
        else if (!channel->prune_ms)
            channel->prune_ms = now_ms + MISSING_MS;
        else if (channel->prune_ms <= now_ms)
            deque_push_back(&stale, channel);
    }
    for (const struct overlay_channel *channel; (channel = deque_pop_front(&stale));)
        channel_lose(overlay, channel->node);
    deque_free(&stale, NULL);
}

static void take_acknowledgement(struct overlay_channel *channel, uint64_t received)
{
    /* One that has overflowed has dropped messages, and stays full until the tick ends it. */
    const uint64_t released = channel->kept_bytes > MAX_KEPT_BYTES ? 0 : received;
    for (Wire__Message *message; (message = window_release(&channel->window, released));
         proto_free(message))
        channel->kept_bytes -= weight_of(message);
}

static void take_receipt(const struct overlay *overlay, struct overlay_channel *channel,
                         const Wire__Receipt *receipt)
{
    if (receipt->kind == WIRE__RECEIPT__KIND__PROBE) {
        send_receipt(overlay, channel,
                     window_has_gap(&channel->window, receipt->sent)
                         ? WIRE__RECEIPT__KIND__MISSING
                         : WIRE__RECEIPT__KIND__ACKNOWLEDGE,
                     receipt->round);
    } else if (receipt->kind == WIRE__RECEIPT__KIND__MISSING &&
               window_begin_round(&channel->window, receipt->round)) {
        for (size_t i = 0; i < channel->window.kept.count; i++)
            transmit(overlay, channel, deque_at(&channel->window.kept, i),
                     window_number_of(&channel->window, i));
    }
    if (receipt->address[0] && !map_get(&overlay->neighbours, channel->node))
        outbox_emit(overlay->outbox,
                    &(struct effect){EFFECT_DIAL,
                                     .dial = {.peer = channel->node, .address = receipt->address}});
}

static const Wire__Receipt *receipt_of(const Wire__Message *message)
{
    return message->body_case == WIRE__MESSAGE__BODY_OVERLAY &&
                   message->overlay->body_case == WIRE__OVERLAY__BODY_RECEIPT
               ? message->overlay->receipt
               : NULL;
}

/* NULL if the message belongs to a channel that has ended. */
static struct overlay_channel *recognise(struct overlay *overlay, const Wire__Message *message)
{
    const Wire__ChannelHeader *header = message->channel_header;
    const Wire__Receipt *receipt = receipt_of(message);
    const bool disowned = receipt && receipt->kind == WIRE__RECEIPT__KIND__UNKNOWN;
    const struct overlay_channel *known = map_get(&overlay->channels, message->from);
    if (known && (!header->yours || header->yours == known->mine) &&
        (disowned || (known->yours && known->yours != header->mine))) {
        channel_lose(overlay, message->from);
        known = NULL;
    }
    if (disowned)
        return NULL;
    if (header->yours ? known && header->yours == known->mine
                      : overlay->channels.count < OVERLAY_MAX_ROUTES)
        return channel_to(overlay, message->from);
    send_receipt(overlay,
                 &(struct overlay_channel){
                     .node = message->from, .mine = header->yours, .yours = header->mine},
                 WIRE__RECEIPT__KIND__UNKNOWN, 0);
    return NULL;
}

bool channel_receive(struct overlay *overlay, const Wire__Message *message)
{
    struct overlay_channel *channel = message->channel_header ? recognise(overlay, message) : NULL;
    if (!channel)
        return true;
    channel->yours = message->channel_header->mine;
    take_acknowledgement(channel, message->channel_header->received);
    if (receipt_of(message))
        take_receipt(overlay, channel, receipt_of(message));
    else if (!message->channel_header->number)
        return false; /* it is from overlay_send_unreliably() */
    if (!window_accept(&channel->window, message->channel_header->number, weight_of(message)))
        return true;
    if (channel->window.owed_bytes >= ACKNOWLEDGE_BYTES)
        send_receipt(overlay, channel, WIRE__RECEIPT__KIND__ACKNOWLEDGE, 0);
    introduce_if_busy(overlay, channel, message);
    return false;
}

void channel_advance(struct overlay *overlay)
{
    if (!overlay->next_tick_ms || !outbox_is_due(overlay->outbox, overlay->next_tick_ms))
        return;
    overlay->next_tick_ms = 0;
    uint64_t *lost = alloc_zeroed(overlay->channels.count, sizeof *lost);
    size_t lost_count = 0, cursor = 0;
    for (struct overlay_channel *channel; (channel = map_next(&overlay->channels, &cursor));) {
        const enum window_action action = window_tick(&channel->window, false, SILENT_TICKS);
        if (action == WINDOW_GIVE_UP || channel->kept_bytes > MAX_KEPT_BYTES) {
            lost[lost_count++] = channel->node;
        } else if (action == WINDOW_PROBE) {
            send_receipt(overlay, channel, WIRE__RECEIPT__KIND__PROBE, channel->window.round);
            start_ticking(overlay);
        }
    }
    for (size_t i = 0; i < lost_count; i++)
        channel_lose(overlay, lost[i]);
    free(lost);
}

void channel_free(void *pointer)
{
    struct overlay_channel *channel = pointer;
    if (channel)
        deque_free(&channel->window.kept, proto_free);
    free(channel);
}
