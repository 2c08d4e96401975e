#include "daemon/sbatch.h"

#include "base/file.h"
#include "host/kernel/descriptor.h"
#include "input/template/quote.h"
#include "link/socket_dir.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SCRIPT "worker.sh"
#define CLUSTERS "clusters"

enum { CLUSTERS_MAX_BYTES = 65536 };

/* The worker has a home of its own, since two jobs may share a node. The shell outlives SIGTERM
 * to remove it. */
static bool write_script(const struct sbatch *sbatch, const char *token, struct error *error)
{
    char *self = realpath(OWN_PROGRAM, NULL);
    if (!self)
        return fail_errno(error, "cannot tell where this program is");
    struct buffer text = {0};
    buffer_add_text(&text, "#!/bin/sh\n"
                           "MUSTER_HOME=$(mktemp -d) || exit\n"
                           "export MUSTER_HOME\n"
                           "trap 'rm -rf \"$MUSTER_HOME\"' EXIT\n"
                           "trap : TERM USR1 USR2 XCPU\n");
    buffer_format(&text, "MUSTER_TOKEN=%s ", token);
    quote_word(&text, self);
    buffer_format(&text,
                  " join --name \"" SBATCH_NODE_PREFIX "$SLURM_JOB_ID\" --leave-after %" PRIu64
                  "ms%s\n",
                  sbatch->idle_ms, sbatch->join_options.size ? sbatch->join_options.data : "");
    const bool written = (file_make_directories(sbatch->directory, 0700) ||
                          fail_errno(error, "cannot create %s", sbatch->directory)) &&
                         socket_dir_write(sbatch->directory, SCRIPT, &text, error);
    buffer_free(&text);
    free(self);
    return written;
}

bool sbatch_submit(const struct sbatch *sbatch, const char *token, struct slurm_call *call,
                   struct error *error)
{
    if (!write_script(sbatch, token, error))
        return false;
    struct words argv = {0};
    words_add(&argv, "sbatch");
    words_adopt(&argv, alloc_format("--chdir=%s", sbatch->directory));
    words_add(&argv, "--output=%j.log");
    const char *clusters = getenv("SLURM_CLUSTERS"); /* which a call does not pass on */
    if (clusters && *clusters)
        words_adopt(&argv, alloc_format("--clusters=%s", clusters));
    for (size_t i = 0; i < sbatch->options.count; i++)
        words_add(&argv, sbatch->options.items[i]);
    /* After the user's, so that these hold. */
    words_adopt(&argv, alloc_format("--job-name=%s", sbatch->name));
    words_add(&argv, "--nodes=1");
    words_add(&argv, "--no-requeue");
    words_add(&argv, "--parsable");
    words_adopt(&argv, alloc_format("%s/" SCRIPT, sbatch->directory));
    slurm_call_start(call, (const char *const *)argv.items);
    words_free(&argv);
    return true;
}

static bool save_clusters(const struct sbatch *sbatch, struct error *error)
{
    struct buffer text = {0};
    for (size_t i = 0; i < sbatch->clusters.count; i++)
        buffer_format(&text, "%s\n", sbatch->clusters.items[i]);
    const bool saved = socket_dir_write(sbatch->directory, CLUSTERS, &text, error);
    buffer_free(&text);
    return saved;
}

/* The answer is ID, or ID;CLUSTER. */
bool sbatch_take_answer(struct sbatch *sbatch, const char *text, uint64_t *id, size_t *cluster,
                        struct error *error)
{
    char *end;
    *id = strtoull(text, &end, 10);
    *cluster = 0;
    if (!*id || *end != ';')
        return *id || fail(error, "sbatch named no job");
    char *name = alloc_bytes(end + 1, strcspn(end + 1, "\n"));
    const bool known = words_contain(&sbatch->clusters, name);
    if (!known)
        words_add(&sbatch->clusters, name);
    for (*cluster = 1; strcmp(sbatch->clusters.items[*cluster - 1], name) != 0;)
        ++*cluster;
    free(name);
    return known || save_clusters(sbatch, error);
}

void sbatch_load_clusters(struct sbatch *sbatch)
{
    char *path = alloc_format("%s/" CLUSTERS, sbatch->directory);
    struct buffer text = {0};
    file_read_all(path, CLUSTERS_MAX_BYTES, &text);
    char *rest = buffer_text(&text);
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (*line)
            words_add(&sbatch->clusters, line);
    buffer_free(&text);
    free(path);
}

void sbatch_forget_cluster(struct sbatch *sbatch, size_t cluster)
{
    struct words *clusters = &sbatch->clusters;
    assert(cluster >= 1 && cluster <= clusters->count);
    free(clusters->items[cluster - 1]);
    memmove(&clusters->items[cluster - 1], &clusters->items[cluster],
            (clusters->count - cluster + 1) * sizeof *clusters->items);
    clusters->count--;
    struct error only_asked_again;
    save_clusters(sbatch, &only_asked_again);
}

/* NULL for the default cluster, which so ends a command's words. The caller frees it. */
static char *cluster_option(const struct sbatch *sbatch, size_t cluster)
{
    assert(cluster <= sbatch->clusters.count);
    return cluster ? alloc_format("--clusters=%s", sbatch->clusters.items[cluster - 1]) : NULL;
}

void sbatch_list(const struct sbatch *sbatch, size_t cluster, struct slurm_call *call)
{
    char *where = cluster_option(sbatch, cluster);
    slurm_call_start(call, (const char *[]){"squeue", "--me", "--all", "--noheader", "--name",
                                            sbatch->name, "--format=%A", where, NULL});
    free(where);
}

void sbatch_cancel_queued(const struct sbatch *sbatch, size_t cluster, struct slurm_call *call)
{
    char *user = alloc_format("--user=%u", getuid());
    char *where = cluster_option(sbatch, cluster);
    slurm_call_start(call, (const char *[]){"scancel", user, "--name", sbatch->name,
                                            "--state=PENDING", where, NULL});
    free(where);
    free(user);
}

void sbatch_cancel(const struct sbatch *sbatch, size_t cluster, uint64_t id,
                   struct slurm_call *call)
{
    char *job = alloc_format("%" PRIu64, id);
    char *where = cluster_option(sbatch, cluster);
    slurm_call_start(call, (const char *[]){"scancel", job, where, NULL});
    free(where);
    free(job);
}

char *sbatch_log_path(const struct sbatch *sbatch, uint64_t id)
{
    return alloc_format("%s/%" PRIu64 ".log", sbatch->directory, id);
}

void sbatch_free(struct sbatch *sbatch)
{
    free(sbatch->name);
    free(sbatch->directory);
    words_free(&sbatch->options);
    buffer_free(&sbatch->join_options);
    words_free(&sbatch->clusters);
}
