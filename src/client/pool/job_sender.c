#include "client/pool/job_sender.h"

#include "wire/proto.h"
#include "wire/validate.h"

#include <stdlib.h>

enum {
    OFFER_BYTES = 1 << 20,   /* an offer ends with the task that passes this */
    WINDOW_BYTES = 16 << 20, /* sent and not yet stored */
};

static void send_steer(struct shipper *shipper, Wire__Steer__Action action)
{
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.job = shipper->job;
    steer.action = action;
    steer.cursor = shipper->printed;
    shipper->unanswered_steers++;
    shipper->send(shipper->context, MESSAGE(STEER, steer, &steer));
}

static void send_offers(struct shipper *shipper)
{
    if (!shipper->job || shipper->rejoining)
        return;
    while (shipper->sent_count < shipper->offers.count && shipper->sent_bytes < WINDOW_BYTES) {
        Wire__Offer *offer = deque_at(&shipper->offers, shipper->sent_count++);
        offer->job = shipper->job;
        shipper->sent_bytes += wire__offer__get_packed_size(offer);
        shipper->send(shipper->context, MESSAGE(OFFER, offer, offer));
    }
    /* It would overtake an offer that waits for its files. */
    if (shipper->draining && !shipper->drain_sent && !shipper->offers.count) {
        shipper->drain_sent = true;
        send_steer(shipper, WIRE__STEER__ACTION__DRAIN);
    }
}

static void send_stop(struct shipper *shipper)
{
    if (shipper->job && shipper->steering)
        send_steer(shipper, shipper->action);
}

/* A task that no frame can carry fails alone, and keeps no arguments. */
static Wire__Task *shippable_copy(const Wire__Task *task)
{
    if (wire__task__get_packed_size(task) <= VET_MAX_TASK_BYTES)
        return proto_copy(task);
    Wire__Task *cut = proto_new(&wire__task__descriptor);
    cut->id = task->id;
    cut->seq = task->seq;
    cut->attempt = task->attempt;
    cut->trouble =
        alloc_format("its arguments and list of files pass %d bytes", VET_MAX_TASK_BYTES);
    return cut;
}

static void keep_offer(struct shipper *shipper, const Wire__Offer *offer)
{
    size_t next = 0;
    do {
        Wire__Offer *part = proto_new(&wire__offer__descriptor);
        part->tasks = alloc_zeroed(offer->n_tasks - next, sizeof(Wire__Task *));
        for (size_t bytes = 0; next < offer->n_tasks && bytes < OFFER_BYTES;) {
            Wire__Task *task = part->tasks[part->n_tasks++] = shippable_copy(offer->tasks[next++]);
            bytes += wire__task__get_packed_size(task);
        }
        part->seal = offer->seal && next == offer->n_tasks;
        part->total = offer->total;
        part->earlier_failures = offer->earlier_failures;
        deque_push_back(&shipper->offers, part);
    } while (next < offer->n_tasks);
    send_offers(shipper);
}

static void keep_steer(struct shipper *shipper, Wire__Steer__Action action)
{
    if (action == WIRE__STEER__ACTION__DRAIN) {
        shipper->draining = true;
        send_offers(shipper);
    } else if (!shipper->steering || shipper->action != WIRE__STEER__ACTION__CANCEL) {
        shipper->steering = true;
        shipper->action = action;
        send_stop(shipper);
    }
}

void shipper_post(struct shipper *shipper, const Wire__Message *message)
{
    if (message->body_case == WIRE__MESSAGE__BODY_SUBMIT) {
        shipper->submit = proto_copy(message->submit);
        shipper->submit->job = 0;
        if (!shipper->job)
            shipper_relink(shipper);
    } else if (message->body_case == WIRE__MESSAGE__BODY_OFFER && !shipper->ended) {
        keep_offer(shipper, message->offer);
    } else if (message->body_case == WIRE__MESSAGE__BODY_STEER) {
        keep_steer(shipper, message->steer->action);
    }
}

static bool covers(const Wire__Stored *stored, const Wire__Offer *offer)
{
    if (stored->ended || stored->sealed)
        return true;
    return !offer->seal &&
           (!offer->n_tasks || offer->tasks[offer->n_tasks - 1]->id <= stored->last_task);
}

static void take_stored(struct shipper *shipper, const Wire__Stored *stored)
{
    if (!shipper->job) {
        shipper->job = stored->job;
        send_stop(shipper);
    }
    shipper->sealed = shipper->sealed || stored->sealed;
    shipper->ended = shipper->ended || stored->ended;
    while (shipper->offers.count && covers(stored, deque_at(&shipper->offers, 0))) {
        Wire__Offer *offer = deque_pop_front(&shipper->offers);
        if (shipper->sent_count) {
            shipper->sent_count--;
            shipper->sent_bytes -= wire__offer__get_packed_size(offer);
        }
        proto_free(offer);
    }
    send_offers(shipper);
}

bool shipper_receive(struct shipper *shipper, const Wire__Message *message, struct error *error)
{
    if (message->body_case == WIRE__MESSAGE__BODY_STORED) {
        if (message->stored->refusal[0])
            return fail(error, "the pool has refused the job: %s", message->stored->refusal);
        take_stored(shipper, message->stored);
    } else if (message->body_case == WIRE__MESSAGE__BODY_STEERED && shipper->unanswered_steers) {
        shipper->steering = --shipper->unanswered_steers > 0 && shipper->steering;
        shipper->rejoining = false;
        send_offers(shipper);
    }
    return true;
}

void shipper_report_printed(struct shipper *shipper, uint64_t cursor)
{
    if (cursor <= shipper->printed)
        return;
    shipper->printed = cursor;
    send_steer(shipper, WIRE__STEER__ACTION__PRINTED);
}

void shipper_relink(struct shipper *shipper)
{
    shipper->sent_count = shipper->sent_bytes = shipper->unanswered_steers = 0;
    shipper->drain_sent = false;
    /* Not once it has a number: the token of a job that has ended would make a new one. */
    if (!shipper->job && shipper->submit)
        shipper->send(shipper->context, MESSAGE(SUBMIT, submit, shipper->submit));
    shipper->rejoining = shipper->job && !shipper->sealed && !shipper->ended;
    if (shipper->rejoining)
        send_steer(shipper, WIRE__STEER__ACTION__REJOIN);
    if (shipper->printed)
        send_steer(shipper, WIRE__STEER__ACTION__PRINTED);
    send_stop(shipper);
    send_offers(shipper);
}

void shipper_free(struct shipper *shipper)
{
    proto_free(shipper->submit);
    deque_free(&shipper->offers, proto_free);
}
