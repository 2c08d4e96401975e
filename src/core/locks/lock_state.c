/* One lock at one voter. It has one turn to give, which is Maekawa's vote, and each giving raises
 * its fencing number. A sole holder keeps the turn. Any other trades it for a numbered seat, so a
 * quorum is no larger for many seats than for one.
 *
 * The turn goes to the first in the queue. If an earlier bid comes, the voter inquires, and a
 * bidder that is not yet in gives the turn back. */
#include "core/locks/locks_parts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_STAKES = 10000, /* a voter does not answer more bids than this */
    MAX_BUSY = 100,
    MAX_DOCKETS = 4096, /* past this, an idle one is folded into the voter's floor */
};

struct stake {
    uint64_t ticket;
    uint64_t node;
    uint64_t stamp;
    uint64_t asked_ms;
    uint64_t expires_ms;
    uint64_t fence, wanted_fence;
    uint32_t seat, wanted_seat;
    bool holding;
    bool inquired;
    bool untold;
};

struct docket {
    char *name;
    uint64_t fence;
    struct deque stakes;
    struct stake *turn;
    bool changed; /* since its last vow */
};

static struct docket *add_docket(struct senate *senate, const char *name, uint64_t fence)
{
    struct docket *docket = alloc_zeroed(1, sizeof *docket);
    *docket = (struct docket){.name = alloc_string(name), .fence = fence};
    names_put(&senate->voter.dockets, docket->name, docket);
    return docket;
}

static struct stake *add_stake(struct senate *senate, struct docket *docket, uint64_t ticket)
{
    struct stake *stake = alloc_zeroed(1, sizeof *stake);
    stake->ticket = ticket;
    deque_push_back(&docket->stakes, stake);
    senate->voter.stakes++;
    return stake;
}

static struct stake *find_stake(const struct docket *docket, uint64_t ticket)
{
    for (size_t i = 0; docket && i < docket->stakes.count; i++)
        if (((struct stake *)deque_at(&docket->stakes, i))->ticket == ticket)
            return deque_at(&docket->stakes, i);
    return NULL;
}

static void drop_stake(struct senate *senate, struct docket *docket, struct stake *stake)
{
    docket->changed = docket->changed || stake->fence;
    if (docket->turn == stake)
        docket->turn = NULL;
    deque_remove(&docket->stakes, stake);
    senate->voter.stakes--;
    free(stake);
}

/* How long it was down is unknown, so each lease starts afresh. */
void docket_recall(struct senate *senate, const Wire__Docket *record)
{
    struct docket *docket = add_docket(senate, record->name, record->fence);
    for (size_t i = 0; i < record->n_stakes; i++) {
        struct stake *stake = add_stake(senate, docket, record->stakes[i]->ticket);
        stake->node = record->stakes[i]->node;
        stake->fence = record->stakes[i]->fence;
        stake->seat = record->stakes[i]->seat;
        stake->expires_ms = senate->outbox->now_ms + PLEA_LEASE_MS;
        if (!stake->seat)
            docket->turn = stake;
    }
}

static void vow(struct senate *senate, const struct docket *docket)
{
    Wire__Stake *promises = alloc_zeroed(docket->stakes.count, sizeof *promises);
    Wire__Docket record = WIRE__DOCKET__INIT;
    record.name = docket->name;
    record.fence = docket->fence;
    record.stakes = alloc_zeroed(docket->stakes.count, sizeof(Wire__Stake *));
    for (size_t i = 0; i < docket->stakes.count; i++) {
        const struct stake *stake = deque_at(&docket->stakes, i);
        promises[i] = (Wire__Stake){PROTOBUF_C_MESSAGE_INIT(&wire__stake__descriptor),
                                    stake->ticket, stake->node, stake->fence, stake->seat};
        if (stake->fence)
            record.stakes[record.n_stakes++] = &promises[i];
    }
    senate_vow(senate, "lock", docket->name, VOW(DOCKET, docket, &record));
    free(record.stakes);
    free(promises);
}

