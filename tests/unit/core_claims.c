/* What a restarted coordinator makes of the loans that its workers claim. */
#include "unit.h"

#include "core/core.h"
#include "core/theft.h"
#include "wire/digest.h"
#include "wire/proto.h"

enum { VICTIM = 2, THIEF = 3, CLIENT = 100, JOB = 1, OLD_LEASE = 7, LEASE = 9 };

struct bench {
    struct core *core;
    Wire__Job spec;
    Wire__Syntax syntax;
    Wire__Task task;
    uint64_t writes;
    uint64_t accepted_lease;
    size_t settlements;
    size_t recalls;
};

static void on_effect(void *context, const struct effect *effect)
{
    struct bench *bench = context;
    if (effect->kind == EFFECT_SEND) {
        bench->settlements += effect->send.message->body_case == WIRE__MESSAGE__BODY_SETTLED;
        bench->recalls += effect->send.message->body_case == WIRE__MESSAGE__BODY_RECALL;
    }
    if (effect->kind != EFFECT_WRITE)
        return;
    bench->writes++;
    if (effect->write.change->body_case == WIRE__WRITE__BODY_RESULT &&
        !effect->write.change->result->superseded)
        bench->accepted_lease = effect->write.change->result->result->lease;
}

static void receive(struct bench *bench, uint64_t from, Wire__Message *message)
{
    message->from = from;
    message->to = COORDINATOR_NODE;
    core_drive(bench->core, &(struct event){EVENT_MESSAGE, .message = message}, on_effect, bench);
}

/* The ledger has the job, and none of its tasks. */
static void restart_as(struct bench *bench, bool paused, bool together)
{
    *bench = (struct bench){.core = core_new(COORDINATOR_NODE),
                            .spec = WIRE__JOB__INIT,
                            .syntax = WIRE__SYNTAX__INIT,
                            .task = WIRE__TASK__INIT};
    bench->spec.syntax = &bench->syntax;
    bench->spec.tries = 1;
    bench->spec.together = bench->spec.as_one = together;
    if (!together)
        bench->spec.balance = VICTIM_RP;
    bench->task.id = bench->task.seq = bench->task.attempt = 1;
    Wire__Mark mark = WIRE__MARK__INIT;
    mark.job = JOB;
    mark.paused = paused;
    Wire__Unfinished job = WIRE__UNFINISHED__INIT;
    job.mark = &mark;
    job.spec = &bench->spec;
    Wire__Start start = WIRE__START__INIT;
    start.id = 1;
    Wire__Recovery recovery = WIRE__RECOVERY__INIT;
    recovery.starts = (Wire__Start *[]){&start};
    recovery.jobs = (Wire__Unfinished *[]){&job};
    recovery.n_starts = recovery.n_jobs = recovery.last_job = 1;
    core_drive(bench->core, &(struct event){EVENT_RECOVERED, .recovery = &recovery}, on_effect,
               bench);
}

/* Paused, so that the task is not simply lent again. */
static void restart(struct bench *bench)
{
    restart_as(bench, true, false);
}

static void offer(struct bench *bench)
{
    Wire__Offer offer = WIRE__OFFER__INIT;
    offer.job = JOB;
    offer.tasks = (Wire__Task *[]){&bench->task};
    offer.n_tasks = 1;
    receive(bench, CLIENT, MESSAGE(OFFER, offer, &offer));
}

static Wire__Claim claim_of(const struct bench *bench, uint64_t lease)
{
    Wire__Claim claim = WIRE__CLAIM__INIT;
    claim.job = JOB;
    claim.task = claim.attempt = 1;
    claim.lease = lease;
    claim.finished = true;
    claim.digest = digest_of_task(digest_of_job(&bench->spec), &bench->task);
    return claim;
}

