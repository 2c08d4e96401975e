/* In what order tasks of different widths and priorities start, and what `why` says meanwhile. */
#include "unit.h"

#include "core/inspect.h"
#include "sim/cluster/run.h"
#include "transcript.h"
#include "wire/amount.h"

enum { CORES = 4, GIGABYTES = 16, LONG_MS = 60 * SECOND_MS, SETTLE_MS = 100 };

static struct computer *join(struct sim *sim, uint32_t slots)
{
    struct computer *worker = computer_add(sim, slots);
    worker->cpus = (uint64_t)CORES * AMOUNT_PER_CPU;
    worker->memory = GIGABYTES;
    computer_boot(worker);
    return worker;
}

struct terms {
    int32_t priority;
    uint64_t cpus;
    uint64_t gigabytes;
};

static struct user *submit(struct user *user, struct terms terms)
{
    struct sim *sim = user->computer.sim;
    user->spec.priority = terms.priority;
    user->cpus.amount = terms.cpus * AMOUNT_PER_CPU;
    user->memory.amount = terms.gigabytes;
    user_submit(user);
    pool_skip(sim, SETTLE_MS);
    return user;
}

/* Its tasks end one at a time, so that no worker falls empty by itself. */
static struct user *submit_stream(struct sim *sim, uint64_t count, uint64_t runtime_ms,
                                  struct terms terms)
{
    struct user *user = user_add(sim, count, runtime_ms);
    for (uint64_t i = 0; i < CORES; i++)
        user->sim_tasks[i].runtime_ms = runtime_ms * (i + 1) / CORES;
    return submit(user, terms);
}

static size_t count_running(const struct user *user)
{
    size_t count = 0;
    for (uint64_t i = 0; i < user->sim_task_count; i++)
        count += user->sim_tasks[i].last_run && user->sim_tasks[i].last_run->state == RUN_RUNNING;
    return count;
}

static void expect_why(const struct user *user, const char *expected)
{
    struct words reasons = {0};
    inspect_why(user->computer.sim->hub->core, user->job, &reasons);
    struct buffer text = {0};
    for (size_t i = 0; i < reasons.count; i++)
        buffer_format(&text, "%s\n", reasons.items[i]);
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
    words_free(&reasons);
}

static void expect_wide_start(uint32_t slots, uint64_t count, uint64_t runtime_ms,
                              struct terms narrow, int32_t priority, uint64_t within_ms)
{
    struct sim *sim = pool_new();
    join(sim, slots);
    const struct user *stream = submit_stream(sim, count, runtime_ms, narrow);
    const struct user *wide = submit(user_add(sim, 1, LONG_MS), (struct terms){priority, CORES, 0});
    pool_skip(sim, within_ms);
    assert_int_equal(count_running(wide), 1);
    assert_int_equal(count_running(stream), 0);
    assert_null(stream->sim_tasks[count - 1].last_run);
    pool_end(sim);
}

static void a_wide_task_starts_once_the_running_tasks_have_ended(void **state)
{
    (void)state;
    for (int32_t priority = 0; priority <= 100; priority += 100)
        for (uint64_t cpus = 0; cpus <= 1; cpus++)
            expect_wide_start(CORES, 100, 4000, (struct terms){.cpus = cpus}, priority, 4000);
}

static void short_tasks_that_are_lent_ahead_do_not_starve_it(void **state)
{
    (void)state;
    for (int32_t priority = 0; priority <= 100; priority += 100)
        for (uint64_t cpus = 0; cpus <= 1; cpus++)
            expect_wide_start(CORES, 2000, 4, (struct terms){.cpus = cpus}, priority, 300);
}

static void a_task_that_reserves_every_core_has_spare_slots_to_itself(void **state)
{
    (void)state;
    expect_wide_start(4 * CORES, 100, 4000, (struct terms){0}, 0, UINT64_C(2) * 4000);
}

static void a_wide_task_waits_for_a_stream_of_a_higher_priority(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    join(sim, CORES);
    const struct user *stream = submit_stream(sim, 100, 4000, (struct terms){5, 1, 0});
    const struct user *wide = submit(user_add(sim, 1, LONG_MS), (struct terms){.cpus = CORES});
    pool_skip(sim, UINT64_C(20) * SECOND_MS);
    assert_int_equal(count_running(stream), CORES);
    expect_why(wide, "job 1 goes first, since its priority is 5 and this job's is 0\n"
                     "the 1 slot that it can use is busy, partly with other jobs\n");
    pool_end(sim);
}

/* One task holds 10 of the 16 GB, and one that needs 12 has reserved the worker. */
static struct user *reserve_for_memory(struct sim *sim)
{
    submit(user_add(sim, 1, LONG_MS), (struct terms){.gigabytes = 10});
    return submit(user_add(sim, 1, LONG_MS), (struct terms){.gigabytes = 12});
}

