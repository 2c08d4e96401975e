#include "core/work/work.h"

#include "core/pace.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

static struct guest *find_guest(const struct work *work, uint64_t job)
{
    for (size_t i = 0; i < work->guests.count; i++) {
        struct guest *guest = deque_at(&work->guests, i);
        if (guest->job == job)
            return guest;
    }
    return NULL;
}

static void guest_free(void *pointer)
{
    struct guest *guest = pointer;
    proto_free(guest->spec);
    free(guest->trouble);
    deque_free(&guest->queue, proto_free);
    free(guest);
}

void work_set_capacity(struct work *work, const Wire__Hello *capacity)
{
    proto_free(work->capacity);
    work->capacity = proto_copy(capacity);
    const uint32_t places = capacity->slots + PACE_MAX_AHEAD;
    if (places > work->slot_count) {
        work->slots = alloc_resize(work->slots, places, sizeof *work->slots);
        memset(work->slots + work->slot_count, 0,
               (places - work->slot_count) * sizeof *work->slots);
        work->slot_count = places;
    }
    outbox_send(work->outbox, work->coordinator, MESSAGE(HELLO, hello, work->capacity));
}

void work_repay(struct work *work, const struct guest *guest, Wire__Task *task,
                Wire__Result *result)
{
    result->job = guest->job;
    result->task = task->id;
    result->attempt = task->attempt;
    outbox_send(work->outbox, work->coordinator, MESSAGE(RESULT, result, result));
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

void work_borrow(struct work *work, const Wire__Loan *loan)
{
    struct guest *guest = find_guest(work, loan->job);
    if (!guest && loan->spec) {
        guest = alloc_zeroed(1, sizeof *guest);
        guest->job = loan->job;
        guest->spec = proto_copy(loan->spec);
        guest->timeout_ms = loan->spec->timeout_ms;
        deque_push_back(&work->guests, guest);
        outbox_emit(work->outbox,
                    &(struct effect){EFFECT_PREPARE, .job = guest->job, .spec = guest->spec});
    }
    if (!guest)
        return;
    guest->total = loan->total;
    guest->recalled = false;
    for (size_t i = 0; i < loan->n_tasks; i++)
        deque_push_back(&guest->queue, proto_copy(loan->tasks[i]));
}

void work_recall(struct work *work, const Wire__Recall *recall)
{
    struct guest *guest = find_guest(work, recall->job);
    if (!guest)
        return;
    guest->recalled = true;
    give_back_queue(work, guest);
    bool busy = false;
    for (uint32_t i = 0; i < work->slot_count; i++) {
        if (work->slots[i].guest != guest)
            continue;
        busy = true;
        if (recall->kill)
            attempt_kill(work, &work->slots[i], ATTEMPT_CANCELLED);
        else
            attempt_withdraw(work, &work->slots[i]);
    }
    if (recall->forget && !busy) {
        outbox_emit(work->outbox, &(struct effect){EFFECT_FORGET, .job = guest->job});
        deque_remove(&work->guests, guest);
        guest_free(guest);
    }
}

void work_prepared(struct work *work, uint64_t job, const char *trouble)
{
    struct guest *guest = find_guest(work, job);
    if (!guest)
        return;
    guest->prepared = !trouble;
    if (trouble && !guest->trouble)
        guest->trouble = alloc_string(trouble);
}

static bool can_start(struct work *work, struct guest *guest)
{
    /* On a machine that is short of processes, the core picks each moment itself. */
    const uint32_t ahead = pace_may_queue(guest->spec) && !work->gate.ceiling ? PACE_MAX_AHEAD : 0;
    return guest->prepared && guest->queue.count && work->running < work->capacity->slots + ahead &&
           attempt_fits(work, guest->spec) && gate_is_open(work, guest);
}

void work_advance(struct work *work)
{
    for (size_t i = 0; i < work->guests.count; i++) {
        struct guest *guest = deque_at(&work->guests, i);
        if (guest->trouble)
            give_back_queue(work, guest);
        while (can_start(work, guest))
            attempt_start(work, guest, pace_may_queue(guest->spec));
    }
    attempt_enforce_timeouts(work);
    gate_watch_memory(work);
}

void work_free(struct work *work)
{
    for (uint32_t i = 0; i < work->slot_count; i++)
        proto_free(work->slots[i].task);
    free(work->slots);
    deque_free(&work->guests, guest_free);
    proto_free(work->capacity);
}