static void report(struct bench *bench, uint64_t node, Wire__Claim claim)
{
    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.slots = 1;
    hello.claims = (Wire__Claim *[]){&claim};
    hello.n_claims = 1;
    core_drive(bench->core, &(struct event){EVENT_LINK_UP, .link.peer = node}, on_effect, bench);
    receive(bench, node, MESSAGE(HELLO, hello, &hello));
    Wire__Result result = WIRE__RESULT__INIT;
    result.job = JOB;
    result.task = result.attempt = 1;
    result.lease = claim.lease;
    result.kept = true;
    if (!claim.ceded)
        receive(bench, node, MESSAGE(RESULT, result, &result));
}

static void a_result_that_counts_at_the_second_report_is_settled_only_once_durable(void **state)
{
    (void)state;
    struct bench bench;
    restart(&bench);
    report(&bench, THIEF, claim_of(&bench, LEASE));
    assert_int_equal(bench.accepted_lease, 0);
    const uint64_t before = bench.writes;
    offer(&bench);
    report(&bench, THIEF, claim_of(&bench, LEASE));
    assert_int_equal(bench.accepted_lease, LEASE);
    core_drive(bench.core, &(struct event){EVENT_COMMITTED, .writes = before}, on_effect, &bench);
    assert_int_equal(bench.settlements, 0);
    core_drive(bench.core, &(struct event){EVENT_COMMITTED, .writes = bench.writes}, on_effect,
               &bench);
    assert_int_equal(bench.settlements, 1);
    core_free(bench.core);
}

static void a_loan_that_was_ceded_long_ago_gives_way_to_the_one_that_ran(void **state)
{
    (void)state;
    struct bench bench;
    restart(&bench);
    offer(&bench);
    Wire__Claim ceded = claim_of(&bench, OLD_LEASE);
    ceded.ceded = true;
    report(&bench, VICTIM, ceded);
    report(&bench, THIEF, claim_of(&bench, LEASE));
    assert_int_equal(bench.accepted_lease, LEASE);
    core_free(bench.core);
}

static void a_result_for_other_arguments_under_the_same_number_does_not_count(void **state)
{
    (void)state;
    struct bench bench;
    restart(&bench);
    const Wire__Claim claim = claim_of(&bench, LEASE);
    bench.task.args = (ProtobufCBinaryData){1, proto_borrow("x")};
    offer(&bench);
    report(&bench, THIEF, claim);
    assert_int_equal(bench.accepted_lease, 0);
    core_free(bench.core);
}

static void part_of_a_group_does_not_count_while_its_list_is_open(void **state)
{
    (void)state;
    struct bench bench;
    restart_as(&bench, false, true);
    offer(&bench);
    report(&bench, THIEF, claim_of(&bench, LEASE));
    assert_int_equal(bench.accepted_lease, 0);
    core_free(bench.core);
}

static void a_thief_that_returns_to_an_idle_job_is_told_to_stop_asking(void **state)
{
    (void)state;
    struct bench bench;
    restart_as(&bench, false, false);
    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.slots = 1;
    hello.jobs = (uint64_t[]){JOB};
    hello.job_digests = (uint64_t[]){digest_of_job(&bench.spec)};
    hello.n_jobs = hello.n_job_digests = 1;
    core_drive(bench.core, &(struct event){EVENT_LINK_UP, .link.peer = THIEF}, on_effect, &bench);
    receive(&bench, THIEF, MESSAGE(HELLO, hello, &hello));
    assert_int_equal(bench.recalls, 1);
    core_free(bench.core);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_result_that_counts_at_the_second_report_is_settled_only_once_durable),
        cmocka_unit_test(part_of_a_group_does_not_count_while_its_list_is_open),
        cmocka_unit_test(a_thief_that_returns_to_an_idle_job_is_told_to_stop_asking),
        cmocka_unit_test(a_loan_that_was_ceded_long_ago_gives_way_to_the_one_that_ran),
        cmocka_unit_test(a_result_for_other_arguments_under_the_same_number_does_not_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
