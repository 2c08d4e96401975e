/* Checks each start and exit of a task: that it had room, a reason and a try left. */
#include "core/coordinator/probation.h"
#include "core/prefetch.h"
#include "sim/cluster/run.h"
#include "sim/cluster/sim_link.h"
#include "sim/cluster/user_tasks.h"
#include "wire/amount.h"
#include "wire/ending.h"
#include "wire/quorum.h"
#include "wire/result.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

void audit_lent(struct user *user, struct sim_task *sim_task)
{
    user->record.lent += !sim_task->first_lent_step;
    if (!sim_task->first_lent_step)
        sim_task->first_lent_step = user->computer.sim->steps;
}

void audit_welcome(struct computer *computer, const Wire__Welcome *welcome)
{
    for (size_t i = 0; i < welcome->n_void_leases; i++)
        for (uint32_t k = 0; k < welcome->void_counts[i]; k++)
            map_put(&computer->sim->audit.voided, welcome->void_leases[i] + k, computer);
}

void audit_order(struct run *run)
{
    const struct computer *computer = run->computer;
    struct sim *sim = computer->sim;
    map_put(&sim->audit.runs, run->lease, run);
    audit_lent(run->user, run->sim_task);
    /* A thief may bring the same lease back. */
    audit_demand(sim,
                 run->user->spec.balance || map_get(&sim->audit.voided, run->lease) != computer,
                 "promise 2: %s starts a task whose lease it knows to be void", computer->name);
    audit_demand(sim, computer->runs.count <= computer->slots + PREFETCH_MAX_AHEAD,
                 "promise 7: %s queues %zu tasks", computer->name, computer->runs.count);
}

static void demand_room(const struct run *run)
{
    const struct computer *computer = run->computer;
    struct sim *sim = computer->sim;
    uint64_t busy_gpus = 0, of_its_job = 0, cpus = 0, memory = 0;
    bool has_every_core = false;
    for (size_t i = 0; i < computer->running.count; i++) {
        const struct run *other = deque_at(&computer->running, i);
        busy_gpus |= other == run ? 0 : other->gpus;
        of_its_job += other->user == run->user;
        const struct sim_needs needs = user_tasks_needs(other->user, other->sim_task->kind);
        cpus += needs.cpus;
        memory += needs.memory;
        has_every_core |= needs.cpus && needs.cpus == computer->cpus;
    }
    audit_demand(sim, cpus <= computer->cpus && memory <= computer->memory,
                 "resources: %s hands out more cores or memory than it has", computer->name);
    audit_demand(sim, !has_every_core || computer->running.count == 1,
                 "resources: %s runs a task beside one that has every core", computer->name);
    audit_demand(sim,
                 computer->running.count <= computer->slots &&
                     (!run->user->spec.max_slots || of_its_job <= run->user->spec.max_slots),
                 "slots: %s runs more tasks than it may", computer->name);
    audit_demand(sim,
                 !(run->gpus & busy_gpus) && run->gpus >> computer->gpus == 0 &&
                     (uint64_t)__builtin_popcountll(run->gpus) ==
                         user_tasks_needs(run->user, run->sim_task->kind).gpus,
                 "resources: %s hands out GPUs that it does not have free", computer->name);
}

static bool was_absent(const struct run *run)
{
    return run->computer->view.absent_step >= run->sim_task->first_lent_step;
}

/* A lost worker may have had the task before it was stolen. */
static bool was_victim_absent(const struct run *run)
{
    const struct deque *nodes = &run->computer->sim->nodes;
    for (size_t i = 0; run->user->spec.balance && i < nodes->count; i++) {
        const struct computer *node = deque_at(nodes, i);
        if (node->slots && node->view.absent_step >= run->sim_task->first_lent_step)
            return true;
    }
    return false;
}

/* A loan that is under way when its path changes is lost, and the rest cannot go on without it. */
static bool lost_a_partner_on_the_way(const struct run *run)
{
    const struct sim *sim = run->computer->sim;
    for (uint64_t id = 1; sim->has_relays && id <= run->user->sim_task_count; id++)
        if (!map_get(&sim->audit.runs, run->lease - run->sim_task->id + id))
            return true;
    return false;
}

/* A range stands or falls whole. So a hub that has restarted voids it, if another claim has come
 * first with one of its tasks, which had had a reason to run twice. */
static bool overlapped_another_range(const struct run *run)
{
    const struct map *runs = &run->computer->sim->audit.runs;
    for (int64_t step = -1; run->user->spec.function && step <= 1; step += 2) {
        const struct run *mate = run;
        while (mate && mate->computer == run->computer && mate->user == run->user) {
            if (mate->earlier || mate->sim_task->last_run != mate)
                return true;
            mate = map_get(runs, mate->lease + (uint64_t)step);
        }
    }
    return false;
}

