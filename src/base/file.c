#include "base/file.h"

#include "base/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_BYTES = 16384 };

bool file_write_all(int fd, const void *bytes, size_t size)
{
    const char *rest = bytes;
    while (size > 0) {
        const ssize_t written = write(fd, rest, size);
        if (written >= 0) {
            rest += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

static bool close_keeping_errno(int fd, bool succeeded)
{
    const int code = errno;
    close(fd);
    errno = code;
    return succeeded;
}

void file_close(int *fd)
{
    if (*fd >= 0)
        close_keeping_errno(*fd, true);
    *fd = -1;
}

bool file_create(const char *path, int flags, mode_t mode, const void *bytes, size_t size)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, mode);
    if (fd < 0)
        return false;
    /* NFS may report a full disk only at the close. */
    return file_write_all(fd, bytes, size) ? close(fd) == 0 : close_keeping_errno(fd, false);
}

bool file_read_all(const char *path, size_t max_bytes, struct buffer *contents)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const size_t start = contents->size;
    while (contents->size - start <= max_bytes) {
        const ssize_t got =
            TEMP_FAILURE_RETRY(read(fd, buffer_reserve(contents, READ_BYTES), READ_BYTES));
        if (got <= 0)
            return close_keeping_errno(fd, got == 0);
        buffer_resize(contents, contents->size + (size_t)got);
    }
    errno = EFBIG;
    return close_keeping_errno(fd, false);
}

bool file_make_directories(const char *path, mode_t mode)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        errno = ENOTDIR;
        return S_ISDIR(status.st_mode);
    }
    char *prefix = alloc_format("%s/", path);
    bool made = true;
    for (char *slash = prefix; made && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        made = mkdir(prefix, mode) == 0 || errno == EEXIST;
        *slash = '/';
    }
    free(prefix);
    return made;
}

/* Returns an errno. A directory comes twice: before its entries, and after them. */
static int remove_entry(const FTSENT *entry)
{
    if (entry->fts_info != FTS_D)
        return remove(entry->fts_accpath) == 0 || errno == ENOENT ? 0 : errno;
    if ((entry->fts_statp->st_mode & S_IRWXU) != S_IRWXU)
        chmod(entry->fts_accpath, S_IRWXU);
    return 0;
}

bool file_remove_tree(const char *path)
{
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return errno == ENOENT;
    int first_failure = 0;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        const int failure = remove_entry(entry);
        first_failure = first_failure ? first_failure : failure;
    }
    first_failure = first_failure ? first_failure : errno; /* 0 after a whole walk */
    fts_close(walk);
    errno = first_failure;
    return !first_failure;
}

bool file_sync(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    /* EINVAL is a pipe, or a file system with nothing to sync. */
    return fd >= 0 && close_keeping_errno(fd, fsync(fd) == 0 || errno == EINVAL);
}

char *file_parent(const char *path)
{
    char *copy = alloc_string(path);
    char *parent = alloc_string(dirname(copy));
    free(copy);
    return parent;
}

char *file_path_of(int fd)
{
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    const ssize_t size = readlink(link, path, sizeof path);
    return size > 0 ? alloc_bytes(path, (size_t)size) : alloc_string(link);
}

int file_open_lock(const char *directory)
{
    char *path = alloc_format("%s/lock", directory);
    const int fd = lock_open(path, O_RDWR | O_CREAT);
    free(path);
    return fd;
}

bool file_remove_unless_locked(const char *directory)
{
    const int fd = file_open_lock(directory);
    if (fd < 0)
        return false;
    const bool removed = flock(fd, LOCK_EX | LOCK_NB) == 0 && file_remove_tree(directory);
    close(fd);
    return removed;
}
