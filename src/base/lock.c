#include "base/lock.h"

#include "base/file.h"
#include "base/hash.h"
#include "host/kernel/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool lock_is_unsupported(int code)
{
    return code == ENOSYS || code == ENOLCK || code == EOPNOTSUPP;
}

bool lock_is_possible(int fd)
{
    return fcntl(fd, F_GETLK, &(struct flock){.l_type = F_WRLCK}) == 0 ||
           !lock_is_unsupported(errno);
}

/* Not in TMPDIR, on which the processes that contend need not agree. */
int lock_open_substitute(const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/muster-locks-%u", (unsigned)geteuid());
    mkdir(path, 0700);
    int directory = descriptor_of_place(AT_FDCWD, path, O_DIRECTORY | O_NOFOLLOW);
    struct stat status;
    int fd = -1;
    if (directory >= 0 && fstat(directory, &status) == 0) {
        errno = EACCES;
        if (status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH)))
            fd = openat(directory, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    }
    file_close(&directory);
    return fd;
}

int lock_open(const char *path, int flags)
{
    int fd = open(path, flags | O_CLOEXEC, 0600);
    if (fd < 0 || lock_is_possible(fd))
        return fd;
    file_close(&fd);
    char *real = realpath(path, NULL);
    if (!real)
        return -1;
    char name[32];
    snprintf(name, sizeof name, "%016" PRIx64, hash_add(HASH_START, real, strlen(real)));
    free(real);
    return lock_open_substitute(name);
}
