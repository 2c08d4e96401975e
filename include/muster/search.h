/* Parallel searches: a function that spawns subtasks and adds to a total.
 *
 * One program runs on this machine's threads, on a pool (--pool) or on the ranks of mpirun. Idle
 * threads steal subtasks from busy ones, and every subtask is in the total exactly once, also when
 * a machine dies or the search resumes from a checkpoint.
 *
 *     muster_search *search = muster_search_open(&argc, argv, visit, sizeof root, NULL);
 *     if (muster_search_run(search, &root, &count) != MUSTER_SEARCH_COMPLETE)
 *         fprintf(stderr, "%s\n", muster_error());
 *     muster_search_close(search);
 *
 * Subtasks, totals and shared data are copied between processes as they are, so they must hold no
 * pointers. One thread at a time may use a muster_search. */
#pragma once

#include "muster.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct muster_search muster_search;
typedef struct muster_subtask muster_subtask;

/* Runs one subtask. Both pointers last until it returns. It is called on many threads at once, and
 * after a fault may be called again for the same subtask, so it should have no effect but through
 * the functions that take self. */
typedef void muster_visit(muster_subtask *self, const void *argument);

/* How totals are put together. combine must be associative and commutative, and may be called on
 * any thread. */
struct muster_reduction {
    size_t size;          /* from 1 to 65,536 bytes */
    const void *identity; /* the total of nothing; NULL for zero bytes */
    void (*combine)(void *total, const void *part);
};

extern const struct muster_reduction muster_sum_uint64;
extern const struct muster_reduction muster_sum_double; /* rounds differently from run to run */
extern const struct muster_reduction muster_min_double;
extern const struct muster_reduction muster_max_double;

/* Call it early in main(). In a process that only helps, which is a task in a pool or a rank other
 * than 0, it works until the searches are over and then exits. So what follows it runs just once.
 *
 * It takes its options, which muster_search_usage() lists, out of argv. If argc is NULL there are
 * none, and the search stays in this process. A subtask has up to 65,536 bytes. A NULL reduction
 * means muster_sum_uint64.
 *
 * Returns NULL on failure. The functions below pass that on, and leave muster_error() as it is. */
muster_search *muster_search_open(int *argc, char **argv, muster_visit *visit, size_t subtask_bytes,
                                  const struct muster_reduction *reduction);

/* The same for a program that uses MPI itself. communicator points to an MPI_Comm, which is
 * duplicated. It returns on every rank, and each must then call muster_search_run() and
 * muster_search_close() alike. Rank 0's options, shared data and root count, and every rank gets
 * the total. Only the calling thread calls MPI, so MPI_THREAD_FUNNELED is enough. */
muster_search *muster_search_open_mpi(const void *communicator, int *argc, char **argv,
                                      muster_visit *visit, size_t subtask_bytes,
                                      const struct muster_reduction *reduction);

/* Lines that describe the options, for a program's --help. */
const char *muster_search_usage(void);

/* Sets an option, as in ("balance", "rp") or ("pool", NULL). Returns 0, or -1 on failure, after
 * which muster_search_run() fails too. */
int muster_search_set(muster_search *search, const char *option, const char *value);

/* Gives every subtask read-only data, of up to 512 MiB. It is not copied in this process, so it
 * must stay as it is while the search runs. */
void muster_search_share(muster_search *search, const void *data, size_t size);

enum muster_search_outcome {
    MUSTER_SEARCH_FAILED = -1,
    MUSTER_SEARCH_COMPLETE = 0,
    MUSTER_SEARCH_STOPPED = 1,   /* by muster_stop() */
    MUSTER_SEARCH_SUSPENDED = 2, /* by --time-limit; with --checkpoint also by a signal or Slurm */
};

/* Runs root and all that it spawns. Unless it fails, total gets the reduction of the subtasks that
 * have run. For any outcome but COMPLETE, muster_error() has a sentence. No thread outlasts the
 * call, which may be repeated.
 *
 * A checkpoint is resumed only if root and the shared data have the same bytes as before, padding
 * included, and the program has the same build and arguments. A program that sets the option
 * "checkpoint-version" is known by that text instead of its build. The second call keeps its
 * checkpoint in FILE.2, and so on. */
enum muster_search_outcome muster_search_run(muster_search *search, const void *root, void *total);

void muster_search_close(muster_search *search);

/* Within a subtask. */

/* Copies the argument of a new subtask, which runs later on any thread. Up to 128 MiB of them may
 * wait at one thread; past that the search fails. */
void muster_spawn(muster_subtask *self, const void *argument);

/* The same, but the subtask may also run before this returns, as in plain recursion, which saves a
 * few nanoseconds. So the caller must expect the total to change, and the function to be entered
 * again. Subtasks nest only within 64 KiB of stack, and not for so long that a thief waits. */
void muster_spawn_or_run(muster_subtask *self, const void *argument);

/* Combines part with the total. */
void muster_add(muster_subtask *self, const void *part);

/* A private part of the total, to be updated in place. That is quicker if totals are large. */
void *muster_total(muster_subtask *self);

/* What muster_search_share() was given, or a copy that is aligned as by malloc. size may be NULL.
 */
const void *muster_shared(const muster_subtask *self, size_t *size);

/* Ends the search as soon as the running subtasks return. What they add is in the total. */
void muster_stop(muster_subtask *self);

#ifdef __cplusplus
}
#endif
