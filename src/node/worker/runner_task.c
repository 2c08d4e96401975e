/* From EFFECT_START to EVENT_EXITED. An attempt passes through the phases of a running task in
 * order, and skips those that it has no files for. */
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

struct running_task *runner_task_open(struct runner_job *job, uint32_t slot)
{
    struct running_task *running_task = alloc_zeroed(1, sizeof *running_task);
    *running_task =
        (struct running_task){.job = job, .start.slot = slot, .work.data = running_task};
    job->holders++;
    map_put(&job->runner->running_tasks, slot, running_task);
    return running_task;
}

void runner_task_free(void *pointer)
{
    struct running_task *running_task = pointer;
    if (running_task->fetch && !running_task->job->runner->stopped)
        blob_transfer_release(running_task->fetch);
    lock_client_close(running_task->lock_client);
    runner_job_let_go(running_task->job);
    task_files_free(&running_task->task_files);
    proto_free(running_task->task);
    proto_free(running_task->result);
    free(running_task->command);
    free(running_task->lost_output);
    free(running_task);
}

static void finish(struct running_task *running_task)
{
    struct runner *runner = running_task->job->runner;
    const uint32_t slot = running_task->start.slot;
    runner_answer(runner,
                  (struct event){EVENT_EXITED, .exited = {.slot = slot,
                                                          .lane = running_task->lane,
                                                          .killed = running_task->killed}},
                  running_task->result, NULL);
    running_task->result = NULL;
    runner_task_free(map_take(&runner->running_tasks, slot));
    runner_stage_wake(runner);
}

static void strike(uv_work_t *work)
{
    struct running_task *running_task = work->data;
    task_files_stage_out(&running_task->task_files, running_task->job->runner->parts.store,
                         running_task->result, running_task->killed);
}

static void on_struck(uv_work_t *work, int status)
{
    (void)status;
    struct running_task *running_task = work->data;
    struct runner *runner = running_task->job->runner;
    finish(running_task);
    runner_settle(runner);
}

/* The running task has its result. */
static void conclude(struct running_task *running_task)
{
    running_task->phase = RUNNING_TASK_STRIKING;
    if (task_files_need_stage_out(&running_task->task_files, running_task->result))
        uv_queue_work(running_task->job->runner->parts.loop, &running_task->work, strike,
                      on_struck);
    else
        finish(running_task);
}

static void launch(struct running_task *running_task)
{
    if (running_task->job->job_env.spec->lock[0] && !running_task->seat) {
        runner_lock_take(running_task);
        return;
    }
    struct runner *runner = running_task->job->runner;
    struct spawn_request spawn_request;
    struct error error;
    const bool worded =
        spawn_request_for_task(&spawn_request, &runner->site, &running_task->job->job_env,
                               &running_task->task_files, &running_task->start, &error);
    runner_lock_describe(running_task, &spawn_request);
    if (worded && runner->hooks.starting)
        runner->hooks.starting(runner->hooks.context, &spawn_request.values);
    const bool sent = worded && runner_send(running_task, &spawn_request, &error);
    spawn_request_free(&spawn_request);
    if (sent)
        return;
    running_task->result = runner_unstarted(false, error.text);
    conclude(running_task);
}

void runner_task_proceed(struct running_task *running_task, const char *trouble)
{
    if (trouble)
        running_task->result = runner_unstarted(true, trouble);
    if (running_task->result)
        conclude(running_task);
    else
        launch(running_task);
}

/* A queued start keeps its lanes through staging, so the guardian still caps what runs. */
void runner_task_start(struct runner *runner, const struct attempt_start *start)
{
    if (start->slots) /* a comparison has none */
        runner->slots = start->slots;
    struct running_task *running_task =
        runner_task_open(map_get(&runner->jobs, start->job), start->slot);
    running_task->start = *start;
    running_task->seq = start->task->seq;
    if (!task_files_are_needed(&running_task->job->job_env, start->task)) {
        launch(running_task);
        return;
    }
    running_task->start.task = running_task->task = proto_copy(start->task);
    runner_stage_begin(running_task);
}

