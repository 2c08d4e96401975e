#include "sim/cluster/steerer.h"

#include "base/hash.h"
#include "sim/cluster/run.h"
#include "sim/cluster/user.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <sys/param.h>

enum { SEEDS_FOR_EACH_STEERED = 5, MAX_ORDERS = 16, MAX_CAP = 4, MAX_TRIES = 3, POLL_MS = 20 };

/* With this one, no seed of a plant that is older than the steerer is taken. */
#define SEED_SALT (UINT64_C(107939) << 32)

bool steerer_takes_seed(uint64_t seed)
{
    return hash_mix(seed + SEED_SALT) % SEEDS_FOR_EACH_STEERED == 0;
}

void steerer_follow(struct user *user, const struct user *predecessor, bool needs_success)
{
    user->computer.sim->has_followers = true;
    user->predecessors[needs_success] = predecessor;
}

void steerer_draw_job(struct user *user)
{
    struct sim *sim = user->computer.sim;
    struct rng *rng = &sim->rng;
    const uint32_t cap =
        !user->spec.together && rng_one_in(rng, 4) ? (uint32_t)rng_between(rng, 1, MAX_CAP) : 0;
    for (struct user *stage = user; stage; stage = stage->next)
        stage->spec.max_running = cap;
    /* After a restore, a predecessor's number may be another job's. */
    for (size_t kind = 0; !sim->backup.restores && kind < COUNT_OF(user->predecessors); kind++) {
        const struct user *other = deque_at(&sim->users, rng_between(rng, 0, sim->users.count - 1));
        if (other->head != user && rng_one_in(rng, 3))
            steerer_follow(user, other->head, kind);
    }
}

void steerer_submit(void *subject)
{
    struct user *user = subject;
    const struct user *ending = user->predecessors[false], *succeeding = user->predecessors[true];
    if ((ending && !ending->job) || (succeeding && !succeeding->job)) {
        sim_after(user->computer.sim, POLL_MS, steerer_submit, user);
        return;
    }
    for (struct user *stage = user; stage; stage = stage->next) {
        stage->spec.after_any = ending ? proto_borrow(&ending->job) : NULL;
        stage->spec.n_after_any = ending != NULL;
        stage->spec.after = succeeding ? proto_borrow(&succeeding->job) : NULL;
        stage->spec.n_after = succeeding != NULL;
    }
    user_submit(user);
}

void steerer_name_tasks(struct user *stage, Wire__Steer__Action verb, uint64_t first, uint64_t last)
{
    Wire__Span span = WIRE__SPAN__INIT;
    span.first = first;
    span.last = last;
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.action = verb;
    steer.stage_index = stage->stage.index;
    steer.spans = (Wire__Span *[]){&span};
    steer.n_spans = 1;
    transcript_tell(stage->computer.sim, stage->computer.name, "%s tasks %" PRIu64 " to %" PRIu64,
                    verb == WIRE__STEER__ACTION__RETRY ? "retries" : "cancels", first, last);
    user_order(stage->head, &steer);
}

void steerer_set(struct user *user, Wire__Overrides overrides)
{
    overrides.base = ((Wire__Overrides)WIRE__OVERRIDES__INIT).base;
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.action = WIRE__STEER__ACTION__SET;
    steer.overrides = &overrides;
    transcript_tell(user->computer.sim, user->computer.name, "changes its job");
    user_order(user->head, &steer);
}

/* A timeout counts the wait for a task's files, which the audit does not follow. */
static void draw_settings(struct user *stage)
{
    struct rng *rng = &stage->computer.sim->rng;
    Wire__Overrides overrides = WIRE__OVERRIDES__INIT;
    overrides.changed = (uint32_t)rng_between(rng, 1, 2 * WIRE__OVERRIDES__BIT__TIMEOUT - 1);
    if (stage->sends_files || stage->spec.stage || rng_one_in(rng, 2))
        overrides.changed &= ~(uint32_t)WIRE__OVERRIDES__BIT__TIMEOUT;
    overrides.priority = (int32_t)rng_between(rng, 0, 3) - 1;
    overrides.max_running = stage->spec.together ? 0 : (uint32_t)rng_between(rng, 0, MAX_CAP);
    overrides.tries = (uint32_t)rng_between(rng, 1, MAX_TRIES);
    overrides.timeout_ms = rng_between(rng, 0, 2 * stage->sim_tasks[0].runtime_ms);
    steerer_set(stage, overrides);
}

/* A cancel often meets a task that runs, and a retry one that has failed or is being cancelled. */
static uint64_t draw_task(const struct user *stage, bool retries)
{
    struct sim *sim = stage->computer.sim;
    const uint64_t start = rng_between(&sim->rng, 0, stage->sim_task_count - 1);
    const bool aims = retries || rng_one_in(&sim->rng, 2);
    for (uint64_t i = 0; aims && i < stage->sim_task_count; i++) {
        const struct sim_task *task = &stage->sim_tasks[(start + i) % stage->sim_task_count];
        if (retries ? task->state == LEDGER_FAILED || task->steering.was_cancelled
                    : task->last_run && task->last_run->state == RUN_RUNNING)
            return task->id;
    }
    return start + 1;
}

/* As the commands do, it names only a span whose ends the ledger has. */
static void draw_span(struct user *stage, bool retries)
{
    struct rng *rng = &stage->computer.sim->rng;
    const uint64_t first = draw_task(stage, retries);
    const uint64_t last =
        first + (rng_one_in(rng, 2) ? 0 : rng_scale(rng, stage->sim_task_count - first));
    if (stage->sim_tasks[first - 1].stored && stage->sim_tasks[last - 1].stored)
        steerer_name_tasks(stage,
                           retries ? WIRE__STEER__ACTION__RETRY : WIRE__STEER__ACTION__CANCEL_TASKS,
                           first, last);
}

void steerer_give_order(void *subject)
{
    struct sim *sim = subject;
    struct user *stage = deque_at(&sim->users, rng_between(&sim->rng, 0, sim->users.count - 1));
    if (!stage->job || stage->head->orphaned || !stage->sim_task_count)
        return;
    const uint64_t choice = rng_between(&sim->rng, 0, 9);
    if (choice < 2)
        draw_settings(stage);
    else if (choice < 9)
        draw_span(stage, choice >= 6);
    else if (rng_one_in(&sim->rng, 2))
        user_steer(stage, WIRE__STEER__ACTION__CANCEL, NULL);
}

void steerer_draw_orders(struct sim *sim, uint64_t within_ms)
{
    for (uint64_t left = rng_between(&sim->rng, 0, MAX_ORDERS); left > 0; left--) {
        const uint64_t delay_ms = rng_one_in(&sim->rng, 2) ? rng_between(&sim->rng, 0, within_ms)
                                                           : rng_scale(&sim->rng, within_ms);
        sim_after(sim, delay_ms, steerer_give_order, sim);
    }
}
