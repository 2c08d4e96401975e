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
    struct order_site site;
    struct court court;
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
    struct map errands;   /* by slot */
    size_t ordered;       /* of the errands, those that the guardian has */
    struct map questions; /* the commands of `muster each`, by slot */
    struct deque answers;
    uint64_t orders;
    uint64_t prepared;
};

/* It outlives its place in the map for as long as an errand or a thread holds it. */
struct runner_job {
    struct runner *runner;
    uint64_t id;
    size_t holders;
    uint64_t mark; /* on its processes, if they are to end with it; else 0 */
    struct lodging lodging;
    struct fetch *fetch; /* pins the basefiles and the code */
    uv_work_t work;
    enum forge_state forged; /* of the latest program */
    bool furnished;
    struct error error;
};

enum errand_phase {
    ERRAND_FETCHING,
    ERRAND_SETTING,
    ERRAND_LOCKING,
    ERRAND_ORDERED,
    ERRAND_STRIKING
};

/* An attempt, or a run of a compiler or of --setup. */
struct errand {
    struct runner_job *job;
    enum errand_phase phase;
    struct effect start;
    uint64_t seq; /* of the task, which start may outlive */
    uint64_t order;
    char *command;
    /* For a job from elsewhere. */
    Wire__Task *task;
    struct fetch *fetch; /* pins the task's files */
    struct stage stage;
    uv_work_t work;
    Wire__Result *result;
    struct petition *petition; /* for its job's lock */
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
bool runner_send(struct errand *errand, struct order *order, struct error *error);

void runner_job_prepare(struct runner *runner, uint64_t id, const Wire__Job *spec);
bool runner_job_is_wanted(const struct runner_job *job);
void runner_job_answer(const struct runner_job *job, bool ready);
/* Sends and frees an order that runner_job_end_setup() will hear of. */
bool runner_job_order(struct runner_job *job, struct order *order);
void runner_job_furnish(struct runner_job *job);
void runner_job_end_setup(struct runner_job *job, const Wire__Result *result);
void runner_job_forget(struct runner *runner, uint64_t id);
/* Takes a struct runner_job. */
void runner_job_let_go(void *pointer);

/* Ends in runner_job_furnish(), or in a failure that it answers. */
void runner_build_next(struct runner_job *job);
void runner_build_end_compiler(struct runner_job *job, const Wire__Result *result);

void runner_ask(struct runner *runner, uint64_t canvass, const char *command);
void runner_unask(struct runner *runner, uint64_t canvass);
void runner_ask_report(struct runner *runner, const Wire__Report *report);

/* runner_lock.c. It ends in runner_task_proceed(), unless the errand is freed first. */
void runner_lock_take(struct errand *errand);
void runner_lock_describe(const struct errand *errand, struct order *order);
void runner_lock_drop_all(struct runner *runner);

/* trouble is NULL if the errand has its lock. */
void runner_task_proceed(struct errand *errand, const char *trouble);
NEVER_NULL struct errand *runner_task_open(struct runner_job *job, uint32_t slot);
void runner_task_start(struct runner *runner, const struct effect *start);
void runner_task_kill(struct errand *errand, Wire__Order__Kind kind);
void runner_task_report(struct errand *errand, const Wire__Report *report);
/* Takes a struct errand that has left the map. */
void runner_task_free(void *pointer);
