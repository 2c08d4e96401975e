/* Sees one attempt through on this worker, from EFFECT_START to its one EVENT_EXITED. It passes
 * through the phases below in order, and skips those that it has no files or no lock for. The
 * runner calls this on the loop's thread. */
#pragma once

#include "node/worker/runner_job.h"
#include "node/worker/task_lock.h"

enum running_task_phase {
    RUNNING_TASK_FETCHING,    /* its files come into the store: see task_fetch.h */
    RUNNING_TASK_STAGING_IN,  /* a thread puts them in its directory: see task_files.h */
    RUNNING_TASK_LOCKING,     /* it waits for --lock: see task_lock.h */
    RUNNING_TASK_ORDERED,     /* the guardian has it, queued or running */
    RUNNING_TASK_STAGING_OUT, /* a thread puts its outputs in the store */
};

/* An attempt, or a run of a compiler or of --setup. */
struct running_task {
    struct runner_job *job;
    enum running_task_phase phase;
    struct attempt_start start;
    uint64_t seq;   /* of the task, which start may outlive */
    uint32_t tasks; /* more than 1 for a range */
    uint64_t order_id;
    uint64_t start_unix_us; /* once the guardian has said that it runs */
    char *command;
    /* For a remote job. */
    Wire__Task *task;
    struct fetch *fetch; /* pins the task's files */
    struct task_files files;
    uv_work_t work;
    Wire__Result *result;
    struct task_lock lock;
    uint64_t pipe; /* from the runner's pipes, or 0 */
    uint32_t lane;
    uint32_t first_kill_signal; /* in place of the job's, or 0 */
    bool killed;
    bool stopped;      /* the queue, as its report has said */
    char *lost_output; /* why, once some of its streamed output could not be read */
};

NEVER_NULL struct running_task *running_task_new(struct runner_job *job, uint32_t slot);
void running_task_start(struct runner *runner, const struct attempt_start *start);
/* Goes on after fetching or locking. With trouble, or if it has a result already, it never
 * starts. */
void running_task_proceed(struct running_task *running, const char *trouble);
/* kind is KILL or WITHDRAW. running may be NULL. */
void running_task_kill(struct running_task *running, Wire__Order__Kind kind);
/* As EFFECT_SIGNAL says. running may be NULL, and one that has no process misses the signal. */
void running_task_signal(struct running_task *running, uint32_t number, bool begins_kill);
/* Takes the guardian's report of its output or its end. */
void running_task_report(struct running_task *running, const Wire__Report *report);
/* Takes a struct running_task that has left the runner's map. */
void running_task_free(void *pointer);
/* The result of an attempt that never started. broken says that this node is at fault. */
NEVER_NULL Wire__Result *running_task_unstarted(bool broken, const char *trouble);