/* A holder that has come from other voters is first, and a bid with no stamp yet is last. */
static bool is_before(const struct stake *one, const struct stake *other)
{
    if (one->holding != other->holding)
        return one->holding;
    return one->stamp != other->stamp ? one->stamp - 1 < other->stamp - 1
                                      : one->ticket < other->ticket;
}

static bool is_wary(const struct senate *senate, const struct docket *docket)
{
    const Wire__Roster *roster = senate->electorate.roster;
    for (size_t i = 0; senate->voter.office.wary && i < roster->n_busy; i++)
        if (strcmp(roster->busy[i], docket->name) == 0 ||
            strcmp(roster->busy[i], DOCKET_EVERY_LOCK) == 0)
            return true;
    return false;
}

static struct stake *first_in_queue(const struct senate *senate, const struct docket *docket)
{
    const bool wary = is_wary(senate, docket);
    struct stake *first = NULL;
    for (size_t i = 0; i < docket->stakes.count; i++) {
        struct stake *stake = deque_at(&docket->stakes, i);
        if (!stake->seat && (stake->holding || !wary) && (!first || is_before(stake, first)))
            first = stake;
    }
    return first;
}

static bool is_taken(const struct docket *docket, uint32_t seat)
{
    for (size_t i = 0; seat && i < docket->stakes.count; i++)
        if (((const struct stake *)deque_at(&docket->stakes, i))->seat == seat)
            return true;
    return false;
}

/* A fencing number that was chosen before this turn was given may not be the highest. */
static void use_turn(struct docket *docket, struct stake *stake)
{
    if ((!stake->holding && stake->wanted_fence < stake->fence) ||
        is_taken(docket, stake->wanted_seat))
        return;
    if (stake->wanted_fence > stake->fence) {
        docket->fence = stake->fence = stake->wanted_fence;
        docket->changed = true;
    }
    if (stake->wanted_seat) {
        stake->seat = stake->wanted_seat;
        docket->turn = NULL;
        docket->changed = stake->untold = true;
    }
}

static void tell(struct senate *senate, const struct docket *docket, const struct stake *stake)
{
    const bool turn = docket->turn == stake;
    Wire__Poll *vote =
        POLL(VOTE, .ticket = stake->ticket, .asked_ms = stake->asked_ms, .fence = stake->fence,
             .seat = stake->seat, .turn = turn, .inquire = turn && stake->inquired,
             .taken = alloc_zeroed(docket->stakes.count, sizeof(uint32_t)));
    for (size_t i = 0; i < docket->stakes.count; i++) {
        const struct stake *other = deque_at(&docket->stakes, i);
        vote->stamp = MAX(vote->stamp, other->stamp);
        if (turn && other->seat)
            vote->taken[vote->n_taken++] = other->seat;
    }
    senate_send_when_vowed(senate, stake->node, vote);
    free(vote->taken);
}

static void give_turns(const struct senate *senate, struct docket *docket)
{
    if (docket->turn)
        use_turn(docket, docket->turn);
    while (!docket->turn && (docket->turn = first_in_queue(senate, docket))) {
        docket->turn->fence = ++docket->fence;
        docket->changed = true;
        use_turn(docket, docket->turn);
    }
    struct stake *turn = docket->turn;
    if (!turn)
        return;
    const bool outranked = first_in_queue(senate, docket) != turn;
    turn->untold = turn->untold || docket->changed || (outranked && !turn->inquired);
    turn->inquired = outranked;
}

static void erase(struct senate *senate, struct docket *docket)
{
    senate_vow(senate, "lock", docket->name, &(Wire__Vow)WIRE__VOW__INIT);
    senate->voter.stakes -= docket->stakes.count;
    docket_free(names_take(&senate->voter.dockets, docket->name));
}

