#include "node/runner.h"

#include "base/deque.h"
#include "base/file.h"
#include "base/map.h"
#include "host/machine.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FIRST_SETUP_SLOT = 1 << 20, /* above any task's */
    ENVIRONMENT_MAX_BYTES = 8 << 20,
    /* With this many tasks queued, reports are read in bursts, well within PACE_HORIZON_US. */
    NAP_MIN_QUEUED = 4,
    NAP_MS = 8,
    BURST_REPORTS = 64,
};

/* A process that the guardian was asked for. */
struct errand {
    uint64_t order;
    uint64_t job;
    char *command;
};

/* An event that waits for the core's step to end. */
struct answer {
    struct event event;
    Wire__Result result;
    struct error error;
};

struct runner {
    struct runner_hooks hooks;
    struct guardian *guardian;
    struct order_site site;
    uv_poll_t poll;
    uv_timer_t nap;
    uint32_t slots;
    int polled;
    bool napping;
    bool reading; /* orders wait, to go in one message */
    bool held;
    bool dead;
    bool stopped;
    struct map jobs;
    struct map errands; /* by slot */
    struct deque answers;
    uint64_t orders;
};

static void errand_free(void *pointer)
{
    struct errand *errand = pointer;
    if (errand)
        free(errand->command);
    free(errand);
}

static void job_free(void *pointer)
{
    struct order_job *job = pointer;
    recipe_free(&job->recipe);
    shortcut_free(job->shortcut);
    proto_free(job->spec);
    free(job->environment_path);
    free(job);
}

static struct answer *answer_later(struct runner *runner, struct event event)
{
    struct answer *answer = alloc_zeroed(1, sizeof *answer);
    answer->event = event;
    deque_push_back(&runner->answers, answer);
    return answer;
}

static void answer_prepared(struct runner *runner, uint64_t job, const struct error *trouble)
{
    struct answer *answer = answer_later(runner, (struct event){EVENT_PREPARED, .job = job});
    if (trouble) {
        answer->error = *trouble;
        answer->event.trouble = answer->error.text;
    }
}

static bool send_errand(struct runner *runner, struct order *order, uint64_t job, uint32_t slot,
                        struct error *error)
{
    order->wire.id = ++runner->orders;
    order->wire.slot = slot;
    if (!guardian_order(runner->guardian, &order->wire))
        return fail(error, "the command and its paths pass the limit of %d bytes",
                    GUARDIAN_MESSAGE_MAX_BYTES);
    struct errand *errand = alloc_zeroed(1, sizeof *errand);
    *errand = (struct errand){order->wire.id, job, buffer_take(&order->command)};
    map_put(&runner->errands, slot, errand);
    return true;
}

static bool start_setup(struct runner *runner, uint64_t id, struct order_job *job,
                        struct error *error)
{
    uint32_t slot = FIRST_SETUP_SLOT;
    while (map_get(&runner->errands, slot))
        slot++;
    job->environment_path = alloc_format("%s/environment-%" PRIu64, runner->site.spool, id);
    struct order order;
    order_for_setup(&order, &runner->site, job);
    const bool sent = send_errand(runner, &order, id, slot, error);
    order_free(&order);
    return sent;
}

static void prepare(struct runner *runner, uint64_t id, const Wire__Job *spec)
{
    struct order_job *job = alloc_zeroed(1, sizeof *job);
    job->spec = proto_copy(spec);
    map_put(&runner->jobs, id, job);
    struct error error;
    if (!recipe_compile(&job->recipe, job->spec, &error) ||
        (spec->setup[0] && !start_setup(runner, id, job, &error))) {
        answer_prepared(runner, id, &error);
    } else if (!spec->setup[0]) {
        job->shortcut = shortcut_new(spec->syntax->shell, environ);
        answer_prepared(runner, id, NULL);
    }
}

static bool adopt_environment(struct order_job *job, struct error *error)
{
    struct buffer text = {0};
    struct words variables = {0};
    const bool read = file_read_all(job->environment_path, ENVIRONMENT_MAX_BYTES, &text);
    for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
        words_add(&variables, text.data + at);
    if (read && variables.count)
        job->shortcut = shortcut_new(job->spec->syntax->shell, variables.items);
    words_free(&variables);
    buffer_free(&text);
    return job->shortcut || fail(error, "--setup left its shell, so it left no environment");
}

