/* Which worker gets which task, when workers come late or cannot run the job. */
#include "unit.h"

#include "core/coordinator/job_worker.h"
#include "sim/cluster/run.h"
#include "transcript.h"
#include "wire/result.h"

static size_t count_runs_on(const struct computer *computer)
{
    size_t count = 0;
    for (size_t i = 0; i < computer->sim->runs.count; i++)
        count += ((const struct run *)deque_at(&computer->sim->runs, i))->computer == computer;
    return count;
}

static void late_workers_get_what_the_first_has_queued(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 1);
    struct user *user = user_add(sim, 4, 60000);
    user->sim_tasks[0].runtime_ms = 1;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    pool_join(sim, 2);
    expect_transcript(sim, SECOND_MS,
                      "1.001 hub: w2 has joined, with 2 slots\n"
                      "1.065 w2: starts task 1.3\n"
                      "1.065 w2: starts task 1.4\n");
    pool_end(sim);
}

static void a_task_queued_behind_another_job_moves_too(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 2);
    user_submit(user_add(sim, 1, 60000));
    sim_run(sim, SECOND_MS);
    struct user *user = user_add(sim, 3, 60000);
    user->sim_tasks[0].runtime_ms = 1;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    pool_join(sim, 1);
    expect_transcript(sim, SECOND_MS,
                      "2.001 hub: w2 has joined, with 1 slot\n"
                      "2.065 w2: starts task 2.3\n");
    pool_end(sim);
}

static void a_host_without_the_program_fails_no_task(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *lacking = pool_join(sim, 2);
    lacking->failure_status = RESULT_NOT_FOUND;
    pool_join(sim, 2);
    struct user *user = user_add(sim, 50, 500);
    user->sim_tasks[30].behaviour = SIM_TASK_FAILS;
    user_submit(user);
    sim_run(sim, HOUR_MS);
    assert_non_null(strstr(sim->transcript.text.data, "hub: w1 is quarantined from job 1"));
    assert_in_range(count_runs_on(lacking), 1, 2 * JOB_WORKER_MAX_DOUBTS);
    assert_int_equal(user->record.counts[LEDGER_DONE], 49);
    assert_int_equal(user->sim_tasks[30].state, LEDGER_FAILED);
    pool_end(sim);
}

static void a_host_that_loses_the_program_does_not_eat_the_backlog(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *worker = pool_join(sim, 1);
    pool_join(sim, 1);
    struct user *user = user_add(sim, 200, 10000);
    user_submit(user);
    sim_run(sim, 11000);
    worker->failure_status = RESULT_NOT_FOUND;
    sim_run(sim, 15000);
    assert_in_range(count_runs_on(worker), 2, 2 + JOB_WORKER_MAX_PROVEN_DOUBTS);
    sim_run(sim, HOUR_MS);
    assert_int_equal(user->record.counts[LEDGER_DONE], 200);
    pool_end(sim);
}

static void a_job_that_fits_nowhere_says_why(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 1);
    struct user *user = user_add(sim, 1, 1);
    user->gpus.amount = 2;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    audit_rest(sim);
    expect_transcript(sim, 0,
                      "1.000 u1: hears that a task needs gpus=2, and no worker has more than 0\n");
    pool_end(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(late_workers_get_what_the_first_has_queued),
        cmocka_unit_test(a_task_queued_behind_another_job_moves_too),
        cmocka_unit_test(a_host_without_the_program_fails_no_task),
        cmocka_unit_test(a_host_that_loses_the_program_does_not_eat_the_backlog),
        cmocka_unit_test(a_job_that_fits_nowhere_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
