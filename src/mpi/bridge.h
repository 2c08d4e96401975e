/* How `muster` starts its helper: muster-mpi RANK SIZE DESCRIPTOR...
 *
 * Each descriptor is a stream socket. Rank 0 has BRIDGE_LANES of them for every other rank, in
 * order, and the others have as many for rank 0. What is written to a socket comes out of its twin,
 * and so does its end. The helper exits when every socket of every rank has ended. */
#pragma once

#define BRIDGE_PROGRAM "muster-mpi"

enum bridge_lane { BRIDGE_LINK, BRIDGE_ANNOUNCEMENT, BRIDGE_LANES };

enum {
    BRIDGE_MISUSED = 2,
    /* MPI does not see the ranks that the launcher announced: it is not the launcher's MPI. */
    BRIDGE_MISMATCHED = 3,
};
