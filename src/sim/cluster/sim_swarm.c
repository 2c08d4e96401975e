#include "sim/cluster/sim_swarm.h"

#include "core/overlay/overlay.h"
#include "protocol/part_window.h"
#include "sim/cluster/computer.h"

#include <inttypes.h>
#include <stdlib.h>

/* The first three imitate src/store and src/node/net, which this layer may not include. */
enum {
    PART_BYTES = 256 << 10,
    CONNECT_MS = 500,
    STALL_MS = 15000,
    POLL_MS = 10,
    ABSENT_MS = 1000,
    MAX_CROWDS = 6,
    MAX_FILES = 3,
    PARTS_PER_NUMBER = 14,
    MAX_PART_MS = 100,
};

struct copy {
    struct computer *computer;
    uint64_t file;
    struct part_window window;
    uint32_t pulls; /* that the core has asked for, and that have not failed */
    bool stored;
};

struct supply {
    struct part_source source; /* first, since the window lists these */
    struct copy *copy;
    struct computer *holder; /* the hub stands for the way up the tree */
    uint64_t holder_life;
    uint64_t silent_ms;
};

struct crowd {
    struct sim *sim;
    uint64_t file;
};

static struct computer *computer_of(const struct sim *sim, uint64_t node)
{
    return deque_at(&sim->nodes, node - COORDINATOR_NODE);
}

static bool is_cut_off(const struct computer *computer)
{
    return computer->reachable_ms > computer->sim->now_ms;
}

static void fail_supply(struct supply *supply, enum holder_fault fault)
{
    struct copy *copy = supply->copy;
    if (fault == HOLDER_BROKE_OFF)
        part_window_remove(&copy->window, &supply->source);
    copy->pulls--;
    computer_step(
        copy->computer,
        &(struct event){EVENT_HOLDER_FAILED, .failed = {copy->file, supply->holder->node, fault}});
}

static void ask_all(struct part_window *window)
{
    for (bool asked = true; asked;) {
        asked = false;
        for (size_t i = 0; i < window->sources.count; i++) {
            struct part_source *source = deque_at(&window->sources, i);
            if (part_window_may_ask(window, source)) {
                part_window_ask(window, source);
                asked = true;
            }
        }
    }
}

static void take_part(struct copy *copy, uint64_t index)
{
    struct part_window *window = &copy->window;
    uint64_t *data = alloc_zeroed(1, sizeof *data);
    *data = index;
    part_window_arrive(window, index, data);
    for (; window->first < window->arrived; part_window_release(window))
        audit_demand(copy->computer->sim,
                     *(uint64_t *)part_window_data(window, window->first) == window->first,
                     "files: %s writes a part in the wrong place", copy->computer->name);
    copy->stored = window->first == window->count;
    if (copy->stored)
        computer_step(copy->computer,
                      &(struct event){EVENT_BLOB_ENDED, .ended = {copy->file, true}});
}

/* Who sends in the hub's name: the worker's parent, which fetches the file for it. */
static struct computer *find_upstream(const struct copy *copy)
{
    struct sim *sim = copy->computer->sim;
    if (copy->computer->routed_ms == NEVER)
        return sim->hub;
    struct computer *parent = computer_of(sim, core_overlay(copy->computer->core)->parent);
    if (parent != sim->hub)
        sim_swarm_want(parent, copy->file, copy->window.count, 0);
    return parent;
}

static bool can_send(const struct computer *sender, const struct copy *copy, uint64_t index)
{
    const struct copy *theirs = map_get(&sender->swarm.copies, copy->file);
    return computer_is_awake(sender) && !is_cut_off(sender) && !is_cut_off(copy->computer) &&
           (sender == sender->sim->hub || (theirs && theirs->window.first > index));
}

/* A holder answers in the order of asking, and a wrong part is found by its check. */
static void serve(void *subject)
{
    struct supply *supply = subject;
    struct copy *copy = supply->copy;
    struct sim *sim = copy->computer->sim;
    if (copy->stored)
        return;
    ask_all(&copy->window);
    uint64_t index = copy->window.arrived;
    while (supply->source.awaited && !part_window_awaits(&copy->window, &supply->source, index))
        index++;
    const bool helps = supply->holder != sim->hub;
    struct computer *sender = helps ? supply->holder : find_upstream(copy);
    const bool sends = (helps || copy->computer->routed_ms != NEVER) && supply->source.awaited &&
                       can_send(sender, copy, index);
    supply->silent_ms = sends || !supply->source.awaited ? 0 : supply->silent_ms + POLL_MS;
    const bool stalls = helps && supply->silent_ms > STALL_MS;
    copy->computer->swarm.stalls += stalls;
    if (stalls || (helps && (sender->life != supply->holder_life ||
                             !map_get(&sender->swarm.copies, copy->file) ||
                             (sends && sim_store_transfer_fails(sender))))) {
        fail_supply(supply, HOLDER_BROKE_OFF);
        return;
    }
    if (sends) {
        sender->swarm.parts_sent++;
        take_part(copy, index);
    }
    computer_after(copy->computer,
                   sends                          ? sim_latency_ms(sim) + sender->swarm.part_ms
                   : supply->silent_ms > STALL_MS ? ABSENT_MS
                                                  : POLL_MS,
                   serve, supply);
}

