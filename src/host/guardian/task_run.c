/* Runs one attempt from its start to its report, on one thread of the guardian. */
#include "base/file.h"
#include "host/atomic_file.h"
#include "host/clock.h"
#include "host/guardian/lane_queue.h"
#include "host/guardian/task_attempt.h"
#include "host/guardian/task_lease.h"
#include "host/guardian/task_reap.h"
#include "host/guardian/task_signal.h"
#include "host/sandbox/sandbox.h"
#include "wire/result.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Kept free at each start, for spool files and for reading /proc. */
enum { SPARE_DESCRIPTORS = 12 };

static bool open_pipes(struct task_attempt *attempt)
{
    const struct guardian_process *guardian = attempt->guardian;
    int highest = 0;
    for (size_t i = 0; i < 2 && attempt->order->capture != WIRE__JOB__CAPTURE__INHERIT; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return fail_errno(&attempt->trouble, "cannot make a pipe");
        attempt->streams[i].pipe = ends[0];
        highest = attempt->spawn.descriptors[i + 1] = ends[1];
    }
    errno = EMFILE;
    return (rlim_t)highest + SPARE_DESCRIPTORS <= guardian->max_descriptors ||
           fail_errno(&attempt->trouble, "cannot make a pipe");
}

bool task_run_spawn(struct task_attempt *attempt)
{
    char marker[64];
    guardian_task_marker(attempt->order->id, marker, sizeof marker);
    attempt->spawn.marker = marker;
    attempt->spawn.kept = &attempt->task_thread->variables;
    attempt->spawn.group = attempt->guardian->task_group;
    attempt->spawn.cgroup = task_memory_open_cgroup(attempt->guardian, attempt->order);
    const bool started =
        open_pipes(attempt) &&
        (attempt->order->sandbox.len ? task_sandbox_spawn(attempt)
                                     : spawn_start(&attempt->spawn, &attempt->trouble));
    attempt->spawn.marker = NULL;
    file_close(&attempt->spawn.cgroup);
    const int cause = errno;
    file_close(&attempt->spawn.descriptors[STDOUT_FILENO]);
    file_close(&attempt->spawn.descriptors[STDERR_FILENO]);
    errno = cause;
    return started;
}

static bool launch(struct task_attempt *attempt)
{
    const Wire__Order *order = attempt->order;
    /* The guardian follows no path that a confined job has named. Its sandbox makes the directory.
     */
    assert(!order->sandbox.len || !order->draft_path[0]);
    if (order->make_directory && !order->sandbox.len &&
        !file_make_directories(order->directory, 0777))
        return fail_errno(&attempt->trouble, "cannot create %s", order->directory);
    if (order->draft_path[0] && !atomic_file_prepare(order->draft_path, &attempt->trouble))
        return false;
    if (!stdin_feeder_open(&attempt->stdin_feeder, &attempt->trouble))
        return false;
    struct stat input;
    if (order->n_input && fstat(attempt->stdin_feeder.pipe[0], &input) == 0)
        attempt->input_inode = input.st_ino;
    if (order->call)
        return task_call_start(attempt);
    attempt->spawn.descriptors[0] = attempt->stdin_feeder.pipe[0];
    return task_run_spawn(attempt);
}

