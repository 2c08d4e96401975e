/* Draws the jobs of a seed. Most are small, since faults matter most near a start or an end. */
#include "core/coordinator/job.h"
#include "protocol/search/victim.h"
#include "sim/cluster/chaos.h"
#include "sim/cluster/steerer.h"
#include "sim/cluster/user.h"
#include "sim/cluster/user_flow.h"
#include "wire/amount.h"
#include "wire/range.h"

#include <sys/param.h>

enum { MAX_JOBS = 4, MAX_RUNTIME_MS = 60000, SHORT_MS = 4, MAX_TOGETHER = 6, MAX_STAGES = 4 };

/* From half a core to as many as the widest nodes have slots. */
static struct sim_needs draw_needs(struct rng *rng)
{
    struct sim_needs needs = {0};
    if (rng_one_in(rng, 2))
        needs.cpus =
            rng_one_in(rng, 6) ? AMOUNT_PER_CPU / 2 : AMOUNT_PER_CPU * rng_between(rng, 1, 4);
    if (rng_one_in(rng, 3))
        needs.memory = rng_between(rng, 1, 5);
    return needs;
}

static void draw_spec(struct rng *rng, struct user *user, uint64_t runtime_ms)
{
    Wire__Job *spec = &user->spec;
    spec->priority = rng_one_in(rng, 3);
    if (user->computer.sim->has_classes) {
        const struct sim_needs needs = draw_needs(rng);
        user->cpus.amount = needs.cpus;
        user->memory.amount = needs.memory;
        spec->priority = (int32_t)rng_between(rng, 0, 3) - 1;
    }
    if (rng_one_in(rng, 3) || (user->computer.sim->has_classes && rng_one_in(rng, 2)))
        return;
    spec->tries = (uint32_t)rng_between(rng, 1, 3);
    if (rng_one_in(rng, 4)) {
        user->halt.when = rng_one_in(rng, 2) ? WIRE__HALT__WHEN__NOW : WIRE__HALT__WHEN__SOON;
        user->halt.why = (Wire__Halt__Why)rng_between(rng, 0, WIRE__HALT__WHY__DONE);
        user->halt.count = rng_between(rng, 1, 5);
    }
    if (rng_one_in(rng, 4))
        spec->timeout_ms = rng_between(rng, 1, 2 * runtime_ms);
    if (rng_one_in(rng, 4))
        user->gpus.amount = rng_between(rng, 1, 3);
    if (rng_one_in(rng, 6))
        spec->max_slots = (uint32_t)rng_between(rng, 1, 2);
    if (rng_one_in(rng, 10))
        spec->delay_ms = rng_scale(rng, 2000);
    if (rng_one_in(rng, 20))
        spec->max_load = 2;
    spec->needs_total = rng_one_in(rng, 10);
}

static void draw_duplicates(struct rng *rng, struct user *user)
{
    Wire__Job *spec = &user->spec;
    spec->speculate = rng_one_in(rng, 8);
    if (rng_one_in(rng, 4))
        spec->balance = (uint32_t)rng_between(rng, 0, VICTIM_POLICIES - 1);
    if (!rng_one_in(rng, 5))
        return;
    const uint32_t quorum = rng_one_in(rng, 4) ? 3 : 2;
    *(rng_one_in(rng, 4) ? &spec->copies : &spec->agree) = quorum;
    if (spec->agree && rng_one_in(rng, 3))
        spec->compare = "near";
    user->liars = (uint32_t)rng_between(rng, 0, 2);
}

static void draw_together(struct user *user)
{
    user->spec.together = user->spec.as_one = user->spec.needs_total = true;
    user->spec.delay_ms = 0;
    user->spec.max_load = 0;
    user->halt.when = WIRE__HALT__WHEN__NEVER;
}

static void draw_sim_tasks(struct rng *rng, struct user *user, uint64_t runtime_ms)
{
    const uint64_t failing_one_in =
        rng_one_in(rng, user->computer.sim->has_classes ? 4 : 2) ? 1 + rng_scale(rng, 50) : NEVER;
    const uint64_t slow_one_in = rng_one_in(rng, 3) ? 1 + user->sim_task_count / 4 : NEVER;
    const bool prints_much = rng_one_in(rng, 4);
    for (uint64_t i = 0; i < user->sim_task_count; i++) {
        struct sim_task *sim_task = &user->sim_tasks[i];
        sim_task->runtime_ms =
            rng_between(rng, 1, rng_one_in(rng, slow_one_in) ? MAX_RUNTIME_MS : runtime_ms);
        sim_task->prints_much = prints_much && rng_one_in(rng, 3);
        if (rng_one_in(rng, failing_one_in))
            sim_task->behaviour = rng_one_in(rng, 2) ? SIM_TASK_FAILS : SIM_TASK_FAILS_ONCE;
    }
}

