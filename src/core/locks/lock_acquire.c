#include "core/locks/lock_acquire.h"

#include "core/locks/locks.h"
#include "core/locks/quorum_op.h"
#include "wire/proto.h"

#include <sys/param.h>

static struct quorum voters_to_ask(const struct quorum_op *quorum_op)
{
    const Wire__Roster *roster = quorum_op->locks->quorums.roster;
    return quorum_op->lock_acquire.wide && roster
               ? (struct quorum){roster->voters, roster->n_voters}
               : quorum_op->quorum;
}

static const Wire__Poll *vote_at(const struct quorum_op *quorum_op, size_t index)
{
    return map_get(&quorum_op->answers, quorum_op->quorum.voters[index]);
}

static void ask(struct quorum_op *quorum_op, uint64_t voter)
{
    const struct lock_acquire *lock_acquire = &quorum_op->lock_acquire;
    const Wire__Poll *vote = map_get(&quorum_op->answers, voter);
    quorum_op_ask(quorum_op, voter,
                  POLL(ASK, .stamp = lock_acquire->stamp,
                       .asked_ms = quorum_op->lock_request->asked_ms, .fence = lock_acquire->fence,
                       .seat = lock_acquire->seat, .holding = lock_acquire->held,
                       .yielded = vote ? vote->yielded : 0));
}

void lock_acquire_ask(struct quorum_op *quorum_op)
{
    const struct quorum voters = voters_to_ask(quorum_op);
    for (size_t i = 0; i < voters.count; i++)
        ask(quorum_op, voters.voters[i]);
}

void lock_acquire_release(struct quorum_op *quorum_op)
{
    const struct quorum voters = voters_to_ask(quorum_op);
    for (size_t i = 0; i < voters.count; i++)
        locks_send(
            quorum_op->locks, voters.voters[i],
            POLL(RELEASE, .ticket = quorum_op->ticket, .name = quorum_op->lock_request->name));
}

static bool is_promise(const struct lock_acquire *lock_acquire, const Wire__Poll *vote)
{
    return vote && (lock_acquire->seat ? vote->seat == lock_acquire->seat : vote->turn) &&
           (lock_acquire->held || vote->fence == lock_acquire->fence);
}

struct lease_test {
    const struct quorum_op *quorum_op;
    uint64_t asked_ms;
};

static bool promises_since(const void *context, uint64_t voter)
{
    const struct lease_test *test = context;
    const Wire__Poll *vote = map_get(&test->quorum_op->answers, voter);
    return is_promise(&test->quorum_op->lock_acquire, vote) && vote->asked_ms >= test->asked_ms;
}

/* The lock request from which a whole quorum's promises run, or 0. */
static uint64_t lease_start_ms(struct quorum_op *quorum_op, uint64_t latest_ms)
{
    if (quorum_op->lock_acquire.wide)
        return quorums_pick(&quorum_op->locks->quorums, QUORUM_LOCK, "", promises_since,
                            &(struct lease_test){quorum_op, latest_ms}, NULL)
                   ? latest_ms
                   : 0;
    uint64_t start_ms = NEVER;
    for (size_t i = 0; i < quorum_op->quorum.count; i++) {
        const Wire__Poll *vote = vote_at(quorum_op, i);
        start_ms = MIN(start_ms, is_promise(&quorum_op->lock_acquire, vote) ? vote->asked_ms : 0);
    }
    return start_ms;
}

static void confirm(struct quorum_op *quorum_op, uint64_t latest_ms)
{
    struct lock_acquire *lock_acquire = &quorum_op->lock_acquire;
    const uint64_t start_ms = lease_start_ms(quorum_op, latest_ms);
    if (start_ms <= lock_acquire->told_ms)
        return;
    lock_acquire->held = true;
    lock_acquire->told_ms = start_ms;
    quorum_op_reply(quorum_op,
                    REPLY(HELD, .ticket = quorum_op->ticket, .fence = lock_acquire->fence,
                          .seat = lock_acquire->seat, .asked_ms = start_ms));
}

/* With every turn and a seat to spare, it settles on a seat and a fencing number. */
static void choose_seat(struct quorum_op *quorum_op)
{
    struct map taken = {0};
    uint64_t fence = 0;
    bool has_turns = true;
    for (size_t i = 0; i < quorum_op->quorum.count; i++) {
        const Wire__Poll *vote = vote_at(quorum_op, i);
        has_turns = has_turns && vote->turn;
        fence = MAX(fence, vote->fence);
        for (size_t k = 0; k < vote->n_taken; k++)
            map_put(&taken, vote->taken[k], quorum_op);
    }
    if (has_turns && taken.count < quorum_op->lock_request->seats) {
        quorum_op->lock_acquire.fence = fence;
        while (quorum_op->lock_request->seats > 1 &&
               map_get(&taken, ++quorum_op->lock_acquire.seat)) {
        }
    }
    map_free(&taken, NULL);
}

static void consider(struct quorum_op *quorum_op)
{
    struct lock_acquire *lock_acquire = &quorum_op->lock_acquire;
    choose_seat(quorum_op);
    if (lock_acquire->fence)
        confirm(quorum_op, 0);
    if (lock_acquire->held || (!lock_acquire->fence && lock_acquire->stamp))
        return;
    for (size_t i = 0; !lock_acquire->fence && i < quorum_op->quorum.count; i++)
        lock_acquire->stamp = MAX(lock_acquire->stamp, vote_at(quorum_op, i)->stamp + 1);
    lock_acquire_ask(quorum_op);
}

/* Whether the voter will never promise what the request has chosen. */
static bool is_denial(const struct lock_acquire *lock_acquire, const Wire__Poll *vote)
{
    for (size_t i = 0; i < vote->n_taken; i++)
        if (!lock_acquire->seat || vote->taken[i] == lock_acquire->seat)
            return true;
    return vote->fence > lock_acquire->fence || (!vote->turn && !vote->seat);
}

void lock_acquire_hear(struct quorum_op *quorum_op, uint64_t from, Wire__Poll *vote)
{
    const struct lock_acquire *lock_acquire = &quorum_op->lock_acquire;
    Wire__Poll *older = map_take(&quorum_op->answers, from);
    vote->yielded = older ? older->yielded : 0;
    proto_free(older);
    map_put(&quorum_op->answers, from, vote);
    const bool yields = !lock_acquire->fence && vote->inquire && vote->fence > vote->yielded;
    if (yields)
        vote->yielded = vote->fence;
    vote->turn = vote->turn && vote->fence > vote->yielded;
    if (yields)
        ask(quorum_op, from);
    if (lock_acquire->fence && !lock_acquire->held && is_denial(lock_acquire, vote))
        quorum_op_begin(quorum_op, QUORUM_LOCK);
    else if (lock_acquire->fence)
        confirm(quorum_op, vote->asked_ms);
    else if (quorum_op_is_answered(quorum_op))
        consider(quorum_op);
}
