/* Links, workers and the hub fail, one at a time. */
#include "unit.h"

#include "core/inspect.h"
#include "transcript.h"

static void a_cut_link_repeats_nothing(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *worker = pool_join(sim, 1);
    user_submit(user_add(sim, 1, 3000));
    pool_skip(sim, SECOND_MS);
    sim_link_cut(worker, 0, 5000);
    expect_transcript(sim, HOUR_MS,
                      "1.000 w1: its link is cut\n"
                      "6.029 hub: task 1.1 is done on w1\n"
                      "6.029 hub: job 1 ends as COMPLETE, with status 0\n");
    pool_end(sim);
}

static void a_frozen_worker_rejoins_and_delivers(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *worker = pool_join(sim, 1);
    user_submit(user_add(sim, 1, 3000));
    pool_skip(sim, SECOND_MS);
    computer_freeze(worker, 300000);
    expect_transcript(sim, HOUR_MS,
                      "1.000 w1: freezes for 300000 ms\n"
                      "21.000 hub: w1 is lost, taking back 1 task\n"
                      "301.026 hub: w1 has joined, with 1 slot\n"
                      "301.029 hub: task 1.1 is done on w1\n"
                      "301.029 hub: job 1 ends as COMPLETE, with status 0\n");
    pool_end(sim);
}

static void a_woken_hub_gives_nobody_up(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *worker = pool_join(sim, 1);
    user_submit(user_add(sim, 1, 3000));
    pool_skip(sim, SECOND_MS);
    sim_link_cut(worker, 0, 500);
    sim_run(sim, 100);
    computer_freeze(sim->hub, 300000);
    expect_transcript(sim, HOUR_MS,
                      "1.000 w1: its link is cut\n"
                      "1.100 hub: freezes for 300000 ms\n"
                      "301.954 hub: task 1.1 is done on w1\n"
                      "301.954 hub: job 1 ends as COMPLETE, with status 0\n");
    pool_end(sim);
}

static void a_stopping_job_waits_for_its_tasks_after_a_restart(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 1);
    struct user *user = user_add(sim, 2, 5000);
    user_submit(user);
    sim_run(sim, SECOND_MS);
    user_steer(user, WIRE__STEER__ACTION__STOP_SOON, NULL);
    pool_skip(sim, SECOND_MS);
    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    computer_boot(sim->hub);
    expect_transcript(sim, HOUR_MS,
                      "2.000 hub: is killed\n"
                      "2.000 hub: starts again\n"
                      "5.008 hub: task 1.1 is done on w1\n"
                      "5.008 hub: job 1 ends as STOPPED, with status 0\n");
    pool_end(sim);
}

static void a_new_leader_hardly_waits_for_the_worker_beside_the_old_one(void **state)
{
    (void)state;
    struct sim *sim = sim_new(1, 0);
    struct computer *beside = computer_add(sim, 1);
    sim->is_replicated = true;
    sim->hub->machine = beside->machine = 1;
    computer_boot(sim->hub);
    computer_boot(beside);
    user_submit(user_add(sim, 1, 2000));
    sim_run(sim, SECOND_MS / 2);
    pool_join(sim, 1);
    pool_skip(sim, SECOND_MS / 2);
    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    computer_stop(beside, COMPUTER_IS_KILLED);
    sim->hub->machine = 2;
    computer_boot(sim->hub);
    expect_transcript(sim, HOUR_MS,
                      "1.000 hub: is killed\n"
                      "1.000 w1: is killed\n"
                      "1.000 hub: starts again\n"
                      "4.000 hub: w1 is lost, taking back 0 tasks\n"
                      "4.001 w2: starts task 1.1\n"
                      "6.003 hub: task 1.1 is done on w2\n"
                      "6.003 hub: job 1 ends as COMPLETE, with status 0\n");
    pool_end(sim);
}

