#include "core/locks/lock_state.h"

#include "core/locks/locks.h"
#include "core/locks/voter.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_LOCK_ENTRIES = 10000, /* a voter does not answer more requests than this */
    MAX_BUSY = 100,
    MAX_LOCK_STATES = 4096, /* past this, an idle one is folded into the voter's floor */
};

struct lock_entry {
    uint64_t ticket;
    uint64_t node;
    uint64_t stamp;
    uint64_t asked_ms;
    uint64_t expires_ms;
    uint64_t fence, wanted_fence;
    uint32_t seat, wanted_seat;
    bool holding;
    bool inquired;
    bool needs_answer;
};

struct lock_state {
    char *name;
    uint64_t fence;
    struct deque lock_entries;
    struct lock_entry *turn;
    bool changed; /* since its last voter record */
};

static struct lock_state *add_lock_state(struct locks *locks, const char *name, uint64_t fence)
{
    struct lock_state *lock_state = alloc_zeroed(1, sizeof *lock_state);
    *lock_state = (struct lock_state){.name = alloc_string(name), .fence = fence};
    names_put(&locks->lock_states.by_name, lock_state->name, lock_state);
    return lock_state;
}

static struct lock_entry *add_lock_entry(struct locks *locks, struct lock_state *lock_state,
                                         uint64_t ticket)
{
    struct lock_entry *lock_entry = alloc_zeroed(1, sizeof *lock_entry);
    lock_entry->ticket = ticket;
    deque_push_back(&lock_state->lock_entries, lock_entry);
    locks->lock_states.requests++;
    return lock_entry;
}

static struct lock_entry *find_lock_entry(const struct lock_state *lock_state, uint64_t ticket)
{
    for (size_t i = 0; lock_state && i < lock_state->lock_entries.count; i++)
        if (((struct lock_entry *)deque_at(&lock_state->lock_entries, i))->ticket == ticket)
            return deque_at(&lock_state->lock_entries, i);
    return NULL;
}

static void drop_lock_entry(struct locks *locks, struct lock_state *lock_state,
                            struct lock_entry *lock_entry)
{
    lock_state->changed = lock_state->changed || lock_entry->fence;
    if (lock_state->turn == lock_entry)
        lock_state->turn = NULL;
    deque_remove(&lock_state->lock_entries, lock_entry);
    assert(locks->lock_states.requests > 0);
    locks->lock_states.requests--;
    free(lock_entry);
}

/* How long it was down is unknown, so each lease starts afresh. */
void lock_state_recall(struct locks *locks, const Wire__LockState *record)
{
    struct lock_state *lock_state = add_lock_state(locks, record->name, record->fence);
    for (size_t i = 0; i < record->n_lock_entries; i++) {
        struct lock_entry *lock_entry =
            add_lock_entry(locks, lock_state, record->lock_entries[i]->ticket);
        lock_entry->node = record->lock_entries[i]->node;
        lock_entry->fence = record->lock_entries[i]->fence;
        lock_entry->seat = record->lock_entries[i]->seat;
        lock_entry->expires_ms = locks->outbox->now_ms + LOCK_REQUEST_LEASE_MS;
        if (!lock_entry->seat)
            lock_state->turn = lock_entry;
    }
}

static void record_state(struct locks *locks, const struct lock_state *lock_state)
{
    Wire__LockEntry *promises = alloc_zeroed(lock_state->lock_entries.count, sizeof *promises);
    Wire__LockState record = WIRE__LOCK_STATE__INIT;
    record.name = lock_state->name;
    record.fence = lock_state->fence;
    record.lock_entries = alloc_zeroed(lock_state->lock_entries.count, sizeof(Wire__LockEntry *));
    for (size_t i = 0; i < lock_state->lock_entries.count; i++) {
        const struct lock_entry *lock_entry = deque_at(&lock_state->lock_entries, i);
        promises[i] = (Wire__LockEntry){PROTOBUF_C_MESSAGE_INIT(&wire__lock_entry__descriptor),
                                        lock_entry->ticket, lock_entry->node, lock_entry->fence,
                                        lock_entry->seat};
        if (lock_entry->fence)
            record.lock_entries[record.n_lock_entries++] = &promises[i];
    }
    locks_record(locks, "lock", lock_state->name, VOTER_RECORD(LOCK_STATE, lock_state, &record));
    free(record.lock_entries);
    free(promises);
}

