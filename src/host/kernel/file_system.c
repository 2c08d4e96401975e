#include "host/kernel/file_system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

enum file_system_kind file_system_kind(int fd)
{
    struct statfs system;
    switch (fstatfs(fd, &system) == 0 ? (uint32_t)system.f_type : 0) {
    case 0xef53:     /* ext2 to ext4 */
    case 0x58465342: /* XFS */
    case 0x9123683e: /* Btrfs */
        return FILE_SYSTEM_SYNCED_WHOLE;
    case 0x2fc12fc1: /* ZFS */
    case 0xf2f52010: /* F2FS */
    case 0xca451a4e: /* bcachefs */
    case 0x794c7630: /* overlay */
        return FILE_SYSTEM_LOCAL;
    case 0x01021994: /* tmpfs */
    case 0x858458f6: /* ramfs */
        return FILE_SYSTEM_IN_MEMORY;
    default:
        return FILE_SYSTEM_UNKNOWN;
    }
}

bool file_system_status(int directory, const char *name, int flags, struct stat *status)
{
    struct statx got;
    if (statx(directory, name ? name : "", (name ? flags : AT_EMPTY_PATH) | AT_STATX_FORCE_SYNC,
              STATX_BASIC_STATS, &got) != 0)
        return false;
    *status = (struct stat){.st_dev = makedev(got.stx_dev_major, got.stx_dev_minor),
                            .st_ino = got.stx_ino,
                            .st_mode = got.stx_mode,
                            .st_nlink = got.stx_nlink,
                            .st_size = (off_t)got.stx_size,
                            .st_mtim = {got.stx_mtime.tv_sec, got.stx_mtime.tv_nsec},
                            .st_ctim = {got.stx_ctime.tv_sec, got.stx_ctime.tv_nsec}};
    return true;
}

bool file_system_copy(int to, int from, uint64_t offset, uint64_t size)
{
    const off_t end = (off_t)(offset + size);
    for (off_t at = (off_t)offset; at < end;) {
        const ssize_t sent =
            TEMP_FAILURE_RETRY(sendfile(to, from, &at, (size_t)MIN(end - at, INT_MAX)));
        if (sent == 0)
            errno = ENODATA;
        if (sent <= 0)
            return false;
    }
    return true;
}

bool file_system_clone(int to, int from)
{
    return ioctl(to, FICLONE, from) == 0;
}

void file_system_discard(int fd, uint64_t offset, uint64_t size)
{
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
}

void file_system_start_writing(int fd, uint64_t offset)
{
    sync_file_range(fd, (off_t)offset, 0, SYNC_FILE_RANGE_WRITE);
}

bool file_system_await_writing(int fd)
{
    return sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE) == 0;
}

bool file_system_sync(int fd)
{
    return syncfs(fd) == 0;
}
