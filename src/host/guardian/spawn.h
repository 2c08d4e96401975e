/* Starts the first process of a task, in a process group of its own, with the order's
 * environment, directory, priority and limits. It skips the shell when the order has an argv
 * whose program can be found. The guardian and the --busy-if probe call it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "wire/guardian.pb-c.h"

#include <sys/resource.h>
#include <sys/types.h>

/* The variables that were last read for a marked job. They stay the same for all of its tasks. */
struct spawn_variables {
    uint64_t job_mark; /* or 0 */
    struct buffer text;
};

struct spawn {
    const Wire__Order *order;
    const char *marker; /* NAME=value, by which its orphans are known */
    uint32_t slot;
    bool idle;                       /* its priority */
    int descriptors[4];              /* -1 to keep the guardian's */
    const struct rlimit *open_files; /* NULL to keep the guardian's */
    int cgroup;                      /* if above 0, from task_cgroup_make() */
    pid_t group;                     /* the process group that it joins, or 0 to lead its own */
    struct spawn_variables *kept;    /* from one start to the next, or NULL */
    pid_t pid;                       /* out */
};

/* The calling thread blocks every signal whose handler does anything. On failure errno holds the
 * cause. */
bool spawn_start(struct spawn *spawn, struct error *error);
/* Whether the process descends from one that was started with this job_mark. */
bool spawn_has_job_mark(pid_t pid, uint64_t job_mark);