static void repeat_setup_output(struct runner *runner, const Wire__Output *output)
{
    if (!output)
        return;
    const int size = (int)output->data.len;
    const char *bytes = (const char *)output->data.data;
    char *text =
        size ? alloc_format("--setup: %.*s", size - (bytes[size - 1] == '\n'), bytes)
             : alloc_format("--setup wrote %" PRIu64 " bytes, too many to show", output->size);
    runner->hooks.warn(runner->hooks.context, text);
    free(text);
}

static void end_setup(struct runner *runner, uint64_t id, const Wire__Result *result)
{
    repeat_setup_output(runner, result->out);
    repeat_setup_output(runner, result->err);
    runner_discard(result->out, result->err);
    struct order_job *job = map_get(&runner->jobs, id);
    if (!job)
        return;
    struct error error;
    bool ready = false;
    if (result->trouble[0])
        error_format(&error, "--setup failed: %s", result->trouble);
    else if (result_failed(result))
        error_format(&error, "--setup failed with status %" PRIu32, result_status(result));
    else
        ready = adopt_environment(job, &error);
    answer_prepared(runner, id, ready ? NULL : &error);
}

static void start(struct runner *runner, const struct effect *effect)
{
    runner->slots = effect->slots;
    struct order order;
    struct error error;
    const bool worded =
        order_for_task(&order, &runner->site, map_get(&runner->jobs, effect->job), effect, &error);
    if (worded && runner->hooks.starting)
        runner->hooks.starting(runner->hooks.context, &order.values);
    if (!worded || !send_errand(runner, &order, effect->job, effect->slot, &error)) {
        struct answer *answer =
            answer_later(runner, (struct event){EVENT_EXITED, .slot = effect->slot});
        answer->error = error;
        wire__result__init(&answer->result);
        answer->result.exit_code = RESULT_NOT_RUN;
        answer->result.trouble = answer->error.text;
        answer->event.result = &answer->result;
    }
    order_free(&order);
}

static void kill_slot(struct runner *runner, uint32_t slot, Wire__Order__Kind kind)
{
    const struct errand *errand = map_get(&runner->errands, slot);
    if (!errand)
        return;
    const struct order_job *job = map_get(&runner->jobs, errand->job);
    Wire__Order order = WIRE__ORDER__INIT;
    order.kind = kind;
    order.id = errand->order;
    order.slot = slot;
    order.kill_steps = job->spec->kill_steps;
    order.n_kill_steps = job->spec->n_kill_steps;
    guardian_order(runner->guardian, &order);
}

static void forget(struct runner *runner, uint64_t id)
{
    for (size_t i = 0; i < runner->errands.capacity; i++) {
        const struct map_entry *entry = &runner->errands.entries[i];
        if (entry->value && ((const struct errand *)entry->value)->job == id)
            kill_slot(runner, (uint32_t)entry->key, WIRE__ORDER__KIND__KILL);
    }
    struct order_job *job = map_take(&runner->jobs, id);
    if (job->environment_path)
        unlink(job->environment_path);
    job_free(job);
}

void runner_act(struct runner *runner, const struct effect *effect)
{
    if (effect->kind == EFFECT_PREPARE)
        prepare(runner, effect->job, effect->spec);
    else if (effect->kind == EFFECT_START)
        start(runner, effect);
    else if (effect->kind == EFFECT_KILL)
        kill_slot(runner, effect->slot, WIRE__ORDER__KIND__KILL);
    else if (effect->kind == EFFECT_WITHDRAW)
        kill_slot(runner, effect->slot, WIRE__ORDER__KIND__WITHDRAW);
    else if (effect->kind == EFFECT_FORGET)
        forget(runner, effect->job);
    else
        answer_later(runner, (struct event){EVENT_PROBED, .load = machine_load(),
                                            .free_bytes = machine_free_bytes()});
}

