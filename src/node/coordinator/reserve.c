#include "node/coordinator/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { RESERVE_BYTES = 8 << 20, STEP_BYTES = 512 << 10, PARTS_OF_DISK = 8 };

static off_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

static off_t full_size(int fd)
{
    uint64_t bytes = RESERVE_BYTES;
    struct statvfs disk;
    if (fstatvfs(fd, &disk) == 0 && disk.f_blocks)
        bytes = MIN(bytes, disk.f_blocks * disk.f_frsize / PARTS_OF_DISK);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    return (off_t)MIN(bytes, limit.rlim_cur / 2);
}

/* Only an allocation shows a quota. Returns its errno, and leaves the file as it was. */
static int try_size(int fd, off_t size, off_t wanted)
{
    const int cause = wanted > size ? posix_fallocate(fd, size, wanted - size) : 0;
    return ftruncate(fd, size) == 0 ? cause : errno;
}

static bool is_lack_of_room(int cause)
{
    return cause == ENOSPC || cause == EDQUOT;
}

bool reserve_fill(const char *path, struct error *error)
{
    const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int cause = errno;
    if (fd >= 0) {
        const off_t wanted = full_size(fd);
        cause = try_size(fd, size_of(path), 2 * wanted);
        if (!cause)
            cause = posix_fallocate(fd, 0, wanted);
        close(fd);
    }
    errno = cause;
    return !is_lack_of_room(cause) || fail_errno(error, "cannot write %s", path);
}

bool reserve_release(const char *path)
{
    const off_t size = size_of(path);
    return size > 0 && truncate(path, MAX(size - STEP_BYTES, 0)) == 0;
}

void reserve_make_room(const char *path)
{
    const int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return;
    const off_t size = size_of(path);
    if (is_lack_of_room(try_size(fd, size, size + STEP_BYTES)))
        reserve_release(path);
    close(fd);
}
