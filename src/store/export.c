#include "store/export.h"

#include "base/file.h"
#include "host/kernel/file_system.h"
#include "store/catalog.h"
#include "store/task_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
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

struct export
{
    struct store *store;
    const struct blob *blob;
    const struct export_target *target;
};

enum method { METHOD_REFLINK, METHOD_COPY, METHOD_SHARED };

/* It is the task's own file that is hashed, so the user's may change at any moment. */
static bool copy_shared(const struct export *export, int to_fd)
{
    const struct blob *blob = export->blob;
    int fd = open(export->target->shared_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    struct blob got;
    bool copied = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                  (uint64_t)status.st_size == blob->size;
    if (copied && export_is_large(blob->size) && file_system_clone(to_fd, fd))
        copied = blob_of_path(export->target->task_path, &got) && blob_equal(&got, blob);
    else if (copied)
        copied = copy_checked(fd, blob, to_fd);
    file_close(&fd);
    return copied;
}

static bool copy_blob(const struct export *export, enum method method, int to_fd)
{
    const struct blob *blob = export->blob;
    if (method == METHOD_SHARED)
        return copy_shared(export, to_fd);
    struct catalog_reading reading;
    if (!catalog_start_reading(export->store, blob, false, &reading))
        return false;
    bool copied;
    if (method == METHOD_REFLINK)
        copied = !reading.is_reference && file_system_clone(to_fd, reading.fd);
    else
        copied = (reading.is_reference ? copy_checked : copy_trusted)(reading.fd, blob, to_fd);
    if (catalog_end_reading(export->store, blob, &reading))
        return copied;
    errno = ESTALE;
    return false;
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

static bool fill(const struct export *export, enum method method, const char *name, int fd)
{
    const struct export_target *target = export->target;
    const bool is_program = (target->mode & 0111) && flock(fd, LOCK_EX | LOCK_NB) == 0;
    /* FAT and some network file systems have no modes to set. */
    const bool ok = copy_blob(export, method, fd) &&
                    (fchmod(fd, target->mode) == 0 || errno == EPERM) &&
                    (target->task_path || fsync(fd) == 0);
    if (!close_after(fd, ok))
        return false;
    if (is_program)
        await_forked_writers(target->directory_fd, name);
    return true;
}

static bool remove_failed(int directory_fd, const char *name)
{
    const int code = errno;
    unlinkat(directory_fd, name, 0);
    errno = code;
    return false;
}

static bool write_file(const struct export *export, enum method method, const char *name)
{
    const int directory_fd = export->target->directory_fd;
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    int fd = openat(directory_fd, name, flags, 0600);
    if (fd < 0 && errno == EEXIST && unlinkat(directory_fd, name, 0) == 0)
        fd = openat(directory_fd, name, flags, 0600);
    return fd >= 0 && (fill(export, method, name, fd) || remove_failed(directory_fd, name));
}

static bool write_for_user(const struct export *export)
{
    const int directory_fd = export->target->directory_fd;
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) < 0)
        return false;
    char draft[32];
    snprintf(draft, sizeof draft, ".muster-%016" PRIx64, random);
    return write_file(export, METHOD_COPY, draft) &&
           (renameat(directory_fd, draft, directory_fd, export->target->name) == 0 ||
            remove_failed(directory_fd, draft));
}

bool export_file(struct store *store, const struct blob *blob, const struct export_target *target)
{
    const struct export export = {store, blob, target};
    if (!target->task_path)
        return write_for_user(&export);
    const bool is_large = export_is_large(blob->size);
    if (is_large && write_file(&export, METHOD_REFLINK, target->name))
        return true;
    if (target->copies && task_copy_make(store, blob, target)) {
        /* Only a blob's own file can have been written just now. */
        if (is_large && (target->mode & 0111))
            await_forked_writers(target->directory_fd, target->name);
        return true;
    }
    if (is_large)
        catalog_make_room(store, 0);
    const bool is_shared = target->shared_path && !catalog_holds(store, AREA_WHOLE, blob) &&
                           write_file(&export, METHOD_SHARED, target->name);
    if (!is_shared && !write_file(&export, METHOD_COPY, target->name))
        return false;
    if (target->copies)
        task_copy_note_copy(store, blob, target);
    return true;
}
