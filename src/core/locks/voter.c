#include "core/locks/voter.h"

#include "core/locks/copies.h"
#include "core/locks/lock_state.h"
#include "core/locks/locks.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

enum { SWEEP_MS = 500, MAX_EARLY = 1000 };

bool voter_serves(const struct locks *locks)
{
    const Wire__Term *term = &locks->voter.term;
    return term->epoch && term->epoch == quorums_epoch(&locks->quorums) && !term->sealed &&
           term->epoch >= locks->voter_roster.least_epoch;
}

void voter_record_term(struct locks *locks)
{
    Wire__Term term = locks->voter.term;
    term.roster = locks->quorums.roster;
    locks_record(locks, "office", "", VOTER_RECORD(TERM, term, &term));
}

void voter_raise_floor(struct locks *locks, uint64_t fence)
{
    locks->voter.term.floor = MAX(locks->voter.term.floor, fence);
    voter_record_term(locks);
}

static void take_term(struct locks *locks, uint64_t epoch, bool wary, uint64_t floor)
{
    Wire__Term *term = &locks->voter.term;
    wire__term__init(term);
    term->epoch = epoch;
    term->wary = wary;
    term->floor = floor;
    locks->voter.wary_until_ms = locks->outbox->now_ms + LOCK_REQUEST_LEASE_MS;
}

void voter_recall_term(struct locks *locks, const Wire__Term *term)
{
    if (term->roster)
        quorums_adopt(&locks->quorums, term->roster);
    take_term(locks, term->epoch, term->wary, term->floor);
    locks->voter.term.sealed = term->sealed;
}

static Wire__Value *copy_of(const struct locks *locks, const char *name)
{
    return names_get(&locks->voter.copies.values, name);
}

/* False if it has no room. */
static bool keep(struct locks *locks, Wire__Value *value)
{
    const uintptr_t old = (uintptr_t)copy_of(locks, value->name);
    if (copies_merge(&locks->voter.copies, value)) {
        map_take(&locks->voter.settled, old);
        locks_record(locks, "value", value->name, VOTER_RECORD(VALUE, value, value));
    }
    return lock_request_compare_values(copy_of(locks, value->name), value) >= 0;
}

static void settle(struct locks *locks, const Wire__Value *value)
{
    Wire__Value *copy = copy_of(locks, value->name);
    if (lock_request_compare_values(copy, value) == 0)
        map_put(&locks->voter.settled, (uintptr_t)copy, copy);
}

static void answer_query(struct locks *locks, uint64_t from, const Wire__Poll *query)
{
    Wire__Value *copy = copy_of(locks, query->name);
    locks_send_when_recorded(
        locks, from,
        POLL(COPY, .ticket = query->ticket, .values = &copy, .n_values = copy != NULL,
             .settled = map_get(&locks->voter.settled, (uintptr_t)copy) != NULL,
             .full = copies_are_full(&locks->voter.copies)));
}

/* Every voter that serves in the epoch has begun with these values, so they are settled. */
static void install(struct locks *locks, const Wire__Poll *order)
{
    const Wire__Roster *roster = locks->quorums.roster;
    if (locks->voter.term.epoch == roster->epoch)
        return;
    lock_state_erase_all(locks);
    map_free(&locks->voter.settled, NULL);
    for (size_t i = 0; i < order->n_values; i++) {
        keep(locks, order->values[i]);
        settle(locks, order->values[i]);
    }
    take_term(locks, roster->epoch, roster->n_busy > 0, roster->floor);
    voter_record_term(locks);
}

static void seal(struct locks *locks)
{
    struct voter *voter = &locks->voter;
    voter->term.sealed = true;
    voter_record_term(locks);
    uint64_t fence = voter->term.floor;
    struct words busy = {0};
    lock_state_report_all(locks, &fence, &busy);
    Wire__Poll *report =
        POLL(SEALED, .values = copies_list(&voter->copies), .n_values = voter->copies.values.count,
             .fence = fence, .busy = busy.items, .n_busy = busy.count);
    locks_send_when_recorded(locks, COORDINATOR_NODE, report);
    free(report->values);
    words_free(&busy);
}

static void serve(struct locks *locks, uint64_t from, const Wire__Poll *poll)
{
    if (poll->kind == WIRE__POLL__KIND__ASK)
        lock_state_ask(locks, from, poll);
    else if (poll->kind == WIRE__POLL__KIND__RELEASE)
        lock_state_release(locks, poll);
    else if (poll->kind == WIRE__POLL__KIND__QUERY)
        answer_query(locks, from, poll);
    else if (poll->kind == WIRE__POLL__KIND__SETTLE && poll->n_values)
        settle(locks, poll->values[0]);
    else if (poll->kind == WIRE__POLL__KIND__STORE && poll->n_values &&
             keep(locks, poll->values[0]))
        locks_send_when_recorded(locks, from, POLL(COPY, .ticket = poll->ticket));
}

static bool is_request(Wire__Poll__Kind kind)
{
    return kind == WIRE__POLL__KIND__ASK || kind == WIRE__POLL__KIND__RELEASE ||
           kind == WIRE__POLL__KIND__QUERY || kind == WIRE__POLL__KIND__STORE;
}

void voter_keep_early(struct voter *voter, const Wire__Message *message)
{
    if (!is_request(message->poll->kind) || message->poll->epoch <= voter->term.epoch)
        return;
    if (voter->early.count == MAX_EARLY)
        proto_free(deque_pop_front(&voter->early));
    Wire__Message *bare = MESSAGE(POLL, poll, message->poll);
    bare->from = message->from;
    deque_push_back(&voter->early, proto_copy(bare));
}

static void serve_early(struct locks *locks)
{
    for (Wire__Message *early; (early = deque_pop_front(&locks->voter.early)); proto_free(early))
        if (voter_serves(locks) && early->poll->epoch == locks->voter.term.epoch)
            serve(locks, early->from, early->poll);
}

void voter_receive(struct locks *locks, uint64_t from, const Wire__Poll *poll)
{
    const bool is_order = from == COORDINATOR_NODE && locks->quorums.roster;
    if (is_order && poll->kind == WIRE__POLL__KIND__INSTALL) {
        install(locks, poll);
        locks_send_when_recorded(locks, from, POLL(INSTALLED, .ticket = 0));
        serve_early(locks);
    } else if (is_order && poll->kind == WIRE__POLL__KIND__SEAL) {
        install(locks, poll);
        seal(locks);
    } else if (voter_serves(locks)) {
        serve(locks, from, poll);
    }
}

void voter_advance(struct locks *locks)
{
    struct voter *voter = &locks->voter;
    if (voter->term.wary && outbox_is_due(locks->outbox, voter->wary_until_ms)) {
        voter->term.wary = false;
        voter_record_term(locks);
    }
    if (locks->lock_states.requests && outbox_is_due(locks->outbox, voter->sweep_ms)) {
        lock_state_sweep_all(locks);
        voter->sweep_ms = locks->outbox->now_ms + SWEEP_MS;
        outbox_is_due(locks->outbox, voter->sweep_ms);
    }
}

void voter_free(struct voter *voter)
{
    deque_free(&voter->early, proto_free);
    copies_free(&voter->copies);
    map_free(&voter->settled, NULL);
}
