#include "base/private_directory.h"

#include "base/file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

bool private_directory_restore(const char *path)
{
    struct stat status;
    if (!file_make_directories(path, 0700) || lstat(path, &status) != 0)
        return false;
    if (status.st_uid == geteuid())
        return true;
    errno = EPERM;
    return false;
}
