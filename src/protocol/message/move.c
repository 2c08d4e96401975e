/* Bulk moves on the regions of a call. Only a region's own process ever writes to it, so a deadline
 * can revoke it without waiting for anybody. On one host the destination reads the source's memory;
 * otherwise the mover asks for chunks, or sends them, within a window. */
#include "protocol/message/parts.h"

#include <string.h>
#include <sys/param.h>

enum { WINDOW_CHUNKS = 16 }; /* with one member */

static bool allows(uint64_t room, unsigned rights, bool writes, uint64_t offset, uint64_t size)
{
    return rights & (writes ? MESSAGING_WRITE : MESSAGING_READ) &&
           messaging_fits(offset, size, room);
}

static void undo(struct messaging *messaging, struct op *op)
{
    const struct move *move = (struct move *)op;
    if (move->asked < move->size)
        deque_remove(&messaging->peers[op->peer].moves, move);
}

static bool is_direct(const struct messaging *messaging, uint32_t member)
{
    return messaging->plan.hooks.read && !messaging->peers[member].indirect;
}

static void ask(struct messaging *messaging, uint32_t member)
{
    struct messaging_peer *peer = &messaging->peers[member];
    const size_t chunk = messaging->plan.chunk_bytes;
    while (peer->moves.count && peer->moving_bytes < WINDOW_CHUNKS * chunk) {
        struct move *move = deque_at(&peer->moves, 0);
        struct messaging_frame frame = {.kind = move->writes ? MESSAGING_PUSH : MESSAGING_PULL,
                                        .call = move->call,
                                        .move = move->op.id,
                                        .region = (uint16_t)move->region,
                                        .offset = move->offset + move->asked,
                                        .size = MIN(move->size - move->asked, chunk)};
        struct messaging_body body = {move->bytes + move->asked, move->writes ? frame.size : 0};
        if (move->writes && is_direct(messaging, member)) {
            frame.size = move->size;
            frame.at = (uintptr_t)move->bytes;
            frame.ticket_at = (uintptr_t)&move->op.ticket;
            body.size = 0;
        }
        move->asked += frame.size;
        peer->moving_bytes += frame.size;
        if (move->asked == move->size)
            deque_pop_front(&peer->moves);
        reliable_stream_send(messaging, member, frame, body);
    }
}

static enum messaging_status move_within(const struct messaging *messaging, const struct move *move)
{
    const struct call *call = call_find(messaging, move->call, messaging->plan.self);
    if (!call)
        return MESSAGING_REVOKED;
    struct messaging_region *region = &call->regions[move->region];
    char *theirs = (char *)region->bytes + move->offset;
    memmove(move->writes ? theirs : move->bytes, move->writes ? move->bytes : theirs, move->size);
    if (move->writes)
        region->moved = MAX(region->moved, move->offset + move->size);
    return MESSAGING_OK;
}

/* PENDING if it takes frames. */
static enum messaging_status move_at_once(struct messaging *messaging, const struct move *move,
                                          struct incoming_call *incoming_call)
{
    if (move->region >= incoming_call->count)
        return MESSAGING_INVALID;
    const struct messaging_descriptor *region = &incoming_call->regions[move->region];
    if (!allows(region->size, region->rights, move->writes, move->offset, move->size))
        return MESSAGING_INVALID;
    if (messaging_is_lost(messaging, incoming_call->from))
        return MESSAGING_GONE;
    if (incoming_call->revoked)
        return MESSAGING_REVOKED;
    if (!move->size)
        return MESSAGING_OK;
    if (incoming_call->from == messaging->plan.self)
        return move_within(messaging, move);
    if (region->inlined) {
        /* The copy follows the writes, so that it reads as the region would. */
        char *copy = (char *)incoming_call->regions + region->at + move->offset;
        memcpy(move->writes ? copy : move->bytes, move->writes ? move->bytes : copy, move->size);
        return move->writes ? MESSAGING_PENDING : MESSAGING_OK;
    }
    if (move->writes || !is_direct(messaging, incoming_call->from))
        return MESSAGING_PENDING;
    const struct messaging_source source = {region->at + move->offset, incoming_call->ticket_at,
                                            ~incoming_call->id};
    const enum messaging_status status = messaging->plan.hooks.read(
        messaging->plan.hooks.context, incoming_call->from, &source, move->bytes, move->size);
    messaging->peers[incoming_call->from].indirect = status == MESSAGING_REFUSED;
    return status == MESSAGING_REFUSED ? MESSAGING_PENDING : status;
}

