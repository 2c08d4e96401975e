#include "store/catalog.h"

#include "base/file.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct entry {
    struct blob_key key; /* its size counts once the blob is present */
    bool holds[AREA_COUNT];
    uint64_t bytes[AREA_COUNT];
    char *reference;
    bool fetched;
    bool lent;
    size_t pin_count;
    uint64_t released_at; /* the store's release_count when the last pin went */
    TAILQ_ENTRY(entry) link;
};

static const char *const AREA_NAMES[AREA_COUNT] = {"blobs", "partial", "shared", "shared-programs"};

char *catalog_area(const struct store *store, enum area area)
{
    return alloc_format("%s/%s", store->directory, AREA_NAMES[area]);
}

char *catalog_path(const struct store *store, enum area area, const struct blob *blob)
{
    const struct blob_name name = blob_name(blob);
    return alloc_format("%s/%s/%s", store->directory, AREA_NAMES[area], name.text);
}

static struct entry *lock_entry(struct store *store, const struct blob *blob)
{
    pthread_mutex_lock(&store->lock);
    return blob_map_get(&store->entries, blob);
}

static struct entry *lock_pinned(struct store *store, const struct blob *blob)
{
    struct entry *entry = lock_entry(store, blob);
    assert(entry && entry->pin_count > 0);
    return entry;
}

static void unlock(struct store *store)
{
    pthread_mutex_unlock(&store->lock);
}

static bool is_present(const struct entry *entry, const struct blob *blob)
{
    return entry && (entry->holds[AREA_WHOLE] || entry->reference) &&
           entry->key.blob.size == blob->size;
}

static bool is_empty(const struct entry *entry)
{
    for (enum area area = 0; area < AREA_COUNT; area++)
        if (entry->holds[area])
            return false;
    return !entry->reference;
}

static void drop(struct store *store, struct entry *entry)
{
    blob_map_remove(&store->entries, &entry->key);
    free(entry->reference);
    free(entry);
}

static void account(struct store *store, struct entry *entry, enum area area, bool holds,
                    uint64_t size)
{
    store->bytes = store->bytes - entry->bytes[area] + size;
    entry->bytes[area] = size;
    entry->holds[area] = holds;
}

static struct entry *lock_unharmed(struct store *store, const struct blob *blob)
{
    struct entry *entry = lock_entry(store, blob);
    if (!entry || !entry->lent)
        return entry;
    char *path = catalog_path(store, AREA_WHOLE, blob);
    struct stat status;
    if (stat(path, &status) != 0 || status.st_mtim.tv_sec != catalog_shared_date(store).tv_sec) {
        unlink(path);
        account(store, entry, AREA_WHOLE, false, 0);
        entry->lent = false;
    }
    free(path);
    return entry;
}

void catalog_note_fetched(struct store *store, const struct blob *blob)
{
    lock_pinned(store, blob)->fetched = true;
    unlock(store);
}

bool catalog_lend(struct store *store, const struct blob *blob, mode_t mode)
{
    struct entry *entry = lock_pinned(store, blob);
    char *path = catalog_path(store, AREA_WHOLE, blob);
    const struct timespec dates[] = {{.tv_nsec = UTIME_OMIT}, catalog_shared_date(store)};
    const bool lent = store->kind == STORE_CACHE && entry->fetched && entry->holds[AREA_WHOLE] &&
                      !entry->lent && chmod(path, mode) == 0 &&
                      utimensat(AT_FDCWD, path, dates, 0) == 0;
    entry->lent = entry->lent || lent;
    unlock(store);
    free(path);
    return lent;
}

bool store_has(struct store *store, const struct blob *blob)
{
    const bool present = is_present(lock_unharmed(store, blob), blob);
    unlock(store);
    return present;
}

char *store_path(struct store *store, const struct blob *blob)
{
    const struct entry *entry = lock_unharmed(store, blob);
    char *path = NULL;
    if (entry && entry->holds[AREA_WHOLE])
        path = catalog_path(store, AREA_WHOLE, blob);
    else if (entry && entry->reference)
        path = alloc_string(entry->reference);
    unlock(store);
    return path;
}

char *store_locate(struct store *store, const Wire__Blob *wire)
{
    struct blob blob;
    return blob_from_wire(&blob, wire) ? store_path(store, &blob) : NULL;
}

void store_pin(struct store *store, const struct blob *blob)
{
    struct entry *entry = lock_entry(store, blob);
    if (!entry) {
        entry = alloc_zeroed(1, sizeof *entry);
        entry->key.blob = *blob;
        blob_map_put(&store->entries, &entry->key);
    } else if (entry->pin_count == 0) {
        TAILQ_REMOVE(&store->unpinned, entry, link);
    }
    entry->pin_count++;
    unlock(store);
}

