/* Orders about single tasks, settings and predecessors, where they meet faults and each other. */
#include "unit.h"

#include "ledger/ledger.h"
#include "ledger/recover.h"
#include "sim/cluster/run.h"
#include "sim/cluster/steerer.h"
#include "transcript.h"
#include "wire/proto.h"
#include "wire/result.h"

enum { MINUTE_MS = 60 * SECOND_MS, AWAY_MS = 3 * SECOND_MS };

static struct sim *steered_pool_new(void)
{
    struct sim *sim = pool_new();
    sim->is_steered = true;
    return sim;
}

static void cancel(struct user *user, uint64_t first, uint64_t last)
{
    steerer_name_tasks(user, WIRE__STEER__ACTION__CANCEL_TASKS, first, last);
    pool_skip(user->computer.sim, SECOND_MS / 2);
}

static void retry(struct user *user, uint64_t id)
{
    steerer_name_tasks(user, WIRE__STEER__ACTION__RETRY, id, id);
    pool_skip(user->computer.sim, SECOND_MS / 2);
}

static void cut_off(struct computer *worker, uint64_t duration_ms)
{
    sim_link_sever(deque_at(&worker->ends, 0), 0, 0);
    sim_link_partition(worker, duration_ms);
}

static void restart_hub(struct sim *sim)
{
    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    computer_boot(sim->hub);
}

/* All are touched in the step in which the hub stops waiting for the worker. */
static void followers_start_though_they_are_touched_as_their_predecessor_ends(void **state)
{
    (void)state;
    enum { FOLLOWERS = 6 };
    struct sim *sim = steered_pool_new();
    struct computer *worker = pool_join(sim, 1);
    struct user *first = user_add(sim, 1, HOUR_MS);
    user_submit(first);
    for (size_t i = 0; i < FOLLOWERS; i++) {
        struct user *follower = user_add(sim, 1, 1);
        steerer_follow(follower, first, false);
        steerer_submit(follower);
    }
    pool_skip(sim, SECOND_MS);
    cut_off(worker, MINUTE_MS);
    user_steer(first, WIRE__STEER__ACTION__CANCEL, NULL);
    pool_skip(sim, SECOND_MS);
    restart_hub(sim);
    pool_end(sim);
}

static void a_worker_is_not_doubted_for_tasks_that_were_cancelled(void **state)
{
    (void)state;
    enum { TASKS = 100 };
    struct sim *sim = steered_pool_new();
    pool_join(sim, 1);
    struct user *user = user_add(sim, TASKS, SECOND_MS);
    user->sim_tasks[0].runtime_ms = HOUR_MS / 2;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    struct computer *worker = pool_join(sim, 1);
    pool_skip(sim, 3 * (uint64_t)SECOND_MS);
    worker->failure_status = RESULT_NOT_FOUND;
    sim->audit.faults++;
    pool_skip(sim, 3 * (uint64_t)SECOND_MS);
    worker->failure_status = 0;
    assert_null(user->sim_tasks[TASKS - 1].last_run);
    cancel(user, 2, TASKS - 1);
    pool_skip(sim, MINUTE_MS);
    assert_int_equal(user->sim_tasks[TASKS - 1].state, LEDGER_DONE);
    pool_end(sim);
}

static void a_waiting_task_is_cancelled_though_its_worker_missed_the_order(void **state)
{
    (void)state;
    struct sim *sim = steered_pool_new();
    struct computer *worker = pool_join(sim, 1);
    struct user *user = user_add(sim, 2, 1);
    user->spec.delay_ms = MINUTE_MS;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    assert_true(user->sim_tasks[1].first_lent_step);
    cut_off(worker, AWAY_MS);
    cancel(user, 2, 2);
    pool_skip(sim, HOUR_MS);
    assert_null(user->sim_tasks[1].last_run);
    pool_end(sim);
}

static void a_worker_that_missed_a_cap_gives_its_queue_back(void **state)
{
    (void)state;
    struct sim *sim = steered_pool_new();
    struct computer *worker = pool_join(sim, 2);
    /* The last tasks wait at the worker, behind a slow one in each slot. */
    enum { TASKS = 60, SLOW = 40 };
    struct user *user = user_add(sim, TASKS, 1);
    user->sim_tasks[SLOW].runtime_ms = user->sim_tasks[SLOW + 1].runtime_ms = MINUTE_MS;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    assert_true(user->sim_tasks[SLOW + 2].first_lent_step);
    cut_off(worker, AWAY_MS);
    steerer_set(user,
                (Wire__Overrides){.changed = WIRE__OVERRIDES__BIT__MAX_RUNNING, .max_running = 1});
    pool_end(sim);
}

static void a_cancelled_task_keeps_its_evidence_across_a_restart(void **state)
{
    (void)state;
    struct sim *sim = steered_pool_new();
    struct computer *worker = pool_join(sim, 1);
    struct user *user = user_add(sim, 1, HOUR_MS);
    user->gets_files = true;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    cut_off(worker, AWAY_MS);
    cancel(user, 1, 1);
    restart_hub(sim);
    pool_skip(sim, MINUTE_MS);
    assert_true(user->sim_tasks[0].steering.has_left_file);
    pool_end(sim);
}

