/* Workers that steal commands from each other. */
#include "unit.h"

#include "core/theft.h"
#include "sim/cluster/run.h"
#include "transcript.h"

enum { WORKERS = 6, TASKS = 61, TASK_MS = 10 * SECOND_MS };

/* The first worker has every task in its queue. */
static struct user *hoard(struct sim *sim, enum victim_policy policy)
{
    struct user *user = user_add(sim, TASKS, TASK_MS);
    user->sim_tasks[0].runtime_ms = 1;
    user->spec.balance = policy;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    return user;
}

static void every_policy_spreads_one_queue_over_latecomers(void **state)
{
    (void)state;
    for (enum victim_policy policy = VICTIM_ARR; policy < VICTIM_POLICIES; policy++) {
        struct sim *sim = pool_new();
        pool_join(sim, 1);
        const struct user *user = hoard(sim, policy);
        for (size_t i = 1; i < WORKERS; i++)
            pool_join(sim, 1);
        sim_run(sim, (uint64_t)(TASKS / WORKERS + 2) * TASK_MS);
        assert_int_equal(user->record.counts[LEDGER_DONE], TASKS);
        assert_int_equal(sim->runs.count, TASKS);
        /* A stolen task keeps its lease, so the coordinator lent each only once. */
        const uint64_t first_lease = user->sim_tasks[0].last_run->lease;
        for (size_t i = 0; i < TASKS; i++)
            assert_in_range(user->sim_tasks[i].last_run->lease, first_lease,
                            first_lease + TASKS - 1);
        pool_end(sim);
    }
}

static void slots_that_the_job_may_not_use_hold_no_task_back(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 8);
    struct user *user = user_add(sim, 3, TASK_MS);
    user->sim_tasks[0].runtime_ms = 1;
    user->spec.balance = VICTIM_RP;
    user->spec.max_slots = 1;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    const struct computer *thief = pool_join(sim, 8);
    sim_run(sim, HOUR_MS);
    assert_ptr_equal(user->sim_tasks[2].last_run->computer, thief);
    pool_end(sim);
}

static void nothing_starts_after_the_failure_that_halts(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 1);
    struct user *user = user_add(sim, 10, TASK_MS);
    user->sim_tasks[2].behaviour = SIM_TASK_FAILS;
    user->spec.balance = VICTIM_RP;
    user->halt.when = WIRE__HALT__WHEN__SOON;
    user->halt.count = 1;
    user_submit(user);
    sim_run(sim, HOUR_MS);
    assert_int_equal(sim->runs.count, 3);
    pool_end(sim);
}

static void a_worker_without_the_resources_steals_nothing(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *able = computer_add(sim, 1);
    able->gpus = 4;
    computer_boot(able);
    const struct computer *unable = pool_join(sim, 1);
    struct user *user = user_add(sim, 10, TASK_MS);
    user->gpus.amount = 1;
    user->spec.balance = VICTIM_RP;
    user_submit(user);
    sim_run(sim, HOUR_MS);
    assert_int_equal(user->record.counts[LEDGER_DONE], 10);
    for (size_t i = 0; i < sim->runs.count; i++)
        assert_ptr_not_equal(((const struct run *)deque_at(&sim->runs, i))->computer, unable);
    pool_end(sim);
}

static void stolen_tasks_run_once_through_a_restart_of_the_coordinator(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 1);
    const struct user *user = hoard(sim, VICTIM_RP);
    pool_join(sim, 1);
    sim_run(sim, SECOND_MS);
    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    sim_after(sim, 2 * (uint64_t)THEFT_CLAIM_MS, computer_boot, sim->hub);
    sim_run(sim, HOUR_MS);
    assert_int_equal(user->record.counts[LEDGER_DONE], TASKS);
    assert_int_equal(sim->runs.count, TASKS);
    pool_end(sim);
}

static void a_stolen_task_runs_again_if_the_thief_loses_its_output(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 1);
    const struct user *user = hoard(sim, VICTIM_RP);
    for (size_t i = 0; i < TASKS; i++)
        user->sim_tasks[i].prints_much = true;
    struct computer *thief = pool_join(sim, 1);
    thief->keeps_files_ms = sim->now_ms + TASK_MS + TASK_MS / 2;
    sim->audit.faults++;
    pool_skip(sim, HOUR_MS);
    assert_int_equal(user->record.counts[LEDGER_DONE], TASKS);
    assert_int_equal(sim->runs.count, TASKS + 1);
    pool_end(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_policy_spreads_one_queue_over_latecomers),
        cmocka_unit_test(slots_that_the_job_may_not_use_hold_no_task_back),
        cmocka_unit_test(nothing_starts_after_the_failure_that_halts),
        cmocka_unit_test(a_worker_without_the_resources_steals_nothing),
        cmocka_unit_test(stolen_tasks_run_once_through_a_restart_of_the_coordinator),
        cmocka_unit_test(a_stolen_task_runs_again_if_the_thief_loses_its_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
