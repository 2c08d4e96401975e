/* Makes a file from a stored blob, for tree_unpack(). Whatever is then done to that file cannot
 * spoil what the store hands out later. */
#pragma once

#include "base/deque.h"
#include "store/tree.h"

#include <sys/types.h>

/* Anything smaller is copied in a few milliseconds at most. */
enum { EXPORT_LARGE_BYTES = 4 * 1024 * 1024 };

static inline bool export_is_large(uint64_t size)
{
    return size >= EXPORT_LARGE_BYTES;
}

struct export_target {
    int directory_fd;
    const char *name;
    mode_t mode;
    const char *task_path; /* the whole path if the file is for a task, or else NULL */
    struct deque *copies;  /* for task_copy.h if the file may go from task to task, or else NULL */
    const char *shared_path; /* a user's file that may have the same bytes, or NULL */
    uint64_t owner;          /* as in struct tree_task */
};

/* Blocks. Replaces the target with a file of its own that has the bytes of a pinned blob. A user's
 * file is synced, and appears in one step. A task's large file shares the blob's blocks where the
 * file system can. False with errno set, to ESTALE if the blob is absent or has changed. */
bool export_file(struct store *store, const struct blob *blob, const struct export_target *target);