void runner_task_kill(struct running_task *running_task, Wire__Order__Kind kind)
{
    if (!running_task || running_task->phase == RUNNING_TASK_STRIKING)
        return;
    if (running_task->phase == RUNNING_TASK_ORDERED) {
        const Wire__Job *spec = running_task->job->job_env.spec;
        Wire__Order spawn_request = WIRE__ORDER__INIT;
        spawn_request.kind = kind;
        spawn_request.id = running_task->spawn_request;
        spawn_request.slot = running_task->start.slot;
        spawn_request.kill_steps = spec->kill_steps;
        spawn_request.n_kill_steps = spec->n_kill_steps;
        guardian_order(running_task->job->runner->parts.guardian, &spawn_request);
        return;
    }
    running_task->killed = true;
    if (running_task->phase == RUNNING_TASK_FETCHING ||
        running_task->phase == RUNNING_TASK_LOCKING) {
        running_task->result = runner_unstarted(false, "");
        conclude(running_task);
    }
}

static void raise_report(const struct runner *runner, const Wire__Report *report,
                         const Wire__Chunk *chunk, bool more)
{
    struct event event =
        chunk ? (struct event){EVENT_CHUNK, .output = {report->slot, report->lane, chunk}}
              : (struct event){EVENT_EXITED, .exited = {report->slot, report->lane, report->result,
                                                        report->killed}};
    event.more = more;
    runner->hooks.event(runner->hooks.node, &event);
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
        part.size = MIN(bytes.size - at, VALIDATE_MAX_INLINE_BYTES);
        part.data = (ProtobufCBinaryData){part.size, (uint8_t *)bytes.data + at};
        raise_report(runner, report, &chunk, false);
    }
    buffer_free(&bytes);
    unlink(output->path);
    return whole;
}

static void take_chunk(struct running_task *running_task, const Wire__Report *report)
{
    const struct runner *runner = running_task->job->runner;
    const Wire__Output *output = report->chunk->out ? report->chunk->out : report->chunk->err;
    struct error error;
    if (running_task->lost_output) {
        capture_remove_spools(output, NULL);
    } else if (!running_task->job->job_env.away || !output->path[0]) {
        raise_report(runner, report, report->chunk, false);
    } else if (!raise_inline(runner, report, output, &error)) {
        running_task->lost_output = alloc_string(error.text);
        runner_task_kill(running_task, WIRE__ORDER__KIND__KILL);
    }
}

/* The other signals end the run, which says so itself. */
static void tell_of_interruption(const struct running_task *running_task, int signal)
{
    if (!signal || signal == SIGINT || signal == SIGTERM || signal == SIGQUIT)
        return;
    const struct runner_hooks *hooks = &running_task->job->runner->hooks;
    struct error news;
    error_format(&news, "SIG%s interrupted task %" PRIu64 ", which is not done",
                 sigabbrev_np(signal), running_task->seq);
    hooks->warn(hooks->context, news.text);
}

void runner_task_report(struct running_task *running_task, const Wire__Report *report)
{
    struct runner *runner = running_task->job->runner;
    const bool away = running_task->job->job_env.away;
    if (!report->result) {
        take_chunk(running_task, report);
        return;
    }
    runner->ordered--;
    if (report->slot >= RUNNER_FIRST_SETUP_SLOT) {
        runner_job_end_setup(running_task->job, report->result);
        runner_task_free(map_take(&runner->running_tasks, report->slot));
        return;
    }
    tell_of_interruption(running_task, report->interrupted_by);
    if (running_task->lost_output) {
        capture_remove_spools(report->result->out, report->result->err);
        running_task->result = runner_unstarted(true, running_task->lost_output);
        running_task->lane = report->lane;
        conclude(running_task);
    } else if ((away || running_task->job->job_env.spec->stage) &&
               task_files_need_stage_out(&running_task->task_files, report->result)) {
        running_task->result = proto_copy(report->result);
        running_task->lane = report->lane;
        running_task->killed = report->killed;
        conclude(running_task);
    } else {
        const bool is_call = running_task->job->job_env.spec->function;
        runner_task_free(map_take(&runner->running_tasks, report->slot));
        raise_report(runner, report, NULL, is_call);
    }
}