/* A stage's --halt on success would end the others too, which the audit does not follow. */
static void draw_stage(struct rng *rng, struct user *user, uint64_t runtime_ms)
{
    draw_spec(rng, user, runtime_ms);
    user->halt.why = WIRE__HALT__WHY__FAIL;
    user->spec.priority = 0;
    if (rng_one_in(rng, 4))
        user->spec.balance = (uint32_t)rng_between(rng, 0, VICTIM_POLICIES - 1);
    user->stage.transient = rng_one_in(rng, 2);
    draw_sim_tasks(rng, user, runtime_ms);
}

static void draw_stages(struct sim *sim, struct user *user, uint64_t runtime_ms)
{
    struct rng *rng = &sim->rng;
    draw_stage(rng, user, runtime_ms);
    for (uint64_t left = rng_between(rng, 1, MAX_STAGES - 1); left > 0; left--) {
        struct user *later = user_add(sim, user->sim_task_count, runtime_ms);
        later->offer_size = user->offer_size;
        draw_stage(rng, later, runtime_ms);
        if (rng_one_in(rng, 3))
            later->gpus.amount = rng_between(rng, 2, 4);
        const Wire__Stage__Feed barrier =
            rng_one_in(rng, 2) ? WIRE__STAGE__FEED__ITEMS : WIRE__STAGE__FEED__LINES;
        user_chain(user, later, rng_one_in(rng, 3) ? barrier : WIRE__STAGE__FEED__EACH);
        user->stage.transient &= user->stage.n_child_stages > 0;
        user = later;
    }
    user->stage.transient = false;
}

/* A timeout counts the wait for a task's files, which the audit does not follow. What a stage
 * returns is among the files of the next. */
static void draw_files(struct sim *sim, struct user *user)
{
    struct rng *rng = &sim->rng;
    user->gets_files = !(user->next && user->next->spec.timeout_ms) && rng_one_in(rng, 2);
    if (sim->one_run)
        return;
    user->sends_files = !user->spec.timeout_ms && user->stage.feed == WIRE__STAGE__FEED__ITEMS &&
                        !user->spec.open && rng_one_in(rng, 2);
    if (rng_one_in(rng, 2))
        return;
    user->basefile = sim_store_new_file(USER_BASE_FILE, user->spec.token, 0);
    user->spec.basefiles = &user->basefile;
    user->spec.n_basefiles = 1;
}

/* Most calls take far less than a millisecond, so many more of them are lent ahead. */
static void make_calls(struct rng *rng, struct user *user)
{
    user->spec.function = true;
    const uint64_t slow_one_in = rng_one_in(rng, 2) ? 200 : 2 + rng_scale(rng, 50);
    for (uint64_t i = 0; i < user->sim_task_count; i++) {
        struct sim_task *sim_task = &user->sim_tasks[i];
        if (!rng_one_in(rng, slow_one_in))
            sim_task->runtime_ms = 0;
        else if (rng_one_in(rng, 4))
            sim_task->runtime_ms += rng_scale(rng, MAX_RUNTIME_MS / 10);
    }
}

static void draw_kind(struct sim *sim, struct user *user, bool short_tasks)
{
    struct rng *rng = &sim->rng;
    const uint32_t seats = sim->sim_lock_clients.shared_seats;
    if (short_tasks && rng_one_in(rng, 2)) {
        make_calls(rng, user);
    } else if (seats && !short_tasks && !user->spec.together && rng_one_in(rng, 2)) {
        user->spec.lock = SIM_LOCK_CLIENT_JOB_LOCK;
        user->spec.seats = seats / 2;
    }
}

static void draw_predecessors(struct rng *rng, struct sim_task *sim_task, uint64_t reach)
{
    const uint64_t earlier = MIN(sim_task->id - 1, reach);
    sim_task->after_count = earlier ? (uint32_t)rng_between(rng, 1, SIM_TASK_MAX_AFTER) : 0;
    for (uint32_t i = 0; i < sim_task->after_count; i++)
        sim_task->after[i] = sim_task->id - rng_between(rng, 1, earlier);
}

/* A short reach makes chains, and a long one layers. */
static void draw_graph(struct sim *sim, struct user *user, bool may_be_open)
{
    struct rng *rng = &sim->rng;
    user->spec.graph = true;
    user->spec.open = may_be_open && rng_one_in(rng, 3);
    user->own_kinds = rng_one_in(rng, 3) ? 0 : (uint32_t)rng_between(rng, 0, USER_KINDS - 1);
    for (uint32_t kind = 1; kind <= user->own_kinds; kind++) {
        user->own_needs[kind] = sim->has_classes ? draw_needs(rng) : (struct sim_needs){0};
        user->own_needs[kind].gpus = rng_one_in(rng, 4) ? rng_between(rng, 1, 2) : 0;
    }
    const uint64_t one_in = 1 + rng_scale(rng, 16),
                   reach = 1 + rng_scale(rng, user->sim_task_count);
    for (uint64_t i = 0; i < user->sim_task_count; i++) {
        struct sim_task *sim_task = &user->sim_tasks[i];
        if (rng_one_in(rng, one_in))
            draw_predecessors(rng, sim_task, reach);
        if (rng_one_in(rng, one_in))
            sim_task->kind = (uint32_t)rng_between(rng, 0, user->own_kinds);
        if (rng_one_in(rng, 4 * one_in))
            sim_task->tries = (uint32_t)rng_between(rng, 1, 3);
    }
}

