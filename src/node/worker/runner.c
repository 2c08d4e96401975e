#include "node/worker/runner.h"

#include "host/machine.h"
#include "node/worker/runner_ask.h"
#include "node/worker/runner_job.h"
#include "node/worker/running_task.h"
#include "node/worker/task_lock.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    /* With this many tasks queued, reports are read in bursts, well within PREFETCH_HORIZON_US. */
    DELAY_MIN_QUEUED = 4,
    READ_DELAY_MS = 8,
    BURST_REPORTS = 64,
};

/* An event that waits for the core's step to end. */
struct answer {
    struct event event;
    Wire__Result *result;
    char *trouble;
};

static void answer_free(void *pointer)
{
    struct answer *answer = pointer;
    proto_free(answer->result);
    free(answer->trouble);
    free(answer);
}

void runner_answer(struct runner *runner, struct event event, Wire__Result *result,
                   const char *trouble)
{
    struct answer *answer = alloc_zeroed(1, sizeof *answer);
    answer->event = event;
    answer->result = result;
    answer->trouble = trouble ? alloc_string(trouble) : NULL;
    if (event.kind == EVENT_EXITED)
        answer->event.exited.result = result;
    else if (event.kind == EVENT_ANSWERED)
        answer->event.answered.result = result;
    else if (event.kind == EVENT_PREPARED)
        answer->event.prepared.trouble = answer->trouble;
    deque_push_back(&runner->answers, answer);
}

bool runner_send(struct running_task *running, struct spawn_request *request, struct error *error)
{
    struct runner *runner = running->job->runner;
    request->wire.id = ++runner->orders;
    request->wire.slot = running->start.slot;
    /* On the user's own machine, what a task puts in the background lives on, as from a shell. */
    if (!runner->parts.beside_client && !running->job->mark)
        running->job->mark = request->wire.id;
    request->wire.job_mark = running->job->mark;
    if (!guardian_order(runner->parts.guardian, &request->wire))
        return fail(error, "the command and its paths pass the limit of %d bytes",
                    GUARDIAN_MESSAGE_MAX_BYTES);
    running->phase = RUNNING_TASK_ORDERED;
    running->order_id = request->wire.id;
    running->command = spawn_request_take_command(request);
    runner->ordered++;
    return true;
}

/* Ends the job's lasting processes, and whatever else carries its mark. */
static void forget(struct runner *runner, uint64_t id)
{
    const struct runner_job *job = map_get(&runner->jobs, id);
    Wire__Call call = WIRE__CALL__INIT;
    call.job = id;
    Wire__Order order = WIRE__ORDER__INIT;
    order.kind = WIRE__ORDER__KIND__DISMISS;
    order.call = &call;
    order.id = order.job_mark = job->mark;
    runner_job_forget(runner, id); /* first, so that a --setup that it kills keeps no sandbox */
    guardian_order(runner->parts.guardian, &order);
}

static void yield(struct runner *runner, bool yielding)
{
    runner->yielding = yielding;
    runner_pause(runner, yielding);
}

static void continue_queue(struct runner *runner)
{
    Wire__Order order = WIRE__ORDER__INIT;
    order.kind = WIRE__ORDER__KIND__CONTINUE;
    guardian_order(runner->parts.guardian, &order);
}

void runner_act(struct runner *runner, const struct effect *effect)
{
    if (effect->kind == EFFECT_PREPARE)
        runner_job_prepare(runner, effect->prepare.job, effect->prepare.spec, NULL);
    else if (effect->kind == EFFECT_START)
        running_task_start(runner, &effect->start);
    else if (effect->kind == EFFECT_KILL)
        running_task_kill(map_get(&runner->running_tasks, effect->slot), WIRE__ORDER__KIND__KILL);
    else if (effect->kind == EFFECT_WITHDRAW)
        running_task_kill(map_get(&runner->running_tasks, effect->slot),
                          WIRE__ORDER__KIND__WITHDRAW);
    else if (effect->kind == EFFECT_SIGNAL)
        running_task_signal(map_get(&runner->running_tasks, effect->signal.slot),
                            effect->signal.number, effect->signal.begins_kill);
    else if (effect->kind == EFFECT_PAUSE || effect->kind == EFFECT_RESUME)
        yield(runner, effect->kind == EFFECT_PAUSE);
    else if (effect->kind == EFFECT_CONTINUE_QUEUE)
        continue_queue(runner);
    else if (effect->kind == EFFECT_ASK)
        runner_ask(runner, effect->ask.broadcast, effect->ask.command);
    else if (effect->kind == EFFECT_UNASK)
        runner_unask(runner, effect->broadcast);
    else if (effect->kind == EFFECT_FORGET)
        forget(runner, effect->job);
    else
        runner_answer(runner,
                      (struct event){EVENT_PROBED, .probed = {.load = machine_load(),
                                                              .free_bytes = machine_free_bytes()}},
                      NULL, NULL);
}

