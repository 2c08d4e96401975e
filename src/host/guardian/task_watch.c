/* Moves an attempt's input and output until it is over.
 *
 * An exit closes the attempt's pipes, so their hanging up is what wakes its thread. That works on
 * any kernel, and also waits for a helper such as `>(tee log)`. A descendant may keep the pipes
 * open for ever, though, so the thread also looks now and then whether the first process has
 * exited. */
#include "host/clock.h"
#include "host/guardian/task_attempt.h"
#include "host/guardian/task_signal.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* The time between two looks is this share of the attempt's age, within these bounds. */
    LOOK_DIVISOR = 32,
    SHORTEST_LOOK_MS = 10,
    LONGEST_LOOK_MS = 1000,
    /* How long the output may stay open after the exit, unless there is a reason to wait on. */
    OUTPUT_GRACE_MS = 1000,
    /* A task that fills its pipe after so many that did not loses the time until one look. */
    QUIET_STREAK = 32,
    STREAM_READ_BYTES = CAPTURE_MEMORY_BYTES / 2,
};

/* The socket is polled first, so the pipes' states are from no earlier than a call's reply. */
enum { SOCKET, OUT, ERR, INPUT, POLLED_COUNT };

void task_stream_note_end(struct task_stream *stream)
{
    const uint64_t size = stream->capture.size;
    const ProtobufCBinaryData last =
        capture_read(&stream->capture, size - MIN(size, RESULT_END_BYTES), RESULT_END_BYTES);
    struct buffer *end = &stream->end;
    const size_t kept = MIN(end->size, RESULT_END_BYTES - last.len);
    if (kept)
        memmove(end->data, end->data + end->size - kept, kept);
    buffer_resize(end, kept);
    buffer_add(end, last.data, last.len);
    free(last.data);
}

void task_peek(struct task_attempt *attempt, const Wire__Excerpt *place, size_t max_bytes,
               Wire__Peek *answer)
{
    if (attempt->order->capture != WIRE__JOB__CAPTURE__GROUP ||
        pthread_mutex_trylock(&attempt->capturing) != 0)
        return;
    Wire__Excerpt bare = *place;
    bare.in.len = 0;
    Wire__Excerpt *excerpt = proto_copy(&bare);
    if (attempt->order->live_input)
        stdin_feeder_take(&attempt->stdin_feeder, place, excerpt);
    excerpt->slot = attempt->spawn.slot;
    excerpt->size = attempt->streams[0].capture.size + attempt->streams[1].capture.size;
    excerpt->out_size = attempt->streams[0].capture.size;
    excerpt->out = capture_read(&attempt->streams[0].capture, place->out_offset, max_bytes / 2);
    excerpt->err = capture_read(&attempt->streams[1].capture, place->err_offset, max_bytes / 2);
    pthread_mutex_unlock(&attempt->capturing);
    if (excerpt->out.len || excerpt->err.len || attempt->order->live_input)
        answer->excerpts[answer->n_excerpts++] = excerpt;
    else
        proto_free(excerpt);
}

static void send_lines(struct task_attempt *attempt, struct task_stream *stream)
{
    task_stream_note_end(stream);
    Wire__Output output = capture_output(&stream->capture);
    Wire__Chunk chunk = WIRE__CHUNK__INIT;
    chunk.first = attempt->streams[0].streamed_bytes + attempt->streams[1].streamed_bytes == 0;
    *(stream == &attempt->streams[0] ? &chunk.out : &chunk.err) = &output;
    Wire__Report report = WIRE__REPORT__INIT;
    report.chunk = &chunk;
    guardian_process_report(attempt->guardian, attempt->task, &attempt->task_thread->reports,
                            &report);
    stream->streamed_bytes += output.size;
    capture_release(&stream->capture);
}

