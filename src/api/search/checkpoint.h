/* Saves a search to a file and takes it up again, for the search's leader.
 *
 * The file has a line with the format's version, a checksum of the rest, its origin (from format
 * 2 on), and a Wire__Checkpoint. It names no thread or rank, so any number of them can resume
 * it. */
#pragma once

#include "api/search/search.h"

#include <xxhash.h>

/* Digests of what may change a search's answer, besides its root and shared data. */
struct checkpoint_origin {
    XXH64_canonical_t code; /* the build, or --checkpoint-version */
    XXH64_canonical_t arguments;
};

struct checkpoint {
    char *path;
    const struct work_set_kind *kind;
    uint64_t fingerprint;
    struct checkpoint_origin origin;
};

/* If the file exists, what it holds replaces work_set. One of another origin is refused, without
 * --checkpoint-trust. The caller frees the path. */
bool checkpoint_open(struct checkpoint *checkpoint, const muster_search *search, const void *root,
                     struct work_set *work_set, struct error *error);
/* A crash leaves the old file or the new one. */
bool checkpoint_save(const struct checkpoint *checkpoint, const struct work_set *work_set,
                     struct error *error);
