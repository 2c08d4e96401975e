/* Jobs whose tasks start together. */
#include "unit.h"

#include "transcript.h"

static void submit_gang(struct sim *sim, uint32_t size)
{
    struct user *user = user_add(sim, size, 1000);
    user->spec.together = size;
    user_submit(user);
}

static void a_gang_gathers_slots_and_starts_at_once(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 3);
    struct user *user = user_add(sim, 4, 2000);
    user->chores[0].runtime_ms = 500;
    user_submit(user);
    pool_skip(sim, 100);
    submit_gang(sim, 9); /* too large, so it keeps no slot */
    submit_gang(sim, 2);
    submit_gang(sim, 3);
    pool_skip(sim, 100);
    expect_story(sim, 5000,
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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_gang_gathers_slots_and_starts_at_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
