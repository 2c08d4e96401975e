/* One core, and what its peers can make it keep. */
#include "unit.h"

#include "core/core.h"
#include "core/overlay/overlay.h"
#include "protocol/search/victim.h"
#include "wire/proto.h"

enum { WORKER = 2, OTHER = 3, CLIENT = 99, JOB = 1 };

struct bench {
    struct core *core;
    size_t voided, claimed, forgotten;
};

static void on_effect(void *context, const struct effect *effect)
{
    struct bench *bench = context;
    bench->forgotten += effect->kind == EFFECT_FORGET;
    if (effect->kind != EFFECT_SEND)
        return;
    if (effect->send.message->body_case == WIRE__MESSAGE__BODY_WELCOME)
        bench->voided = effect->send.message->welcome->n_void_leases;
    if (effect->send.message->body_case == WIRE__MESSAGE__BODY_HELLO)
        bench->claimed = effect->send.message->hello->n_claims;
}

static void hear(struct bench *bench, uint64_t from, Wire__Message *message)
{
    message->from = from;
    core_drive(bench->core, &(struct event){EVENT_MESSAGE, .message = message}, on_effect, bench);
}

static void set_link(struct bench *bench, uint64_t peer, bool up)
{
    core_drive(bench->core,
               &(struct event){up ? EVENT_LINK_UP : EVENT_LINK_DOWN, .link.peer = peer}, on_effect,
               bench);
}

static void join(struct bench *bench, Wire__Claim *claim)
{
    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.name = "w";
    hello.claims = &claim;
    hello.n_claims = claim != NULL;
    set_link(bench, WORKER, true);
    hear(bench, WORKER, MESSAGE(HELLO, hello, &hello));
}

static Wire__Task first_task(void)
{
    Wire__Task task = WIRE__TASK__INIT;
    task.id = task.attempt = 1;
    return task;
}

static void only_a_member_keeps_its_place_when_it_has_gone(void **state)
{
    (void)state;
    struct bench bench = {.core = core_new(COORDINATOR_NODE)};
    const struct map *routes = &core_overlay(bench.core)->routes;
    Wire__Steer dismissal = WIRE__STEER__INIT;
    dismissal.action = WIRE__STEER__ACTION__DISMISS_NODE;
    dismissal.node = "w";

    join(&bench, NULL);
    set_link(&bench, WORKER, false);
    assert_int_equal(routes->count, 1);
    hear(&bench, CLIENT, MESSAGE(STEER, steer, &dismissal));
    assert_int_equal(routes->count, 0);

    join(&bench, NULL);
    hear(&bench, CLIENT, MESSAGE(STEER, steer, &dismissal));
    set_link(&bench, WORKER, false);
    assert_int_equal(routes->count, 0);
    core_free(bench.core);
}

static void a_lease_that_was_never_issued_is_void(void **state)
{
    (void)state;
    struct bench bench = {.core = core_new(COORDINATOR_NODE)};
    Wire__Submit submit = WIRE__SUBMIT__INIT;
    submit.spec = &(Wire__Job)WIRE__JOB__INIT;
    hear(&bench, CLIENT, MESSAGE(SUBMIT, submit, &submit));
    Wire__Task task = first_task();
    Wire__Offer offer = WIRE__OFFER__INIT;
    offer.job = JOB;
    offer.tasks = (Wire__Task *[]){&task};
    offer.n_tasks = 1;
    hear(&bench, CLIENT, MESSAGE(OFFER, offer, &offer));

    Wire__Claim claim = WIRE__CLAIM__INIT;
    claim.job = JOB;
    claim.task = claim.attempt = 1;
    for (; claim.lease < 2; claim.lease++) {
        join(&bench, &claim);
        assert_int_equal(bench.voided, 1);
    }
    core_free(bench.core);
}

/* A worker with one slot, and one task running in it. */
static void start_worker(struct bench *bench)
{
    bench->core = core_new(WORKER);
    Wire__Hello capacity = WIRE__HELLO__INIT;
    capacity.slots = 1;
    core_drive(bench->core, &(struct event){EVENT_CAPACITY, .capacity = &capacity}, on_effect,
               bench);
    Wire__Job spec = WIRE__JOB__INIT;
    spec.balance = VICTIM_ARR;
    Wire__Task task = first_task();
    Wire__Loan loan = WIRE__LOAN__INIT;
    loan.job = JOB;
    loan.spec = &spec;
    loan.tasks = (Wire__Task *[]){&task};
    loan.n_tasks = 1;
    loan.steal_peers = (uint64_t[]){WORKER, OTHER};
    loan.n_steal_peers = 2;
    hear(bench, COORDINATOR_NODE, MESSAGE(LOAN, loan, &loan));
    core_drive(bench->core, &(struct event){EVENT_PREPARED, .prepared.job = JOB}, on_effect, bench);
}

static void grants_cannot_swell_a_queue(void **state)
{
    (void)state;
    enum { GRANTS = 10000 };
    struct bench bench = {0};
    start_worker(&bench);
    Wire__Task task = first_task();
    Wire__Theft grant = WIRE__THEFT__INIT;
    grant.kind = WIRE__THEFT__KIND__GRANT;
    grant.job = JOB;
    grant.tasks = (Wire__Task *[]){&task};
    grant.n_tasks = 1;
    for (int i = 0; i < GRANTS; i++)
        hear(&bench, OTHER, MESSAGE(THEFT, theft, &grant));
    set_link(&bench, COORDINATOR_NODE, true);
    assert_in_range(bench.claimed, 2, GRANTS / 2);
    core_free(bench.core);
}

/* As when it is retried and paused while a killed task of it is still ending. */
static void a_job_that_ended_is_forgotten_despite_a_later_recall(void **state)
{
    (void)state;
    struct bench bench = {0};
    start_worker(&bench);
    Wire__Recall recall = WIRE__RECALL__INIT;
    recall.job = JOB;
    recall.kill = recall.forget = true;
    hear(&bench, COORDINATOR_NODE, MESSAGE(RECALL, recall, &recall));
    recall.kill = recall.forget = false;
    hear(&bench, COORDINATOR_NODE, MESSAGE(RECALL, recall, &recall));
    core_drive(
        bench.core,
        &(struct event){
            EVENT_EXITED,
            .exited = {.slot = 1, .killed = true, .result = &(Wire__Result)WIRE__RESULT__INIT}},
        on_effect, &bench);
    assert_int_equal(bench.forgotten, 1);
    core_free(bench.core);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_member_keeps_its_place_when_it_has_gone),
        cmocka_unit_test(a_lease_that_was_never_issued_is_void),
        cmocka_unit_test(grants_cannot_swell_a_queue),
        cmocka_unit_test(a_job_that_ended_is_forgotten_despite_a_later_recall),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
