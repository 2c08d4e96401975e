/* Receives calls. It keeps the names of ports, the incoming calls that wait at each, and the
 * receives that take them. */
#include "protocol/message/parts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_INCOMING_CALLS = MESSAGING_MAX_PORTS * MESSAGING_WINDOW, /* from one member */
    SMALL_BODY_BYTES = 256,
};

struct name {
    uint32_t port;
    char text[];
};

static void announce(struct messaging *messaging, enum messaging_kind kind, uint32_t port,
                     const char *name)
{
    for (uint32_t member = 0; member < messaging->plan.members; member++)
        reliable_stream_send(messaging, member,
                             (struct messaging_frame){.kind = (uint8_t)kind, .port = port},
                             (struct messaging_body){name, strlen(name)});
}

bool port_hear_name(struct messaging *messaging, uint32_t from, const struct messaging_frame *frame,
                    struct messaging_body body)
{
    struct deque *names = &messaging->peers[from].names;
    messaging->news++;
    if (frame->kind == MESSAGING_OPEN) {
        if (names->count >= MESSAGING_MAX_PORTS || body.size > MESSAGING_MAX_NAME_BYTES)
            return false;
        struct name *name = alloc_zeroed(1, sizeof *name + body.size + 1);
        name->port = frame->port;
        memcpy(name->text, body.bytes, body.size);
        deque_push_back(names, name);
        return true;
    }
    for (size_t i = 0; i < names->count; i++) {
        struct name *name = deque_at(names, i);
        if (name->port == frame->port) {
            deque_remove(names, name);
            free(name);
            return true;
        }
    }
    return false;
}

size_t port_find(const struct messaging *messaging, const char *name,
                 struct messaging_address *found, size_t room)
{
    size_t count = 0;
    for (uint32_t member = 0; member < messaging->plan.members; member++) {
        const struct deque *names = &messaging->peers[member].names;
        for (size_t i = 0; i < names->count && count < room; i++) {
            const struct name *known = deque_at(names, i);
            if (strcmp(known->text, name) == 0)
                found[count++] = (struct messaging_address){member, known->port};
        }
    }
    return count;
}

struct port *port_open(struct messaging *messaging, const char *name)
{
    if (messaging->ports.count > MESSAGING_MAX_PORTS || messaging->last_port == UINT32_MAX)
        return NULL;
    struct port *port = alloc_zeroed(1, sizeof *port);
    port->number = ++messaging->last_port;
    map_put(&messaging->ports, port->number, port);
    announce(messaging, MESSAGING_OPEN, port->number, name);
    return port;
}

struct port *port_get(const struct messaging *messaging, uint32_t number)
{
    return map_get(&messaging->ports, number);
}

void port_free(void *pointer)
{
    struct port *port = pointer;
    deque_free(&port->incoming_calls, NULL);
    deque_free(&port->receive_ops, NULL);
    free(port);
}

void port_close(struct messaging *messaging, struct port *port)
{
    while (port->receive_ops.count)
        op_cancel(messaging, deque_at(&port->receive_ops, 0), MESSAGING_GONE);
    while (port->incoming_calls.count)
        incoming_call_reply(messaging, deque_pop_front(&port->incoming_calls), MESSAGING_GONE,
                            NULL);
    announce(messaging, MESSAGING_CLOSE, port->number, "");
    port_free(map_take(&messaging->ports, port->number));
}

enum messaging_status incoming_call_reply(struct messaging *messaging,
                                          struct incoming_call *incoming_call,
                                          enum messaging_status status,
                                          const struct messaging_region *answers)
{
    const size_t count = answers && !incoming_call->revoked ? incoming_call->count : 0;
    size_t size = count * sizeof(uint32_t);
    for (size_t i = 0; i < count; i++)
        size += answers[i].size;
    struct draft draft;
    reliable_stream_draft(messaging, &draft, incoming_call->from,
                          &(struct messaging_frame){.kind = MESSAGING_REPLY,
                                                    .call = incoming_call->id,
                                                    .port = incoming_call->port,
                                                    .status = (int8_t)status},
                          size);
    char *end = draft.body;
    for (size_t i = 0; i < count; i++) {
        end = mempcpy(end, &(uint32_t){(uint32_t)answers[i].size}, sizeof(uint32_t));
        if (answers[i].size)
            end = mempcpy(end, answers[i].bytes, answers[i].size);
    }
    reliable_stream_post(messaging, &draft);
    const enum messaging_status outcome = messaging_is_lost(messaging, incoming_call->from)
                                              ? MESSAGING_GONE
                                          : incoming_call->revoked ? MESSAGING_REVOKED
                                                                   : MESSAGING_OK;
    map_take(&messaging->peers[incoming_call->from].incoming_calls, incoming_call->id);
    if (incoming_call->small && !messaging->spare_call)
        messaging->spare_call = incoming_call;
    else
        free(incoming_call);
    return outcome;
}

static void dequeue(struct port *port, struct incoming_call *incoming_call)
{
    deque_remove(&port->incoming_calls, incoming_call);
    incoming_call->queued = false;
    atomic_store_explicit(&port->waiting, port->incoming_calls.count, memory_order_relaxed);
}

void port_revoke(struct messaging *messaging, struct incoming_call *incoming_call)
{
    if (!incoming_call)
        return;
    incoming_call->revoked = true;
    if (!incoming_call->queued)
        return;
    dequeue(map_get(&messaging->ports, incoming_call->port), incoming_call);
    incoming_call_reply(messaging, incoming_call, MESSAGING_REVOKED, NULL);
}

