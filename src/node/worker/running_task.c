#include "node/worker/running_task.h"

#include "base/file.h"
#include "host/guardian/capture.h"
#include "host/shared_pipe.h"
#include "host/signals.h"
#include "node/worker/runner_job.h"
#include "node/worker/share_hint.h"
#include "node/worker/task_fetch.h"
#include "node/worker/task_lock.h"
#include "wire/proto.h"
#include "wire/range.h"
#include "wire/result.h"
#include "wire/validate.h"

#include <assert.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

Wire__Result *running_task_unstarted(bool broken, const char *trouble)
{
    Wire__Result result = WIRE__RESULT__INIT;
    result.kind = broken ? WIRE__RESULT__KIND__BROKEN : WIRE__RESULT__KIND__RAN;
    result.exit_code = RESULT_NOT_RUN;
    result.trouble = proto_borrow(trouble);
    return proto_copy(&result);
}

struct running_task *running_task_new(struct runner_job *job, uint32_t slot)
{
    struct running_task *running = alloc_zeroed(1, sizeof *running);
    *running = (struct running_task){.job = job, .start.slot = slot, .work.data = running};
    job->ref_count++;
    map_put(&job->runner->running_tasks, slot, running);
    return running;
}

void running_task_free(void *pointer)
{
    struct running_task *running = pointer;
    if (running->fetch && !running->job->runner->stopped)
        blob_transfer_release(running->fetch);
    const struct runner *runner = running->job->runner;
    if (running->pipe && !runner->stopped)
        runner->pipes.close(runner->pipes.context, running->pipe);
    lock_client_close(running->lock.client);
    runner_job_unref(running->job);
    task_files_free(&running->files);
    proto_free(running->task);
    proto_free(running->result);
    free(running->command);
    free(running->lost_output);
    free(running);
}

static void finish(struct running_task *running)
{
    struct runner *runner = running->job->runner;
    const uint32_t slot = running->start.slot;
    runner_answer(runner,
                  (struct event){EVENT_EXITED, .exited = {.slot = slot,
                                                          .lane = running->lane,
                                                          .killed = running->killed,
                                                          .stopped = running->stopped}},
                  running->result, NULL);
    running->result = NULL;
    running_task_free(map_take(&runner->running_tasks, slot));
    task_fetch_wake(runner);
}

static bool may_lack_share(const struct running_task *running, const Wire__Result *result)
{
    return running->job->job_env.sandbox.policy && running->command &&
           result->kind == WIRE__RESULT__KIND__RAN && result->exit_code;
}

static bool needs_stage_out(const struct running_task *running, const Wire__Result *result)
{
    return task_files_need_stage_out(&running->files, result) || may_lack_share(running, result);
}

static void stage_out(uv_work_t *work)
{
    struct running_task *running = work->data;
    const struct job_env *job_env = &running->job->job_env;
    task_files_refuse_left(&running->files, job_env, running->result);
    if (!running->killed && may_lack_share(running, running->result))
        share_hint_add(job_env, running->job->runner->site.node_name, running->command,
                       running->files.flow, running->result);
    task_files_stage_out(
        &running->files, running->job->runner->parts.store, running->result, running->killed,
        !running->job->runner->parts.beside_client && !running->job->job_env.spec->login_directory);
}

static void on_staged_out(uv_work_t *work, int status)
{
    (void)status;
    struct running_task *running = work->data;
    struct runner *runner = running->job->runner;
    finish(running);
    runner_settle(runner);
}

/* The running task has its result. */
static void conclude(struct running_task *running)
{
    running->phase = RUNNING_TASK_STAGING_OUT;
    if (needs_stage_out(running, running->result))
        uv_queue_work(running->job->runner->parts.loop, &running->work, stage_out, on_staged_out);
    else
        finish(running);
}

static bool connect_pipe(struct running_task *running, struct spawn_request *request,
                         struct error *error)
{
    const struct runner_pipes *pipes = &running->job->runner->pipes;
    const Wire__Job *spec = running->job->job_env.spec;
    if (!pipes->open || request->wire.n_input || !(spec->shares_stream || spec->reads_terminal))
        return true;
    wire__file_part__init(&request->pipe);
    request->pipe.offset = SHARED_PIPE_OFFSET;
    request->pipe_list = &request->pipe;
    request->wire.input = &request->pipe_list;
    request->wire.n_input = 1;
    running->pipe = pipes->open(pipes->context, running->seq, &request->pipe.path, error);
    return running->pipe;
}

static void launch(struct running_task *running)
{
    if (running->job->job_env.spec->lock[0] && !running->lock.seat) {
        task_lock_take(running);
        return;
    }
    struct runner *runner = running->job->runner;
    struct spawn_request request;
    struct error error;
    const bool described = spawn_request_for_task(&request, &runner->site, &running->job->job_env,
                                                  &running->files, &running->start, &error) &&
                           connect_pipe(running, &request, &error);
    task_lock_describe(running, &request);
    request.wire.tasks = running->tasks;
    if (running->job->compared)
        job_sandbox_confine_one(&running->job->job_env.sandbox, WIRE__SANDBOX__USE__ONCE,
                                WIRE__MOUNT__KIND__READ, running->job->compared, &request.sandbox,
                                &request.wire);
    request.wire.node_memory_bytes = running->start.node_memory_bytes;
    request.wire.memory_limit_bytes = running->job->job_env.spec->memory_limit_bytes;
    request.wire.min_free_bytes = running->job->job_env.spec->min_free_bytes;
    if (described && runner->hooks.starting)
        runner->hooks.starting(runner->hooks.context, &request.values);
    const bool sent = described && runner_send(running, &request, &error);
    spawn_request_free(&request);
    if (sent)
        return;
    running->result = running_task_unstarted(false, error.text);
    conclude(running);
}

