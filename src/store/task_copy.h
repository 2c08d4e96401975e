/* Reuses large files from one task to the next, for export_file() and store_reclaim(). No two
 * tasks have one file at once, so none can change what another reads. A file that a task has
 * left unchanged is kept as a spare for the next, so a job makes about one copy for each slot
 * instead of one for each task. Every call blocks. */
#pragma once

#include "store/store.h"

#include <sys/types.h>

/* These two take a pinned blob and a path for a task, which ends in store_reclaim(). */

/* Moves a spare file, or the blob's own, to path. False if there is none to be had. */
bool task_copy_make(struct store *store, const struct blob *blob, const char *path, mode_t mode);
/* The file at path is a new copy of the blob. */
void task_copy_note_copy(struct store *store, const struct blob *blob, const char *path);

/* Before a task starts in the directory. */
void task_copy_await_stamps(struct store *store, const char *directory);
/* Removes the spare files of blobs that nobody has pinned, or all. True if there was one. */
bool task_copy_drop_spares(struct store *store, bool all);
/* Takes back what can be had, for the store's next owner. */
void task_copy_end_all(struct store *store);
