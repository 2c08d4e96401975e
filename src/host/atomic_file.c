#include "host/atomic_file.h"

#include "base/file.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#define OWNER_ATTRIBUTE "user.muster.owner"

/* With the prefix, a name stays within the 255 bytes that file systems allow. */
enum { KEPT_NAME_BYTES = 180, WALK_DESCRIPTORS = 2 };

char *atomic_file_name(const char *path, const char *owner)
{
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    const char *slash = memrchr(path, '/', end);
    const size_t start = slash ? (size_t)(slash + 1 - path) : 0;
    const size_t kept = end - start > KEPT_NAME_BYTES ? KEPT_NAME_BYTES : end - start;
    return alloc_format("%.*s.muster-%s.%.*s", (int)start, path, owner, (int)kept,
                        path + end - kept);
}

/* Where a directory waits to be removed, once its successor is ready. The caller frees it. */
static char *replaced_name(const char *draft)
{
    return alloc_format("%s~", draft);
}

bool atomic_file_prepare(const char *draft, struct error *error)
{
    char *parent = file_parent(draft);
    char *replaced = replaced_name(draft);
    const bool ready = (file_make_directories(parent, 0777) && file_remove_tree(draft) &&
                        file_remove_tree(replaced)) ||
                       fail_errno(error, "cannot write in %s", parent);
    free(replaced);
    free(parent);
    return ready;
}

static int sync_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)walk;
    return kind == FTW_SL || file_sync(path) ? 0 : -1;
}

/* A task runs again if a crash comes between publishing its output and recording that. */
static bool replace_own_directory(const char *draft, const char *path, const char *owner,
                                  size_t size)
{
    const int refusal = errno;
    char found[NAME_MAX];
    if (lgetxattr(path, OWNER_ATTRIBUTE, found, sizeof found) != (ssize_t)size ||
        memcmp(found, owner, size) != 0) {
        errno = refusal;
        return false;
    }
    char *replaced = replaced_name(draft);
    const bool done =
        rename(path, replaced) == 0 && rename(draft, path) == 0 && file_remove_tree(replaced);
    free(replaced);
    return done;
}

bool atomic_file_publish(const char *draft, const char *path, struct error *error)
{
    const char *owner = basename(draft) + 1;
    const size_t owner_size = strcspn(owner, "+.");
    struct stat status;
    /* Where the file system keeps no attributes, the directory is never replaced. */
    if (lstat(draft, &status) == 0 && S_ISDIR(status.st_mode))
        lsetxattr(draft, OWNER_ATTRIBUTE, owner, owner_size, 0);
    if (nftw(draft, sync_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS) != 0) {
        if (errno == ENOENT)
            return fail(error, "the task did not write {out}, so there is no %s", path);
        return fail_errno(error, "cannot sync %s", path);
    }
    char *parent = file_parent(draft);
    const bool published =
        ((rename(draft, path) == 0 || replace_own_directory(draft, path, owner, owner_size)) &&
         file_sync(parent)) ||
        fail_errno(error, "cannot create %s", path);
    free(parent);
    return published;
}
