/* Whether mpirun or srun started this process as one of several, by the variables that they set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "apart" keeps every rank to itself. "tls" keeps srun's ranks off MPI. */
#define LAUNCHER_VARIABLE "MUSTER_RANKS"

enum launcher_kind { LAUNCHER_NONE, LAUNCHER_MPIRUN, LAUNCHER_SRUN };

struct launcher {
    enum launcher_kind kind;
    uint32_t rank;
    uint32_t size;
    bool offers_mpi; /* MPI_Init can find the other ranks; srun needs --mpi for that */
};

/* A lone rank has no launcher, nor has anything inside a task. */
struct launcher launcher_read(void);
/* Removes the variables by which an MPI program would take itself for this rank. */
void launcher_forget(void);
/* A variable that holds a whole number; else 0. */
uint32_t launcher_number(const char *name);
