/* Joins the ranks of an MPI job, for groups and searches that were started by mpirun or srun.
 * MPI is reached through a module that is loaded at that moment, so libmuster does not link to
 * it. */
#pragma once

#include "base/error.h"
#include "mpi/transport.h"

struct world {
    const struct transport_calls *calls;
    struct transport *transport;
    uint32_t rank;
    uint32_t size;
};

/* A NULL communicator means all that the launcher started, which should be size ranks. */
bool world_join(struct world *world, const void *communicator, uint32_t size, struct error *error);
