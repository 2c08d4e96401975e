/* Brings idle peers and spare work together, under each policy. Under `auto`, the roster is also a
 * tree, whose edges are lifelines. A thief that has asked in vain tells its lifelines that it
 * sleeps, and each sends a gift when it has work to spare. All begin asleep at their parents, so
 * the first work runs down the tree with no request at all. */
#include "protocol/search/stealer_state.h"

#include <string.h>
#include <sys/param.h>

enum {
    FANOUT = 4, /* lifeline 0 is the parent, and the children follow */
    FIRST_REST_US = 50,
    LONGEST_REST_US = 10000,
};

static uint32_t id_at(const struct stealer *stealer, uint64_t place)
{
    if (place >= stealer->roster.count)
        return VICTIM_NONE;
    return stealer->roster.ids ? stealer->roster.ids[place] : (uint32_t)place;
}

static uint32_t lifeline(const struct stealer *stealer, uint32_t line)
{
    const uint64_t self = stealer->view.self;
    if (line)
        return id_at(stealer, self * FANOUT + line);
    return self ? id_at(stealer, (self - 1) / FANOUT) : VICTIM_NONE;
}

static uint32_t subtree_size(uint64_t place, uint32_t count)
{
    uint64_t size = 0;
    for (uint64_t width = 1; place < count; place = place * FANOUT + 1, width *= FANOUT)
        size += MIN(width, count - place);
    return (uint32_t)size;
}

static void add_sleeper(struct stealer *stealer, struct sleeper sleeper)
{
    for (uint32_t i = 0; i < stealer->sleeper_count; i++)
        if (stealer->sleepers[i].id == sleeper.id)
            return;
    stealer->sleepers = alloc_resize(stealer->sleepers, stealer->sleeper_count + 1, sizeof sleeper);
    stealer->sleepers[stealer->sleeper_count++] = sleeper;
}

void steal_policy_begin(struct stealer *stealer)
{
    const struct stealer_terms *terms = stealer->terms;
    stealer->victim = (struct victim){terms->policy, .chance = terms->seed << 32 ^ stealer->id};
    stealer->asked = stealer->last_lender = VICTIM_NONE;
    if (terms->policy != VICTIM_AUTO)
        return;
    for (uint32_t line = 1; line <= FANOUT && lifeline(stealer, line) != VICTIM_NONE; line++) {
        const uint64_t child = (uint64_t)stealer->view.self * FANOUT + line;
        add_sleeper(stealer, (struct sleeper){id_at(stealer, child),
                                              subtree_size(child, stealer->roster.count)});
    }
    stealer->sleeps_at = 1;
    stealer->resting = true;
}

static bool is_peer(const struct stealer *stealer, uint32_t id)
{
    return stealer_place(stealer->roster, id) != VICTIM_NONE;
}

void steal_policy_regroup(struct stealer *stealer)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < stealer->sleeper_count; i++)
        if (is_peer(stealer, stealer->sleepers[i].id))
            stealer->sleepers[kept++] = stealer->sleepers[i];
    stealer->sleeper_count = kept;
    if (!is_peer(stealer, stealer->asked))
        stealer->asked = VICTIM_NONE;
    victim_broker_clear(&stealer->broker);
    stealer->listed = stealer->resting = false;
    stealer->sleeps_at = stealer->refusals = 0;
}

static void ask(struct stealer *stealer, uint32_t id, enum steal_msg_kind kind)
{
    stealer->asked = id;
    stealer_send(stealer, id, (struct steal_msg){.kind = kind});
}

static void fall_asleep(struct stealer *stealer)
{
    for (uint32_t line = 0; line <= FANOUT; line++) {
        const uint32_t id = lifeline(stealer, line);
        if (id != VICTIM_NONE && !(stealer->sleeps_at & 1U << line))
            stealer_send(stealer, id, (struct steal_msg){.kind = STEAL_MSG_SLEEP});
        stealer->sleeps_at |= 1U << line;
    }
}

static void rest(struct stealer *stealer)
{
    stealer->resting = true;
    stealer->refusals = 0;
    stealer->rest_us = MIN(MAX(2 * stealer->rest_us, FIRST_REST_US), LONGEST_REST_US);
    stealer->terms->rest(stealer->context, stealer->rest_us);
}

