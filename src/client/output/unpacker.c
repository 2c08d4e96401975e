#include "client/output/unpacker.h"

#include "base/file.h"
#include "host/atomic_file.h"
#include "job/manifest.h"
#include "store/name.h"
#include "store/tree.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A result lists its files in the manifest's order, so the search goes on from *home. */
static bool is_returned(const struct manifest *manifest, const char *name, size_t *home)
{
    for (; *home < manifest->homes.count; ++*home)
        if (manifest_below(manifest->homes.items[*home], name))
            return true;
    return false;
}

/* The returned files come first, and then those of --output. */
static bool count_returned(const struct manifest *manifest, const Wire__Result *result,
                           size_t *count, struct error *error)
{
    size_t home = 0;
    for (*count = 0; *count < result->n_files; ++*count)
        if (!is_returned(manifest, result->files[*count]->name, &home))
            break;
    for (size_t i = *count; i < result->n_files; i++)
        if (!manifest->output_name ||
            !manifest_below(manifest->output_name, result->files[i]->name))
            return name_fail(error, "write", result->files[i]->name, "the job did not ask for it");
    return true;
}

/* By way of a draft, so that a directory too appears whole. */
static bool publish(struct store *store, const struct manifest *manifest, const char *owner,
                    Wire__File *const *files, size_t count, struct error *error)
{
    char *draft = atomic_file_name(manifest->output_path, owner);
    char *parent = file_parent(draft);
    struct tree tree = {alloc_zeroed(count, sizeof(Wire__File *)), count, count};
    for (size_t i = 0; i < count; i++) {
        tree.files[i] = proto_copy(files[i]);
        manifest_reroot(tree.files[i], manifest->output_name, strrchr(draft, '/') + 1);
    }
    const bool published = atomic_file_prepare(draft, error) &&
                           tree_unpack(store, tree.files, count, parent, TREE_USER, error) &&
                           atomic_file_publish(draft, manifest->output_path, error);
    if (!published)
        file_remove_tree(draft);
    tree_free(&tree);
    free(parent);
    free(draft);
    return published;
}

bool unpacker_unpack_below(struct store *store, const Wire__Result *outcome, size_t copy,
                           const char *directory, struct error *error)
{
    const Wire__Result *result = result_copy(outcome, copy);
    char *root = outcome->n_copies ? alloc_format("%s/copy-%zu", directory, copy + 1)
                                   : alloc_string(directory);
    const bool unpacked = !result->n_files || tree_unpack(store, result->files, result->n_files,
                                                          root, TREE_USER, error);
    free(root);
    return unpacked;
}

bool unpacker_unpack(struct store *store, const struct job_templates *job_templates,
                     const struct template_values *values, const Wire__Result *outcome, size_t copy,
                     struct error *error)
{
    const Wire__Result *result = result_copy(outcome, copy);
    const Wire__Job *spec = job_templates->spec;
    char *owner = alloc_format("%" PRIx64 "-%" PRIu64, spec->token, values->seq);
    struct manifest manifest;
    size_t returned = 0;
    bool unpacked = manifest_make(&manifest, job_templates, values, error) &&
                    count_returned(&manifest, result, &returned, error);
    if (unpacked && outcome->n_copies)
        unpacked = unpacker_unpack_below(store, outcome, copy, spec->directory, error);
    else if (unpacked)
        unpacked = (returned == 0 || tree_unpack(store, result->files, returned, spec->directory,
                                                 TREE_USER, error)) &&
                   (returned == result->n_files ||
                    publish(store, &manifest, owner, result->files + returned,
                            result->n_files - returned, error));
    manifest_free(&manifest);
    free(owner);
    return unpacked;
}
