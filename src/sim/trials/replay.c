#include "sim/trials/replay.h"

#include "core/core.h"
#include "ledger/apply.h"
#include "sim/cluster/offer.h"
#include "sim/event_queue.h"
#include "wire/proto.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    HANDLING_US = 10,  /* of the coordinator's one thread, for each message from a link */
    NODES_PER_US = 20, /* that it looks through meanwhile */
    GUARDIAN_US = 100, /* for an order to reach the guardian, or a report to come back */
    COMMIT_US = 1000,
    OFFER_TASKS = 1024,
    JOB = 1,
};

struct machine {
    struct replay *replay;
    uint64_t id;
    struct core *core;
    uint64_t wake_ms;
    uint32_t running;
    struct deque queued; /* parcels of attempts, in the guardian */
};

/* An event on its way to a core. */
struct bootstrap {
    struct machine *machine;
    struct event event;
    Wire__Message *message;
    uint64_t runtime_us;
};

struct replay {
    const struct replay_plan *plan;
    struct replay_outcome outcome;
    struct event_queue event_queue; /* in microseconds */
    uint64_t now_us;
    struct machine *machines;
    uint64_t hub_free_us;
    struct map parcels; /* all of them, to free what is left at the end */
    struct ledger *ledger;
    struct buffer uncommitted;
    uint64_t writes;
    bool ended;
    bool failed;
    struct error *error;
};

static void after(struct replay *replay, uint64_t delay_us, action *act, void *subject)
{
    event_queue_add(&replay->event_queue,
                    (struct call){replay->now_us + delay_us, .act = act, .subject = subject});
}

static void on_effect(void *context, const struct effect *effect);

static void step(struct machine *machine, struct event event)
{
    event.now_ms = machine->replay->now_us / 1000;
    core_drive(machine->core, &event, on_effect, machine);
}

static struct bootstrap *parcel_new(struct machine *machine, struct event event)
{
    struct bootstrap *parcel = alloc_zeroed(1, sizeof *parcel);
    *parcel = (struct bootstrap){.machine = machine, .event = event};
    map_put(&machine->replay->parcels, (uintptr_t)parcel, parcel);
    return parcel;
}

static void bootstrap_free(void *pointer)
{
    proto_free(((struct bootstrap *)pointer)->message);
    free(pointer);
}

static void deliver(void *subject)
{
    struct bootstrap *parcel = subject;
    Wire__Result result = WIRE__RESULT__INIT;
    result.runtime_us = parcel->runtime_us;
    if (parcel->event.kind == EVENT_MESSAGE)
        parcel->event.message = parcel->message;
    else if (parcel->event.kind == EVENT_EXITED)
        parcel->event.exited.result = &result;
    step(parcel->machine, parcel->event);
    bootstrap_free(map_take(&parcel->machine->replay->parcels, (uintptr_t)parcel));
}

static void send(struct machine *from, uint64_t to, const Wire__Message *message)
{
    struct replay *replay = from->replay;
    struct bootstrap *parcel =
        parcel_new(&replay->machines[to - COORDINATOR_NODE], (struct event){.kind = EVENT_MESSAGE});
    parcel->message = proto_copy(message);
    parcel->message->from = from->id;
    uint64_t arrival_us = replay->now_us + replay->plan->latency_us;
    if (to == COORDINATOR_NODE)
        arrival_us = replay->hub_free_us =
            MAX(arrival_us, replay->hub_free_us) + HANDLING_US + replay->plan->nodes / NODES_PER_US;
    replay->outcome.messages++;
    after(replay, arrival_us - replay->now_us, deliver, parcel);
}

static void finish_attempt(void *subject);

static void admit(struct machine *machine)
{
    while (machine->queued.count && machine->running < machine->replay->plan->slots) {
        struct bootstrap *attempt = deque_pop_front(&machine->queued);
        attempt->event.exited.lane = ++machine->running;
        after(machine->replay, attempt->runtime_us, finish_attempt, attempt);
    }
}

static void finish_attempt(void *subject)
{
    struct machine *machine = ((struct bootstrap *)subject)->machine;
    machine->running--;
    admit(machine);
    after(machine->replay, GUARDIAN_US, deliver, subject);
}

static void accept_attempt(void *subject)
{
    struct machine *machine = ((struct bootstrap *)subject)->machine;
    deque_push_back(&machine->queued, subject);
    admit(machine);
}

static void withdraw_attempt(void *subject)
{
    struct bootstrap *order = subject;
    struct machine *machine = order->machine;
    for (size_t i = 0; i < machine->queued.count; i++) {
        struct bootstrap *attempt = deque_at(&machine->queued, i);
        if (attempt->event.exited.slot != order->event.exited.slot)
            continue;
        deque_remove(&machine->queued, attempt);
        attempt->event.exited.killed = true;
        attempt->runtime_us = 0;
        after(machine->replay, GUARDIAN_US, deliver, attempt);
        break;
    }
    bootstrap_free(map_take(&machine->replay->parcels, (uintptr_t)order));
}