void move_start(struct messaging *messaging, struct move *move, struct incoming_call *incoming_call,
                uint64_t deadline_ms)
{
    move->call = incoming_call->id;
    move->op.status = move_at_once(messaging, move, incoming_call);
    if (move->op.status != MESSAGING_PENDING) {
        if (move->op.then)
            move->op.then(messaging, move->op.owner);
        return;
    }
    op_start(messaging, &move->op, incoming_call->from, deadline_ms, undo);
    deque_push_back(&messaging->peers[incoming_call->from].moves, move);
    ask(messaging, incoming_call->from);
}

static enum messaging_status take_push(const struct messaging *messaging, uint32_t from,
                                       const struct messaging_frame *frame,
                                       struct messaging_body body, struct messaging_region *region)
{
    char *bytes = (char *)region->bytes + frame->offset;
    enum messaging_status status = MESSAGING_OK;
    if (body.size)
        memcpy(bytes, body.bytes, body.size);
    else
        status = messaging->plan.hooks.read(
            messaging->plan.hooks.context, from,
            &(struct messaging_source){frame->at, frame->ticket_at, ~frame->move}, bytes,
            frame->size);
    if (status == MESSAGING_OK)
        region->moved = MAX(region->moved, frame->offset + frame->size);
    return status;
}

bool move_serve(struct messaging *messaging, uint32_t from, const struct messaging_frame *frame,
                struct messaging_body body)
{
    const bool writes = frame->kind == MESSAGING_PUSH;
    const bool direct = writes && !body.size && messaging->plan.hooks.read;
    if (!frame->size || (!direct && (frame->size > messaging->plan.chunk_bytes ||
                                     body.size != (writes ? frame->size : 0))))
        return false;
    struct messaging_frame answer = *frame;
    answer.kind = MESSAGING_MOVED;
    answer.status = MESSAGING_REVOKED;
    struct messaging_body data = {0};
    const struct call *call = call_find(messaging, frame->call, from);
    if (call) {
        struct messaging_region *region =
            frame->region < call->count ? &call->regions[frame->region] : NULL;
        if (!region || !allows(region->size, region->rights, writes, frame->offset, frame->size))
            return false;
        answer.status =
            (int8_t)(writes ? take_push(messaging, from, frame, body, region) : MESSAGING_OK);
        if (!writes)
            data = (struct messaging_body){(char *)region->bytes + frame->offset, frame->size};
    }
    reliable_stream_send(messaging, from, answer, data);
    return true;
}

bool move_hear(struct messaging *messaging, uint32_t from, const struct messaging_frame *frame,
               struct messaging_body body)
{
    struct messaging_peer *peer = &messaging->peers[from];
    struct move *move = op_find(messaging, frame->move, from, undo);
    if (!frame->size || frame->size > peer->moving_bytes ||
        (move && frame->size > move->asked - move->done))
        return false;
    peer->moving_bytes -= frame->size;
    if (move && frame->status == MESSAGING_REFUSED && frame->at && move->asked == move->size) {
        peer->indirect = true;
        move->asked = move->done;
        deque_push_front(&peer->moves, move);
    } else if (move && frame->status != MESSAGING_OK) {
        op_cancel(messaging, &move->op, MESSAGING_REVOKED);
    } else if (move) {
        if (body.size != (move->writes ? 0 : frame->size))
            return false;
        if (body.size)
            memcpy(move->bytes + move->done, body.bytes, body.size);
        move->done += frame->size;
        if (move->done == move->size)
            op_end(messaging, &move->op, MESSAGING_OK);
    }
    ask(messaging, from);
    return true;
}
