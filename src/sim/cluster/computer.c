#include "sim/cluster/computer.h"

#include "core/overlay/overlay.h"
#include "sim/cluster/clone.h"
#include "sim/cluster/run.h"
#include "sim/cluster/sim_link.h"
#include "wire/ability.h"
#include "wire/amount.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    RESULT_SPOOL_FLUSH_MS = 100,
    REJOIN_MS = 5000, /* after a dismissal */
};

#define MONTH_MS (UINT64_C(30) * 24 * 3600 * 1000)

/* Keeping it and dropping it each reach the disk a little later. */
struct kept {
    Wire__Result *result;
    uint64_t written_ms;
    uint64_t erased_ms;
};

static void kept_free(void *pointer)
{
    struct kept *kept = pointer;
    if (kept)
        proto_free(kept->result);
    free(kept);
}

struct computer *computer_add(struct sim *sim, uint32_t slots)
{
    struct computer *computer = sim_alloc(sim, 1, sizeof *computer);
    const size_t index = sim->nodes.count;
    *computer = (struct computer){.sim = sim,
                                  .name = "hub",
                                  .node = COORDINATOR_NODE + index,
                                  .slots = slots,
                                  .routed_ms = NEVER};
    if (index)
        snprintf(computer->name, sizeof computer->name, "w%zu", index);
    deque_push_back(&sim->nodes, computer);
    return computer;
}

void computer_after(struct computer *computer, uint64_t delay_ms, action *act, void *subject)
{
    struct sim *sim = computer->sim;
    event_queue_add(&sim->event_queue,
                    (struct scheduled_call){sim->now_ms + delay_ms, .act = act, .subject = subject,
                                            .computer = computer, .life = computer->life});
}

bool computer_is_awake(const struct computer *computer)
{
    return computer->core && computer->thaw_ms <= computer->sim->now_ms;
}

bool computer_disk_is_full(const struct computer *computer)
{
    return computer->disk_mends_ms > computer->sim->now_ms;
}

static void on_effect(void *context, const struct effect *effect);

void computer_step(struct computer *computer, struct event *event)
{
    struct sim *sim = computer->sim;
    sim->steps++;
    event->now_ms = sim->now_ms + computer->clock_offset_ms;
    if (computer == sim->hub)
        audit_steering_step(sim, event);
    core_drive(computer->core, event, on_effect, computer);
    if (computer == sim->hub)
        audit_members(sim);
}

static void on_timer(void *subject)
{
    struct computer *computer = subject;
    if (computer->wake_ms > computer->sim->now_ms)
        return;
    computer->wake_ms = NEVER;
    computer_step(computer, &(struct event){.kind = EVENT_TIMER});
}

static void wake_at(struct computer *computer, uint64_t at_ms)
{
    computer->wake_ms = at_ms == NEVER ? NEVER : at_ms - computer->clock_offset_ms;
    if (at_ms != NEVER)
        computer_after(computer, computer->wake_ms - computer->sim->now_ms, on_timer, computer);
}

static void keep(struct computer *computer, const Wire__Result *result)
{
    const uint64_t now_ms = computer->sim->now_ms;
    struct kept *kept = alloc_zeroed(1, sizeof *kept);
    *kept = (struct kept){proto_copy(result),
                          computer_disk_is_full(computer) ? NEVER : now_ms + RESULT_SPOOL_FLUSH_MS,
                          NEVER};
    kept_free(map_take(&computer->result_spool, result->lease));
    map_put(&computer->result_spool, result->lease, kept);
}

static void drop(struct computer *computer, const Wire__Result *result)
{
    struct kept *kept = result->kept ? map_get(&computer->result_spool, result->lease) : NULL;
    if (kept)
        kept->erased_ms = computer->sim->now_ms + RESULT_SPOOL_FLUSH_MS;
}

size_t computer_count_kept(const struct computer *computer)
{
    size_t count = 0, cursor = 0;
    for (const struct kept *kept; (kept = map_next(&computer->result_spool, &cursor));)
        count += kept->erased_ms == NEVER;
    return count;
}

/* Leaves what was on the disk at that time. */
static void sift_result_spool(struct computer *computer, uint64_t at_ms)
{
    struct map sifted = {0};
    size_t cursor = 0;
    for (struct kept *kept; (kept = map_next(&computer->result_spool, &cursor));) {
        if (kept->written_ms <= at_ms && kept->erased_ms > at_ms) {
            kept->erased_ms = NEVER;
            map_put(&sifted, kept->result->lease, kept);
        } else {
            kept_free(kept);
        }
    }
    map_free(&computer->result_spool, NULL);
    computer->result_spool = sifted;
}

