/* The ranks of an MPI job, through the module that is loaded for them. */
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
