#include "link/socket_dir.h"

#include "base/file.h"
#include "base/lock.h"
#include "base/unforked.h"
#include "host/kernel/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_NAME "socket"

static bool make_private(const char *directory)
{
    char *parent = alloc_format("%s/..", directory);
    const bool made =
        file_make_directories(directory, 0700) && chmod(directory, 0700) == 0 && file_sync(parent);
    free(parent);
    return made;
}

int socket_dir_lock(const char *directory, bool wait, struct error *error)
{
    const int fd = make_private(directory) ? file_open_lock(directory) : -1;
    if (fd >= 0 && (TEMP_FAILURE_RETRY(flock(fd, LOCK_EX | (wait ? 0 : LOCK_NB))) == 0 ||
                    lock_is_unsupported(errno)))
        return fd;
    if (errno == EWOULDBLOCK)
        error_format(error, "a coordinator is already running in %s", directory);
    else
        error_format_errno(error, "cannot use the directory %s", directory);
    if (fd >= 0)
        close(fd);
    return -1;
}

bool socket_dir_write(const char *directory, const char *name, const struct buffer *contents,
                      struct error *error)
{
    char *path = alloc_format("%s/%s", directory, name);
    char *draft = alloc_format("%s.new", path);
    const int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const bool written = (fd >= 0 && file_write_all(fd, contents->data, contents->size) &&
                          fsync(fd) == 0 && rename(draft, path) == 0 && file_sync(directory)) ||
                         fail_errno(error, "cannot write %s", path);
    if (fd >= 0)
        close(fd);
    free(draft);
    free(path);
    return written;
}

void socket_dir_remove(const char *directory, const char *name)
{
    char *path = alloc_format("%s/%s", directory, name);
    unlink(path);
    free(path);
}

void socket_dir_remove_socket(const char *directory)
{
    socket_dir_remove(directory, SOCKET_NAME);
}

/* A socket's path has room for 108 bytes, so it goes by way of a descriptor of the directory. */
static int open_socket(const char *directory, bool listens)
{
    const int directory_fd = descriptor_of_place(AT_FDCWD, directory, O_DIRECTORY);
    if (directory_fd < 0)
        return -1;
    struct sockaddr_un path = {.sun_family = AF_UNIX};
    snprintf(path.sun_path, sizeof path.sun_path, "%s/" SOCKET_NAME,
             descriptor_path(directory_fd).text);
    const struct sockaddr *address = (const struct sockaddr *)&path;
    const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
    const int fd = listens ? socket(AF_UNIX, type, 0) : unforked_socket(AF_UNIX, type);
    const bool opened =
        fd >= 0 && (listens ? bind(fd, address, sizeof path) == 0 && listen(fd, SOMAXCONN) == 0
                            : connect(fd, address, sizeof path) == 0);
    const int code = errno;
    close(directory_fd);
    if (!opened && fd >= 0)
        close(fd);
    errno = code;
    return opened ? fd : -1;
}

int socket_dir_listen(const char *directory, struct error *error)
{
    socket_dir_remove_socket(directory);
    const int fd = open_socket(directory, true);
    if (fd < 0)
        error_format_errno(error, "cannot listen on %s/" SOCKET_NAME, directory);
    return fd;
}

int socket_dir_connect(const char *directory, struct error *error)
{
    const int fd = open_socket(directory, false);
    if (fd < 0 && (errno == ENOENT || errno == ECONNREFUSED))
        error_format(error, "no coordinator is running in %s", directory);
    else if (fd < 0)
        error_format_errno(error, "cannot connect to %s/" SOCKET_NAME, directory);
    return fd;
}
