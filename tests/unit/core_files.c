/* The core's decisions about files: when pins go, when a barrier's tasks are cut, and whom a worker
 * fetches from. */
#include "unit.h"

#include "core/core.h"
#include "wire/stage_id.h"

enum { WORKER = 2, ORIGIN = 3, CLIENT = 100, FIRST = 1, PINS = 7, TRANSFER = 5 };

struct bench {
    struct core *core;
    uint64_t writes;
    size_t counts[EFFECT_WAKE + 1];
    struct effect last[EFFECT_WAKE + 1]; /* without what they point to */
};

static void on_effect(void *context, const struct effect *effect)
{
    struct bench *bench = context;
    bench->writes += effect->kind == EFFECT_WRITE;
    bench->counts[effect->kind]++;
    bench->last[effect->kind] = *effect;
}

static void step(struct bench *bench, struct event event)
{
    core_drive(bench->core, &event, on_effect, bench);
}

static void commit(struct bench *bench)
{
    step(bench, (struct event){EVENT_COMMITTED, .writes = bench->writes});
}

static void receive(struct bench *bench, Wire__Message *message)
{
    message->from = CLIENT;
    message->to = COORDINATOR_NODE;
    step(bench, (struct event){EVENT_MESSAGE, .message = message});
}

/* The first of two stages has ended, and that is not yet durable. */
static void reach_barrier(struct bench *bench)
{
    *bench = (struct bench){.core = core_new(COORDINATOR_NODE)};
    step(bench, (struct event){.kind = EVENT_CAN_CUT});
    Wire__Syntax syntax = WIRE__SYNTAX__INIT;
    Wire__Stage stages[] = {WIRE__STAGE__INIT, WIRE__STAGE__INIT};
    Wire__Job specs[] = {WIRE__JOB__INIT, WIRE__JOB__INIT};
    for (uint32_t i = 0; i < 2; i++) {
        stages[i].index = i;
        stages[i].count = 2;
        specs[i].stage = &stages[i];
        specs[i].syntax = &syntax;
    }
    stages[1].feed = WIRE__STAGE__FEED__LINES;
    stages[1].after = (uint32_t[]){0};
    stages[1].n_after = 1;
    Wire__Submit submit = WIRE__SUBMIT__INIT;
    submit.spec = &specs[0];
    submit.later_stages = (Wire__Job *[]){&specs[1]};
    submit.n_later_stages = 1;
    receive(bench, MESSAGE(SUBMIT, submit, &submit));
    commit(bench);
    Wire__Offer seal = WIRE__OFFER__INIT;
    seal.job = FIRST;
    seal.seal = true;
    receive(bench, MESSAGE(OFFER, offer, &seal));
}

static void cut(struct bench *bench, uint64_t id, bool seal)
{
    Wire__Task task = WIRE__TASK__INIT;
    task.id = task.seq = id;
    task.attempt = 1;
    Wire__Offer offer = WIRE__OFFER__INIT;
    offer.job = stage_id_of(FIRST, 1);
    offer.tasks = (Wire__Task *[]){&task};
    offer.n_tasks = 1;
    offer.seal = seal;
    step(bench, (struct event){EVENT_CUT, .offer = &offer, .pins = PINS});
}

static void each_cut_and_each_drop_of_pins_waits_for_a_commit(void **state)
{
    (void)state;
    struct bench bench;
    reach_barrier(&bench);
    assert_int_equal(bench.counts[EFFECT_CUT], 0);
    for (uint64_t done = 0; done < 2; done++) {
        commit(&bench);
        assert_int_equal(bench.counts[EFFECT_DROP_PINS], done);
        assert_int_equal(bench.counts[EFFECT_CUT], done + 1);
        assert_int_equal(bench.last[EFFECT_CUT].cut.job, stage_id_of(FIRST, 1));
        assert_int_equal(bench.last[EFFECT_CUT].cut.after_task, done);
        cut(&bench, done + 1, done == 1);
        assert_int_equal(bench.counts[EFFECT_CUT], done + 1);
        assert_int_equal(bench.counts[EFFECT_DROP_PINS], done);
        assert_int_equal(bench.counts[EFFECT_CUT_END], done);
    }
    commit(&bench);
    assert_int_equal(bench.counts[EFFECT_CUT], 2);
    assert_int_equal(bench.counts[EFFECT_DROP_PINS], 2);
    assert_int_equal(bench.last[EFFECT_DROP_PINS].pins, PINS);
    core_free(bench.core);
}

static void tasks_that_were_cut_for_a_cancelled_stage_are_dropped(void **state)
{
    (void)state;
    struct bench bench;
    reach_barrier(&bench);
    commit(&bench);
    Wire__Steer cancel = WIRE__STEER__INIT;
    cancel.job = FIRST;
    cancel.action = WIRE__STEER__ACTION__CANCEL;
    receive(&bench, MESSAGE(STEER, steer, &cancel));
    commit(&bench);
    assert_int_equal(bench.counts[EFFECT_CUT_END], 0); /* the driver is still reading */
    const uint64_t writes = bench.writes;
    cut(&bench, 1, false);
    assert_int_equal(bench.writes, writes);
    assert_int_equal(bench.counts[EFFECT_CUT_END], 1);
    assert_int_equal(bench.counts[EFFECT_DROP_PINS], 1);
    core_free(bench.core);
}

static void want(struct bench *bench)
{
    uint8_t hash[32] = {1};
    Wire__Blob blob = WIRE__BLOB__INIT;
    blob.hash = (ProtobufCBinaryData){sizeof hash, hash};
    blob.size = 1;
    step(bench, (struct event){EVENT_BLOB_WANTED, .wanted = {TRANSFER, &blob, ORIGIN}});
}

static void an_origin_with_no_address_is_passed_over_at_once(void **state)
{
    (void)state;
    struct bench bench = {.core = core_new(WORKER)};
    want(&bench);
    assert_int_equal(bench.counts[EFFECT_PULL], 1);
    assert_int_equal(bench.last[EFFECT_PULL].pull.peer, COORDINATOR_NODE);
    core_free(bench.core);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_cut_and_each_drop_of_pins_waits_for_a_commit),
        cmocka_unit_test(tasks_that_were_cut_for_a_cancelled_stage_are_dropped),
        cmocka_unit_test(an_origin_with_no_address_is_passed_over_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
