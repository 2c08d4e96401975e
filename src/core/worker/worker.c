#include "core/worker/worker.h"

#include "core/prefetch.h"
#include "wire/digest.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

struct worker_job *worker_find_worker_job(const struct worker *worker, uint64_t job)
{
    for (size_t i = 0; i < worker->worker_jobs.count; i++) {
        struct worker_job *worker_job = deque_at(&worker->worker_jobs, i);
        if (worker_job->job == job && !worker_job->replaced)
            return worker_job;
    }
    return NULL;
}

/* The driver has room for one job of each number, so the oldest has it until it is gone. */
static struct worker_job *find_oldest_worker_job(const struct worker *worker, uint64_t job)
{
    for (size_t i = 0; i < worker->worker_jobs.count; i++) {
        struct worker_job *worker_job = deque_at(&worker->worker_jobs, i);
        if (worker_job->job == job)
            return worker_job;
    }
    return NULL;
}

Wire__Claim worker_claim(const struct worker_job *worker_job, const Wire__Task *task)
{
    return (Wire__Claim){PROTOBUF_C_MESSAGE_INIT(&wire__claim__descriptor),
                         .job = worker_job->job,
                         .task = task->id,
                         .lease = task->lease,
                         .attempt = task->attempt,
                         .hops = task->hops,
                         .digest = digest_of_task(worker_job->digest, task)};
}

static void worker_job_free(void *pointer)
{
    struct worker_job *worker_job = pointer;
    proto_free(worker_job->spec);
    free(worker_job->trouble);
    thief_free(&worker_job->thief);
    deque_free(&worker_job->queue, proto_free);
    free(worker_job);
}

void worker_set_capacity(struct worker *worker, const Wire__Hello *capacity)
{
    const bool update = worker->capacity;
    proto_free(worker->capacity);
    worker->capacity = proto_copy(capacity);
    const uint32_t places = capacity->slots + PREFETCH_MAX_AHEAD;
    if (places > worker->slot_count) {
        worker->slots = alloc_resize(worker->slots, places, sizeof *worker->slots);
        memset(worker->slots + worker->slot_count, 0,
               (places - worker->slot_count) * sizeof *worker->slots);
        worker->slot_count = places;
    }
    if (worker->linked || worker->outbox->node == COORDINATOR_NODE)
        coordinator_link_announce(worker, update);
}

void worker_repay(struct worker *worker, const struct worker_job *worker_job, Wire__Task *task,
                  Wire__Result *result)
{
    result->job = worker_job->job;
    result->task = task->id;
    result->attempt = task->attempt;
    result->lease = task->lease;
    result->hops = task->hops;
    if (worker->outbox->node != COORDINATOR_NODE)
        result->digest = digest_of_task(worker_job->digest, task);
    coordinator_link_send_result(worker, result);
    proto_free(task);
}

void worker_give_back(struct worker *worker, const struct worker_job *worker_job, Wire__Task *task)
{
    Wire__Result result = WIRE__RESULT__INIT;
    result.kind = worker_job->trouble ? WIRE__RESULT__KIND__BROKEN : WIRE__RESULT__KIND__RETURNED;
    if (worker_job->trouble)
        result.trouble = worker_job->trouble;
    worker_repay(worker, worker_job, task, &result);
}

static void give_back_queue(struct worker *worker, struct worker_job *worker_job)
{
    /* Last first, since the coordinator puts each ahead of the others. */
    for (Wire__Task *task; (task = deque_pop_back(&worker_job->queue));)
        worker_give_back(worker, worker_job, task);
}

static void prepare(struct worker *worker, struct worker_job *worker_job)
{
    worker_job->preparing = find_oldest_worker_job(worker, worker_job->job) == worker_job;
    if (worker_job->preparing)
        outbox_emit(worker->outbox,
                    &(struct effect){EFFECT_PREPARE, .prepare = {.job = worker_job->job,
                                                                 .spec = worker_job->spec}});
}

static void forget(const struct worker *worker, const struct worker_job *worker_job)
{
    if (worker_job->preparing)
        outbox_emit(worker->outbox, &(struct effect){EFFECT_FORGET, .job = worker_job->job});
}

static void recall_all(struct worker *worker, struct worker_job *worker_job, bool kill)
{
    worker_job->recalled = true;
    give_back_queue(worker, worker_job);
    for (uint32_t i = 0; i < worker->slot_count; i++) {
        if (worker->slots[i].worker_job == worker_job && kill)
            attempt_kill(worker, &worker->slots[i], ATTEMPT_CANCELLED);
        else if (worker->slots[i].worker_job == worker_job)
            attempt_withdraw(worker, &worker->slots[i]);
    }
}

static void borrow(struct worker *worker, const Wire__Loan *loan)
{
    struct worker_job *worker_job = worker_find_worker_job(worker, loan->job);
    if (worker_job && loan->spec && worker_job->digest != loan->digest) {
        worker_job->replaced = worker_job->forgotten = true;
        recall_all(worker, worker_job, true);
        worker_job = NULL;
    }
    if (!worker_job && loan->spec) {
        worker_job = alloc_zeroed(1, sizeof *worker_job);
        worker_job->job = loan->job;
        worker_job->digest = loan->digest;
        worker_job->spec = proto_copy(loan->spec);
        worker_job->timeout_ms = loan->spec->timeout_ms;
        deque_push_back(&worker->worker_jobs, worker_job);
        prepare(worker, worker_job);
    } else if (worker_job && worker_job->trouble && loan->spec) {
        free(worker_job->trouble);
        worker_job->trouble = NULL;
        forget(worker, worker_job);
        prepare(worker, worker_job);
    }
    if (!worker_job)
        return;
    worker_job->total = loan->total;
    worker_job->recalled = worker_job->forgotten = false;
    thief_take_steal_peers(worker, worker_job, loan);
    for (size_t i = 0; i < loan->n_tasks; i++)
        deque_push_back(&worker_job->queue, proto_copy(loan->tasks[i]));
}

