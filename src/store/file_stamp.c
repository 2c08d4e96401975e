#include "store/file_stamp.h"
#include "host/kernel/file_system.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <uv.h>

/* The coarsest dates are FAT's, and the kernel's longest tick is 10 ms. */
enum { BACKDATE_S = 2, MAX_TICK_MS = 50 };

static bool same_time(struct timespec one, struct timespec other)
{
    return one.tv_sec == other.tv_sec && one.tv_nsec == other.tv_nsec;
}

struct file_stamp file_stamp_of(const struct stat *status)
{
    return (struct file_stamp){status->st_dev,   status->st_ino,  status->st_size,
                               status->st_nlink, status->st_mtim, status->st_ctim};
}

bool file_stamp_equal(const struct file_stamp *one, const struct file_stamp *other)
{
    return one->device == other->device && one->inode == other->inode && one->size == other->size &&
           one->link_count == other->link_count && same_time(one->modified, other->modified) &&
           same_time(one->changed, other->changed);
}

bool file_stamp_read(struct file_stamp *stamp, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    *stamp = file_stamp_of(&status);
    if (!S_ISREG(status.st_mode))
        errno = EINVAL;
    return S_ISREG(status.st_mode);
}

bool file_stamp_make(struct file_stamp *stamp, const char *path)
{
    const struct timespec dates[] = {{.tv_nsec = UTIME_NOW}, {.tv_sec = time(NULL) - BACKDATE_S}};
    utimensat(AT_FDCWD, path, dates, 0);
    return file_stamp_read(stamp, path);
}

bool file_stamp_holds(const struct file_stamp *stamp, const char *path)
{
    struct file_stamp now;
    return file_stamp_read(&now, path) && file_stamp_equal(&now, stamp);
}

/* In memory, a write through a mapping changes no date if the page was read first. */
bool file_stamp_is_exact(int fd)
{

    struct stat status;
    return file_system_kind(fd) != FILE_SYSTEM_IN_MEMORY && fstat(fd, &status) == 0 &&
           status.st_ctim.tv_nsec != 0;
}

static bool touch(int fd, struct stat *status)
{
    return futimens(fd, NULL) == 0 && fstat(fd, status) == 0;
}

/* It asks the file system, whose clock may be a server's. */
bool file_stamp_await_tick(int fd)
{
    struct stat first, now;
    if (!touch(fd, &first))
        return false;
    for (int ms = 0; ms < MAX_TICK_MS && touch(fd, &now); ms++) {
        if (!same_time(now.st_ctim, first.st_ctim))
            return true;
        uv_sleep(1);
    }
    return false;
}