void store_unpin(struct store *store, const struct blob *blob)
{
    struct entry *entry = lock_pinned(store, blob);
    entry->released_at = ++store->release_count;
    if (--entry->pin_count == 0) {
        if (is_empty(entry))
            drop(store, entry);
        else
            TAILQ_INSERT_TAIL(&store->unpinned, entry, link);
    }
    unlock(store);
}

bool catalog_holds(struct store *store, enum area area, const struct blob *blob)
{
    const bool holds = lock_pinned(store, blob)->holds[area];
    unlock(store);
    return holds;
}

void catalog_note(struct store *store, enum area area, const struct blob *blob, uint64_t size)
{
    struct entry *entry = lock_pinned(store, blob);
    account(store, entry, area, true, size);
    if (area == AREA_WHOLE)
        entry->key.blob.size = size;
    unlock(store);
}

void catalog_forget(struct store *store, enum area area, const struct blob *blob)
{
    account(store, lock_pinned(store, blob), area, false, 0);
    unlock(store);
}

void catalog_refer(struct store *store, const struct blob *blob, const char *path)
{
    struct entry *entry = lock_pinned(store, blob);
    free(entry->reference);
    entry->reference = alloc_string(path);
    entry->key.blob.size = blob->size;
    unlock(store);
}

bool catalog_commit(struct store *store, const struct blob *blob, const char *path,
                    struct error *error)
{
    if (catalog_holds(store, AREA_WHOLE, blob))
        return unlink(path) == 0 || fail_errno(error, "cannot remove %s", path);
    const bool durable = store->kind == STORE_DURABLE;
    char *area = catalog_area(store, AREA_WHOLE);
    char *whole = catalog_path(store, AREA_WHOLE, blob);
    const bool ok =
        (!durable || file_sync(path)) && rename(path, whole) == 0 && (!durable || file_sync(area));
    if (ok)
        catalog_note(store, AREA_WHOLE, blob, blob->size);
    else
        error_format_errno(error, "cannot keep %s in %s", path, area);
    free(whole);
    free(area);
    return ok;
}

/* Freeing a large file takes long, so descriptors keep the files until the lock is released. */
static void evict_and_unlock(struct store *store, struct entry *entry)
{
    int fds[AREA_COUNT];
    size_t count = 0;
    for (enum area area = 0; area < AREA_COUNT; area++) {
        if (!entry->holds[area])
            continue;
        char *path = catalog_path(store, area, &entry->key.blob);
        fds[count++] = open(path, O_PATH | O_CLOEXEC);
        unlink(path);
        free(path);
        account(store, entry, area, false, 0);
    }
    TAILQ_REMOVE(&store->unpinned, entry, link);
    drop(store, entry);
    unlock(store);
    while (count > 0)
        if (fds[--count] >= 0)
            close(fds[count]);
}

void catalog_make_room(struct store *store, uint64_t extra_bytes)
{
    while (store->kind == STORE_CACHE) {
        pthread_mutex_lock(&store->lock);
        struct entry *oldest = TAILQ_FIRST(&store->unpinned);
        if (!oldest || store->bytes + extra_bytes <= store->max_bytes) {
            unlock(store);
            return;
        }
        evict_and_unlock(store, oldest);
    }
}

void store_sweep(struct store *store, store_wanted *wanted, void *context)
{
    struct buffer candidates = {0};
    pthread_mutex_lock(&store->lock);
    const uint64_t began_at = store->release_count;
    for (struct entry *entry = TAILQ_FIRST(&store->unpinned); entry;
         entry = TAILQ_NEXT(entry, link))
        buffer_add(&candidates, &entry->key.blob, sizeof entry->key.blob);
    unlock(store);

    const struct blob *blobs = (const struct blob *)candidates.data;
    for (size_t i = 0; i < candidates.size / sizeof *blobs; i++) {
        if (wanted(context, blobs[i].hash))
            continue;
        /* Whoever pinned it meanwhile may have recorded it after the predicate looked. */
        struct entry *entry = lock_entry(store, &blobs[i]);
        if (entry && entry->pin_count == 0 && entry->released_at <= began_at)
            evict_and_unlock(store, entry);
        else
            unlock(store);
    }
    buffer_free(&candidates);
}

static void free_chain(void *first)
{
    for (struct entry *entry = first, *next; entry; entry = next) {
        next = (struct entry *)entry->key.next;
        free(entry->reference);
        free(entry);
    }
}

void catalog_free(struct store *store)
{
    map_free(&store->entries, free_chain);
    map_free(&store->memos, free);
}
