/* Implements the library's send, receive and reply, the moves between them, and the simple forms
 * of these that wait. */
#include "api/message/group.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_PROCEDURE_BYTES = 256 << 20 };

bool group_check_address(const muster_group *group, struct muster_address address)
{
    return (address.member < muster_members(group) && address.port != MESSAGING_GROUP_PORT) ||
           fail(api_error(), "that address has not come from muster_find()");
}

bool group_copy_regions(const struct muster_region *regions, size_t count,
                        struct messaging_region *copies)
{
    if (count > MESSAGING_MAX_REGIONS)
        return fail(api_error(), "a message has at most %d regions", MESSAGING_MAX_REGIONS);
    for (size_t i = 0; i < count; i++) {
        if ((regions[i].size && !regions[i].bytes) || regions[i].size > MESSAGING_MAX_REGION_BYTES)
            return fail(api_error(), "region %zu has a size that its bytes cannot have", i);
        copies[i] =
            (struct messaging_region){regions[i].bytes, regions[i].size, regions[i].rights, 0};
    }
    return true;
}

enum muster_status muster_send(muster_group *group, struct muster_address to,
                               struct muster_region *regions, size_t count, uint32_t timeout_ms)
{
    struct messaging_region copies[MESSAGING_MAX_REGIONS];
    if (!group_check_address(group, to) || !group_copy_regions(regions, count, copies))
        return MUSTER_INVALID;
    struct member_threads *member_threads = &group->member_threads;
    struct call call = {.to = {to.member, to.port}, .regions = copies, .count = (uint32_t)count};
    member_threads_lock(member_threads);
    call_begin(&member_threads->messaging, &call, MESSAGING_NEVER);
    op_limit(&member_threads->messaging, &call.op,
             member_threads_deadline(member_threads, timeout_ms));
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += regions[i].size;
    const enum messaging_status status = member_threads_finish(member_threads, &call.op, bytes);
    member_threads_leave(member_threads);
    for (size_t i = 0; i < count; i++)
        regions[i].moved = copies[i].moved;
    return group_report(status, "send to", to.member);
}

static enum messaging_status run_move(struct member_threads *member_threads, struct move move,
                                      struct incoming_call *incoming_call, uint64_t deadline_ms)
{
    move_start(&member_threads->messaging, &move, incoming_call, deadline_ms);
    return member_threads_finish(member_threads, &move.op, move.size);
}

/* The first region with this right from index on, or else the count. */
static uint32_t next_with(const struct incoming_call *incoming_call, unsigned right, uint32_t index)
{
    while (index < incoming_call->count && !(incoming_call->regions[index].rights & right))
        index++;
    return index;
}

static enum messaging_status scatter(struct member_threads *member_threads,
                                     struct incoming_call *incoming_call,
                                     struct muster_region *regions, size_t count,
                                     uint64_t deadline_ms)
{
    enum messaging_status status = MESSAGING_OK;
    uint32_t index = 0;
    for (size_t i = 0; i < count && status == MESSAGING_OK; i++) {
        index = next_with(incoming_call, MESSAGING_READ, index);
        regions[i].moved = 0;
        if (index == incoming_call->count)
            continue;
        regions[i].moved = MIN(regions[i].size, incoming_call->regions[index].size);
        const void *bytes = incoming_call_bytes(&member_threads->messaging, incoming_call, index);
        if (bytes && regions[i].moved)
            memcpy(regions[i].bytes, bytes, regions[i].moved);
        else
            status = run_move(
                member_threads,
                (struct move){.region = index, .bytes = regions[i].bytes, .size = regions[i].moved},
                incoming_call, deadline_ms);
        index++;
    }
    return status;
}

/* A message whose sender gives up meanwhile is passed over. */
static enum messaging_status receive(struct member_threads *member_threads, uint32_t number,
                                     struct muster_region *regions, size_t count,
                                     uint64_t deadline_ms, struct incoming_call **incoming_call)
{
    for (struct port *port; (port = port_get(&member_threads->messaging, number));) {
        struct receive_op receive_op = {.port = port, .from = MESSAGING_ANYONE};
        receive_op_start(&member_threads->messaging, &receive_op, deadline_ms);
        if (member_threads_finish(member_threads, &receive_op.op, 0) != MESSAGING_OK)
            return receive_op.op.status;
        const enum messaging_status status =
            scatter(member_threads, receive_op.incoming_call, regions, count, deadline_ms);
        if (status == MESSAGING_OK) {
            *incoming_call = receive_op.incoming_call;
            return MESSAGING_OK;
        }
        incoming_call_reply(&member_threads->messaging, receive_op.incoming_call, MESSAGING_REFUSED,
                            NULL);
        if (status == MESSAGING_TIMEOUT)
            return status;
    }
    return MESSAGING_GONE;
}

