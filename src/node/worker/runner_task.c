/* From EFFECT_START to EVENT_EXITED. An attempt passes through the phases of an errand in order,
 * and skips those that it has no files for. */
#include "node/worker/runner_state.h"

#include "base/file.h"
#include "host/guardian/capture.h"
#include "node/worker/runner_stage.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/validate.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

struct errand *runner_task_open(struct runner_job *job, uint32_t slot)
{
    struct errand *errand = alloc_zeroed(1, sizeof *errand);
    *errand = (struct errand){.job = job, .start.slot = slot, .work.data = errand};
    job->holders++;
    map_put(&job->runner->errands, slot, errand);
    return errand;
}

void runner_task_free(void *pointer)
{
    struct errand *errand = pointer;
    if (errand->fetch && !errand->job->runner->stopped)
        courier_release(errand->fetch);
    petition_close(errand->petition);
    runner_job_let_go(errand->job);
    stage_free(&errand->stage);
    proto_free(errand->task);
    proto_free(errand->result);
    free(errand->command);
    free(errand->lost_output);
    free(errand);
}

static void finish(struct errand *errand)
{
    struct runner *runner = errand->job->runner;
    const uint32_t slot = errand->start.slot;
    runner_answer(
        runner,
        (struct event){EVENT_EXITED, .slot = slot, .lane = errand->lane, .killed = errand->killed},
        errand->result, NULL);
    errand->result = NULL;
    runner_task_free(map_take(&runner->errands, slot));
    runner_stage_wake(runner);
}

static void strike(uv_work_t *work)
{
    struct errand *errand = work->data;
    stage_strike(&errand->stage, errand->job->runner->parts.store, errand->result, errand->killed);
}

static void on_struck(uv_work_t *work, int status)
{
    (void)status;
    struct errand *errand = work->data;
    struct runner *runner = errand->job->runner;
    finish(errand);
    runner_settle(runner);
}

/* The errand has its result. */
static void conclude(struct errand *errand)
{
    errand->phase = ERRAND_STRIKING;
    if (stage_needs_strike(&errand->stage, errand->result))
        uv_queue_work(errand->job->runner->parts.loop, &errand->work, strike, on_struck);
    else
        finish(errand);
}

static void launch(struct errand *errand)
{
    if (errand->job->lodging.spec->lock[0] && !errand->seat) {
        runner_lock_take(errand);
        return;
    }
    struct runner *runner = errand->job->runner;
    struct order order;
    struct error error;
    const bool worded = order_for_task(&order, &runner->site, &errand->job->lodging, &errand->stage,
                                       &errand->start, &error);
    runner_lock_describe(errand, &order);
    if (worded && runner->hooks.starting)
        runner->hooks.starting(runner->hooks.context, &order.values);
    const bool sent = worded && runner_send(errand, &order, &error);
    order_free(&order);
    if (sent)
        return;
    errand->result = runner_unstarted(false, error.text);
    conclude(errand);
}

void runner_task_proceed(struct errand *errand, const char *trouble)
{
    if (trouble)
        errand->result = runner_unstarted(true, trouble);
    if (errand->result)
        conclude(errand);
    else
        launch(errand);
}

/* A queued start keeps its lanes through staging, so the guardian still caps what runs. */
void runner_task_start(struct runner *runner, const struct effect *start)
{
    if (start->slots) /* a comparison has none */
        runner->slots = start->slots;
    struct errand *errand = runner_task_open(map_get(&runner->jobs, start->job), start->slot);
    errand->start = *start;
    errand->seq = start->task->seq;
    if (!stage_is_needed(&errand->job->lodging, start->task)) {
        launch(errand);
        return;
    }
    errand->start.task = errand->task = proto_copy(start->task);
    runner_stage_begin(errand);
}

void runner_task_kill(struct errand *errand, Wire__Order__Kind kind)
{
    if (!errand || errand->phase == ERRAND_STRIKING)
        return;
    if (errand->phase == ERRAND_ORDERED) {
        const Wire__Job *spec = errand->job->lodging.spec;
        Wire__Order order = WIRE__ORDER__INIT;
        order.kind = kind;
        order.id = errand->order;
        order.slot = errand->start.slot;
        order.kill_steps = spec->kill_steps;
        order.n_kill_steps = spec->n_kill_steps;
        guardian_order(errand->job->runner->parts.guardian, &order);
        return;
    }
    errand->killed = true;
    if (errand->phase == ERRAND_FETCHING || errand->phase == ERRAND_LOCKING) {
        errand->result = runner_unstarted(false, "");
        conclude(errand);
    }
}