/* A holder that has come from other voters is first, and a request with no stamp yet is last. */
static bool is_before(const struct lock_entry *one, const struct lock_entry *other)
{
    if (one->holding != other->holding)
        return one->holding;
    return one->stamp != other->stamp ? one->stamp - 1 < other->stamp - 1
                                      : one->ticket < other->ticket;
}

static bool is_wary(const struct locks *locks, const struct lock_state *lock_state)
{
    const Wire__Roster *roster = locks->quorums.roster;
    for (size_t i = 0; locks->voter.term.wary && i < roster->n_busy; i++)
        if (strcmp(roster->busy[i], lock_state->name) == 0 ||
            strcmp(roster->busy[i], LOCK_STATE_EVERY_LOCK) == 0)
            return true;
    return false;
}

static struct lock_entry *first_in_queue(const struct locks *locks,
                                         const struct lock_state *lock_state)
{
    const bool wary = is_wary(locks, lock_state);
    struct lock_entry *first = NULL;
    for (size_t i = 0; i < lock_state->lock_entries.count; i++) {
        struct lock_entry *lock_entry = deque_at(&lock_state->lock_entries, i);
        if (!lock_entry->seat && (lock_entry->holding || !wary) &&
            (!first || is_before(lock_entry, first)))
            first = lock_entry;
    }
    return first;
}

static bool is_taken(const struct lock_state *lock_state, uint32_t seat)
{
    for (size_t i = 0; seat && i < lock_state->lock_entries.count; i++)
        if (((const struct lock_entry *)deque_at(&lock_state->lock_entries, i))->seat == seat)
            return true;
    return false;
}

/* A fencing number that was chosen before this turn was given may not be the highest. */
static void use_turn(struct lock_state *lock_state, struct lock_entry *lock_entry)
{
    if ((!lock_entry->holding && lock_entry->wanted_fence < lock_entry->fence) ||
        is_taken(lock_state, lock_entry->wanted_seat))
        return;
    if (lock_entry->wanted_fence > lock_entry->fence) {
        lock_state->fence = lock_entry->fence = lock_entry->wanted_fence;
        lock_state->changed = true;
    }
    if (lock_entry->wanted_seat) {
        lock_entry->seat = lock_entry->wanted_seat;
        lock_state->turn = NULL;
        lock_state->changed = lock_entry->needs_answer = true;
    }
}

static void tell(struct locks *locks, const struct lock_state *lock_state,
                 const struct lock_entry *lock_entry)
{
    const bool turn = lock_state->turn == lock_entry;
    Wire__Poll *vote =
        POLL(VOTE, .ticket = lock_entry->ticket, .asked_ms = lock_entry->asked_ms,
             .fence = lock_entry->fence, .seat = lock_entry->seat, .turn = turn,
             .inquire = turn && lock_entry->inquired,
             .taken = alloc_zeroed(lock_state->lock_entries.count, sizeof(uint32_t)));
    for (size_t i = 0; i < lock_state->lock_entries.count; i++) {
        const struct lock_entry *other = deque_at(&lock_state->lock_entries, i);
        vote->stamp = MAX(vote->stamp, other->stamp);
        if (turn && other->seat)
            vote->taken[vote->n_taken++] = other->seat;
    }
    locks_send_when_recorded(locks, lock_entry->node, vote);
    free(vote->taken);
}

static void give_turns(const struct locks *locks, struct lock_state *lock_state)
{
    if (lock_state->turn)
        use_turn(lock_state, lock_state->turn);
    while (!lock_state->turn && (lock_state->turn = first_in_queue(locks, lock_state))) {
        lock_state->turn->fence = ++lock_state->fence;
        lock_state->changed = true;
        use_turn(lock_state, lock_state->turn);
    }
    struct lock_entry *turn = lock_state->turn;
    if (!turn)
        return;
    const bool outranked = first_in_queue(locks, lock_state) != turn;
    turn->needs_answer =
        turn->needs_answer || lock_state->changed || (outranked && !turn->inquired);
    turn->inquired = outranked;
}

static void lock_state_free(void *pointer)
{
    struct lock_state *lock_state = pointer;
    deque_free(&lock_state->lock_entries, free);
    free(lock_state->name);
    free(lock_state);
}

static void erase(struct locks *locks, struct lock_state *lock_state)
{
    locks_record(locks, "lock", lock_state->name, &(Wire__VoterRecord)WIRE__VOTER_RECORD__INIT);
    locks->lock_states.requests -= lock_state->lock_entries.count;
    lock_state_free(names_take(&locks->lock_states.by_name, lock_state->name));
}

