/* Keeps the files of tasks that have ended, for task_copy.h. A spare stays where its task left it
 * until another task takes it, so reuse costs one rename. A process that outlives the task can
 * still reach it there, so it is checked as it is taken. Directories are never reused, since
 * nothing tells whether such a process is in one. Every call blocks. */
#pragma once

#include "store/blob.h"
#include "store/export.h"
#include "store/file_stamp.h"

/* A file that was made for a task. */
struct spare {
    struct blob_key key;
    uint64_t owner; /* as in struct tree_task */
    ino_t inode;
    struct file_stamp stamp; /* zeroed if only a hash can vouch for the file */
    char *path;
    struct spare_directory *directory; /* NULL while a task has the file */
};

void spare_free(void *pointer);

/* Keeps those of the files that are still in the directory, and removes the rest of it, and its
 * name. It empties the map, which has struct spare by inode. */
void spare_keep(struct store *store, const char *directory, struct map *files);
/* Moves an unchanged spare of the blob and of the target's owner to the target, and stamps it
 * there. False if there is none. */
bool spare_take(struct store *store, const struct blob *blob, const struct export_target *target,
                struct file_stamp *stamp);
/* Removes the spares of blobs that nobody has pinned, or all. True if there was one. */
bool spare_drop(struct store *store, bool all);
