#include "core/worker/worker.h"

#include "core/prefetch.h"
#include "wire/digest.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

struct guest *work_find_guest(const struct work *work, uint64_t job)
{
    for (size_t i = 0; i < work->guests.count; i++) {
        struct guest *guest = deque_at(&work->guests, i);
        if (guest->job == job && !guest->replaced)
            return guest;
    }
    return NULL;
}

/* The driver has room for one job of each number, so the oldest has it until it is gone. */
static struct guest *find_oldest_guest(const struct work *work, uint64_t job)
{
    for (size_t i = 0; i < work->guests.count; i++) {
        struct guest *guest = deque_at(&work->guests, i);
        if (guest->job == job)
            return guest;
    }
    return NULL;
}

Wire__Claim work_claim(const struct guest *guest, const Wire__Task *task)
{
    return (Wire__Claim){PROTOBUF_C_MESSAGE_INIT(&wire__claim__descriptor),
                         .job = guest->job,
                         .task = task->id,
                         .lease = task->lease,
                         .attempt = task->attempt,
                         .hops = task->hops,
                         .digest = digest_of_task(guest->digest, task)};
}

static void guest_free(void *pointer)
{
    struct guest *guest = pointer;
    proto_free(guest->spec);
    free(guest->trouble);
    thief_free(&guest->thief);
    deque_free(&guest->queue, proto_free);
    free(guest);
}

void work_set_capacity(struct work *work, const Wire__Hello *capacity)
{
    const bool update = work->capacity;
    proto_free(work->capacity);
    work->capacity = proto_copy(capacity);
    const uint32_t places = capacity->slots + PACE_MAX_AHEAD;
    if (places > work->slot_count) {
        work->slots = alloc_resize(work->slots, places, sizeof *work->slots);
        memset(work->slots + work->slot_count, 0,
               (places - work->slot_count) * sizeof *work->slots);
        work->slot_count = places;
    }
    if (work->linked || work->outbox->node == COORDINATOR_NODE)
        tie_announce(work, update);
}

void work_repay(struct work *work, const struct guest *guest, Wire__Task *task,
                Wire__Result *result)
{
    result->job = guest->job;
    result->task = task->id;
    result->attempt = task->attempt;
    result->lease = task->lease;
    result->hops = task->hops;
    if (work->outbox->node != COORDINATOR_NODE)
        result->digest = digest_of_task(guest->digest, task);
    tie_send_result(work, result);
    proto_free(task);
}

void work_give_back(struct work *work, const struct guest *guest, Wire__Task *task)
{
    Wire__Result result = WIRE__RESULT__INIT;
    result.kind = guest->trouble ? WIRE__RESULT__KIND__BROKEN : WIRE__RESULT__KIND__RETURNED;
    if (guest->trouble)
        result.trouble = guest->trouble;
    work_repay(work, guest, task, &result);
}

static void give_back_queue(struct work *work, struct guest *guest)
{
    /* Last first, since the coordinator puts each ahead of the others. */
    for (Wire__Task *task; (task = deque_pop_back(&guest->queue));)
        work_give_back(work, guest, task);
}

static void prepare(struct work *work, struct guest *guest)
{
    guest->preparing = find_oldest_guest(work, guest->job) == guest;
    if (guest->preparing)
        outbox_emit(work->outbox,
                    &(struct effect){EFFECT_PREPARE, .job = guest->job, .spec = guest->spec});
}

static void forget(const struct work *work, const struct guest *guest)
{
    if (guest->preparing)
        outbox_emit(work->outbox, &(struct effect){EFFECT_FORGET, .job = guest->job});
}

static void recall_all(struct work *work, struct guest *guest, bool kill)
{
    guest->recalled = true;
    give_back_queue(work, guest);
    for (uint32_t i = 0; i < work->slot_count; i++) {
        if (work->slots[i].guest == guest && kill)
            attempt_kill(work, &work->slots[i], ATTEMPT_CANCELLED);
        else if (work->slots[i].guest == guest)
            attempt_withdraw(work, &work->slots[i]);
    }
}

static void borrow(struct work *work, const Wire__Loan *loan)
{
    struct guest *guest = work_find_guest(work, loan->job);
    if (guest && loan->spec && guest->digest != loan->digest) {
        guest->replaced = guest->forgotten = true;
        recall_all(work, guest, true);
        guest = NULL;
    }
    if (!guest && loan->spec) {
        guest = alloc_zeroed(1, sizeof *guest);
        guest->job = loan->job;
        guest->digest = loan->digest;
        guest->spec = proto_copy(loan->spec);
        guest->timeout_ms = loan->spec->timeout_ms;
        deque_push_back(&work->guests, guest);
        prepare(work, guest);
    } else if (guest && guest->trouble && loan->spec) {
        free(guest->trouble);
        guest->trouble = NULL;
        forget(work, guest);
        prepare(work, guest);
    }
    if (!guest)
        return;
    guest->total = loan->total;
    guest->recalled = guest->forgotten = false;
    thief_take_crew(work, guest, loan);
    for (size_t i = 0; i < loan->n_tasks; i++)
        deque_push_back(&guest->queue, proto_copy(loan->tasks[i]));
}

