/* The Slurm jobs that `muster serve` submits. Each is one node, with one worker. */
#pragma once

#include "base/words.h"
#include "host/slurm_call.h"

#define SBATCH_NODE_PREFIX "slurm-" /* and the job's id: the worker's name */

struct sbatch {
    char *name;      /* of every job of this pool, by which a restarted coordinator finds them */
    char *directory; /* for the script and the jobs' logs */
    struct words options;
    uint64_t idle_ms;
};

/* Writes the script, which holds the token, and starts sbatch. It answers with the job's id. */
bool sbatch_submit(const struct sbatch *sbatch, const char *token, struct slurm_call *call,
                   struct error *error);
/* It answers with an id on each line, for the jobs that are queued or running. */
void sbatch_list(const struct sbatch *sbatch, struct slurm_call *call);
void sbatch_cancel_queued(const struct sbatch *sbatch, struct slurm_call *call);
/* The caller frees it. */
char *sbatch_log_path(const struct sbatch *sbatch, uint64_t id);
void sbatch_free(struct sbatch *sbatch);
