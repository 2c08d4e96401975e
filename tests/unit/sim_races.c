/* Races that only one seed in many thousands meets. */
#include "unit.h"

#include "protocol/job_sender.h"
#include "sim/cluster/run.h"
#include "sim/cluster/user_tasks.h"
#include "transcript.h"
#include "wire/proto.h"

static void a_result_that_is_settled_before_the_welcome_is_kept(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct computer *worker = pool_join(sim, 1);
    user_submit(user_add(sim, 1, SECOND_MS));
    pool_skip(sim, SECOND_MS / 2);
    sim_link_sever(deque_at(&worker->ends, 0), 0, 0);
    sim_link_partition(worker, 2 * (uint64_t)SECOND_MS);
    pool_skip(sim, SECOND_MS);
    const struct run *run = deque_at(&sim->runs, 0);
    assert_int_equal(computer_count_kept(worker), 1);

    Wire__Settled settled = WIRE__SETTLED__INIT;
    settled.leases = (uint64_t[]){run->lease};
    settled.n_leases = 1;
    Wire__Message *message = MESSAGE(SETTLED, settled, &settled);
    message->from = COORDINATOR_NODE;
    message->to = worker->node;
    computer_step(worker, &(struct event){EVENT_MESSAGE, .message = message});
    assert_int_equal(computer_count_kept(worker), 1);
    pool_end(sim);
}

static void a_refusal_after_the_end_of_the_job_does_not_fail_its_sender(void **state)
{
    (void)state;
    struct job_sender job_sender = {.job = 1};
    struct error error;
    Wire__Stored ended = WIRE__STORED__INIT, refused = WIRE__STORED__INIT;
    ended.ended = true;
    refused.refusal = "the tasks do not follow those that the job has";
    assert_false(job_sender_receive(&job_sender, MESSAGE(STORED, stored, &refused), &error));
    assert_true(job_sender_receive(&job_sender, MESSAGE(STORED, stored, &ended), &error));
    assert_true(job_sender_receive(&job_sender, MESSAGE(STORED, stored, &refused), &error));
    job_sender_free(&job_sender);
}

static void a_seal_that_follows_a_lost_offer_is_refused(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct user *user = user_add(sim, 2, 1);
    user_submit(user);
    while (!user->job)
        pool_skip(sim, 1);
    Wire__Offer seal = WIRE__OFFER__INIT;
    seal.job = user->job;
    seal.seal = true;
    seal.last_task = 2;
    Wire__Message *message = MESSAGE(OFFER, offer, &seal);
    message->from = 77;
    message->to = COORDINATOR_NODE;
    computer_step(sim->hub, &(struct event){EVENT_MESSAGE, .message = message});
    pool_join(sim, 1);
    pool_skip(sim, HOUR_MS);
    assert_int_equal(user->record.counts[LEDGER_DONE], 2);
    pool_end(sim);
}

/* A full disk holds up one commit in eight, as the seed has it. */
static void a_cancel_reaches_a_worker_while_the_ledger_cannot_load(void **state)
{
    (void)state;
    for (uint64_t draws = 0; draws < 40; draws++) {
        struct sim *sim = pool_new();
        struct computer *worker = pool_join(sim, 1);
        struct user *user = user_add(sim, 1, HOUR_MS);
        user_submit(user);
        pool_skip(sim, SECOND_MS);
        sim_link_partition(worker, 2 * (uint64_t)SECOND_MS);
        user_steer(user, WIRE__STEER__ACTION__CANCEL, NULL);
        pool_skip(sim, SECOND_MS);
        computer_stop(sim->hub, COMPUTER_IS_KILLED);
        for (uint64_t i = 0; i < draws; i++)
            (void)rng_one_in(&sim->rng, 2);
        computer_fill_disk(sim->hub, 60 * (uint64_t)SECOND_MS);
        computer_boot(sim->hub);
        pool_skip(sim, 20 * (uint64_t)SECOND_MS);
        assert_int_equal(worker->running.count, 0);
        pool_end(sim);
    }
}