static void a_new_leader_lends_what_a_silent_worker_cannot_have(void **state)
{
    (void)state;
    struct sim *sim = sim_new(1, 0);
    sim->is_replicated = true;
    computer_boot(sim->hub);
    struct computer *silent = pool_join(sim, 1);
    user_submit(user_add(sim, 40, 30000));
    sim_run(sim, SECOND_MS / 2);
    sim_link_cut(silent, 0, 8000);
    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    computer_boot(sim->hub);
    pool_skip(sim, SECOND_MS / 2);
    pool_join(sim, 1);
    expect_transcript(sim, 32000,
                      "1.001 hub: w2 has joined, with 1 slot\n"
                      "1.004 w2: starts task 1.33\n"
                      "30.011 w1: starts task 1.2\n"
                      "30.051 hub: task 1.1 is done on w1\n"
                      "31.006 w2: starts task 1.3\n"
                      "31.046 hub: task 1.33 is done on w2\n");
    pool_end(sim);
}

static void a_halt_is_as_durable_as_the_result_that_met_it(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 1);
    struct user *user = user_add(sim, 3, 2000);
    user->halt.when = WIRE__HALT__WHEN__SOON;
    user->halt.count = 1;
    user->sim_tasks[0].behaviour = SIM_TASK_FAILS;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    sim->sim_ledger_writer.trap = SIM_LEDGER_WRITER_AFTER_HALT;
    expect_transcript(sim, HOUR_MS,
                      "2.008 hub: task 1.1 has failed on w1\n"
                      "2.009 hub: will not hear of this commit\n"
                      "2.009 hub: is killed\n"
                      "2.109 hub: starts again\n"
                      "2.137 hub: job 1 ends as HALTED_SOON, with status 1\n");
    pool_end(sim);
}

static void a_voided_attempt_counts_against_the_limit_until_it_is_gone(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *worker = pool_join(sim, 2);
    struct user *user = user_add(sim, 2, 60000);
    user->spec.max_slots = 1;
    user_submit(user);
    sim_run(sim, SECOND_MS);
    sim_link_partition(worker, 30000);
    sim_run(sim, 25000);
    pool_join(sim, 2);
    pool_skip(sim, SECOND_MS);
    expect_transcript(sim, 10000,
                      "31.451 hub: w1 has joined, with 2 slots\n"
                      "31.453 w1: kills task 1.1\n"
                      "31.454 w1: starts task 1.2\n");
    pool_end(sim);
}

static void a_task_given_back_does_not_displace_its_later_result(void **state)
{
    (void)state;
    /* The worker lists what it keeps in no order, so try several stale leases. */
    for (uint64_t lease = 1; lease <= 8; lease++) {
        struct sim *sim = pool_new();
        struct computer *worker = pool_join(sim, 1);
        user_submit(user_add(sim, 1, 2000));
        sim_run(sim, SECOND_MS);
        computer_stop(sim->hub, COMPUTER_IS_KILLED);
        Wire__Result stale = WIRE__RESULT__INIT;
        stale.kind = WIRE__RESULT__KIND__RETURNED;
        stale.job = stale.task = stale.attempt = 1;
        stale.lease = lease;
        stale.kept = true;
        computer_step(worker, &(struct event){EVENT_KEPT, .result = &stale});
        pool_skip(sim, 3000);
        computer_boot(sim->hub);
        pool_skip(sim, HOUR_MS);
        assert_int_equal(sim->runs.count, 1);
        pool_end(sim);
    }
}

static void a_task_that_kills_workers_is_stopped(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 2);
    pool_join(sim, 2);
    struct user *user = user_add(sim, 10, 2000);
    user->sim_tasks[0].behaviour = SIM_TASK_KILLS_WORKER;
    user_submit(user);
    pool_skip(sim, HOUR_MS);
    assert_int_equal(sim->audit.task_crashes, 8);
    assert_int_equal(user->record.counts[LEDGER_DONE], 9);
    assert_int_equal(user->sim_tasks[0].state, LEDGER_FAILED);
    pool_end(sim);
}

