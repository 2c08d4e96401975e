/* The processes that mpirun or srun started with one command line. Rank 0 makes the run, and the
 * others work for it. */
#pragma once

#include "cli/options.h"
#include "host/allotment.h"
#include "host/launcher.h"
#include "link/digest.h"
#include "link/link.h"

/* What each rank tells rank 0 of itself. It is all bytes, so any two machines read it alike. */
struct rank_card {
    char host[LINK_MAX_NAME_BYTES + 1];
    struct digest command;
    struct digest machine;
    struct digest cpus;
    struct digest gpus;
};

struct ranks {
    struct launcher launcher;
    struct allotment allotment;
    struct rank_card card;
    char name[LINK_MAX_NAME_BYTES + 1];
    /* Over MPI. */
    pid_t bridge;
    int *sockets; /* rank 0 has one to each other rank, in order; the others, one to rank 0 */
    size_t socket_count;
    struct rank_card *cards; /* at rank 0, everyone's */
    /* Over TLS; else NULL. */
    struct rendezvous *rendezvous;
};

/* Links the ranks. It forks, so it comes before any thread. A rank but 0 is left with no link if
 * rank 0 has refused the run. They need ranks_part() even after a failure. */
bool ranks_meet(struct ranks *ranks, size_t count, char *const *argv, struct error *error);
/* The life of any rank but 0. Returns its exit status. */
int ranks_work(struct ranks *ranks, const struct options *options);
/* Lets the other ranks go, and waits for MPI to end. It takes NULL. */
void ranks_part(struct ranks *ranks);

/* For a command that cannot share itself among ranks: false if it is one of several. */
bool ranks_forbid(const char *command, struct error *error);

/* As rank3@host, or with no host as rank3. */
void ranks_name(uint32_t rank, const char *host, char name[LINK_MAX_NAME_BYTES + 1]);
/* The rank that has this name, or 0. */
uint32_t ranks_rank_of(const char *name);

/* ranks_mpi.c: starts the helper, and shares out each host among its ranks. */
enum ranks_bridging { RANKS_BRIDGED, RANKS_NO_MPI, RANKS_REFUSED };
enum ranks_bridging ranks_bridge(struct ranks *ranks, struct error *error);
/* Returns the helper's status, as from waitpid(). */
int ranks_end_bridge(struct ranks *ranks);
