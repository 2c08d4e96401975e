/* The jobs of a seed. Most are small, since faults matter most near a start or an end. */
#include "core/coordinator/job.h"
#include "protocol/search/victim.h"
#include "sim/cluster/chaos.h"
#include "sim/cluster/user.h"

enum { MAX_JOBS = 4, MAX_RUNTIME_MS = 60000, SHORT_MS = 4, MAX_TOGETHER = 6, MAX_STAGES = 4 };

static void draw_spec(struct dice *dice, struct user *user, uint64_t runtime_ms)
{
    Wire__Job *spec = &user->spec;
    spec->priority = dice_one_in(dice, 3);
    if (dice_one_in(dice, 3))
        return;
    spec->tries = (uint32_t)dice_between(dice, 1, 3);
    if (dice_one_in(dice, 4)) {
        user->halt.when = dice_one_in(dice, 2) ? WIRE__HALT__WHEN__NOW : WIRE__HALT__WHEN__SOON;
        user->halt.why = (Wire__Halt__Why)dice_between(dice, 0, WIRE__HALT__WHY__DONE);
        user->halt.count = dice_between(dice, 1, 5);
    }
    if (dice_one_in(dice, 4))
        spec->timeout_ms = dice_between(dice, 1, 2 * runtime_ms);
    if (dice_one_in(dice, 4))
        user->gpus.amount = dice_between(dice, 1, 3);
    if (dice_one_in(dice, 6))
        spec->max_slots = (uint32_t)dice_between(dice, 1, 2);
    if (dice_one_in(dice, 10))
        spec->delay_ms = dice_scale(dice, 2000);
    if (dice_one_in(dice, 20))
        spec->max_load = 2;
    spec->needs_total = dice_one_in(dice, 10);
}

static void draw_duplicates(struct dice *dice, struct user *user)
{
    Wire__Job *spec = &user->spec;
    spec->speculate = dice_one_in(dice, 8);
    if (dice_one_in(dice, 4))
        spec->balance = (uint32_t)dice_between(dice, 0, VICTIM_POLICIES - 1);
    if (!dice_one_in(dice, 5))
        return;
    const uint32_t quorum = dice_one_in(dice, 4) ? 3 : 2;
    *(dice_one_in(dice, 4) ? &spec->copies : &spec->agree) = quorum;
    if (spec->agree && dice_one_in(dice, 3))
        spec->compare = "near";
    user->liars = (uint32_t)dice_between(dice, 0, 2);
}

static void draw_together(struct user *user)
{
    user->spec.together = user->spec.as_one = user->spec.needs_total = true;
    user->spec.delay_ms = 0;
    user->spec.max_load = 0;
    user->halt.when = WIRE__HALT__WHEN__NEVER;
}

static void draw_chores(struct dice *dice, struct user *user, uint64_t runtime_ms)
{
    const uint64_t failing_one_in = dice_one_in(dice, 2) ? 1 + dice_scale(dice, 50) : NEVER;
    const uint64_t slow_one_in = dice_one_in(dice, 3) ? 1 + user->chore_count / 4 : NEVER;
    const bool prints_much = dice_one_in(dice, 4);
    for (uint64_t i = 0; i < user->chore_count; i++) {
        struct chore *chore = &user->chores[i];
        chore->runtime_ms =
            dice_between(dice, 1, dice_one_in(dice, slow_one_in) ? MAX_RUNTIME_MS : runtime_ms);
        chore->prints_much = prints_much && dice_one_in(dice, 3);
        if (dice_one_in(dice, failing_one_in))
            chore->nature = dice_one_in(dice, 2) ? CHORE_FAILS : CHORE_FAILS_ONCE;
    }
}

/* A stage's --halt on success would end the others too, which the audit does not follow. */
static void draw_stage(struct dice *dice, struct user *user, uint64_t runtime_ms)
{
    draw_spec(dice, user, runtime_ms);
    user->halt.why = WIRE__HALT__WHY__FAIL;
    user->spec.priority = 0;
    if (dice_one_in(dice, 4))
        user->spec.balance = (uint32_t)dice_between(dice, 0, VICTIM_POLICIES - 1);
    user->stage.transient = dice_one_in(dice, 2);
    draw_chores(dice, user, runtime_ms);
}

static void draw_stages(struct sim *sim, struct user *user, uint64_t runtime_ms)
{
    struct dice *dice = &sim->dice;
    draw_stage(dice, user, runtime_ms);
    for (uint64_t left = dice_between(dice, 1, MAX_STAGES - 1); left > 0; left--) {
        struct user *later = user_add(sim, user->chore_count, runtime_ms);
        later->offer_size = user->offer_size;
        draw_stage(dice, later, runtime_ms);
        if (dice_one_in(dice, 3))
            later->gpus.amount = dice_between(dice, 2, 4);
        user_chain(user, later,
                   dice_one_in(dice, 4) ? WIRE__STAGE__FEED__ITEMS : WIRE__STAGE__FEED__EACH);
        user->stage.transient &= user->stage.n_heirs > 0;
        user = later;
    }
    user->stage.transient = false;
}

static struct user *draw_user(struct sim *sim)
{
    struct dice *dice = &sim->dice;
    const bool long_list = dice_one_in(dice, 60);
    const bool short_tasks = long_list || dice_one_in(dice, 3);
    const bool together = !sim->one_run && !long_list && dice_one_in(dice, 8);
    const uint64_t count = long_list
                               ? JOB_WINDOW_TASKS + dice_between(dice, 1, JOB_WINDOW_TASKS / 2)
                               : dice_between(dice, 0,
                                              together      ? MAX_TOGETHER
                                              : short_tasks ? 150
                                                            : 25);
    const uint64_t runtime_ms =
        short_tasks ? SHORT_MS : 1 + dice_scale(dice, MAX_RUNTIME_MS / 2) + 50;
    struct user *user = user_add(sim, count, runtime_ms);
    user->offer_size = 1 + count / dice_between(dice, 1, 6);
    if (!sim->one_run && !together && dice_one_in(dice, long_list ? 20 : 5)) {
        draw_stages(sim, user, runtime_ms);
        return user;
    }
    draw_spec(dice, user, runtime_ms);
    if (together)
        draw_together(user);
    else
        draw_duplicates(dice, user);
    draw_chores(dice, user, runtime_ms);
    return user;
}

void workload_add(struct sim *sim, uint64_t within_ms)
{
    struct user *user = draw_user(sim);
    sim_after(sim, dice_scale(&sim->dice, within_ms), user_submit, user);
}

void workload_draw(struct sim *sim, uint64_t within_ms)
{
    struct dice *dice = &sim->dice;
    for (uint64_t left = dice_between(dice, 1, sim->one_run ? 1 : MAX_JOBS); left > 0; left--)
        workload_add(sim, within_ms);
    struct user *first = deque_at(&sim->users, 0);
    if (first->chore_count && dice_one_in(dice, 8))
        first->chores[dice_between(dice, 0, first->chore_count - 1)].nature = CHORE_KILLS_WORKER;
}
