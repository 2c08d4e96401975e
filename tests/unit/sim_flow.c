/* What binding and reuse must not get wrong, in cases that few seeds meet. */
#include "unit.h"

#include "core/coordinator/job.h"
#include "sim/cluster/run.h"
#include "transcript.h"

static struct user *add_graph(struct sim *sim, uint64_t count, uint64_t runtime_ms)
{
    struct user *user = user_add(sim, count, runtime_ms);
    user->spec.graph = user->spec.keeps_results = true;
    return user;
}

static struct sim_task *give_flow(struct user *user, uint64_t id, Wire__Flow__Reuse terms,
                                  uint64_t predecessor)
{
    struct sim_task *sim_task = &user->sim_tasks[id - 1];
    sim_task->flow = (struct sim_task_flow){.exists = true, .recipe = 1, .terms = terms};
    sim_task->after[0] = predecessor;
    sim_task->after_count = predecessor != 0;
    sim_task->flow.reads[0] = SIM_TASK_READS_VALUE;
    return sim_task;
}

static void work_on_a_result_that_was_never_committed_is_void(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *first = pool_join(sim, 1);
    struct user *user = add_graph(sim, 2, SECOND_MS);
    user->own_kinds = 1;
    user->own_needs[1].gpus = 1;
    give_flow(user, 1, WIRE__FLOW__REUSE__NEVER, 0);
    struct sim_task *reader = give_flow(user, 2, WIRE__FLOW__REUSE__NEVER, 1);
    reader->kind = 1;
    reader->runtime_ms = 60 * (uint64_t)SECOND_MS;
    user_submit(user);
    pool_skip(sim, SECOND_MS / 2);
    struct computer *second = computer_add(sim, 1);
    second->gpus = 1;
    computer_boot(second);
    while (!reader->last_run)
        pool_skip(sim, 1);
    assert_int_equal(user->record.counts[LEDGER_DONE], 0);

    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    computer_stop(first, COMPUTER_IS_KILLED);
    computer_wipe(first);
    sim_link_partition(second, 30 * (uint64_t)SECOND_MS);
    computer_boot(sim->hub);
    computer_boot(first);
    pool_skip(sim, HOUR_MS);
    assert_int_equal(sim->runs.count, 4);
    assert_int_equal(user->record.counts[LEDGER_DONE], 2);
    pool_end(sim);
}

static void a_result_is_reused_by_its_owner_alone(void **state)
{
    (void)state;
    static const uint32_t owners[] = {0, 1, 0, 1};
    static const size_t runs[] = {1, 2, 2, 2};
    struct sim *sim = pool_new();
    pool_join(sim, 1);
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        struct user *user = add_graph(sim, 1, 1);
        user_set_owner(user, owners[i], true);
        give_flow(user, 1, WIRE__FLOW__REUSE__ALLOWED, 0);
        user_submit(user);
        pool_skip(sim, SECOND_MS);
        assert_int_equal(user->record.counts[LEDGER_DONE], 1);
        assert_int_equal(sim->runs.count, runs[i]);
    }
    pool_end(sim);
}

static void a_task_that_outlives_a_restart_is_not_reused(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 2);
    struct user *user = add_graph(sim, 2, SECOND_MS);
    give_flow(user, 1, WIRE__FLOW__REUSE__ALLOWED, 0);
    struct sim_task *slow = give_flow(user, 2, WIRE__FLOW__REUSE__ALLOWED, 0);
    slow->runtime_ms = 60 * (uint64_t)SECOND_MS;
    user_submit(user);
    pool_skip(sim, 5 * (uint64_t)SECOND_MS);
    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    computer_boot(sim->hub);
    pool_skip(sim, HOUR_MS);
    assert_non_null(slow->done_run);
    assert_int_equal(sim->runs.count, 2);
    pool_end(sim);
}

/* The calls between them travel in ranges, and only the ledger has the first one's result. */
static void a_task_reads_a_call_of_a_range_from_before_its_window(void **state)
{
    (void)state;
    enum { CALLS = 2 * JOB_WINDOW_CALLS, READ = 1000 };
    struct sim *sim = pool_new();
    pool_join(sim, 1);
    struct user *user = add_graph(sim, CALLS, 0);
    user->spec.function = true;
    user->range_size = JOB_WINDOW_TASKS;
    user->offer_size = JOB_WINDOW_TASKS;
    give_flow(user, CALLS, WIRE__FLOW__REUSE__NEVER, READ);
    user_submit(user);
    pool_skip(sim, HOUR_MS);
    assert_int_not_equal(user->sim_tasks[READ - 1].value, 0);
    assert_int_equal(user->record.counts[LEDGER_DONE], CALLS);
    pool_end(sim);
}

/* The result of the last task is written while the reader is on its way to the ready queue. */
static void an_open_graph_releases_a_reader_and_a_current_task_together(void **state)
{
    (void)state;
    enum { TASKS = 3 };
    struct sim *sim = pool_new();
    pool_join(sim, 1);
    struct user *user = add_graph(sim, TASKS, SECOND_MS);
    user->spec.open = user->gets_files = true;
    give_flow(user, 1, WIRE__FLOW__REUSE__NEVER, 0);
    give_flow(user, 2, WIRE__FLOW__REUSE__NEVER, 1)->flow.reads[0] = SIM_TASK_READS_FILE;
    give_flow(user, 3, WIRE__FLOW__REUSE__CURRENT, 1);
    user_submit(user);
    while (user->unanswered[0] != TASKS)
        pool_skip(sim, 1);
    user->offered_seal = user->done_offering = true; /* so that it leaves the job open */
    pool_skip(sim, 5 * (uint64_t)SECOND_MS);
    assert_int_equal(user->record.counts[LEDGER_DONE], TASKS);
    assert_int_equal(sim->runs.count, 2);
    user_steer(user, WIRE__STEER__ACTION__CLOSE, NULL);
    pool_end(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_on_a_result_that_was_never_committed_is_void),
        cmocka_unit_test(a_result_is_reused_by_its_owner_alone),
        cmocka_unit_test(a_task_that_outlives_a_restart_is_not_reused),
        cmocka_unit_test(a_task_reads_a_call_of_a_range_from_before_its_window),
        cmocka_unit_test(an_open_graph_releases_a_reader_and_a_current_task_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
