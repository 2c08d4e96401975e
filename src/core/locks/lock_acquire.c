/* A bid for a lock (see lock_state.c). It is in once a whole quorum has promised it the same seat,
 * or as sole holder the turn, under the same fencing number. Without rivals that takes one round
 * for a sole holder, as its voters' numbers rise together, and two for a seat.
 *
 * A bid that must wait takes a stamp after the last that its quorum knows, so none starves. It
 * gives a turn back whenever an earlier bid wants it, so none deadlock; Maekawa's FAILED, which
 * only puts that moment off, is not needed. */
#include "core/locks/quorum_op.h"

#include "wire/proto.h"

#include <sys/param.h>

static struct quorum audience_of(const struct suit *suit)
{
    const Wire__Roster *roster = suit->senate->electorate.roster;
    return suit->bid.wide && roster ? (struct quorum){roster->voters, roster->n_voters}
                                    : suit->quorum;
}

static const Wire__Poll *vote_at(const struct suit *suit, size_t index)
{
    return map_get(&suit->answers, suit->quorum.voters[index]);
}

static void ask(struct suit *suit, uint64_t voter)
{
    const struct bid *bid = &suit->bid;
    const Wire__Poll *vote = map_get(&suit->answers, voter);
    suit_ask(suit, voter,
             POLL(ASK, .stamp = bid->stamp, .asked_ms = suit->plea->asked_ms, .fence = bid->fence,
                  .seat = bid->seat, .holding = bid->in, .yielded = vote ? vote->yielded : 0));
}

void bid_ask(struct suit *suit)
{
    const struct quorum audience = audience_of(suit);
    for (size_t i = 0; i < audience.count; i++)
        ask(suit, audience.voters[i]);
}

void bid_release(struct suit *suit)
{
    const struct quorum audience = audience_of(suit);
    for (size_t i = 0; i < audience.count; i++)
        senate_send(suit->senate, audience.voters[i],
                    POLL(RELEASE, .ticket = suit->ticket, .name = suit->plea->name));
}

static bool is_promise(const struct bid *bid, const Wire__Poll *vote)
{
    return vote && (bid->seat ? vote->seat == bid->seat : vote->turn) &&
           (bid->in || vote->fence == bid->fence);
}

struct lease_test {
    const struct suit *suit;
    uint64_t asked_ms;
};

static bool promises_since(const void *context, uint64_t voter)
{
    const struct lease_test *test = context;
    const Wire__Poll *vote = map_get(&test->suit->answers, voter);
    return is_promise(&test->suit->bid, vote) && vote->asked_ms >= test->asked_ms;
}

/* The plea from which a whole quorum's promises run, or 0. */
static uint64_t lease_start_ms(struct suit *suit, uint64_t latest_ms)
{
    if (suit->bid.wide)
        return electorate_pick(&suit->senate->electorate, QUORUM_LOCK, "", promises_since,
                               &(struct lease_test){suit, latest_ms}, NULL)
                   ? latest_ms
                   : 0;
    uint64_t start_ms = NEVER;
    for (size_t i = 0; i < suit->quorum.count; i++) {
        const Wire__Poll *vote = vote_at(suit, i);
        start_ms = MIN(start_ms, is_promise(&suit->bid, vote) ? vote->asked_ms : 0);
    }
    return start_ms;
}

static void confirm(struct suit *suit, uint64_t latest_ms)
{
    struct bid *bid = &suit->bid;
    const uint64_t start_ms = lease_start_ms(suit, latest_ms);
    if (start_ms <= bid->told_ms)
        return;
    bid->in = true;
    bid->told_ms = start_ms;
    suit_reply(suit, REPLY(HELD, .ticket = suit->ticket, .fence = bid->fence, .seat = bid->seat,
                           .asked_ms = start_ms));
}

/* With every turn and a seat to spare, it settles on a seat and a fencing number. */
static void choose_seat(struct suit *suit)
{
    struct map taken = {0};
    uint64_t fence = 0;
    bool has_turns = true;
    for (size_t i = 0; i < suit->quorum.count; i++) {
        const Wire__Poll *vote = vote_at(suit, i);
        has_turns = has_turns && vote->turn;
        fence = MAX(fence, vote->fence);
        for (size_t k = 0; k < vote->n_taken; k++)
            map_put(&taken, vote->taken[k], suit);
    }
    if (has_turns && taken.count < suit->plea->seats) {
        suit->bid.fence = fence;
        while (suit->plea->seats > 1 && map_get(&taken, ++suit->bid.seat)) {
        }
    }
    map_free(&taken, NULL);
}

static void consider(struct suit *suit)
{
    struct bid *bid = &suit->bid;
    choose_seat(suit);
    if (bid->fence)
        confirm(suit, 0);
    if (bid->in || (!bid->fence && bid->stamp))
        return;
    for (size_t i = 0; !bid->fence && i < suit->quorum.count; i++)
        bid->stamp = MAX(bid->stamp, vote_at(suit, i)->stamp + 1);
    bid_ask(suit);
}

/* Whether the voter will never promise what the bid has chosen. */
static bool is_denial(const struct bid *bid, const Wire__Poll *vote)
{
    for (size_t i = 0; i < vote->n_taken; i++)
        if (!bid->seat || vote->taken[i] == bid->seat)
            return true;
    return vote->fence > bid->fence || (!vote->turn && !vote->seat);
}

void bid_hear(struct suit *suit, uint64_t from, Wire__Poll *vote)
{
    const struct bid *bid = &suit->bid;
    Wire__Poll *older = map_take(&suit->answers, from);
    vote->yielded = older ? older->yielded : 0;
    proto_free(older);
    map_put(&suit->answers, from, vote);
    const bool yields = !bid->fence && vote->inquire && vote->fence > vote->yielded;
    if (yields)
        vote->yielded = vote->fence;
    vote->turn = vote->turn && vote->fence > vote->yielded;
    if (yields)
        ask(suit, from);
    if (bid->fence && !bid->in && is_denial(bid, vote))
        suit_begin(suit, QUORUM_LOCK);
    else if (bid->fence)
        confirm(suit, vote->asked_ms);
    else if (suit_is_answered(suit))
        consider(suit);
}
