/* One attempt from start to end, on one thread of the guardian. */
#include "base/file.h"
#include "host/atomic_file.h"
#include "host/clock.h"
#include "host/guardian/task_attempt.h"
#include "wire/result.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Kept free at each start, for spool files and for reading /proc. */
enum { SPARE_DESCRIPTORS = 12 };

static bool open_pipes(struct attempt *attempt)
{
    const struct wards *wards = attempt->wards;
    int highest = 0;
    for (size_t i = 0; i < 2 && attempt->order->capture != WIRE__JOB__CAPTURE__INHERIT; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return fail_errno(&attempt->trouble, "cannot make a pipe");
        attempt->streams[i].pipe = ends[0];
        highest = attempt->spawn.descriptors[i + 1] = ends[1];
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
    const int cause = errno;
    file_close(&attempt->spawn.descriptors[STDOUT_FILENO]);
    file_close(&attempt->spawn.descriptors[STDERR_FILENO]);
    errno = cause;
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
    struct stat input;
    if (order->n_input && fstat(attempt->supply.pipe[0], &input) == 0)
        attempt->input_inode = input.st_ino;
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
    if (ward_is_doomed(attempt->ward) || attempt->ward->lease_end_ms)
        pthread_cond_signal(&wards->work_for_reaper);
    pthread_mutex_unlock(&wards->lock);
}

/* A killed attempt is over only when all of its processes are (promise 6). */
static void discharge(struct attempt *attempt)
{
    struct wards *wards = attempt->wards;
    struct ward *ward = attempt->ward;
    pthread_mutex_lock(&wards->lock);
    if (attempt->result.kind == WIRE__RESULT__KIND__RAN && !ward_is_doomed(ward)) {
        ward->spared = true;
        attempt->interrupted_by = ward_signal_blame(wards, &attempt->result, attempt->start_us);
    }
    if (attempt->interrupted_by)
        ward_terminate(wards, ward);
    while (wards->ending ? !wards->swept : ward_is_doomed(ward) && !ward->cleared)
        pthread_cond_wait(&wards->progress, &wards->lock);
    attempt->killed =
        wards->ending || attempt->interrupted_by || (ward_is_doomed(ward) && ward->next_step_ms);
    ward->pid = 0;
    process_table_free(&ward->seen);
    pthread_mutex_unlock(&wards->lock);

    waitpid(attempt->spawn.pid, NULL, 0);
    if (attempt->callee)
        ward_call_bury(attempt);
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
        if (!attempt->callee)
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
    Wire__Report report = WIRE__REPORT__INIT;
    report.result = &result;
    report.killed = attempt->killed;
    report.interrupted_by = attempt->interrupted_by;
    ward_report(attempt->wards, attempt->ward, &attempt->keeper->mail, &report);
    capture_release(&attempt->streams[0].capture);
    capture_release(&attempt->streams[1].capture);
}

bool ward_run(struct wards *wards, struct ward *ward, struct keeper *keeper)
{
    const Wire__Order *order = ward->order;
    const struct stream unopened = {.pipe = -1, .capture.spool = wards->spool};
    struct attempt attempt = {.wards = wards,
                              .order = order,
                              .ward = ward,
                              .keeper = keeper,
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
    if (ward_lease_is_over(ward)) {
        attempt.killed = true;
    } else if (launch(&attempt)) {
        enrol(&attempt);
        supply_hand_over(&attempt.supply);
        ward_watch(&attempt);
        if (!ward_call_park(&attempt))
            discharge(&attempt);
        attempt.result.runtime_us = clock_steady_us() - attempt.start_us;
    } else {
        note_failure(&attempt, false);
    }
    conclude(&attempt);
    return attempt.result.kind != WIRE__RESULT__KIND__RETURNED;
}
