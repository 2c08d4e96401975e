#include "host/file_status.h"

#include "host/kernel/file_system.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/stat.h>

/* A date past the year 2262 wraps round, and still differs from its neighbours. */
static int64_t nanoseconds_of(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec);
}

static bool read_at(struct file_status *status, int fd, const char *path)
{
    struct stat got;
    if (!file_system_status(fd, path, 0, &got))
        return false;
    *status = (struct file_status){{got.st_ino, (uint64_t)got.st_size, nanoseconds_of(got.st_mtim),
                                    nanoseconds_of(got.st_ctim)},
                                   got.st_dev,
                                   got.st_mode};
    return true;
}

bool file_status_read(struct file_status *status, const char *path)
{
    return read_at(status, AT_FDCWD, path);
}

bool file_status_of_fd(struct file_status *status, int fd)
{
    return read_at(status, fd, NULL);
}