/* By now, another attempt may have the slot of one that was sampled. */
static void pass_on_sample(const struct runner *runner, Wire__MemorySample *sample)
{
    for (size_t i = 0; i < sample->n_slots; i++) {
        const struct running_task *running = map_get(&runner->running_tasks, sample->slots[i]);
        if (!running || running->phase != RUNNING_TASK_ORDERED ||
            running->order_id != sample->orders[i])
            sample->slots[i] = 0;
    }
    runner->hooks.event(runner->hooks.node, &(struct event){EVENT_MEMORY, .memory = sample});
}

static void on_read_timer(uv_timer_t *read_timer);

static void read_reports(struct runner *runner)
{
    struct arena arena = {0};
    struct deque reports = {0};
    while (!runner->held && reports.count < BURST_REPORTS &&
           guardian_receive(runner->parts.guardian, &arena, &reports, &runner->dead)) {
    }
    const bool trickles = reports.count > 0 && reports.count < BURST_REPORTS;
    bool has_calls = false;
    runner->reading = true;
    if (runner->hooks.reporting)
        runner->hooks.reporting(runner->hooks.context);
    for (Wire__Report *report; (report = deque_pop_front(&reports));) {
        if (runner->stopped)
            continue;
        if (report->memory) {
            pass_on_sample(runner, report->memory);
            continue;
        }
        if (report->peek) {
            runner->hooks.peeked(runner->hooks.node, report->peek);
            continue;
        }
        if (report->slot >= RUNNER_FIRST_QUESTION_SLOT) {
            runner_ask_report(runner, report);
            continue;
        }
        struct running_task *running = map_get(&runner->running_tasks, report->slot);
        has_calls = has_calls || running->job->job_env.spec->function;
        running_task_report(running, report);
    }
    deque_free(&reports, NULL);
    arena_free(&arena);
    if (has_calls && !runner->stopped) /* their events said that more would follow */
        runner->hooks.event(runner->hooks.node, &(struct event){.kind = EVENT_TIMER});
    runner->reading = false;
    /* Calls are reported in bursts already, and would empty their queue during a delay. */
    runner->delaying = !runner->stopped && trickles && !has_calls &&
                       runner->ordered >= (size_t)runner->slots + DELAY_MIN_QUEUED;
    if (runner->delaying)
        uv_timer_start(&runner->read_timer, on_read_timer, READ_DELAY_MS, 0);
    runner_settle(runner);
    if (runner->dead)
        runner->hooks.failed(runner->hooks.context, "the guardian of the tasks has died");
}

static void on_read_timer(uv_timer_t *read_timer)
{
    read_reports(read_timer->data);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct runner *runner = poll->data;
    runner->dead = status < 0;
    read_reports(runner);
}

static void watch_guardian(struct runner *runner)
{
    if (runner->reading)
        return;
    const int writing = guardian_flush(runner->parts.guardian) ? 0 : UV_WRITABLE;
    const int reading = runner->held || runner->delaying ? 0 : UV_READABLE;
    const int wanted = runner->dead || runner->stopped ? 0 : reading | writing;
    if (wanted != runner->polled)
        uv_poll_start(&runner->poll, wanted, on_poll);
    runner->polled = wanted;
}

