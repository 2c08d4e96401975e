/* One attempt on a thread of the guardian. task_run.c starts it and reports its end, task_watch.c
 * moves its input and output in between, and task_call.c lends it a lasting process if it is a
 * call. */
#pragma once

#include "host/guardian/capture.h"
#include "host/guardian/function_process.h"
#include "host/guardian/guardian_task.h"
#include "host/guardian/spawn.h"
#include "host/guardian/stdin_feeder.h"

struct stream {
    int pipe; /* the reading end, or -1 */
    struct capture capture;
    uint64_t streamed_bytes;
};

struct attempt {
    struct guardian_tasks *guardian_tasks;
    const Wire__Order *order;
    struct guardian_task *guardian_task;
    struct task_thread *task_thread;
    struct spawn spawn;
    struct function_process *function_process; /* of a call; it owns the pipes */
    struct stdin_feeder stdin_feeder;
    ino_t input_inode; /* of the supply's pipe, or 0 */
    struct stream streams[2];
    uint64_t start_us;
    Wire__Result result;
    struct error trouble;
    bool killed;
    int interrupted_by; /* a signal from outside, or 0 */
    bool returned;      /* the call has, and its process can take another */
};

/* Opens the pipes, and starts the process. On failure errno holds the cause. */
bool guardian_task_run_spawn(struct attempt *attempt);
/* Returns once the call has returned, or else once the first process has exited and the output is
 * complete. That process is left unreaped, and its status is the result's. */
void guardian_task_watch(struct attempt *attempt);

/* Hands the call to an idle process or a new one. On failure errno holds the cause. */
bool guardian_task_call_place(struct attempt *attempt);
/* Takes one message from the call's socket, which is readable. False if that has closed. */
bool guardian_task_call_listen(struct attempt *attempt);
/* Leaves the process for the next call. False if the call did not return, or is being killed. */
bool guardian_task_call_park(struct attempt *attempt);
/* Sends the call to a brisk process together with the queued calls that follow it, and reports all
 * that have ended before the last to start. That one is then the attempt's. False if the process
 * has gone. */
bool guardian_task_burst(struct attempt *attempt, struct function_process *function_process);
/* Once the process is reaped, and its status is the result's. */
void guardian_task_call_bury(struct attempt *attempt);
