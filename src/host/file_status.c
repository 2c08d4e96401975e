#include "host/file_status.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* A date past the year 2262 wraps round, and still differs from its neighbours. */
static int64_t nanoseconds_of(struct statx_timestamp time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000U + time.tv_nsec);
}

static bool read_at(struct file_status *status, int fd, const char *path, int flags)
{
    struct statx got;
    if (statx(fd, path, flags | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &got) != 0)
        return false;
    *status = (struct file_status){
        {got.stx_ino, got.stx_size, nanoseconds_of(got.stx_mtime), nanoseconds_of(got.stx_ctime)},
        makedev(got.stx_dev_major, got.stx_dev_minor),
        got.stx_mode};
    return true;
}

bool file_status_read(struct file_status *status, const char *path)
{
    return read_at(status, AT_FDCWD, path, 0);
}

bool file_status_of_fd(struct file_status *status, int fd)
{
    return read_at(status, fd, "", AT_EMPTY_PATH);
}

bool file_status_sync_all(int fd)
{
    return syncfs(fd) == 0;
}
