#include "cli/sbatch.h"

#include "base/file.h"
#include "input/quote.h"
#include "link/vault.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define SCRIPT "worker.sh"

/* The worker has a home of its own, since two jobs may share a node. The shell outlives SIGTERM
 * to remove it. */
static bool write_script(const struct sbatch *sbatch, const char *token, struct error *error)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return fail_errno(error, "cannot tell where this program is");
    struct buffer text = {0};
    buffer_add_text(&text, "#!/bin/sh\n"
                           "MUSTER_HOME=$(mktemp -d) || exit\n"
                           "export MUSTER_HOME\n"
                           "trap 'rm -rf \"$MUSTER_HOME\"' EXIT\n"
                           "trap : TERM\n");
    buffer_format(&text, "MUSTER_TOKEN=%s ", token);
    quote_word(&text, self);
    buffer_format(
        &text, " join --name \"" SBATCH_NODE_PREFIX "$SLURM_JOB_ID\" --leave-after %" PRIu64 "ms\n",
        sbatch->idle_ms);
    const bool written = (file_make_directories(sbatch->directory, 0700) ||
                          fail_errno(error, "cannot create %s", sbatch->directory)) &&
                         vault_write(sbatch->directory, SCRIPT, &text, error);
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

void sbatch_list(const struct sbatch *sbatch, struct slurm_call *call)
{
    slurm_call_start(call, (const char *[]){"squeue", "--me", "--all", "--noheader", "--name",
                                            sbatch->name, "--format=%A", NULL});
}

void sbatch_cancel_queued(const struct sbatch *sbatch, struct slurm_call *call)
{
    char *user = alloc_format("--user=%u", getuid());
    slurm_call_start(
        call, (const char *[]){"scancel", user, "--name", sbatch->name, "--state=PENDING", NULL});
    free(user);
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
}