static void a_dead_workers_late_hello_displaces_nothing(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    sim->jitter_ms = 2000;
    struct computer *worker = pool_join(sim, 1);
    const struct sim_link_end *hubs_end = sim_link_opposite(deque_at(&worker->ends, 0));
    assert_in_range(hubs_end->last_arrival_ms, 20, 2001);
    sim->jitter_ms = 0;
    computer_stop(worker, COMPUTER_IS_KILLED);
    computer_boot(worker);
    user_submit(user_add(sim, 1, 3000));
    pool_skip(sim, HOUR_MS);
    assert_int_equal(sim->runs.count, 1);
    assert_int_equal(sim->sim_links.count, 3);
    pool_end(sim);
}

static void a_relay_dies_and_nothing_behind_it_restarts(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *near = pool_join(sim, 0), *spare = pool_join(sim, 0);
    struct computer *detour = computer_add(sim, 0), *far = computer_add(sim, 1);
    sim_link_plan(detour, spare);
    sim_link_plan(far, near);
    sim_link_plan(far, detour);
    computer_boot(detour);
    computer_boot(far);
    user_submit(user_add(sim, 1, 3000));
    pool_skip(sim, SECOND_MS);
    computer_stop(near, COMPUTER_IS_KILLED);
    expect_transcript(sim, 5000,
                      "1.000 w1: is killed\n"
                      "3.013 hub: task 1.1 is done on w4\n"
                      "3.013 hub: job 1 ends as COMPLETE, with status 0\n");
    pool_end(sim);
}

static void a_job_is_lent_to_its_worker_and_through_its_relays_alone(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *near = pool_join(sim, 0), *bystander = pool_join(sim, 0);
    struct computer *middle = computer_add(sim, 0), *far = computer_add(sim, 1);
    sim_link_plan(middle, near);
    sim_link_plan(far, middle);
    computer_boot(middle);
    computer_boot(far);
    user_submit(user_add(sim, 1, 3000));
    pool_skip(sim, SECOND_MS);
    const struct core *hub = sim->hub->core;
    assert_true(inspect_is_lent(hub, 1, far->node));
    assert_true(inspect_is_lent(hub, 1, middle->node));
    assert_true(inspect_is_lent(hub, 1, near->node));
    assert_false(inspect_is_lent(hub, 1, bystander->node));
    pool_skip(sim, UINT64_C(5) * SECOND_MS);
    assert_false(inspect_is_lent(hub, 1, far->node));
    pool_end(sim);
}

static void the_audit_sees_an_idle_slot_once_a_fault_is_over(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *worker = pool_join(sim, 2);
    user_submit(user_add(sim, 100, UINT64_C(10) * SECOND_MS));
    pool_skip(sim, SECOND_MS);
    sim_link_cut(worker, 0, 0);
    pool_skip(sim, UINT64_C(60) * SECOND_MS);
    worker->slots++; /* of which its core never hears */
    sim_run(sim, UINT64_C(60) * SECOND_MS);
    assert_string_equal(sim->audit.error.text,
                        "balance: w1 has an idle slot while tasks wait, long after a fault");
    sim_free(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_audit_sees_an_idle_slot_once_a_fault_is_over),
        cmocka_unit_test(a_cut_link_repeats_nothing),
        cmocka_unit_test(a_frozen_worker_rejoins_and_delivers),
        cmocka_unit_test(a_woken_hub_gives_nobody_up),
        cmocka_unit_test(a_stopping_job_waits_for_its_tasks_after_a_restart),
        cmocka_unit_test(a_new_leader_hardly_waits_for_the_worker_beside_the_old_one),
        cmocka_unit_test(a_new_leader_lends_what_a_silent_worker_cannot_have),
        cmocka_unit_test(a_halt_is_as_durable_as_the_result_that_met_it),
        cmocka_unit_test(a_voided_attempt_counts_against_the_limit_until_it_is_gone),
        cmocka_unit_test(a_task_given_back_does_not_displace_its_later_result),
        cmocka_unit_test(a_task_that_kills_workers_is_stopped),
        cmocka_unit_test(a_dead_workers_late_hello_displaces_nothing),
        cmocka_unit_test(a_relay_dies_and_nothing_behind_it_restarts),
        cmocka_unit_test(a_job_is_lent_to_its_worker_and_through_its_relays_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
