#include "sim/cluster/chaos.h"

#include "base/hash.h"
#include "sim/cluster/clone.h"
#include "sim/cluster/sim_link.h"
#include "sim/cluster/steerer.h"
#include "sim/cluster/user_tasks.h"
#include "wire/amount.h"
#include "wire/result.h"

#include <inttypes.h>

enum {
    MAX_WORKERS = 5,
    MAX_MESH_WORKERS = 8,
    MAX_VIAS = 3,
    MAX_SLOTS = 4,
    MAX_JITTER_MS = 200,
    MAX_FAULTS = 40,
    MAX_OUTAGE_MS = 200000,
    MAX_JOIN_MS = 5000,
    MAX_RANGE_WAIT_MS = 10000,
    RESTORE_MS = 1000,
    MAX_RESTORES = 3,
    SEEDS_FOR_EACH_WITH_LOCKS = 4,
    SEEDS_FOR_EACH_WITH_OWNERS = 8,
    SEEDS_FOR_EACH_WITH_A_SWARM = 19,
    SEEDS_FOR_EACH_REPLICATED = 5,
    CONTEST_JITTER_MS = 6,
    CONTEST_MS = 30000, /* before the first fault */
    MAX_SEATS = 5,
    PLANE_NODES = 13,
    /* Enough for one slot to run everything, and for the longest quarantine to end. */
    REST_MS = 48 * 3600 * 1000,
};

typedef void fault(struct sim *sim);

static void *any_of(struct sim *sim, const struct deque *items, size_t first)
{
    return deque_at(items, rng_between(&sim->rng, first, items->count - 1));
}

static struct computer *any_node(struct sim *sim)
{
    return any_of(sim, &sim->nodes, 0);
}

static struct computer *any_worker(struct sim *sim)
{
    return any_of(sim, &sim->nodes, 1);
}

static struct user *any_user(struct sim *sim)
{
    return any_of(sim, &sim->users, 0);
}

static uint64_t outage_ms(struct sim *sim)
{
    return rng_one_in(&sim->rng, 3) ? rng_between(&sim->rng, 0, MAX_OUTAGE_MS)
                                    : rng_scale(&sim->rng, MAX_OUTAGE_MS);
}

static void cut_link(struct sim *sim)
{
    struct computer *computer =
        rng_one_in(&sim->rng, 4) ? &any_user(sim)->computer : any_worker(sim);
    const uint64_t peer_notices_ms = rng_scale(&sim->rng, SIM_LINK_SILENCE_MS);
    const uint64_t it_notices_ms = rng_scale(&sim->rng, SIM_LINK_SILENCE_MS);
    if (computer->ends.count)
        sim_link_sever(any_of(sim, &computer->ends, 0), peer_notices_ms, it_notices_ms);
}

static void partition(struct sim *sim)
{
    const uint64_t duration_ms = outage_ms(sim);
    for (size_t i = 1; i < sim->nodes.count; i++)
        if (rng_one_in(&sim->rng, 2))
            sim_link_partition(deque_at(&sim->nodes, i), duration_ms);
}

/* Each is away for its own time, and most for long enough to be given up. */
static void scatter(struct sim *sim)
{
    for (size_t i = 1; i < sim->nodes.count; i++)
        if (!rng_one_in(&sim->rng, 3))
            sim_link_partition(deque_at(&sim->nodes, i), SIM_LINK_SILENCE_MS + outage_ms(sim) / 8);
}

static void freeze(struct sim *sim)
{
    struct computer *node = any_node(sim);
    computer_freeze(node, outage_ms(sim));
}

static void fill_disk(struct sim *sim)
{
    struct computer *node = sim->one_run ? any_worker(sim) : any_node(sim);
    computer_fill_disk(node, outage_ms(sim));
}

