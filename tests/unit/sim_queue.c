/* What a worker's queue of short tasks, and a graph's retry, must not get wrong. */
#include "unit.h"

#include "sim/cluster/run.h"
#include "transcript.h"
#include "wire/amount.h"

static void a_wide_task_that_fetches_files_does_not_wait_for_a_later_neighbour(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *worker = computer_add(sim, 4);
    worker->cpus = 4 * (uint64_t)AMOUNT_PER_CPU;
    struct user *wide = user_add(sim, 1, 100), *narrow = user_add(sim, 1, 60000);
    wide->cpus.amount = 3 * (uint64_t)AMOUNT_PER_CPU;
    wide->sends_files = true;
    wide->spec.priority = 1;
    user_submit(wide);
    user_submit(narrow);
    pool_skip(sim, SECOND_MS);
    computer_boot(worker);
    pool_skip(sim, SECOND_MS);
    assert_true(wide->record.ended);
    assert_int_equal(worker->running.count, 1);
    pool_end(sim);
}

/* The slow task makes the worker think that nothing has been lent ahead. */
static void a_retry_goes_before_the_queue_wherever_the_failure_lies(void **state)
{
    (void)state;
    enum { TASKS = 40 };
    for (size_t failing = 2; failing < TASKS; failing++) {
        struct sim *sim = pool_new();
        pool_join(sim, 1);
        struct user *user = user_add(sim, TASKS, 1);
        user->spec.tries = 2;
        user->sim_tasks[failing / 2].runtime_ms = failing % 2 ? 1 : 400;
        user->sim_tasks[failing].behaviour = SIM_TASK_FAILS_ONCE;
        user_submit(user);
        pool_skip(sim, HOUR_MS);
        const struct run *retry = user->sim_tasks[failing].last_run;
        for (size_t later = failing + 1; later < TASKS; later++)
            assert_true(user->sim_tasks[later].last_run->start_ms > retry->start_ms);
        pool_end(sim);
    }
}

/* Task 3 is released, behind the failure of task 1, at each moment around the retry's commit. */
static void a_retry_leaves_no_task_blocked_behind_what_it_has_reset(void **state)
{
    (void)state;
    for (uint64_t runtime_ms = 990; runtime_ms < SECOND_MS; runtime_ms++) {
        struct sim *sim = pool_new();
        pool_join(sim, 2);
        struct user *user = user_add(sim, 4, 1);
        user->spec.graph = true;
        user->sim_tasks[0].behaviour = SIM_TASK_FAILS_ONCE;
        user->sim_tasks[1].runtime_ms = runtime_ms;
        user->sim_tasks[2] =
            (struct sim_task){.id = 3, .runtime_ms = 1, .after = {1, 2}, .after_count = 2};
        user->sim_tasks[3].runtime_ms = 2 * (uint64_t)SECOND_MS;
        user_submit(user);
        pool_skip(sim, SECOND_MS);
        user_steer(user, WIRE__STEER__ACTION__RETRY, NULL);
        pool_skip(sim, HOUR_MS);
        assert_int_equal(user->record.counts[LEDGER_DONE], 4);
        pool_end(sim);
    }
}

/* The large call is lent in a range with small ones, which then must not keep its size. */
static void calls_that_come_back_from_a_joined_range_have_their_own_needs(void **state)
{
    (void)state;
    enum { TASKS = 150, SLOW = 100, LARGE = 102 };
    struct sim *sim = pool_new();
    struct computer *large = computer_add(sim, 1), *small = computer_add(sim, 1);
    large->cpus = small->cpus = AMOUNT_PER_CPU;
    large->memory = 8;
    small->memory = 1;
    struct user *user = user_add(sim, TASKS, 0);
    user->spec.function = user->spec.graph = true;
    user->own_kinds = 2;
    user->own_needs[1].memory = 1;
    user->own_needs[2].memory = 8;
    for (size_t i = 0; i < TASKS; i++)
        user->sim_tasks[i].kind = i == LARGE ? 2 : 1;
    user->sim_tasks[SLOW].runtime_ms = HOUR_MS / 4;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    computer_boot(large);
    pool_skip(sim, SECOND_MS);
    assert_true(sql_number(&sim->sim_ledger_writer.ledger->sql, "SELECT count(*) FROM pack", NULL));
    computer_stop(large, COMPUTER_IS_KILLED);
    computer_boot(small);
    pool_skip(sim, HOUR_MS);
    assert_int_equal(user->record.counts[LEDGER_DONE], TASKS - 1);
    computer_boot(large);
    pool_end(sim);
}

/* The first of the long tasks may wait for its job to be prepared. */
static void a_queue_does_not_overtake_the_task_that_has_the_slot(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 2);
    struct user *quick = user_add(sim, 2000, 1), *slow = user_add(sim, 12, 50);
    user_submit(quick);
    pool_skip(sim, 100);
    user_submit(slow);
    pool_skip(sim, HOUR_MS);
    for (size_t k = 1; k < slow->sim_task_count; k++) {
        const struct run *holder = slow->sim_tasks[k].last_run;
        for (size_t i = 0; i < quick->sim_task_count; i++) {
            const struct run *run = quick->sim_tasks[i].last_run;
            assert_true(run->lease < holder->lease || run->start_ms >= holder->start_ms);
        }
    }
    pool_end(sim);
}

static void a_queue_under_a_low_limit_leaves_the_other_slots_to_other_jobs(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *worker = pool_join(sim, 4);
    struct user *limited = user_add(sim, 20000, 1), *other = user_add(sim, 3, HOUR_MS);
    limited->spec.max_slots = 1;
    user_submit(limited);
    pool_skip(sim, SECOND_MS);
    user_submit(other);
    pool_skip(sim, SECOND_MS);
    assert_int_equal(other->record.started, 3);
    assert_in_range(worker->running.count, 3, 4);
    pool_end(sim);
}

static void a_queue_under_a_low_limit_hides_no_slot_from_a_queue_elsewhere(void **state)
{
    (void)state;
    enum { TASKS = 6 };
    struct sim *sim = pool_new();
    struct computer *large = computer_add(sim, 4);
    large->cpus = 4 * (uint64_t)AMOUNT_PER_CPU;
    large->memory = 1 << 30;
    computer_boot(large);
    pool_join(sim, 1);
    struct user *limited = user_add(sim, 200, 1), *other = user_add(sim, TASKS, 1);
    limited->spec.max_slots = 1;
    limited->memory.amount = 1 << 20;
    limited->sim_tasks[100].runtime_ms = other->sim_tasks[2].runtime_ms = 60 * (uint64_t)SECOND_MS;
    user_submit(limited);
    pool_skip(sim, SECOND_MS);
    user_submit(other);
    pool_skip(sim, SECOND_MS);
    assert_int_equal(other->record.counts[LEDGER_DONE], TASKS - 1);
    pool_end(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_that_come_back_from_a_joined_range_have_their_own_needs),

        cmocka_unit_test(a_queue_does_not_overtake_the_task_that_has_the_slot),
        cmocka_unit_test(a_queue_under_a_low_limit_leaves_the_other_slots_to_other_jobs),
        cmocka_unit_test(a_queue_under_a_low_limit_hides_no_slot_from_a_queue_elsewhere),
        cmocka_unit_test(a_wide_task_that_fetches_files_does_not_wait_for_a_later_neighbour),
        cmocka_unit_test(a_retry_goes_before_the_queue_wherever_the_failure_lies),
        cmocka_unit_test(a_retry_leaves_no_task_blocked_behind_what_it_has_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