static void leave(void *subject)
{
    struct computer *computer = subject;
    computer_stop(computer, COMPUTER_QUITS);
    sim_after(computer->sim, REJOIN_MS, computer_boot, computer);
}

static void send_to(struct computer *computer, uint64_t peer, const Wire__Message *message)
{
    struct sim *sim = computer->sim;
    if (message->body_case == WIRE__MESSAGE__BODY_REPLY)
        sim_lock_clients_receive(sim, peer, message->reply);
    if (message->from == computer->node)
        audit_message(computer, message);
    sim_link_send(computer, peer, message);
}

void computer_forward(struct computer *computer, Wire__Message *message)
{
    const uint64_t hop = forward_address(core_overlay(computer->core), message);
    if (hop)
        send_to(computer, hop, message);
}

static void on_effect(void *context, const struct effect *effect)
{
    struct computer *computer = context;
    struct sim *sim = computer->sim;
    switch (effect->kind) {
    case EFFECT_VOTER_RECORD:
        sim_voter_log_record(computer, effect->voter_record);
        break;
    case EFFECT_SEND:
        send_to(computer, effect->send.peer, effect->send.message);
        break;
    case EFFECT_ROUTE_UP:
    case EFFECT_ROUTE_DOWN:
        port_route(computer, effect);
        break;
    case EFFECT_WRITE:
        sim_ledger_writer_write(sim, effect->write.change, effect->write.urgent,
                                effect->write.tied);
        break;
    case EFFECT_KEEP:
        keep(computer, effect->result);
        break;
    case EFFECT_RELEASE:
        drop(computer, effect->result);
        sim_store_unpin(computer, sim_store_blobs_of(effect->result));
        break;
    case EFFECT_PIN:
        sim_store_pin(computer, sim_store_blobs_of(effect->result));
        break;
    case EFFECT_UNPIN:
        sim_store_unpin(computer, sim_store_blobs_of(effect->result));
        break;
    case EFFECT_DROP_PINS:
        sim_store_drop_fetch(computer, effect->pins);
        break;
    case EFFECT_PULL:
        sim_swarm_pull(computer, effect);
        break;
    case EFFECT_CUT:
        user_cut_tasks(sim, &effect->cut);
        break;
    case EFFECT_WARN:
    case EFFECT_NOTE:
        transcript_tell(sim, computer->name, "%s", effect->text);
        break;
    case EFFECT_WAKE:
        wake_at(computer, effect->at_ms);
        break;
    case EFFECT_LEAVE:
        if (effect->text[0])
            clone_audit_refusal(computer);
        computer_after(computer, 0, leave, computer);
        break;
    case EFFECT_TELL:
        audit_message(computer, effect->told);
        user_receive(deque_at(&sim->users, 0), effect->told);
        break;
    case EFFECT_SWEEP: /* The store has never kept what a sweep would remove. */
    case EFFECT_CUT_END:
    case EFFECT_DISCARD:
    case EFFECT_DIAL:
    case EFFECT_SURVEYED:
        break;
    default:
        run_act(computer, effect);
    }
}

static void announce_capacity(struct computer *computer)
{
    Wire__Amount gpus = WIRE__AMOUNT__INIT, cpus = gpus, memory = gpus;
    gpus.name = AMOUNT_GPUS;
    gpus.amount = computer->gpus;
    cpus.name = AMOUNT_CPUS;
    cpus.amount = computer->cpus;
    memory.name = AMOUNT_MEMORY;
    memory.amount = computer->memory;
    Wire__Hello capacity = WIRE__HELLO__INIT;
    capacity.name = computer->name;
    capacity.machine = computer->machine;
    capacity.slots = computer->slots;
    if (computer->sim->has_swarm && computer != computer->sim->hub)
        capacity.address = computer->name;
    capacity.abilities = (char *[]){ABILITY_SANDBOX};
    capacity.n_abilities = 1;
    capacity.declares_memory = computer->sim_memory.is_declared;
    capacity.incarnation =
        computer->life + 1 + (computer->original ? computer->sim->clones.count << 32 : 0);
    capacity.abilities = (char *[]){ABILITY_SANDBOX};
    capacity.n_abilities = 1;
    capacity.resources = (Wire__Amount *[]){&gpus, &cpus, &memory};
    capacity.n_resources = computer->cpus ? 3 : 1;
    computer_step(computer, &(struct event){EVENT_CAPACITY, .capacity = &capacity});
}

