#include "core/worker/worker.h"

#include "core/prefetch.h"
#include "core/worker/coordinator_link.h"
#include "core/worker/owner.h"
#include "core/worker/slots.h"
#include "core/worker/start_gate.h"
#include "core/worker/thief.h"
#include "core/worker/unsettled.h"
#include "core/worker/worker_job.h"
#include "wire/proto.h"

void worker_init(struct worker *worker, struct outbox *outbox)
{
    *worker = (struct worker){.outbox = outbox};
    coordinator_link_init(&worker->link, outbox->node);
}

struct worker_job *worker_find_job(const struct worker *worker, uint64_t job)
{
    for (size_t i = 0; i < worker->worker_jobs.count; i++) {
        struct worker_job *worker_job = deque_at(&worker->worker_jobs, i);
        if (worker_job->job == job && !worker_job->replaced)
            return worker_job;
    }
    return NULL;
}

/* The driver has room for one job of each number, so the oldest has it until it is gone. */
static struct worker_job *find_oldest_job(const struct worker *worker, uint64_t job)
{
    for (size_t i = 0; i < worker->worker_jobs.count; i++) {
        struct worker_job *worker_job = deque_at(&worker->worker_jobs, i);
        if (worker_job->job == job)
            return worker_job;
    }
    return NULL;
}

void worker_set_capacity(struct worker *worker, const Wire__Hello *capacity)
{
    const bool update = worker->capacity;
    proto_free(worker->capacity);
    worker->capacity = proto_copy(capacity);
    slots_reserve(&worker->slots, capacity->slots + PREFETCH_MAX_AHEAD);
    if (worker->link.linked || worker->outbox->node == COORDINATOR_NODE)
        coordinator_link_announce(worker, update);
}

static void prepare(struct worker *worker, struct worker_job *worker_job)
{
    if (!worker_job->preparing && find_oldest_job(worker, worker_job->job) == worker_job)
        worker_job_prepare(worker, worker_job);
}

static void borrow(struct worker *worker, const Wire__Loan *loan)
{
    struct worker_job *worker_job = worker_find_job(worker, loan->job);
    if (worker_job && loan->spec && worker_job->digest != loan->digest) {
        worker_job_replace(worker, worker_job);
        worker_job = NULL;
    }
    if (!worker_job && loan->spec) {
        worker_job = worker_job_new(loan);
        deque_push_back(&worker->worker_jobs, worker_job);
        prepare(worker, worker_job);
    } else if (worker_job && worker_job->trouble && loan->spec) {
        worker_job_unprepare(worker, worker_job);
        prepare(worker, worker_job);
    }
    if (worker_job)
        worker_job_borrow(worker, worker_job, loan);
}

static void recall(struct worker *worker, const Wire__Recall *recall)
{
    struct worker_job *worker_job = worker_find_job(worker, recall->job);
    if (worker_job && recall->lease)
        worker_job_recall_lease(worker, worker_job, recall);
    else if (worker_job)
        worker_job_recall(worker, worker_job, recall);
}

static void proceed(struct worker *worker, uint64_t job)
{
    struct worker_job *worker_job = worker_find_job(worker, job);
    if (worker_job)
        worker_job_proceed(worker_job);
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
        /* Before the Welcome, the coordinator may yet adopt the claim that the Hello has made. */
        for (size_t i = 0; worker->link.welcomed && i < message->settled->n_leases; i++)
            unsettled_settle(worker, message->settled->leases[i]);
        return true;
    case WIRE__MESSAGE__BODY_PROCEED:
        proceed(worker, message->proceed->job);
        return true;
    case WIRE__MESSAGE__BODY_OVERRIDES:
        if (worker_find_job(worker, message->overrides->job))
            worker_job_set(worker_find_job(worker, message->overrides->job), message->overrides);
        return true;
    case WIRE__MESSAGE__BODY_RESEND:
        unsettled_resend(worker, message->resend->lease);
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
    struct worker_job *worker_job = find_oldest_job(worker, job);
    if (worker_job)
        worker_job_prepared(worker_job, trouble);
}

void worker_unpaused(struct worker *worker, uint64_t paused_ms)
{
    if (!worker->owner.yielding) /* or the end of that pause covers this one */
        slots_discount_pause(&worker->slots, paused_ms, false);
}

static uint64_t next_lease(const struct worker_job *worker_job)
{
    return ((const Wire__Task *)deque_at(&worker_job->queue, 0))->lease;
}

/* Tasks start in the order in which they were lent. */
static struct worker_job *find_next(const struct worker *worker)
{
    struct worker_job *next = NULL;
    for (size_t i = 0; i < worker->worker_jobs.count; i++) {
        struct worker_job *worker_job = deque_at(&worker->worker_jobs, i);
        if (worker_job->queue.count && worker_job->prepared && !worker_job->holds &&
            !worker_job->passed_over && (!next || next_lease(worker_job) < next_lease(next)))
            next = worker_job;
    }
    return next;
}

/* A task passes one that waits for room only if it cannot delay that one. */
static void start_tasks(struct worker *worker)
{
    struct needs waiting = {0};
    for (struct worker_job *worker_job; (worker_job = find_next(worker));) {
        const struct needs needs = worker_job_next_needs(worker_job);
        const bool has_room = slots_have_room(worker, worker_job, needs);
        const bool may_start = waiting.job ? has_room && !usage_delays(&worker->slots.usage, needs,
                                                                       waiting, worker->capacity)
                                           : has_room || slots_may_queue(worker, worker_job, needs);
        if (may_start && start_gate_is_open(worker, worker_job)) {
            slots_start(worker, worker_job);
            continue;
        }
        worker_job->passed_over = true;
        if (!may_start && !waiting.job && !worker_job_is_at_limit(worker, worker_job) &&
            needs_fit(needs, worker->capacity))
            waiting = needs;
        if (waiting.job && worker->slots.used >= worker->capacity->slots)
            return;
    }
}

void worker_advance(struct worker *worker)
{
    owner_advance(worker);
    for (size_t i = 0; i < worker->worker_jobs.count; i++) {
        struct worker_job *worker_job = deque_at(&worker->worker_jobs, i);
        prepare(worker, worker_job);
        if (worker_job->trouble || worker->owner.yielding)
            worker_job_give_back_queue(worker, worker_job);
        thief_report(worker, worker_job);
        worker_job->passed_over = false;
    }
    start_tasks(worker);
    for (size_t i = 0; i < worker->worker_jobs.count; i++) {
        struct worker_job *worker_job = deque_at(&worker->worker_jobs, i);
        thief_advance(worker, worker_job);
        if (worker_job->forgotten && worker_job->attempts == 0) {
            slots_check(&worker->slots, worker_job);
            worker_job_unprepare(worker, worker_job);
            deque_remove(&worker->worker_jobs, worker_job);
            /* No other event may come to the job that has replaced it. */
            struct worker_job *successor = find_oldest_job(worker, worker_job->job);
            if (successor)
                prepare(worker, successor);
            worker_job_free(worker_job);
            i--;
        }
    }
    slots_advance(worker);
}

void worker_free(struct worker *worker)
{
    slots_free(&worker->slots);
    deque_free(&worker->worker_jobs, worker_job_free);
    victim_broker_clear(&worker->brokerage.broker);
    unsettled_free(&worker->unsettled);
    proto_free(worker->capacity);
}
