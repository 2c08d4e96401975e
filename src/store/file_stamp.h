/* Lets the store notice that a file has changed without reading it. A stamp is what stat() said
 * of a file whose bytes were known. While stat() says the same, the bytes are the same too,
 * because a process can restore every date but the time of the last change. That time moves in
 * ticks, so a file that a task will get also needs file_stamp_await_tick(). */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct file_stamp {
    dev_t device;
    ino_t inode;
    off_t size;
    nlink_t link_count;
    struct timespec modified;
    struct timespec changed;
};

struct file_stamp file_stamp_of(const struct stat *status);
bool file_stamp_equal(const struct file_stamp *one, const struct file_stamp *other);
/* False, with errno set, unless path is a regular file. */
bool file_stamp_read(struct file_stamp *stamp, const char *path);
/* The same, but first dates the file in the past, so that a write shows even within this tick. */
bool file_stamp_make(struct file_stamp *stamp, const char *path);
bool file_stamp_holds(const struct file_stamp *stamp, const char *path);

/* Whether stamps on the file system of fd show every write, and its ticks are short. */
bool file_stamp_is_exact(int fd);
/* Blocks until any change to a file would break the stamp that it has now. It touches fd, which is
 * on the same file system. False if that file system's clock stands still. */
bool file_stamp_await_tick(int fd);