/* Unlike streamed lines, these stay in the result. */
static void show_errors(struct task_attempt *attempt)
{
    struct task_stream *stream = &attempt->streams[1];
    while (stream->shown_bytes < stream->capture.size) {
        Wire__Output output = WIRE__OUTPUT__INIT;
        output.data = capture_read(&stream->capture, stream->shown_bytes, STREAM_READ_BYTES);
        output.size = output.data.len;
        Wire__Chunk chunk = WIRE__CHUNK__INIT;
        chunk.first = !stream->shown_bytes;
        chunk.err = &output;
        Wire__Report report = WIRE__REPORT__INIT;
        report.chunk = &chunk;
        if (output.size)
            guardian_process_report(attempt->guardian, attempt->task,
                                    &attempt->task_thread->reports, &report);
        free(output.data.data);
        stream->shown_bytes = output.size ? stream->shown_bytes + output.size : UINT64_MAX;
    }
}

static size_t whole_lines(const char *bytes, size_t size)
{
    while (size > 0 && bytes[size - 1] != '\n' && bytes[size - 1] != '\r')
        size--;
    return size;
}

/* The attempt goes on, unseen, until the signal lands. */
static void abort_attempt(struct task_attempt *attempt)
{
    attempt->result.kind = WIRE__RESULT__KIND__BROKEN;
    kill(attempt->spawn.group ? attempt->spawn.pid : -attempt->spawn.pid, SIGKILL);
}

static void keep(struct task_attempt *attempt, struct task_stream *stream, const char *bytes,
                 size_t size)
{
    if (!size || attempt->result.kind == WIRE__RESULT__KIND__BROKEN)
        return;
    pthread_mutex_lock(&attempt->capturing);
    const bool kept = capture_add(&stream->capture, bytes, size, &attempt->trouble);
    pthread_mutex_unlock(&attempt->capturing);
    if (!kept)
        abort_attempt(attempt);
}

static size_t collect(struct task_attempt *attempt, struct task_stream *stream, bool streaming)
{
    char bytes[CAPTURE_READ_BYTES];
    const ssize_t got = read(stream->pipe, bytes, streaming ? STREAM_READ_BYTES : sizeof bytes);
    const size_t size = got > 0 ? (size_t)got : 0;
    const size_t lines = streaming ? whole_lines(bytes, size) : 0;
    keep(attempt, stream, bytes, lines);
    if (lines && attempt->result.kind != WIRE__RESULT__KIND__BROKEN)
        send_lines(attempt, stream);
    keep(attempt, stream, bytes + lines, size - lines);
    const uint32_t most = attempt->order->max_line_bytes;
    if (streaming && most && stream->capture.size >= most &&
        attempt->result.kind != WIRE__RESULT__KIND__BROKEN)
        send_lines(attempt, stream);
    return size;
}

/* Takes only what is there now: a process in the background could write for ever. */
static void drain(struct task_attempt *attempt, struct task_stream *stream)
{
    int left = 0;
    ioctl(stream->pipe, FIONREAD, &left);
    for (size_t got = 1; left > 0 && got > 0; left -= (int)got)
        got = collect(attempt, stream, false);
}

static bool must_announce(const struct task_attempt *attempt)
{
    return attempt->order->announces && !attempt->announced;
}