void runner_settle(struct runner *runner)
{
    for (struct answer *answer; (answer = deque_pop_front(&runner->answers)); answer_free(answer))
        if (!runner->stopped)
            runner->hooks.event(runner->hooks.node, &answer->event);
    watch_guardian(runner);
}

struct runner *runner_new(const struct runner_parts *parts, const struct runner_hooks *hooks)
{
    uv_loop_t *loop = parts->loop;
    struct guardian *guardian = parts->guardian;
    struct runner *runner = alloc_zeroed(1, sizeof *runner);
    runner->hooks = *hooks;
    runner->parts = *parts;
    runner->site =
        (struct spawn_request_site){parts->node_name, parts->gpus, guardian_spool(guardian)};
    uv_poll_init(loop, &runner->poll, guardian_descriptor(guardian));
    uv_timer_init(loop, &runner->read_timer);
    runner->poll.data = runner->read_timer.data = runner;
    watch_guardian(runner);
    return runner;
}

void runner_set_pipes(struct runner *runner, struct runner_pipes pipes)
{
    runner->pipes = pipes;
}

void runner_set_sandbox_policy(struct runner *runner, const struct sandbox_policy *policy)
{
    runner->sandbox_policy = policy;
}

void runner_prepare_comparisons(struct runner *runner, uint64_t id, const Wire__Job *spec,
                                const struct words *compared)
{
    runner_job_prepare(runner, id, spec, compared);
}

void runner_stop(struct runner *runner)
{
    runner->stopped = true;
    uv_timer_stop(&runner->read_timer);
    task_lock_drop_all(runner);
    watch_guardian(runner);
}

void runner_hold(struct runner *runner, bool held)
{
    runner->held = held;
    watch_guardian(runner);
}

void runner_pause(struct runner *runner, bool paused)
{
    Wire__Order order = WIRE__ORDER__INIT;
    order.kind = paused || runner->yielding ? WIRE__ORDER__KIND__PAUSE : WIRE__ORDER__KIND__RESUME;
    guardian_order(runner->parts.guardian, &order);
    guardian_flush(runner->parts.guardian);
    watch_guardian(runner);
}

void runner_peek(struct runner *runner, const Wire__Peek *peek)
{
    struct map by_seq = {0};
    size_t cursor = 0;
    for (struct running_task *running; (running = map_next(&runner->running_tasks, &cursor));)
        if (running->start.job == peek->job && running->start_unix_us)
            map_put(&by_seq, running->seq, running);
    Wire__Order order = WIRE__ORDER__INIT;
    order.kind = WIRE__ORDER__KIND__PEEK;
    order.peek = proto_copy(peek);
    for (size_t i = 0; i < peek->n_excerpts; i++) {
        Wire__Excerpt *place = order.peek->excerpts[i];
        const struct running_task *running = map_get(&by_seq, place->seq);
        place->order =
            running && running->start_unix_us == place->start_unix_us ? running->order_id : 0;
    }
    guardian_order(runner->parts.guardian, &order);
    watch_guardian(runner);
    proto_free(order.peek);
    map_free(&by_seq, NULL);
}

bool runner_is_busy(const struct runner *runner)
{
    return runner->running_tasks.count > 0;
}

uint64_t runner_count_orders(const struct runner *runner)
{
    return runner->orders;
}

void runner_list(const struct runner *runner, struct buffer *text)
{
    /* Tasks start in order, so those that are only queued are the latest. */
    uint64_t after = 0;
    for (uint32_t listed = 0; listed < runner->slots; listed++) {
        const struct running_task *oldest = NULL;
        size_t cursor = 0;
        for (const struct running_task *running;
             (running = map_next(&runner->running_tasks, &cursor));)
            if (running->order_id > after && (!oldest || running->order_id < oldest->order_id))
                oldest = running;
        if (!oldest)
            return;
        buffer_format(text, "%s\n", oldest->command);
        after = oldest->order_id;
    }
}

void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    runner->stopped = true;
    map_free(&runner->running_tasks, running_task_free);
    map_free(&runner->questions, free);
    map_free(&runner->jobs, runner_job_unref);
    deque_free(&runner->answers, answer_free);
    free(runner);
}
