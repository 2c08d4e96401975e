#include "core/locks/locks.h"

#include "core/locks/copies.h"
#include "core/locks/lock_state.h"
#include "core/locks/quorum_op.h"
#include "core/locks/voter.h"
#include "core/locks/voter_roster.h"
#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <stdlib.h>

struct deferred_poll {
    uint64_t voter_records;
    uint64_t to;
    Wire__Poll *poll;
};

void locks_init(struct locks *locks, struct outbox *outbox, const struct coordinator *coordinator)
{
    *locks = (struct locks){
        .outbox = outbox, .coordinator = coordinator, .voter.term = WIRE__TERM__INIT};
}

void locks_recover(struct locks *locks, const Wire__Recovery *recovery)
{
    voter_roster_recover(&locks->voter_roster, recovery);
}

void locks_describe(struct locks *locks, const Wire__Hello *capacity)
{
    quorum_op_seed_tickets(locks, capacity->incarnation);
    voter_roster_start(locks, capacity->max_voters);
}

static void transmit(const struct locks *locks, uint64_t to, Wire__Poll *poll)
{
    struct overlay *overlay = locks->outbox->overlay;
    if (to == LOCKS_EVERYONE)
        overlay_flood(overlay, MESSAGE(POLL, poll, poll));
    else if (poll->kind == WIRE__POLL__KIND__RELEASE || poll->kind == WIRE__POLL__KIND__SETTLE)
        overlay_send_unreliably(overlay, to, MESSAGE(POLL, poll, poll));
    else
        overlay_send(overlay, to, MESSAGE(POLL, poll, poll));
}

void locks_send(struct locks *locks, uint64_t to, Wire__Poll *poll)
{
    poll->epoch = quorums_epoch(&locks->quorums);
    transmit(locks, to, poll);
}

void locks_send_when_recorded(struct locks *locks, uint64_t to, Wire__Poll *poll)
{
    poll->epoch = quorums_epoch(&locks->quorums);
    if (locks->durable_voter_records == locks->voter_records) {
        transmit(locks, to, poll);
    } else if (locks->deferred.count < LOCKS_MAX_DEFERRED) {
        struct deferred_poll *deferred = alloc_zeroed(1, sizeof *deferred);
        *deferred = (struct deferred_poll){locks->voter_records, to, proto_copy(poll)};
        deque_push_back(&locks->deferred, deferred);
    }
}

void locks_send_roster(struct locks *locks, uint64_t to)
{
    if (locks->quorums.roster && to != locks->outbox->node)
        locks_send_when_recorded(locks, to, POLL(ROSTER, .roster = locks->quorums.roster));
}

/* A restored coordinator may know of no roster. */
void locks_linked(struct locks *locks)
{
    locks_send_roster(locks, COORDINATOR_NODE);
}

void locks_record(struct locks *locks, const char *table, const char *name,
                  Wire__VoterRecord *voter_record)
{
    voter_record->key = alloc_format("%s/%s", table, name);
    locks->voter_records++;
    outbox_emit(locks->outbox, &(struct effect){EFFECT_VOTER_RECORD, .voter_record = voter_record});
    free(voter_record->key);
}

static void deferred_free(void *pointer)
{
    proto_free(((struct deferred_poll *)pointer)->poll);
    free(pointer);
}

void locks_recorded(struct locks *locks, uint64_t count)
{
    locks->durable_voter_records = count;
    while (locks->deferred.count) {
        struct deferred_poll *oldest = deque_at(&locks->deferred, 0);
        if (oldest->voter_records > count)
            return;
        transmit(locks, oldest->to, oldest->poll);
        deferred_free(deque_pop_front(&locks->deferred));
    }
}

void locks_adopt(struct locks *locks, const Wire__Roster *roster)
{
    if (roster->epoch <= quorums_epoch(&locks->quorums))
        return;
    quorums_adopt(&locks->quorums, roster);
    voter_record_term(locks);
}

void locks_recall(struct locks *locks, const Wire__VoterRecord *voter_record)
{
    if (voter_record->body_case == WIRE__VOTER_RECORD__BODY_TERM)
        voter_recall_term(locks, voter_record->term);
    else if (voter_record->body_case == WIRE__VOTER_RECORD__BODY_LOCK_STATE)
        lock_state_recall(locks, voter_record->lock_state);
    else if (voter_record->body_case == WIRE__VOTER_RECORD__BODY_VALUE)
        copies_merge(&locks->voter.copies, voter_record->value);
    else if (voter_record->body_case == WIRE__VOTER_RECORD__BODY_HANDOVER)
        voter_roster_recall(locks, voter_record->handover);
}

static void take_poll(struct locks *locks, uint64_t from, const Wire__Poll *poll)
{
    const uint64_t former = quorums_epoch(&locks->quorums);
    if (poll->roster)
        locks_adopt(locks, poll->roster);
    const uint64_t epoch = quorums_epoch(&locks->quorums);
    if (epoch != former && locks->outbox->node == COORDINATOR_NODE)
        voter_roster_catch_up(locks);
    if (poll->kind == WIRE__POLL__KIND__WRITE_OFF || poll->epoch == epoch) {
        voter_receive(locks, from, poll);
        quorum_op_hear(locks, from, poll);
        if (locks->outbox->node == COORDINATOR_NODE)
            voter_roster_receive(locks, from, poll);
    } else if (poll->epoch < epoch) {
        locks_send_roster(locks, from);
    }
}

bool locks_receive(struct locks *locks, const Wire__Message *message)
{
    switch (message->body_case) {
    case WIRE__MESSAGE__BODY_POLL:
        voter_keep_early(&locks->voter, message);
        take_poll(locks, message->from, message->poll);
        return true;
    case WIRE__MESSAGE__BODY_LOCK_REQUEST:
        quorum_op_request(locks, message->from, message->lock_request);
        return true;
    case WIRE__MESSAGE__BODY_HELLO:
        if (!message->hello->update)
            locks_send_roster(locks, message->from);
        voter_roster_review_soon(locks);
        return false;
    case WIRE__MESSAGE__BODY_GOODBYE:
    case WIRE__MESSAGE__BODY_STEER:
        voter_roster_review_soon(locks);
        return false;
    default:
        return false;
    }
}

void locks_client_gone(struct locks *locks, uint64_t client)
{
    quorum_op_withdraw(locks, client);
}

void locks_advance(struct locks *locks)
{
    voter_roster_advance(locks);
    voter_advance(locks);
    quorum_op_advance_all(locks);
}

void locks_free(struct locks *locks)
{
    quorums_free(&locks->quorums);
    deque_free(&locks->deferred, deferred_free);
    voter_free(&locks->voter);
    voter_roster_free(&locks->voter_roster);
    lock_state_free_all(&locks->lock_states);
    quorum_op_free_all(&locks->quorum_ops);
}
