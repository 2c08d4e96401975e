/* Send, receive and reply, the moves between them, and the thin forms that wait. */
#include "api/message/group.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MAX_PROCEDURE_BYTES = 256 << 20 };

bool group_check_address(const muster_group *group, struct muster_address address)
{
    return (address.member < muster_members(group) && address.port != POST_GROUP_PORT) ||
           fail(api_error(), "that address has not come from muster_find()");
}

bool group_copy_regions(const struct muster_region *regions, size_t count,
                        struct post_region *copies)
{
    if (count > POST_MAX_REGIONS)
        return fail(api_error(), "a message has at most %d regions", POST_MAX_REGIONS);
    for (size_t i = 0; i < count; i++) {
        if ((regions[i].size && !regions[i].bytes) || regions[i].size > PTRDIFF_MAX)
            return fail(api_error(), "region %zu has a size that its bytes cannot have", i);
        copies[i] = (struct post_region){regions[i].bytes, regions[i].size, regions[i].rights, 0};
    }
    return true;
}

enum muster_status muster_send(muster_group *group, struct muster_address to,
                               struct muster_region *regions, size_t count, uint32_t timeout_ms)
{
    struct post_region copies[POST_MAX_REGIONS];
    if (!group_check_address(group, to) || !group_copy_regions(regions, count, copies))
        return MUSTER_INVALID;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += regions[i].size;
    struct call call = {.to = {to.member, to.port}, .regions = copies, .count = count};
    call_begin(&group->team.post, &call, team_enter(&group->team, timeout_ms));
    const enum post_status status = team_finish(&group->team, &call.errand, bytes);
    team_leave(&group->team);
    for (size_t i = 0; i < count; i++)
        regions[i].moved = copies[i].moved;
    return group_report(status, "send to", to.member);
}

static enum post_status run_move(struct team *team, struct move move, struct letter *letter,
                                 uint64_t deadline_ms)
{
    move_start(&team->post, &move, letter, deadline_ms);
    return team_finish(team, &move.errand, move.size);
}

/* The first region with this right from index on, or else the count. */
static uint32_t next_with(const struct letter *letter, unsigned right, uint32_t index)
{
    while (index < letter->count && !(letter->regions[index].rights & right))
        index++;
    return index;
}

static enum post_status scatter(struct team *team, struct letter *letter,
                                struct muster_region *regions, size_t count, uint64_t deadline_ms)
{
    enum post_status status = POST_OK;
    uint32_t index = 0;
    for (size_t i = 0; i < count && status == POST_OK; i++) {
        index = next_with(letter, POST_READ, index);
        regions[i].moved = 0;
        if (index == letter->count)
            continue;
        regions[i].moved = MIN(regions[i].size, letter->regions[index].size);
        const struct move move = {
            .region = index++, .bytes = regions[i].bytes, .size = regions[i].moved};
        status = run_move(team, move, letter, deadline_ms);
    }
    return status;
}

/* A message whose sender gives up meanwhile is passed over. */
static enum post_status receive(struct team *team, uint32_t number, struct muster_region *regions,
                                size_t count, uint64_t deadline_ms, struct letter **letter)
{
    for (struct port *port; (port = port_get(&team->post, number));) {
        struct wish wish = {.port = port, .from = POST_ANYONE};
        wish_start(&team->post, &wish, deadline_ms);
        if (team_finish(team, &wish.errand, 0) != POST_OK)
            return wish.errand.status;
        const enum post_status status = scatter(team, wish.letter, regions, count, deadline_ms);
        if (status == POST_OK) {
            *letter = wish.letter;
            return POST_OK;
        }
        letter_reply(&team->post, wish.letter, POST_REFUSED, NULL);
        if (status == POST_TIMEOUT)
            return status;
    }
    return POST_GONE;
}

