/* What becomes of a task that was stopped for its memory. */
#include "unit.h"

#include "sim/cluster/run.h"
#include "transcript.h"
#include "wire/amount.h"

static struct sim *new_pool(void)
{
    struct sim *sim = pool_new();
    sim->has_hogs = true;
    return sim;
}

static struct computer *join(struct sim *sim, uint32_t slots, uint64_t memory)
{
    struct computer *worker = computer_add(sim, slots);
    worker->cpus = (uint64_t)slots * AMOUNT_PER_CPU;
    worker->memory = memory;
    worker->sim_memory.is_declared = true;
    computer_boot(worker);
    pool_skip(sim, SECOND_MS);
    return worker;
}

static struct user *prepare(struct sim *sim, uint64_t count, uint64_t reserved, uint64_t used)
{
    struct user *user = user_add(sim, count, UINT64_C(10) * SECOND_MS);
    user->memory.amount = reserved;
    for (uint64_t i = 0; i < count; i++)
        user->sim_tasks[i].used_memory = used;
    return user;
}

static size_t count_runs(const struct sim_task *sim_task)
{
    size_t count = 0;
    for (const struct run *run = sim_task->last_run; run; run = run->earlier)
        count++;
    return count;
}

static void it_runs_again_where_a_larger_reservation_fits_and_spends_no_try(void **state)
{
    (void)state;
    struct sim *sim = new_pool();
    join(sim, 2, 10);
    const struct computer *large = join(sim, 1, 100);
    struct user *user = prepare(sim, 3, 1, 20);
    user_submit(user);
    pool_skip(sim, HOUR_MS);
    assert_int_equal(user->record.counts[LEDGER_DONE], 3);
    assert_int_equal(sim->runs.count, 5);
    for (size_t i = 0; i < 3; i++) {
        const struct sim_task *sim_task = &user->sim_tasks[i];
        assert_ptr_equal(sim_task->done_run->computer, large);
        assert_int_equal(sim_task->done_run->reserved_memory, count_runs(sim_task) > 1 ? 40 : 1);
    }
    pool_end(sim);
}

static void it_waits_for_the_task_that_it_made_way_for(void **state)
{
    (void)state;
    struct sim *sim = new_pool();
    join(sim, 2, 100);
    struct user *user = prepare(sim, 2, 0, 60);
    user->sim_tasks[1].used_memory = 61;
    user_submit(user);
    pool_skip(sim, HOUR_MS);
    assert_int_equal(user->record.counts[LEDGER_DONE], 2);
    assert_int_equal(count_runs(&user->sim_tasks[0]), 1);
    assert_int_equal(count_runs(&user->sim_tasks[1]), 2);
    pool_end(sim);
}

static void it_fails_where_none_fits_even_with_tries_without_end(void **state)
{
    (void)state;
    for (uint32_t tries = 0; tries < 3; tries++) {
        struct sim *sim = new_pool();
        join(sim, 1, 10);
        struct user *user = prepare(sim, 1, 0, 11);
        user->spec.tries = tries;
        user_submit(user);
        pool_skip(sim, HOUR_MS);
        assert_int_equal(user->record.counts[LEDGER_FAILED], 1);
        assert_int_equal(sim->runs.count, tries ? tries : 1);
        pool_end(sim);
    }
}

/* Otherwise so many quick failures on a new worker would have it quarantined. */
static void the_host_is_not_blamed(void **state)
{
    (void)state;
    struct sim *sim = new_pool();
    const struct computer *first = join(sim, 4, 1000);
    struct user *user = prepare(sim, 8, 0, 20);
    user->spec.memory_limit_bytes = 10;
    for (size_t i = 4; i < 8; i++)
        user->sim_tasks[i].used_memory = 0;
    user->spec.max_slots = 4;
    user_submit(user);
    join(sim, 4, 1000);
    pool_skip(sim, HOUR_MS);
    assert_int_equal(user->record.counts[LEDGER_FAILED], 4);
    assert_int_equal(sim->runs.count, 8);
    assert_ptr_equal(user->sim_tasks[0].last_run->computer, first);
    pool_end(sim);
}

static void a_raised_reservation_survives_a_restart(void **state)
{
    (void)state;
    struct sim *sim = new_pool();
    join(sim, 1, 100);
    user_submit(user_add(sim, 1, HOUR_MS / 2));
    pool_skip(sim, SECOND_MS);
    join(sim, 1, 10);
    struct user *user = prepare(sim, 1, 0, 20);
    user_submit(user);
    pool_skip(sim, UINT64_C(5) * SECOND_MS);
    assert_int_equal(count_runs(user->sim_tasks), 1);
    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    computer_boot(sim->hub);
    pool_skip(sim, HOUR_MS);
    assert_int_equal(count_runs(user->sim_tasks), 2);
    assert_int_equal(user->sim_tasks[0].done_run->reserved_memory, 40);
    pool_end(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_runs_again_where_a_larger_reservation_fits_and_spends_no_try),
        cmocka_unit_test(it_waits_for_the_task_that_it_made_way_for),
        cmocka_unit_test(it_fails_where_none_fits_even_with_tries_without_end),
        cmocka_unit_test(the_host_is_not_blamed),
        cmocka_unit_test(a_raised_reservation_survives_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