void computer_boot(void *subject)
{
    struct computer *computer = subject;
    struct sim *sim = computer->sim;
    if (computer->core || (computer->original && computer->life))
        return;
    computer->booted_ms = sim->now_ms;
    if (computer->life)
        transcript_tell(sim, computer->name, "starts again");
    /* No two clocks agree, nor one with itself across a restart (promise 8). */
    computer->clock_offset_ms = rng_between(&sim->rng, 0, MONTH_MS);
    computer->wake_ms = NEVER;
    computer->core = core_new(computer->node);
    size_t cursor = 0;
    for (const struct kept *kept; (kept = map_next(&computer->result_spool, &cursor));) {
        sim_store_put(computer, sim_store_blobs_of(kept->result));
        computer_step(computer, &(struct event){EVENT_KEPT, .result = kept->result});
    }
    if (computer == sim->hub && !sim->one_run)
        sim_ledger_writer_recover(sim);
    sim_voter_log_boot(computer);
    sim_owner_boot(computer);
    announce_capacity(computer);
    if (computer != sim->hub)
        sim_link_dial(computer);
    else if (!sim->one_run)
        computer_step(computer, &(struct event){.kind = EVENT_CAN_CUT});
}

void computer_stop(struct computer *computer, enum computer_stop how)
{
    static const char *const words[] = {"quits", "is killed", "loses power"};
    struct sim *sim = computer->sim;
    if (!computer->core)
        return;
    transcript_tell(sim, computer->name, "%s", words[how]);
    Wire__Goodbye goodbye = WIRE__GOODBYE__INIT;
    Wire__Message *last_word = MESSAGE(GOODBYE, goodbye, &goodbye);
    last_word->from = computer->node;
    last_word->to = COORDINATOR_NODE;
    if (how == COMPUTER_QUITS && computer != sim->hub)
        computer_forward(computer, last_word);
    if (computer == sim->hub)
        sim_ledger_writer_stop(sim, how == COMPUTER_QUITS);
    if (computer->original)
        clone_stopped(computer);
    else
        audit_stop(computer);
    sim_link_abandon(computer, how == COMPUTER_LOSES_POWER);
    run_abandon(computer);
    sim_store_free(&computer->store);
    sim_swarm_free(&computer->swarm);
    sift_result_spool(computer, sim->now_ms + (how == COMPUTER_QUITS ? RESULT_SPOOL_FLUSH_MS : 0));
    core_free(computer->core);
    computer->core = NULL;
    computer->life++;
    computer->stopped_ms = sim->now_ms;
    if (computer->thaw_ms > sim->now_ms) {
        computer->frozen_total_ms -= computer->thaw_ms - sim->now_ms;
        computer->thaw_ms = sim->now_ms;
    }
}

void computer_copy_kept(struct computer *copy, const struct computer *original)
{
    size_t cursor = 0;
    for (const struct kept *kept; (kept = map_next(&original->result_spool, &cursor));)
        if (kept->erased_ms == NEVER)
            keep(copy, kept->result);
}

void computer_wipe(struct computer *computer)
{
    transcript_tell(computer->sim, computer->name, "loses the results that it kept");
    map_free(&computer->result_spool, kept_free);
}

void computer_freeze(struct computer *computer, uint64_t duration_ms)
{
    struct sim *sim = computer->sim;
    if (!computer_is_awake(computer))
        return;
    transcript_tell(sim, computer->name, "freezes for %" PRIu64 " ms", duration_ms);
    sim->audit.faults++;
    computer->thaw_ms = sim->now_ms + duration_ms;
    computer->frozen_total_ms += duration_ms;
    if (duration_ms > SIM_LINK_SILENCE_MS)
        sim_link_fall_silent(computer);
}

void computer_fill_disk(struct computer *computer, uint64_t duration_ms)
{
    struct sim *sim = computer->sim;
    transcript_tell(sim, computer->name, "has a full disk for %" PRIu64 " ms", duration_ms);
    sim->audit.faults++;
    computer->disk_mends_ms = MAX(computer->disk_mends_ms, sim->now_ms + duration_ms);
}

void computer_release(void *pointer)
{
    struct computer *computer = pointer;
    run_abandon(computer);
    sim_store_free(&computer->store);
    sim_swarm_free(&computer->swarm);
    map_free(&computer->result_spool, kept_free);
    sim_voter_log_free(&computer->sim_voter_log);
    deque_free(&computer->diallers, NULL);
    deque_free(&computer->ends, NULL);
    map_free(&computer->peers, NULL);
    deque_free(&computer->parked, proto_free);
    core_free(computer->core);
}
