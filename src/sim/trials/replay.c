#include "sim/trials/replay.h"

#include "ledger/ledger.h"
#include "sim/cluster/offer.h"
#include "sim/network.h"
#include "wire/amount.h"
#include "wire/proto.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    HANDLING_US = 10,  /* of the coordinator's one thread, for each message from a link */
    GUARDIAN_US = 100, /* for an order to reach the guardian, or a report to come back */
    OFFER_TASKS = 1024,
};

struct replay {
    const struct replay_plan *plan;
    struct network network;
    struct replay_guardian *guardians; /* one for each node */
    uint64_t messages;
    uint64_t coordinator_free_us;
    size_t ended_jobs;

    uint64_t filled_slots;
    uint64_t counted_us; /* the time up to which the next is counted */
    double slot_us;      /* that tasks have filled */
    uint64_t last_start_us;
    double slot_us_at_last_start;
};

struct replay_guardian {
    struct replay *replay;
    struct network_node *node;
    uint32_t running;
    uint32_t free_slots;
    struct deque queued; /* attempts */
};

struct replay_attempt {
    struct replay_guardian *guardian;
    struct attempt_exit exit;
    uint64_t runtime_us;
    uint32_t lanes;
    uint32_t width; /* the slots that it fills */
};

static void send(struct replay *replay, uint64_t to, const Wire__Message *message)
{
    const uint64_t now_us = replay->network.event_queue.now_tick;
    uint64_t arrival_us = now_us + replay->plan->latency_us;
    if (to == COORDINATOR_NODE)
        arrival_us = replay->coordinator_free_us =
            MAX(arrival_us, replay->coordinator_free_us) + HANDLING_US;
    replay->messages++;
    network_post(map_get(&replay->network.nodes, to), arrival_us - now_us,
                 (struct event){EVENT_MESSAGE, .message = message});
}

static void after(struct replay_attempt *attempt, uint64_t delay_us, action *act)
{
    network_after(&attempt->guardian->replay->network, delay_us, act, attempt);
}

static void report_attempt(void *subject)
{
    struct replay_attempt *attempt = subject;
    Wire__Result result = WIRE__RESULT__INIT;
    result.runtime_us = attempt->runtime_us;
    attempt->exit.result = &result;
    network_step(attempt->guardian->node, (struct event){EVENT_EXITED, .exited = attempt->exit});
    free(attempt);
}

static void finish_attempt(void *subject);

static void count_slots(struct replay *replay, int64_t change)
{
    const uint64_t now_us = replay->network.event_queue.now_tick;
    replay->slot_us += (double)replay->filled_slots * (double)(now_us - replay->counted_us);
    replay->counted_us = now_us;
    replay->filled_slots += (uint64_t)change;
    if (change > 0) {
        replay->last_start_us = now_us;
        replay->slot_us_at_last_start = replay->slot_us;
    }
}

static void begin_attempt(struct replay_attempt *attempt)
{
    struct replay_guardian *guardian = attempt->guardian;
    assert(attempt->width <= guardian->free_slots);
    guardian->free_slots -= attempt->width;
    attempt->exit.lane = ++guardian->running;
    count_slots(guardian->replay, attempt->width);
    after(attempt, attempt->runtime_us, finish_attempt);
}

static void admit(struct replay_guardian *guardian)
{
    while (guardian->queued.count &&
           guardian->running <
               ((const struct replay_attempt *)deque_at(&guardian->queued, 0))->lanes)
        begin_attempt(deque_pop_front(&guardian->queued));
}

static void finish_attempt(void *subject)
{
    struct replay_attempt *attempt = subject;
    attempt->guardian->running--;
    attempt->guardian->free_slots += attempt->width;
    count_slots(attempt->guardian->replay, -(int64_t)attempt->width);
    admit(attempt->guardian);
    after(attempt, GUARDIAN_US, report_attempt);
}

static void accept_attempt(void *subject)
{
    struct replay_attempt *attempt = subject;
    if (attempt->lanes)
        deque_push_back(&attempt->guardian->queued, attempt);
    else
        begin_attempt(attempt);
    admit(attempt->guardian);
}

static void withdraw_attempt(void *subject)
{
    struct replay_attempt *order = subject;
    struct deque *queued = &order->guardian->queued;
    for (size_t i = 0; i < queued->count; i++) {
        struct replay_attempt *attempt = deque_at(queued, i);
        if (attempt->exit.slot != order->exit.slot)
            continue;
        deque_remove(queued, attempt);
        attempt->exit.killed = true;
        attempt->runtime_us = 0;
        after(attempt, GUARDIAN_US, report_attempt);
        break;
    }
    free(order);
}

static void post(struct replay *replay, Wire__Message *message)
{
    message->from = message->to = COORDINATOR_NODE;
    network_step(replay->guardians[0].node, (struct event){EVENT_MESSAGE, .message = message});
}

