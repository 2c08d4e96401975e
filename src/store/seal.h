/* What stat() says of a file whose bytes are known. While it says the same, the bytes are too: a
 * process can restore every date but the time of the last change. That time moves in ticks, so a
 * file that a task will get also needs seal_await_tick(). */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct seal {
    dev_t device;
    ino_t inode;
    off_t size;
    nlink_t link_count;
    struct timespec modified;
    struct timespec changed;
};

struct seal seal_of(const struct stat *status);
bool seal_equal(const struct seal *one, const struct seal *other);
/* False, with errno set, unless path is a regular file. */
bool seal_read(struct seal *seal, const char *path);
/* The same, but first dates the file in the past, so that a write shows even within this tick. */
bool seal_make(struct seal *seal, const char *path);
bool seal_holds(const struct seal *seal, const char *path);

/* Whether seals on the file system of fd show every write, and its ticks are short. */
bool seal_is_exact(int fd);
/* Blocks until any change to a file would break the seal that it has now. It touches fd, which is
 * on the same file system. False if that file system's clock stands still. */
bool seal_await_tick(int fd);
