#include "client/input/declared.h"

#include "job/manifest.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { UNKNOWABLE = TEMPLATE_SLOT | TEMPLATE_TOTAL };

static unsigned uses_of(const struct declared *declared)
{
    const struct job_templates *job_templates = declared->job_templates;
    unsigned uses = job_templates->output ? template_uses(job_templates->output) : 0;
    if (job_templates->output && job_templates->workdir)
        uses |= template_uses(job_templates->workdir);
    for (size_t i = 0; declared->returns && i < job_templates->returns.count; i++)
        uses |= template_uses(deque_at(&job_templates->returns, i));
    return uses;
}

bool declared_uses_seq(const struct declared *declared)
{
    return (uses_of(declared) | (declared->results ? results_uses(declared->results) : 0)) &
           TEMPLATE_SEQ;
}

/* Takes the path, and gives it back if nothing has that name. */
static char *if_missing(char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return path;
    free(path);
    return NULL;
}

/* Under --copies, the files of each copy are in a directory of its own. */
static char *find_in_copy(const struct declared *declared, const struct manifest *manifest,
                          uint32_t copy)
{
    const Wire__Job *spec = declared->job_templates->spec;
    char *root = spec->copies > 1 ? alloc_format("%s/copy-%u", spec->directory, (unsigned)copy + 1)
                                  : alloc_string(spec->directory);
    char *missing = NULL;
    if (manifest->output_path)
        missing = if_missing(spec->copies > 1 ? alloc_format("%s/%s", root, manifest->output_name)
                                              : alloc_string(manifest->output_path));
    for (size_t i = 0; !missing && i < manifest->homes.count; i++)
        missing = if_missing(alloc_format("%s/%s", root, manifest->homes.items[i]));
    free(root);
    return missing;
}

char *declared_find_missing(const struct declared *declared, const struct template_values *values,
                            bool failed)
{
    if (declared->lost_table)
        return alloc_string(declared->lost_table);
    char *missing = declared->results && !(results_uses(declared->results) & UNKNOWABLE)
                        ? results_find_missing(declared->results, values)
                        : NULL;
    struct job_templates job_templates = *declared->job_templates;
    if (!declared->returns)
        job_templates.returns = (struct deque){0};
    if (missing || failed || (!job_templates.output && !job_templates.returns.count) ||
        (uses_of(declared) & UNKNOWABLE))
        return missing;
    struct manifest manifest;
    struct error unimportant;
    if (manifest_make(&manifest, &job_templates, values, &unimportant))
        for (uint32_t copy = 0; !missing && (!copy || copy < job_templates.spec->copies); copy++)
            missing = find_in_copy(declared, &manifest, copy);
    manifest_free(&manifest);
    return missing;
}