static void raise_report(const struct runner *runner, const Wire__Report *report,
                         const Wire__Chunk *chunk, bool more)
{
    runner->hooks.event(runner->hooks.node,
                        &(struct event){chunk ? EVENT_CHUNK : EVENT_EXITED, .slot = report->slot,
                                        .lane = report->lane, .chunk = chunk,
                                        .result = report->result, .killed = report->killed,
                                        .more = more});
}

/* The file is small, and was written a moment ago. */
static bool raise_inline(const struct runner *runner, const Wire__Report *report,
                         const Wire__Output *output, struct error *error)
{
    struct buffer bytes = {0};
    const bool whole = (file_read_all(output->path, output->size, &bytes) ||
                        fail_errno(error, "cannot read a task's output from %s", output->path)) &&
                       (bytes.size == output->size ||
                        fail(error, "a task's output in %s has been cut short", output->path));
    Wire__Output part = WIRE__OUTPUT__INIT;
    Wire__Chunk chunk = *report->chunk;
    *(chunk.out ? &chunk.out : &chunk.err) = &part;
    for (size_t at = 0; whole && at < bytes.size; at += part.size, chunk.first = false) {
        part.size = MIN(bytes.size - at, VET_MAX_INLINE_BYTES);
        part.data = (ProtobufCBinaryData){part.size, (uint8_t *)bytes.data + at};
        raise_report(runner, report, &chunk, false);
    }
    buffer_free(&bytes);
    unlink(output->path);
    return whole;
}

static void take_chunk(struct errand *errand, const Wire__Report *report)
{
    const struct runner *runner = errand->job->runner;
    const Wire__Output *output = report->chunk->out ? report->chunk->out : report->chunk->err;
    struct error error;
    if (errand->lost_output) {
        capture_remove_spools(output, NULL);
    } else if (!errand->job->lodging.away || !output->path[0]) {
        raise_report(runner, report, report->chunk, false);
    } else if (!raise_inline(runner, report, output, &error)) {
        errand->lost_output = alloc_string(error.text);
        runner_task_kill(errand, WIRE__ORDER__KIND__KILL);
    }
}

/* The other signals end the run, which says so itself. */
static void tell_of_interruption(const struct errand *errand, int signal)
{
    if (!signal || signal == SIGINT || signal == SIGTERM || signal == SIGQUIT)
        return;
    const struct runner_hooks *hooks = &errand->job->runner->hooks;
    struct error news;
    error_format(&news, "SIG%s interrupted task %" PRIu64 ", which is not done",
                 sigabbrev_np(signal), errand->seq);
    hooks->warn(hooks->context, news.text);
}

void runner_task_report(struct errand *errand, const Wire__Report *report)
{
    struct runner *runner = errand->job->runner;
    const bool away = errand->job->lodging.away;
    if (!report->result) {
        take_chunk(errand, report);
        return;
    }
    runner->ordered--;
    if (report->slot >= RUNNER_FIRST_SETUP_SLOT) {
        runner_job_end_setup(errand->job, report->result);
        runner_task_free(map_take(&runner->errands, report->slot));
        return;
    }
    tell_of_interruption(errand, report->interrupted_by);
    if (errand->lost_output) {
        capture_remove_spools(report->result->out, report->result->err);
        errand->result = runner_unstarted(true, errand->lost_output);
        errand->lane = report->lane;
        conclude(errand);
    } else if ((away || errand->job->lodging.spec->stage) &&
               stage_needs_strike(&errand->stage, report->result)) {
        errand->result = proto_copy(report->result);
        errand->lane = report->lane;
        errand->killed = report->killed;
        conclude(errand);
    } else {
        const bool is_call = errand->job->lodging.spec->function;
        runner_task_free(map_take(&runner->errands, report->slot));
        raise_report(runner, report, NULL, is_call);
    }
}
