/* For LD_PRELOAD: makes the files below $DISK behave as those of a network file system.
 *
 *     DISK_KIND=N         statfs() gives that type
 *     DISK_LOCKS=none     locks fail with ENOSYS, as on Lustre without flock
 *     DISK_LOCKS=apart    locks succeed and meet no other, as on another host under localflock
 *     DISK_SYNC_MS=N      each sync takes that much longer
 *     DISK_SYNC_GATE=FILE while it exists, a sync of a pool's ledger writes to it and waits
 *     DISK_HOST=NAME      gethostname() gives that name */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool name_has(int fd, const char *text)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return text && readlink(link, path, sizeof path - 1) > 0 && strstr(path, text);
}

/* The variable's value, if the file is on the disk. */
static const char *setting_for(int fd, const char *variable)
{
    return name_has(fd, getenv("DISK")) ? getenv(variable) : NULL;
}

static int pretend_to_lock(const char *locks)
{
    errno = ENOSYS;
    return strcmp(locks, "none") == 0 ? -1 : 0;
}

int flock(int fd, int operation)
{
    const char *locks = setting_for(fd, "DISK_LOCKS");
    return locks ? pretend_to_lock(locks) : (int)syscall(SYS_flock, fd, operation);
}

int fcntl(int fd, int cmd, ...)
{
    va_list rest;
    va_start(rest, cmd);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    const bool asks = cmd == F_GETLK || cmd == F_OFD_GETLK;
    const bool sets =
        cmd == F_SETLK || cmd == F_SETLKW || cmd == F_OFD_SETLK || cmd == F_OFD_SETLKW;
    const char *locks = asks || sets ? setting_for(fd, "DISK_LOCKS") : NULL;
    if (!locks)
        return (int)syscall(SYS_fcntl, fd, cmd, argument);
    const int result = pretend_to_lock(locks);
    if (asks && result == 0)
        ((struct flock *)argument)->l_type = F_UNLCK;
    return result;
}

int fcntl64(int fd, int cmd, ...) __attribute__((alias("fcntl")));

/* Muster uses only F_TLOCK. */
int lockf(int fd, int cmd, off_t len)
{
    return fcntl(fd, cmd == F_TLOCK ? F_SETLK : F_SETLKW,
                 &(struct flock){.l_type = F_WRLCK, .l_whence = SEEK_CUR, .l_len = len});
}

int fstatfs(int fildes, struct statfs *buf)
{
    const int result = (int)syscall(SYS_fstatfs, fildes, buf);
    const char *kind = setting_for(fildes, "DISK_KIND");
    if (result == 0 && kind)
        buf->f_type = strtol(kind, NULL, 0);
    return result;
}

int fsync(int fd)
{
    const char *delay_ms = setting_for(fd, "DISK_SYNC_MS");
    if (delay_ms)
        usleep((useconds_t)strtoul(delay_ms, NULL, 10) * 1000);
    const char *gate = setting_for(fd, "DISK_SYNC_GATE");
    for (int shut; gate && name_has(fd, "/ledger.db") && (shut = open(gate, O_WRONLY)) >= 0;
         usleep(10000)) {
        dprintf(shut, "waiting\n");
        close(shut);
    }
    return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

int gethostname(char *name, size_t len)
{
    struct utsname system;
    const char *host = getenv("DISK_HOST");
    if (!host && uname(&system) != 0)
        return -1;
    snprintf(name, len, "%s", host ? host : system.nodename);
    return 0;
}
