/* One attempt from start to end, on one thread of the guardian. */
#include "base/file.h"
#include "host/clock.h"
#include "host/draft.h"
#include "host/ward_attempt.h"
#include "wire/result.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Kept free at each start, for spool files and for reading /proc. */
enum { SPARE_DESCRIPTORS = 12 };

static void report(const struct attempt *attempt, Wire__Chunk *chunk, Wire__Result *result)
{
    Wire__Report report = WIRE__REPORT__INIT;
    report.chunk = chunk;
    report.result = result;
    report.killed = attempt->killed;
    ward_report(attempt->wards, attempt->ward, attempt->mail, &report);
}

static void send_lines(struct attempt *attempt, struct stream *stream)
{
    Wire__Output output = capture_output(&stream->capture);
    Wire__Chunk chunk = WIRE__CHUNK__INIT;
    chunk.first = attempt->streams[0].streamed_bytes + attempt->streams[1].streamed_bytes == 0;
    *(stream == &attempt->streams[0] ? &chunk.out : &chunk.err) = &output;
    report(attempt, &chunk, NULL);
    stream->streamed_bytes += output.size;
    capture_release(&stream->capture);
}

static size_t whole_lines(const char *bytes, size_t size)
{
    while (size > 0 && bytes[size - 1] != '\n' && bytes[size - 1] != '\r')
        size--;
    return size;
}

/* The attempt goes on, unseen, until the signal lands. */
static void break_off(struct attempt *attempt)
{
    attempt->result.kind = WIRE__RESULT__KIND__BROKEN;
    kill(-attempt->spawn.pid, SIGKILL);
}

static void keep(struct attempt *attempt, struct stream *stream, const char *bytes, size_t size)
{
    if (attempt->result.kind != WIRE__RESULT__KIND__BROKEN &&
        !capture_add(&stream->capture, bytes, size, &attempt->trouble))
        break_off(attempt);
}

