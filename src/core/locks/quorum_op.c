#include "core/locks/quorum_op.h"

#include "base/text.h"
#include "wire/proto.h"

#include <stdlib.h>

enum {
    /* A voter that has owed an answer for this long is passed over until it gives one. */
    PATIENCE_MS = PLEA_REPEAT_MS * 3 / 4,
    MAX_SUITS = 10000,
    MAX_NAMED_BYTES = 300,
};

static bool is_bid(const struct suit *suit)
{
    return suit->plea->kind == WIRE__PLEA__KIND__LOCK;
}

static bool is_prompt(const void *context, uint64_t voter)
{
    const struct senate *senate = context;
    const uint64_t *since_ms = map_get(&senate->awaited, voter);
    return !since_ms || *since_ms + PATIENCE_MS > senate->outbox->now_ms;
}

void suit_ask(struct suit *suit, uint64_t voter, Wire__Poll *poll)
{
    struct senate *senate = suit->senate;
    if (!map_get(&senate->awaited, voter))
        map_put(&senate->awaited, voter, alloc_bytes(&senate->outbox->now_ms, sizeof(uint64_t)));
    poll->ticket = suit->ticket;
    poll->name = suit->plea->name;
    senate_send(senate, voter, poll);
}

void suit_reply(const struct suit *suit, Wire__Reply *reply)
{
    reply->id = suit->plea->id;
    outbox_answer(suit->senate->outbox, suit->client, MESSAGE(REPLY, reply, reply));
}

bool suit_is_answered(const struct suit *suit)
{
    for (size_t i = 0; i < suit->quorum.count; i++)
        if (!map_get(&suit->answers, suit->quorum.voters[i]))
            return false;
    return suit->quorum.count > 0;
}

static void forget_ticket(struct suit *suit)
{
    if (map_get(&suit->senate->tickets, suit->ticket) == suit)
        map_take(&suit->senate->tickets, suit->ticket);
    map_free(&suit->answers, proto_free);
}

static void take_ticket(struct suit *suit, uint64_t ticket)
{
    forget_ticket(suit);
    suit->ticket = ticket;
    map_put(&suit->senate->tickets, ticket, suit);
}

static bool pick(const struct suit *suit, struct quorum *quorum)
{
    return electorate_pick(&suit->senate->electorate, suit->kind, suit->plea->name, is_prompt,
                           suit->senate, quorum);
}

static void ask(struct suit *suit)
{
    (is_bid(suit) ? bid_ask : motion_ask)(suit);
}

/* Asks for a later roster, and for a sign of life from each voter that is being passed over. */
static void seek_quorum(struct suit *suit, struct buffer *silent)
{
    struct senate *senate = suit->senate;
    const Wire__Roster *roster = senate->electorate.roster;
    senate_send(senate, COORDINATOR_NODE, POLL(WHO, .ticket = 0));
    for (size_t i = 0; roster && i < roster->n_voters; i++) {
        if (is_prompt(senate, roster->voters[i]))
            continue;
        senate_send(senate, roster->voters[i], POLL(QUERY, .ticket = 0));
        buffer_format(silent, "%s%s", silent->size ? ", " : "", roster->names[i]);
    }
}

static void stall(struct suit *suit, bool aloud)
{
    struct buffer silent = {0}, why = {0};
    seek_quorum(suit, &silent);
    buffer_add_text(&why, silent.size ? "these voters do not answer: "
                                      : "the coordinator has not named the voters");
    text_add_printable(&why, buffer_text(&silent), MAX_NAMED_BYTES);
    if (aloud)
        suit_reply(suit, REPLY(STALLED, .why = why.data));
    buffer_free(&silent);
    buffer_free(&why);
}

void suit_begin(struct suit *suit, enum quorum_kind kind)
{
    if (is_bid(suit))
        bid_release(suit);
    suit->bid = (struct bid){.stamp = suit->bid.stamp};
    suit->kind = kind;
    suit->quorum.count = 0;
    take_ticket(suit, ++suit->senate->last_ticket);
    if (pick(suit, &suit->quorum))
        ask(suit);
    else
        stall(suit, false);
}

static bool has_prompt_quorum(const struct suit *suit)
{
    for (size_t i = 0; i < suit->quorum.count; i++)
        if (!is_prompt(suit->senate, suit->quorum.voters[i]))
            return false;
    return suit->quorum.count > 0;
}

static void repeat(struct suit *suit, uint64_t asked_ms)
{
    const bool unrenewed = suit->bid.in && suit->bid.told_ms < suit->plea->asked_ms;
    suit->plea->asked_ms = asked_ms;
    suit->bid.wide = suit->bid.wide || unrenewed;
    if (suit->bid.in || has_prompt_quorum(suit)) {
        if (unrenewed)
            senate_send(suit->senate, COORDINATOR_NODE, POLL(WHO, .ticket = 0));
        ask(suit);
    } else if (pick(suit, NULL)) {
        suit_begin(suit, suit->kind);
    } else {
        stall(suit, true);
        ask(suit);
    }
}

