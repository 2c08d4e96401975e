#include "store/name.h"

#include "base/text.h"
#include "store/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SHOWN_BYTES = 600 };

/* Moves *rest past the next component, and returns its length, or 0 at the end. */
static size_t skip_component(const char **rest)
{
    while (*(*rest += strspn(*rest, "/"))) {
        const size_t length = strcspn(*rest, "/");
        *rest += length;
        if (length != 1 || (*rest)[-1] != '.')
            return length;
    }
    return 0;
}

char *name_next(const char **rest)
{
    const size_t length = skip_component(rest);
    return length ? alloc_bytes(*rest - length, length) : NULL;
}

char *name_join(const char *directory, const char *name)
{
    char *path = alloc_resize(NULL, strlen(directory) + strlen(name) + 2, 1);
    stpcpy(stpcpy(stpcpy(path, directory), "/"), name);
    return path;
}

char *tree_staged_name(const char *name)
{
    struct buffer staged = {0};
    const char *cut = strstr(name, "/./");
    if (cut)
        name = cut + 2;
    else if (name[0] == '/')
        buffer_add_text(&staged, "_root_");
    for (char *part; (part = name_next(&name)); free(part))
        buffer_format(&staged, "%s%s", staged.size ? "/" : "", strcmp(part, "..") ? part : "_up_");
    if (staged.size == 0)
        buffer_add_byte(&staged, '.');
    return buffer_take(&staged);
}

bool name_fail(struct error *error, const char *action, const char *name, const char *cause)
{
    if (!cause)
        cause = strerror(errno);
    struct buffer shown = {0};
    text_add_printable(&shown, name, SHOWN_BYTES);
    error_format(error, "cannot %s %s: %s", action, buffer_text(&shown), cause);
    buffer_free(&shown);
    return false;
}

bool name_check(const char *name, struct error *error)
{
    if (!name[0])
        return fail(error, "a file's name is empty");
    if (name[0] == '/')
        return name_fail(error, "transfer", name, "the name is absolute");
    size_t depth = 0;
    bool climbs = false;
    const char *rest = name;
    for (size_t length; depth <= TREE_MAX_DEPTH && (length = skip_component(&rest)); depth++)
        climbs |= length == 2 && memcmp(rest - length, "..", length) == 0;
    if (climbs)
        return name_fail(error, "transfer", name, "the name holds \"..\"");
    if (depth <= TREE_MAX_DEPTH && strlen(name) <= TREE_MAX_NAME_BYTES)
        return true;
    error_format(error, "a name has at most %d levels and %d bytes", TREE_MAX_DEPTH,
                 TREE_MAX_NAME_BYTES);
    return name_fail(error, "transfer", name, error->text);
}

static int descend(int parent_fd, const char *part, enum name_walk walk, mode_t mode)
{
    struct stat status;
    if (fstatat(parent_fd, part, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        if (S_ISLNK(status.st_mode)) {
            errno = ELOOP;
            return -1;
        }
    } else if (walk != NAME_FIND && mkdirat(parent_fd, part, mode) != 0 && errno != EEXIST) {
        return -1;
    }
    /* Also if it was there: the thread that made it may not have synced it yet. */
    if (walk == NAME_MAKE_SYNCED && fsync(parent_fd) != 0 && errno != EINVAL)
        return -1;
    return openat(parent_fd, part, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int name_open_directory(int base_fd, const char *name, enum name_walk walk, mode_t mode)
{
    int fd = fcntl(base_fd, F_DUPFD_CLOEXEC, 0);
    for (char *part; fd >= 0 && (part = name_next(&name)); free(part)) {
        const int child_fd = descend(fd, part, walk, *name ? 0777 : mode);
        const int code = errno;
        close(fd);
        errno = code;
        fd = child_fd;
    }
    return fd;
}
