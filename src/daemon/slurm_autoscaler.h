/* Asks Slurm for nodes while a pool's tasks wait: `serve --slurm`. The workers leave by themselves
 * when they idle, so no allocation is held for a coordinator that has died. */
#pragma once

#include "daemon/node_host.h"
#include "link/gateway.h"

/* As typed; NULL when not given. */
struct recruiter_options {
    const char *at_once;
    const char *total;
    const char *idle;
    const char *sbatch;
};

#define RECRUITER_FLAGS(options)                                                                   \
    {"--slurm", .value = &(options)->at_once}, {"--slurm-total", .value = &(options)->total},      \
        {"--slurm-idle", .value = &(options)->idle},                                               \
    {                                                                                              \
        "--sbatch", .value = &(options)->sbatch                                                    \
    }

#define RECRUITER_USAGE                                                                            \
    "  --slurm N           while tasks wait, keep up to N Slurm jobs, of one node each\n"          \
    "  --slurm-total N     submit no more than N in all\n"                                         \
    "  --slurm-idle TIME   how long one stays with no task (default 1m)\n"                         \
    "  --sbatch OPTIONS    their size, as in '--partition=short --time=60 --cpus-per-task=8'\n"

struct recruiter;

/* *recruiter stays NULL without --slurm, and the rest then do nothing. */
bool recruiter_new(struct recruiter **recruiter, const struct recruiter_options *options,
                   bool listens, struct error *error);
/* directory is the pool's. */
bool recruiter_start(struct recruiter *recruiter, struct station *station, struct gateway *gateway,
                     const char *directory, struct error *error);
/* Before station_finish(). It cancels the jobs that are still queued. */
void recruiter_stop(struct recruiter *recruiter);
/* After station_end(). */
void recruiter_free(struct recruiter *recruiter);
