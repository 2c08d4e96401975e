#include "store/import.h"

#include "host/kernel/file_system.h"
#include "store/catalog.h"
#include "store/file_stamp.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Past this all memos go, which costs each input one more read. */
enum { MAX_MEMOS = 1 << 20 };
/* How long a file's times can stand still: a kernel tick, or the grain of an old file system. */
enum { FINE_GRAIN_MS = 20, COARSE_GRAIN_MS = 2000 };

struct memo {
    struct file_stamp stamp;
    struct blob blob;
};

struct import {
    struct store *store;
    const struct import_source *source;
    enum store_method method;
};

static uint64_t key_of(const struct stat *status)
{
    return status->st_ino ^ (status->st_dev << 40);
}

/* A second write within one grain of the clock would leave the times as they are. */
static bool has_settled(const struct stat *status)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const struct timespec changed = status->st_ctim;
    const int64_t age_ms =
        (now.tv_sec - changed.tv_sec) * 1000 + (now.tv_nsec - changed.tv_nsec) / 1000000;
    return llabs(age_ms) > (changed.tv_nsec ? FINE_GRAIN_MS : COARSE_GRAIN_MS);
}

static void remember(struct store *store, const struct stat *status, const struct blob *blob)
{
    struct memo *memo = alloc_zeroed(1, sizeof *memo);
    *memo = (struct memo){file_stamp_of(status), *blob};
    pthread_mutex_lock(&store->lock);
    if (store->memos.count >= MAX_MEMOS)
        map_free(&store->memos, free);
    free(map_take(&store->memos, key_of(status)));
    map_put(&store->memos, key_of(status), memo);
    pthread_mutex_unlock(&store->lock);
}

static bool recall(struct store *store, const struct stat *status, struct blob *blob)
{
    pthread_mutex_lock(&store->lock);
    const struct memo *memo = map_get(&store->memos, key_of(status));
    const struct file_stamp stamp = file_stamp_of(status);
    const bool known = memo && file_stamp_equal(&memo->stamp, &stamp);
    if (known)
        *blob = memo->blob;
    pthread_mutex_unlock(&store->lock);
    return known;
}

static bool digest_file(const struct import *import, int copy_fd, struct blob *blob,
                        struct error *error)
{
    const uint64_t size = (uint64_t)import->source->status.st_size;
    const bool settled = has_settled(&import->source->status);
    struct stat after;
    bool ok = blob_of_copy(import->source->fd, copy_fd, size, blob) &&
              fstat(import->source->fd, &after) == 0;
    if (!ok && copy_fd < 0)
        error_format_errno(error, "cannot read %s", import->source->path);
    else if (!ok)
        error_format_errno(error, "cannot copy %s to %s", import->source->path,
                           import->store->directory);
    else if (blob->size != size || after.st_mtim.tv_sec != import->source->status.st_mtim.tv_sec ||
             after.st_mtim.tv_nsec != import->source->status.st_mtim.tv_nsec)
        ok = fail(error, "%s changed while it was being read", import->source->path);
    if (ok && settled && (import->method == STORE_COPY || import->method == STORE_REFERENCE))
        remember(import->store, &import->source->status, blob);
    return ok;
}

static bool commit_pinned(struct store *store, const struct blob *blob, const char *path,
                          struct error *error)
{
    store_pin(store, blob);
    catalog_withhold(store, blob); /* this node may be the only one to have it */
    if (catalog_commit(store, blob, path, error) ||
        (store_mend(store, errno) && catalog_commit(store, blob, path, error)))
        return true;
    store_unpin(store, blob);
    return false;
}

static bool pin_earlier_copy(const struct import *import, struct blob *blob)
{
    if (!recall(import->store, &import->source->status, blob))
        return false;
    store_pin(import->store, blob);
    catalog_withhold(import->store, blob);
    if (catalog_holds(import->store, AREA_WHOLE, blob) && store_has(import->store, blob))
        return true;
    store_unpin(import->store, blob);
    return false;
}

