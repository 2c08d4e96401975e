/* When a worker yields to its owner, and when it goes on. */
#include "unit.h"

#include "sim/cluster/run.h"
#include "transcript.h"

static const struct owner_policy policy = {.when_idle = true,
                                           .busy_cores = 0.5,
                                           .idle_cores = 0.3,
                                           .busy_memory = 0.95,
                                           .idle_memory = 0.9,
                                           .busy_after_ms = 1000,
                                           .idle_after_ms = 5000,
                                           .evict_after_ms = 60000};

static struct computer *borrowed_worker(void)
{
    struct computer *worker = computer_add(pool_new(), 1);
    worker->sim_owner.policy = policy;
    computer_boot(worker);
    sim_run(worker->sim, policy.idle_after_ms - 1);
    assert_true(worker->paused);
    pool_skip(worker->sim, SECOND_MS);
    assert_false(worker->paused);
    return worker;
}

/* Shows it the sight twice a second, and returns whether it then yields. */
static bool yields_after(struct computer *worker, uint64_t duration_ms, struct sight sight)
{
    sight.span_ms = 500;
    for (uint64_t ms = 0; ms < duration_ms; ms += sight.span_ms) {
        pool_skip(worker->sim, sight.span_ms);
        computer_step(worker, &(struct event){EVENT_OWNER, .owner = &(struct owner_news){
                                                               policy, .sight = &sight}});
    }
    return worker->paused;
}

static bool yields_to_cores(struct computer *worker, uint64_t duration_ms, double cores)
{
    return yields_after(worker, duration_ms, (struct sight){.others_cores = cores});
}

static void starting_and_stopping_have_their_own_thresholds_and_waits(void **state)
{
    (void)state;
    struct computer *worker = borrowed_worker();
    assert_false(yields_to_cores(worker, 500, 8));
    assert_false(yields_to_cores(worker, 9000, 0.4));
    assert_true(yields_to_cores(worker, 1000, 0.6));
    assert_true(yields_to_cores(worker, 9000, 0.4));
    assert_true(yields_to_cores(worker, 3000, 0.2));
    assert_true(yields_to_cores(worker, 500, 8));
    assert_true(yields_to_cores(worker, 1500, 0.2));
    assert_false(yields_to_cores(worker, 500, 0.2));
    pool_end(worker->sim);
}

static void each_other_sign_stops_it_for_the_whole_wait(void **state)
{
    (void)state;
    static const struct sight sights[] = {{.terminal = true},       {.desktop = true},
                                          {.battery = true},        {.memory_used = 0.96},
                                          {.memory_stalled = 0.3},  {.command = SIGHT_SAYS_BUSY},
                                          {.command = SIGHT_FAILS}, {.command = SIGHT_HANGS}};
    struct computer *worker = borrowed_worker();
    for (size_t i = 0; i < COUNT_OF(sights); i++) {
        assert_true(yields_after(worker, sights[i].memory_stalled > 0 ? 1000 : 500, sights[i]));
        assert_true(yields_to_cores(worker, 5000, 0));
        assert_false(yields_to_cores(worker, 500, 0));
    }
    pool_end(worker->sim);
}

static struct user *start_task(struct computer *worker)
{
    struct user *user = user_add(worker->sim, 1, 10000);
    user->spec.timeout_ms = 11000;
    user_submit(user);
    pool_skip(worker->sim, SECOND_MS);
    assert_int_equal(worker->running.count, 1);
    return user;
}

static void a_hung_probe_pauses_a_task_whose_timeout_waits(void **state)
{
    (void)state;
    struct computer *worker = borrowed_worker();
    const struct user *user = start_task(worker);
    sim_owner_visit(worker, SIM_OWNER_HANGS_PROBE, 30000);
    sim_run(worker->sim, 2000);
    assert_non_null(strstr(worker->sim->transcript.text.data, "a probe of the machine hung"));
    sim_run(worker->sim, 60000);
    assert_int_equal(user->record.counts[LEDGER_DONE], 1);
    assert_int_equal(worker->sim->runs.count, 1);
    pool_end(worker->sim);
}

static void expect_move(enum sim_owner_way way, uint64_t after_ms)
{
    struct computer *worker = borrowed_worker();
    struct sim *sim = worker->sim;
    const struct user *user = start_task(worker);
    const struct computer *other = pool_join(sim, 1);
    sim_owner_visit(worker, way, HOUR_MS / 2);
    sim_run(sim, after_ms);
    assert_int_equal(other->running.count, 0);
    sim_run(sim, SECOND_MS);
    assert_int_equal(other->running.count, 1);
    sim_run(sim, 60000);
    assert_int_equal(user->record.counts[LEDGER_DONE], 1);
    pool_end(sim);
}

static void a_paused_task_moves_in_time_or_at_once_for_memory(void **state)
{
    (void)state;
    expect_move(SIM_OWNER_TYPES, policy.evict_after_ms);
    expect_move(SIM_OWNER_FILLS_MEMORY, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(starting_and_stopping_have_their_own_thresholds_and_waits),
        cmocka_unit_test(each_other_sign_stops_it_for_the_whole_wait),
        cmocka_unit_test(a_hung_probe_pauses_a_task_whose_timeout_waits),
        cmocka_unit_test(a_paused_task_moves_in_time_or_at_once_for_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