enum muster_status muster_receive(muster_port *port, struct muster_message *message,
                                  struct muster_region *regions, size_t count, uint32_t timeout_ms)
{
    struct messaging_region checked[MESSAGING_MAX_REGIONS];
    muster_group *group = message->group = port->group;
    message->incoming_call = NULL;
    if (!group_copy_regions(regions, count, checked))
        return MUSTER_INVALID;
    struct incoming_call *incoming_call = NULL;
    const uint64_t deadline_ms = member_threads_enter(&group->member_threads, timeout_ms);
    const enum messaging_status status = receive(&group->member_threads, port->port->number,
                                                 regions, count, deadline_ms, &incoming_call);
    member_threads_leave(&group->member_threads);
    if (!incoming_call)
        return group_report(status, "receive", MESSAGING_ANYONE);
    message->incoming_call = incoming_call;
    message->from = incoming_call->from;
    message->count = incoming_call->count;
    for (size_t i = 0; i < incoming_call->count; i++) {
        message->regions[i].size = incoming_call->regions[i].size;
        message->regions[i].rights = incoming_call->regions[i].rights;
    }
    return MUSTER_OK;
}

static enum muster_status move_bytes(const struct muster_message *message, size_t region,
                                     struct move move, uint32_t timeout_ms)
{
    if (!message->incoming_call)
        return group_reject("the message has had its reply, which closed its regions");
    if (move.size && !move.bytes)
        return group_reject("a move needs its bytes");
    struct member_threads *member_threads = &message->group->member_threads;
    move.region = (uint32_t)MIN(region, MESSAGING_MAX_REGIONS);
    const enum messaging_status status = run_move(member_threads, move, message->incoming_call,
                                                  member_threads_enter(member_threads, timeout_ms));
    member_threads_leave(member_threads);
    return group_report(status, move.writes ? "move to" : "move from", message->from);
}

enum muster_status muster_movefrom(struct muster_message *message, size_t region, size_t offset,
                                   void *bytes, size_t size, uint32_t timeout_ms)
{
    return move_bytes(message, region,
                      (struct move){.offset = offset, .bytes = bytes, .size = size}, timeout_ms);
}

enum muster_status muster_moveto(struct muster_message *message, size_t region, size_t offset,
                                 const void *bytes, size_t size, uint32_t timeout_ms)
{
    return move_bytes(
        message, region,
        (struct move){.writes = true, .offset = offset, .bytes = (char *)bytes, .size = size},
        timeout_ms);
}

/* Moves the large regions, and leaves the small ones in answers. Nothing moves unless all fit. */
static enum messaging_status gather(struct member_threads *member_threads,
                                    struct incoming_call *incoming_call,
                                    const struct muster_region *regions, size_t count,
                                    struct messaging_region *answers, uint32_t timeout_ms)
{
    uint32_t index = 0;
    for (size_t i = 0; i < count; i++, index++) {
        index = next_with(incoming_call, MESSAGING_WRITE, index);
        if (index == incoming_call->count || regions[i].size > incoming_call->regions[index].size ||
            (regions[i].size && !regions[i].bytes))
            return MESSAGING_INVALID;
        answers[index] =
            (struct messaging_region){.bytes = regions[i].bytes, .size = regions[i].size};
    }
    enum messaging_status status = MESSAGING_OK;
    size_t room = MESSAGING_INLINE_BYTES;
    uint64_t deadline_ms = 0;
    for (index = 0; index < incoming_call->count && status == MESSAGING_OK; index++) {
        struct messaging_region *answer = &answers[index];
        if (answer->size <= room) {
            room -= answer->size;
            continue;
        }
        if (!deadline_ms)
            deadline_ms = member_threads_deadline(member_threads, timeout_ms);
        const struct move move = {
            .writes = true, .region = index, .bytes = answer->bytes, .size = answer->size};
        status = run_move(member_threads, move, incoming_call, deadline_ms);
        answer->size = 0;
    }
    return status;
}

