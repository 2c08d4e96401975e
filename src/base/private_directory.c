#include "base/private_directory.h"

#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_in_shared_directory(const char *path)
{
    char *parent = file_parent(path);
    struct stat status;
    const bool shared = stat(parent, &status) != 0 || (status.st_mode & S_ISVTX);
    free(parent);
    return shared;
}

bool private_directory_restore(const char *path)
{
    struct stat status;
    if (!file_make_directories(path, 0700) || lstat(path, &status) != 0)
        return false;
    /* Some network file systems give every file one owner, so elsewhere that tells nothing. */
    if (status.st_uid == geteuid() || !is_in_shared_directory(path))
        return true;
    errno = EPERM;
    return false;
}