/* Polls once, until the deadline at most, and serves what is ready. What has closed becomes -1. */
static void pump(struct task_attempt *attempt, struct pollfd *polled, uint64_t deadline_ms)
{
    struct report_batch *reports = &attempt->task_thread->reports;
    const uint64_t now_ms = clock_steady_ms();
    const uint64_t hold_until_ms = attempt->start_us / 1000 + attempt->order->hold_ms;
    const bool holding = now_ms < hold_until_ms;
    const bool streaming = attempt->order->capture == WIRE__JOB__CAPTURE__STREAM;
    const uint64_t announce_ms = attempt->start_us / 1000 + SHORTEST_LOOK_MS;
    if (must_announce(attempt) && now_ms >= announce_ms)
        task_run_announce(attempt);
    else if (must_announce(attempt))
        deadline_ms = MIN(deadline_ms, announce_ms);
    if (attempt->announced && attempt->order->call && attempt->order->call->shows_errors)
        show_errors(attempt);
    if (now_ms >= reports->due_ms)
        guardian_process_send_reports(attempt->guardian, reports);
    if (reports->frames.size)
        deadline_ms = MIN(deadline_ms, reports->due_ms);
    if (holding)
        deadline_ms = MIN(deadline_ms, hold_until_ms);
    polled[OUT].events = polled[ERR].events = holding ? 0 : POLLIN;
    if (poll(polled, POLLED_COUNT, (int)(deadline_ms - MIN(now_ms, deadline_ms))) <= 0)
        return;
    if (polled[SOCKET].revents && !task_call_listen(attempt))
        polled[SOCKET].fd = -1;
    for (size_t i = OUT; i <= ERR; i++) {
        struct task_stream *stream = &attempt->streams[i - OUT];
        const short seen = polled[i].revents;
        bool emptied = true;
        if (attempt->returned ? seen || holding : seen && holding)
            drain(attempt, stream);
        else if (seen & POLLIN)
            emptied = collect(attempt, stream, streaming) < STREAM_READ_BYTES;
        if ((seen & POLLHUP) && emptied)
            polled[i].fd = -1;
    }
    if (polled[INPUT].revents && !attempt->returned &&
        !stdin_feeder_more(&attempt->stdin_feeder, &attempt->trouble))
        abort_attempt(attempt);
    polled[INPUT].fd = attempt->stdin_feeder.pipe[1];
}

static bool has_output_open(const struct pollfd *polled)
{
    return polled[OUT].fd >= 0 || polled[ERR].fd >= 0;
}

/* options is 0 or WNOHANG. */
static bool note_exit(struct task_attempt *attempt, int options)
{
    if (attempt->sandbox)
        return task_sandbox_note_exit(attempt, options != WNOHANG);
    siginfo_t end = {0};
    waitid(P_PID, (id_t)attempt->spawn.pid, &end, WEXITED | WNOWAIT | options);
    if (!end.si_pid)
        return false;
    attempt->result.exit_code = end.si_code == CLD_EXITED ? end.si_status : 0;
    attempt->result.signal = end.si_code == CLD_EXITED ? 0 : end.si_status;
    return true;
}

/* Whether an attempt whose first process has exited is still at work. If so, it can be killed. */
static bool is_finishing(struct task_attempt *attempt)
{
    struct guardian_process *guardian = attempt->guardian;
    const bool filtering = (attempt->sandbox ? process_tree_has_filter : process_group_has_filter)(
        attempt->spawn.pid, attempt->input_inode);
    pthread_mutex_lock(&guardian->lock);
    const bool finishing =
        !attempt->task->cleared && !guardian->ending &&
        (filtering || guardian->paused || task_signal_is_recent(guardian, attempt->start_us));
    if (finishing) {
        attempt->task->spared = false;
        pthread_cond_signal(&guardian->work_for_reaper);
    }
    pthread_mutex_unlock(&guardian->lock);
    return finishing;
}

/* Closing the pipes would kill their writers with SIGPIPE. These readers last just as long as the
 * writers do, which may be longer than the guardian. */
static void discard_later_output(const struct task_attempt *attempt)
{
    Wire__Order order = WIRE__ORDER__INIT;
    order.shell = "/bin/sh";
    order.command = "exec 4<&0; command -p cat <&3 & command -p cat <&4 &";
    order.directory = "/";
    order.job_mark = attempt->order->job_mark;
    const int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nothing < 0)
        return;
    struct spawn spawn = {
        &order, "MUSTER_DISCARD=1",
        .descriptors = {attempt->streams[0].pipe, nothing, nothing, attempt->streams[1].pipe}};
    struct error error;
    if (spawn_start(&spawn, &error))
        waitpid(spawn.pid, NULL, 0);
    close(nothing);
}