enum muster_status muster_reply(struct muster_message *message, const struct muster_region *regions,
                                size_t count, uint32_t timeout_ms)
{
    struct incoming_call *incoming_call = message->incoming_call;
    if (!incoming_call)
        return group_reject("the message has had its reply");
    message->incoming_call = NULL;
    struct member_threads *member_threads = &message->group->member_threads;
    struct messaging_region answers[MESSAGING_MAX_REGIONS];
    for (size_t i = 0; i < incoming_call->count; i++)
        answers[i] = (struct messaging_region){0};
    member_threads_lock(member_threads);
    enum messaging_status status =
        gather(member_threads, incoming_call, regions, count, answers, timeout_ms);
    if (status == MESSAGING_OK)
        status = incoming_call_reply(&member_threads->messaging, incoming_call, MESSAGING_OK,
                                     count ? answers : NULL);
    else
        incoming_call_reply(&member_threads->messaging, incoming_call, MESSAGING_REFUSED, NULL);
    member_threads_leave(member_threads);
    return group_report(status, "reply to", message->from);
}

void muster_refuse(struct muster_message *message)
{
    if (!message->incoming_call)
        return;
    struct member_threads *member_threads = &message->group->member_threads;
    member_threads_enter(member_threads, 0);
    incoming_call_reply(&member_threads->messaging, message->incoming_call, MESSAGING_REFUSED,
                        NULL);
    member_threads_leave(member_threads);
    message->incoming_call = NULL;
}

enum muster_status muster_call(muster_group *group, struct muster_address to, const void *question,
                               size_t size, void *answer, size_t *answer_size, uint32_t timeout_ms)
{
    struct muster_region regions[] = {{(void *)question, size, MUSTER_READ, 0},
                                      {answer, *answer_size, MUSTER_WRITE, 0}};
    const enum muster_status status = muster_send(group, to, regions, 2, timeout_ms);
    *answer_size = status == MUSTER_OK ? regions[1].moved : 0;
    return status;
}

enum muster_status muster_serve(muster_port *port, muster_procedure *procedure, void *context,
                                uint32_t timeout_ms)
{
    struct muster_message message = {0};
    enum muster_status status = muster_receive(port, &message, NULL, 0, timeout_ms);
    if (status != MUSTER_OK)
        return status;
    if (message.count != 2 || message.regions[0].size > MAX_PROCEDURE_BYTES ||
        message.regions[1].size > MAX_PROCEDURE_BYTES) {
        muster_refuse(&message);
        return group_reject("a call has a question and room for an answer, of up to %d MiB each",
                            MAX_PROCEDURE_BYTES >> 20);
    }
    const size_t size = message.regions[0].size;
    void *question = alloc_zeroed(1, size);
    struct muster_region answer = {alloc_zeroed(1, message.regions[1].size),
                                   message.regions[1].size, 0, 0};
    status = muster_movefrom(&message, 0, 0, question, size, timeout_ms);
    if (status == MUSTER_OK && procedure(context, question, size, answer.bytes, &answer.size) == 0)
        status = muster_reply(&message, &answer, 1, timeout_ms);
    muster_refuse(&message);
    free(answer.bytes);
    free(question);
    return status;
}

enum muster_status muster_give(muster_group *group, struct muster_address to, const void *bytes,
                               size_t size, uint32_t timeout_ms)
{
    return muster_send(group, to, &(struct muster_region){(void *)bytes, size, MUSTER_READ, 0}, 1,
                       timeout_ms);
}

enum muster_status muster_take(muster_port *port, void *bytes, size_t *size, uint32_t timeout_ms)
{
    if (*size && !bytes)
        return group_reject("muster_take() needs room for the bytes");
    struct member_threads *member_threads = &port->group->member_threads;
    const uint64_t deadline_ms = member_threads_enter(member_threads, timeout_ms);
    struct receive_op receive_op = {
        .port = port->port, .from = MESSAGING_ANYONE, .pulls = true, .bytes = bytes, .size = *size};
    receive_op_start(&member_threads->messaging, &receive_op, deadline_ms);
    const enum messaging_status status = member_threads_finish(member_threads, &receive_op.op, 0);
    member_threads_leave(member_threads);
    *size = status == MESSAGING_OK ? receive_op.size : 0;
    return group_report(status, "take a message", MESSAGING_ANYONE);
}
