/* Links the processes that mpirun or srun started with one command line, so that `muster run` runs
 * the batch once between them. Rank 0 coordinates the run, and the others are its workers. */
#pragma once

#include "host/slurm/launcher.h"
#include "host/slurm/slurm_allocation.h"
#include "link/digest.h"
#include "link/link.h"
#include "mpi/bridge.h"
#include "spec/options/options.h"

/* How long a rank waits for the others, as a duration. */
#define RANKS_WAIT_VARIABLE "MUSTER_RANKS_WAIT"

/* What each rank tells rank 0 of itself. It is all bytes, so any two machines read it alike. */
struct rank_info {
    char host[LINK_MAX_NAME_BYTES + 1];
    struct digest command;
    struct digest machine;
    struct digest cpus;
    struct digest gpus;
};

struct ranks {
    struct launcher launcher;
    struct slurm_allocation slurm_allocation;
    struct rank_info info;
    char name[LINK_MAX_NAME_BYTES + 1];
    uint64_t patience_ms; /* for the others to come */
    pid_t checker;        /* see launch/input_check.h; or 0 */
    /* Over MPI. */
    pid_t bridge;
    int *sockets; /* in the helper's order; see ranks_socket() */
    size_t socket_count;
    struct rank_info *infos; /* at rank 0, everyone's */
    /* Over TLS; else NULL. */
    struct rendezvous *rendezvous;
};

/* Links the ranks. It forks, so it comes before any thread. A rank but 0 is left with no link if
 * rank 0 has refused the run. They need ranks_close() even after a failure. */
bool ranks_open(struct ranks *ranks, const struct options *options, size_t count, char *const *argv,
                struct error *error);
/* Runs any rank but 0 as a worker, and returns its exit status. */
int ranks_work(struct ranks *ranks, const struct options *options);
/* Tells the other ranks that rank 0 has no work for them. */
void ranks_release(struct ranks *ranks);
/* Lets the other ranks go, and waits for MPI to end. It takes this rank's exit status, and returns
 * it, or a failure if the ranks' input differed. It takes NULL. */
int ranks_close(struct ranks *ranks, int status);

/* Rank 0 tells all the others something, once, apart from their links. */
bool ranks_announce(const struct ranks *ranks, const struct buffer *text, struct error *error);
/* Appends what has come of that, without waiting. True once it is whole. */
bool ranks_hear(const struct ranks *ranks, struct buffer *text);

/* For a command that cannot share itself among ranks: false if it is one of several. */
bool ranks_forbid(const char *command, struct error *error);

/* As rank3@host, or with no host as rank3. */
void ranks_name(uint32_t rank, const char *host, char name[LINK_MAX_NAME_BYTES + 1]);
/* The rank that has this name, or 0. */
uint32_t ranks_rank_of(const char *name);

/* ranks_mpi.c: starts the helper, and shares out each host among its ranks. */
enum ranks_bridging { RANKS_BRIDGED, RANKS_NO_MPI, RANKS_REFUSED };
enum ranks_bridging ranks_bridge(struct ranks *ranks, struct error *error);
/* The socket to that rank. */
int ranks_socket(const struct ranks *ranks, uint32_t rank, enum bridge_lane lane);
/* Returns the helper's status, as from waitpid(). The helper of a rank that has failed is killed,
 * since it would wait for the others. */
int ranks_end_bridge(struct ranks *ranks, bool failed);