static bool add_copy(const struct import *import, struct blob *blob, struct error *error)
{
    if (pin_earlier_copy(import, blob))
        return true;
    catalog_make_room(import->store, (uint64_t)import->source->status.st_size);
    char *area = catalog_area(import->store, AREA_PARTIAL);
    char *draft = alloc_format("%s/draft-XXXXXX", area);
    const int fd = mkostemp(draft, O_CLOEXEC);
    bool ok = fd >= 0 ? digest_file(import, fd, blob, error)
                      : fail_errno(error, "cannot write in %s", area);
    if (fd >= 0 && close(fd) != 0 && ok)
        ok = fail_errno(error, "cannot write %s", draft);
    ok = ok && commit_pinned(import->store, blob, draft, error);
    if (!ok && fd >= 0)
        unlink(draft);
    free(draft);
    free(area);
    return ok;
}

static bool add_reference(const struct import *import, struct blob *blob, struct error *error)
{
    if (!recall(import->store, &import->source->status, blob) &&
        !digest_file(import, -1, blob, error))
        return false;
    char *found = import->source->real_path ? NULL : realpath(import->source->path, NULL);
    const char *real_path = import->source->real_path ? import->source->real_path : found;
    if (!real_path)
        return fail_errno(error, "cannot read %s", import->source->path);
    store_pin(import->store, blob);
    catalog_refer(import->store, blob, real_path);
    free(found);
    return true;
}

bool import_known_reference(struct store *store, int directory_fd, const char *name,
                            const char *real_path, struct blob *blob, mode_t *mode)
{
    struct stat status;
    if (!file_system_status(directory_fd, name, AT_SYMLINK_NOFOLLOW, &status) ||
        !recall(store, &status, blob))
        return false;
    store_pin(store, blob);
    catalog_refer(store, blob, real_path);
    *mode = status.st_mode;
    return true;
}

static bool add_spool(const struct import *import, struct blob *blob, struct error *error)
{
    if (!digest_file(import, -1, blob, error) ||
        !commit_pinned(import->store, blob, import->source->path, error))
        return false;
    catalog_make_room(import->store, 0);
    return true;
}

bool import_file(struct store *store, const struct import_source *source, enum store_method method,
                 struct blob *blob, struct error *error)
{
    const char *path = source->path;
    const struct import import = {store, source, method};
    if (!S_ISREG(source->status.st_mode))
        return fail(error, "%s is not a regular file", path);
    if ((uint64_t)source->status.st_size > STORE_MAX_BLOB_BYTES)
        return fail(error, "%s is larger than %u TiB", path,
                    (unsigned)(STORE_MAX_BLOB_BYTES >> 40));
    if (method == STORE_MOVE)
        return add_spool(&import, blob, error);
    pthread_mutex_t *stripe = &store->import_stripes[key_of(&source->status) % CATALOG_STRIPES];
    pthread_mutex_lock(stripe);
    errno = 0;
    const bool ok = method == STORE_REFERENCE
                        ? add_reference(&import, blob, error)
                        : add_copy(&import, blob, error) ||
                              (store_mend(store, errno) && lseek(source->fd, 0, SEEK_SET) == 0 &&
                               add_copy(&import, blob, error));
    pthread_mutex_unlock(stripe);
    return ok;
}

void store_refer(struct store *store, const struct blob *blob, const char *path)
{
    store_pin(store, blob);
    catalog_refer(store, blob, path);
}

bool store_add(struct store *store, const char *path, enum store_method method, struct blob *blob,
               struct error *error)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return fail_errno(error, "cannot read %s", path);
    struct import_source source = {.fd = fd, .path = path};
    const bool added =
        (fstat(fd, &source.status) == 0 || fail_errno(error, "cannot read %s", path)) &&
        import_file(store, &source, method, blob, error);
    close(fd);
    const bool synced = added && catalog_sync(store, blob, 1, error);
    if (added && !synced)
        store_unpin(store, blob);
    return synced;
}
