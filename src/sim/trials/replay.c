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

/* Of the nodes of one shape, or of all. */
struct slot_use {
    uint64_t slots;
    uint64_t filled;
    uint64_t counted_us; /* the time up to which the next is counted */
    double filled_us;
    uint64_t wanted_until_us; /* the last start of a task that would fit */
    double filled_while_wanted_us;
};

struct replay {
    const struct replay_plan *plan;
    struct network network;
    struct replay_guardian *guardians; /* one for each node */
    uint64_t messages;
    uint64_t coordinator_free_us;
    size_t ended_jobs;
    struct slot_use all;
    struct slot_use *shapes;
};

struct replay_guardian {
    struct replay *replay;
    struct network_node *node;
    uint32_t running;
    uint32_t free_slots;
    struct slot_use *shape;
    struct deque queued; /* attempts */
};

struct replay_attempt {
    struct replay_guardian *guardian;
    struct attempt_exit exit;
    uint64_t runtime_us;
    uint32_t lanes;
    const struct replay_job *job;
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

static void count_use(struct slot_use *use, uint64_t now_us, int64_t change)
{
    use->filled_us += (double)use->filled * (double)(now_us - use->counted_us);
    use->counted_us = now_us;
    use->filled += (uint64_t)change;
}

static void note_wanted(struct slot_use *use, uint64_t now_us)
{
    count_use(use, now_us, 0);
    use->wanted_until_us = now_us;
    use->filled_while_wanted_us = use->filled_us;
}

/* Counts the attempt in with the sign 1, or out with -1. */
static void count_attempt(const struct replay_attempt *attempt, int sign)
{
    struct replay_guardian *guardian = attempt->guardian;
    const uint64_t now_us = guardian->replay->network.event_queue.now_tick;
    const int64_t change = sign * (int64_t)MAX(attempt->job->cpus, 1);
    assert(change <= guardian->free_slots);
    guardian->free_slots -= (uint32_t)change;
    guardian->running += (uint32_t)sign;
    count_use(&guardian->replay->all, now_us, change);
    count_use(guardian->shape, now_us, change);
}

static void begin_attempt(struct replay_attempt *attempt)
{
    struct replay *replay = attempt->guardian->replay;
    const uint64_t now_us = replay->network.event_queue.now_tick;
    count_attempt(attempt, 1);
    note_wanted(&replay->all, now_us);
    for (size_t i = 0; i < replay->plan->shape_count; i++)
        if (attempt->job->cpus <= replay->plan->shapes[i].slots &&
            attempt->job->memory_bytes <= replay->plan->shapes[i].memory_bytes)
            note_wanted(&replay->shapes[i], now_us);
    attempt->exit.lane = attempt->guardian->running;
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
    count_attempt(attempt, -1);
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
            order->job = job;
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
    const size_t kind = index % replay->plan->shape_count;
    const struct replay_shape *shape = &replay->plan->shapes[kind];
    replay->all.slots += shape->slots;
    replay->shapes[kind].slots += shape->slots;
    Wire__Amount cpus = amount(AMOUNT_CPUS, (uint64_t)shape->slots * AMOUNT_PER_CPU);
    Wire__Amount memory = amount(AMOUNT_MEMORY, shape->memory_bytes);
    Wire__Hello capacity = WIRE__HELLO__INIT;
    capacity.slots = shape->slots;
    capacity.resources = (Wire__Amount *[]){&cpus, &memory};
    capacity.n_resources = 2;
    replay->guardians[index] = (struct replay_guardian){
        replay, network_join_with(&replay->network, COORDINATOR_NODE + index, capacity),
        .free_slots = shape->slots, .shape = &replay->shapes[kind]};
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

static double share_while_wanted(const struct slot_use *uses, size_t count)
{
    double filled_us = 0, offered_us = 0;
    for (size_t i = 0; i < count; i++) {
        filled_us += uses[i].filled_while_wanted_us;
        offered_us += (double)uses[i].slots * (double)uses[i].wanted_until_us;
    }
    return filled_us / MAX(offered_us, 1);
}

bool replay_run(const struct replay_plan *plan, struct replay_outcome *outcome, struct error *error)
{
    struct replay replay = {plan,
                            .network = {&replay, on_effect, .ledger = ledger_open_scratch(error)}};
    struct network *network = &replay.network;
    if (!network->ledger)
        return false;
    replay.guardians = alloc_zeroed(plan->nodes, sizeof *replay.guardians);
    replay.shapes = alloc_zeroed(plan->shape_count, sizeof *replay.shapes);
    for (uint32_t i = 0; i < plan->nodes; i++)
        join(&replay, i);
    for (uint64_t id = 1; id <= plan->job_count; id++)
        submit(&replay, id);
    network_run(network, NEVER);
    const uint64_t time_us = network->event_queue.now_tick;
    *outcome = (struct replay_outcome){
        .time_us = time_us,
        .messages = replay.messages,
        .slots = replay.all.slots,
        .last_start_us = replay.all.wanted_until_us,
        .busy = share_while_wanted(&replay.all, 1),
        .usable_busy = share_while_wanted(replay.shapes, plan->shape_count),
        .efficiency = replay.all.filled_us / (double)replay.all.slots / (double)MAX(time_us, 1)};
    free(replay.shapes);
    for (uint32_t i = 0; i < plan->nodes; i++)
        deque_free(&replay.guardians[i].queued, free);
    free(replay.guardians);
    network_free(network);
    ledger_close(network->ledger);
    if (network->failed)
        return fail(error, "%s", network->error.text);
    return network->done || fail(error, "the simulated batch never ends");
}