static void tasks_fill_in_only_where_they_cannot_delay_it(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    join(sim, CORES);
    const struct user *wide = reserve_for_memory(sim);
    const struct user *delaying = submit(user_add(sim, 1, LONG_MS), (struct terms){.gigabytes = 5});
    const struct user *harmless =
        submit(user_add(sim, 9, UINT64_C(2) * LONG_MS), (struct terms){0});
    assert_int_equal(count_running(delaying), 0);
    assert_int_equal(count_running(harmless), CORES - 2);
    expect_why(wide, "w1 is reserved for it, until enough of the tasks there have ended\n");
    expect_why(delaying,
               "w1 is reserved for job 2, whose next task needs more than is free there\n");
    pool_skip(sim, LONG_MS);
    assert_int_equal(count_running(wide), 1);
    pool_end(sim);
}

static void a_higher_priority_passes_a_reservation_that_its_class_has_met(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    join(sim, CORES);
    reserve_for_memory(sim);
    const struct user *equal = submit(user_add(sim, 1, LONG_MS), (struct terms){0, 0, 5});
    const struct user *higher = submit(user_add(sim, 1, LONG_MS), (struct terms){1, 0, 5});
    assert_int_equal(count_running(equal), 0);
    assert_int_equal(count_running(higher), 1);
    pool_end(sim);
}

static void a_reservation_ends_when_its_job_is_cancelled_or_paused(void **state)
{
    (void)state;
    const Wire__Steer__Action actions[] = {WIRE__STEER__ACTION__CANCEL, WIRE__STEER__ACTION__PAUSE};
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        struct sim *sim = pool_new();
        join(sim, CORES);
        struct user *wide = reserve_for_memory(sim);
        const struct user *small = submit(user_add(sim, 1, LONG_MS), (struct terms){0, 0, 5});
        assert_int_equal(count_running(small), 0);
        user_steer(wide, actions[i], NULL);
        pool_skip(sim, SETTLE_MS);
        assert_int_equal(count_running(small), 1);
        user_steer(wide, WIRE__STEER__ACTION__CANCEL, NULL);
        pool_end(sim);
    }
}

static void a_reservation_moves_when_its_worker_leaves_or_drains(void **state)
{
    (void)state;
    for (int leaves = 0; leaves <= 1; leaves++) {
        struct sim *sim = pool_new();
        struct computer *first = join(sim, CORES);
        submit(user_add(sim, 1, LONG_MS), (struct terms){0});
        const struct computer *second = join(sim, CORES);
        pool_skip(sim, SETTLE_MS);
        const struct user *stream = submit_stream(sim, 200, 4000, (struct terms){0});
        struct user *wide =
            submit(user_add(sim, 1, UINT64_C(2) * LONG_MS), (struct terms){.cpus = CORES});
        pool_skip(sim, 4000);
        expect_why(wide, "w1 is reserved for it, until enough of the tasks there have ended\n");
        if (leaves)
            computer_stop(first, COMPUTER_QUITS);
        else
            user_steer(wide, WIRE__STEER__ACTION__DRAIN_NODE, first);
        /* The long task of a worker that leaves runs again first. */
        pool_skip(sim, (leaves ? LONG_MS : 0) + UINT64_C(2) * 4000);
        assert_null(stream->sim_tasks[199].last_run);
        assert_int_equal(count_running(wide), 1);
        assert_ptr_equal(wide->sim_tasks[0].last_run->computer, second);
        pool_end(sim);
    }
}

static void the_first_of_many_sizes_that_fits_gets_a_freed_slot(void **state)
{
    (void)state;
    enum { JOBS = 40 };
    struct sim *sim = pool_new();
    join(sim, 1);
    submit(user_add(sim, 1, LONG_MS), (struct terms){0});
    const struct user *by_priority[JOBS];
    for (int32_t i = 0; i < JOBS; i++) {
        const int32_t priority = i * 7 % JOBS;
        by_priority[priority] = submit(user_add(sim, 1, SECOND_MS),
                                       (struct terms){priority, (uint64_t)i % 3, (uint64_t)i % 23});
    }
    pool_skip(sim, UINT64_C(2) * LONG_MS);
    uint64_t last_ms = 0;
    for (int32_t priority = JOBS - 1; priority >= 0; priority--) {
        const struct run *run = by_priority[priority]->sim_tasks[0].last_run;
        assert_int_equal(run != NULL, by_priority[priority]->memory.amount <= GIGABYTES);
        assert_true(!run || run->start_ms > last_ms);
        last_ms = run ? run->start_ms : last_ms;
    }
    pool_end(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wide_task_starts_once_the_running_tasks_have_ended),
        cmocka_unit_test(short_tasks_that_are_lent_ahead_do_not_starve_it),
        cmocka_unit_test(a_task_that_reserves_every_core_has_spare_slots_to_itself),
        cmocka_unit_test(a_wide_task_waits_for_a_stream_of_a_higher_priority),
        cmocka_unit_test(tasks_fill_in_only_where_they_cannot_delay_it),
        cmocka_unit_test(a_higher_priority_passes_a_reservation_that_its_class_has_met),
        cmocka_unit_test(a_reservation_ends_when_its_job_is_cancelled_or_paused),
        cmocka_unit_test(a_reservation_moves_when_its_worker_leaves_or_drains),
        cmocka_unit_test(the_first_of_many_sizes_that_fits_gets_a_freed_slot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