/* It may free the docket. */
static void advance(struct senate *senate, struct docket *docket)
{
    struct voter *voter = &senate->voter;
    if (voter_serves(senate))
        give_turns(senate, docket);
    if (docket->changed)
        vow(senate, docket);
    docket->changed = false;
    for (size_t i = 0; i < docket->stakes.count; i++) {
        struct stake *stake = deque_at(&docket->stakes, i);
        if (stake->untold)
            tell(senate, docket, stake);
        stake->untold = false;
    }
    if (!docket->stakes.count && voter->dockets.count > MAX_DOCKETS) {
        voter->office.floor = MAX(voter->office.floor, docket->fence);
        voter_vow_office(senate);
        erase(senate, docket);
    }
}

void docket_ask(struct senate *senate, uint64_t from, const Wire__Poll *ask)
{
    struct docket *docket = names_get(&senate->voter.dockets, ask->name);
    struct stake *stake = find_stake(docket, ask->ticket);
    if (!stake && senate->voter.stakes >= MAX_STAKES)
        return;
    if (!docket)
        docket = add_docket(senate, ask->name, senate->voter.office.floor);
    if (!stake)
        stake = add_stake(senate, docket, ask->ticket);
    stake->node = from;
    stake->stamp = MAX(stake->stamp, ask->stamp);
    stake->asked_ms = MAX(stake->asked_ms, ask->asked_ms);
    stake->expires_ms = senate->outbox->now_ms + PLEA_LEASE_MS;
    stake->wanted_fence = MAX(stake->wanted_fence, ask->fence);
    stake->wanted_seat = MAX(stake->wanted_seat, ask->seat);
    stake->holding = stake->holding || ask->holding;
    stake->untold = true;
    if (docket->turn == stake && stake->fence <= ask->yielded) {
        stake->fence = 0;
        docket->turn = NULL;
        docket->changed = true;
    }
    advance(senate, docket);
}

void docket_release(struct senate *senate, const Wire__Poll *release)
{
    struct docket *docket = names_get(&senate->voter.dockets, release->name);
    struct stake *stake = find_stake(docket, release->ticket);
    if (stake) {
        drop_stake(senate, docket, stake);
        advance(senate, docket);
    }
}

void docket_sweep_all(struct senate *senate)
{
    for (size_t i = senate->voter.dockets.count; i-- > 0;) {
        struct docket *docket = senate->voter.dockets.entries[i].item;
        for (size_t k = docket->stakes.count; k-- > 0;) {
            struct stake *stake = deque_at(&docket->stakes, k);
            if (stake->expires_ms <= senate->outbox->now_ms)
                drop_stake(senate, docket, stake);
        }
        advance(senate, docket);
    }
}

void docket_note_busy(struct words *busy, const char *name)
{
    if (!words_contain(busy, name) && !words_contain(busy, DOCKET_EVERY_LOCK))
        words_add(busy, busy->count < MAX_BUSY ? name : DOCKET_EVERY_LOCK);
}

void docket_report_all(const struct senate *senate, uint64_t *fence, struct words *busy)
{
    const Wire__Roster *roster = senate->electorate.roster;
    for (size_t i = 0; senate->voter.office.wary && i < roster->n_busy; i++)
        docket_note_busy(busy, roster->busy[i]);
    for (size_t i = 0; i < senate->voter.dockets.count; i++) {
        const struct docket *docket = senate->voter.dockets.entries[i].item;
        *fence = MAX(*fence, docket->fence);
        if (docket->stakes.count)
            docket_note_busy(busy, docket->name);
    }
}

void docket_erase_all(struct senate *senate)
{
    const struct names *dockets = &senate->voter.dockets;
    while (dockets->count)
        erase(senate, dockets->entries[dockets->count - 1].item);
}

void docket_free(void *pointer)
{
    struct docket *docket = pointer;
    deque_free(&docket->stakes, free);
    free(docket->name);
    free(docket);
}
