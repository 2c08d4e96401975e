/* How the slots are divided between owners, by the time that their tasks truly ran. */
#include "unit.h"

#include "core/coordinator/schedule/share.h"
#include "core/inspect.h"
#include "ledger/usage_table.h"
#include "sim/cluster/run.h"
#include "transcript.h"
#include "wire/amount.h"
#include "wire/range.h"

#include <sys/param.h>

enum { ANN, BOB, CY };
enum { SLOTS = 8, MINUTE_MS = 60 * SECOND_MS, SETTLE_MS = 100 };

/* Its tasks vary around that time, so that they do not end together. */
static struct user *prepare(struct sim *sim, uint32_t owner, uint64_t count, uint64_t runtime_ms)
{
    struct user *user = user_add(sim, count, runtime_ms);
    for (uint64_t i = 0; i < count; i++)
        user->sim_tasks[i].runtime_ms = runtime_ms * (4 + i * 5 % 9) / 8;
    user->offer_size = MIN(count, 1000);
    user_set_owner(user, owner, false);
    return user;
}

static struct user *submit(struct user *user, int32_t priority)
{
    user->spec.priority = priority;
    user_submit(user);
    return user;
}

static uint64_t count_worked_ms(const struct sim *sim, uint32_t owner, uint64_t from_ms)
{
    uint64_t sum_ms = 0;
    for (size_t i = 0; i < sim->runs.count; i++) {
        const struct run *run = deque_at(&sim->runs, i);
        const uint64_t end_ms = run->state == RUN_RUNNING ? sim->now_ms : run->end_ms;
        if (run->user->owner == owner && end_ms > from_ms)
            sum_ms += (end_ms - MAX(run->start_ms, from_ms)) *
                      MAX(run->user->cpus.amount / AMOUNT_PER_CPU, 1);
    }
    return sum_ms;
}

/* Runs for that long, and returns how many percent of the pool's time went to bob. */
static uint64_t measure_bob(struct sim *sim, uint64_t duration_ms)
{
    const uint64_t from_ms = sim->now_ms;
    pool_skip(sim, duration_ms);
    const uint64_t ann_ms = count_worked_ms(sim, ANN, from_ms);
    const uint64_t bob_ms = count_worked_ms(sim, BOB, from_ms);
    assert_true(ann_ms + bob_ms > SLOTS * duration_ms * 3 / 4);
    return 100 * bob_ms / MAX(ann_ms + bob_ms, 1);
}

static struct sim *new_pool(void)
{
    struct sim *sim = pool_new();
    for (int i = 0; i < 2; i++) {
        struct computer *worker = computer_add(sim, SLOTS / 2);
        worker->cpus = (uint64_t)SLOTS / 2 * AMOUNT_PER_CPU;
        computer_boot(worker);
    }
    pool_skip(sim, SETTLE_MS);
    return sim;
}

struct load {
    uint64_t runtime_ms;
    bool in_ranges;
};

static void submit_load(struct sim *sim, uint32_t owner, struct load load, uint64_t jobs,
                        uint64_t span_ms)
{
    for (uint64_t i = 0; i < jobs; i++) {
        struct user *user = prepare(sim, owner, SLOTS * span_ms / load.runtime_ms, load.runtime_ms);
        user->spec.function = load.in_ranges;
        user->range_size = load.in_ranges ? RANGE_MAX_TASKS : 0;
        for (uint64_t k = 0; load.in_ranges && k < user->sim_task_count; k++)
            user->sim_tasks[k].runtime_ms = load.runtime_ms;
        submit(user, jobs > 1 ? 9 : 0);
    }
}

/* ann has three jobs of a high priority, and bob one. */
static void expect_halves(struct load ann, struct load bob, uint64_t span_ms)
{
    struct sim *sim = new_pool();
    submit_load(sim, ANN, ann, 3, span_ms);
    submit_load(sim, BOB, bob, 1, span_ms);
    assert_in_range(measure_bob(sim, span_ms), 43, 57);
    assert_int_equal(sim->ranges > 0, ann.in_ranges || bob.in_ranges);
    sim_free(sim);
}

static void long_tasks_share_evenly_whatever_the_jobs_and_priorities(void **state)
{
    (void)state;
    const struct load minute = {MINUTE_MS, false}, seconds = {UINT64_C(5) * SECOND_MS, false};
    expect_halves(minute, minute, HOUR_MS / 2);
    expect_halves(minute, seconds, HOUR_MS / 4);
    expect_halves(seconds, minute, HOUR_MS / 4);
}

