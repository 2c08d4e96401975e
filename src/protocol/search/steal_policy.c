/* Under `auto`, the roster is also a tree, whose edges are lifelines. A thief that has asked in
 * vain tells its lifelines that it sleeps, and each sends a gift when it has work to spare. All
 * begin asleep at their parents, so the first work runs down the tree with no request at all. */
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

void hunt_begin(struct stealer *stealer)
{
    const struct stealer_terms *terms = stealer->terms;
    stealer->victim = (struct victim){terms->policy, .chance = terms->seed << 32 ^ stealer->id};
    stealer->asked = VICTIM_NONE;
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

void hunt_regroup(struct stealer *stealer)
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

static void ask(struct stealer *stealer, uint32_t id, enum chit_kind kind)
{
    stealer->asked = id;
    stealer_send(stealer, id, (struct chit){.kind = kind});
}

static void fall_asleep(struct stealer *stealer)
{
    for (uint32_t line = 0; line <= FANOUT; line++) {
        const uint32_t id = lifeline(stealer, line);
        if (id != VICTIM_NONE && !(stealer->sleeps_at & 1U << line))
            stealer_send(stealer, id, (struct chit){.kind = CHIT_SLEEP});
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

void hunt_seek(struct stealer *stealer)
{
    const enum victim_policy policy = stealer->terms->policy;
    if (stealer->asked != VICTIM_NONE || stealer->resting || stealer->roster.count < 2)
        return;
    if (stealer->refusals >= victim_round(policy, &stealer->view)) {
        (policy == VICTIM_AUTO ? fall_asleep : rest)(stealer);
    } else if (victim_is_brokered(policy)) {
        stealer->listed = false;
        ask(stealer, id_at(stealer, 0), CHIT_WHOM);
    } else {
        ask(stealer, id_at(stealer, victim_choose(&stealer->victim, &stealer->view)), CHIT_ASK);
    }
}

static void feed_sleeper(struct stealer *stealer)
{
    struct debt *debt = deque_at(&stealer->stock, 0);
    const struct sleeper first = stealer->sleepers[0];
    uint64_t mouths = 1;
    for (uint32_t i = 0; i < stealer->sleeper_count; i++)
        mouths += stealer->sleepers[i].weight;
    const uint64_t fair = (debt->lot.count + stealer->slice.count) * first.weight / mouths;
    memmove(stealer->sleepers, stealer->sleepers + 1, --stealer->sleeper_count * sizeof first);
    debt_lend(stealer, debt, MIN(MAX(fair, 1), debt->lot.count), CHIT_GIFT, first.id);
}

static void set_listed(struct stealer *stealer, bool listed)
{
    if (stealer->terms->policy == VICTIM_SB && stealer->listed != listed &&
        stealer->roster.count > 1)
        stealer_send(stealer, id_at(stealer, 0),
                     (struct chit){.kind = listed ? CHIT_RICH : CHIT_POOR});
    stealer->listed = listed;
}

void hunt_offer(struct stealer *stealer)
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
        struct debt *debt = deque_at(&stealer->stock, 0);
        debt_lend(stealer, debt, (debt->lot.count + 1) / 2, CHIT_LEND, thief);
    } else {
        stealer_send(stealer, thief, (struct chit){.kind = CHIT_DENY});
        set_listed(stealer, false);
    }
}

static void broker(struct stealer *stealer, const struct chit *chit)
{
    const uint32_t place = stealer_place(stealer->roster, chit->from);
    if (chit->kind != CHIT_WHOM) {
        victim_broker_note(&stealer->broker, place, chit->kind == CHIT_RICH);
        return;
    }
    const uint32_t victim = victim_broker_choose(&stealer->broker, place, stealer->roster.count);
    stealer_send(stealer, chit->from, (struct chit){CHIT_HINT, .victim = id_at(stealer, victim)});
}

static void hear_answer(struct stealer *stealer, const struct chit *chit)
{
    stealer->asked = VICTIM_NONE;
    if (chit->kind == CHIT_HINT && is_peer(stealer, chit->victim))
        ask(stealer, chit->victim, CHIT_ASK);
    else
        stealer->refusals++;
}

void hunt_receive(struct stealer *stealer, const struct chit *chit)
{
    if (chit->from == STEALER_PATRON)
        return;
    switch (chit->kind) {
    case CHIT_ASK:
        answer_thief(stealer, chit->from);
        break;
    case CHIT_LEND:
    case CHIT_DENY:
    case CHIT_HINT:
        hear_answer(stealer, chit);
        break;
    case CHIT_SLEEP:
        add_sleeper(stealer, (struct sleeper){chit->from, 1});
        break;
    case CHIT_GIFT:
        for (uint32_t line = 0; line <= FANOUT; line++)
            if (lifeline(stealer, line) == chit->from)
                stealer->sleeps_at &= ~(1U << line);
        break;
    case CHIT_WHOM:
    case CHIT_RICH:
    case CHIT_POOR:
        broker(stealer, chit);
        break;
    default:
        break;
    }
}