static void lose_files(struct sim *sim)
{
    struct computer *worker = any_worker(sim);
    const uint64_t duration_ms = outage_ms(sim);
    transcript_tell(sim, worker->name, "loses its files for %" PRIu64 " ms", duration_ms);
    worker->keeps_files_ms = sim->now_ms + duration_ms;
    sim->audit.faults++;
}

static void spoil_transfers(struct sim *sim)
{
    struct computer *node = any_node(sim);
    const uint64_t duration_ms = outage_ms(sim);
    transcript_tell(sim, node->name, "has transfers cut off or corrupted for %" PRIu64 " ms",
                    duration_ms);
    node->transfers_mend_ms = sim->now_ms + duration_ms;
    sim->audit.faults++;
}

static void exhaust_processes(struct sim *sim)
{
    struct computer *node = any_node(sim);
    const uint64_t duration_ms = outage_ms(sim);
    transcript_tell(sim, node->name, "is out of processes for %" PRIu64 " ms", duration_ms);
    node->forks_again_ms = sim->now_ms + duration_ms;
    sim->audit.faults++;
}

static void restart(struct sim *sim, struct computer *node)
{
    computer_stop(node, (enum computer_stop)rng_between(&sim->rng, 0, COMPUTER_LOSES_POWER));
    sim_after(sim, outage_ms(sim), computer_boot, node);
}

static void restart_worker(struct sim *sim)
{
    struct computer *worker = any_worker(sim);
    restart(sim, worker);
    if (rng_one_in(&sim->rng, 3))
        computer_wipe(worker);
}

static void restart_hub(struct sim *sim)
{
    restart(sim, sim->hub);
}

/* The stage's task waits for the workers that can run it, while the others make its input anew. */
static void strand_stage(struct sim *sim)
{
    for (size_t i = 1; i < sim->nodes.count; i++) {
        struct computer *worker = deque_at(&sim->nodes, i);
        if (user_tasks_fit(sim->sim_ledger_writer.trapped_stage, 0, worker)) {
            sim_link_partition(worker, MAX_OUTAGE_MS / 2);
        } else {
            computer_stop(worker, COMPUTER_LOSES_POWER);
            sim_after(sim, sim_latency_ms(sim), computer_boot, worker);
        }
    }
}

/* Workers that are away at a restart report late, when their tasks may have been made anew. */
static void trap_commit(struct sim *sim)
{
    sim->sim_ledger_writer.on_trap = rng_one_in(&sim->rng, 2) ? scatter : NULL;
    sim->sim_ledger_writer.trap = (enum sim_ledger_writer_trap)rng_between(
        &sim->rng, SIM_LEDGER_WRITER_BEFORE_COMMIT, SIM_LEDGER_WRITER_AFTER_HALT);
}

static void steer_job(struct sim *sim)
{
    static const Wire__Steer__Action verbs[] = {
        WIRE__STEER__ACTION__PAUSE,  WIRE__STEER__ACTION__RESUME,    WIRE__STEER__ACTION__RESUME,
        WIRE__STEER__ACTION__CANCEL, WIRE__STEER__ACTION__STOP_SOON, WIRE__STEER__ACTION__RETRY,
        WIRE__STEER__ACTION__RETRY,  WIRE__STEER__ACTION__RETRY,     WIRE__STEER__ACTION__REMOVE};
    struct user *user = any_user(sim);
    if (user->spec.graph && rng_one_in(&sim->rng, 2))
        user_steer(user, WIRE__STEER__ACTION__RETRY, NULL);
    else
        user_steer(user, verbs[rng_between(&sim->rng, 0, COUNT_OF(verbs) - 1)], NULL);
}

static void steer_node(struct sim *sim)
{
    struct user *user = any_user(sim);
    const struct computer *node = any_node(sim);
    user_steer(user,
               rng_one_in(&sim->rng, 2) ? WIRE__STEER__ACTION__DRAIN_NODE
                                        : WIRE__STEER__ACTION__UNDRAIN_NODE,
               node);
}

