/* A search on disk: a line with the format's version, a checksum, and a Wire__Checkpoint. It names
 * no thread or rank, so any number of them can take it up. */
#pragma once

#include "api/search/search.h"

struct checkpoint {
    char *path;
    const struct lot_kind *kind;
    uint64_t fingerprint;
};

/* If the file exists, what it holds replaces lot. The caller frees the path. */
bool checkpoint_open(struct checkpoint *checkpoint, const muster_search *search, const void *root,
                     struct lot *lot, struct error *error);
/* A crash leaves the old file or the new one. */
bool checkpoint_save(const struct checkpoint *checkpoint, const struct lot *lot,
                     struct error *error);