void suit_end(struct suit *suit)
{
    forget_ticket(suit);
    suit_free(map_take(&suit->senate->suits, suit->client));
}

static void withdraw(struct suit *suit)
{
    if (is_bid(suit))
        bid_release(suit);
    suit_end(suit);
}

void senate_client_gone(struct senate *senate, uint64_t client)
{
    struct suit *suit = map_get(&senate->suits, client);
    if (suit)
        withdraw(suit);
}

static void open_suit(struct senate *senate, uint64_t client, const Wire__Plea *plea)
{
    struct suit *suit = alloc_zeroed(1, sizeof *suit);
    *suit = (struct suit){senate, client, proto_copy(plea), .pleaded_ms = senate->outbox->now_ms};
    map_put(&senate->suits, client, suit);
    if (senate->suits.count > MAX_SUITS) {
        suit_reply(suit, REPLY(REFUSED, .why = "too many programs wait at this node"));
        suit_end(suit);
    } else if (is_bid(suit) && plea->held) {
        suit->kind = QUORUM_LOCK;
        suit->bid = (struct bid){
            .fence = plea->held->fence, .seat = plea->held->seat, .in = true, .wide = true};
        take_ticket(suit, plea->held->ticket);
        ask(suit);
    } else {
        suit_begin(suit, is_bid(suit) ? QUORUM_LOCK : QUORUM_READ);
    }
}

/* A holder needs a quorum of the new roster before its lease from the old runs out. */
static void follow_roster(struct senate *senate)
{
    if (senate->suits_epoch == electorate_epoch(&senate->electorate))
        return;
    senate->suits_epoch = electorate_epoch(&senate->electorate);
    map_free(&senate->awaited, free);
    size_t cursor = 0;
    for (struct suit *suit; (suit = map_next(&senate->suits, &cursor));) {
        suit->quorum.count = 0;
        if (suit->bid.in) {
            suit->bid.wide = true;
            take_ticket(suit, suit->ticket);
            ask(suit);
        } else {
            suit_begin(suit, suit->kind);
        }
    }
}

void suit_plead(struct senate *senate, uint64_t client, const Wire__Plea *plea)
{
    follow_roster(senate);
    struct suit *suit = map_get(&senate->suits, client);
    if (suit && suit->plea->id == plea->id && plea->kind != WIRE__PLEA__KIND__DROP) {
        suit->pleaded_ms = senate->outbox->now_ms;
        repeat(suit, plea->asked_ms);
    } else if (plea->kind != WIRE__PLEA__KIND__REMIND) {
        senate_client_gone(senate, client);
        if (plea->kind < WIRE__PLEA__KIND__REMIND)
            open_suit(senate, client, plea);
    }
}

void suit_hear(struct senate *senate, uint64_t from, const Wire__Poll *poll)
{
    if (poll->kind != WIRE__POLL__KIND__VOTE && poll->kind != WIRE__POLL__KIND__COPY)
        return;
    follow_roster(senate);
    free(map_take(&senate->awaited, from));
    struct suit *suit = map_get(&senate->tickets, poll->ticket);
    if (!suit || is_bid(suit) != (poll->kind == WIRE__POLL__KIND__VOTE))
        return;
    if (is_bid(suit)) {
        bid_hear(suit, from, proto_copy(poll));
        return;
    }
    proto_free(map_take(&suit->answers, from));
    map_put(&suit->answers, from, proto_copy(poll));
    if (suit_is_answered(suit))
        motion_conclude(suit);
}

/* A program that has fallen silent may be cut off or stopped, so its lease is left to run out. */
static void drop_abandoned(struct senate *senate)
{
    struct deque abandoned = {0};
    size_t cursor = 0;
    for (struct suit *suit; (suit = map_next(&senate->suits, &cursor));)
        if (suit->pleaded_ms + PLEA_LEASE_MS <= senate->outbox->now_ms)
            deque_push_back(&abandoned, suit);
    for (struct suit *suit; (suit = deque_pop_front(&abandoned)); suit_end(suit))
        suit_reply(suit, REPLY(LAPSED, .why = ""));
    deque_free(&abandoned, NULL);
}

void suit_advance_all(struct senate *senate)
{
    follow_roster(senate);
    if (senate->suits.count && outbox_is_due(senate->outbox, senate->sweep_ms)) {
        drop_abandoned(senate);
        senate->sweep_ms = senate->outbox->now_ms + PLEA_LEASE_MS;
        outbox_is_due(senate->outbox, senate->sweep_ms);
    }
}

void suit_free(void *pointer)
{
    struct suit *suit = pointer;
    proto_free(suit->plea);
    proto_free(suit->value);
    map_free(&suit->answers, proto_free);
    free(suit->quorum.voters);
    free(suit);
}
