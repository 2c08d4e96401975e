/* Bulk moves on the regions of a call. Only a region's own process ever writes to it, so a deadline
 * can revoke it without waiting for anybody. On one host the destination reads the source's memory;
 * otherwise the mover asks for chunks, or sends them, within a window. */
#include "protocol/message/parts.h"

#include <string.h>
#include <sys/param.h>

enum { WINDOW_CHUNKS = 16 }; /* with one member */

static bool allows(uint64_t room, unsigned rights, bool writes, uint64_t offset, uint64_t size)
{
    return rights & (writes ? POST_WRITE : POST_READ) && post_fits(offset, size, room);
}

static void undo(struct post *post, struct errand *errand)
{
    const struct move *move = (struct move *)errand;
    if (move->asked < move->size)
        deque_remove(&post->peers[errand->peer].moves, move);
}

static bool is_direct(const struct post *post, uint32_t member)
{
    return post->plan.hooks.read && !post->peers[member].indirect;
}

static void ask(struct post *post, uint32_t member)
{
    struct post_peer *peer = &post->peers[member];
    const size_t chunk = post->plan.chunk_bytes;
    while (peer->moves.count && peer->moving_bytes < WINDOW_CHUNKS * chunk) {
        struct move *move = deque_at(&peer->moves, 0);
        struct post_frame frame = {.kind = move->writes ? POST_PUSH : POST_PULL,
                                   .call = move->call,
                                   .move = move->errand.id,
                                   .region = (uint16_t)move->region,
                                   .offset = move->offset + move->asked,
                                   .size = MIN(move->size - move->asked, chunk)};
        struct post_body body = {move->bytes + move->asked, move->writes ? frame.size : 0};
        if (move->writes && is_direct(post, member)) {
            frame.size = move->size;
            frame.at = (uintptr_t)move->bytes;
            frame.ticket_at = (uintptr_t)&move->errand.ticket;
            body.size = 0;
        }
        move->asked += frame.size;
        peer->moving_bytes += frame.size;
        if (move->asked == move->size)
            deque_pop_front(&peer->moves);
        line_send(post, member, frame, body);
    }
}

static enum post_status move_within(const struct post *post, const struct move *move)
{
    const struct call *call = call_find(post, move->call, post->plan.self);
    if (!call)
        return POST_REVOKED;
    struct post_region *region = &call->regions[move->region];
    char *theirs = (char *)region->bytes + move->offset;
    memmove(move->writes ? theirs : move->bytes, move->writes ? move->bytes : theirs, move->size);
    if (move->writes)
        region->moved = MAX(region->moved, move->offset + move->size);
    return POST_OK;
}

/* PENDING if it takes frames. */
static enum post_status move_at_once(struct post *post, const struct move *move,
                                     struct letter *letter)
{
    if (move->region >= letter->count)
        return POST_INVALID;
    const struct post_descriptor *region = &letter->regions[move->region];
    if (!allows(region->size, region->rights, move->writes, move->offset, move->size))
        return POST_INVALID;
    if (post_is_lost(post, letter->from))
        return POST_GONE;
    if (letter->revoked)
        return POST_REVOKED;
    if (!move->size)
        return POST_OK;
    if (letter->from == post->plan.self)
        return move_within(post, move);
    if (region->inlined) {
        /* The copy follows the writes, so that it reads as the region would. */
        char *copy = (char *)letter->regions + region->at + move->offset;
        memcpy(move->writes ? copy : move->bytes, move->writes ? move->bytes : copy, move->size);
        return move->writes ? POST_PENDING : POST_OK;
    }
    if (move->writes || !is_direct(post, letter->from))
        return POST_PENDING;
    const struct post_source source = {region->at + move->offset, letter->ticket_at, ~letter->id};
    const enum post_status status = post->plan.hooks.read(post->plan.hooks.context, letter->from,
                                                          &source, move->bytes, move->size);
    post->peers[letter->from].indirect = status == POST_REFUSED;
    return status == POST_REFUSED ? POST_PENDING : status;
}

void move_start(struct post *post, struct move *move, struct letter *letter, uint64_t deadline_ms)
{
    move->call = letter->id;
    move->errand.status = move_at_once(post, move, letter);
    if (move->errand.status != POST_PENDING) {
        if (move->errand.then)
            move->errand.then(post, move->errand.owner);
        return;
    }
    errand_start(post, &move->errand, letter->from, deadline_ms, undo);
    deque_push_back(&post->peers[letter->from].moves, move);
    ask(post, letter->from);
}

static enum post_status take_push(const struct post *post, uint32_t from,
                                  const struct post_frame *frame, struct post_body body,
                                  struct post_region *region)
{
    char *bytes = (char *)region->bytes + frame->offset;
    enum post_status status = POST_OK;
    if (body.size)
        memcpy(bytes, body.bytes, body.size);
    else
        status = post->plan.hooks.read(
            post->plan.hooks.context, from,
            &(struct post_source){frame->at, frame->ticket_at, ~frame->move}, bytes, frame->size);
    if (status == POST_OK)
        region->moved = MAX(region->moved, frame->offset + frame->size);
    return status;
}

bool move_serve(struct post *post, uint32_t from, const struct post_frame *frame,
                struct post_body body)
{
    const bool writes = frame->kind == POST_PUSH;
    const bool direct = writes && !body.size && post->plan.hooks.read;
    if (!frame->size || (!direct && (frame->size > post->plan.chunk_bytes ||
                                     body.size != (writes ? frame->size : 0))))
        return false;
    struct post_frame answer = *frame;
    answer.kind = POST_MOVED;
    answer.status = POST_REVOKED;
    struct post_body data = {0};
    const struct call *call = call_find(post, frame->call, from);
    if (call) {
        struct post_region *region =
            frame->region < call->count ? &call->regions[frame->region] : NULL;
        if (!region || !allows(region->size, region->rights, writes, frame->offset, frame->size))
            return false;
        answer.status = (int8_t)(writes ? take_push(post, from, frame, body, region) : POST_OK);
        if (!writes)
            data = (struct post_body){(char *)region->bytes + frame->offset, frame->size};
    }
    line_send(post, from, answer, data);
    return true;
}

bool move_hear(struct post *post, uint32_t from, const struct post_frame *frame,
               struct post_body body)
{
    struct post_peer *peer = &post->peers[from];
    struct move *move = errand_find(post, frame->move, from, undo);
    if (!frame->size || frame->size > peer->moving_bytes ||
        (move && frame->size > move->asked - move->done))
        return false;
    peer->moving_bytes -= frame->size;
    if (move && frame->status == POST_REFUSED && frame->at && move->asked == move->size) {
        peer->indirect = true;
        move->asked = move->done;
        deque_push_front(&peer->moves, move);
    } else if (move && frame->status != POST_OK) {
        errand_cancel(post, &move->errand, POST_REVOKED);
    } else if (move) {
        if (body.size != (move->writes ? 0 : frame->size))
            return false;
        if (body.size)
            memcpy(move->bytes + move->done, body.bytes, body.size);
        move->done += frame->size;
        if (move->done == move->size)
            errand_end(post, &move->errand, POST_OK);
    }
    ask(post, from);
    return true;
}
