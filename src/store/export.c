#include "store/export.h"

#include "store/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

enum { COPY_STEP_BYTES = 1 << 30, FORK_WAIT_MS = 2000 };

static bool close_after(int fd, bool ok)
{
    const int code = errno;
    const bool closed = close(fd) == 0;
    if (!ok)
        errno = code;
    return ok && closed;
}

/* libuv lets the file system share the blocks where it can. */
static bool copy_trusted(int fd, const struct blob *blob, int to_fd)
{
    for (uint64_t done = 0; done < blob->size;) {
        const uint64_t rest = blob->size - done;
        uv_fs_t request;
        const int copied = uv_fs_sendfile(NULL, &request, to_fd, fd, (int64_t)done,
                                          rest < COPY_STEP_BYTES ? rest : COPY_STEP_BYTES, NULL);
        uv_fs_req_cleanup(&request);
        if (copied <= 0) {
            errno = copied < 0 ? -copied : EIO;
            return false;
        }
        done += (uint64_t)copied;
    }
    return true;
}

static bool copy_checked(int fd, const struct blob *blob, int to_fd)
{
    struct blob got;
    if (!blob_of_copy(fd, to_fd, blob->size, &got))
        return false;
    errno = ESTALE;
    return blob_equal(&got, blob);
}

static bool copy_blob(struct store *store, const struct blob *blob, int to_fd)
{
    /* Otherwise it is a reference to a file that its user may have changed. */
    const bool is_ours = catalog_holds(store, AREA_WHOLE, blob);
    char *path = store_path(store, blob);
    errno = ENOENT;
    const int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    free(path);
    return fd >= 0 &&
           close_after(fd, is_ours ? copy_trusted(fd, blob, to_fd) : copy_checked(fd, blob, to_fd));
}

/* A child that another thread forked holds our writing descriptor until it executes, and until
 * then the program is "text file busy". It holds our lock just as long. */
static void await_forked_writers(int directory_fd, const char *name)
{
    const int fd = openat(directory_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return;
    for (int ms = 0; ms < FORK_WAIT_MS && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EAGAIN;
         ms++)
        uv_sleep(1);
    close(fd);
}

static bool write_copy(struct store *store, const struct blob *blob, mode_t mode, bool synced,
                       int directory_fd, const char *name)
{
    const int fd = openat(directory_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    const bool is_program = (mode & 0111) && flock(fd, LOCK_EX | LOCK_NB) == 0;
    /* FAT and some network file systems have no modes to set. */
    const bool ok = copy_blob(store, blob, fd) && (fchmod(fd, mode) == 0 || errno == EPERM) &&
                    (!synced || fsync(fd) == 0);
    if (!close_after(fd, ok))
        return false;
    if (is_program)
        await_forked_writers(directory_fd, name);
    return true;
}

static bool is_untouched(const struct store *store, const struct blob *blob, mode_t mode,
                         const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_mode == (S_IFREG | mode) &&
           (uint64_t)status.st_size == blob->size && status.st_mtim.tv_nsec == 0 &&
           status.st_mtim.tv_sec == catalog_shared_date(store).tv_sec;
}

/* A copy would take as long as the transfer did, and as much room again. */
static bool make_shared(struct store *store, const struct blob *blob, enum area area, mode_t mode,
                        const char *path)
{
    char *whole = catalog_path(store, AREA_WHOLE, blob);
    const bool lent = catalog_lend(store, blob, mode) && link(whole, path) == 0;
    free(whole);
    catalog_note(store, area, blob, lent ? 0 : blob->size);
    catalog_make_room(store, 0);
    if (lent) {
        await_forked_writers(AT_FDCWD, path);
        return true;
    }
    const struct timespec dates[] = {catalog_shared_date(store), catalog_shared_date(store)};
    return write_copy(store, blob, mode, false, AT_FDCWD, path) &&
           utimensat(AT_FDCWD, path, dates, 0) == 0;
}

static bool link_shared(struct store *store, const struct blob *blob, bool is_program,
                        int directory_fd, const char *name)
{
    const enum area area = is_program ? AREA_SHARED_PROGRAM : AREA_SHARED;
    const mode_t mode = is_program ? 0555 : 0444;
    char *path = catalog_path(store, area, blob);
    pthread_mutex_t *lane = &store->lanes[blob->hash[0] % CATALOG_LANES];
    pthread_mutex_lock(lane);
    bool ok = is_untouched(store, blob, mode, path);
    if (!ok) {
        unlink(path);
        ok = make_shared(store, blob, area, mode, path);
    }
    ok = ok && linkat(AT_FDCWD, path, directory_fd, name, 0) == 0;
    pthread_mutex_unlock(lane);
    free(path);
    return ok;
}

bool export_file(struct store *store, const struct blob *blob, mode_t mode, enum tree_target target,
                 int directory_fd, const char *name)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) < 0)
        return false;
    char draft[32];
    snprintf(draft, sizeof draft, ".muster-%016" PRIx64, random);
    /* No link reaches another file system, and a file has only so many. */
    const bool linked = target == TREE_PRIVATE && blob->size >= EXPORT_SHARE_BYTES &&
                        link_shared(store, blob, mode & 0111, directory_fd, draft);
    const bool ok =
        (linked || write_copy(store, blob, mode, target == TREE_USER, directory_fd, draft)) &&
        renameat(directory_fd, draft, directory_fd, name) == 0;
    /* Renaming one link of a file onto another leaves both. */
    if (!ok || linked) {
        const int code = errno;
        unlinkat(directory_fd, draft, 0);
        errno = code;
    }
    return ok;
}
