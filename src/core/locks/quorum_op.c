#include "core/locks/quorum_op.h"

#include "base/text.h"
#include "core/locks/lock_acquire.h"
#include "core/locks/locks.h"
#include "core/locks/register_op.h"
#include "wire/proto.h"

#include <stdlib.h>

enum {
    /* A voter that has owed an answer for this long is passed over until it gives one. */
    PATIENCE_MS = LOCK_REQUEST_REPEAT_MS * 3 / 4,
    MAX_QUORUM_OPS = 10000,
    MAX_NAMED_BYTES = 300,
};

/* They are spread out, so that the tickets of two nodes or of two starts never meet. */
void quorum_op_seed_tickets(struct locks *locks, uint64_t incarnation)
{
    if (!locks->quorum_ops.last_ticket)
        locks->quorum_ops.last_ticket = locks->outbox->node * UINT64_C(0xd1342543de82ef95) +
                                        incarnation * UINT64_C(0x9e3779b97f4a7c15);
}

static bool is_lock_acquire(const struct quorum_op *quorum_op)
{
    return quorum_op->lock_request->kind == WIRE__LOCK_REQUEST__KIND__LOCK;
}

static bool is_prompt(const void *context, uint64_t voter)
{
    const struct locks *locks = context;
    const uint64_t *since_ms = map_get(&locks->quorum_ops.awaited, voter);
    return !since_ms || *since_ms + PATIENCE_MS > locks->outbox->now_ms;
}

void quorum_op_ask(struct quorum_op *quorum_op, uint64_t voter, Wire__Poll *poll)
{
    struct locks *locks = quorum_op->locks;
    if (!map_get(&locks->quorum_ops.awaited, voter))
        map_put(&locks->quorum_ops.awaited, voter,
                alloc_bytes(&locks->outbox->now_ms, sizeof(uint64_t)));
    poll->ticket = quorum_op->ticket;
    poll->name = quorum_op->lock_request->name;
    locks_send(locks, voter, poll);
}

void quorum_op_reply(const struct quorum_op *quorum_op, Wire__Reply *reply)
{
    reply->id = quorum_op->lock_request->id;
    outbox_answer(quorum_op->locks->outbox, quorum_op->client, MESSAGE(REPLY, reply, reply));
}

bool quorum_op_is_answered(const struct quorum_op *quorum_op)
{
    for (size_t i = 0; i < quorum_op->quorum.count; i++)
        if (!map_get(&quorum_op->answers, quorum_op->quorum.voters[i]))
            return false;
    return quorum_op->quorum.count > 0;
}

static void forget_ticket(struct quorum_op *quorum_op)
{
    if (map_get(&quorum_op->locks->quorum_ops.by_ticket, quorum_op->ticket) == quorum_op)
        map_take(&quorum_op->locks->quorum_ops.by_ticket, quorum_op->ticket);
    map_free(&quorum_op->answers, proto_free);
}

static void take_ticket(struct quorum_op *quorum_op, uint64_t ticket)
{
    forget_ticket(quorum_op);
    quorum_op->ticket = ticket;
    map_put(&quorum_op->locks->quorum_ops.by_ticket, ticket, quorum_op);
}

static bool pick(const struct quorum_op *quorum_op, struct quorum *quorum)
{
    return quorums_pick(&quorum_op->locks->quorums, quorum_op->kind, quorum_op->lock_request->name,
                        is_prompt, quorum_op->locks, quorum);
}

static void ask(struct quorum_op *quorum_op)
{
    (is_lock_acquire(quorum_op) ? lock_acquire_ask : register_op_ask)(quorum_op);
}

/* Asks for a later roster, and for a sign of life from each voter that is being passed over. */
static void seek_quorum(struct quorum_op *quorum_op, struct buffer *silent)
{
    struct locks *locks = quorum_op->locks;
    const Wire__Roster *roster = locks->quorums.roster;
    locks_send(locks, COORDINATOR_NODE, POLL(WHO, .ticket = 0));
    for (size_t i = 0; roster && i < roster->n_voters; i++) {
        if (is_prompt(locks, roster->voters[i]))
            continue;
        locks_send(locks, roster->voters[i], POLL(QUERY, .ticket = 0));
        buffer_format(silent, "%s%s", silent->size ? ", " : "", roster->names[i]);
    }
}

