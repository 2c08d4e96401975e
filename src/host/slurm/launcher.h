/* Tells from the environment whether mpirun or srun started this process as one rank of several.
 * `muster run` and libmuster ask at their start, to decide whether to join the other ranks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "apart" keeps every rank to itself. "tls" keeps srun's ranks off MPI. */
#define LAUNCHER_VARIABLE "MUSTER_RANKS"
/* What a rank says when the others may never come. */
#define LAUNCHER_ADVICE                                                                            \
    "every rank must give the command, or set " LAUNCHER_VARIABLE "=apart to run it on one alone"

enum launcher_kind { LAUNCHER_NONE, LAUNCHER_MPIRUN, LAUNCHER_SRUN };

struct launcher {
    enum launcher_kind kind;
    uint32_t rank;
    uint32_t size;
    bool offers_mpi; /* MPI_Init can find the other ranks; srun needs --mpi for that */
};

/* A lone rank has no launcher. Nor has a process that merely inherits a launcher's variables: a
 * task, a command that is typed into a step's shell, or a batch script submitted from a step. */
struct launcher launcher_read(void);
/* Marks the launch as this process's, so that its tasks do not take themselves for its ranks. A
 * launcher that one of them starts has ranks as usual. */
void launcher_claim(void);
/* Whether srun's variables describe a step of which this process is a task, or part of one. */
bool launcher_is_in_step(void);
/* Removes the variables by which an MPI program would take itself for this rank. */
void launcher_forget(void);
/* A variable that holds a whole number; else 0. */
uint32_t launcher_number(const char *name);
