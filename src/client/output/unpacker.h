/* Writes the files that a task returned to the places that its job asked for. The presenter and
 * `muster fetch` call it once the result's blobs are in the store. */
#pragma once

#include "job/job_templates.h"
#include "store/store.h"

/* Blocks. The result's blobs are pinned. A file that the job did not ask for is an error, and then
 * none is written. Each is whole and synced, or absent. */
bool unpacker_unpack(struct store *store, const struct job_templates *job_templates,
                     const struct template_values *values, const Wire__Result *outcome, size_t copy,
                     struct error *error);
/* Writes them under their own names. Under --copies, each copy's go into a folder copy-N. */
bool unpacker_unpack_below(struct store *store, const Wire__Result *outcome, size_t copy,
                           const char *directory, struct error *error);