static void so_do_queued_tasks_and_ranges(void **state)
{
    (void)state;
    const struct load loads[] = {{100, false}, {8, false}, {1, true}};
    for (size_t i = 0; i < COUNT_OF(loads); i++)
        for (size_t k = 0; k < COUNT_OF(loads); k++)
            expect_halves(loads[i], loads[k], SECOND_MS);
}

/* Some of ann's jobs then never hold a slot, and so keep her others from queueing. */
static void so_they_do_with_more_jobs_than_slots(void **state)
{
    (void)state;
    for (uint32_t slots = 1; slots <= 3; slots++) {
        struct sim *sim = pool_new();
        pool_join(sim, slots);
        for (int i = 0; i < 5; i++)
            submit(prepare(sim, ANN, 1500, 8), 9);
        submit(prepare(sim, BOB, 1500, 8), 0);
        pool_skip(sim, UINT64_C(5) * SECOND_MS);
        const uint64_t ann_ms = count_worked_ms(sim, ANN, 0), bob_ms = count_worked_ms(sim, BOB, 0);
        assert_in_range(100 * bob_ms / MAX(ann_ms + bob_ms, 1), 43, 57);
        sim_free(sim);
    }
}

static void a_task_counts_for_the_cores_that_it_reserves(void **state)
{
    (void)state;
    struct sim *sim = new_pool();
    struct user *wide = prepare(sim, ANN, 200, MINUTE_MS);
    wide->cpus.amount = UINT64_C(2) * AMOUNT_PER_CPU;
    submit(wide, 0);
    submit(prepare(sim, BOB, 400, MINUTE_MS), 0);
    assert_in_range(measure_bob(sim, HOUR_MS / 2), 43, 57);
    sim_free(sim);
}

static void slots_that_come_free_together_are_divided(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    submit(prepare(sim, ANN, SLOTS, HOUR_MS), 5);
    submit(prepare(sim, BOB, SLOTS, HOUR_MS), 0);
    pool_skip(sim, SECOND_MS);
    pool_join(sim, SLOTS);
    assert_int_equal(measure_bob(sim, MINUTE_MS), 50);
    sim_free(sim);
}

static void restart_hub(struct sim *sim, uint64_t down_ms)
{
    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    pool_skip(sim, down_ms);
    computer_boot(sim->hub);
    pool_skip(sim, UINT64_C(30) * SECOND_MS);
}

/* ann has had the pool for ten minutes. Then, after a rest, both want it for two. */
static uint64_t measure_newcomer(uint64_t rest_ms, bool restarts)
{
    struct sim *sim = new_pool();
    submit(prepare(sim, ANN, (uint64_t)SLOTS * 10, MINUTE_MS), 0);
    pool_skip(sim, HOUR_MS / 4);
    if (restarts)
        restart_hub(sim, rest_ms);
    else
        pool_skip(sim, rest_ms);
    submit(prepare(sim, ANN, 200, UINT64_C(5) * SECOND_MS), 0);
    submit(prepare(sim, BOB, 200, UINT64_C(5) * SECOND_MS), 0);
    const uint64_t percent = measure_bob(sim, UINT64_C(2) * MINUTE_MS);
    sim_free(sim);
    return percent;
}

static void recent_use_counts_and_fades_also_across_a_restart(void **state)
{
    (void)state;
    for (int restarts = 0; restarts < 2; restarts++) {
        assert_in_range(measure_newcomer(SECOND_MS, restarts), 80, 99);
        assert_in_range(measure_newcomer(UINT64_C(12) * SHARE_HALF_LIFE_MS, restarts), 46, 54);
    }
}

static void an_admins_priority_outranks_shares_and_a_users_does_not(void **state)
{
    (void)state;
    for (int32_t priority = -1; priority <= 1; priority++) {
        struct sim *sim = new_pool();
        struct user *admin = prepare(sim, BOB, 200, UINT64_C(5) * SECOND_MS);
        user_set_owner(admin, BOB, true);
        submit(admin, priority);
        submit(prepare(sim, ANN, 200, UINT64_C(5) * SECOND_MS), 100);
        pool_skip(sim, UINT64_C(10) * SECOND_MS);
        const uint64_t percent = measure_bob(sim, MINUTE_MS);
        assert_in_range(percent, priority ? 50 + 50 * priority : 40,
                        priority ? 50 + 50 * priority : 60);
        sim_free(sim);
    }
}

