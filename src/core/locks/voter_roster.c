/* The coordinator's issue of rosters. To replace one, it seals enough of its voters to meet every
 * quorum. They report their values, their highest fencing number, and the locks that are in use.
 * The next roster begins with those values and above that number, and lets no new holder into those
 * locks for the length of a lease.
 *
 * A restart may be a restore from an older copy, which has undone some of what the coordinator
 * promised as a voter and issued as the registrar. So it ends the epoch. The next one takes its
 * number and its lowest fence from the wall clock, the one thing that a restore does not turn back,
 * and lets no new holder into any lock until the leases from before have run out. */
#include "core/locks/locks_parts.h"

#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    CALM_MS = 2000, /* members that come together make one change */
    REPEAT_MS = 5000,
    /* More than voters that cannot be asked have given out, unless they gave a billion. */
    BLIND_FENCE_LEAP = 1000000000,
};

void registrar_stir(struct senate *senate)
{
    if (senate->outbox->node != COORDINATOR_NODE || !senate->electorate.roster)
        return;
    const uint64_t soon_ms = senate->outbox->now_ms + CALM_MS;
    if (!senate->registrar.review_ms || senate->registrar.review_ms > soon_ms)
        senate->registrar.review_ms = soon_ms;
}

void registrar_recall(struct senate *senate, const Wire__Handover *handover)
{
    for (size_t i = 0; i < handover->n_values; i++)
        copies_merge(&senate->registrar.copies, handover->values[i]);
    senate->registrar.sealing = handover->sealing;
}

static void begin_phase(struct senate *senate, bool sealing)
{
    struct registrar *registrar = &senate->registrar;
    registrar->sealing = sealing;
    words_free(&registrar->busy);
    map_free(&registrar->answered, NULL);
    Wire__Handover handover = WIRE__HANDOVER__INIT;
    handover.values = copies_list(&registrar->copies);
    handover.n_values = registrar->copies.values.count;
    handover.sealing = sealing;
    senate_vow(senate, "handover", "", VOW(HANDOVER, handover, &handover));
    free(handover.values);
}

void registrar_restart(struct senate *senate)
{
    struct registrar *registrar = &senate->registrar;
    if (!registrar->restart_unix_us || registrar->least_epoch)
        return;
    registrar->least_epoch =
        MAX(registrar->restart_unix_us / 1000, electorate_epoch(&senate->electorate) + 1);
    registrar->floor = MAX(registrar->floor, registrar->restart_unix_us);
    registrar->wary_until_ms = senate->outbox->now_ms + PLEA_LEASE_MS;
    registrar_stir(senate);
}

void registrar_catch_up(struct senate *senate)
{
    struct registrar *registrar = &senate->registrar;
    registrar->least_epoch = MAX(registrar->least_epoch, electorate_epoch(&senate->electorate) + 1);
    map_free(&registrar->answered, NULL);
    registrar_stir(senate);
}

static bool is_linked(const void *context, uint64_t node)
{
    const struct member *member = member_find(((const struct senate *)context)->batch, node);
    return member && (member->state == MEMBER_READY || member->state == MEMBER_REPORTING);
}

static bool has_answered(const void *context, uint64_t node)
{
    return map_get(&((const struct senate *)context)->registrar.answered, node);
}

/* Whether the voters that pass can end the epoch with no help from those that were revoked. */
static bool are_all_that_remain(const struct senate *senate, electorate_test *passes)
{
    const Wire__Roster *roster = senate->electorate.roster;
    for (size_t i = 0; i < roster->n_voters; i++)
        if (!passes(senate, roster->voters[i]) &&
            !map_get(&senate->registrar.written_off, roster->voters[i]))
            return false;
    return true;
}

static void order_voters(struct senate *senate)
{
    struct registrar *registrar = &senate->registrar;
    Wire__Roster *roster = senate->electorate.roster;
    Wire__Value **values = copies_list(&registrar->copies);
    Wire__Poll *order = registrar->sealing ? POLL(SEAL, .roster = roster)
                                           : POLL(INSTALL, .roster = roster, .values = values,
                                                  .n_values = registrar->copies.values.count);
    for (size_t i = 0; i < roster->n_voters; i++) {
        if (is_linked(senate, roster->voters[i]) && !has_answered(senate, roster->voters[i])) {
            senate_send_when_vowed(senate, roster->voters[i], order);
            registrar->review_ms = senate->outbox->now_ms + REPEAT_MS;
        }
    }
    free(values);
}

static void nominate(const struct senate *senate, Wire__Roster *roster, struct map *nominated,
                     uint64_t node)
{
    struct member *member = member_find(senate->batch, node);
    if (!member || member->state == MEMBER_LOST || member->hello->passing ||
        map_get(nominated, node))
        return;
    map_put(nominated, node, member);
    roster->voters[roster->n_voters] = node;
    roster->names[roster->n_voters++] = member->hello->name;
}