/* The first process has exited, but others can still write output. */
static void await_output(struct task_attempt *attempt, struct pollfd *polled)
{
    stdin_feeder_close(&attempt->stdin_feeder);
    polled[SOCKET].fd = polled[INPUT].fd = -1;
    pthread_mutex_lock(&attempt->guardian->lock);
    attempt->task->spared = !attempt->task->kill;
    pthread_mutex_unlock(&attempt->guardian->lock);
    do {
        const uint64_t deadline_ms = clock_steady_ms() + OUTPUT_GRACE_MS;
        while (has_output_open(polled) && clock_steady_ms() < deadline_ms)
            pump(attempt, polled, deadline_ms);
    } while (has_output_open(polled) && is_finishing(attempt));
    if (!has_output_open(polled))
        return;
    drain(attempt, &attempt->streams[0]);
    drain(attempt, &attempt->streams[1]);
    discard_later_output(attempt);
}

/* False if the first process is still there after a moment, or if there is no timer to tell. */
static bool await_exit_briefly(struct task_attempt *attempt)
{
    struct task_thread *task_thread = attempt->task_thread;
    if (!task_thread->alarm.open && !alarm_open(&task_thread->alarm))
        return false;
    guardian_process_send_reports(attempt->guardian, &task_thread->reports);
    alarm_set(&task_thread->alarm, SHORTEST_LOOK_MS);
    const bool exited = note_exit(attempt, 0);
    alarm_set(&task_thread->alarm, 0);
    return exited;
}

/* An exit wakes a polling thread three times: for each pipe, and for the status. So where the pipes
 * can be expected to hold all the output, the thread first waits briefly for the status alone. */
static bool await_quiet_exit(struct task_attempt *attempt)
{
    return attempt->task_thread->quiet_attempts >= QUIET_STREAK && !attempt->function_process &&
           !attempt->order->n_input && attempt->streams[0].pipe >= 0 && await_exit_briefly(attempt);
}

static void follow(struct task_attempt *attempt)
{
    struct pollfd polled[POLLED_COUNT] = {
        [SOCKET] = {attempt->function_process ? attempt->function_process->socket : -1, POLLIN, 0},
        [OUT] = {.fd = attempt->streams[0].pipe},
        [ERR] = {.fd = attempt->streams[1].pipe},
        [INPUT] = {attempt->stdin_feeder.pipe[1], POLLOUT, 0}};
    if (await_quiet_exit(attempt)) {
        await_output(attempt, polled);
        return;
    }
    const uint64_t start_ms = attempt->start_us / 1000;
    uint64_t look_ms = start_ms + SHORTEST_LOOK_MS;
    while (has_output_open(polled) || polled[SOCKET].fd >= 0 || polled[INPUT].fd >= 0) {
        const uint64_t now_ms = clock_steady_ms();
        const bool exited = now_ms >= look_ms && note_exit(attempt, WNOHANG);
        if (now_ms >= look_ms && !exited)
            look_ms = now_ms + MIN(MAX((now_ms - start_ms) / LOOK_DIVISOR, SHORTEST_LOOK_MS),
                                   LONGEST_LOOK_MS);
        pump(attempt, polled, look_ms);
        if (attempt->returned)
            return;
        if (exited && !polled[SOCKET].revents) {
            await_output(attempt, polled);
            return;
        }
    }
    if (must_announce(attempt) && await_exit_briefly(attempt))
        return;
    if (must_announce(attempt))
        task_run_announce(attempt);
    guardian_process_send_reports(attempt->guardian, &attempt->task_thread->reports);
    note_exit(attempt, 0);
}

void task_watch(struct task_attempt *attempt)
{
    follow(attempt);
    bool quiet = true;
    for (size_t i = 0; i < COUNT_OF(attempt->streams); i++) {
        const struct task_stream *stream = &attempt->streams[i];
        quiet = quiet && stream->streamed_bytes + stream->capture.size < CAPTURE_READ_BYTES;
    }
    attempt->task_thread->quiet_attempts = quiet ? attempt->task_thread->quiet_attempts + 1 : 0;
}