static void dismiss(struct sim *sim)
{
    struct user *user = any_user(sim);
    user_steer(user, WIRE__STEER__ACTION__DISMISS_NODE, any_worker(sim));
}

/* It lacks the program, or has one that fails. */
static int32_t any_failure_status(struct sim *sim)
{
    return rng_one_in(&sim->rng, 2) ? RESULT_NOT_FOUND : 1;
}

static void toggle_program(struct sim *sim)
{
    struct computer *worker = any_worker(sim);
    worker->failure_status = worker->failure_status ? 0 : any_failure_status(sim);
    transcript_tell(sim, worker->name, "%s", worker->failure_status ? "breaks" : "is mended");
    sim->audit.faults++;
}

static void bring_owner(struct sim *sim)
{
    struct computer *node = any_node(sim);
    const uint64_t duration_ms = outage_ms(sim);
    sim_owner_visit(node, (enum sim_owner_way)rng_between(&sim->rng, 0, SIM_OWNER_PAUSES),
                    duration_ms);
}

/* Each dials earlier nodes, so the graph is connected. Dialling the latest makes it deep. */
static void draw_vias(struct sim *sim, struct computer *worker)
{
    struct rng *rng = &sim->rng;
    const size_t latest = worker->node - COORDINATOR_NODE - 1;
    for (uint64_t left = rng_between(rng, 1, MAX_VIAS); left > 0; left--)
        sim_link_plan(worker, deque_at(&sim->nodes,
                                       rng_one_in(rng, 2) ? latest : rng_between(rng, 0, latest)));
}

/* A voter's copy would give out its promises a second time, so pools with locks have no clones. */
static void clone_worker(struct sim *sim)
{
    struct computer *original = any_worker(sim);
    if (sim->sim_lock_clients.shared_seats)
        return;
    struct computer *clone = clone_add(original);
    if (sim->has_relays)
        draw_vias(sim, clone);
    clone_start(clone, outage_ms(sim));
}

/* A new job then gets a number that may have been used. */
static void finish_restore(void *subject)
{
    struct sim *sim = subject;
    if (!sim->hub->core && sim->now_ms - sim->hub->stopped_ms >= RESTORE_MS) {
        backup_restore(sim);
        workload_add(sim, RESTORE_MS);
    }
    computer_boot(sim->hub);
}

static void copy_or_restore_hub(struct sim *sim)
{
    if (!sim->backup.ledger || sim->has_followers || sim->backup.restores >= MAX_RESTORES ||
        rng_one_in(&sim->rng, 3)) {
        backup_take(sim);
        return;
    }
    if (rng_one_in(&sim->rng, 2))
        scatter(sim);
    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    sim_after(sim, RESTORE_MS + rng_scale(&sim->rng, MAX_OUTAGE_MS), finish_restore, sim);
}

/* Most have a core for each slot. */
static void draw_resources(struct sim *sim, struct computer *node)
{
    struct rng *rng = &sim->rng;
    if (!sim->has_classes)
        return;
    const bool even = node->slots && !rng_one_in(rng, 3);
    node->cpus = AMOUNT_PER_CPU * (even ? node->slots : rng_between(rng, 1, MAX_SLOTS + 2));
    node->memory = rng_between(rng, 2, 2 * (uint64_t)MAX_SLOTS);
    node->sim_memory.is_declared = sim->has_hogs && !rng_one_in(rng, 4);
}