void steal_policy_seek(struct stealer *stealer)
{
    const enum victim_policy policy = stealer->terms->policy;
    if (stealer->asked != VICTIM_NONE || stealer->resting || stealer->roster.count < 2)
        return;
    if (stealer->refusals >= victim_round(policy, &stealer->view)) {
        (policy == VICTIM_AUTO ? fall_asleep : rest)(stealer);
    } else if (victim_is_brokered(policy)) {
        stealer->listed = false;
        ask(stealer, id_at(stealer, 0), STEAL_MSG_WHOM);
    } else if (policy == VICTIM_AUTO && is_peer(stealer, stealer->last_lender)) {
        /* In a deep, narrow tree, new work keeps appearing where the last came from. */
        ask(stealer, stealer->last_lender, STEAL_MSG_ASK);
        stealer->last_lender = VICTIM_NONE;
    } else {
        ask(stealer, id_at(stealer, victim_choose(&stealer->victim, &stealer->view)),
            STEAL_MSG_ASK);
    }
}

static void feed_sleeper(struct stealer *stealer)
{
    struct search_loan *search_loan = deque_at(&stealer->stock, 0);
    const struct sleeper first = stealer->sleepers[0];
    uint64_t mouths = 1;
    for (uint32_t i = 0; i < stealer->sleeper_count; i++)
        mouths += stealer->sleepers[i].weight;
    const uint64_t fair =
        (search_loan->work_set.count + stealer->slice.count) * first.weight / mouths;
    memmove(stealer->sleepers, stealer->sleepers + 1, --stealer->sleeper_count * sizeof first);
    search_loan_lend(stealer, search_loan, MIN(MAX(fair, 1), search_loan->work_set.count),
                     STEAL_MSG_GIFT, first.id);
}

static void set_listed(struct stealer *stealer, bool listed)
{
    if (stealer->terms->policy == VICTIM_SB && stealer->listed != listed &&
        stealer->roster.count > 1)
        stealer_send(stealer, id_at(stealer, 0),
                     (struct steal_msg){.kind = listed ? STEAL_MSG_RICH : STEAL_MSG_POOR});
    stealer->listed = listed;
}

void steal_policy_offer(struct stealer *stealer)
{
    stealer->resting = false;
    stealer->refusals = stealer->rest_us = 0;
    while (stealer->sleeper_count && stealer->stock.count)
        feed_sleeper(stealer);
    if (stealer->stock.count)
        set_listed(stealer, true);
}

static void answer_thief(struct stealer *stealer, uint32_t thief)
{
    if (stealer->stock.count) {
        struct search_loan *search_loan = deque_at(&stealer->stock, 0);
        search_loan_lend(stealer, search_loan, (search_loan->work_set.count + 1) / 2,
                         STEAL_MSG_LEND, thief);
    } else {
        stealer_send(stealer, thief, (struct steal_msg){.kind = STEAL_MSG_DENY});
        set_listed(stealer, false);
    }
}

static void broker(struct stealer *stealer, const struct steal_msg *steal_msg)
{
    const uint32_t place = stealer_place(stealer->roster, steal_msg->from);
    if (steal_msg->kind != STEAL_MSG_WHOM) {
        victim_broker_note(&stealer->broker, place, steal_msg->kind == STEAL_MSG_RICH);
        return;
    }
    const uint32_t victim = victim_broker_choose(&stealer->broker, place, stealer->roster.count);
    stealer_send(stealer, steal_msg->from,
                 (struct steal_msg){STEAL_MSG_HINT, .victim = id_at(stealer, victim)});
}

static void hear_answer(struct stealer *stealer, const struct steal_msg *steal_msg)
{
    stealer->asked = VICTIM_NONE;
    if (steal_msg->kind == STEAL_MSG_HINT && is_peer(stealer, steal_msg->victim))
        ask(stealer, steal_msg->victim, STEAL_MSG_ASK);
    else
        stealer->refusals++;
}

void steal_policy_receive(struct stealer *stealer, const struct steal_msg *steal_msg)
{
    if (steal_msg->from == STEALER_ROOT_LENDER)
        return;
    if (steal_msg->kind == STEAL_MSG_LEND || steal_msg->kind == STEAL_MSG_GIFT)
        stealer->last_lender = steal_msg->from;
    switch (steal_msg->kind) {
    case STEAL_MSG_ASK:
        answer_thief(stealer, steal_msg->from);
        break;
    case STEAL_MSG_LEND:
    case STEAL_MSG_DENY:
    case STEAL_MSG_HINT:
        hear_answer(stealer, steal_msg);
        break;
    case STEAL_MSG_SLEEP:
        add_sleeper(stealer, (struct sleeper){steal_msg->from, 1});
        break;
    case STEAL_MSG_GIFT:
        for (uint32_t line = 0; line <= FANOUT; line++)
            if (lifeline(stealer, line) == steal_msg->from)
                stealer->sleeps_at &= ~(1U << line);
        break;
    case STEAL_MSG_WHOM:
    case STEAL_MSG_RICH:
    case STEAL_MSG_POOR:
        broker(stealer, steal_msg);
        break;
    default:
        break;
    }
}
