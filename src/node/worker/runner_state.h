/* The runner's own state, and the two services that runner.c gives its parts: answering the
 * core, and sending orders to the guardian. Only the runner's parts, which runner.h lists,
 * include this. */
#pragma once

#include "base/map.h"
#include "node/worker/runner.h"
#include "node/worker/spawn_request.h"

struct running_task;

enum { RUNNER_FIRST_SETUP_SLOT = 1 << 20 }; /* above any task's */
enum { RUNNER_FIRST_QUESTION_SLOT = 1 << 30 };

struct runner {
    struct runner_parts parts;
    struct runner_hooks hooks;
    struct spawn_request_site site;
    struct lock_endpoint lock_endpoint;
    const struct sandbox_policy *sandbox_policy; /* or NULL */
    struct runner_pipes pipes;                   /* only in an agent */
    uv_poll_t poll;
    uv_timer_t read_timer;
    uint32_t slots;
    int polled;
    bool delaying;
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

/* Raises the event once the core's step has ended. Takes the result, which may be NULL. */
void runner_answer(struct runner *runner, struct event event, Wire__Result *result,
                   const char *trouble);
/* Queues the order that starts it, and makes its phase RUNNING_TASK_ORDERED. */
bool runner_send(struct running_task *running, struct spawn_request *request, struct error *error);