static void recall_one(struct worker *worker, struct worker_job *worker_job, uint64_t lease)
{
    for (uint32_t i = 0; i < worker->slot_count; i++)
        if (worker->slots[i].worker_job && worker->slots[i].task->lease == lease)
            attempt_kill(worker, &worker->slots[i], ATTEMPT_CANCELLED);
    for (size_t i = 0; i < worker_job->queue.count; i++) {
        Wire__Task *task = deque_at(&worker_job->queue, i);
        if (task->lease == lease) {
            deque_remove(&worker_job->queue, task);
            worker_give_back(worker, worker_job, task);
        }
    }
}

static void recall(struct worker *worker, const Wire__Recall *recall)
{
    struct worker_job *worker_job = worker_find_worker_job(worker, recall->job);
    if (worker_job && recall->lease)
        recall_one(worker, worker_job, recall->lease);
    if (!worker_job || recall->lease)
        return;
    worker_job->forgotten = worker_job->forgotten || recall->forget;
    recall_all(worker, worker_job, recall->kill);
}

bool worker_receive(struct worker *worker, const Wire__Message *message)
{
    if (message->body_case == WIRE__MESSAGE__BODY_THEFT &&
        message->theft->kind != WIRE__THEFT__KIND__TAKEN) {
        thief_receive(worker, message->from, message->theft);
        return true;
    }
    if (message->from != COORDINATOR_NODE || !worker->capacity)
        return false;
    switch (message->body_case) {
    case WIRE__MESSAGE__BODY_WELCOME:
        coordinator_link_welcome(worker, message->welcome);
        return true;
    case WIRE__MESSAGE__BODY_LOAN:
        borrow(worker, message->loan);
        return true;
    case WIRE__MESSAGE__BODY_RECALL:
        recall(worker, message->recall);
        return true;
    case WIRE__MESSAGE__BODY_SETTLED:
        for (size_t i = 0; i < message->settled->n_leases; i++)
            coordinator_link_settle(worker, message->settled->leases[i]);
        return true;
    case WIRE__MESSAGE__BODY_RESEND:
        coordinator_link_resend(worker, message->resend->lease);
        return true;
    case WIRE__MESSAGE__BODY_GOODBYE:
        outbox_emit(worker->outbox,
                    &(struct effect){EFFECT_LEAVE, .text = message->goodbye->refusal});
        return true;
    default:
        return false;
    }
}

void worker_prepared(struct worker *worker, uint64_t job, const char *trouble)
{
    struct worker_job *worker_job = find_oldest_worker_job(worker, job);
    if (!worker_job)
        return;
    worker_job->prepared = !trouble;
    if (trouble && !worker_job->trouble)
        worker_job->trouble = alloc_string(trouble);
}

/* The coordinator keeps to -j too, but does not count attempts that it has voided. */
bool worker_is_at_limit(const struct worker *worker, const struct worker_job *worker_job)
{
    const uint32_t limit = worker_job->spec->max_slots;
    return limit && limit < worker->capacity->slots && worker_job->attempts >= limit;
}

static bool can_start(struct worker *worker, struct worker_job *worker_job)
{
    /* On a machine that is short of processes, the core picks each moment itself. So it does while
     * the guardian might give a queued task the slot of one that it has not yet seen. */
    const uint32_t ahead =
        prefetch_may_queue(worker_job->spec) && !worker->start_gate.ceiling && !worker->unseen
            ? PREFETCH_MAX_AHEAD
            : 0;
    return worker_job->prepared && worker_job->queue.count &&
           worker->running < worker->capacity->slots + ahead &&
           !worker_is_at_limit(worker, worker_job) && attempt_fits(worker, worker_job->spec) &&
           start_gate_is_open(worker, worker_job);
}

void worker_advance(struct worker *worker)
{
    owner_advance(worker);
    for (size_t i = 0; i < worker->worker_jobs.count; i++) {
        struct worker_job *worker_job = deque_at(&worker->worker_jobs, i);
        if (!worker_job->preparing)
            prepare(worker, worker_job);
        if (worker_job->trouble || worker->owner.yielding)
            give_back_queue(worker, worker_job);
        thief_report(worker, worker_job);
        while (can_start(worker, worker_job))
            attempt_start(worker, worker_job, prefetch_may_queue(worker_job->spec));
        thief_advance(worker, worker_job);
        if (worker_job->forgotten && worker_job->attempts == 0) {
            forget(worker, worker_job);
            deque_remove(&worker->worker_jobs, worker_job);
            worker_job_free(worker_job);
            i--;
        }
    }
    if (!worker->owner.yielding)
        attempt_enforce_timeouts(worker);
    start_gate_watch_memory(worker);
}

void worker_free(struct worker *worker)
{
    for (uint32_t i = 0; i < worker->slot_count; i++)
        proto_free(worker->slots[i].task);
    free(worker->slots);
    deque_free(&worker->worker_jobs, worker_job_free);
    victim_broker_clear(&worker->brokerage.broker);
    buffer_free(&worker->gathered);
    map_free(&worker->kept, proto_free);
    proto_free(worker->capacity);
}
