/* Gives a function call to an idle lasting process or a new one, and keeps the process for the
 * next call. */
#include "host/clock.h"
#include "host/guardian/task_attempt.h"
#include "host/sandbox/sandbox.h"
#include "wire/result.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Past this many, a new lasting process displaces the one that has been idle longest. */
enum { MAX_IDLE_FUNCTION_PROCESSES = 64 };
/* Beside a longer call, the 20 microseconds of sending it alone hardly count. */
enum { SHORT_CALL_US = 500 };

static bool place_call(struct task_attempt *attempt, struct function_process *function_process)
{
    function_process_add(function_process, attempt->order, attempt->spawn.slot);
    return function_process->greeted
               ? task_burst_send(attempt, function_process)
               : function_process_send(function_process, attempt->stdin_feeder.pipe[0]);
}

/* Only the start of a process can make a directory in its sandbox. */
static bool place_later_call(struct task_attempt *attempt,
                             struct function_process *function_process)
{
    const Wire__Order *order = attempt->order;
    struct sandbox *sandbox = function_process->sandbox;
    struct error unimportant;
    if (sandbox &&
        ((order->make_directory && strcmp(order->directory, function_process->directory) != 0) ||
         !sandbox_bring_in(sandbox, order, &unimportant)))
        return false;
    const bool placed = place_call(attempt, function_process);
    if (placed)
        attempt->sandbox = sandbox;
    else if (sandbox)
        sandbox_bring_out(sandbox);
    return placed;
}

/* One that died between calls is no task's failure. */
static bool call_idle_process(struct task_attempt *attempt)
{
    struct guardian_process *guardian = attempt->guardian;
    for (struct function_process *spent = NULL;;) {
        pthread_mutex_lock(&guardian->lock);
        struct function_process *function_process =
            function_process_find(&guardian->function_processes, attempt->order->call);
        if (!spent && !function_process &&
            guardian->function_processes.count > MAX_IDLE_FUNCTION_PROCESSES)
            spent = deque_pop_front(&guardian->function_processes);
        if (spent) {
            deque_push_back(&guardian->dismissed, spent);
            pthread_cond_signal(&guardian->work_for_reaper);
        }
        pthread_mutex_unlock(&guardian->lock);
        if (!function_process)
            return false;
        if (place_later_call(attempt, function_process)) {
            attempt->function_process = function_process;
            attempt->spawn.pid = function_process->pid;
            for (size_t i = 0; i < 2; i++)
                attempt->streams[i].pipe = function_process->pipes[i];
            return true;
        }
        spent = function_process;
    }
}

static bool call_new_process(struct task_attempt *attempt)
{
    int *far_socket = &attempt->spawn.descriptors[3];
    struct function_process *function_process = function_process_new(attempt->order, far_socket);
    if (!function_process)
        return fail_errno(&attempt->trouble, "cannot make a socket");
    const bool started = place_call(attempt, function_process)
                             ? task_run_spawn(attempt)
                             : fail_errno(&attempt->trouble, "cannot pass the arguments");
    const int cause = errno;
    close(*far_socket);
    if (!started) {
        function_process_free(function_process);
        errno = cause;
        return false;
    }
    attempt->task_thread->is_parent = true;
    attempt->function_process = function_process;
    function_process->pid = attempt->spawn.pid;
    function_process->sandbox = attempt->sandbox;
    for (size_t i = 0; i < 2; i++)
        function_process->pipes[i] = attempt->streams[i].pipe;
    return true;
}

bool task_call_start(struct task_attempt *attempt)
{
    return call_idle_process(attempt) || call_new_process(attempt);
}

bool task_call_listen(struct task_attempt *attempt)
{
    struct function_process_reply reply = {0};
    const enum function_process_news news =
        function_process_listen(attempt->function_process, &reply);
    attempt->returned = news == FUNCTION_PROCESS_RETURNED;
    if (attempt->returned) {
        attempt->result.exit_code = (int32_t)reply.status;
        /* Neither the program's start nor a wait to be woken is the task's time. */
        const uint64_t now_us = clock_steady_us();
        attempt->start_us = now_us - MIN(reply.runtime_us, now_us - attempt->start_us);
    }
    return news != FUNCTION_PROCESS_HUNG_UP;
}

bool task_call_keep_process(struct task_attempt *attempt)
{
    struct guardian_process *guardian = attempt->guardian;
    if (!attempt->returned || attempt->result.kind != WIRE__RESULT__KIND__RAN)
        return false;
    attempt->function_process->short_calls =
        clock_steady_us() - attempt->start_us < SHORT_CALL_US &&
        attempt->streams[0].capture.size + attempt->streams[1].capture.size <
            FUNCTION_PROCESS_BURST_OUTPUT_BYTES;
    if (attempt->sandbox)
        sandbox_bring_out(attempt->sandbox);
    pthread_mutex_lock(&guardian->lock);
    const bool whole = !guardian->ending && !attempt->task->next_step_ms;
    if (whole) {
        attempt->task->pid = 0;
        attempt->task->attempt = NULL;
        deque_push_back(&guardian->function_processes, attempt->function_process);
    }
    pthread_mutex_unlock(&guardian->lock);
    return whole;
}

void task_call_end_process(struct task_attempt *attempt)
{
    const struct function_process *function_process = attempt->function_process;
    if (function_process && !function_process->greeted && !attempt->killed &&
        !attempt->trouble.text[0]) {
        error_format(&attempt->trouble, "%s ended before it called muster_offer()",
                     function_process->program);
        if (!result_failed(&attempt->result))
            attempt->result.exit_code = RESULT_NOT_RUN;
    }
    if (attempt->order->call->must_return && !attempt->returned && !attempt->killed &&
        !result_failed(&attempt->result)) {
        error_format(&attempt->trouble, "its process exited with status 0 before it had returned");
        attempt->result.exit_code = 1;
    }
    function_process_free(attempt->function_process);
}
