/* Collectives, as messages to each member's nameless port. Broadcast floods a binary tree, and a
 * reduction is an echo on one. A member that lacks its part passes on a message with no region, so
 * a failure travels as a result would, and nobody waits for the deadline. */
#include "api/message/group.h"

#include <muster/search.h>
#include <stdlib.h>

/* One member's share of a collective. */
struct collective_part {
    muster_group *group;
    uint64_t deadline_ms;
    size_t size;
    enum messaging_status status; /* the first failure */
};

/* What passes between this member and another. */
struct swap {
    uint32_t member;
    bool gives, takes;
    const void *out;
    void *in;
    enum messaging_status status;

    struct messaging_region region;
    struct call call;
    struct receive_op receive_op;
};

static void start_swap(const struct collective_part *part, struct swap *swap)
{
    struct messaging *messaging = &part->group->member_threads.messaging;
    swap->region = (struct messaging_region){(void *)swap->out, part->size, MESSAGING_READ, 0};
    swap->call = (struct call){.to = {swap->member, MESSAGING_GROUP_PORT},
                               .regions = &swap->region,
                               .count = part->status == MESSAGING_OK};
    swap->receive_op = (struct receive_op){.port = port_get(messaging, MESSAGING_GROUP_PORT),
                                           .from = swap->member,
                                           .pulls = true,
                                           .bytes = swap->in,
                                           .size = part->size};
    if (swap->takes)
        receive_op_start(messaging, &swap->receive_op, part->deadline_ms);
    if (swap->gives)
        call_begin(messaging, &swap->call, part->deadline_ms);
}

/* That a dead member misses what it was given spoils nobody's result. */
static void finish_swap(const struct collective_part *part, struct swap *swap)
{
    struct member_threads *member_threads = &part->group->member_threads;
    const enum messaging_status given =
        member_threads_finish(member_threads, &swap->call.op, part->size);
    swap->status = member_threads_finish(member_threads, &swap->receive_op.op, part->size);
    if (swap->status == MESSAGING_REVOKED || swap->receive_op.empty)
        swap->status = MESSAGING_GONE;
    else if (swap->status == MESSAGING_OK && swap->receive_op.size != part->size)
        swap->status = MESSAGING_INVALID;
    else if (swap->status == MESSAGING_OK && given != MESSAGING_GONE)
        swap->status = given;
    part->group->out_of_step |= given == MESSAGING_TIMEOUT || swap->status == MESSAGING_TIMEOUT;
}

static void run_swaps(struct collective_part *part, struct swap *swaps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        start_swap(part, &swaps[i]);
    for (size_t i = 0; i < count; i++) {
        finish_swap(part, &swaps[i]);
        if (part->status == MESSAGING_OK)
            part->status = swaps[i].status;
    }
}

static bool begin(struct collective_part *part, muster_group *group, size_t size,
                  uint32_t timeout_ms)
{
    if (group->out_of_step)
        return fail(api_error(), "an earlier collective timed out, so the members are out of step");
    *part = (struct collective_part){
        group, member_threads_enter(&group->member_threads, timeout_ms), size, MESSAGING_OK};
    return true;
}

static enum muster_status end(const struct collective_part *part, const char *doing)
{
    member_threads_leave(&part->group->member_threads);
    if (part->status == MESSAGING_INVALID)
        return group_reject("cannot %s: the members gave different sizes", doing);
    return group_report(part->status, doing, MESSAGING_ANYONE);
}

/* This member's relatives in the tree with this root. Both return how many it has. */
static size_t find_parent(const muster_group *group, uint32_t root, struct swap *swap)
{
    const uint32_t count = muster_members(group);
    const uint32_t place = (muster_member(group) + count - root) % count;
    swap->member = ((place - 1) / 2 + root) % count;
    return place > 0;
}

static size_t find_children(const muster_group *group, uint32_t root, struct swap swaps[2])
{
    const uint32_t count = muster_members(group);
    const uint32_t first = 2 * ((muster_member(group) + count - root) % count) + 1;
    uint32_t found = 0;
    for (; found < 2 && first + found < count; found++)
        swaps[found].member = (first + found + root) % count;
    return found;
}

