#include "sim/cluster/run.h"

#include "core/needs.h"
#include "sim/cluster/answer.h"
#include "sim/cluster/user_flow.h"
#include "wire/amount.h"
#include "wire/flow.h"
#include "wire/proto.h"
#include "wire/quorum.h"
#include "wire/range.h"
#include "wire/result.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { REBOOT_MS = 3000, RETRY_MS = 1000, CALL_US = 20, ANNOUNCE_MS = 10, BURST_MS = 16 };

#define DISK_IS_FULL "no space is left on the disk"
#define TRANSFER_FAILED "a file did not come whole"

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

/* The guardian announces each attempt. Most seeds do without, and run the faster. */
static bool announces_all(const struct sim *sim)
{
    return sim->is_steered || sim->has_owners;
}

static struct run *run_beside(const struct run *run, int64_t distance)
{
    return deque_at(&run->computer->sim->runs, run->id - 1 + (uint64_t)distance);
}

static uint64_t runtime_us_of(const struct run *run)
{
    return MAX((run->end_ms - run->start_ms) * 1000, CALL_US);
}

/* Most calls that may be in a range print their run's id, and so do the tasks that others read. */
static ProtobufCBinaryData output_of_call(const struct run *run)
{
    const bool prints =
        (run->sim_task->flow.exists ||
         ((run->user->range_size || run->user->spec.keeps_results) && run->sim_task->id % 3)) &&
        !run->killed;
    return (ProtobufCBinaryData){prints ? sizeof run->id : 0, proto_borrow(&run->id)};
}

bool run_printed(const struct run *run, const Wire__Result *result)
{
    if (!run->user->range_size || run->sim_task->prints_much)
        return true;
    const ProtobufCBinaryData own = output_of_call(run);
    return result->out ? result->out->data.len == own.len &&
                             memcmp(result->out->data.data, own.data, own.len) == 0
                       : !own.len;
}

/* Makes one result of the calls before the run, and with whole of the run too. */
static void gather_calls(const struct run *run, bool whole, struct range_writer *writer,
                         Wire__Result *result)
{
    for (int64_t i = -(int64_t)run->ended_calls; i < whole; i++)
        range_write(writer, runtime_us_of(run_beside(run, i)),
                    (ProtobufCBinaryData[]){output_of_call(run_beside(run, i)), {0}});
    range_writer_fill(writer, result);
    result->start_unix_us = run->id - run->ended_calls;
}

/* Leaves the calls after the run unstarted. Returns whether that, or a failure, stops the queue. */
static bool stop_queue(struct run *run, bool failed)
{
    const bool stops = run->later_calls || (failed && run->stops_queue);
    run->later_calls = 0;
    run->computer->stops += stops;
    return stops;
}

static void tell_running(struct run *run, uint64_t age_ms, bool stopped, bool more)
{
    struct range_writer writer = {0};
    Wire__Result done = WIRE__RESULT__INIT;
    if (run->ended_calls)
        gather_calls(run, false, &writer, &done);
    run->ended_calls = 0;
    computer_step(run->computer,
                  &(struct event){EVENT_RUNNING, .more = more,
                                  .running = {run->slot, run->lane, (uint32_t)age_ms,
                                              writer.count ? &done : NULL, stopped,
                                              announces_all(run->computer->sim) ? run->id : 0}});
    range_writer_free(&writer);
}

static bool has_succeeded(const struct run *run)
{
    return run->state == RUN_EXITED && !run->exit_code && !run->killed && !run->broken;
}

/* Otherwise it has files, and a result of its own. */
static bool fits_in_range(const struct run *run)
{
    return has_succeeded(run) && !run->sim_task->prints_much && !run->user->gets_files;
}

