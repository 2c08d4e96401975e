/* Makes a durable store's blobs last through a loss of power. A blob is put in place unsynced, so
 * that many can share one sync. What a crash leaves of it is hashed before use, like any file of an
 * earlier process, and counts as unsynced too. */
#include "store/catalog_entry.h"

#include "base/file.h"
#include "host/kernel/file_system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Syncing the file system also waits for what others have written, so few files go one by one. */
enum { MANY_FILES = 256 };

struct unsynced {
    struct blob blob;
    ino_t inode;
};

static bool is_synced(const struct catalog_entry *entry)
{
    return entry->holds[AREA_WHOLE] ? entry->synced : entry->reference != NULL;
}

bool catalog_is_synced(struct store *store, const struct blob *blobs, size_t count)
{
    bool synced = true;
    for (size_t i = 0; store->kind == STORE_DURABLE && synced && i < count; i++) {
        synced = is_synced(catalog_entry_lock_pinned(store, &blobs[i]));
        catalog_entry_unlock(store);
    }
    return synced;
}

/* Each only once, though it may be named many times. Returns their number. */
static size_t list_unsynced(struct store *store, const struct blob *blobs, size_t count,
                            struct unsynced *list)
{
    struct map listed = {0};
    for (size_t i = 0; i < count; i++) {
        struct catalog_entry *entry = catalog_entry_lock_pinned(store, &blobs[i]);
        if (!is_synced(entry) && !map_get(&listed, (uintptr_t)entry)) {
            list[listed.count] = (struct unsynced){blobs[i], entry->stamp.inode};
            map_put(&listed, (uintptr_t)entry, entry);
        }
        catalog_entry_unlock(store);
    }
    const size_t listed_count = listed.count;
    map_free(&listed, NULL);
    return listed_count;
}

/* Elsewhere, as under FUSE, syncfs() may promise less than fsync(). */
static bool sync_file_system(int fd)
{
    return file_system_kind(fd) == FILE_SYSTEM_SYNCED_WHOLE && file_system_sync(fd);
}

/* Before Linux 5.8 syncfs() reports no failed write, so each file is asked. */
static bool was_written(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const bool written = fd >= 0 && file_system_await_writing(fd);
    file_close(&fd);
    return written;
}

/* A second sync would not report a failed write again, so the file is forgotten. */
static bool fail_file(struct store *store, const struct blob *blob, const char *path,
                      struct error *error)
{
    error_format_errno(error, "cannot sync %s", path);
    if (errno != EMFILE && errno != ENFILE && errno != ENOMEM)
        catalog_forget(store, AREA_WHOLE, blob);
    return false;
}

static bool sync_files(struct store *store, const struct unsynced *list, size_t count,
                       struct error *error)
{
    const bool all_written = count >= MANY_FILES && sync_file_system(store->format_fd);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        char *path = catalog_path(store, AREA_WHOLE, &list[i].blob);
        ok = (all_written ? was_written : file_sync)(path) ||
             fail_file(store, &list[i].blob, path, error);
        free(path);
    }
    char *area = catalog_area(store, AREA_WHOLE);
    ok = ok && (!count || file_sync(area) || fail_errno(error, "cannot sync %s", area));
    free(area);
    return ok;
}

/* False if the file has been forgotten or replaced meanwhile. */
static bool note_synced(struct store *store, const struct unsynced *file)
{
    struct catalog_entry *entry = catalog_entry_lock_pinned(store, &file->blob);
    entry->synced |= entry->stamp.inode == file->inode;
    const bool synced = is_synced(entry);
    catalog_entry_unlock(store);
    return synced;
}

bool catalog_sync(struct store *store, const struct blob *blobs, size_t count, struct error *error)
{
    if (catalog_is_synced(store, blobs, count))
        return true;
    /* Long lists mostly name the same blobs, so one does the work of all. */
    if (count >= MANY_FILES)
        pthread_mutex_lock(&store->sync_lock);
    struct unsynced *list = alloc_zeroed(count, sizeof *list);
    const size_t unsynced_count = list_unsynced(store, blobs, count, list);
    bool ok = sync_files(store, list, unsynced_count, error);
    for (size_t i = 0; ok && i < unsynced_count; i++)
        ok = note_synced(store, &list[i]) ||
             fail(error, "a file in %s was lost before it was synced", store->directory);
    free(list);
    if (count >= MANY_FILES)
        pthread_mutex_unlock(&store->sync_lock);
    return ok;
}
