/* Common operations on files and directories, for any layer that may do I/O. They block. Unless
 * its comment says otherwise, each returns false with errno set when it fails, and the caller
 * words the message. */
#pragma once

#include "base/buffer.h"
#include "base/words.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Waits as long as it takes, also on a descriptor that its owner made non-blocking. */
bool file_write_all(int fd, const void *bytes, size_t size);
/* Closes *fd unless it is -1, and sets it to -1. It preserves errno. */
void file_close(int *fd);
/* Opens, writes and closes. flags has O_EXCL or O_TRUNC, and any others for open(). */
bool file_create(const char *path, int flags, mode_t mode, const void *bytes, size_t size);
/* Appends the whole file; fails with EFBIG past max_bytes. */
bool file_read_all(const char *path, size_t max_bytes, struct buffer *contents);
/* Likewise for a name that a task controls: it follows no link there, and waits for no pipe. */
bool file_read_regular(const char *path, size_t max_bytes, struct buffer *contents);
/* Writes those bytes of the named file to fd. ENODATA means that it ends early. */
bool file_copy_part(int fd, const char *path, uint64_t offset, uint64_t size);
/* As mkdir -p. */
bool file_make_directories(const char *path, mode_t mode);
/* As rm -rf, but it also empties read-only directories, which tasks leave behind. It follows no
 * link, even one that a process swaps in meanwhile, enters no mount point below the path, and goes
 * on past what it cannot remove. */
bool file_remove_tree(const char *path);
/* Likewise, but the directory itself stays. */
bool file_empty_directory(const char *path);
/* The name of some entry of a directory that is not ignored, for the caller to free; or NULL. */
char *file_first_entry(const char *path, const struct words *ignored);
/* Makes a file's contents, or a directory's entries, survive power loss. */
bool file_sync(const char *path);
/* The directory that holds path. The caller frees it. */
NEVER_NULL char *file_parent(const char *path);
/* The absolute name of an open file, with no link in it. The caller frees it. */
NEVER_NULL char *file_path_of(int fd);
/* Opens or creates DIRECTORY/lock, as lock_open() does. -1 on failure. */
int file_open_lock(const char *directory);
bool file_remove_unless_locked(const char *directory);