static void a_stream_of_gangs_gets_no_more_than_its_share(void **state)
{
    (void)state;
    struct sim *sim = new_pool();
    for (int i = 0; i < 60; i++) {
        struct user *gang = user_add(sim, 2, MINUTE_MS);
        user_set_owner(gang, ANN, false);
        gang->spec.together = gang->spec.as_one = gang->spec.needs_total = true;
        submit(gang, 9);
    }
    submit(prepare(sim, BOB, 400, MINUTE_MS / 2), 0);
    assert_in_range(measure_bob(sim, HOUR_MS / 4), 40, 60);
    sim_free(sim);
}

static void a_reservation_keeps_no_worker_for_its_owners_other_jobs(void **state)
{
    (void)state;
    struct sim *sim = new_pool();
    submit(prepare(sim, ANN, SLOTS, MINUTE_MS), 0);
    pool_skip(sim, SECOND_MS);
    for (uint64_t cpus = 3; cpus <= 4; cpus++) {
        struct user *wide = prepare(sim, ANN, 1, MINUTE_MS);
        wide->cpus.amount = cpus * AMOUNT_PER_CPU;
        submit(wide, 0);
    }
    pool_skip(sim, MINUTE_MS * 5 / 8);
    submit(prepare(sim, ANN, 400, MINUTE_MS), 9);
    submit(prepare(sim, BOB, 400, MINUTE_MS), 0);
    assert_in_range(measure_bob(sim, HOUR_MS / 2), 43, 57);
    sim_free(sim);
}

static void expect_reason(const struct user *user, const char *expected)
{
    struct words reasons = {0};
    inspect_why(user->computer.sim->hub->core, user->job, &reasons);
    assert_true(reasons.count > 0);
    assert_string_equal(reasons.items[0], expected);
    words_free(&reasons);
}

static void why_names_the_owner_who_goes_first(void **state)
{
    (void)state;
    struct sim *sim = new_pool();
    const struct user *ann = submit(prepare(sim, ANN, 100, HOUR_MS), 9);
    pool_skip(sim, MINUTE_MS);
    submit(prepare(sim, BOB, 100, HOUR_MS), 0);
    pool_skip(sim, SECOND_MS);
    expect_reason(ann, "bob is further below a fair share than ann, and goes first: of recent use "
                       "they have had 0% and 100%, and of the slots they hold 0 and 8");
    struct user *admin = prepare(sim, CY, 100, HOUR_MS);
    user_set_owner(admin, CY, true);
    submit(admin, 1);
    pool_skip(sim, SECOND_MS);
    expect_reason(ann, "job 3 goes first, since an admin's priority outranks fair shares, and that "
                       "job's is 1");
    sim_free(sim);
}

static Wire__Usage read_usage(const struct sim *sim, char *owner)
{
    Wire__Usage usage = WIRE__USAGE__INIT;
    usage.owner = owner;
    usage_table_sum(&sim->sim_ledger_writer.ledger->sql, 0, &usage);
    return usage;
}

static void the_ledger_has_the_time_of_tasks_that_still_run_and_counts_none_twice(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *worker = computer_add(sim, 2);
    worker->gpus = 3;
    computer_boot(worker);
    struct user *user = user_add(sim, 1, UINT64_C(10) * MINUTE_MS);
    user_set_owner(user, ANN, false);
    user->gpus.amount = 3;
    submit(user, 0);
    pool_skip(sim, UINT64_C(5) * MINUTE_MS);
    assert_in_range(read_usage(sim, "ann").slot_us / 1000000, 289, 300);
    restart_hub(sim, SECOND_MS);
    pool_skip(sim, HOUR_MS);
    const Wire__Usage usage = read_usage(sim, "ann");
    assert_in_range(usage.slot_us / 1000000, 585, 600);
    assert_int_equal(usage.gpu_us, 3 * usage.slot_us);
    assert_int_equal(read_usage(sim, "bob").slot_us, 0);
    pool_end(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_tasks_share_evenly_whatever_the_jobs_and_priorities),
        cmocka_unit_test(so_do_queued_tasks_and_ranges),
        cmocka_unit_test(so_they_do_with_more_jobs_than_slots),
        cmocka_unit_test(a_task_counts_for_the_cores_that_it_reserves),
        cmocka_unit_test(slots_that_come_free_together_are_divided),
        cmocka_unit_test(recent_use_counts_and_fades_also_across_a_restart),
        cmocka_unit_test(an_admins_priority_outranks_shares_and_a_users_does_not),
        cmocka_unit_test(a_stream_of_gangs_gets_no_more_than_its_share),
        cmocka_unit_test(a_reservation_keeps_no_worker_for_its_owners_other_jobs),
        cmocka_unit_test(why_names_the_owner_who_goes_first),
        cmocka_unit_test(the_ledger_has_the_time_of_tasks_that_still_run_and_counts_none_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
