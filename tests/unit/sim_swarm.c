/* Whom workers fetch a large file from, on virtual time. */
#include "unit.h"

#include "transcript.h"

enum { FILE_NUMBER = 1, PARTS = 400 };

static struct computer *worker_at(const struct sim *sim, size_t number)
{
    return deque_at(&sim->nodes, number);
}

/* The first workers are relays, and the others are shared out among those. */
static struct sim *pool_of(size_t workers, size_t relays)
{
    struct sim *sim = pool_new();
    sim->large = sim->has_swarm = true;
    for (size_t i = 1; i <= workers; i++) {
        struct computer *worker = computer_add(sim, 1);
        if (relays && i > relays)
            sim_link_plan(worker, worker_at(sim, 1 + i % relays));
        computer_boot(worker);
    }
    pool_skip(sim, SECOND_MS);
    return sim;
}

static void want(struct sim *sim, size_t first, size_t last)
{
    for (size_t i = first; i <= last; i++)
        sim_swarm_want(worker_at(sim, i), FILE_NUMBER, PARTS, 0);
}

/* Returns how long they took. */
static uint64_t await(struct sim *sim, size_t first, size_t last)
{
    const uint64_t start_ms = sim->now_ms;
    for (size_t i = first; i <= last; i++) {
        while (!sim_swarm_has(worker_at(sim, i), FILE_NUMBER) && sim->now_ms < start_ms + HOUR_MS)
            pool_skip(sim, 10);
        assert_true(sim_swarm_has(worker_at(sim, i), FILE_NUMBER));
        assert_int_equal(worker_at(sim, i)->swarm.stalls, 0);
    }
    return sim->now_ms - start_ms;
}

static uint64_t fetch(struct sim *sim, size_t first, size_t last)
{
    want(sim, first, last);
    return await(sim, first, last);
}

static uint64_t sent_by(const struct sim *sim, size_t number)
{
    return worker_at(sim, number)->swarm.parts_sent;
}

/* Three have the file, and each sends a part in 10 ms. The fourth worker lacks it. */
static struct sim *pool_with_holders(void)
{
    struct sim *sim = pool_of(4, 0);
    fetch(sim, 1, 3);
    pool_skip(sim, SECOND_MS);
    for (size_t i = 0; i <= 3; i++) {
        worker_at(sim, i)->swarm.parts_sent = 0;
        worker_at(sim, i)->swarm.part_ms = 9;
    }
    return sim;
}

static void a_crowd_takes_one_copy_from_the_hub_and_swamps_nobody(void **state)
{
    (void)state;
    struct sim *sim = pool_of(20, 0);
    fetch(sim, 1, 20);
    assert_int_equal(sent_by(sim, 0), PARTS);
    for (size_t i = 1; i <= 20; i++)
        assert_in_range(sent_by(sim, i), 0, 2 * PARTS);
    pool_end(sim);
}

static void the_crowd_closes_up_when_its_first_dies(void **state)
{
    (void)state;
    struct sim *sim = pool_of(20, 0);
    sim->hub->swarm.part_ms = 10;
    want(sim, 1, 1);
    pool_skip(sim, 100);
    want(sim, 2, 20);
    while (sent_by(sim, 0) < PARTS / 4)
        pool_skip(sim, 10);
    computer_stop(worker_at(sim, 1), COMPUTER_IS_KILLED);
    await(sim, 2, 20);
    assert_in_range(sent_by(sim, 0), PARTS, PARTS + 32);
    pool_end(sim);
}

static void three_holders_take_a_third_of_the_time(void **state)
{
    (void)state;
    struct sim *sim = pool_with_holders();
    assert_in_range(fetch(sim, 4, 4), PARTS * 10 / 3, PARTS * 11 / 3);
    for (size_t i = 1; i <= 3; i++)
        assert_in_range(sent_by(sim, i), PARTS / 4, PARTS / 2);
    pool_end(sim);
}

static void a_slow_holder_is_asked_for_little(void **state)
{
    (void)state;
    struct sim *sim = pool_with_holders();
    worker_at(sim, 2)->swarm.part_ms = 300;
    assert_in_range(fetch(sim, 4, 4), 0, PARTS * 15); /* an equal share would take 100 each */
    assert_in_range(sent_by(sim, 2), 1, PARTS / 20);
    pool_end(sim);
}

static void the_others_go_on_when_a_holder_dies_or_sends_wrong_parts(void **state)
{
    (void)state;
    struct sim *sim = pool_with_holders();
    want(sim, 4, 4);
    pool_skip(sim, 300);
    computer_stop(worker_at(sim, 1), COMPUTER_IS_KILLED);
    worker_at(sim, 2)->transfers_mend_ms = sim->now_ms + HOUR_MS;
    await(sim, 4, 4);
    assert_int_equal(sent_by(sim, 0), 0);
    assert_in_range(sent_by(sim, 1) + sent_by(sim, 2) + sent_by(sim, 3), PARTS, PARTS + 64);
    pool_end(sim);
}

static void a_firewall_costs_one_file_half_a_second_and_the_next_nothing(void **state)
{
    (void)state;
    struct sim *sim = pool_with_holders();
    sim->hub->swarm.part_ms = 0;
    for (size_t i = 1; i <= 3; i++) {
        worker_at(sim, i)->swarm.is_firewalled = true;
        sim_swarm_want(worker_at(sim, i), FILE_NUMBER + 1, 20, 0);
    }
    assert_in_range(fetch(sim, 4, 4), PARTS + 500, PARTS + 550);
    sim_swarm_want(worker_at(sim, 4), FILE_NUMBER + 1, 20, 0);
    pool_skip(sim, 30);
    assert_true(sim_swarm_has(worker_at(sim, 4), FILE_NUMBER + 1));
    pool_end(sim);
}

static void each_relay_sends_one_copy_to_those_behind_it(void **state)
{
    (void)state;
    struct sim *sim = pool_of(14, 2);
    fetch(sim, 3, 14);
    assert_int_equal(sent_by(sim, 0), PARTS);
    assert_int_equal(sent_by(sim, 1) + sent_by(sim, 2), 3 * PARTS);
    pool_end(sim);
}

static void the_maker_of_a_file_is_asked_before_the_hub(void **state)
{
    (void)state;
    struct sim *sim = pool_of(2, 0);
    struct computer *maker = worker_at(sim, 1);
    sim_swarm_want(maker, FILE_NUMBER, 2, 0);
    await(sim, 1, 1);
    sim_swarm_want(worker_at(sim, 2), FILE_NUMBER, 2, maker->node);
    await(sim, 2, 2);
    assert_int_equal(sent_by(sim, 1), 2);
    sim_swarm_want(worker_at(sim, 2), FILE_NUMBER + 1, 2, maker->node);
    pool_skip(sim, 100);
    assert_int_equal(sent_by(sim, 0), 4);
    pool_end(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crowd_takes_one_copy_from_the_hub_and_swamps_nobody),
        cmocka_unit_test(the_crowd_closes_up_when_its_first_dies),
        cmocka_unit_test(three_holders_take_a_third_of_the_time),
        cmocka_unit_test(a_slow_holder_is_asked_for_little),
        cmocka_unit_test(the_others_go_on_when_a_holder_dies_or_sends_wrong_parts),
        cmocka_unit_test(a_firewall_costs_one_file_half_a_second_and_the_next_nothing),
        cmocka_unit_test(each_relay_sends_one_copy_to_those_behind_it),
        cmocka_unit_test(the_maker_of_a_file_is_asked_before_the_hub),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
