/* What Linux does with files beyond POSIX: copies within the kernel, control over when data goes to
 * the disk, and the kind of a file system. A failure is false, with errno set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum file_system_kind {
    FILE_SYSTEM_UNKNOWN, /* which may be shared between hosts */
    FILE_SYSTEM_IN_MEMORY,
    FILE_SYSTEM_LOCAL,
    /* Local too, and file_system_sync() promises there all that fsync() does. */
    FILE_SYSTEM_SYNCED_WHOLE
};

enum file_system_kind file_system_kind(int fd);
/* As fstatat(), but it asks a network file system's server instead of trusting what this host
 * remembers. A NULL name means the descriptor itself. Owners and times of access are left 0. */
bool file_system_status(int directory, const char *name, int flags, struct stat *status);

/* Writes those bytes of one file at the position of the other. ENODATA means that it ends early. */
bool file_system_copy(int to, int from, uint64_t offset, uint64_t size);
/* Makes the whole of one file share the blocks of the other, where the file system can. */
bool file_system_clone(int to, int from);
/* Frees the space of those bytes, and keeps the file's size. */
void file_system_discard(int fd, uint64_t offset, uint64_t size);

/* Has the disk begin on what was written from there on, and promises nothing. */
void file_system_start_writing(int fd, uint64_t offset);
/* Waits for the file's writes that have begun, and says whether they succeeded. */
bool file_system_await_writing(int fd);
/* Writes out all of the file system that holds fd. */
bool file_system_sync(int fd);