static void answer_prepared(void *subject)
{
    struct preparation *preparation = subject;
    struct computer *computer = preparation->computer;
    if (map_get(&computer->preparations, preparation->job) != preparation)
        return;
    const char *trouble = computer_disk_is_full(computer) ? DISK_IS_FULL : NULL;
    if (!trouble && preparation->user->basefile && computer != computer->sim->hub &&
        sim_store_transfer_fails(computer))
        trouble = TRANSFER_FAILED;
    preparation->ready = !trouble;
    preparation->user->record.ever_broken |= !preparation->ready;
    computer_step(computer,
                  &(struct event){EVENT_PREPARED, .prepared = {preparation->job, trouble}});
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

/* With more, another event follows at once. */
static void report_with(struct run *run, bool more)
{
    if (run->ended_calls && !fits_in_range(run))
        tell_running(run, run_worked_ms(run), run->stopped_early, more);
    uint8_t hash[SIM_STORE_HASH_BYTES] = {0};
    answer_print(run, hash);
    const uint64_t names[] = {run->user->spec.token, run->sim_task->id};
    memcpy(hash + ANSWER_BYTES, names, sizeof names);
    /* What goes to the next stage differs each time. */
    const bool hands_on = run->user->stage.n_child_stages;
    if (hands_on || run->user->spec.keeps_results)
        memcpy(hash, &run->id, sizeof run->id);
    Wire__Blob blob = WIRE__BLOB__INIT;
    blob.hash = (ProtobufCBinaryData){sizeof hash, hash};
    Wire__Output output = WIRE__OUTPUT__INIT;
    output.blob = &blob;
    output.size = blob.size = SIM_STORE_BLOB_BYTES;
    Wire__Result result = WIRE__RESULT__INIT;
    result.start_unix_us = run->computer->sim->is_steered && run->state != RUN_EXITED ? 0 : run->id;
    result.runtime_us = runtime_us_of(run);
    result.exit_code = run->exit_code;
    if (run->state == RUN_REFUSED) {
        result.kind = WIRE__RESULT__KIND__RETURNED;
        result.trouble = "the limit on processes is reached";
    } else if (run->broken) {
        result.kind = WIRE__RESULT__KIND__BROKEN;
        result.trouble = run->lacks_files ? TRANSFER_FAILED : DISK_IS_FULL;
    } else if (run->sim_task->prints_much &&
               (!run->killed || (run->computer->sim->is_steered && run->state == RUN_EXITED))) {
        result.out = &output;
    } else if ((hands_on || quorum_of(&run->user->spec) > 1) && !run->killed) {
        output.blob = NULL;
        output.data = (ProtobufCBinaryData){output.size = ANSWER_BYTES, hash};
        result.out = &output;
    } else if (output_of_call(run).len && run->state == RUN_EXITED) {
        output.blob = NULL;
        output.data = output_of_call(run);
        output.size = output.data.len;
        result.out = &output;
    }
    struct range_writer writer = {0};
    if (run->ended_calls)
        gather_calls(run, true, &writer, &result);
    Wire__File *returned = NULL;
    if (run->user->gets_files && run->state == RUN_EXITED && !run->broken) {
        returned = sim_store_new_file(USER_RETURNED_FILE, run->user->spec.token, run->sim_task->id);
        result.files = &returned;
        result.n_files = 1;
    }
    sim_store_put(run->computer, sim_store_blobs_of(&result));
    map_take(&run->computer->runs, run->slot);
    sim_lock_client_close(run->lock_client);
    computer_step(run->computer, &(struct event){EVENT_EXITED, .more = more,
                                                 .exited = {run->slot, run->lane, &result,
                                                            run->killed, run->stopped}});
    proto_free(returned);
    range_writer_free(&writer);
}

static void report(void *subject)
{
    report_with(subject, false);
}

/* The guardian's reports of function calls are read in batches. */
static void report_calls(void *subject)
{
    struct computer *computer = subject;
    for (struct run *run; (run = deque_pop_front(&computer->ended_calls));)
        report_with(run, true);
    computer_step(computer, &(struct event){.kind = EVENT_TIMER});
}

static int32_t exit_code_of(const struct run *run)
{
    const struct sim_task *sim_task = run->sim_task;
    if (run->killed)
        return 0; /* as from a handler of SIGTERM, the worst that it could say */
    if (run->computer->failure_status)
        return run->computer->failure_status;
    return sim_task->behaviour == SIM_TASK_FAILS || sim_task->behaviour == SIM_TASK_KILLS_WORKER ||
           (sim_task->behaviour == SIM_TASK_FAILS_ONCE && sim_task->failed_runs == 0);
}

static void admit(struct computer *computer);
static void launch(struct run *run);

/* The guardian cuts a burst off after a while, and its process may end one at any call. */
static bool goes_on(const struct run *run)
{
    struct sim *sim = run->computer->sim;
    return run->later_calls && fits_in_range(run) && !run->computer->paused &&
           run->computer->forks_again_ms <= sim->now_ms &&
           sim->now_ms - run_beside(run, -(int64_t)run->ended_calls)->start_ms < BURST_MS &&
           !rng_one_in(&sim->rng, run->ended_calls ? 200 : 10);
}

static void start_next_call(struct run *run)
{
    struct run *next = run_beside(run, 1);
    run->was_followed = true;
    next->lane = run->lane;
    next->ended_calls = run->ended_calls + 1;
    map_put(&run->computer->runs, run->slot, next);
    launch(next);
}

static void finish(void *subject)
{
    struct run *run = subject;
    struct computer *computer = run->computer;
    struct sim *sim = computer->sim;
    if (run->state != RUN_RUNNING ||
        (!run->killed && (computer->paused || sim->now_ms < run->due_ms)))
        return;
    if (run->sim_task->behaviour == SIM_TASK_KILLS_WORKER && computer != sim->hub && !run->killed &&
        !computer->failure_status) {
        sim->audit.task_crashes++;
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
    if (goes_on(run)) {
        start_next_call(run);
        return;
    }
    if (run->ended_calls && !fits_in_range(run))
        run->stopped_early = stop_queue(run, false);
    run->stopped = stop_queue(run, !has_succeeded(run));
    admit(computer);
    if (!run->user->spec.function) {
        report(run);
        return;
    }
    if (!computer->ended_calls.count)
        computer_after(computer, 1, report_calls, computer);
    deque_push_back(&computer->ended_calls, run);
}

static void announce(void *subject)
{
    struct run *run = subject;
    const struct computer *computer = run->computer;
    const uint64_t until_ms = computer->paused ? computer->paused_since_ms : computer->sim->now_ms;
    if (run->state == RUN_RUNNING)
        tell_running(run, until_ms - run->start_ms - run->paused_ms, stop_queue(run, false), false);
}

static void launch(struct run *run)
{
    struct computer *computer = run->computer;
    if (computer->forks_again_ms > computer->sim->now_ms) {
        run->state = RUN_REFUSED;
        run->stopped = stop_queue(run, true);
        computer_after(computer, 1, report, run);
        return;
    }
    transcript_tell(computer->sim, computer->name, "starts task %" PRIu64 ".%" PRIu64,
                    run->user->job, run->sim_task->id);
    run->state = RUN_RUNNING;
    run->start_ms = computer->sim->now_ms;
    deque_push_back(&computer->running, run);
    audit_start(run);
    sim_memory_watch(run);
    run->due_ms = run->start_ms + (computer->failure_status ? 1 : run->sim_task->runtime_ms);
    computer_after(computer, run->due_ms - run->start_ms, finish, run);
    if (run->announces && run->due_ms > run->start_ms)
        computer_after(computer, ANNOUNCE_MS, announce, run);
}

static void admit(struct computer *computer)
{
    while (!computer->paused && !computer->stops && computer->queued.count &&
           computer->running.count < ((const struct run *)deque_at(&computer->queued, 0))->lanes) {
        struct run *run = deque_pop_front(&computer->queued);
        run->lane = (uint32_t)computer->running.count + 1;
        launch(run);
    }
}

/* Gives the run to the guardian, which starts nothing while it is paused. */
static void hand_over(void *subject)
{
    struct run *run = subject;
    struct computer *computer = run->computer;
    if (run->state != RUN_WAITING)
        return;
    if (run->lanes) {
        run->state = RUN_QUEUED;
        deque_push_back(&computer->queued, run);
    } else if (computer->paused) {
        computer_after(computer, RETRY_MS, hand_over, run);
    } else {
        launch(run);
    }
    admit(computer);
}

void run_seat(struct run *run)
{
    computer_step(run->computer, &(struct event){EVENT_RUNNING, .running.slot = run->slot});
    hand_over(run);
}

static void take_lock(struct run *run)
{
    if (run->user->spec.lock[0])
        run->lock_client = sim_lock_client_open(run);
    else
        hand_over(run);
}

/* A fetch waits for a way to the hub. */
static void fetch_inputs(void *subject)
{
    struct run *run = subject;
    struct computer *computer = run->computer;
    if (run->state != RUN_WAITING)
        return;
    if (computer->routed_ms == NEVER) {
        computer_after(computer, RETRY_MS, fetch_inputs, run);
    } else if (sim_store_transfer_fails(computer)) {
        run->state = RUN_VANISHED;
        run->broken = run->user->record.ever_broken = true;
        report(run);
    } else {
        run->lacks_files = false;
        take_lock(run);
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
    const uint32_t count = range_count(order->task);
    sim->ranges += count > 1;
    struct run *run = sim_alloc(sim, count, sizeof *run);
    map_put(&computer->runs, order->slot, run);
    struct range_reader reader;
    range_open(&reader, order->task, NULL);
    for (uint32_t i = 0; range_next(&reader); i++) {
        deque_push_back(&sim->runs, &run[i]);
        run[i] = (struct run){
            .id = sim->runs.count,
            .computer = computer,
            .user = preparation->user,
            .sim_task = &preparation->user->sim_tasks[reader.task.id - 1],
            .later_calls = count - 1 - i,
            .lease = order->task->lease + i,
            .input = user_input_of(&reader.task),
            .values = user_flow_values_given(&reader.task),
            .slot = order->slot,
            .gpus = order->gpus,
            .lanes = order->lanes,
            .reserved_memory = needs_amount(
                (struct needs){&preparation->user->spec, order->task->spec}, AMOUNT_MEMORY),
            .announces = announces_all(sim) ||
                         (order->lanes && (count > 1 || preparation->user->spec.timeout_ms ||
                                           preparation->user->spec.timeout_percent > 0)),
            .stops_queue = order->stops_queue,
            .lacks_files = (order->task->n_files || (flow_is_staged(order->task) &&
                                                     !audit_least_timeout_ms(preparation->user))) &&
                           computer != sim->hub};
        audit_order(&run[i]);
    }
    if (run->lacks_files)
        computer_after(computer, 2 * sim_latency_ms(sim), fetch_inputs, run);
    else
        take_lock(run);
}

/* Orders take a moment to reach the guardian, so the task may have started or ended by then. */
static void withdraw(void *subject)
{
    struct run *run = subject;
    if (run->state != RUN_QUEUED && run->state != RUN_WAITING)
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
    while (run->was_followed)
        run = run_beside(run, 1);
    if (run->state != RUN_RUNNING)
        return;
    transcript_tell(run->computer->sim, run->computer->name, "kills task %" PRIu64 ".%" PRIu64,
                    run->user->job, run->sim_task->id);
    run->killed = true;
    run->sim_task->excuses += run != subject && ((const struct run *)subject)->evicted;
    computer_after(run->computer, sim_latency_ms(run->computer->sim), finish, run);
}

void run_unseat(struct run *run)
{
    run->sim_task->excuses++;
    terminate(run);
}

static void answer_probe(void *subject)
{
    struct computer *computer = subject;
    computer_step(computer, &(struct event){EVENT_PROBED,
                                            .probed = {.load = (uint32_t)computer->running.count,
                                                       .free_bytes = UINT64_MAX}});
}

static void continue_queue(void *subject)
{
    struct computer *computer = subject;
    computer->stops--;
    admit(computer);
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
    if (effect->kind == EFFECT_KILL && run && sim_owner_may_evict(computer)) {
        run->evicted = true;
        run->sim_task->excuses++;
    }
    if (effect->kind == EFFECT_KILL && run && computer->sim->has_hogs)
        sim_memory_note_kill(run);
    if (effect->kind == EFFECT_PREPARE)
        prepare(computer, effect->prepare.job, effect->prepare.spec);
    else if (effect->kind == EFFECT_FORGET)
        map_take(&computer->preparations, effect->job);
    else if (effect->kind == EFFECT_START)
        start(computer, &effect->start);
    else if (effect->kind == EFFECT_CONTINUE_QUEUE)
        computer_after(computer, 1, continue_queue, computer);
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
    struct run *run = pointer;
    run->state = RUN_VANISHED;
    sim_lock_client_close(run->lock_client);
}

void run_abandon(struct computer *computer)
{
    map_free(&computer->runs, vanish);
    map_free(&computer->preparations, NULL);
    deque_free(&computer->queued, NULL);
    deque_free(&computer->running, NULL);
    deque_free(&computer->ended_calls, NULL);
    computer->stops = 0;
    computer->sim_memory.is_watched = false;
}
