/* Stands in for the guardian's samples of memory, and checks what a worker makes of them: that it
 * stops a task only at its limit or when the node is short, and then the one furthest over its
 * reservation. Only a node that declares its memory can run short. */
#pragma once

#include "wire/guardian.pb-c.h"

#include <stdbool.h>
#include <stdint.h>

struct computer;
struct run;
struct sim_task;
struct user;

/* Of one computer. */
struct sim_memory {
    bool is_declared;
    bool is_watched;                  /* a sample is to come */
    const Wire__MemorySample *sample; /* that the core is judging, or NULL */
};

/* Gives some of the job's tasks a use that may pass their reservation, and the job perhaps a limit.
 */
void sim_memory_draw(struct user *user);
/* The run has started. */
void sim_memory_watch(const struct run *run);
/* The core orders the run killed. */
void sim_memory_note_kill(struct run *run);
/* Whether a node that works could hold the task, with its reservation as it has been raised. */
bool sim_memory_fits_somewhere(const struct user *user, const struct sim_task *sim_task);