/* The coordinator, then those that vote already, then the oldest members. */
static Wire__Roster *choose(const struct senate *senate)
{
    const struct deque *members = &senate->batch->members;
    const Wire__Roster *old = senate->electorate.roster;
    Wire__Roster roster = WIRE__ROSTER__INIT;
    roster.voters = alloc_zeroed(members->count, sizeof *roster.voters);
    roster.names = alloc_zeroed(members->count, sizeof *roster.names);
    struct map nominated = {0};
    nominate(senate, &roster, &nominated, COORDINATOR_NODE);
    for (size_t i = 0; old && i < old->n_voters; i++)
        nominate(senate, &roster, &nominated, old->voters[i]);
    for (size_t i = 0; i < members->count; i++) {
        const uint64_t node = ((const struct member *)deque_at(members, i))->node;
        if (is_linked(senate, node))
            nominate(senate, &roster, &nominated, node);
    }
    const uint32_t most = senate->registrar.max_voters;
    size_t count = MIN(roster.n_voters, most ? most : ELECTORATE_GRID_VOTERS);
    /* The counts between these would cost more, and survive no more. */
    if (count && count < ELECTORATE_GRID_VOTERS)
        count = MIN(count - (count % 2 == 0), ELECTORATE_PLANE_VOTERS);
    roster.n_voters = roster.n_names = count;
    roster.busy = senate->registrar.busy.items;
    roster.n_busy = senate->registrar.busy.count;
    Wire__Roster *chosen = proto_copy(&roster);
    map_free(&nominated, NULL);
    free(roster.voters);
    free(roster.names);
    return chosen;
}

static void issue(struct senate *senate)
{
    if (senate->outbox->now_ms < senate->registrar.wary_until_ms)
        docket_note_busy(&senate->registrar.busy, DOCKET_EVERY_LOCK);
    Wire__Roster *roster = choose(senate);
    roster->epoch = MAX(electorate_epoch(&senate->electorate) + 1, senate->registrar.least_epoch);
    roster->floor = senate->registrar.floor;
    if (roster->n_voters) {
        outbox_note(senate->outbox, "%zu of the members now vote%s on locks and values",
                    roster->n_voters, roster->n_voters == 1 ? "s" : "");
        senate_adopt(senate, roster);
        begin_phase(senate, false);
        order_voters(senate);
        senate_send_roster(senate, SENATE_EVERYONE);
    }
    proto_free(roster);
}

static void end_epoch_if_sealed(struct senate *senate)
{
    struct registrar *registrar = &senate->registrar;
    if (electorate_is_covered(&senate->electorate, has_answered, senate)) {
        issue(senate);
    } else if (are_all_that_remain(senate, has_answered)) {
        outbox_warn(senate->outbox, "so many voters were revoked that values may be out of date");
        registrar->floor += BLIND_FENCE_LEAP;
        docket_note_busy(&registrar->busy, DOCKET_EVERY_LOCK);
        issue(senate);
    }
}

static void take_report(struct senate *senate, const Wire__Poll *report)
{
    struct registrar *registrar = &senate->registrar;
    for (size_t i = 0; i < report->n_values; i++)
        copies_merge(&registrar->copies, report->values[i]);
    registrar->floor = MAX(registrar->floor, report->fence);
    for (size_t i = 0; i < report->n_busy; i++)
        docket_note_busy(&registrar->busy, report->busy[i]);
    end_epoch_if_sealed(senate);
}

void registrar_receive(struct senate *senate, uint64_t from, const Wire__Poll *poll)
{
    struct registrar *registrar = &senate->registrar;
    if (poll->kind == WIRE__POLL__KIND__WRITE_OFF && from == COORDINATOR_NODE) {
        map_put(&registrar->written_off, poll->ticket, registrar);
        registrar_stir(senate);
    } else if (poll->kind == WIRE__POLL__KIND__WHO && !senate->electorate.roster) {
        issue(senate);
    } else if (poll->kind == WIRE__POLL__KIND__INSTALLED && !registrar->sealing) {
        map_put(&registrar->answered, from, registrar);
    } else if (poll->kind == WIRE__POLL__KIND__SEALED && registrar->sealing) {
        map_put(&registrar->answered, from, registrar);
        take_report(senate, poll);
    }
}

static bool wants_change(struct senate *senate)
{
    const Wire__Roster *roster = senate->electorate.roster;
    Wire__Roster *chosen = choose(senate);
    bool differs =
        chosen->n_voters != roster->n_voters || roster->epoch < senate->registrar.least_epoch;
    for (size_t i = 0; !differs && i < roster->n_voters; i++)
        differs = chosen->voters[i] != roster->voters[i];
    proto_free(chosen);
    return differs && (electorate_is_covered(&senate->electorate, is_linked, senate) ||
                       are_all_that_remain(senate, is_linked));
}

void registrar_advance(struct senate *senate)
{
    struct registrar *registrar = &senate->registrar;
    if (registrar->seen_absent != senate->batch->absent)
        registrar_stir(senate);
    registrar->seen_absent = senate->batch->absent;
    if (!registrar->review_ms || !outbox_is_due(senate->outbox, registrar->review_ms))
        return;
    registrar->review_ms = 0;
    if (registrar->sealing)
        end_epoch_if_sealed(senate);
    else if (wants_change(senate))
        begin_phase(senate, true);
    if (!registrar->review_ms)
        order_voters(senate);
    outbox_is_due(senate->outbox, registrar->review_ms);
}

void registrar_free(struct registrar *registrar)
{
    words_free(&registrar->busy);
    copies_free(&registrar->copies);
    map_free(&registrar->answered, NULL);
    map_free(&registrar->written_off, NULL);
}
