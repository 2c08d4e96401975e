#include "core/locks/voter_roster.h"

#include "core/locks/copies.h"
#include "core/locks/lock_state.h"
#include "core/locks/locks.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    REVIEW_DELAY_MS = 2000, /* members that come together make one change */
    REPEAT_MS = 5000,
    /* More than voters that cannot be asked have given out, unless they gave a billion. */
    BLIND_FENCE_LEAP = 1000000000,
};

void voter_roster_review_soon(struct locks *locks)
{
    if (locks->outbox->node != COORDINATOR_NODE || !locks->quorums.roster)
        return;
    const uint64_t soon_ms = locks->outbox->now_ms + REVIEW_DELAY_MS;
    if (!locks->voter_roster.review_ms || locks->voter_roster.review_ms > soon_ms)
        locks->voter_roster.review_ms = soon_ms;
}

void voter_roster_recall(struct locks *locks, const Wire__Handover *handover)
{
    for (size_t i = 0; i < handover->n_values; i++)
        copies_merge(&locks->voter_roster.copies, handover->values[i]);
    locks->voter_roster.sealing = handover->sealing;
}

static void begin_phase(struct locks *locks, bool sealing)
{
    struct voter_roster *voter_roster = &locks->voter_roster;
    voter_roster->sealing = sealing;
    words_free(&voter_roster->busy);
    map_free(&voter_roster->answered, NULL);
    Wire__Handover handover = WIRE__HANDOVER__INIT;
    handover.values = copies_list(&voter_roster->copies);
    handover.n_values = voter_roster->copies.values.count;
    handover.sealing = sealing;
    locks_record(locks, "handover", "", VOTER_RECORD(HANDOVER, handover, &handover));
    free(handover.values);
}

void voter_roster_recover(struct voter_roster *voter_roster, const Wire__Recovery *recovery)
{
    voter_roster->restart_unix_us = recovery->n_starts > 1 ? recovery->unix_us : 0;
}

void voter_roster_start(struct locks *locks, uint32_t max_voters)
{
    struct voter_roster *voter_roster = &locks->voter_roster;
    voter_roster->max_voters = max_voters;
    if (!voter_roster->restart_unix_us || voter_roster->least_epoch)
        return;
    voter_roster->least_epoch =
        MAX(voter_roster->restart_unix_us / 1000, quorums_epoch(&locks->quorums) + 1);
    voter_roster->floor = MAX(voter_roster->floor, voter_roster->restart_unix_us);
    voter_roster->wary_until_ms = locks->outbox->now_ms + LOCK_REQUEST_LEASE_MS;
    voter_roster_review_soon(locks);
}

void voter_roster_catch_up(struct locks *locks)
{
    struct voter_roster *voter_roster = &locks->voter_roster;
    voter_roster->least_epoch = MAX(voter_roster->least_epoch, quorums_epoch(&locks->quorums) + 1);
    map_free(&voter_roster->answered, NULL);
    voter_roster_review_soon(locks);
}

static bool is_linked(const void *context, uint64_t node)
{
    const struct member *member = member_find(((const struct locks *)context)->coordinator, node);
    return member && (member->state == MEMBER_READY || member->state == MEMBER_REPORTING);
}

static bool has_answered(const void *context, uint64_t node)
{
    return map_get(&((const struct locks *)context)->voter_roster.answered, node);
}

/* Whether the voters that pass can end the epoch with no help from those that were revoked. */
static bool are_all_that_remain(const struct locks *locks, quorums_test *passes)
{
    const Wire__Roster *roster = locks->quorums.roster;
    for (size_t i = 0; i < roster->n_voters; i++)
        if (!passes(locks, roster->voters[i]) &&
            !map_get(&locks->voter_roster.written_off, roster->voters[i]))
            return false;
    return true;
}

static void order_voters(struct locks *locks)
{
    struct voter_roster *voter_roster = &locks->voter_roster;
    Wire__Roster *roster = locks->quorums.roster;
    Wire__Value **values = copies_list(&voter_roster->copies);
    Wire__Poll *order = voter_roster->sealing ? POLL(SEAL, .roster = roster)
                                              : POLL(INSTALL, .roster = roster, .values = values,
                                                     .n_values = voter_roster->copies.values.count);
    for (size_t i = 0; i < roster->n_voters; i++) {
        if (is_linked(locks, roster->voters[i]) && !has_answered(locks, roster->voters[i])) {
            locks_send_when_recorded(locks, roster->voters[i], order);
            voter_roster->review_ms = locks->outbox->now_ms + REPEAT_MS;
        }
    }
    free(values);
}

static void nominate(const struct locks *locks, Wire__Roster *roster, struct map *nominated,
                     uint64_t node)
{
    struct member *member = member_find(locks->coordinator, node);
    if (!member || member->state == MEMBER_LOST || member->hello->passing ||
        map_get(nominated, node))
        return;
    map_put(nominated, node, member);
    roster->voters[roster->n_voters] = node;
    roster->names[roster->n_voters++] = member->hello->name;
}

