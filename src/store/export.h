/* Makes a file from a stored blob, for tree_unpack(). Whatever is then done to that file cannot
 * spoil what the store hands out later. */
#pragma once

#include "store/tree.h"

#include <sys/types.h>

/* A task gets a new copy of anything smaller, which takes a few milliseconds at most. A larger file
 * shares the blob's blocks where the file system can, and is otherwise reused from task to task:
 * see task_copy.h. */
enum { EXPORT_REUSE_BYTES = 4 * 1024 * 1024 };

/* Blocks. Replaces name in a directory, in one step, with a file of its own that has the bytes of a
 * pinned blob. task_path is the whole path of that name if the file is for a task; otherwise it is
 * NULL, and the file is synced. False with errno set, to ESTALE if the blob is absent or has
 * changed. */
bool export_file(struct store *store, const struct blob *blob, mode_t mode, int directory_fd,
                 const char *name, const char *task_path);