void task_run_note_failure(struct task_attempt *attempt, bool started)
{
    if (!started && (errno == EAGAIN || errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        attempt->result.kind = WIRE__RESULT__KIND__RETURNED;
    else if (errno == ENOSPC || errno == EDQUOT || errno == EIO)
        attempt->result.kind = WIRE__RESULT__KIND__BROKEN;
    else
        attempt->result.exit_code = started ? 1 : RESULT_NOT_RUN;
}

static void note_started(struct task_attempt *attempt)
{
    struct guardian_process *guardian = attempt->guardian;
    pthread_mutex_lock(&guardian->lock);
    attempt->task->pid = attempt->spawn.pid;
    attempt->task->attempt = attempt;
    attempt->task->marker =
        attempt->function_process ? attempt->function_process->marker : attempt->order->id;
    if (guardian->paused)
        task_reap_pause(guardian);
    if (guardian_task_is_being_killed(attempt->task) || attempt->task->lease_end_ms)
        pthread_cond_signal(&guardian->work_for_reaper);
    pthread_mutex_unlock(&guardian->lock);
}

/* A killed attempt is over only when all of its processes are (promise 6). */
static void await_end(struct task_attempt *attempt)
{
    struct guardian_process *guardian = attempt->guardian;
    struct guardian_task *task = attempt->task;
    pthread_mutex_lock(&guardian->lock);
    task->attempt = NULL;
    if (attempt->result.kind == WIRE__RESULT__KIND__RAN && !guardian_task_is_being_killed(task)) {
        task->spared = true;
        attempt->interrupted_by = task_signal_blame(guardian, &attempt->result, attempt->start_us);
    }
    if (attempt->interrupted_by)
        task_reap_terminate(guardian, task);
    /* An empty sandbox would wait for the next task, and the reaper for the sandbox. */
    if (attempt->sandbox && attempt->sandbox->report.reusable && task->kill)
        sandbox_dismiss(attempt->sandbox);
    while (guardian->ending ? !guardian->swept
                            : guardian_task_is_being_killed(task) && !task->cleared)
        pthread_cond_wait(&guardian->progress, &guardian->lock);
    attempt->killed = guardian->ending || attempt->interrupted_by ||
                      (guardian_task_is_being_killed(task) && task->next_step_ms);
    task->pid = 0;
    process_table_free(&task->seen);
    pthread_mutex_unlock(&guardian->lock);

    struct rusage usage = {0};
    if (attempt->sandbox)
        usage = attempt->sandbox->report.usage;
    else
        wait4(attempt->spawn.pid, NULL, 0, &usage);
    task_memory_conclude(attempt, (uint64_t)usage.ru_maxrss * 1024);
    if (attempt->function_process) {
        task_call_end_process(attempt);
        return;
    }
    if (attempt->sandbox)
        task_sandbox_release(attempt);
    attempt->result.cpu_us = (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 +
                             (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
    attempt->result.peak_bytes = (uint64_t)usage.ru_maxrss * 1024;
}

static void settle_draft(struct task_attempt *attempt)
{
    const Wire__Order *order = attempt->order;
    if (attempt->result.kind == WIRE__RESULT__KIND__RAN && !attempt->killed &&
        !result_failed(&attempt->result)) {
        if (atomic_file_publish(order->draft_path, order->output_path, &attempt->trouble))
            return;
        task_run_note_failure(attempt, true);
    }
    file_remove_tree(order->draft_path);
}

/* The node takes the queue back if something must start before it, and then lets it go on. */
static bool stop_queue(struct task_attempt *attempt, bool failed)
{
    struct guardian_process *guardian = attempt->guardian;
    if (!attempt->unstarted && !(failed && attempt->order->stops_queue))
        return false;
    attempt->unstarted = 0;
    pthread_mutex_lock(&guardian->lock);
    guardian->stops++;
    pthread_mutex_unlock(&guardian->lock);
    return true;
}

void task_run_announce(struct task_attempt *attempt)
{
    Wire__Result done = WIRE__RESULT__INIT;
    Wire__Report report = WIRE__REPORT__INIT;
    if (attempt->done.count) {
        range_writer_fill(&attempt->done, &done);
        done.start_unix_us = attempt->result.start_unix_us - done.runtime_us;
        report.done = &done;
    }
    report.age_ms = (uint32_t)((clock_steady_us() - attempt->start_us) / 1000);
    report.start_unix_us = attempt->result.start_unix_us;
    report.stopped = stop_queue(attempt, false);
    guardian_process_report(attempt->guardian, attempt->task, &attempt->task_thread->reports,
                            &report);
    range_writer_free(&attempt->done);
    attempt->announced = true;
}

/* The last call of a range joins the others if it can. If not, they are reported before it. */
static void join_range(struct task_attempt *attempt, const Wire__Output outputs[2], bool succeeded,
                       Wire__Result *result)
{
    if (!succeeded || outputs[0].path[0] || outputs[1].path[0]) {
        task_run_announce(attempt);
        return;
    }
    result->start_unix_us -= attempt->done.runtime_us;
    range_write(&attempt->done, result->runtime_us,
                (ProtobufCBinaryData[]){outputs[0].data, outputs[1].data});
    range_writer_fill(&attempt->done, result);
}

static void conclude(struct task_attempt *attempt)
{
    stdin_feeder_close(&attempt->stdin_feeder);
    file_close(&attempt->stdin_feeder.live_pipe);
    Wire__Output outputs[2];
    for (size_t i = 0; i < 2; i++) {
        struct task_stream *stream = &attempt->streams[i];
        if (!attempt->function_process)
            file_close(&stream->pipe);
        if (attempt->result.kind != WIRE__RESULT__KIND__RAN)
            capture_discard(&stream->capture);
        outputs[i] = capture_output(&stream->capture);
    }
    if (attempt->order->draft_path[0])
        settle_draft(attempt);
    Wire__Result result = attempt->result;
    result.trouble = attempt->trouble.text;
    result.out = outputs[0].size ? &outputs[0] : NULL;
    result.err = outputs[1].size ? &outputs[1] : NULL;
    result.streamed_out_bytes = attempt->streams[0].streamed_bytes;
    result.streamed_err_bytes = attempt->streams[1].streamed_bytes;
    const bool succeeded =
        result.kind == WIRE__RESULT__KIND__RAN && !attempt->killed && !result_failed(&result);
    for (size_t i = 0; !succeeded && i < 2; i++) {
        struct task_stream *stream = &attempt->streams[i];
        task_stream_note_end(stream);
        *(i ? &result.err_end : &result.out_end) =
            (ProtobufCBinaryData){stream->end.size, (uint8_t *)stream->end.data};
    }
    if (attempt->done.count)
        join_range(attempt, outputs, succeeded, &result);
    Wire__Report report = WIRE__REPORT__INIT;
    report.result = &result;
    report.stopped = stop_queue(attempt, !succeeded);
    report.killed = attempt->killed;
    report.interrupted_by = attempt->interrupted_by;
    lane_queue_release(attempt->guardian, attempt->task);
    guardian_process_report(attempt->guardian, attempt->task, &attempt->task_thread->reports,
                            &report);
    for (size_t i = 0; i < 2; i++) {
        capture_release(&attempt->streams[i].capture);
        buffer_free(&attempt->streams[i].end);
    }
    range_writer_free(&attempt->done);
}

static void fill_slot(const struct guardian_task *task, char *text)
{
    if (text[0])
        guardian_task_fill_slot(task->order, task->lane, text, strlen(text) + 1);
}

bool task_run(struct guardian_process *guardian, struct guardian_task *task,
              struct task_thread *task_thread)
{
    const Wire__Order *order = task->order;
    const struct task_stream unopened = {.pipe = -1, .capture.spool = guardian->spool};
    struct task_attempt attempt = {.guardian = guardian,
                                   .order = order,
                                   .task = task,
                                   .task_thread = task_thread,
                                   .spawn = {.order = order,
                                             .slot = task->lane ? task->lane : order->slot,
                                             .descriptors = {-1, -1, -1, -1},
                                             .idle = guardian->deferring,
                                             .open_files = guardian->open_files},
                                   .stdin_feeder = stdin_feeder_of(order),
                                   .streams = {unopened, unopened},
                                   .capturing = PTHREAD_MUTEX_INITIALIZER,
                                   .start_us = clock_steady_us(),
                                   .result = WIRE__RESULT__INIT};
    attempt.result.start_unix_us = clock_unix_us();
    attempt.unstarted = order->tasks ? order->tasks - 1 : 0;
    fill_slot(task, order->command);
    for (size_t i = 0; i < order->n_argv; i++)
        fill_slot(task, order->argv[i]);
    if (order->call)
        fill_slot(task, order->call->program);
    if (task_lease_is_over(task)) {
        attempt.killed = true;
    } else if (launch(&attempt)) {
        note_started(&attempt);
        stdin_feeder_hand_over(&attempt.stdin_feeder);
        task_watch(&attempt);
        if (!task_call_keep_process(&attempt))
            await_end(&attempt);
        attempt.result.runtime_us = clock_steady_us() - attempt.start_us;
    } else {
        task_run_note_failure(&attempt, false);
    }
    conclude(&attempt);
    return attempt.result.kind != WIRE__RESULT__KIND__RETURNED;
}