static void give_up_dial(void *subject)
{
    struct supply *supply = subject;
    if (!supply->copy->stored)
        fail_supply(supply, HOLDER_UNANSWERED);
}

static void dial(void *subject)
{
    struct supply *supply = subject;
    struct copy *copy = supply->copy;
    const struct computer *holder = supply->holder;
    const bool helps = holder != holder->sim->hub;
    if (copy->stored)
        return;
    if (helps &&
        (holder->swarm.is_firewalled || is_cut_off(holder) || is_cut_off(copy->computer))) {
        computer_after(copy->computer, CONNECT_MS, give_up_dial, supply);
    } else if (helps && !holder->core) {
        fail_supply(supply, HOLDER_REFUSED);
    } else {
        supply->holder_life = holder->life;
        supply->source.quota = helps ? PART_WINDOW_FIRST_QUOTA : PART_WINDOW_PARTS;
        part_window_add(&copy->window, &supply->source);
        serve(supply);
    }
}

void sim_swarm_pull(struct computer *worker, const struct effect *effect)
{
    struct sim *sim = worker->sim;
    struct supply *supply = sim_alloc(sim, 1, sizeof *supply);
    supply->copy = map_get(&worker->swarm.copies, effect->pull.id);
    supply->holder = computer_of(sim, effect->pull.peer);
    audit_demand(sim, supply->holder != sim->hub || !supply->copy->pulls,
                 "files: %s turns to the hub while it has another source", worker->name);
    audit_demand(sim, supply->holder != worker, "files: %s follows itself", worker->name);
    supply->copy->pulls++;
    computer_after(worker, 2 * sim_latency_ms(sim), dial, supply);
}

void sim_swarm_want(struct computer *worker, uint64_t file, uint64_t parts, uint64_t origin)
{
    if (!computer_is_awake(worker) || map_get(&worker->swarm.copies, file))
        return;
    struct copy *copy = alloc_zeroed(1, sizeof *copy);
    *copy = (struct copy){worker, .file = file};
    part_window_reset(&copy->window, 0, parts);
    map_put(&worker->swarm.copies, file, copy);
    uint8_t hash[SIM_STORE_HASH_BYTES] = {(uint8_t)file};
    Wire__Blob blob = WIRE__BLOB__INIT;
    blob.hash = (ProtobufCBinaryData){sizeof hash, hash};
    blob.size = parts * PART_BYTES;
    computer_step(worker, &(struct event){EVENT_BLOB_WANTED, .wanted = {file, &blob, origin}});
}

bool sim_swarm_has(const struct computer *worker, uint64_t file)
{
    const struct copy *copy = map_get(&worker->swarm.copies, file);
    return copy && copy->stored;
}

static void gather(void *subject)
{
    const struct crowd *crowd = subject;
    struct sim *sim = crowd->sim;
    const uint64_t origin = rng_one_in(&sim->rng, 3)
                                ? COORDINATOR_NODE + rng_between(&sim->rng, 1, sim->nodes.count - 1)
                                : 0;
    for (size_t i = 1; i < sim->nodes.count; i++)
        if (rng_one_in(&sim->rng, 2))
            sim_swarm_want(deque_at(&sim->nodes, i), crowd->file, crowd->file * PARTS_PER_NUMBER,
                           origin);
}

void sim_swarm_draw(struct sim *sim, uint64_t within_ms)
{
    for (size_t i = 0; i < sim->nodes.count; i++) {
        struct computer *node = deque_at(&sim->nodes, i);
        node->swarm.is_firewalled = rng_one_in(&sim->rng, 5);
        node->swarm.part_ms = rng_scale(&sim->rng, MAX_PART_MS);
    }
    for (uint64_t left = rng_between(&sim->rng, 2, MAX_CROWDS); left > 0; left--) {
        struct crowd *crowd = sim_alloc(sim, 1, sizeof *crowd);
        *crowd = (struct crowd){sim, rng_between(&sim->rng, 1, MAX_FILES)};
        sim_after(sim, rng_between(&sim->rng, 0, within_ms), gather, crowd);
    }
}

void sim_swarm_audit(const struct computer *worker)
{
    size_t cursor = 0;
    for (const struct copy *copy; (copy = map_next(&worker->swarm.copies, &cursor));)
        audit_demand(worker->sim, copy->stored, "files: %s never gets all of file %" PRIu64,
                     worker->name, copy->file);
}

static void copy_free(void *pointer)
{
    part_window_free(&((struct copy *)pointer)->window);
    free(pointer);
}

void sim_swarm_free(struct sim_swarm *swarm)
{
    map_free(&swarm->copies, copy_free);
}
