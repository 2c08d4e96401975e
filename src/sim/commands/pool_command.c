/* `muster sim pool` runs one job on a very large pool. */
#include "base/units.h"
#include "core/overlay/overlay.h"
#include "sim/cluster/sim_link.h"
#include "sim/cluster/user.h"
#include "sim/commands/command.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    MAX_NODES = 100000,
    MAX_TASKS = 10000000,
    GATEWAYS = 16,
    VIAS = 2,
    JITTER_MS = 10,
    JOIN_MS = 5000,
    MIN_TASK_MS = 5000,
    MAX_TASK_MS = 15000,
    OFFER_TASKS = 1024,
    MAX_OUTAGE_MS = 30000,
    REST_MS = 4 * MAX_OUTAGE_MS,
    MAX_STALL_MS = 3600000,
    MINUTE_MS = 60000,
};

static const char usage[] =
    "Usage: muster sim pool [--nodes N] [--tasks N] [--churn PERCENT] [--seed S] [--json]\n"
    "\n"
    "Runs one job on a large simulated pool while its workers and links fail, and checks Muster's\n"
    "promises. 16 workers dial the coordinator, and each of the others two earlier workers.\n"
    "Exits with 1 if a promise broke.\n"
    "\n"
    "  --nodes N        workers of one slot, up to 100000 (default 1000)\n"
    "  --tasks N        of 5 to 15 s (default: 3 for each worker)\n"
    "  --churn PERCENT  of the workers that restart or lose a link each minute (default 10)\n"
    "  --seed S         the same seed gives the same run (default 1)\n"
    "  --json           print JSON\n"
    "\n"
    "Example: muster sim pool --nodes 10000\n";

struct sim_pool_options {
    uint64_t nodes, tasks, churn, seed;
    bool json;
};

static struct computer *worker_among(struct sim *sim, size_t count)
{
    return deque_at(&sim->nodes, rng_between(&sim->rng, 1, count));
}

static void add_worker(struct sim *sim)
{
    const size_t earlier = sim->nodes.count - 1;
    struct computer *worker = computer_add(sim, 1);
    while (earlier >= GATEWAYS && worker->diallers.count < VIAS)
        sim_link_plan(worker, worker_among(sim, earlier));
    sim_after(sim, rng_between(&sim->rng, 0, JOIN_MS), computer_boot, worker);
}

static void inject_fault(struct sim *sim)
{
    struct rng *rng = &sim->rng;
    struct computer *worker = worker_among(sim, sim->nodes.count - 1);
    if (rng_one_in(rng, 4)) {
        sim_link_cut(worker, SIM_LINK_SILENCE_MS, SIM_LINK_SILENCE_MS);
        return;
    }
    computer_stop(worker, (enum computer_stop)rng_between(rng, 0, COMPUTER_LOSES_POWER));
    sim_after(sim, rng_between(rng, 0, MAX_OUTAGE_MS), computer_boot, worker);
}

/* Returns how long the job took. */
static uint64_t run_job(struct sim *sim, const struct sim_pool_options *request)
{
    struct user *user = user_add(sim, request->tasks, 0);
    user->offer_size = OFFER_TASKS;
    for (uint64_t i = 0; i < request->tasks; i++)
        user->sim_tasks[i].runtime_ms = rng_between(&sim->rng, MIN_TASK_MS, MAX_TASK_MS);
    const uint64_t start_ms = sim->now_ms;
    const uint64_t deadline_ms = start_ms + MAX_STALL_MS + request->tasks * MAX_TASK_MS;
    user_submit(user);
    for (uint64_t blows = 0;
         !user->record.ended && !sim->audit.failed && sim->now_ms < deadline_ms;) {
        sim_run(sim, JITTER_MS);
        const uint64_t due =
            (sim->now_ms - start_ms) * request->nodes * request->churn / 100 / MINUTE_MS;
        for (; blows < due; blows++)
            inject_fault(sim);
    }
    return sim->now_ms - start_ms;
}

static void report(const struct sim *sim, const struct sim_pool_options *request, uint64_t job_ms)
{
    const struct user *user = deque_at(&sim->users, 0);
    uint64_t messages = 0;
    uint32_t depth = 0;
    for (size_t i = 0; i < sim->nodes.count; i++) {
        const struct computer *node = deque_at(&sim->nodes, i);
        messages += node->received;
        depth = MAX(depth, node->core ? core_overlay(node->core)->depth : 0);
    }
    const uint64_t done = user->record.counts[LEDGER_DONE];
    if (request->json) {
        sim_command_print_json(
            json_pack("{sI sI sI sI sI sI sf sI sI ss?}", "nodes", (json_int_t)request->nodes,
                      "depth", (json_int_t)depth, "tasks", (json_int_t)request->tasks, "done",
                      (json_int_t)done, "attempts", (json_int_t)sim->runs.count, "faults",
                      (json_int_t)sim->audit.faults, "time", (double)job_ms / 1000, "messages",
                      (json_int_t)messages, "coordinator_messages", (json_int_t)sim->hub->received,
                      "failure", sim->audit.failed ? sim->audit.error.text : NULL));
        return;
    }
    printf("nodes: %" PRIu64 ", depth: %" PRIu32 ", tasks done: %" PRIu64 " of %" PRIu64
           " in %.1f s, attempts: %zu, faults: %" PRIu64 ", messages: %" PRIu64 " (%" PRIu64
           " at the coordinator)\n",
           request->nodes, depth, done, request->tasks, (double)job_ms / 1000, sim->runs.count,
           sim->audit.faults, messages, sim->hub->received);
    if (sim->audit.failed)
        puts(sim->audit.error.text);
}

static int play(const struct sim_pool_options *request)
{
    struct sim *sim = sim_new(request->seed, 0);
    sim->large = true;
    sim->jitter_ms = JITTER_MS;
    computer_boot(sim->hub);
    for (uint64_t i = 0; i < request->nodes; i++)
        add_worker(sim);
    sim_run(sim, 2 * (uint64_t)JOIN_MS);
    const uint64_t job_ms = run_job(sim, request);
    sim_run(sim, REST_MS);
    if (!sim->audit.failed)
        audit_rest(sim);
    report(sim, request, job_ms);
    const bool broken = sim->audit.failed;
    sim_free(sim);
    return broken ? SIM_COMMAND_BROKEN_PROMISE : 0;
}

int sim_command_pool(int argc, char **argv)
{
    struct sim_pool_options request = {.nodes = 1000, .churn = 10, .seed = 1};
    const struct sim_option options[] = {{"nodes", .count = &request.nodes, 1, MAX_NODES},
                                         {"tasks", .count = &request.tasks, 1, MAX_TASKS},
                                         {"churn", .count = &request.churn, 0, 100},
                                         {"seed", .count = &request.seed, 0, UNITS_MAX},
                                         {"json", .given = &request.json},
                                         {0}};
    int status;
    if (!sim_command_parse(argc, argv, usage, options, &status))
        return status;
    if (!request.tasks)
        request.tasks = 3 * request.nodes;
    return play(&request);
}