static size_t collect(struct attempt *attempt, struct stream *stream, bool streaming)
{
    char bytes[CAPTURE_READ_BYTES];
    const ssize_t got =
        read(stream->pipe[0], bytes, streaming ? CAPTURE_MEMORY_BYTES / 2 : sizeof bytes);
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
static void drain(struct attempt *attempt, struct stream *stream)
{
    int left = 0;
    ioctl(stream->pipe[0], FIONREAD, &left);
    for (size_t got = 1; left > 0 && got > 0; left -= (int)got)
        got = collect(attempt, stream, false);
}

/* Sends the mail once it is due, and returns how long to wait for the task. */
static int patience_ms(struct attempt *attempt, uint64_t hold_until_ms)
{
    struct ward_mail *mail = attempt->mail;
    const uint64_t now_ms = clock_steady_ms();
    if (now_ms >= mail->due_ms || now_ms < hold_until_ms)
        ward_send_mail(attempt->wards, mail);
    if (now_ms < hold_until_ms)
        return (int)(hold_until_ms - now_ms);
    return mail->frames.size ? (int)(mail->due_ms - now_ms) : -1;
}

static void watch(struct attempt *attempt)
{
    const bool streaming = attempt->order->capture == WIRE__JOB__CAPTURE__STREAM;
    const uint64_t hold_until_ms = attempt->start_us / 1000 + attempt->order->hold_ms;
    /* The end is polled first, so the pipes' states are from no earlier than it. */
    struct pollfd watched[] = {{attempt->spawn.pidfd, POLLIN, 0},
                               {attempt->callee ? attempt->callee->socket : -1, POLLIN, 0},
                               {attempt->streams[0].pipe[0], POLLIN, 0},
                               {attempt->streams[1].pipe[0], POLLIN, 0},
                               {-1, POLLOUT, 0}};
    while (attempt->order->hold_ms && clock_steady_ms() < hold_until_ms &&
           poll(watched, 2, patience_ms(attempt, hold_until_ms)) > 0 && !watched[0].revents &&
           attempt->callee && !attempt->callee->greeted && watched[1].fd >= 0)
        ward_call_has_ended(attempt, watched);
    for (bool exited = false; !exited;) {
        watched[4].fd = attempt->supply.pipe[1];
        if (poll(watched, COUNT_OF(watched), patience_ms(attempt, 0)) <= 0)
            continue;
        exited = ward_call_has_ended(attempt, watched);
        for (size_t i = 0; i < 2; i++) {
            if (watched[i + 2].revents && exited)
                drain(attempt, &attempt->streams[i]);
            else if (watched[i + 2].revents)
                collect(attempt, &attempt->streams[i], streaming);
        }
        if (!exited && watched[4].revents && !supply_more(&attempt->supply, &attempt->trouble))
            break_off(attempt);
    }
}

static bool open_pipes(struct attempt *attempt)
{
    const struct wards *wards = attempt->wards;
    int highest = 0;
    for (size_t i = 0; i < 2 && attempt->order->capture != WIRE__JOB__CAPTURE__INHERIT; i++) {
        if (pipe2(attempt->streams[i].pipe, O_CLOEXEC) != 0)
            return fail_errno(&attempt->trouble, "cannot make a pipe");
        highest = attempt->spawn.descriptors[i + 1] = attempt->streams[i].pipe[1];
    }
    errno = EMFILE;
    return (rlim_t)highest + SPARE_DESCRIPTORS <= wards->max_descriptors ||
           fail_errno(&attempt->trouble, "cannot make a pipe");
}

bool ward_run_spawn(struct attempt *attempt)
{
    char marker[64];
    ward_marker(attempt->order->id, marker, sizeof marker);
    attempt->spawn.marker = marker;
    const bool started = open_pipes(attempt) && spawn_start(&attempt->spawn, &attempt->trouble);
    attempt->spawn.marker = NULL;
    return started;
}

static bool launch(struct attempt *attempt)
{
    const Wire__Order *order = attempt->order;
    if (order->make_directory && !file_make_directories(order->directory, 0777))
        return fail_errno(&attempt->trouble, "cannot create %s", order->directory);
    if (order->draft_path[0] && !draft_prepare(order->draft_path, &attempt->trouble))
        return false;
    if (!supply_open(&attempt->supply, &attempt->trouble))
        return false;
    if (order->call)
        return ward_call_place(attempt);
    attempt->spawn.descriptors[0] = attempt->supply.pipe[0];
    return ward_run_spawn(attempt);
}

/* Sorts a failure of Muster's own, from errno, into the task's fault and the machine's. */
static void note_failure(struct attempt *attempt, bool started)
{
    if (!started && (errno == EAGAIN || errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        attempt->result.kind = WIRE__RESULT__KIND__RETURNED;
    else if (errno == ENOSPC || errno == EDQUOT || errno == EIO)
        attempt->result.kind = WIRE__RESULT__KIND__BROKEN;
    else
        attempt->result.exit_code = started ? 1 : RESULT_NOT_RUN;
}

static void enrol(struct attempt *attempt)
{
    struct wards *wards = attempt->wards;
    pthread_mutex_lock(&wards->lock);
    attempt->ward->pid = attempt->spawn.pid;
    attempt->ward->marker = attempt->callee ? attempt->callee->marker : attempt->order->id;
    if (wards->paused)
        ward_pause(wards);
    if (ward_is_doomed(attempt->ward))
        pthread_cond_signal(&wards->work_for_reaper);
    pthread_mutex_unlock(&wards->lock);
}

/* A killed attempt is over only when all of its processes are (promise 6). */
static void discharge(struct attempt *attempt)
{
    struct wards *wards = attempt->wards;
    struct ward *ward = attempt->ward;
    pthread_mutex_lock(&wards->lock);
    while (wards->ending ? !wards->swept : ward_is_doomed(ward) && !ward->cleared)
        pthread_cond_wait(&wards->progress, &wards->lock);
    attempt->killed = wards->ending || (ward_is_doomed(ward) && ward->next_step_ms);
    ward->pid = 0;
    process_table_free(&ward->seen);
    pthread_mutex_unlock(&wards->lock);

    int status = 0;
    waitpid(attempt->spawn.pid, &status, 0);
    attempt->result.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    attempt->result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (attempt->callee)
        ward_call_bury(attempt);
    else
        close(attempt->spawn.pidfd);
}

static void settle_draft(struct attempt *attempt)
{
    const Wire__Order *order = attempt->order;
    if (attempt->result.kind == WIRE__RESULT__KIND__RAN && !attempt->killed &&
        !result_failed(&attempt->result)) {
        if (draft_publish(order->draft_path, order->output_path, &attempt->trouble))
            return;
        note_failure(attempt, true);
    }
    file_remove_tree(order->draft_path);
}

static void conclude(struct attempt *attempt)
{
    supply_close(&attempt->supply);
    Wire__Output outputs[2];
    for (size_t i = 0; i < 2; i++) {
        struct stream *stream = &attempt->streams[i];
        if (stream->pipe[0] >= 0 && !attempt->callee) {
            close(stream->pipe[0]);
            close(stream->pipe[1]);
        }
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
    report(attempt, NULL, &result);
    capture_release(&attempt->streams[0].capture);
    capture_release(&attempt->streams[1].capture);
}

bool ward_run(struct wards *wards, struct ward *ward, struct ward_mail *mail)
{
    const Wire__Order *order = ward->order;
    const struct stream unopened = {.pipe = {-1, -1}, .capture.spool = wards->spool};
    struct attempt attempt = {.wards = wards,
                              .order = order,
                              .ward = ward,
                              .mail = mail,
                              .spawn = {.order = order,
                                        .slot = ward->lane ? ward->lane : order->slot,
                                        .descriptors = {-1, -1, -1, -1},
                                        .idle = wards->deferring,
                                        .open_files = wards->open_files},
                              .supply = supply_of(order->input, order->n_input),
                              .streams = {unopened, unopened},
                              .start_us = clock_steady_us(),
                              .result = WIRE__RESULT__INIT};
    attempt.result.start_unix_us = clock_unix_us();
    if (launch(&attempt)) {
        enrol(&attempt);
        supply_hand_over(&attempt.supply);
        watch(&attempt);
        if (!ward_call_park(&attempt))
            discharge(&attempt);
        attempt.result.runtime_us = clock_steady_us() - attempt.start_us;
    } else {
        note_failure(&attempt, false);
    }
    conclude(&attempt);
    return attempt.result.kind != WIRE__RESULT__KIND__RETURNED;
}