void running_task_proceed(struct running_task *running, const char *trouble)
{
    assert(running->phase < RUNNING_TASK_ORDERED);
    if (trouble)
        running->result = running_task_unstarted(true, trouble);
    if (running->result)
        conclude(running);
    else
        launch(running);
}

/* A queued start keeps its lanes through staging, so the guardian still caps what runs. */
void running_task_start(struct runner *runner, const struct attempt_start *start)
{
    if (start->slots) /* a comparison has none */
        runner->slots = start->slots;
    struct running_task *running =
        running_task_new(map_get(&runner->jobs, start->job), start->slot);
    running->start = *start;
    running->seq = start->task->seq;
    running->tasks = range_count(start->task);
    if (!task_files_are_needed(&running->job->job_env, start->task)) {
        launch(running);
        return;
    }
    const Wire__Task first = range_part(start->task, 0, 1);
    running->start.task = running->task = proto_copy(&first);
    task_fetch_begin(running);
}

void running_task_kill(struct running_task *running, Wire__Order__Kind kind)
{
    if (!running || running->phase == RUNNING_TASK_STAGING_OUT)
        return;
    if (running->phase == RUNNING_TASK_ORDERED) {
        const Wire__Job *spec = running->job->job_env.spec;
        Wire__Order order = WIRE__ORDER__INIT;
        order.kind = kind;
        order.id = running->order_id;
        order.slot = running->start.slot;
        order.kill_steps = spec->kill_steps;
        order.n_kill_steps = spec->n_kill_steps;
        order.signal = running->first_kill_signal;
        guardian_order(running->job->runner->parts.guardian, &order);
        return;
    }
    running->killed = true;
    if (running->phase == RUNNING_TASK_FETCHING || running->phase == RUNNING_TASK_LOCKING) {
        running->result = running_task_unstarted(false, "");
        conclude(running);
    }
}

void running_task_signal(struct running_task *running, uint32_t number, bool begins_kill)
{
    if (!running || running->phase != RUNNING_TASK_ORDERED)
        return;
    Wire__Order order = WIRE__ORDER__INIT;
    order.kind = WIRE__ORDER__KIND__SIGNAL;
    order.id = running->order_id;
    order.signal = number;
    if (begins_kill)
        running->first_kill_signal = number;
    else
        guardian_order(running->job->runner->parts.guardian, &order);
    if (begins_kill && number == SIGKILL)
        running_task_kill(running, WIRE__ORDER__KIND__KILL);
}

static void raise_report(const struct runner *runner, const Wire__Report *report,
                         const Wire__Chunk *chunk, bool more)
{
    struct event event =
        chunk ? (struct event){EVENT_CHUNK, .output = {report->slot, report->lane, chunk}}
              : (struct event){EVENT_EXITED, .exited = {report->slot, report->lane, report->result,
                                                        report->killed, report->stopped}};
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

static void take_chunk(struct running_task *running, const Wire__Report *report)
{
    const struct runner *runner = running->job->runner;
    const Wire__Output *output = report->chunk->out ? report->chunk->out : report->chunk->err;
    struct error error;
    if (running->lost_output) {
        capture_remove_spools(output, NULL);
    } else if (!running->job->job_env.remote || !output->path[0]) {
        raise_report(runner, report, report->chunk, false);
    } else if (!raise_inline(runner, report, output, &error)) {
        running->lost_output = alloc_string(error.text);
        running_task_kill(running, WIRE__ORDER__KIND__KILL);
    }
}

/* The other signals end the run, which says so itself. */
static void tell_of_interruption(const struct running_task *running, int signal)
{
    if (!signal || signal == SIGINT || signal == SIGTERM || signal == SIGQUIT)
        return;
    const struct runner_hooks *hooks = &running->job->runner->hooks;
    struct error news;
    error_format(&news, "SIG%s interrupted task %" PRIu64 ", which is not done",
                 signals_name(signal), running->seq);
    hooks->warn(hooks->context, news.text);
}

void running_task_report(struct running_task *running, const Wire__Report *report)
{
    struct runner *runner = running->job->runner;
    const bool remote = running->job->job_env.remote;
    if (report->chunk) {
        take_chunk(running, report);
        return;
    }
    if (!report->result) {
        running->seq += report->done ? range_result_count(report->done) : 0;
        running->start_unix_us = report->start_unix_us;
        runner->hooks.event(
            runner->hooks.node,
            &(struct event){EVENT_RUNNING,
                            .running = {report->slot, report->lane, report->age_ms, report->done,
                                        report->stopped, report->start_unix_us}});
        return;
    }
    running->stopped = report->stopped;
    assert(running->phase == RUNNING_TASK_ORDERED && runner->ordered > 0);
    runner->ordered--;
    if (report->slot >= RUNNER_FIRST_SETUP_SLOT) {
        runner_job_end_setup(running->job, report->result);
        running_task_free(map_take(&runner->running_tasks, report->slot));
        return;
    }
    tell_of_interruption(running, report->interrupted_by);
    if (running->lost_output) {
        capture_remove_spools(report->result->out, report->result->err);
        running->result = running_task_unstarted(true, running->lost_output);
        running->lane = report->lane;
        conclude(running);
    } else if ((remote || running->job->job_env.spec->stage ||
                running->job->job_env.spec->keeps_results) &&
               needs_stage_out(running, report->result)) {
        running->result = proto_copy(report->result);
        running->lane = report->lane;
        running->killed = report->killed;
        conclude(running);
    } else {
        const bool is_call = running->job->job_env.spec->function;
        running_task_free(map_take(&runner->running_tasks, report->slot));
        raise_report(runner, report, NULL, is_call);
    }
}
