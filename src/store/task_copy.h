/* Records the files that a task has, for export_file() and store_reclaim(). No two tasks have one
 * file at once, so none can change what another reads. A file that a task has left unchanged goes
 * to the next (spare.h), so a job makes about one copy for each slot instead of one for each task.
 * Every call blocks. */
#pragma once

#include "store/export.h"

/* These two take a pinned blob, and add to the target's list of copies. */

/* Moves a spare file, or a large blob's own, to the target. False if there is none to be had. */
bool task_copy_make(struct store *store, const struct blob *blob,
                    const struct export_target *target);
/* The target is a new copy of the blob. */
void task_copy_note_copy(struct store *store, const struct blob *blob,
                         const struct export_target *target);

/* Before a task starts in the directory, which ends in store_reclaim(). It takes the list. */
void task_copy_hand_over(struct store *store, const char *directory, struct deque *copies);
/* Takes back what can be had, for the store's next owner. */
void task_copy_end_all(struct store *store);