static void flood(struct collective_part *part, uint32_t root, void *bytes)
{
    struct swap parent = {.takes = true, .in = bytes};
    struct swap children[] = {{.gives = true, .out = bytes}, {.gives = true, .out = bytes}};
    run_swaps(part, &parent, find_parent(part->group, root, &parent));
    run_swaps(part, children, find_children(part->group, root, children));
}

enum muster_status muster_broadcast(muster_group *group, uint32_t root, void *bytes, size_t size,
                                    uint32_t timeout_ms)
{
    struct collective_part part;
    if (root >= muster_members(group) || (size && !bytes))
        return group_reject("a broadcast needs its bytes, and a member as its root");
    if (!begin(&part, group, size, timeout_ms))
        return MUSTER_INVALID;
    flood(&part, root, bytes);
    return end(&part, "broadcast");
}

enum muster_status muster_reduce(muster_group *group, const struct muster_reduction *reduction,
                                 void *total, uint32_t timeout_ms)
{
    struct collective_part part;
    if (!reduction || !reduction->combine || !total)
        return group_reject("a reduction needs its combine, and each member's part");
    if (!begin(&part, group, reduction->size, timeout_ms))
        return MUSTER_INVALID;
    struct swap parent = {.gives = true, .out = total};
    struct swap children[] = {{.takes = true, .in = alloc_zeroed(1, part.size)},
                              {.takes = true, .in = alloc_zeroed(1, part.size)}};
    const size_t count = find_children(group, 0, children);
    run_swaps(&part, children, count);
    member_threads_leave(&group->member_threads); /* the program's code runs outside the lock */
    for (size_t i = 0; i < count && part.status == MESSAGING_OK; i++)
        reduction->combine(total, children[i].in);
    free(children[0].in);
    free(children[1].in);
    member_threads_enter(&group->member_threads, 0);
    run_swaps(&part, &parent, find_parent(group, 0, &parent));
    flood(&part, 0, total);
    return end(&part, "reduce");
}

enum muster_status muster_elect(muster_group *group, uint64_t bid, uint32_t *leader,
                                uint32_t timeout_ms)
{
    struct collective_part part;
    if (!begin(&part, group, sizeof bid, timeout_ms))
        return MUSTER_INVALID;
    const uint32_t count = muster_members(group);
    struct swap *swaps = alloc_zeroed(count, sizeof *swaps);
    uint64_t *bids = alloc_zeroed(count, sizeof *bids);
    for (uint32_t member = 0; member < count; member++)
        swaps[member] = (struct swap){member, true, true, &bid, .in = &bids[member]};
    run_swaps(&part, swaps, count);
    part.status = MESSAGING_OK;
    *leader = muster_member(group);
    for (uint32_t member = count; member-- > 0;) {
        if (swaps[member].status != MESSAGING_OK && swaps[member].status != MESSAGING_GONE)
            part.status = swaps[member].status;
        else if (swaps[member].status == MESSAGING_OK && bids[member] <= bids[*leader] &&
                 (bids[member] < bids[*leader] || member < *leader))
            *leader = member;
    }
    free(bids);
    free(swaps);
    return end(&part, "elect");
}

enum muster_status muster_round(muster_group *group, const uint32_t *neighbours, size_t count,
                                const void *out, void *in, size_t size, uint32_t timeout_ms)
{
    struct collective_part part;
    for (size_t i = 0; i < count; i++)
        if (neighbours[i] >= muster_members(group) || (size && (!out || !in)))
            return group_reject("a round needs its bytes, and members as its neighbours");
    if (!begin(&part, group, size, timeout_ms))
        return MUSTER_INVALID;
    struct swap *swaps = alloc_zeroed(count, sizeof *swaps);
    for (size_t i = 0; i < count; i++)
        swaps[i] =
            (struct swap){neighbours[i], true, true, size ? (const char *)out + i * size : "",
                          .in = size ? (char *)in + i * size : NULL};
    run_swaps(&part, swaps, count);
    free(swaps);
    return end(&part, "finish the round");
}
