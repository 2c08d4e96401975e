#include "core/coordinator/probation.h"
#include "core/prefetch.h"
#include "sim/cluster/run.h"
#include "sim/cluster/sim_link.h"
#include "wire/quorum.h"
#include "wire/result.h"

#include <inttypes.h>

void audit_order(struct run *run)
{
    const struct computer *computer = run->computer;
    struct sim *sim = computer->sim;
    map_put(&sim->audit.runs, run->lease, run);
    if (!run->sim_task->first_lent_step)
        run->sim_task->first_lent_step = sim->steps;
    audit_demand(sim, computer->runs.count <= computer->slots + PREFETCH_MAX_AHEAD,
                 "promise 7: %s queues %zu tasks", computer->name, computer->runs.count);
}

static void demand_room(const struct run *run)
{
    const struct computer *computer = run->computer;
    struct sim *sim = computer->sim;
    uint64_t busy_gpus = 0, of_its_job = 0;
    for (size_t i = 0; i < computer->running.count; i++) {
        const struct run *other = deque_at(&computer->running, i);
        busy_gpus |= other == run ? 0 : other->gpus;
        of_its_job += other->user == run->user;
    }
    audit_demand(sim,
                 computer->running.count <= computer->slots &&
                     of_its_job <= user_fit(run->user, computer),
                 "slots: %s runs more tasks than it may", computer->name);
    audit_demand(sim,
                 !(run->gpus & busy_gpus) && run->gpus >> computer->gpus == 0 &&
                     (uint64_t)__builtin_popcountll(run->gpus) == run->user->gpus.amount,
                 "resources: %s hands out GPUs that it does not have free", computer->name);
}

static bool was_upset(const struct run *run)
{
    return run->computer->view.upset_step >= run->sim_task->first_lent_step;
}

/* A lost worker may have had the task before it was stolen. */
static bool was_victim_upset(const struct run *run)
{
    const struct deque *nodes = &run->computer->sim->nodes;
    for (size_t i = 0; run->user->spec.balance && i < nodes->count; i++) {
        const struct computer *node = deque_at(nodes, i);
        if (node->slots && node->view.upset_step >= run->sim_task->first_lent_step)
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

/* A cut link, or a hub that crashed or froze, is no excuse: only a worker's loss is. */
static bool may_follow(const struct run *earlier, const struct run *run)
{
    const struct sim_task *sim_task = run->sim_task;
    const struct sim *sim = run->computer->sim;
    if (run->user->spec.as_one && (run->user->record.ever_failed || sim->audit.faults ||
                                   sim->audit.steered || lost_a_partner_on_the_way(earlier)))
        return true;
    return sim_task->may_repeat || sim_task->failed_runs || earlier->broken ||
           run->user->record.ever_killed || was_upset(earlier) || was_upset(run) ||
           was_victim_upset(run);
}

/* Copies go to distinct nodes, so only a node's own earlier run counts against it. */
static const struct run *find_precedent(const struct run *run)
{
    const struct user *user = run->user;
    const struct run *earlier = run->sim_task->last_run;
    if (user->spec.speculate || (quorum_of(&user->spec) > 1 && user->record.ever_stopped))
        return NULL;
    while (quorum_of(&user->spec) > 1 && earlier && earlier->computer != run->computer)
        earlier = earlier->earlier;
    return earlier;
}

static bool has_shown_itself_broken(const struct run *failed)
{
    const struct deque *runs = &failed->computer->sim->runs;
    size_t failures = 0;
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = deque_at(runs, i);
        failures += run->user == failed->user && run->computer == failed->computer &&
                    (run->exit_code || run->killed);
    }
    return failed->exit_code == RESULT_NOT_FOUND || failures >= PROBATION_SEVERAL;
}

/* Where nothing else goes wrong, only a broken host's failure is free. */
static void demand_tries_left(const struct run *run)
{
    struct sim *sim = run->computer->sim;
    const Wire__Job *spec = &run->user->spec;
    if (sim->audit.faults || sim->audit.steered || spec->as_one || quorum_duplicates(spec))
        return;
    uint32_t spent = 0;
    for (const struct run *earlier = run->sim_task->last_run; earlier; earlier = earlier->earlier)
        spent += !has_shown_itself_broken(earlier);
    audit_demand(sim, spent < spec->tries,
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

static bool has_had_news(const struct run *run, uint64_t since_ms)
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
    demand_tries_left(run);
    demand_barrier_lifted(run);
    audit_demand(sim, !run->computer->paused, "owner: %s starts a task while it yields",
                 run->computer->name);
    const struct run *precedent = find_precedent(run);
    audit_demand(sim, !precedent || may_follow(precedent, run),
                 "promise 2: task %" PRIu64 ".%" PRIu64 " starts again for no reason",
                 run->user->job, sim_task->id);
    audit_demand(sim, !has_had_news(run, run->user->record.held_ms),
                 "steering: job %" PRIu64 " starts a task long after it was held", run->user->job);
    audit_demand(sim, !has_had_news(run, run->computer->view.draining_ms),
                 "steering: %s starts a task long after it was drained", run->computer->name);
    run->user->record.started += !sim_task->last_run;
    run->computer->view.wasting = false;

    sim_task->may_repeat = sim_task->may_repeat || precedent;
    run->earlier = sim_task->last_run;
    sim_task->last_run = run;
}

void audit_exit(const struct run *run)
{
    const uint64_t timeout_ms = run->user->spec.timeout_ms;
    const bool timed_out = run->killed && timeout_ms && run_worked_ms(run) >= timeout_ms;
    if (run->exit_code || timed_out) {
        run->sim_task->failed_runs++;
        run->user->record.ever_failed = true;
    }
    audit_demand(run->computer->sim, !has_had_news(run, run->user->record.doomed_ms),
                 "promise 6: task %" PRIu64 ".%" PRIu64 " ran on after its job was over",
                 run->user->job, run->sim_task->id);
}

void audit_end(const struct user *user)
{
    struct sim *sim = user->computer.sim;
    for (uint64_t i = 0; i < user->sim_task_count; i++) {
        const struct sim_task *sim_task = &user->sim_tasks[i];
        const struct run *run = sim_task->last_run;
        if (!run || !sim_task->stored || quorum_duplicates(&user->spec) || sim_task->may_repeat ||
            sim_task->failed_runs || was_upset(run))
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