static void on_pulled(struct messaging *messaging, void *owner)
{
    struct receive_op *receive_op = owner;
    const enum messaging_status status = receive_op->move.op.status;
    incoming_call_reply(
        messaging, receive_op->incoming_call,
        status == MESSAGING_OK || status == MESSAGING_INVALID ? status : MESSAGING_REFUSED, NULL);
    receive_op->incoming_call = NULL;
    op_end(messaging, &receive_op->op, status);
}

static void grant(struct messaging *messaging, struct receive_op *receive_op,
                  struct incoming_call *incoming_call)
{
    receive_op->incoming_call = incoming_call;
    if (!receive_op->pulls) {
        op_end(messaging, &receive_op->op, MESSAGING_OK);
        return;
    }
    const size_t room = receive_op->size;
    receive_op->from = incoming_call->from;
    receive_op->empty = !incoming_call->count;
    receive_op->size = receive_op->empty ? 0 : incoming_call->regions[0].size;
    receive_op->move = (struct move){.op = {.then = on_pulled, .owner = receive_op},
                                     .bytes = receive_op->bytes,
                                     .size = receive_op->size};
    if (receive_op->empty || receive_op->size > room) {
        receive_op->move.op.status = receive_op->empty ? MESSAGING_OK : MESSAGING_INVALID;
        on_pulled(messaging, receive_op);
    } else {
        move_start(messaging, &receive_op->move, incoming_call, MESSAGING_NEVER);
    }
}

static void undo(struct messaging *messaging, struct op *op)
{
    struct receive_op *receive_op = (struct receive_op *)op;
    if (!receive_op->incoming_call) {
        deque_remove(&receive_op->port->receive_ops, receive_op);
        return;
    }
    receive_op->move.op.then = NULL;
    op_cancel(messaging, &receive_op->move.op, MESSAGING_REVOKED);
    incoming_call_reply(messaging, receive_op->incoming_call, MESSAGING_REFUSED, NULL);
    receive_op->incoming_call = NULL;
}

static bool suits(const struct receive_op *receive_op, const struct incoming_call *incoming_call)
{
    return receive_op->from == MESSAGING_ANYONE || receive_op->from == incoming_call->from;
}

void receive_op_start(struct messaging *messaging, struct receive_op *receive_op,
                      uint64_t deadline_ms)
{
    op_start(messaging, &receive_op->op, receive_op->from, deadline_ms, undo);
    for (size_t i = 0; i < receive_op->port->incoming_calls.count; i++) {
        struct incoming_call *incoming_call = deque_at(&receive_op->port->incoming_calls, i);
        if (suits(receive_op, incoming_call)) {
            dequeue(receive_op->port, incoming_call);
            grant(messaging, receive_op, incoming_call);
            return;
        }
    }
    if (receive_op->from != MESSAGING_ANYONE && messaging_is_lost(messaging, receive_op->from))
        op_end(messaging, &receive_op->op, MESSAGING_GONE);
    else
        deque_push_back(&receive_op->port->receive_ops, receive_op);
}

static void deliver(struct messaging *messaging, struct port *port,
                    struct incoming_call *incoming_call)
{
    for (size_t i = 0; i < port->receive_ops.count; i++) {
        struct receive_op *receive_op = deque_at(&port->receive_ops, i);
        if (suits(receive_op, incoming_call)) {
            deque_remove(&port->receive_ops, receive_op);
            grant(messaging, receive_op, incoming_call);
            return;
        }
    }
    incoming_call->queued = true;
    deque_push_back(&port->incoming_calls, incoming_call);
    atomic_store_explicit(&port->waiting, port->incoming_calls.count, memory_order_relaxed);
}

bool port_hear_call(struct messaging *messaging, uint32_t from, const struct messaging_frame *frame,
                    struct messaging_body body)
{
    struct map *incoming_calls = &messaging->peers[from].incoming_calls;
    const size_t head = frame->region * sizeof(struct messaging_descriptor);
    if (frame->region > MESSAGING_MAX_REGIONS || body.size < head ||
        body.size - head > MESSAGING_INLINE_BYTES || incoming_calls->count >= MAX_INCOMING_CALLS ||
        map_get(incoming_calls, frame->call))
        return false;
    const bool small = body.size <= SMALL_BODY_BYTES;
    struct incoming_call *incoming_call = small ? messaging->spare_call : NULL;
    if (incoming_call)
        messaging->spare_call = NULL;
    else
        incoming_call =
            alloc_resize(NULL, sizeof *incoming_call + MAX(body.size, SMALL_BODY_BYTES), 1);
    *incoming_call = (struct incoming_call){
        from, frame->port, frame->call, frame->ticket_at, .small = small, .count = frame->region};
    memcpy(incoming_call->regions, body.bytes, body.size);
    map_put(incoming_calls, incoming_call->id, incoming_call);
    for (size_t i = 0; i < incoming_call->count; i++)
        if (incoming_call->regions[i].inlined &&
            !messaging_fits(incoming_call->regions[i].at, incoming_call->regions[i].size,
                            body.size))
            return false;
    struct port *port = map_get(&messaging->ports, frame->port);
    if (port)
        deliver(messaging, port, incoming_call);
    else
        incoming_call_reply(messaging, incoming_call, MESSAGING_GONE, NULL);
    return true;
}
