#include "host/kernel/descriptor.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct descriptor_path descriptor_shared_path(int fd)
{
    struct descriptor_path path;
    snprintf(path.text, sizeof path.text, PROC_DIRECTORY "/fd/%d", getpid(), fd);
    return path;
}

struct descriptor_path descriptor_path(int fd)
{
    struct descriptor_path path;
    snprintf(path.text, sizeof path.text, OWN_DESCRIPTORS "/%d", fd);
    return path;
}

int descriptor_of_place(int directory, const char *path, int flags)
{
    return openat(directory, path, flags | O_PATH | O_CLOEXEC);
}

int descriptor_in_memory(const char *name)
{
    return memfd_create(name, MFD_CLOEXEC);
}

size_t descriptor_pipe_capacity(int pipe)
{
    const int bytes = fcntl(pipe, F_GETPIPE_SZ);
    return bytes > 0 ? (size_t)bytes : 0;
}

bool descriptor_close_from(int first)
{
    close(first); /* which leaves one free for the listing */
    DIR *listing = opendir(OWN_DESCRIPTORS);
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const long fd = strtol(entry->d_name, NULL, 10);
        if (fd > first && fd != dirfd(listing))
            close((int)fd);
    }
    closedir(listing);
    return true;
}

bool descriptor_try_lock(int fd, struct flock range)
{
    return fcntl(fd, F_OFD_SETLK, &range) == 0;
}

bool descriptor_is_locked_by_other(int fd, struct flock range)
{
    return fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}
