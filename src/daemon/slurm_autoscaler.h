/* Carries out `muster serve --slurm`, by asking Slurm for nodes while the pool's tasks wait. The
 * workers leave by themselves when idle, so no allocation is held for a coordinator that has
 * died. */
#pragma once

#include "daemon/node_host.h"
#include "link/gateway.h"

/* As typed; NULL when not given. */
struct slurm_autoscaler_options {
    const char *at_once;
    const char *total;
    const char *idle;
    const char *sbatch;
};

/* clang-format off */
#define SLURM_AUTOSCALER_FLAGS(options) \
    {"--slurm", "N", "while tasks wait, keep up to N Slurm jobs, of one node each", \
     .value = &(options)->at_once}, \
    {"--slurm-total", "N", "submit no more than N in all", .value = &(options)->total}, \
    {"--slurm-idle", "TIME", "how long one stays with no task (default 1m)", \
     .value = &(options)->idle}, \
    {"--sbatch", "OPTIONS", "their size, as in '--partition=short --time=60 --cpus-per-task=8'", \
     .value = &(options)->sbatch}
/* clang-format on */

struct slurm_autoscaler;

/* *slurm_autoscaler stays NULL without --slurm, and the rest then do nothing. */
bool slurm_autoscaler_new(struct slurm_autoscaler **slurm_autoscaler,
                          const struct slurm_autoscaler_options *options, bool listens,
                          struct error *error);
/* directory is the pool's. */
bool slurm_autoscaler_start(struct slurm_autoscaler *slurm_autoscaler, struct node_host *node_host,
                            struct gateway *gateway, const char *directory, struct error *error);
/* Before node_host_finish(). It cancels the jobs that are still queued. */
void slurm_autoscaler_stop(struct slurm_autoscaler *slurm_autoscaler);
/* After node_host_end(). */
void slurm_autoscaler_free(struct slurm_autoscaler *slurm_autoscaler);