/* The coordinator, then those that vote already, then the oldest members. */
static Wire__Roster *choose(const struct locks *locks)
{
    const struct deque *members = &locks->coordinator->members.list;
    const Wire__Roster *old = locks->quorums.roster;
    Wire__Roster roster = WIRE__ROSTER__INIT;
    roster.voters = alloc_zeroed(members->count, sizeof *roster.voters);
    roster.names = alloc_zeroed(members->count, sizeof *roster.names);
    struct map nominated = {0};
    nominate(locks, &roster, &nominated, COORDINATOR_NODE);
    for (size_t i = 0; old && i < old->n_voters; i++)
        nominate(locks, &roster, &nominated, old->voters[i]);
    for (size_t i = 0; i < members->count; i++) {
        const uint64_t node = ((const struct member *)deque_at(members, i))->node;
        if (is_linked(locks, node))
            nominate(locks, &roster, &nominated, node);
    }
    const uint32_t most = locks->voter_roster.max_voters;
    size_t count = MIN(roster.n_voters, most ? most : QUORUMS_GRID_VOTERS);
    /* The counts between these would cost more, and survive no more. */
    if (count && count < QUORUMS_GRID_VOTERS)
        count = MIN(count - (count % 2 == 0), QUORUMS_PLANE_VOTERS);
    roster.n_voters = roster.n_names = count;
    roster.busy = locks->voter_roster.busy.items;
    roster.n_busy = locks->voter_roster.busy.count;
    Wire__Roster *chosen = proto_copy(&roster);
    map_free(&nominated, NULL);
    free(roster.voters);
    free(roster.names);
    return chosen;
}

static void issue(struct locks *locks)
{
    if (locks->outbox->now_ms < locks->voter_roster.wary_until_ms)
        lock_state_note_busy(&locks->voter_roster.busy, LOCK_STATE_EVERY_LOCK);
    Wire__Roster *roster = choose(locks);
    roster->epoch = MAX(quorums_epoch(&locks->quorums) + 1, locks->voter_roster.least_epoch);
    roster->floor = locks->voter_roster.floor;
    if (roster->n_voters) {
        outbox_note(locks->outbox, "%zu of the members now vote%s on locks and values",
                    roster->n_voters, roster->n_voters == 1 ? "s" : "");
        locks_adopt(locks, roster);
        begin_phase(locks, false);
        order_voters(locks);
        locks_send_roster(locks, LOCKS_EVERYONE);
    }
    proto_free(roster);
}

static void end_epoch_if_sealed(struct locks *locks)
{
    struct voter_roster *voter_roster = &locks->voter_roster;
    if (quorums_is_covered(&locks->quorums, has_answered, locks)) {
        issue(locks);
    } else if (are_all_that_remain(locks, has_answered)) {
        outbox_warn(locks->outbox, "so many voters were revoked that values may be out of date");
        voter_roster->floor += BLIND_FENCE_LEAP;
        lock_state_note_busy(&voter_roster->busy, LOCK_STATE_EVERY_LOCK);
        issue(locks);
    }
}

static void take_report(struct locks *locks, const Wire__Poll *report)
{
    struct voter_roster *voter_roster = &locks->voter_roster;
    for (size_t i = 0; i < report->n_values; i++)
        copies_merge(&voter_roster->copies, report->values[i]);
    voter_roster->floor = MAX(voter_roster->floor, report->fence);
    for (size_t i = 0; i < report->n_busy; i++)
        lock_state_note_busy(&voter_roster->busy, report->busy[i]);
    end_epoch_if_sealed(locks);
}

void voter_roster_receive(struct locks *locks, uint64_t from, const Wire__Poll *poll)
{
    struct voter_roster *voter_roster = &locks->voter_roster;
    if (poll->kind == WIRE__POLL__KIND__WRITE_OFF && from == COORDINATOR_NODE) {
        map_put(&voter_roster->written_off, poll->ticket, voter_roster);
        voter_roster_review_soon(locks);
    } else if (poll->kind == WIRE__POLL__KIND__WHO && !locks->quorums.roster) {
        issue(locks);
    } else if (poll->kind == WIRE__POLL__KIND__INSTALLED && !voter_roster->sealing) {
        map_put(&voter_roster->answered, from, voter_roster);
    } else if (poll->kind == WIRE__POLL__KIND__SEALED && voter_roster->sealing) {
        map_put(&voter_roster->answered, from, voter_roster);
        take_report(locks, poll);
    }
}

static bool wants_change(struct locks *locks)
{
    const Wire__Roster *roster = locks->quorums.roster;
    Wire__Roster *chosen = choose(locks);
    bool differs =
        chosen->n_voters != roster->n_voters || roster->epoch < locks->voter_roster.least_epoch;
    for (size_t i = 0; !differs && i < roster->n_voters; i++)
        differs = chosen->voters[i] != roster->voters[i];
    proto_free(chosen);
    return differs && (quorums_is_covered(&locks->quorums, is_linked, locks) ||
                       are_all_that_remain(locks, is_linked));
}

void voter_roster_advance(struct locks *locks)
{
    struct voter_roster *voter_roster = &locks->voter_roster;
    if (voter_roster->seen_absent != locks->coordinator->members.absent)
        voter_roster_review_soon(locks);
    voter_roster->seen_absent = locks->coordinator->members.absent;
    if (!voter_roster->review_ms || !outbox_is_due(locks->outbox, voter_roster->review_ms))
        return;
    voter_roster->review_ms = 0;
    if (voter_roster->sealing)
        end_epoch_if_sealed(locks);
    else if (wants_change(locks))
        begin_phase(locks, true);
    if (!voter_roster->review_ms)
        order_voters(locks);
    outbox_is_due(locks->outbox, voter_roster->review_ms);
}

void voter_roster_free(struct voter_roster *voter_roster)
{
    words_free(&voter_roster->busy);
    copies_free(&voter_roster->copies);
    map_free(&voter_roster->answered, NULL);
    map_free(&voter_roster->written_off, NULL);
}
