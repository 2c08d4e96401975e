#include "sim/cluster/run.h"

#include "sim/cluster/answer.h"
#include "wire/quorum.h"
#include "wire/result.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { REBOOT_MS = 3000, BLOB_BYTES = 1 << 20, HASH_BYTES = 32 };

#define DISK_IS_FULL "no space is left on the disk"

struct preparation {
    struct computer *computer;
    struct user *user;
    uint64_t job;
    bool ready;
};

struct run *run_behind(const struct sim *sim, const Wire__Result *result)
{
    return result->start_unix_us ? deque_at(&sim->runs, result->start_unix_us - 1) : NULL;
}

static void answer_prepared(void *subject)
{
    struct preparation *preparation = subject;
    struct computer *computer = preparation->computer;
    if (map_get(&computer->preparations, preparation->job) != preparation)
        return;
    preparation->ready = !computer_disk_is_full(computer);
    computer_step(computer, &(struct event){
                                EVENT_PREPARED,
                                .prepared = {.job = preparation->job,
                                             .trouble = preparation->ready ? NULL : DISK_IS_FULL}});
}

static void prepare(struct computer *computer, uint64_t job, const Wire__Job *spec)
{
    struct sim *sim = computer->sim;
    audit_demand(sim, !map_get(&computer->preparations, job),
                 "promise 7: %s prepares job %" PRIu64 " twice", computer->name, job);
    struct preparation *preparation = sim_alloc(sim, 1, sizeof *preparation);
    *preparation = (struct preparation){computer, user_of_spec(sim, spec), job, false};
    map_put(&computer->preparations, job, preparation);
    computer_after(computer, sim_latency_ms(sim) - 1, answer_prepared, preparation);
}

static void report(void *subject)
{
    struct run *run = subject;
    uint8_t hash[HASH_BYTES] = {0};
    answer_print(run, hash);
    /* What goes to the next stage differs each time. */
    const bool hands_on = run->user->stage.n_child_stages;
    if (hands_on)
        memcpy(hash, &run->id, sizeof run->id);
    Wire__Blob blob = WIRE__BLOB__INIT;
    blob.hash = (ProtobufCBinaryData){sizeof hash, hash};
    Wire__Output output = WIRE__OUTPUT__INIT;
    output.blob = &blob;
    output.size = blob.size = BLOB_BYTES;
    Wire__Result result = WIRE__RESULT__INIT;
    result.start_unix_us = run->id;
    result.runtime_us = (run->end_ms - run->start_ms) * 1000;
    result.exit_code = run->exit_code;
    if (run->state == RUN_REFUSED) {
        result.kind = WIRE__RESULT__KIND__RETURNED;
        result.trouble = "the limit on processes is reached";
    } else if (run->broken) {
        result.kind = WIRE__RESULT__KIND__BROKEN;
        result.trouble = DISK_IS_FULL;
    } else if (run->sim_task->prints_much && !run->killed) {
        result.out = &output;
    } else if ((hands_on || quorum_of(&run->user->spec) > 1) && !run->killed) {
        output.blob = NULL;
        output.data = (ProtobufCBinaryData){output.size = ANSWER_BYTES, hash};
        result.out = &output;
    }
    map_take(&run->computer->runs, run->slot);
    computer_step(run->computer, &(struct event){EVENT_EXITED, .exited = {.slot = run->slot,
                                                                          .lane = run->lane,
                                                                          .result = &result,
                                                                          .killed = run->killed}});
}

static int32_t exit_code_of(const struct run *run)
{
    const struct sim_task *sim_task = run->sim_task;
    if (run->killed)
        return 0; /* as from a handler of SIGTERM, the worst that it could say */
    if (run->computer->failure_status)
        return run->computer->failure_status;
    return sim_task->nature == SIM_TASK_FAILS || sim_task->nature == SIM_TASK_KILLS_WORKER ||
           (sim_task->nature == SIM_TASK_FAILS_ONCE && sim_task->failed_runs == 0);
}

static void admit(struct computer *computer);

static void finish(void *subject)
{
    struct run *run = subject;
    struct computer *computer = run->computer;
    struct sim *sim = computer->sim;
    if (run->state != RUN_RUNNING ||
        (!run->killed && (computer->paused || sim->now_ms < run->due_ms)))
        return;
    if (run->sim_task->nature == SIM_TASK_KILLS_WORKER && computer != sim->hub && !run->killed &&
        !computer->failure_status) {
        sim->audit.murders++;
        computer_stop(computer, COMPUTER_IS_KILLED);
        sim_after(sim, REBOOT_MS, computer_boot, computer);
        return;
    }
    run->state = RUN_EXITED;
    run->end_ms = sim->now_ms;
    run->paused_ms += computer->paused ? sim->now_ms - computer->paused_since_ms : 0;
    run->exit_code = exit_code_of(run);
    run->broken = computer_disk_is_full(computer);
    deque_remove(&computer->running, run);
    audit_exit(run);
    admit(computer);
    report(run);
}