/* It may free the lock state. */
static void advance(struct locks *locks, struct lock_state *lock_state)
{
    if (voter_serves(locks))
        give_turns(locks, lock_state);
    if (lock_state->changed)
        record_state(locks, lock_state);
    lock_state->changed = false;
    for (size_t i = 0; i < lock_state->lock_entries.count; i++) {
        struct lock_entry *lock_entry = deque_at(&lock_state->lock_entries, i);
        if (lock_entry->needs_answer)
            tell(locks, lock_state, lock_entry);
        lock_entry->needs_answer = false;
    }
    if (!lock_state->lock_entries.count && locks->lock_states.by_name.count > MAX_LOCK_STATES) {
        voter_raise_floor(locks, lock_state->fence);
        erase(locks, lock_state);
    }
}

void lock_state_ask(struct locks *locks, uint64_t from, const Wire__Poll *ask)
{
    struct lock_state *lock_state = names_get(&locks->lock_states.by_name, ask->name);
    struct lock_entry *lock_entry = find_lock_entry(lock_state, ask->ticket);
    if (!lock_entry && locks->lock_states.requests >= MAX_LOCK_ENTRIES)
        return;
    if (!lock_state)
        lock_state = add_lock_state(locks, ask->name, locks->voter.term.floor);
    if (!lock_entry)
        lock_entry = add_lock_entry(locks, lock_state, ask->ticket);
    lock_entry->node = from;
    lock_entry->stamp = MAX(lock_entry->stamp, ask->stamp);
    lock_entry->asked_ms = MAX(lock_entry->asked_ms, ask->asked_ms);
    lock_entry->expires_ms = locks->outbox->now_ms + LOCK_REQUEST_LEASE_MS;
    lock_entry->wanted_fence = MAX(lock_entry->wanted_fence, ask->fence);
    lock_entry->wanted_seat = MAX(lock_entry->wanted_seat, ask->seat);
    lock_entry->holding = lock_entry->holding || ask->holding;
    lock_entry->needs_answer = true;
    if (lock_state->turn == lock_entry && lock_entry->fence <= ask->yielded) {
        lock_entry->fence = 0;
        lock_state->turn = NULL;
        lock_state->changed = true;
    }
    advance(locks, lock_state);
}

void lock_state_release(struct locks *locks, const Wire__Poll *release)
{
    struct lock_state *lock_state = names_get(&locks->lock_states.by_name, release->name);
    struct lock_entry *lock_entry = find_lock_entry(lock_state, release->ticket);
    if (lock_entry) {
        drop_lock_entry(locks, lock_state, lock_entry);
        advance(locks, lock_state);
    }
}

void lock_state_sweep_all(struct locks *locks)
{
    for (size_t i = locks->lock_states.by_name.count; i-- > 0;) {
        struct lock_state *lock_state = locks->lock_states.by_name.entries[i].item;
        for (size_t k = lock_state->lock_entries.count; k-- > 0;) {
            struct lock_entry *lock_entry = deque_at(&lock_state->lock_entries, k);
            if (lock_entry->expires_ms <= locks->outbox->now_ms)
                drop_lock_entry(locks, lock_state, lock_entry);
        }
        advance(locks, lock_state);
    }
}

void lock_state_note_busy(struct words *busy, const char *name)
{
    if (!words_contain(busy, name) && !words_contain(busy, LOCK_STATE_EVERY_LOCK))
        words_add(busy, busy->count < MAX_BUSY ? name : LOCK_STATE_EVERY_LOCK);
}

void lock_state_report_all(const struct locks *locks, uint64_t *fence, struct words *busy)
{
    const Wire__Roster *roster = locks->quorums.roster;
    for (size_t i = 0; locks->voter.term.wary && i < roster->n_busy; i++)
        lock_state_note_busy(busy, roster->busy[i]);
    for (size_t i = 0; i < locks->lock_states.by_name.count; i++) {
        const struct lock_state *lock_state = locks->lock_states.by_name.entries[i].item;
        *fence = MAX(*fence, lock_state->fence);
        if (lock_state->lock_entries.count)
            lock_state_note_busy(busy, lock_state->name);
    }
}

void lock_state_erase_all(struct locks *locks)
{
    const struct names *lock_states = &locks->lock_states.by_name;
    while (lock_states->count)
        erase(locks, lock_states->entries[lock_states->count - 1].item);
    assert(locks->lock_states.requests == 0);
}

void lock_state_free_all(struct lock_states *lock_states)
{
    names_free(&lock_states->by_name, lock_state_free);
}
