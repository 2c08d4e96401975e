/* What the parts of the runner share: runner.c talks to the guardian, runner_job.c prepares jobs,
 * runner_build.c makes their programs, and runner_task.c sees attempts through. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "node/worker/build_cache.h"
#include "node/worker/runner.h"

enum { RUNNER_FIRST_SETUP_SLOT = 1 << 20 }; /* above any task's */
enum { RUNNER_FIRST_QUESTION_SLOT = 1 << 30 };

struct runner {
    struct runner_parts parts;
    struct runner_hooks hooks;
    struct spawn_request_site site;
    struct lock_endpoint lock_endpoint;
    uv_poll_t poll;
    uv_timer_t nap;
    uint32_t slots;
    int polled;
    bool napping;
    bool reading; /* orders wait, to go in one message */
    bool held;
    bool yielding; /* to the owner, so the end of a Ctrl-Z resumes nothing */
    bool dead;
    bool stopped;
    struct map jobs;
    struct map running_tasks; /* by slot */
    size_t ordered;           /* of the running tasks, those that the guardian has */
    struct map questions;     /* the commands of `muster each`, by slot */
    struct deque answers;
    uint64_t orders;
    uint64_t prepared;
};

/* It outlives its place in the map for as long as a running task or a thread holds it. */
struct runner_job {
    struct runner *runner;
    uint64_t id;
    size_t holders;
    uint64_t mark; /* on its processes, if they are to end with it; else 0 */
    struct job_env job_env;
    struct fetch *fetch; /* pins the basefiles and the code */
    uv_work_t work;
    enum build_cache_state forged; /* of the latest program */
    bool furnished;
    struct error error;
};

enum running_task_phase {
    RUNNING_TASK_FETCHING,
    RUNNING_TASK_SETTING,
    RUNNING_TASK_LOCKING,
    RUNNING_TASK_ORDERED,
    RUNNING_TASK_STRIKING
};

/* An attempt, or a run of a compiler or of --setup. */
struct running_task {
    struct runner_job *job;
    enum running_task_phase phase;
    struct attempt_start start;
    uint64_t seq; /* of the task, which start may outlive */
    uint64_t spawn_request;
    char *command;
    /* For a job from elsewhere. */
    Wire__Task *task;
    struct fetch *fetch; /* pins the task's files */
    struct task_files task_files;
    uv_work_t work;
    Wire__Result *result;
    struct lock_client *lock_client; /* for its job's lock */
    uint64_t fence;
    uint32_t seat; /* 0 until it holds that */
    bool stalled;
    uint32_t lane;
    bool killed;
    char *lost_output; /* why, once some of its streamed output could not be read */
};

/* Raises the event once the core's step has ended. Takes the result, which may be NULL. */
void runner_answer(struct runner *runner, struct event event, Wire__Result *result,
                   const char *trouble);
bool runner_send(struct running_task *running_task, struct spawn_request *spawn_request,
                 struct error *error);

void runner_job_prepare(struct runner *runner, uint64_t id, const Wire__Job *spec);
bool runner_job_is_wanted(const struct runner_job *job);
void runner_job_answer(const struct runner_job *job, bool ready);
/* Sends and frees an order that runner_job_end_setup() will hear of. */
bool runner_job_spawn_request(struct runner_job *job, struct spawn_request *spawn_request);
void runner_job_furnish(struct runner_job *job);
void runner_job_end_setup(struct runner_job *job, const Wire__Result *result);
void runner_job_forget(struct runner *runner, uint64_t id);
/* Takes a struct runner_job. */
void runner_job_let_go(void *pointer);

/* Ends in runner_job_furnish(), or in a failure that it answers. */
void runner_build_next(struct runner_job *job);
void runner_build_end_compiler(struct runner_job *job, const Wire__Result *result);

void runner_ask(struct runner *runner, uint64_t broadcast, const char *command);
void runner_unask(struct runner *runner, uint64_t broadcast);
void runner_ask_report(struct runner *runner, const Wire__Report *report);

/* runner_lock.c. It ends in runner_task_proceed(), unless the running task is freed first. */
void runner_lock_take(struct running_task *running_task);
void runner_lock_describe(const struct running_task *running_task,
                          struct spawn_request *spawn_request);
void runner_lock_drop_all(struct runner *runner);

/* trouble is NULL if the running task has its lock. */
void runner_task_proceed(struct running_task *running_task, const char *trouble);
NEVER_NULL struct running_task *runner_task_open(struct runner_job *job, uint32_t slot);
void runner_task_start(struct runner *runner, const struct attempt_start *start);
void runner_task_kill(struct running_task *running_task, Wire__Order__Kind kind);
void runner_task_report(struct running_task *running_task, const Wire__Report *report);
/* Takes a struct running_task that has left the map. */
void runner_task_free(void *pointer);
