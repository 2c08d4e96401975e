#include "sim/trials/replay.h"

#include "ledger/ledger.h"
#include "sim/cluster/offer.h"
#include "sim/network.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    HANDLING_US = 10,  /* of the coordinator's one thread, for each message from a link */
    NODES_PER_US = 20, /* that it looks through meanwhile */
    GUARDIAN_US = 100, /* for an order to reach the guardian, or a report to come back */
    OFFER_TASKS = 1024,
    JOB = 1,
};

struct replay {
    const struct replay_plan *plan;
    struct network network;
    struct replay_guardian *guardians; /* one for each node */
    uint64_t messages;
    uint64_t coordinator_free_us;
};

struct replay_guardian {
    struct replay *replay;
    struct network_node *node;
    uint32_t running;
    struct deque queued; /* attempts */
};

struct replay_attempt {
    struct replay_guardian *guardian;
    struct attempt_exit exit;
    uint64_t runtime_us;
};

static void send(struct replay *replay, uint64_t to, const Wire__Message *message)
{
    const uint64_t now_us = replay->network.event_queue.now_tick;
    uint64_t arrival_us = now_us + replay->plan->latency_us;
    if (to == COORDINATOR_NODE)
        arrival_us = replay->coordinator_free_us = MAX(arrival_us, replay->coordinator_free_us) +
                                                   HANDLING_US + replay->plan->nodes / NODES_PER_US;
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

static void admit(struct replay_guardian *guardian)
{
    while (guardian->queued.count && guardian->running < guardian->replay->plan->slots) {
        struct replay_attempt *attempt = deque_pop_front(&guardian->queued);
        attempt->exit.lane = ++guardian->running;
        after(attempt, attempt->runtime_us, finish_attempt);
    }
}

static void finish_attempt(void *subject)
{
    struct replay_attempt *attempt = subject;
    attempt->guardian->running--;
    admit(attempt->guardian);
    after(attempt, GUARDIAN_US, report_attempt);
}

static void accept_attempt(void *subject)
{
    struct replay_attempt *attempt = subject;
    deque_push_back(&attempt->guardian->queued, attempt);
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
        Wire__Offer *offer =
            offer_new(JOB, message->stored->last_task, OFFER_TASKS, replay->plan->task_count);
        post(replay, MESSAGE(OFFER, offer, offer));
        proto_free(offer);
    } else if (message->body_case == WIRE__MESSAGE__BODY_ENDED) {
        replay->network.done = true;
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
        order->runtime_us = starts ? replay->plan->runtimes_us[effect->start.task->id - 1] : 0;
        after(order, GUARDIAN_US, starts ? accept_attempt : withdraw_attempt);
    }
}

static void submit(struct replay *replay)
{
    Wire__Syntax syntax = WIRE__SYNTAX__INIT;
    Wire__Halt halt = WIRE__HALT__INIT;
    Wire__Job spec = WIRE__JOB__INIT;
    spec.syntax = &syntax;
    spec.halt = &halt;
    spec.tries = 1;
    spec.delay_ms = replay->plan->delay_ms;
    Wire__Submit submit = WIRE__SUBMIT__INIT;
    submit.spec = &spec;
    submit.job = JOB;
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
    for (uint32_t i = 0; i < plan->nodes; i++)
        replay.guardians[i] = (struct replay_guardian){
            &replay, .node = network_join(network, COORDINATOR_NODE + i, plan->slots)};
    submit(&replay);
    network_run(network, NEVER);
    *outcome = (struct replay_outcome){network->event_queue.now_tick, replay.messages};
    for (uint32_t i = 0; i < plan->nodes; i++)
        deque_free(&replay.guardians[i].queued, free);
    free(replay.guardians);
    network_free(network);
    ledger_close(network->ledger);
    if (network->failed)
        return fail(error, "%s", network->error.text);
    return network->done || fail(error, "the simulated batch never ends");
}
