/* A job in stages on the real core and ledger, with more tasks than a window holds, while tasks
 * end in any order, commits lag, and the coordinator dies. */
#include "unit.h"

#include "base/deque.h"
#include "core/coordinator/job.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/core.h"
#include "ledger/apply.h"
#include "ledger/recover.h"
#include "sim/rng.h"
#include "wire/proto.h"
#include "wire/stage_id.h"

#include <stdlib.h>
#include <string.h>

/* USE is MAKE's child stage, and KEEP is USE's, but KEEP also comes after MAKE, so its backlog
 * grows. */
enum { MAKE, USE, KEEP, STAGES };
enum { TASKS = JOB_WINDOW_TASKS + 300, SLOTS = 4, ENDS_PER_LOAD = 12, MAX_STEPS = 200000 };

/* A retry or a later crash reloads every stage, which would hide a task that memory had lost. */
enum weather { CALM, EARLY_CRASHES, CRASHES_AND_FAILURES };

struct run {
    uint64_t stage;
    uint64_t task;
    uint32_t slot;
};

struct world {
    struct rng rng;
    struct ledger *ledger;
    struct core *core;
    struct buffer frames;
    uint64_t writes;
    uint64_t boots;
    uint64_t now_ms;
    struct deque runs;
    uint64_t preparing[STAGES];
    enum weather weather;
    unsigned starts[STAGES][TASKS + 1];
    unsigned started[STAGES];
};

static uint64_t ask(struct world *world, const char *query)
{
    return sql_number(&world->ledger->sql, query, NULL);
}

static void check_start(struct world *world, uint64_t stage, const Wire__Task *task)
{
    const uint64_t input[] = {stage - 1, task->seq};
    assert_int_equal(task->input_data.len, stage == MAKE ? 0 : sizeof input);
    if (stage != MAKE)
        assert_memory_equal(task->input_data.data, input, sizeof input);
    if (stage == KEEP)
        assert_int_equal(ask(world, "SELECT done FROM job WHERE id = 1"), TASKS);
    world->starts[stage][task->seq]++;
    world->started[stage]++;
    if (world->weather == CALM)
        assert_true(world->started[MAKE] <=
                    world->started[USE] + (STAGED_JOB_BACKLOG_PER_SLOT + 1) * SLOTS);
}

static void on_effect(void *context, const struct effect *effect)
{
    struct world *world = context;
    if (effect->kind == EFFECT_WRITE) {
        proto_pack_frame(effect->write.change, &world->frames);
        world->writes++;
    } else if (effect->kind == EFFECT_PREPARE) {
        world->preparing[stage_id_index(effect->prepare.job)] = effect->prepare.job;
    } else if (effect->kind == EFFECT_START) {
        struct run *run = alloc_zeroed(1, sizeof *run);
        *run = (struct run){stage_id_index(effect->start.job), effect->start.task->seq,
                            effect->start.slot};
        check_start(world, run->stage, effect->start.task);
        deque_push_back(&world->runs, run);
    }
}

static void step(struct world *world, struct event event)
{
    event.now_ms = ++world->now_ms;
    core_drive(world->core, &event, on_effect, world);
}

static void end_a_run(struct world *world)
{
    for (size_t i = 0; i < STAGES; i++) {
        const uint64_t job = world->preparing[i];
        world->preparing[i] = 0;
        if (job)
            step(world, (struct event){EVENT_PREPARED, .prepared.job = job});
    }
    if (!world->runs.count)
        return;
    struct run *run = deque_at(&world->runs, rng_between(&world->rng, 0, world->runs.count - 1));
    deque_remove(&world->runs, run);
    uint64_t said[] = {run->stage, run->task};
    Wire__Output out = WIRE__OUTPUT__INIT;
    out.data = (ProtobufCBinaryData){out.size = sizeof said, (uint8_t *)said};
    Wire__Result result = WIRE__RESULT__INIT;
    result.out = &out;
    result.runtime_us = 1000000;
    result.exit_code = world->weather == CRASHES_AND_FAILURES &&
                       world->starts[run->stage][run->task] == 1 && rng_one_in(&world->rng, 20);
    step(world, (struct event){EVENT_EXITED, .exited = {.slot = run->slot, .result = &result}});
    free(run);
}

/* Tasks end between a Load and its answer, as they do beside the ledger writer's thread. */
static void commit(struct world *world)
{
    struct deque loaded = {0};
    struct error error;
    const uint64_t writes = world->writes;
    assert_true(apply_writes(world->ledger, &world->frames, &loaded, &error));
    buffer_clear(&world->frames);
    for (size_t i = 0; i < loaded.count; i++) {
        for (size_t k = 0; k < ENDS_PER_LOAD; k++)
            end_a_run(world);
        step(world, (struct event){EVENT_LOADED, .loaded = deque_at(&loaded, i)});
    }
    deque_free(&loaded, proto_free);
    step(world, (struct event){EVENT_COMMITTED, .writes = writes});
}

