/* Making a file from a blob. */
#pragma once

#include "store/tree.h"

#include <sys/types.h>

/* A task gets its own copy of anything smaller, which takes a few milliseconds at most. */
enum { EXPORT_SHARE_BYTES = 4 * 1024 * 1024 };

/* Blocks. Replaces name in a directory, in one step, with a pinned blob. False with errno set,
 * to ESTALE if the blob is a reference to a file that has changed. */
bool export_file(struct store *store, const struct blob *blob, mode_t mode, enum tree_target target,
                 int directory_fd, const char *name);
