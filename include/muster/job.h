/* Jobs from a program: it gives tasks, and reads their results.
 *
 *     muster_job *job = muster_job_start((const char *[]){"gzip", "-t", NULL}, 1, stderr);
 *     muster_job_add(job, (const char *[]){"a.gz"});
 *     for (const struct muster_result *result; (result = muster_job_next(job));)
 *         printf("%s: %d\n", result->values[0], result->exit_code);
 *     int failures = muster_job_close(job);
 *
 * A new job is carried out by a child process, the `muster` on PATH, so the program keeps its
 * signals, its threads and its directory to itself. It must leave that child for these functions to
 * reap. muster_job_open() needs no child: it speaks to the pool from the calling thread, with a few
 * helper threads that block every signal.
 * One thread at a time may use a job. After NULL or -1, muster_error() says why. */
#pragma once

#include "muster.h"

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct muster_job muster_job;

struct muster_result {
    uint64_t seq;              /* the task's number: they count from 1, as they were added */
    const char *const *values; /* the task's, and then NULL */
    int exit_code;             /* -1 after a time-out, and 0 after any other signal */
    int signal;                /* that ended it, or 0 */
    double seconds;
    const char *node; /* ":" in a local run */
    /* What it wrote. Each is followed by a NUL that its size does not count. */
    const char *out;
    size_t out_size;
    const char *err;
    size_t err_size;
    /* In a graph, it never ran, since a task before it has failed. Its exit_code is not 0. */
    int blocked;
};

/* A task of a graph. It has either a command or values. Other fields that are 0 leave the choice to
 * the job's options. */
struct muster_task {
    /* Words that run as they are, and then NULL. With "--function", the first is PROGRAM:NAME. They
     * come back as the values of its result. */
    const char *const *command;
    const char *const *values; /* any number for the job's own command, and then NULL */
    double cpus;               /* these three it reserves, as with --cpus, --mem and --gpus */
    uint64_t memory_bytes;
    uint32_t gpus;
    uint32_t tries;       /* as with --retries */
    const int64_t *after; /* the numbers of earlier tasks that must succeed before it starts */
    size_t after_count;
};

/* arguments are the options and the command of `muster run`, and then NULL: "--pool" chooses the
 * pool, and "--function", "PROGRAM:NAME" a function. Options that say where items come from, or
 * where output goes, are not for here; $PARALLEL and profiles are not read. Each task has width
 * values, which are {1}, {2} and so on. Muster's messages go to messages, unless that is NULL.
 * A mistake in the arguments shows when the job is closed. */
muster_job *muster_job_start(const char *const *arguments, size_t width, FILE *messages);

/* Copies a task's values, and never blocks. Tasks wait in memory until muster_job_next() hands them
 * over, so a long list is best added some thousands ahead of its results. Returns 0, or -1 if the
 * job is sealed. */
int muster_job_add(muster_job *job, const char *const *values);

/* As muster_job_start(), for a job whose tasks have their own commands, resources and predecessors.
 * The arguments need no command. A graph cannot be resumed, and refuses the options that run tasks
 * together or more than once. */
muster_job *muster_job_start_graph(const char *const *arguments, FILE *messages);

/* As muster_job_add(), for a graph. Returns the task's number, which is the seq of its result, or
 * -1 if the task is malformed or the job is sealed. */
int64_t muster_job_add_task(muster_job *job, const struct muster_task *task);

/* Says that no more tasks will come. It is needed before the results are read only if tasks and
 * results do not pair off (--resume, --copies), or if tasks wait for the end of the list ({##}). */
void muster_job_seal(muster_job *job);

/* Waits for the next result, which lasts until the next call for this job. They come as tasks end,
 * or in order with "-k". NULL once every task has given its result, after which more may be added,
 * or if the job has ended early. */
const struct muster_result *muster_job_next(muster_job *job);

/* Frees the job, and returns what `muster run` exits with: how many tasks failed, up to 101, or the
 * status that --halt gives. It is -1 if the job could not be carried out. If results are still to
 * be read, the job is cancelled, and that is -1 too. Takes NULL, and then returns -1. */
int muster_job_close(muster_job *job);

/* Leaves a job with the pool, to outlive this program. values has width for each of count tasks.
 * Returns the job's number once the job is durable, or -1. */
int64_t muster_job_submit(const char *const *arguments, size_t width, const char *const *values,
                          size_t count, FILE *messages);

/* Waits for a job of the pool to end. Its results can then be read, in order; closing it cancels
 * nothing. NULL if there is no such job, or if it was cancelled or could not be carried out. */
muster_job *muster_job_open(int64_t number, FILE *messages);

#ifdef __cplusplus
}
#endif