/* Whether the run needs no excuse. A cut link, or a hub that crashed or froze, is no reason to
 * start again: only a worker's loss is. */
static bool may_follow(const struct run *earlier, const struct run *run)
{
    const struct sim *sim = run->computer->sim;
    if (run->user->spec.as_one && (run->user->record.ever_failed || sim->audit.faults ||
                                   sim->audit.steers || lost_a_partner_on_the_way(earlier)))
        return true;
    return was_absent(earlier) || was_absent(run) || was_victim_absent(run) ||
           (sim->hub->life && overlapped_another_range(earlier));
}

/* Under a vote, one excuse lets each node start once more. */
static uint32_t count_repeats(const struct run *run)
{
    uint32_t count = 0;
    for (const struct run *other = run; other; other = other->earlier)
        count += other->repeats &&
                 (quorum_of(&run->user->spec) == 1 || other->computer == run->computer);
    return count;
}

/* Copies go to distinct nodes, so only a node's own earlier run counts against it. */
static const struct run *find_previous(const struct run *run)
{
    const struct user *user = run->user;
    const struct run *earlier = run->sim_task->last_run;
    if (user->spec.speculate || (quorum_of(&user->spec) > 1 && user->record.ever_stopped))
        return NULL;
    while (quorum_of(&user->spec) > 1 && earlier && earlier->computer != run->computer)
        earlier = earlier->earlier;
    return earlier;
}

/* It has lacked the job's program, or failed several tasks. To the hub, a clone is the same node.
 */
static bool has_shown_itself_broken(const struct run *failed)
{
    const struct deque *runs = &failed->computer->sim->runs;
    size_t failures = 0;
    for (size_t i = 0; i < runs->count && failures < PROBATION_SEVERAL; i++) {
        const struct run *run = deque_at(runs, i);
        if (run->user != failed->user || run->computer->node != failed->computer->node)
            continue;
        if (run->exit_code == RESULT_NOT_FOUND)
            return true;
        failures += run->exit_code || run->killed;
    }
    return failures >= PROBATION_SEVERAL;
}

/* Where nothing else goes wrong, only a broken host's failure is free. */
static void demand_tries_left(const struct run *run)
{
    struct sim *sim = run->computer->sim;
    const Wire__Job *spec = &run->user->spec;
    if (sim->audit.faults || sim->audit.steers || spec->as_one || quorum_duplicates(spec))
        return;
    uint32_t spent = 0;
    for (const struct run *earlier = run->sim_task->last_run; earlier; earlier = earlier->earlier)
        spent += !earlier->outgrew && !has_shown_itself_broken(earlier);
    audit_demand(sim, !spec->tries || spent < user_tasks_tries(run->user, run->sim_task),
                 "blame: task %" PRIu64 ".%" PRIu64 " starts with no try left", run->user->job,
                 run->sim_task->id);
}

/* A stage's end counts once it is durable, which it stays until a retry or a restore. */
static void demand_barrier_lifted(const struct run *run)
{
    const struct user *user = run->user;
    audit_demand(run->computer->sim, !user->stage.n_after || user->previous->record.ever_complete,
                 "stages: job %" PRIu64 " starts before the one that it comes after is complete",
                 user->job);
}

/* A frozen holder does nothing, and is killed as it thaws. For a stranded one, see backup.h. */
static void demand_seat(const struct run *run)
{
    struct sim *sim = run->computer->sim;
    uint32_t holders = 0;
    for (size_t i = 0; run->lock_client && i < sim->runs.count; i++) {
        const struct run *other = deque_at(&sim->runs, i);
        holders += other->lock_client && other->state == RUN_RUNNING &&
                   other->computer->stranded_until_ms <= sim->now_ms &&
                   other->computer->thaw_ms + sim->jitter_ms + 1 < sim->now_ms;
    }
    audit_demand(sim, holders <= run->user->spec.seats,
                 "seats: %" PRIu32 " tasks run under one --lock", holders);
}

bool audit_has_had_news(const struct run *run, uint64_t since_ms)
{
    return since_ms && run->computer->sim->now_ms - since_ms > AUDIT_NEWS_MS &&
           sim_link_in_touch_ms(run->computer) > AUDIT_NEWS_MS;
}

