/* A voter's term of office, and its copies of values. */
#include "core/locks/locks_parts.h"

#include "wire/proto.h"

#include <stdlib.h>

enum { SWEEP_MS = 500, MAX_EARLY = 1000 };

bool voter_serves(const struct senate *senate)
{
    const Wire__Office *office = &senate->voter.office;
    return office->epoch && office->epoch == electorate_epoch(&senate->electorate) &&
           !office->sealed && office->epoch >= senate->registrar.least_epoch;
}

void voter_vow_office(struct senate *senate)
{
    Wire__Office office = senate->voter.office;
    office.roster = senate->electorate.roster;
    senate_vow(senate, "office", "", VOW(OFFICE, office, &office));
}

static void take_office(struct senate *senate, uint64_t epoch, bool wary, uint64_t floor)
{
    Wire__Office *office = &senate->voter.office;
    wire__office__init(office);
    office->epoch = epoch;
    office->wary = wary;
    office->floor = floor;
    senate->voter.wary_until_ms = senate->outbox->now_ms + PLEA_LEASE_MS;
}

void voter_recall_office(struct senate *senate, const Wire__Office *office)
{
    if (office->roster)
        electorate_adopt(&senate->electorate, office->roster);
    take_office(senate, office->epoch, office->wary, office->floor);
    senate->voter.office.sealed = office->sealed;
}

static Wire__Value *copy_of(const struct senate *senate, const char *name)
{
    return names_get(&senate->voter.copies.values, name);
}

/* False if it has no room. */
static bool keep(struct senate *senate, Wire__Value *value)
{
    const uintptr_t old = (uintptr_t)copy_of(senate, value->name);
    if (copies_merge(&senate->voter.copies, value)) {
        map_take(&senate->voter.settled, old);
        senate_vow(senate, "value", value->name, VOW(VALUE, value, value));
    }
    return plea_compare_values(copy_of(senate, value->name), value) >= 0;
}

static void settle(struct senate *senate, const Wire__Value *value)
{
    Wire__Value *copy = copy_of(senate, value->name);
    if (plea_compare_values(copy, value) == 0)
        map_put(&senate->voter.settled, (uintptr_t)copy, copy);
}

static void answer_query(struct senate *senate, uint64_t from, const Wire__Poll *query)
{
    Wire__Value *copy = copy_of(senate, query->name);
    senate_send_when_vowed(senate, from,
                           POLL(COPY, .ticket = query->ticket, .values = &copy,
                                .n_values = copy != NULL,
                                .settled = map_get(&senate->voter.settled, (uintptr_t)copy) != NULL,
                                .full = copies_are_full(&senate->voter.copies)));
}

/* Every voter that serves in the epoch has begun with these values, so they are settled. */
static void install(struct senate *senate, const Wire__Poll *order)
{
    const Wire__Roster *roster = senate->electorate.roster;
    if (senate->voter.office.epoch == roster->epoch)
        return;
    docket_erase_all(senate);
    map_free(&senate->voter.settled, NULL);
    for (size_t i = 0; i < order->n_values; i++) {
        keep(senate, order->values[i]);
        settle(senate, order->values[i]);
    }
    take_office(senate, roster->epoch, roster->n_busy > 0, roster->floor);
    voter_vow_office(senate);
}

static void seal(struct senate *senate)
{
    struct voter *voter = &senate->voter;
    voter->office.sealed = true;
    voter_vow_office(senate);
    uint64_t fence = voter->office.floor;
    struct words busy = {0};
    docket_report_all(senate, &fence, &busy);
    Wire__Poll *report =
        POLL(SEALED, .values = copies_list(&voter->copies), .n_values = voter->copies.values.count,
             .fence = fence, .busy = busy.items, .n_busy = busy.count);
    senate_send_when_vowed(senate, COORDINATOR_NODE, report);
    free(report->values);
    words_free(&busy);
}

static void serve(struct senate *senate, uint64_t from, const Wire__Poll *poll)
{
    if (poll->kind == WIRE__POLL__KIND__ASK)
        docket_ask(senate, from, poll);
    else if (poll->kind == WIRE__POLL__KIND__RELEASE)
        docket_release(senate, poll);
    else if (poll->kind == WIRE__POLL__KIND__QUERY)
        answer_query(senate, from, poll);
    else if (poll->kind == WIRE__POLL__KIND__SETTLE && poll->n_values)
        settle(senate, poll->values[0]);
    else if (poll->kind == WIRE__POLL__KIND__STORE && poll->n_values &&
             keep(senate, poll->values[0]))
        senate_send_when_vowed(senate, from, POLL(COPY, .ticket = poll->ticket));
}

static bool is_request(Wire__Poll__Kind kind)
{
    return kind == WIRE__POLL__KIND__ASK || kind == WIRE__POLL__KIND__RELEASE ||
           kind == WIRE__POLL__KIND__QUERY || kind == WIRE__POLL__KIND__STORE;
}

void voter_keep_early(struct voter *voter, const Wire__Message *message)
{
    if (!is_request(message->poll->kind) || message->poll->epoch <= voter->office.epoch)
        return;
    if (voter->early.count == MAX_EARLY)
        proto_free(deque_pop_front(&voter->early));
    Wire__Message *bare = MESSAGE(POLL, poll, message->poll);
    bare->from = message->from;
    deque_push_back(&voter->early, proto_copy(bare));
}

static void serve_early(struct senate *senate)
{
    for (Wire__Message *early; (early = deque_pop_front(&senate->voter.early)); proto_free(early))
        if (voter_serves(senate) && early->poll->epoch == senate->voter.office.epoch)
            serve(senate, early->from, early->poll);
}

void voter_receive(struct senate *senate, uint64_t from, const Wire__Poll *poll)
{
    const bool is_order = from == COORDINATOR_NODE && senate->electorate.roster;
    if (is_order && poll->kind == WIRE__POLL__KIND__INSTALL) {
        install(senate, poll);
        senate_send_when_vowed(senate, from, POLL(INSTALLED, .ticket = 0));
        serve_early(senate);
    } else if (is_order && poll->kind == WIRE__POLL__KIND__SEAL) {
        install(senate, poll);
        seal(senate);
    } else if (voter_serves(senate)) {
        serve(senate, from, poll);
    }
}

void voter_advance(struct senate *senate)
{
    struct voter *voter = &senate->voter;
    if (voter->office.wary && outbox_is_due(senate->outbox, voter->wary_until_ms)) {
        voter->office.wary = false;
        voter_vow_office(senate);
    }
    if (voter->stakes && outbox_is_due(senate->outbox, voter->sweep_ms)) {
        docket_sweep_all(senate);
        voter->sweep_ms = senate->outbox->now_ms + SWEEP_MS;
        outbox_is_due(senate->outbox, voter->sweep_ms);
    }
}

void voter_free(struct voter *voter)
{
    names_free(&voter->dockets, docket_free);
    deque_free(&voter->early, proto_free);
    copies_free(&voter->copies);
    map_free(&voter->settled, NULL);
}