static void boot(struct world *world)
{
    core_free(world->core);
    buffer_clear(&world->frames);
    deque_free(&world->runs, free);
    memset(world->preparing, 0, sizeof world->preparing);
    world->writes = 0;
    world->core = core_new(COORDINATOR_NODE);
    struct error error;
    Wire__Recovery *recovery = recover_pool(world->ledger, ++world->boots << 48, 0, &error);
    step(world, (struct event){EVENT_RECOVERED, .recovery = recovery});
    proto_free(recovery);
    Wire__Hello capacity = WIRE__HELLO__INIT;
    capacity.slots = SLOTS;
    step(world, (struct event){EVENT_CAPACITY, .capacity = &capacity});
}

static void post(struct world *world, Wire__Message *message)
{
    message->from = 2;
    step(world, (struct event){EVENT_MESSAGE, .message = message});
}

static void submit(struct world *world)
{
    uint32_t indices[] = {MAKE, USE, KEEP};
    Wire__Stage stages[STAGES];
    Wire__Job specs[STAGES];
    for (uint32_t i = 0; i < STAGES; i++) {
        specs[i] = (Wire__Job)WIRE__JOB__INIT;
        specs[i].tries = 1;
        specs[i].stage = &stages[i];
        stages[i] = (Wire__Stage)WIRE__STAGE__INIT;
        stages[i].index = i;
        stages[i].count = STAGES;
        stages[i].path = STAGES - i;
        stages[i].feed = i == MAKE ? WIRE__STAGE__FEED__ITEMS : WIRE__STAGE__FEED__EACH;
        stages[i].parent = i - 1;
        stages[i].child_stages = &indices[i] + 1;
        stages[i].n_child_stages = i != KEEP;
        stages[i].after = indices;
        stages[i].n_after = i == KEEP;
    }
    Wire__Submit job = WIRE__SUBMIT__INIT;
    job.spec = &specs[MAKE];
    job.later_stages = (Wire__Job *[]){&specs[USE], &specs[KEEP]};
    job.n_later_stages = STAGES - 1;
    post(world, MESSAGE(SUBMIT, submit, &job));
    for (uint64_t id = 1; id <= TASKS; id++) {
        Wire__Task task = WIRE__TASK__INIT;
        task.id = task.seq = id;
        task.attempt = 1;
        Wire__Offer offer = WIRE__OFFER__INIT;
        offer.job = offer.n_tasks = 1;
        offer.tasks = (Wire__Task *[]){&task};
        offer.seal = id == TASKS;
        post(world, MESSAGE(OFFER, offer, &offer));
    }
    commit(world);
}

static void advance(struct world *world)
{
    end_a_run(world);
    const bool early = world->started[MAKE] < JOB_WINDOW_TASKS / 2;
    if ((world->weather == CRASHES_AND_FAILURES || (world->weather == EARLY_CRASHES && early)) &&
        rng_one_in(&world->rng, 300))
        boot(world);
    else if (!world->runs.count || rng_one_in(&world->rng, 30))
        commit(world);
}

static void run_job(uint64_t seed, enum weather weather)
{
    struct world *world = alloc_zeroed(1, sizeof *world);
    struct error error;
    *world =
        (struct world){.rng = {seed}, .ledger = ledger_open_scratch(&error), .weather = weather};
    boot(world);
    submit(world);
    unsigned retries = 0;
    for (size_t steps = 0;
         ask(world, "SELECT sum(done) + sum(ended) FROM job") < (TASKS + UINT64_C(1)) * STAGES;
         steps++) {
        assert_true(steps < MAX_STEPS);
        if (ask(world, "SELECT min(ended) FROM job")) {
            Wire__Steer retry = WIRE__STEER__INIT;
            retry.job = 1;
            retry.action = WIRE__STEER__ACTION__RETRY;
            post(world, MESSAGE(STEER, steer, &retry));
            commit(world);
            retries++;
        }
        advance(world);
    }
    assert_int_equal(retries > 0, weather == CRASHES_AND_FAILURES);
    assert_int_equal(ask(world, "SELECT count(*) FROM outcome"), TASKS * STAGES);
    assert_int_equal(ask(world, "SELECT sum(tasks) FROM job"), TASKS * STAGES);
    assert_int_equal(ask(world, "SELECT sum(exit_status + cause) FROM job"), 0);
    for (size_t i = 0; weather == CALM && i < STAGES; i++)
        assert_int_equal(world->started[i], TASKS);
    core_free(world->core);
    ledger_close(world->ledger);
    buffer_free(&world->frames);
    deque_free(&world->runs, free);
    free(world);
}

static void each_task_starts_once_with_a_bounded_backlog(void **state)
{
    (void)state;
    run_job(1, CALM);
}

static void each_task_is_accepted_once_through_crashes_and_retries(void **state)
{
    (void)state;
    run_job(2, EARLY_CRASHES);
    run_job(3, CRASHES_AND_FAILURES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_starts_once_with_a_bounded_backlog),
        cmocka_unit_test(each_task_is_accepted_once_through_crashes_and_retries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