void audit_start(struct run *run)
{
    struct sim *sim = run->computer->sim;
    struct sim_task *sim_task = run->sim_task;
    if (run->computer == sim->hub)
        audit_members(sim); /* it may have given a worker up in this very step */
    demand_room(run);
    demand_seat(run);
    demand_tries_left(run);
    demand_barrier_lifted(run);
    audit_graph_start(run);
    audit_predecessors_start(run);
    audit_steering_start(run);
    audit_verdict_start(run);
    audit_schedule_start(run);
    audit_demand(sim, !run->computer->paused, "owner: %s starts a task while it yields",
                 run->computer->name);
    const struct run *previous = find_previous(run);
    run->earlier = sim_task->last_run;
    run->repeats = previous && !may_follow(previous, run);
    audit_demand(sim, count_repeats(run) <= sim_task->excuses,
                 "promise 2: task %" PRIu64 ".%" PRIu64 " starts again for no reason",
                 run->user->job, sim_task->id);
    audit_demand(sim, !audit_has_had_news(run, run->user->record.held_ms),
                 "steering: job %" PRIu64 " starts a task long after it was held", run->user->job);
    audit_demand(sim, !audit_has_had_news(run, run->computer->view.draining_ms),
                 "steering: %s starts a task long after it was drained", run->computer->name);
    run->user->record.started += !sim_task->last_run;
    sim_task->last_run = run;
}

void audit_exit(struct run *run)
{
    audit_steering_exit(run);
    const uint64_t timeout_ms = audit_least_timeout_ms(run->user);
    const bool is_stopped =
        run->killed && (run->outgrew || (timeout_ms && run_worked_ms(run) >= timeout_ms));
    if (run->exit_code || is_stopped) {
        run->sim_task->failed_runs++;
        run->user->record.ever_failed = true;
        audit_verdict_await(run);
    }
    /* The hub may know that this has halted the job, some time before that is committed. */
    if (ending_may_halt(run->user->spec.halt))
        memset(run->user->record.unlent_ms, 0, sizeof run->user->record.unlent_ms);
    run->sim_task->succeeded |= !run->exit_code && !run->killed && !run->broken;
    run->sim_task->excuses += run->exit_code || is_stopped || run->broken;
    run->user->record.ever_broken |= run->broken;
    audit_demand(run->computer->sim, !audit_has_had_news(run, run->user->record.killed_ms),
                 "promise 6: task %" PRIu64 ".%" PRIu64 " ran on after its job was over",
                 run->user->job, run->sim_task->id);
}

void audit_unfetched(const struct run *run)
{
    run->sim_task->excuses++;
    run->user->record.ever_broken = true;
}

/* Whatever else goes wrong, a failure that the ledger has stays spent. */
void audit_superseded(struct user *user, const struct run *run, const Wire__Piece *piece)
{
    struct sim *sim = user->computer.sim;
    struct sim_task *sim_task = &user->sim_tasks[piece->task->id - 1];
    const uint32_t failures = piece->task->failures;
    audit_demand(sim, failures <= sim_task->failed_runs,
                 "promise 4: task %" PRIu64 ".%" PRIu64 " spends a try without failing", piece->job,
                 sim_task->id);
    if (user->spec.as_one || quorum_duplicates(&user->spec))
        return;
    const uint64_t memory =
        needs_amount((struct needs){&user->spec, piece->task->spec}, AMOUNT_MEMORY);
    const bool is_raised = run && piece->task->spec && memory > run->reserved_memory;
    audit_demand(sim, !is_raised || memory > sim_task->used_memory,
                 "memory: task %" PRIu64 ".%" PRIu64 " runs again with too little", piece->job,
                 sim_task->id);
    sim_task->spent_tries +=
        run && !is_raised && result_failed(piece->result) && !has_shown_itself_broken(run);
    audit_demand(sim,
                 MAX(failures, sim_task->spent_tries) < audit_most_tries(user, sim_task) &&
                     failures >= sim_task->recorded_failures,
                 "retries: task %" PRIu64 ".%" PRIu64 " gets more tries than its job allows",
                 piece->job, sim_task->id);
    sim_task->recorded_failures = failures;
}

void audit_end(const struct user *user)
{
    struct sim *sim = user->computer.sim;
    for (uint64_t i = 0; i < user->sim_task_count; i++) {
        const struct sim_task *sim_task = &user->sim_tasks[i];
        const struct run *run = sim_task->last_run;
        if (!run || !sim_task->stored || quorum_duplicates(&user->spec) || sim_task->excuses ||
            run->earlier || was_absent(run))
            continue;
        audit_demand(sim, run->state != RUN_RUNNING,
                     "promise 6: job %" PRIu64 " ends while task %" PRIu64 " runs", user->job,
                     sim_task->id);
        audit_demand(sim,
                     sim_task->state == LEDGER_DONE || run->broken || user->record.ever_killed ||
                         user->spec.as_one,
                     "promise 3: job %" PRIu64 " ends without the result of task %" PRIu64,
                     user->job, sim_task->id);
    }
}