static void a_worker_that_was_given_up_drops_the_ranges_behind_its_slow_call(void **state)
{
    (void)state;
    enum { TASKS = 150, SLOW = 100 };
    struct sim *sim = pool_new();
    struct computer *worker = pool_join(sim, 1);
    struct user *user = user_add(sim, TASKS, 0);
    user->spec.function = true;
    user->range_size = TASKS;
    user->sim_tasks[SLOW].runtime_ms = HOUR_MS / 4;
    user_submit(user);
    pool_skip(sim, SECOND_MS);
    sim_link_partition(worker, 60 * (uint64_t)SECOND_MS);
    const struct computer *other = pool_join(sim, 2);
    pool_skip(sim, HOUR_MS);
    for (size_t i = SLOW; i < TASKS; i++)
        assert_ptr_equal(user->sim_tasks[i].last_run->computer, other);
    pool_end(sim);
}

static void a_group_that_kills_its_worker_spares_its_neighbour(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 2);
    struct user *sound = user_add(sim, 1, 60000), *group = user_add(sim, 1, 100);
    sound->spec.priority = 1;
    group->spec.together = group->spec.as_one = group->spec.needs_total = true;
    group->sim_tasks[0].behaviour = SIM_TASK_KILLS_WORKER;
    user_submit(sound);
    user_submit(group);
    pool_skip(sim, HOUR_MS);
    assert_int_equal(sound->record.counts[LEDGER_DONE], 1);
    pool_end(sim);
}

/* Or the restarted hub would void the second attempt, whose number it does not know. */
static void a_retry_is_not_lent_before_the_failure_is_durable(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    pool_join(sim, 1);
    struct user *user = user_add(sim, 1, SECOND_MS);
    user->spec.tries = 2;
    user->sim_tasks[0].behaviour = SIM_TASK_FAILS_ONCE;
    user_submit(user);
    pool_skip(sim, SECOND_MS / 2);
    sim->sim_ledger_writer.trap = SIM_LEDGER_WRITER_BEFORE_COMMIT;
    while (sim->runs.count < 2)
        pool_skip(sim, 1);
    assert_int_equal(user->sim_tasks[0].recorded_failures, 1);
    pool_end(sim);
}

static void a_seal_that_follows_a_refused_offer_is_refused(void **state)
{
    (void)state;
    struct sim *sim = pool_new();
    struct user *user = user_add(sim, 2, 1);
    user_submit(user);
    while (!user->job)
        pool_skip(sim, 1);
    Wire__Offer *offer = user_tasks_offer(user, 0, 1);
    offer->job = user->job;
    Wire__Message *message = MESSAGE(OFFER, offer, offer);
    message->from = 77;
    message->to = COORDINATOR_NODE;
    computer_step(sim->hub, &(struct event){EVENT_DISK, .disk_trouble = "no space"});
    computer_step(sim->hub, &(struct event){EVENT_MESSAGE, .message = message});
    computer_step(sim->hub, &(struct event){.kind = EVENT_DISK});
    Wire__Offer seal = WIRE__OFFER__INIT;
    seal.job = user->job;
    seal.seal = true;
    message->offer = &seal;
    computer_step(sim->hub, &(struct event){EVENT_MESSAGE, .message = message});
    proto_free(offer);
    pool_join(sim, 1);
    pool_skip(sim, HOUR_MS);
    assert_int_equal(user->record.counts[LEDGER_DONE], 2);
    pool_end(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_result_that_is_settled_before_the_welcome_is_kept),
        cmocka_unit_test(a_refusal_after_the_end_of_the_job_does_not_fail_its_sender),
        cmocka_unit_test(a_seal_that_follows_a_lost_offer_is_refused),
        cmocka_unit_test(a_cancel_reaches_a_worker_while_the_ledger_cannot_load),
        cmocka_unit_test(a_worker_that_was_given_up_drops_the_ranges_behind_its_slow_call),
        cmocka_unit_test(a_group_that_kills_its_worker_spares_its_neighbour),
        cmocka_unit_test(a_retry_is_not_lent_before_the_failure_is_durable),
        cmocka_unit_test(a_seal_that_follows_a_refused_offer_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
