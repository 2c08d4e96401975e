/* Keeps a resume from mixing the results of two versions of a --source program or a --basefile. */
#include "base/console.h"
#include "base/text.h"
#include "spec/plan/plan.h"
#include "wire/proto.h"

#include <string.h>

/* Both lists are usually in one order, so each search begins where the last one ended. */
static const char *find_unmatched(Wire__File *const *files, size_t count, Wire__File *const *others,
                                  size_t other_count)
{
    for (size_t i = 0, at = 0; i < count; i++) {
        size_t tries = 0;
        for (; tries < other_count && strcmp(others[at]->name, files[i]->name) != 0; tries++)
            at = (at + 1) % other_count;
        const Wire__Blob *blob = files[i]->blob;
        if (tries == other_count ||
            (blob && (!others[at]->blob || !proto_same(blob, others[at]->blob))))
            return files[i]->name;
    }
    return NULL;
}

static const char *find_changed(Wire__File *const *old, size_t old_count, Wire__File *const *files,
                                size_t count)
{
    const char *name = find_unmatched(files, count, old, old_count);
    return name ? name : find_unmatched(old, old_count, files, count);
}

static const char *find_changed_program(const Wire__Job *old, const Wire__Job *spec)
{
    for (size_t i = 0; i < spec->n_programs; i++) {
        for (size_t k = 0; k < old->n_programs; k++) {
            const Wire__Program *now = spec->programs[i], *then = old->programs[k];
            const char *name =
                strcmp(now->name, then->name) == 0
                    ? find_changed(then->files, then->n_files, now->files, now->n_files)
                    : NULL;
            if (name)
                return name;
        }
    }
    return NULL;
}

bool plan_check_versions(const struct plan *plan, const Wire__Job *old, struct error *error)
{
    const struct options *options = plan->options;
    const Wire__Job *spec = plan->submit.spec;
    const char *name = find_changed_program(old, spec);
    /* A run on this machine alone reads no basefiles, so it has none to compare. */
    if (!name && old->n_basefiles && spec->n_basefiles)
        name = find_changed(old->basefiles, old->n_basefiles, spec->basefiles, spec->n_basefiles);
    if (!name)
        return true;
    struct buffer shown = {0};
    text_add_printable(&shown, name, SIZE_MAX);
    const bool repairs = options->resume != OPTIONS_RESUME || options->resume_from;
    if (repairs)
        console_say("%s has changed; finished tasks keep their results from before",
                    buffer_text(&shown));
    else
        error_format(error,
                     "%s has changed since the finished tasks ran. To keep their results and go on "
                     "with the new version, use --resume-failed; to run every task again, leave "
                     "out --resume",
                     buffer_text(&shown));
    buffer_free(&shown);
    return repairs;
}