static void recall_one(struct work *work, struct guest *guest, uint64_t lease)
{
    for (uint32_t i = 0; i < work->slot_count; i++)
        if (work->slots[i].guest && work->slots[i].task->lease == lease)
            attempt_kill(work, &work->slots[i], ATTEMPT_CANCELLED);
    for (size_t i = 0; i < guest->queue.count; i++) {
        Wire__Task *task = deque_at(&guest->queue, i);
        if (task->lease == lease) {
            deque_remove(&guest->queue, task);
            work_give_back(work, guest, task);
        }
    }
}

static void recall(struct work *work, const Wire__Recall *recall)
{
    struct guest *guest = work_find_guest(work, recall->job);
    if (guest && recall->lease)
        recall_one(work, guest, recall->lease);
    if (!guest || recall->lease)
        return;
    guest->forgotten = guest->forgotten || recall->forget;
    recall_all(work, guest, recall->kill);
}

bool work_receive(struct work *work, const Wire__Message *message)
{
    if (message->body_case == WIRE__MESSAGE__BODY_THEFT &&
        message->theft->kind != WIRE__THEFT__KIND__TAKEN) {
        thief_receive(work, message->from, message->theft);
        return true;
    }
    if (message->from != COORDINATOR_NODE || !work->capacity)
        return false;
    switch (message->body_case) {
    case WIRE__MESSAGE__BODY_WELCOME:
        tie_welcome(work, message->welcome);
        return true;
    case WIRE__MESSAGE__BODY_LOAN:
        borrow(work, message->loan);
        return true;
    case WIRE__MESSAGE__BODY_RECALL:
        recall(work, message->recall);
        return true;
    case WIRE__MESSAGE__BODY_SETTLED:
        for (size_t i = 0; i < message->settled->n_leases; i++)
            tie_settle(work, message->settled->leases[i]);
        return true;
    case WIRE__MESSAGE__BODY_RESEND:
        tie_resend(work, message->resend->lease);
        return true;
    case WIRE__MESSAGE__BODY_GOODBYE:
        outbox_emit(work->outbox,
                    &(struct effect){EFFECT_LEAVE, .text = message->goodbye->refusal});
        return true;
    default:
        return false;
    }
}

void work_prepared(struct work *work, uint64_t job, const char *trouble)
{
    struct guest *guest = find_oldest_guest(work, job);
    if (!guest)
        return;
    guest->prepared = !trouble;
    if (trouble && !guest->trouble)
        guest->trouble = alloc_string(trouble);
}

/* The coordinator keeps to -j too, but does not count attempts that it has voided. */
bool work_is_at_limit(const struct work *work, const struct guest *guest)
{
    const uint32_t limit = guest->spec->max_slots;
    return limit && limit < work->capacity->slots && guest->attempts >= limit;
}

static bool can_start(struct work *work, struct guest *guest)
{
    /* On a machine that is short of processes, the core picks each moment itself. */
    const uint32_t ahead = pace_may_queue(guest->spec) && !work->gate.ceiling ? PACE_MAX_AHEAD : 0;
    return guest->prepared && guest->queue.count && work->running < work->capacity->slots + ahead &&
           !work_is_at_limit(work, guest) && attempt_fits(work, guest->spec) &&
           gate_is_open(work, guest);
}

void work_advance(struct work *work)
{
    owner_advance(work);
    for (size_t i = 0; i < work->guests.count; i++) {
        struct guest *guest = deque_at(&work->guests, i);
        if (!guest->preparing)
            prepare(work, guest);
        if (guest->trouble || work->owner.yielding)
            give_back_queue(work, guest);
        thief_report(work, guest);
        while (can_start(work, guest))
            attempt_start(work, guest, pace_may_queue(guest->spec));
        thief_advance(work, guest);
        if (guest->forgotten && guest->attempts == 0) {
            forget(work, guest);
            deque_remove(&work->guests, guest);
            guest_free(guest);
            i--;
        }
    }
    if (!work->owner.yielding)
        attempt_enforce_timeouts(work);
    gate_watch_memory(work);
}

void work_free(struct work *work)
{
    for (uint32_t i = 0; i < work->slot_count; i++)
        proto_free(work->slots[i].task);
    free(work->slots);
    deque_free(&work->guests, guest_free);
    victim_broker_clear(&work->brokerage.broker);
    buffer_free(&work->gathered);
    map_free(&work->kept, proto_free);
    proto_free(work->capacity);
}