static void commit(void *subject)
{
    struct replay *replay = subject;
    struct deque answers = {0};
    const uint64_t writes = replay->writes;
    replay->failed = !apply_writes(replay->ledger, &replay->uncommitted, &answers, replay->error);
    buffer_clear(&replay->uncommitted);
    for (Wire__Loaded *loaded; (loaded = deque_pop_front(&answers)); proto_free(loaded))
        step(replay->machines, (struct event){EVENT_LOADED, .loaded = loaded});
    deque_free(&answers, NULL);
    step(replay->machines, (struct event){EVENT_COMMITTED, .writes = writes});
}

static void on_timer(void *subject)
{
    struct machine *machine = subject;
    if (machine->wake_ms > machine->replay->now_us / 1000)
        return;
    machine->wake_ms = NEVER;
    step(machine, (struct event){.kind = EVENT_TIMER});
}

static void post(struct replay *replay, Wire__Message *message)
{
    message->from = message->to = COORDINATOR_NODE;
    step(replay->machines, (struct event){EVENT_MESSAGE, .message = message});
}

static void offer_after(struct replay *replay, uint64_t last_task)
{
    Wire__Offer *offer = offer_new(JOB, last_task, OFFER_TASKS, replay->plan->task_count);
    post(replay, MESSAGE(OFFER, offer, offer));
    proto_free(offer);
}

/* As the client of a run would. */
static void answer(struct replay *replay, const Wire__Message *message)
{
    if (message->body_case == WIRE__MESSAGE__BODY_PIECE)
        post(replay, MESSAGE(DELIVERED, delivered, message->piece));
    else if (message->body_case == WIRE__MESSAGE__BODY_STORED && !message->stored->sealed)
        offer_after(replay, message->stored->last_task);
    else if (message->body_case == WIRE__MESSAGE__BODY_ENDED)
        replay->ended = true;
}

static void on_effect(void *context, const struct effect *effect)
{
    struct machine *machine = context;
    struct replay *replay = machine->replay;
    if (effect->kind == EFFECT_SEND) {
        send(machine, effect->send.peer, effect->send.message);
    } else if (effect->kind == EFFECT_TELL) {
        answer(replay, effect->told);
    } else if (effect->kind == EFFECT_WRITE) {
        if (!replay->uncommitted.size)
            after(replay, COMMIT_US, commit, replay);
        proto_pack_frame(effect->write.change, &replay->uncommitted);
        replay->writes++;
    } else if (effect->kind == EFFECT_PREPARE) {
        after(replay, 0, deliver,
              parcel_new(machine,
                         (struct event){EVENT_PREPARED, .prepared.job = effect->prepare.job}));
    } else if (effect->kind == EFFECT_START || effect->kind == EFFECT_WITHDRAW) {
        const bool starts = effect->kind == EFFECT_START;
        struct bootstrap *order = parcel_new(
            machine, (struct event){EVENT_EXITED,
                                    .exited.slot = starts ? effect->start.slot : effect->slot});
        order->runtime_us = starts ? replay->plan->runtimes_us[effect->start.task->id - 1] : 0;
        after(replay, GUARDIAN_US, starts ? accept_attempt : withdraw_attempt, order);
    } else if (effect->kind == EFFECT_WAKE && (machine->wake_ms = effect->at_ms) != NEVER) {
        after(replay, MAX(effect->at_ms * 1000, replay->now_us) - replay->now_us, on_timer,
              machine);
    }
}

static void boot(struct replay *replay, uint32_t index)
{
    struct machine *machine = &replay->machines[index];
    *machine = (struct machine){.replay = replay, .id = COORDINATOR_NODE + index, .wake_ms = NEVER};
    machine->core = core_new(machine->id);
    char name[16];
    snprintf(name, sizeof name, "n%u", index);
    Wire__Hello capacity = WIRE__HELLO__INIT;
    capacity.name = name;
    capacity.slots = replay->plan->slots;
    capacity.incarnation = 1;
    step(machine, (struct event){EVENT_CAPACITY, .capacity = &capacity});
    if (!index)
        return;
    step(replay->machines, (struct event){EVENT_LINK_UP, .link.peer = machine->id});
    step(machine, (struct event){EVENT_LINK_UP, .link.peer = COORDINATOR_NODE});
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
    struct replay replay = {.plan = plan, .ledger = ledger_open_scratch(error), .error = error};
    if (!replay.ledger)
        return false;
    replay.machines = alloc_zeroed(plan->nodes, sizeof *replay.machines);
    for (uint32_t i = 0; i < plan->nodes; i++)
        boot(&replay, i);
    submit(&replay);
    for (struct call call;
         !replay.ended && !replay.failed && event_queue_take(&replay.event_queue, NEVER, &call);) {
        replay.now_us = call.at_tick;
        call.act(call.subject);
    }
    *outcome = replay.outcome;
    outcome->time_us = replay.now_us;
    for (uint32_t i = 0; i < plan->nodes; i++) {
        core_free(replay.machines[i].core);
        deque_free(&replay.machines[i].queued, NULL);
    }
    free(replay.machines);
    map_free(&replay.parcels, bootstrap_free);
    event_queue_free(&replay.event_queue);
    buffer_free(&replay.uncommitted);
    ledger_close(replay.ledger);
    return !replay.failed && (replay.ended || fail(error, "the simulated batch never ends"));
}
