/* One attempt at a task, owned by the thread of the guardian that runs it. task_run.c starts it
 * and reports its end, exactly once. task_watch.c moves its input and output in between. If it
 * is a call of a function, task_call.c finds it a lasting process, and task_burst.c sends other
 * calls along with it. If it is confined, task_sandbox.c finds it a sandbox. */
#pragma once

#include "host/guardian/capture.h"
#include "host/guardian/function_process.h"
#include "host/guardian/guardian_process.h"
#include "host/guardian/spawn.h"
#include "host/guardian/stdin_feeder.h"
#include "wire/range.h"

struct task_stream {
    int pipe; /* the reading end, or -1 */
    struct capture capture;
    uint64_t shown_bytes; /* of which chunks have brought copies */
    uint64_t streamed_bytes;
    struct buffer end; /* the last RESULT_END_BYTES that have been noted */
};

struct task_attempt {
    struct guardian_process *guardian;
    const Wire__Order *order;
    struct guardian_task *task;
    struct task_thread *task_thread;
    struct spawn spawn;
    struct function_process *function_process; /* of a call; it owns the pipes */
    struct sandbox *sandbox;                   /* if it is confined; a lasting process owns it */
    struct stdin_feeder stdin_feeder;
    ino_t input_inode; /* of the feeder's pipe, or 0 */
    struct task_stream streams[2];
    pthread_mutex_t capturing; /* over the captures, while task->attempt is set */
    uint64_t start_us;
    Wire__Result result;
    struct error trouble;
    bool killed;
    int interrupted_by; /* a signal from outside, or 0 */
    bool returned;      /* the call returned, so its process can take another */
    bool announced;

    /* Of a range. The rest of the struct is about the last call that has started. */
    struct range_writer done; /* the calls before that one */
    uint32_t unstarted;       /* and those after it */
};

/* Runs the task on this thread, and reports how it ended. False if the machine had no room. */
bool task_run(struct guardian_process *guardian, struct guardian_task *task,
              struct task_thread *task_thread);
/* Tells the node that the task runs, and which of its range are done. */
void task_run_announce(struct task_attempt *attempt);
/* Opens the pipes, and starts the process. On failure errno holds the cause. */
bool task_run_spawn(struct task_attempt *attempt);
/* Sorts a failure of Muster's own, from errno, into the task's fault and the machine's. */
void task_run_note_failure(struct task_attempt *attempt, bool started);
/* Returns once the call has returned, or else once the first process has exited and the output is
 * complete. That process is left unreaped, and its status is the result's. */
void task_watch(struct task_attempt *attempt);

/* In place of spawn_start(): starts the process in an idle sandbox or a new one. */
bool task_sandbox_spawn(struct task_attempt *attempt);
/* Takes the result from the sandbox. False if the first process is still there, or if a signal has
 * interrupted the wait. */
bool task_sandbox_note_exit(struct task_attempt *attempt, bool wait);
/* Once a task that is no call has ended: keeps its sandbox for the next, or closes it. */
void task_sandbox_release(struct task_attempt *attempt);

/* Hands the call to an idle process or a new one. On failure errno holds the cause. */
bool task_call_start(struct task_attempt *attempt);
/* Takes one message from the call's socket, which is readable. False if that has closed. */
bool task_call_listen(struct task_attempt *attempt);
/* Leaves the process for the next call. False if the call did not return, or is being killed. */
bool task_call_keep_process(struct task_attempt *attempt);
/* Sends the order's calls, and if they are short the queued calls that follow. It reports the
 * orders that have ended before the last call to start, and the order of that call becomes the
 * attempt's. False if the process has gone. */
bool task_burst_send(struct task_attempt *attempt, struct function_process *function_process);
/* Once the process is reaped, and its status is the result's. */
void task_call_end_process(struct task_attempt *attempt);

/* With the guardian's lock held. It adds to the answer what the attempt has printed since the
 * excerpt's place, and gives it the excerpt's input, unless its thread is adding to the output just
 * now. */
void task_peek(struct task_attempt *attempt, const Wire__Excerpt *place, size_t max_bytes,
               Wire__Peek *answer);
/* Adds what the stream has captured to its end, before that is passed on. */
void task_stream_note_end(struct task_stream *stream);