static void draw_pool(struct sim *sim)
{
    struct rng *rng = &sim->rng;
    sim->one_run = rng_one_in(rng, 6);
    sim->is_replicated &= !sim->one_run;
    sim->jitter_ms = rng_scale(rng, MAX_JITTER_MS);
    sim->hub->slots = rng_one_in(rng, 3) ? (uint32_t)rng_between(rng, 1, MAX_SLOTS) : 0;
    sim->has_classes = rng_one_in(rng, 3);
    sim->has_hogs = sim->has_owners && sim->has_classes && rng_one_in(rng, 2);
    sim->is_contest = sim->has_owners && !sim->has_classes && !sim->one_run && rng_one_in(rng, 2);
    sim->jitter_ms %= sim->is_contest ? CONTEST_JITTER_MS : NEVER;
    draw_resources(sim, sim->hub);
    computer_boot(sim->hub);
    const bool mesh = !sim->one_run && !rng_one_in(rng, 3);
    for (uint64_t left = rng_between(rng, 1, mesh ? MAX_MESH_WORKERS : MAX_WORKERS); left > 0;
         left--) {
        struct computer *worker = computer_add(sim, (uint32_t)rng_between(rng, 1, MAX_SLOTS));
        worker->gpus = rng_between(rng, 0, 4);
        draw_resources(sim, worker);
        if (mesh)
            draw_vias(sim, worker);
        sim_after(sim, rng_scale(rng, MAX_JOIN_MS), computer_boot, worker);
    }
    struct computer *broken = !sim->is_contest && rng_one_in(rng, 3) ? any_worker(sim) : NULL;
    if (broken)
        broken->failure_status = any_failure_status(sim);
}

/* Some pools have enough nodes for the quorums of the plane and the grid. */
static void draw_locks(struct sim *sim, uint64_t max_gap_ms)
{
    struct rng *rng = &sim->rng;
    sim->sim_lock_clients.shared_seats = (uint32_t)rng_between(rng, 2, MAX_SEATS);
    const uint64_t nodes = rng_one_in(rng, 3) ? rng_between(rng, PLANE_NODES, PLANE_NODES + 3) : 0;
    while (sim->nodes.count < nodes) {
        struct computer *worker = computer_add(sim, 1);
        draw_resources(sim, worker);
        draw_vias(sim, worker);
        sim_after(sim, rng_scale(rng, MAX_JOIN_MS), computer_boot, worker);
    }
    sim_lock_clients_draw(sim, max_gap_ms);
}

static bool has_ranges_to_come(const struct sim *sim)
{
    for (size_t i = 0; i < sim->users.count; i++) {
        const struct user *user = deque_at(&sim->users, i);
        if (user->range_size && !user->record.ended)
            return true;
    }
    return false;
}

/* A range is out for so short a time that a fault must lie in wait for one. */
static void await_fault(struct sim *sim, uint64_t gap_ms)
{
    if (has_ranges_to_come(sim) && !rng_one_in(&sim->rng, 3)) {
        sim_run_to_range(sim, gap_ms + MAX_RANGE_WAIT_MS);
        gap_ms = rng_scale(&sim->rng, 4 * (1 + sim->jitter_ms));
    }
    sim_run(sim, gap_ms);
}

/* A seed has only some kinds of fault, since a mix of all would hide what each can do alone. */
static void inject_faults(struct sim *sim, uint64_t max_gap_ms)
{
    static fault *const kinds[] = {
        lose_files,          spoil_transfers,   cut_link,       partition,      freeze,
        fill_disk,           exhaust_processes, toggle_program, restart_worker, steer_job,
        steer_node,          dismiss,           bring_owner,    restart_hub,    trap_commit,
        copy_or_restore_hub, clone_worker};
    enum { POOL_ONLY = 4 }; /* the last ones, which a single run cannot have */
    struct rng *rng = &sim->rng;
    fault *chosen[COUNT_OF(kinds)];
    size_t count = 0;
    const uint64_t one_in = rng_between(rng, 2, 9);
    for (size_t i = 0; i < COUNT_OF(kinds) - (sim->one_run ? POOL_ONLY : 0); i++)
        if (rng_one_in(rng, one_in))
            chosen[count++] = kinds[i];
    for (uint64_t left = rng_between(rng, 1, MAX_FAULTS); count && left > 0; left--) {
        const uint64_t gap_ms = rng_scale(rng, max_gap_ms);
        sim_lock_clients_draw(sim, 2 * gap_ms);
        await_fault(sim, gap_ms);
        /* So that the fault meets an order on its way, or between its writes. */
        if (sim->is_steered && !sim->one_run && rng_one_in(rng, 2)) {
            sim_after(sim, 0, steerer_give_order, sim);
            sim_run(sim, rng_scale(rng, 4 * (1 + sim->jitter_ms)));
        }
        if (!sim->audit.failed)
            chosen[rng_between(rng, 0, count - 1)](sim);
    }
}