static void stall(struct quorum_op *quorum_op, bool tell_program)
{
    struct buffer silent = {0}, why = {0};
    seek_quorum(quorum_op, &silent);
    buffer_add_text(&why, silent.size ? "these voters do not answer: "
                                      : "the coordinator has not named the voters");
    text_add_printable(&why, buffer_text(&silent), MAX_NAMED_BYTES);
    if (tell_program)
        quorum_op_reply(quorum_op, REPLY(STALLED, .why = why.data));
    buffer_free(&silent);
    buffer_free(&why);
}

void quorum_op_begin(struct quorum_op *quorum_op, enum quorum_kind kind)
{
    if (is_lock_acquire(quorum_op))
        lock_acquire_release(quorum_op);
    quorum_op->lock_acquire = (struct lock_acquire){.stamp = quorum_op->lock_acquire.stamp};
    quorum_op->kind = kind;
    quorum_op->quorum.count = 0;
    take_ticket(quorum_op, ++quorum_op->locks->quorum_ops.last_ticket);
    if (pick(quorum_op, &quorum_op->quorum))
        ask(quorum_op);
    else
        stall(quorum_op, false);
}

static bool has_prompt_quorum(const struct quorum_op *quorum_op)
{
    for (size_t i = 0; i < quorum_op->quorum.count; i++)
        if (!is_prompt(quorum_op->locks, quorum_op->quorum.voters[i]))
            return false;
    return quorum_op->quorum.count > 0;
}

static void repeat(struct quorum_op *quorum_op, uint64_t asked_ms)
{
    const bool unrenewed = quorum_op->lock_acquire.held &&
                           quorum_op->lock_acquire.told_ms < quorum_op->lock_request->asked_ms;
    quorum_op->lock_request->asked_ms = asked_ms;
    quorum_op->lock_acquire.wide = quorum_op->lock_acquire.wide || unrenewed;
    if (quorum_op->lock_acquire.held || has_prompt_quorum(quorum_op)) {
        if (unrenewed)
            locks_send(quorum_op->locks, COORDINATOR_NODE, POLL(WHO, .ticket = 0));
        ask(quorum_op);
    } else if (pick(quorum_op, NULL)) {
        quorum_op_begin(quorum_op, quorum_op->kind);
    } else {
        stall(quorum_op, true);
        ask(quorum_op);
    }
}

static void quorum_op_free(void *pointer)
{
    struct quorum_op *quorum_op = pointer;
    proto_free(quorum_op->lock_request);
    proto_free(quorum_op->value);
    map_free(&quorum_op->answers, proto_free);
    free(quorum_op->quorum.voters);
    free(quorum_op);
}

void quorum_op_end(struct quorum_op *quorum_op)
{
    forget_ticket(quorum_op);
    quorum_op_free(map_take(&quorum_op->locks->quorum_ops.by_client, quorum_op->client));
}

static void withdraw(struct quorum_op *quorum_op)
{
    if (is_lock_acquire(quorum_op))
        lock_acquire_release(quorum_op);
    quorum_op_end(quorum_op);
}

void quorum_op_withdraw(struct locks *locks, uint64_t client)
{
    struct quorum_op *quorum_op = map_get(&locks->quorum_ops.by_client, client);
    if (quorum_op)
        withdraw(quorum_op);
}

static void open_quorum_op(struct locks *locks, uint64_t client,
                           const Wire__LockRequest *lock_request)
{
    struct quorum_op *quorum_op = alloc_zeroed(1, sizeof *quorum_op);
    *quorum_op = (struct quorum_op){locks, client, proto_copy(lock_request),
                                    .requested_ms = locks->outbox->now_ms};
    map_put(&locks->quorum_ops.by_client, client, quorum_op);
    if (locks->quorum_ops.by_client.count > MAX_QUORUM_OPS) {
        quorum_op_reply(quorum_op, REPLY(REFUSED, .why = "too many programs wait at this node"));
        quorum_op_end(quorum_op);
    } else if (is_lock_acquire(quorum_op) && lock_request->held) {
        quorum_op->kind = QUORUM_LOCK;
        quorum_op->lock_acquire = (struct lock_acquire){.fence = lock_request->held->fence,
                                                        .seat = lock_request->held->seat,
                                                        .held = true,
                                                        .wide = true};
        take_ticket(quorum_op, lock_request->held->ticket);
        ask(quorum_op);
    } else {
        quorum_op_begin(quorum_op, is_lock_acquire(quorum_op) ? QUORUM_LOCK : QUORUM_READ);
    }
}