static void take_report(struct runner *runner, const Wire__Report *report)
{
    struct errand *errand = report->result ? map_take(&runner->errands, report->slot) : NULL;
    if (errand && report->slot >= FIRST_SETUP_SLOT)
        end_setup(runner, errand->job, report->result);
    else
        runner->hooks.event(runner->hooks.node,
                            &(struct event){report->result ? EVENT_EXITED : EVENT_CHUNK,
                                            .slot = report->slot, .lane = report->lane,
                                            .chunk = report->chunk, .result = report->result,
                                            .killed = report->killed});
    errand_free(errand);
}

static void on_nap_over(uv_timer_t *nap);

static void read_reports(struct runner *runner)
{
    Wire__Report *reports[BURST_REPORTS];
    size_t count = 0;
    while (!runner->held && count < BURST_REPORTS &&
           (reports[count] = guardian_receive(runner->guardian, &runner->dead)))
        count++;
    runner->reading = true;
    if (runner->hooks.reporting)
        runner->hooks.reporting(runner->hooks.context);
    for (size_t i = 0; i < count; i++) {
        if (!runner->stopped)
            take_report(runner, reports[i]);
        proto_free(reports[i]);
    }
    runner->reading = false;
    runner->napping = !runner->stopped && count > 0 && count < BURST_REPORTS &&
                      runner->errands.count >= (size_t)runner->slots + NAP_MIN_QUEUED;
    if (runner->napping)
        uv_timer_start(&runner->nap, on_nap_over, NAP_MS, 0);
    runner_settle(runner);
    if (runner->dead)
        runner->hooks.failed(runner->hooks.context, "the guardian of the tasks has died");
}

static void on_nap_over(uv_timer_t *nap)
{
    read_reports(nap->data);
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
    const int writing = guardian_flush(runner->guardian) ? 0 : UV_WRITABLE;
    const int reading = runner->held || runner->napping ? 0 : UV_READABLE;
    const int wanted = runner->dead || runner->stopped ? 0 : reading | writing;
    if (wanted != runner->polled)
        uv_poll_start(&runner->poll, wanted, on_poll);
    runner->polled = wanted;
}

void runner_settle(struct runner *runner)
{
    for (struct answer *answer; (answer = deque_pop_front(&runner->answers)); free(answer))
        runner->hooks.event(runner->hooks.node, &answer->event);
    watch_guardian(runner);
}

struct runner *runner_new(const struct runner_parts *parts, const struct runner_hooks *hooks)
{
    uv_loop_t *loop = parts->loop;
    struct guardian *guardian = parts->guardian;
    struct runner *runner = alloc_zeroed(1, sizeof *runner);
    runner->hooks = *hooks;
    runner->guardian = guardian;
    runner->site = (struct order_site){parts->node_name, parts->gpus, guardian_spool(guardian)};
    uv_poll_init(loop, &runner->poll, guardian_descriptor(guardian));
    uv_timer_init(loop, &runner->nap);
    runner->poll.data = runner->nap.data = runner;
    watch_guardian(runner);
    return runner;
}

void runner_stop(struct runner *runner)
{
    runner->stopped = true;
    uv_timer_stop(&runner->nap);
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
    order.kind = paused ? WIRE__ORDER__KIND__PAUSE : WIRE__ORDER__KIND__RESUME;
    guardian_order(runner->guardian, &order);
    guardian_flush(runner->guardian);
    watch_guardian(runner);
}

void runner_list(const struct runner *runner, struct buffer *text)
{
    /* Tasks start in order, so those that are only queued are the latest. */
    uint64_t after = 0;
    for (uint32_t listed = 0; listed < runner->slots; listed++) {
        const struct errand *oldest = NULL;
        size_t cursor = 0;
        for (const struct errand *errand; (errand = map_next(&runner->errands, &cursor));)
            if (errand->order > after && (!oldest || errand->order < oldest->order))
                oldest = errand;
        if (!oldest)
            return;
        buffer_format(text, "%s\n", oldest->command);
        after = oldest->order;
    }
}

void runner_discard(const Wire__Output *out, const Wire__Output *err)
{
    if (out && out->path[0])
        unlink(out->path);
    if (err && err->path[0])
        unlink(err->path);
}

void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    map_free(&runner->jobs, job_free);
    map_free(&runner->errands, errand_free);
    deque_free(&runner->answers, free);
    free(runner);
}