/* As the client of a run would. */
static void answer(struct replay *replay, const Wire__Message *message)
{
    if (message->body_case == WIRE__MESSAGE__BODY_PIECE) {
        post(replay, MESSAGE(DELIVERED, delivered, message->piece));
    } else if (message->body_case == WIRE__MESSAGE__BODY_STORED && !message->stored->sealed) {
        const uint64_t job = message->stored->job;
        Wire__Offer *offer = offer_new(job, message->stored->last_task, OFFER_TASKS,
                                       replay->plan->jobs[job - 1].task_count);
        post(replay, MESSAGE(OFFER, offer, offer));
        proto_free(offer);
    } else if (message->body_case == WIRE__MESSAGE__BODY_ENDED) {
        replay->network.done = ++replay->ended_jobs == replay->plan->job_count;
    }
}

static void on_effect(void *context, struct network_node *node, const struct effect *effect)
{
    struct replay *replay = context;
    if (effect->kind == EFFECT_SEND) {
        send(replay, effect->send.peer, effect->send.message);
    } else if (effect->kind == EFFECT_TELL) {
        answer(replay, effect->told);
    } else if (effect->kind == EFFECT_PREPARE) {
        network_post(node, 0, (struct event){EVENT_PREPARED, .prepared.job = effect->prepare.job});
    } else if (effect->kind == EFFECT_START || effect->kind == EFFECT_WITHDRAW) {
        const bool starts = effect->kind == EFFECT_START;
        struct replay_attempt *order = alloc_zeroed(1, sizeof *order);
        order->guardian = &replay->guardians[node->id - COORDINATOR_NODE];
        order->exit.slot = starts ? effect->start.slot : effect->slot;
        if (starts) {
            const struct replay_job *job = &replay->plan->jobs[effect->start.job - 1];
            order->runtime_us = job->runtimes_us[effect->start.task->id - 1];
            order->lanes = effect->start.lanes;
            order->width = MAX(job->cpus, 1);
        }
        after(order, GUARDIAN_US, starts ? accept_attempt : withdraw_attempt);
    }
}

static Wire__Amount amount(char *name, uint64_t size)
{
    Wire__Amount made = WIRE__AMOUNT__INIT;
    made.name = name;
    made.amount = size;
    return made;
}

static void join(struct replay *replay, uint32_t index)
{
    const struct replay_shape *shape = &replay->plan->shapes[index % replay->plan->shape_count];
    Wire__Amount cpus = amount(AMOUNT_CPUS, (uint64_t)shape->slots * AMOUNT_PER_CPU);
    Wire__Amount memory = amount(AMOUNT_MEMORY, shape->memory_bytes);
    Wire__Hello capacity = WIRE__HELLO__INIT;
    capacity.slots = shape->slots;
    capacity.resources = (Wire__Amount *[]){&cpus, &memory};
    capacity.n_resources = 2;
    replay->guardians[index] = (struct replay_guardian){
        replay, network_join_with(&replay->network, COORDINATOR_NODE + index, capacity),
        .free_slots = shape->slots};
}

static void submit(struct replay *replay, uint64_t id)
{
    const struct replay_job *job = &replay->plan->jobs[id - 1];
    Wire__Amount cpus = amount(AMOUNT_CPUS, (uint64_t)job->cpus * AMOUNT_PER_CPU);
    Wire__Amount memory = amount(AMOUNT_MEMORY, job->memory_bytes);
    Wire__Amount *needs[2];
    Wire__Syntax syntax = WIRE__SYNTAX__INIT;
    Wire__Halt halt = WIRE__HALT__INIT;
    Wire__Job spec = WIRE__JOB__INIT;
    spec.syntax = &syntax;
    spec.halt = &halt;
    spec.tries = 1;
    spec.token = id;
    spec.delay_ms = job->delay_ms;
    spec.priority = job->priority;
    spec.needs = needs;
    if (cpus.amount)
        needs[spec.n_needs++] = &cpus;
    if (memory.amount)
        needs[spec.n_needs++] = &memory;
    Wire__Submit submit = WIRE__SUBMIT__INIT;
    submit.spec = &spec;
    submit.job = id;
    post(replay, MESSAGE(SUBMIT, submit, &submit));
}

bool replay_run(const struct replay_plan *plan, struct replay_outcome *outcome, struct error *error)
{
    struct replay replay = {plan,
                            .network = {&replay, on_effect, .ledger = ledger_open_scratch(error)}};
    struct network *network = &replay.network;
    if (!network->ledger)
        return false;
    replay.guardians = alloc_zeroed(plan->nodes, sizeof *replay.guardians);
    uint64_t slots = 0;
    for (uint32_t i = 0; i < plan->nodes; i++) {
        join(&replay, i);
        slots += replay.guardians[i].free_slots;
    }
    for (uint64_t id = 1; id <= plan->job_count; id++)
        submit(&replay, id);
    network_run(network, NEVER);
    const uint64_t time_us = network->event_queue.now_tick;
    *outcome = (struct replay_outcome){
        .time_us = time_us,
        .messages = replay.messages,
        .slots = slots,
        .last_start_us = replay.last_start_us,
        .busy = replay.slot_us_at_last_start / (double)slots / (double)MAX(replay.last_start_us, 1),
        .efficiency = replay.slot_us / (double)slots / (double)MAX(time_us, 1)};
    for (uint32_t i = 0; i < plan->nodes; i++)
        deque_free(&replay.guardians[i].queued, free);
    free(replay.guardians);
    network_free(network);
    ledger_close(network->ledger);
    if (network->failed)
        return fail(error, "%s", network->error.text);
    return network->done || fail(error, "the simulated batch never ends");
}
