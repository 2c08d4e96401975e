/* Jobs whose tasks start together. */
#include "unit.h"

#include "transcript.h"

static void submit_gang(struct sim *sim, uint32_t size)
{
    struct user *user = user_add(sim, size, 1000);
    user->spec.together = true;
    user_submit(user);
}

static void a_gang_gathers_slots_and_starts_at_once(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 3);
    struct user *user = user_add(sim, 4, 2000);
    user->sim_tasks[0].runtime_ms = 500;
    user_submit(user);
    pool_skip(sim, 100);
    submit_gang(sim, 9); /* too large, so it keeps no slot */
    submit_gang(sim, 2);
    submit_gang(sim, 3);
    pool_skip(sim, 100);
    expect_transcript(sim, 5000,
                      "0.548 hub: task 1.1 is done on w1\n"
                      "2.008 w1: starts task 3.1\n"
                      "2.008 w1: starts task 3.2\n"
                      "2.048 hub: task 1.2 is done on w1\n"
                      "2.048 hub: task 1.3 is done on w1\n"
                      "3.010 hub: task 3.1 is done on w1\n"
                      "3.010 hub: task 3.2 is done on w1\n"
                      "3.010 hub: job 3 ends as COMPLETE, with status 0\n"
                      "3.010 w1: starts task 4.1\n"
                      "3.010 w1: starts task 4.2\n"
                      "3.010 w1: starts task 4.3\n"
                      "4.012 w1: starts task 1.4\n"
                      "4.012 hub: task 4.1 is done on w1\n"
                      "4.012 hub: task 4.2 is done on w1\n"
                      "4.012 hub: task 4.3 is done on w1\n"
                      "4.012 hub: job 4 ends as COMPLETE, with status 0\n");
    pool_join(sim, 6);
    pool_end(sim);
}

/* Two tasks with one try between them, of which the first fails once, and soon. */
static struct user *submit_gang_result(struct sim *sim)
{
    struct user *user = user_add(sim, 2, 2000);
    user->spec.together = user->spec.as_one = user->spec.needs_total = true;
    user->sim_tasks[0].behaviour = SIM_TASK_FAILS_ONCE;
    user->sim_tasks[0].runtime_ms = 500;
    user_submit(user);
    return user;
}

static void a_failure_stops_and_fails_its_gang_result(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 2);
    submit_gang_result(sim);
    pool_skip(sim, 100);
    expect_transcript(sim, 5000,
                      "0.509 w1: kills task 1.2\n"
                      "0.512 hub: task 1.1 has failed on w1\n"
                      "0.512 hub: task 1.2 has failed: task 1 of its group failed\n"
                      "0.512 hub: job 1 ends as COMPLETE, with status 2\n");
    pool_end(sim);
}

static void a_failure_that_a_lost_partner_may_have_caused_spends_no_try(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *workers[] = {pool_join(sim, 1), pool_join(sim, 1)};
    pool_skip(sim, 100);
    submit_gang_result(sim);
    pool_skip(sim, 100);
    sim_link_partition(workers[1], HOUR_MS / 2);
    pool_join(sim, 1);
    pool_skip(sim, 100);
    expect_transcript(sim, 30000,
                      "20.200 hub: w2 is lost, taking back 1 task\n"
                      "20.201 w1: starts task 1.2\n"
                      "20.201 w3: starts task 1.1\n"
                      "22.203 hub: task 1.1 is done on w3\n"
                      "22.203 hub: task 1.2 is done on w1\n"
                      "22.203 hub: job 1 ends as COMPLETE, with status 0\n");
    pool_end(sim);
}

static void a_gang_result_ends_only_when_a_task_that_missed_its_kill_is_gone(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *workers[] = {pool_join(sim, 1), pool_join(sim, 1)};
    pool_skip(sim, 100);
    struct user *user = submit_gang_result(sim);
    user->sim_tasks[1].runtime_ms = HOUR_MS;
    pool_skip(sim, 100);
    sim_link_partition(workers[1], 2000);
    sim_link_cut(workers[1], 1, 1);
    pool_skip(sim, 100);
    expect_transcript(sim, 9000,
                      "2.654 w2: kills task 1.2\n"
                      "2.657 hub: task 1.1 has failed on w1\n"
                      "2.657 hub: task 1.2 has failed: task 1 of its group failed\n"
                      "2.657 hub: job 1 ends as COMPLETE, with status 2\n");
    pool_end(sim);
}

static void a_gang_waits_for_the_resources_of_other_jobs(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *worker = computer_add(sim, 4);
    worker->gpus = 2;
    computer_boot(worker);
    for (uint64_t size = 1; size <= 2; size++) {
        struct user *user = user_add(sim, size, 1000);
        user->gpus.amount = 1;
        user->spec.together = size > 1;
        user_submit(user);
        pool_skip(sim, 100);
    }
    expect_transcript(sim, 1000,
                      "1.008 hub: task 1.1 is done on w1\n"
                      "1.008 hub: job 1 ends as COMPLETE, with status 0\n"
                      "1.008 w1: starts task 2.1\n"
                      "1.008 w1: starts task 2.2\n");
    pool_end(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gang_gathers_slots_and_starts_at_once),
        cmocka_unit_test(a_failure_stops_and_fails_its_gang_result),
        cmocka_unit_test(a_failure_that_a_lost_partner_may_have_caused_spends_no_try),
        cmocka_unit_test(a_gang_result_ends_only_when_a_task_that_missed_its_kill_is_gone),
        cmocka_unit_test(a_gang_waits_for_the_resources_of_other_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
