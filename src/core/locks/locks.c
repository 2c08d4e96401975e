#include "core/locks/quorum_op.h"

#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <stdlib.h>

struct deferred_poll {
    uint64_t vows;
    uint64_t to;
    Wire__Poll *poll;
};

void senate_init(struct senate *senate, struct outbox *outbox, const struct batch *batch)
{
    *senate = (struct senate){.outbox = outbox, .batch = batch, .voter.office = WIRE__OFFICE__INIT};
}

void senate_recover(struct senate *senate, const Wire__Recovery *recovery)
{
    senate->registrar.restart_unix_us = recovery->n_starts > 1 ? recovery->unix_us : 0;
}

void senate_describe(struct senate *senate, const Wire__Hello *capacity)
{
    /* Spread out, so that the tickets of two nodes or of two starts never meet. */
    if (!senate->last_ticket)
        senate->last_ticket = senate->outbox->node * UINT64_C(0xd1342543de82ef95) +
                              capacity->incarnation * UINT64_C(0x9e3779b97f4a7c15);
    senate->registrar.max_voters = capacity->max_voters;
    registrar_restart(senate);
}

static void transmit(const struct senate *senate, uint64_t to, Wire__Poll *poll)
{
    struct overlay *overlay = senate->outbox->overlay;
    if (to == SENATE_EVERYONE)
        overlay_flood(overlay, MESSAGE(POLL, poll, poll));
    else if (poll->kind == WIRE__POLL__KIND__RELEASE || poll->kind == WIRE__POLL__KIND__SETTLE)
        overlay_toss(overlay, to, MESSAGE(POLL, poll, poll));
    else
        overlay_send(overlay, to, MESSAGE(POLL, poll, poll));
}

void senate_send(struct senate *senate, uint64_t to, Wire__Poll *poll)
{
    poll->epoch = electorate_epoch(&senate->electorate);
    transmit(senate, to, poll);
}

void senate_send_when_vowed(struct senate *senate, uint64_t to, Wire__Poll *poll)
{
    poll->epoch = electorate_epoch(&senate->electorate);
    if (senate->durable_vows == senate->vows) {
        transmit(senate, to, poll);
    } else if (senate->deferred.count < SENATE_MAX_DEFERRED) {
        struct deferred_poll *deferred = alloc_zeroed(1, sizeof *deferred);
        *deferred = (struct deferred_poll){senate->vows, to, proto_copy(poll)};
        deque_push_back(&senate->deferred, deferred);
    }
}

void senate_send_roster(struct senate *senate, uint64_t to)
{
    if (senate->electorate.roster && to != senate->outbox->node)
        senate_send_when_vowed(senate, to, POLL(ROSTER, .roster = senate->electorate.roster));
}

/* A restored coordinator may know of no roster. */
void senate_linked(struct senate *senate)
{
    senate_send_roster(senate, COORDINATOR_NODE);
}

void senate_vow(struct senate *senate, const char *shelf, const char *name, Wire__Vow *vow)
{
    vow->key = alloc_format("%s/%s", shelf, name);
    senate->vows++;
    outbox_emit(senate->outbox, &(struct effect){EFFECT_VOW, .vow = vow});
    free(vow->key);
}

static void deferred_free(void *pointer)
{
    proto_free(((struct deferred_poll *)pointer)->poll);
    free(pointer);
}

void senate_vowed(struct senate *senate, uint64_t count)
{
    senate->durable_vows = count;
    while (senate->deferred.count) {
        struct deferred_poll *oldest = deque_at(&senate->deferred, 0);
        if (oldest->vows > count)
            return;
        transmit(senate, oldest->to, oldest->poll);
        deferred_free(deque_pop_front(&senate->deferred));
    }
}

void senate_adopt(struct senate *senate, const Wire__Roster *roster)
{
    if (roster->epoch <= electorate_epoch(&senate->electorate))
        return;
    electorate_adopt(&senate->electorate, roster);
    voter_vow_office(senate);
}

void senate_recall(struct senate *senate, const Wire__Vow *vow)
{
    if (vow->body_case == WIRE__VOW__BODY_OFFICE)
        voter_recall_office(senate, vow->office);
    else if (vow->body_case == WIRE__VOW__BODY_DOCKET)
        docket_recall(senate, vow->docket);
    else if (vow->body_case == WIRE__VOW__BODY_VALUE)
        copies_merge(&senate->voter.copies, vow->value);
    else if (vow->body_case == WIRE__VOW__BODY_HANDOVER)
        registrar_recall(senate, vow->handover);
}

static void take_poll(struct senate *senate, uint64_t from, const Wire__Poll *poll)
{
    const uint64_t former = electorate_epoch(&senate->electorate);
    if (poll->roster)
        senate_adopt(senate, poll->roster);
    const uint64_t epoch = electorate_epoch(&senate->electorate);
    if (epoch != former && senate->outbox->node == COORDINATOR_NODE)
        registrar_catch_up(senate);
    if (poll->kind == WIRE__POLL__KIND__WRITE_OFF || poll->epoch == epoch) {
        voter_receive(senate, from, poll);
        suit_hear(senate, from, poll);
        if (senate->outbox->node == COORDINATOR_NODE)
            registrar_receive(senate, from, poll);
    } else if (poll->epoch < epoch) {
        senate_send_roster(senate, from);
    }
}

bool senate_receive(struct senate *senate, const Wire__Message *message)
{
    switch (message->body_case) {
    case WIRE__MESSAGE__BODY_POLL:
        voter_keep_early(&senate->voter, message);
        take_poll(senate, message->from, message->poll);
        return true;
    case WIRE__MESSAGE__BODY_PLEA:
        suit_plead(senate, message->from, message->plea);
        return true;
    case WIRE__MESSAGE__BODY_HELLO:
        if (!message->hello->update)
            senate_send_roster(senate, message->from);
        registrar_stir(senate);
        return false;
    case WIRE__MESSAGE__BODY_GOODBYE:
    case WIRE__MESSAGE__BODY_STEER:
        registrar_stir(senate);
        return false;
    default:
        return false;
    }
}

void senate_advance(struct senate *senate)
{
    registrar_advance(senate);
    voter_advance(senate);
    suit_advance_all(senate);
}

void senate_free(struct senate *senate)
{
    electorate_free(&senate->electorate);
    deque_free(&senate->deferred, deferred_free);
    voter_free(&senate->voter);
    registrar_free(&senate->registrar);
    map_free(&senate->suits, suit_free);
    map_free(&senate->tickets, NULL);
    map_free(&senate->awaited, free);
}