/* A holder needs a quorum of the new roster before its lease from the old runs out. */
static void follow_roster(struct locks *locks)
{
    if (locks->quorum_ops.epoch == quorums_epoch(&locks->quorums))
        return;
    locks->quorum_ops.epoch = quorums_epoch(&locks->quorums);
    map_free(&locks->quorum_ops.awaited, free);
    size_t cursor = 0;
    for (struct quorum_op *quorum_op;
         (quorum_op = map_next(&locks->quorum_ops.by_client, &cursor));) {
        quorum_op->quorum.count = 0;
        if (quorum_op->lock_acquire.held) {
            quorum_op->lock_acquire.wide = true;
            take_ticket(quorum_op, quorum_op->ticket);
            ask(quorum_op);
        } else {
            quorum_op_begin(quorum_op, quorum_op->kind);
        }
    }
}

void quorum_op_request(struct locks *locks, uint64_t client, const Wire__LockRequest *lock_request)
{
    follow_roster(locks);
    struct quorum_op *quorum_op = map_get(&locks->quorum_ops.by_client, client);
    if (quorum_op && quorum_op->lock_request->id == lock_request->id &&
        lock_request->kind != WIRE__LOCK_REQUEST__KIND__DROP) {
        quorum_op->requested_ms = locks->outbox->now_ms;
        repeat(quorum_op, lock_request->asked_ms);
    } else if (lock_request->kind != WIRE__LOCK_REQUEST__KIND__REMIND) {
        quorum_op_withdraw(locks, client);
        if (lock_request->kind < WIRE__LOCK_REQUEST__KIND__REMIND)
            open_quorum_op(locks, client, lock_request);
    }
}

void quorum_op_hear(struct locks *locks, uint64_t from, const Wire__Poll *poll)
{
    if (poll->kind != WIRE__POLL__KIND__VOTE && poll->kind != WIRE__POLL__KIND__COPY)
        return;
    follow_roster(locks);
    free(map_take(&locks->quorum_ops.awaited, from));
    struct quorum_op *quorum_op = map_get(&locks->quorum_ops.by_ticket, poll->ticket);
    if (!quorum_op || is_lock_acquire(quorum_op) != (poll->kind == WIRE__POLL__KIND__VOTE))
        return;
    if (is_lock_acquire(quorum_op)) {
        lock_acquire_hear(quorum_op, from, proto_copy(poll));
        return;
    }
    proto_free(map_take(&quorum_op->answers, from));
    map_put(&quorum_op->answers, from, proto_copy(poll));
    if (quorum_op_is_answered(quorum_op))
        register_op_conclude(quorum_op);
}

/* A program that has fallen silent may be cut off or stopped, so its lease is left to run out. */
static void drop_abandoned(struct locks *locks)
{
    struct deque abandoned = {0};
    size_t cursor = 0;
    for (struct quorum_op *quorum_op;
         (quorum_op = map_next(&locks->quorum_ops.by_client, &cursor));)
        if (quorum_op->requested_ms + LOCK_REQUEST_LEASE_MS <= locks->outbox->now_ms)
            deque_push_back(&abandoned, quorum_op);
    for (struct quorum_op *quorum_op; (quorum_op = deque_pop_front(&abandoned));
         quorum_op_end(quorum_op))
        quorum_op_reply(quorum_op, REPLY(LAPSED, .why = ""));
    deque_free(&abandoned, NULL);
}

void quorum_op_advance_all(struct locks *locks)
{
    follow_roster(locks);
    if (locks->quorum_ops.by_client.count &&
        outbox_is_due(locks->outbox, locks->quorum_ops.sweep_ms)) {
        drop_abandoned(locks);
        locks->quorum_ops.sweep_ms = locks->outbox->now_ms + LOCK_REQUEST_LEASE_MS;
        outbox_is_due(locks->outbox, locks->quorum_ops.sweep_ms);
    }
}

void quorum_op_free_all(struct quorum_ops *quorum_ops)
{
    map_free(&quorum_ops->by_client, quorum_op_free);
    map_free(&quorum_ops->by_ticket, NULL);
    map_free(&quorum_ops->awaited, free);
}
