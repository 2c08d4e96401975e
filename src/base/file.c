#include "base/file.h"

#include "base/lock.h"
#include "host/kernel/descriptor.h"
#include "host/kernel/file_system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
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
/* Directories that a removal has open at once. What lies deeper is moved, even with a mount in it.
 */
enum { REMOVAL_DEPTH = 48 };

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

/* Closes the descriptor, which may be -1. */
static bool read_all(int fd, size_t max_bytes, struct buffer *contents)
{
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

bool file_read_all(const char *path, size_t max_bytes, struct buffer *contents)
{
    return read_all(open(path, O_RDONLY | O_CLOEXEC), max_bytes, contents);
}

bool file_read_regular(const char *path, size_t max_bytes, struct buffer *contents)
{
    return read_all(open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), max_bytes,
                    contents);
}

bool file_copy_part(int fd, const char *path, uint64_t offset, uint64_t size)
{
    int source = open(path, O_RDONLY | O_CLOEXEC);
    const bool copied = source >= 0 && file_system_copy(fd, source, offset, size);
    file_close(&source);
    return copied;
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

struct removal {
    int top; /* the tree's own directory */
    unsigned long lifted;
    int first_failure;
};

static void note_failure(struct removal *removal, int code)
{
    if (!removal->first_failure && code != ENOENT)
        removal->first_failure = code;
}

/* Opens a directory, and lets its owner empty it. */
static DIR *open_to_empty(int parent, const char *name)
{
    int place = descriptor_of_place(parent, name, O_DIRECTORY | O_NOFOLLOW);
    struct stat status;
    if (place >= 0 && fstat(place, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(descriptor_path(place).text, S_IRWXU);
    int fd = place < 0 ? -1 : openat(place, ".", O_RDONLY | O_CLOEXEC);
    file_close(&place);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory)
        file_close(&fd);
    return directory;
}

/* Moves a directory that is too deep up to the top, whose next listing finds it. */
static int lift(struct removal *removal, int parent, const char *name)
{
    char lifted[48];
    snprintf(lifted, sizeof lifted, ".muster-deep-%lu", removal->lifted);
    const int moved = renameat(parent, name, removal->top, lifted);
    removal->lifted += moved == 0;
    return moved;
}

/* False, with errno set, if it stays. A mount point gives EBUSY. */
static bool remove_leaf(int parent, const struct dirent *item)
{
    const char *name = item->d_name;
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
           (item->d_type != DT_DIR && unlinkat(parent, name, 0) == 0) ||
           ((item->d_type == DT_DIR || errno == EISDIR) &&
            unlinkat(parent, name, AT_REMOVEDIR) == 0);
}

static void remove_entries(struct removal *removal, DIR *top)
{
    DIR *levels[REMOVAL_DEPTH] = {top};
    const struct dirent *items[REMOVAL_DEPTH]; /* the latest entry of each */
    for (size_t depth = 0; (items[depth] = readdir(levels[depth])) || depth;) {
        const int fd = dirfd(levels[depth]);
        if (!items[depth]) {
            closedir(levels[depth--]);
            if (unlinkat(dirfd(levels[depth]), items[depth]->d_name, AT_REMOVEDIR) != 0)
                note_failure(removal, errno);
        } else if (!remove_leaf(fd, items[depth])) {
            const char *name = items[depth]->d_name;
            DIR *inner = errno == ENOTEMPTY || errno == EEXIST ? open_to_empty(fd, name) : NULL;
            if (inner && depth + 1 < REMOVAL_DEPTH)
                levels[++depth] = inner;
            else if (!inner || closedir(inner) != 0 || lift(removal, fd, name) != 0)
                note_failure(removal, errno);
        }
    }
}

bool file_empty_directory(const char *path)
{
    DIR *directory = open_to_empty(AT_FDCWD, path);
    if (!directory)
        return false;
    struct removal removal = {.top = dirfd(directory)};
    for (unsigned long before = ULONG_MAX; before != removal.lifted;) {
        if (before != ULONG_MAX)
            rewinddir(directory);
        before = removal.lifted;
        remove_entries(&removal, directory);
    }
    closedir(directory);
    errno = removal.first_failure;
    return !removal.first_failure;
}

bool file_remove_tree(const char *path)
{
    if (remove(path) == 0 || errno == ENOENT)
        return true;
    const int refusal = errno;
    if (file_empty_directory(path))
        return rmdir(path) == 0 || errno == ENOENT;
    errno = errno == ENOTDIR ? refusal : errno;
    return errno == ENOENT;
}

char *file_first_entry(const char *path, const struct words *ignored)
{
    DIR *directory = opendir(path);
    char *name = NULL;
    for (const struct dirent *item; directory && !name && (item = readdir(directory));)
        if (strcmp(item->d_name, ".") != 0 && strcmp(item->d_name, "..") != 0 &&
            !words_contain(ignored, item->d_name))
            name = alloc_string(item->d_name);
    if (directory)
        closedir(directory);
    return name;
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
    const struct descriptor_path link = descriptor_path(fd);
    char path[PATH_MAX];
    const ssize_t size = readlink(link.text, path, sizeof path);
    return size > 0 ? alloc_bytes(path, (size_t)size) : alloc_string(link.text);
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
