#include "host/clock.h"
#include "host/guardian/task_attempt.h"
#include "wire/result.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

/* Past this many, a new lasting process displaces the one that has been idle longest. */
enum { MAX_IDLE_FUNCTION_PROCESSES = 64 };
/* Beside a longer call, the 20 microseconds of sending it alone hardly count. */
enum { BRISK_US = 500 };

static bool place_call(struct attempt *attempt, struct function_process *function_process)
{
    function_process_add(function_process, attempt->order, attempt->spawn.slot);
    return function_process->brisk
               ? guardian_task_burst(attempt, function_process)
               : function_process_send(function_process, attempt->stdin_feeder.pipe[0]);
}

/* One that died between calls is no task's failure. */
static bool call_idle_process(struct attempt *attempt)
{
    struct guardian_tasks *guardian_tasks = attempt->guardian_tasks;
    for (struct function_process *spent = NULL;;) {
        pthread_mutex_lock(&guardian_tasks->lock);
        struct function_process *function_process =
            function_process_find(&guardian_tasks->function_processes, attempt->order->call);
        if (!spent && !function_process &&
            guardian_tasks->function_processes.count > MAX_IDLE_FUNCTION_PROCESSES)
            spent = deque_pop_front(&guardian_tasks->function_processes);
        if (spent) {
            deque_push_back(&guardian_tasks->dismissed, spent);
            pthread_cond_signal(&guardian_tasks->work_for_reaper);
        }
        pthread_mutex_unlock(&guardian_tasks->lock);
        if (!function_process)
            return false;
        if (place_call(attempt, function_process)) {
            attempt->function_process = function_process;
            attempt->spawn.pid = function_process->pid;
            for (size_t i = 0; i < 2; i++)
                attempt->streams[i].pipe = function_process->pipes[i];
            return true;
        }
        spent = function_process;
    }
}

static bool call_new_process(struct attempt *attempt)
{
    int *far_socket = &attempt->spawn.descriptors[3];
    struct function_process *function_process = function_process_new(attempt->order, far_socket);
    if (!function_process)
        return fail_errno(&attempt->trouble, "cannot make a socket");
    const bool started = place_call(attempt, function_process)
                             ? guardian_task_run_spawn(attempt)
                             : fail_errno(&attempt->trouble, "cannot pass the arguments");
    const int cause = errno;
    close(*far_socket);
    if (!started) {
        function_process_free(function_process);
        errno = cause;
        return false;
    }
    attempt->task_thread->has_called = true;
    attempt->function_process = function_process;
    function_process->pid = attempt->spawn.pid;
    for (size_t i = 0; i < 2; i++)
        function_process->pipes[i] = attempt->streams[i].pipe;
    return true;
}

bool guardian_task_call_place(struct attempt *attempt)
{
    return call_idle_process(attempt) || call_new_process(attempt);
}

bool guardian_task_call_listen(struct attempt *attempt)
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

bool guardian_task_call_park(struct attempt *attempt)
{
    struct guardian_tasks *guardian_tasks = attempt->guardian_tasks;
    if (!attempt->returned || attempt->result.kind != WIRE__RESULT__KIND__RAN)
        return false;
    attempt->function_process->brisk =
        clock_steady_us() - attempt->start_us < BRISK_US &&
        attempt->streams[0].capture.size + attempt->streams[1].capture.size <
            FUNCTION_PROCESS_BURST_OUTPUT_BYTES;
    pthread_mutex_lock(&guardian_tasks->lock);
    const bool whole = !guardian_tasks->ending && !attempt->guardian_task->next_step_ms;
    if (whole) {
        attempt->guardian_task->pid = 0;
        deque_push_back(&guardian_tasks->function_processes, attempt->function_process);
    }
    pthread_mutex_unlock(&guardian_tasks->lock);
    return whole;
}

void guardian_task_call_bury(struct attempt *attempt)
{
    const struct function_process *function_process = attempt->function_process;
    if (function_process && !function_process->greeted && !attempt->killed &&
        !attempt->trouble.text[0]) {
        error_format(&attempt->trouble, "%s ended before it called muster_offer()",
                     function_process->program);
        if (!result_failed(&attempt->result))
            attempt->result.exit_code = RESULT_NOT_RUN;
    }
    function_process_free(attempt->function_process);
}