static void heal(struct sim *sim)
{
    sim->sim_ledger_writer.trap = SIM_LEDGER_WRITER_NO_TRAP;
    sim_lock_clients_draw(sim, MAX_OUTAGE_MS);
    sim_run(sim, 2 * (uint64_t)MAX_OUTAGE_MS);
    sim_lock_clients_expect_calm(sim);
    size_t undrained = 0;
    for (size_t i = 0; sim->audit.steers && !sim->audit.failed && i < sim->users.count; i++) {
        struct user *user = deque_at(&sim->users, i);
        if (user->orphaned || user != user->head)
            continue;
        user->seen_start = user->seen_writes = 0; /* these are new commands */
        user_steer(user, WIRE__STEER__ACTION__RESUME, NULL);
        if (user->spec.open && user->done_offering) /* a retry may have opened it again */
            user_steer(user, WIRE__STEER__ACTION__CLOSE, NULL);
        for (; undrained < sim->nodes.count; undrained++)
            user_steer(user, WIRE__STEER__ACTION__UNDRAIN_NODE, deque_at(&sim->nodes, undrained));
    }
}

struct sim *chaos_play(uint64_t seed, FILE *trace)
{
    static const uint64_t max_gaps_ms[] = {100, 2000, 30000};
    struct sim *sim = sim_new(seed, 0);
    sim->transcript.trace = trace;
    sim->is_steered = steerer_takes_seed(seed);
    sim->is_replicated = hash_mix(~seed) % SEEDS_FOR_EACH_REPLICATED == 0;
    sim->has_owners = (seed + 2) % SEEDS_FOR_EACH_WITH_OWNERS == 0;
    sim->has_swarm = (seed + 5) % SEEDS_FOR_EACH_WITH_A_SWARM == 0;
    if (sim->audit.failed)
        return sim;
    const uint64_t max_gap_ms = max_gaps_ms[rng_between(&sim->rng, 0, COUNT_OF(max_gaps_ms) - 1)];
    draw_pool(sim);
    if (seed % SEEDS_FOR_EACH_WITH_LOCKS == 0 && !sim->one_run)
        draw_locks(sim, max_gap_ms);
    if (!sim->one_run && rng_one_in(&sim->rng, 8)) {
        sim->sim_ledger_writer.trap = SIM_LEDGER_WRITER_BEFORE_HANDOFF;
        sim->sim_ledger_writer.on_trap = strand_stage;
    }
    workload_draw(sim, 4 * max_gap_ms);
    if (sim->is_steered && !sim->one_run)
        steerer_draw_orders(sim, MAX_JOIN_MS + 8 * max_gap_ms);
    if (sim->has_swarm)
        sim_swarm_draw(sim, MAX_JOIN_MS + 4 * max_gap_ms);
    const bool has_killer = rng_one_in(&sim->rng, 8);
    /* Order and blame can be judged best where the tasks alone cause trouble. */
    const bool has_faults = !rng_one_in(&sim->rng, sim->has_owners ? 2 : 8);
    if ((!has_faults && rng_one_in(&sim->rng, 2)) || has_killer)
        workload_add_killer(sim);
    if (sim->is_contest)
        sim_run(sim, CONTEST_MS);
    if (has_faults)
        inject_faults(sim, max_gap_ms);
    heal(sim);
    sim_run(sim, REST_MS);
    if (!sim->audit.failed)
        audit_rest(sim);
    return sim;
}