static void a_cancelled_task_is_not_raced_after_a_restart(void **state)
{
    (void)state;
    struct sim *sim = steered_pool_new();
    struct computer *worker = pool_join(sim, 1);
    struct user *user = user_add(sim, 1, MINUTE_MS);
    user->spec.speculate = true;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    cut_off(worker, AWAY_MS);
    /* The commit ends between the mark and the result. */
    struct sql *sql = &sim->sim_ledger_writer.ledger->sql;
    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    Wire__Span span = WIRE__SPAN__INIT;
    span.first = span.last = 1;
    Wire__Steering steering = WIRE__STEERING__INIT;
    steering.cancelled = (Wire__Span *[]){&span};
    steering.n_cancelled = steering.last_cancelled = 1;
    struct buffer bytes = {0};
    proto_pack(&steering, &bytes);
    sql_run(sql, "UPDATE job SET steering = ?", SQL_WITH(SQL_BLOB(bytes.data, bytes.size)));
    buffer_free(&bytes);
    user->sim_tasks[0].steering.is_durable = true;
    computer_boot(sim->hub);
    pool_skip(sim, MINUTE_MS / 2);
    assert_int_equal(user->sim_tasks[0].state, LEDGER_FAILED);
    pool_end(sim);
}

static void a_cancel_within_a_range_keeps_the_order_of_the_rest(void **state)
{
    (void)state;
    enum { TASKS = 20 };
    struct sim *sim = steered_pool_new();
    struct user *user = user_add(sim, TASKS, 1);
    user->spec.function = true;
    user->range_size = 1000;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    cancel(user, TASKS / 2, TASKS / 2);
    pool_join(sim, 1);
    pool_skip(sim, MINUTE_MS);
    assert_int_equal(user->record.counts[LEDGER_DONE], TASKS - 1);
    assert_true(user->sim_tasks[0].done_run->start_ms <
                user->sim_tasks[TASKS / 2].done_run->start_ms);
    pool_end(sim);
}

static void a_timeout_that_a_crash_takes_back_kills_nothing(void **state)
{
    (void)state;
    struct sim *sim = steered_pool_new();
    pool_join(sim, 1);
    struct user *user = user_add(sim, 1, MINUTE_MS);
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    sim->sim_ledger_writer.trap = SIM_LEDGER_WRITER_BEFORE_COMMIT;
    steerer_set(user, (Wire__Overrides){.changed = WIRE__OVERRIDES__BIT__TIMEOUT,
                                        .timeout_ms = MINUTE_MS / 2});
    pool_skip(sim, HOUR_MS);
    assert_int_equal(user->sim_tasks[0].state, LEDGER_DONE);
    pool_end(sim);
}

static void a_retry_of_one_task_leaves_its_cancelled_follower_cancelled(void **state)
{
    (void)state;
    struct sim *sim = steered_pool_new();
    pool_join(sim, 1);
    struct user *user = user_add(sim, 2, 2 * (uint64_t)SECOND_MS);
    user->spec.graph = true;
    user->sim_tasks[0].behaviour = SIM_TASK_FAILS_ONCE;
    user->sim_tasks[1].after[user->sim_tasks[1].after_count++] = 1;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    cancel(user, 2, 2);
    pool_skip(sim, MINUTE_MS);
    retry(user, 1);
    pool_skip(sim, MINUTE_MS);
    assert_int_equal(user->sim_tasks[0].state, LEDGER_DONE);
    assert_null(user->sim_tasks[1].last_run);
    pool_end(sim);
}

/* Or the next cancel in an open job would take every task that has been added since. */
static void a_retry_of_one_task_of_a_cancelled_job_cancels_no_future_task(void **state)
{
    (void)state;
    struct sim *sim = steered_pool_new();
    struct user *user = user_add(sim, 3, 1);
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    user_steer(user, WIRE__STEER__ACTION__CANCEL, NULL);
    pool_skip(sim, SECOND_MS);
    retry(user, 1);
    Wire__Steering *steering = recover_steering(&sim->sim_ledger_writer.ledger->sql, user->job);
    assert_int_equal(steering->n_cancelled, 1);
    assert_int_equal(steering->cancelled[0]->last, 3);
    proto_free(steering);
    pool_end(sim);
}

static void a_retry_of_one_task_of_a_group_runs_the_group(void **state)
{
    (void)state;
    struct sim *sim = steered_pool_new();
    pool_join(sim, 2);
    struct user *user = user_add(sim, 2, SECOND_MS);
    user->spec.together = user->spec.as_one = user->spec.needs_total = true;
    user->sim_tasks[0].behaviour = SIM_TASK_FAILS_ONCE;
    user_submit(user);
    pool_skip(sim, MINUTE_MS);
    retry(user, 1);
    pool_skip(sim, MINUTE_MS);
    assert_int_equal(user->record.counts[LEDGER_DONE], 2);
    pool_end(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(followers_start_though_they_are_touched_as_their_predecessor_ends),
        cmocka_unit_test(a_worker_is_not_doubted_for_tasks_that_were_cancelled),
        cmocka_unit_test(a_waiting_task_is_cancelled_though_its_worker_missed_the_order),
        cmocka_unit_test(a_worker_that_missed_a_cap_gives_its_queue_back),
        cmocka_unit_test(a_cancelled_task_keeps_its_evidence_across_a_restart),
        cmocka_unit_test(a_cancelled_task_is_not_raced_after_a_restart),
        cmocka_unit_test(a_cancel_within_a_range_keeps_the_order_of_the_rest),
        cmocka_unit_test(a_timeout_that_a_crash_takes_back_kills_nothing),
        cmocka_unit_test(a_retry_of_one_task_leaves_its_cancelled_follower_cancelled),
        cmocka_unit_test(a_retry_of_one_task_of_a_cancelled_job_cancels_no_future_task),
        cmocka_unit_test(a_retry_of_one_task_of_a_group_runs_the_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