/* Classes and shares matter only where jobs compete. */
static bool has_rivals(const struct sim *sim)
{
    return sim->has_classes || sim->has_owners;
}

static struct user *draw_user(struct sim *sim)
{
    struct rng *rng = &sim->rng;
    const bool long_list = rng_one_in(rng, 80);
    const bool short_tasks = long_list || rng_one_in(rng, 3);
    /* Beside gangs, stages and thieves, the order of the other jobs cannot be judged. */
    const bool is_plain = has_rivals(sim) ? !rng_one_in(rng, 8) : short_tasks && rng_one_in(rng, 3);
    const bool together = !sim->one_run && !long_list && !is_plain && rng_one_in(rng, 8);
    const uint64_t count = long_list ? JOB_WINDOW_TASKS + rng_between(rng, 1, JOB_WINDOW_TASKS / 2)
                                     : rng_between(rng, 0,
                                                   together      ? MAX_TOGETHER
                                                   : short_tasks ? 150
                                                                 : 25);
    const uint64_t runtime_ms =
        short_tasks ? SHORT_MS : 1 + rng_scale(rng, MAX_RUNTIME_MS / 2) + 50;
    struct user *user = user_add(sim, count, runtime_ms);
    user->offer_size = 1 + count / rng_between(rng, 1, 6);
    user->offers_ahead = rng_between(rng, 1, 4);
    user->seals_apart = rng_one_in(rng, 2);
    const bool has_files = !long_list && rng_one_in(rng, 3);
    if (!sim->one_run && !together && !is_plain && rng_one_in(rng, long_list ? 20 : 5)) {
        draw_stages(sim, user, runtime_ms);
        for (struct user *stage = user; stage && has_files; stage = stage->next)
            draw_files(sim, stage);
        return user;
    }
    draw_spec(rng, user, runtime_ms);
    if (together)
        draw_together(user);
    else if (rng_one_in(rng, 4))
        draw_graph(sim, user, !sim->one_run && !long_list);
    else if (!is_plain)
        draw_duplicates(rng, user);
    draw_sim_tasks(rng, user, runtime_ms);
    draw_kind(sim, user, short_tasks);
    if (has_files)
        draw_files(sim, user);
    if (user->spec.graph)
        user_flow_draw(user);
    if (range_applies(&user->spec) && !user->sends_files && !rng_one_in(rng, 8))
        user->range_size = rng_one_in(rng, 2) ? RANGE_MAX_TASKS : 2 + (uint32_t)rng_scale(rng, 64);
    return user;
}

/* It has enough tasks to keep a pool busy, and needs nothing but slots. */
static struct user *draw_contender(struct sim *sim)
{
    struct rng *rng = &sim->rng;
    const bool short_tasks = rng_one_in(rng, 4);
    const uint64_t runtime_ms = short_tasks ? SHORT_MS : rng_between(rng, 2000, MAX_RUNTIME_MS / 4);
    struct user *user = user_add(sim, rng_between(rng, 20, short_tasks ? 200 : 60), runtime_ms);
    user->spec.priority = (int32_t)rng_between(rng, 0, 2);
    for (uint64_t i = 0; i < user->sim_task_count; i++)
        user->sim_tasks[i].runtime_ms = rng_between(rng, 1, runtime_ms);
    if (short_tasks && rng_one_in(rng, 2)) {
        make_calls(rng, user);
        user->range_size = RANGE_MAX_TASKS;
    }
    return user;
}

void workload_add(struct sim *sim, uint64_t within_ms)
{
    struct user *user = sim->is_contest ? draw_contender(sim) : draw_user(sim);
    const uint32_t owner =
        sim->has_owners ? (uint32_t)rng_between(&sim->rng, 0, AUDIT_OWNERS - 1) : 0;
    for (struct user *stage = user; stage && sim->has_owners; stage = stage->next)
        user_set_owner(stage, owner, owner == AUDIT_OWNERS - 1);
    for (struct user *stage = user; stage && sim->has_hogs; stage = stage->next)
        sim_memory_draw(stage);
    if (sim->is_steered && !sim->one_run)
        steerer_draw_job(user);
    sim_after(sim, rng_scale(&sim->rng, within_ms), steerer_submit, user);
}

void workload_add_killer(struct sim *sim)
{
    struct rng *rng = &sim->rng;
    struct user *user = deque_at(&sim->users, rng_between(rng, 0, sim->users.count - 1));
    if (user->sim_task_count)
        user->sim_tasks[rng_between(rng, 0, user->sim_task_count - 1)].behaviour =
            SIM_TASK_KILLS_WORKER;
}

void workload_draw(struct sim *sim, uint64_t within_ms)
{
    struct rng *rng = &sim->rng;
    const uint64_t least = has_rivals(sim) ? 2 : 1;
    for (uint64_t left = sim->one_run ? 1 : rng_between(rng, least, MAX_JOBS); left > 0; left--)
        workload_add(sim, has_rivals(sim) ? MIN(within_ms, MAX_RUNTIME_MS / 10) : within_ms);
}