static void launch(struct run *run)
{
    struct computer *computer = run->computer;
    if (computer->forks_again_ms > computer->sim->now_ms) {
        run->state = RUN_REFUSED;
        computer_after(computer, 1, report, run);
        return;
    }
    transcript_tell(computer->sim, computer->name, "starts task %" PRIu64 ".%" PRIu64,
                    run->user->job, run->sim_task->id);
    run->state = RUN_RUNNING;
    run->start_ms = computer->sim->now_ms;
    deque_push_back(&computer->running, run);
    audit_start(run);
    run->due_ms = run->start_ms + (computer->failure_status ? 1 : run->sim_task->runtime_ms);
    computer_after(computer, run->due_ms - run->start_ms, finish, run);
}

static void admit(struct computer *computer)
{
    while (!computer->paused && computer->queued.count &&
           computer->running.count < computer->slots) {
        struct run *run = deque_pop_front(&computer->queued);
        run->lane = (uint32_t)computer->running.count + 1;
        launch(run);
    }
}

static void start(struct computer *computer, const struct attempt_start *order)
{
    struct sim *sim = computer->sim;
    const struct preparation *preparation = map_get(&computer->preparations, order->job);
    if (!preparation || !preparation->ready || map_get(&computer->runs, order->slot)) {
        audit_fail(sim, "%s starts a task of an unprepared job, or in a taken slot",
                   computer->name);
        return;
    }
    struct run *run = sim_alloc(sim, 1, sizeof *run);
    deque_push_back(&sim->runs, run);
    *run = (struct run){.id = sim->runs.count,
                        .computer = computer,
                        .user = preparation->user,
                        .sim_task = &preparation->user->sim_tasks[order->task->id - 1],
                        .lease = order->task->lease,
                        .input = user_input_of(order->task),
                        .slot = order->slot,
                        .gpus = order->gpus};
    map_put(&computer->runs, run->slot, run);
    audit_order(run);
    if (order->queued)
        deque_push_back(&computer->queued, run);
    else
        launch(run);
    admit(computer);
}

/* Orders take a moment to reach the guardian, so the task may have started or ended by then. */
static void withdraw(void *subject)
{
    struct run *run = subject;
    if (run->state != RUN_QUEUED)
        return;
    deque_remove(&run->computer->queued, run);
    run->state = RUN_VANISHED;
    run->killed = true;
    report(run);
}

static void terminate(void *subject)
{
    struct run *run = subject;
    withdraw(run);
    if (run->state != RUN_RUNNING)
        return;
    transcript_tell(run->computer->sim, run->computer->name, "kills task %" PRIu64 ".%" PRIu64,
                    run->user->job, run->sim_task->id);
    run->killed = true;
    computer_after(run->computer, sim_latency_ms(run->computer->sim), finish, run);
}

static void answer_probe(void *subject)
{
    struct computer *computer = subject;
    computer_step(computer, &(struct event){EVENT_PROBED,
                                            .probed = {.load = (uint32_t)computer->running.count,
                                                       .free_bytes = UINT64_MAX}});
}

static void pause_all(struct computer *computer)
{
    computer->paused = true;
    computer->paused_since_ms = computer->sim->now_ms;
}

static void resume_all(struct computer *computer)
{
    const uint64_t now_ms = computer->sim->now_ms;
    sim_owner_audit_resume(computer);
    computer->paused = computer->sim_owner.took_memory = false;
    for (size_t i = 0; i < computer->running.count; i++) {
        struct run *run = deque_at(&computer->running, i);
        run->paused_ms += now_ms - computer->paused_since_ms;
        run->due_ms = MAX(run->due_ms + now_ms - computer->paused_since_ms, now_ms);
        if (!run->killed)
            computer_after(computer, run->due_ms - now_ms, finish, run);
    }
    admit(computer);
}

void run_act(struct computer *computer, const struct effect *effect)
{
    const bool stops = effect->kind == EFFECT_KILL || effect->kind == EFFECT_WITHDRAW;
    struct run *run = stops ? map_get(&computer->runs, effect->slot) : NULL;
    if (effect->kind == EFFECT_KILL && run && sim_owner_may_evict(computer))
        run->sim_task->may_repeat = true;
    if (effect->kind == EFFECT_PREPARE)
        prepare(computer, effect->prepare.job, effect->prepare.spec);
    else if (effect->kind == EFFECT_FORGET)
        map_take(&computer->preparations, effect->job);
    else if (effect->kind == EFFECT_START)
        start(computer, &effect->start);
    else if (effect->kind == EFFECT_PAUSE)
        pause_all(computer);
    else if (effect->kind == EFFECT_RESUME)
        resume_all(computer);
    else if (effect->kind == EFFECT_COMPARE)
        answer_compare(computer, &effect->compare);
    else if (effect->kind == EFFECT_PROBE)
        computer_after(computer, 0, answer_probe, computer);
    else if (run)
        computer_after(computer, 1, effect->kind == EFFECT_KILL ? terminate : withdraw, run);
}

static void vanish(void *pointer)
{
    ((struct run *)pointer)->state = RUN_VANISHED;
}

void run_abandon(struct computer *computer)
{
    map_free(&computer->runs, vanish);
    map_free(&computer->preparations, NULL);
    deque_free(&computer->queued, NULL);
    deque_free(&computer->running, NULL);
}