enum muster_status muster_receive(muster_port *port, struct muster_message *message,
                                  struct muster_region *regions, size_t count, uint32_t timeout_ms)
{
    struct post_region checked[POST_MAX_REGIONS];
    muster_group *group = message->group = port->group;
    message->letter = NULL;
    if (!group_copy_regions(regions, count, checked))
        return MUSTER_INVALID;
    struct letter *letter = NULL;
    const uint64_t deadline_ms = team_enter(&group->team, timeout_ms);
    const enum post_status status =
        receive(&group->team, port->port->number, regions, count, deadline_ms, &letter);
    team_leave(&group->team);
    if (!letter)
        return group_report(status, "receive", POST_ANYONE);
    message->letter = letter;
    message->from = letter->from;
    message->count = letter->count;
    for (size_t i = 0; i < letter->count; i++) {
        message->regions[i].size = letter->regions[i].size;
        message->regions[i].rights = letter->regions[i].rights;
    }
    return MUSTER_OK;
}

static enum muster_status move_bytes(const struct muster_message *message, size_t region,
                                     struct move move, uint32_t timeout_ms)
{
    if (!message->letter)
        return group_reject("the message has had its reply, which closed its regions");
    if (move.size && !move.bytes)
        return group_reject("a move needs its bytes");
    struct team *team = &message->group->team;
    move.region = (uint32_t)MIN(region, POST_MAX_REGIONS);
    const enum post_status status =
        run_move(team, move, message->letter, team_enter(team, timeout_ms));
    team_leave(team);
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
static enum post_status gather(struct team *team, struct letter *letter,
                               const struct muster_region *regions, size_t count,
                               struct post_region *answers, uint64_t deadline_ms)
{
    uint32_t index = 0;
    for (size_t i = 0; i < count; i++, index++) {
        index = next_with(letter, POST_WRITE, index);
        if (index == letter->count || regions[i].size > letter->regions[index].size ||
            (regions[i].size && !regions[i].bytes))
            return POST_INVALID;
        answers[index] = (struct post_region){.bytes = regions[i].bytes, .size = regions[i].size};
    }
    enum post_status status = POST_OK;
    size_t room = POST_INLINE_BYTES;
    for (index = 0; index < letter->count && status == POST_OK; index++) {
        struct post_region *answer = &answers[index];
        if (answer->size <= room) {
            room -= answer->size;
            continue;
        }
        const struct move move = {
            .writes = true, .region = index, .bytes = answer->bytes, .size = answer->size};
        status = run_move(team, move, letter, deadline_ms);
        answer->size = 0;
    }
    return status;
}

enum muster_status muster_reply(struct muster_message *message, const struct muster_region *regions,
                                size_t count, uint32_t timeout_ms)
{
    struct letter *letter = message->letter;
    if (!letter)
        return group_reject("the message has had its reply");
    message->letter = NULL;
    struct team *team = &message->group->team;
    struct post_region answers[POST_MAX_REGIONS];
    for (size_t i = 0; i < letter->count; i++)
        answers[i] = (struct post_region){0};
    enum post_status status =
        gather(team, letter, regions, count, answers, team_enter(team, timeout_ms));
    if (status == POST_OK)
        status = letter_reply(&team->post, letter, POST_OK, count ? answers : NULL);
    else
        letter_reply(&team->post, letter, POST_REFUSED, NULL);
    team_leave(team);
    return group_report(status, "reply to", message->from);
}

void muster_refuse(struct muster_message *message)
{
    if (!message->letter)
        return;
    struct team *team = &message->group->team;
    team_enter(team, 0);
    letter_reply(&team->post, message->letter, POST_REFUSED, NULL);
    team_leave(team);
    message->letter = NULL;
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
    struct team *team = &port->group->team;
    const uint64_t deadline_ms = team_enter(team, timeout_ms);
    struct wish wish = {
        .port = port->port, .from = POST_ANYONE, .pulls = true, .bytes = bytes, .size = *size};
    wish_start(&team->post, &wish, deadline_ms);
    const enum post_status status = team_finish(team, &wish.errand, 0);
    team_leave(team);
    *size = status == POST_OK ? wish.size : 0;
    return group_report(status, "take a message", POST_ANYONE);
}
