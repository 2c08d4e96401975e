/* Submits, lists and cancels the Slurm jobs of the autoscaler. Each job has one node, and runs one
 * worker. These functions only start Slurm's programs; the caller collects the answer from the
 * call. */
#pragma once

#include "base/words.h"
#include "host/slurm/slurm_call.h"

#define SBATCH_NODE_PREFIX "slurm-" /* and the job's id: the worker's name */

struct sbatch {
    char *name;      /* of every job of this pool, by which a restarted coordinator finds them */
    char *directory; /* for the script and the jobs' logs */
    struct words options;
    uint64_t idle_ms;
    struct buffer join_options; /* further ones, as the shell takes them */
    /* Those besides the default one on which sbatch has put jobs, however it came to choose them.
     * They are kept in the directory, for a restarted coordinator. */
    struct words clusters;
};

/* Writes the script, which holds the token, and starts sbatch. It answers with the job's id. */
bool sbatch_submit(const struct sbatch *sbatch, const char *token, struct slurm_call *call,
                   struct error *error);
/* Takes the job's id from that answer, and the number of its cluster, which it records. */
bool sbatch_take_answer(struct sbatch *sbatch, const char *text, uint64_t *id, size_t *cluster,
                        struct error *error);

/* Reads the recorded clusters. A cluster's number is 0 for the default one, and at most their
 * count. */
void sbatch_load_clusters(struct sbatch *sbatch);
/* For a cluster that has none of our jobs. Those after it move down by one. */
void sbatch_forget_cluster(struct sbatch *sbatch, size_t cluster);
/* It answers with an id on each line, for the jobs that are queued or running. Other lines may come
 * between them. */
void sbatch_list(const struct sbatch *sbatch, size_t cluster, struct slurm_call *call);
void sbatch_cancel_queued(const struct sbatch *sbatch, size_t cluster, struct slurm_call *call);
void sbatch_cancel(const struct sbatch *sbatch, size_t cluster, uint64_t id,
                   struct slurm_call *call);
/* The caller frees it. */
char *sbatch_log_path(const struct sbatch *sbatch, uint64_t id);
void sbatch_free(struct sbatch *sbatch);
