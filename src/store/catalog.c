#include "store/catalog_entry.h"

#include "base/buffer.h"
#include "host/kernel/descriptor.h"

#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

static const char *const AREA_NAMES[AREA_COUNT] = {"blobs", "partial"};

char *catalog_area(const struct store *store, enum area area)
{
    return alloc_format("%s/%s", store->directory, AREA_NAMES[area]);
}

char *catalog_path(const struct store *store, enum area area, const struct blob *blob)
{
    const struct blob_name name = blob_name(blob);
    return alloc_format("%s/%s/%s", store->directory, AREA_NAMES[area], name.text);
}

struct catalog_entry *catalog_entry_lock(struct store *store, const struct blob *blob)
{
    pthread_mutex_lock(&store->lock);
    return blob_map_get(&store->entries, blob);
}

struct catalog_entry *catalog_entry_lock_pinned(struct store *store, const struct blob *blob)
{
    struct catalog_entry *entry = catalog_entry_lock(store, blob);
    assert(entry && entry->pin_count > 0);
    return entry;
}

void catalog_entry_unlock(struct store *store)
{
    pthread_mutex_unlock(&store->lock);
}

static bool is_empty(const struct catalog_entry *entry)
{
    for (enum area area = 0; area < AREA_COUNT; area++)
        if (entry->holds[area])
            return false;
    return !entry->reference;
}

static void drop(struct store *store, struct catalog_entry *entry)
{
    blob_map_remove(&store->entries, &entry->key);
    assert(!entry->task_path);
    free(entry->reference);
    free(entry);
}

void catalog_entry_account(struct store *store, struct catalog_entry *entry, enum area area,
                           bool holds, uint64_t size)
{
    store->bytes = store->bytes - entry->bytes[area] + size;
    entry->bytes[area] = size;
    entry->holds[area] = holds;
}

void catalog_note_fetched(struct store *store, const struct blob *blob)
{
    catalog_entry_lock_pinned(store, blob)->fetched = true;
    catalog_entry_unlock(store);
}

bool catalog_is_pinned(struct store *store, const struct blob *blob)
{
    const struct catalog_entry *entry = catalog_entry_lock(store, blob);
    const bool pinned = entry && entry->pin_count > 0;
    catalog_entry_unlock(store);
    return pinned;
}

void store_pin(struct store *store, const struct blob *blob)
{
    struct catalog_entry *entry = catalog_entry_lock(store, blob);
    if (!entry) {
        entry = alloc_zeroed(1, sizeof *entry);
        entry->key.blob = *blob;
        blob_map_put(&store->entries, &entry->key);
    } else if (entry->pin_count == 0) {
        TAILQ_REMOVE(&store->unpinned, entry, link);
    }
    entry->pin_count++;
    catalog_entry_unlock(store);
}

void store_unpin(struct store *store, const struct blob *blob)
{
    struct catalog_entry *entry = catalog_entry_lock_pinned(store, blob);
    entry->released_at = ++store->release_count;
    if (--entry->pin_count == 0) {
        if (is_empty(entry))
            drop(store, entry);
        else
            TAILQ_INSERT_TAIL(&store->unpinned, entry, link);
    }
    catalog_entry_unlock(store);
}

bool catalog_holds(struct store *store, enum area area, const struct blob *blob)
{
    const bool holds = catalog_entry_lock_pinned(store, blob)->holds[area];
    catalog_entry_unlock(store);
    return holds;
}

void catalog_note(struct store *store, enum area area, const struct blob *blob, uint64_t size)
{
    struct catalog_entry *entry = catalog_entry_lock_pinned(store, blob);
    catalog_entry_account(store, entry, area, true, size);
    if (area == AREA_WHOLE)
        entry->key.blob.size = size;
    catalog_entry_unlock(store);
}

void catalog_forget(struct store *store, enum area area, const struct blob *blob)
{
    catalog_entry_account(store, catalog_entry_lock_pinned(store, blob), area, false, 0);
    catalog_entry_unlock(store);
}

void catalog_refer(struct store *store, const struct blob *blob, const char *path)
{
    struct catalog_entry *entry = catalog_entry_lock_pinned(store, blob);
    free(entry->reference);
    entry->reference = alloc_string(path);
    entry->key.blob.size = blob->size;
    catalog_entry_unlock(store);
}

/* Freeing a large file takes long, so descriptors keep the files until the lock is released. */
static void evict_and_unlock(struct store *store, struct catalog_entry *entry)
{
    int fds[AREA_COUNT];
    size_t count = 0;
    for (enum area area = 0; area < AREA_COUNT; area++) {
        if (!entry->holds[area])
            continue;
        char *path = catalog_path(store, area, &entry->key.blob);
        fds[count++] = descriptor_of_place(AT_FDCWD, path, 0);
        unlink(path);
        free(path);
        catalog_entry_account(store, entry, area, false, 0);
    }
    TAILQ_REMOVE(&store->unpinned, entry, link);
    drop(store, entry);
    catalog_entry_unlock(store);
    while (count > 0)
        if (fds[--count] >= 0)
            close(fds[count]);
}

/* Tasks need the disk too, so a cache that could shrink takes no more of it than it leaves free. */
static bool crowds_disk(const struct store *store, uint64_t held_bytes, uint64_t extra_bytes)
{
    struct statvfs disk;
    return fstatvfs(store->format_fd, &disk) == 0 && disk.f_blocks > 0 &&
           (uint64_t)disk.f_bavail * disk.f_frsize < held_bytes + 2 * extra_bytes;
}

static bool evict_oldest(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    struct catalog_entry *oldest =
        store->kind == STORE_CACHE ? TAILQ_FIRST(&store->unpinned) : NULL;
    const bool found = oldest != NULL;
    if (found)
        evict_and_unlock(store, oldest);
    else
        catalog_entry_unlock(store);
    return found;
}

static bool needs_eviction(struct store *store, uint64_t extra_bytes)
{
    pthread_mutex_lock(&store->lock);
    const uint64_t held_bytes = store->bytes;
    const bool possible = store->kind == STORE_CACHE && !TAILQ_EMPTY(&store->unpinned);
    catalog_entry_unlock(store);
    return possible && (held_bytes + extra_bytes > store->max_bytes ||
                        crowds_disk(store, held_bytes, extra_bytes));
}

void catalog_make_room(struct store *store, uint64_t extra_bytes)
{
    while (needs_eviction(store, extra_bytes))
        evict_oldest(store);
}

bool catalog_evict_all(struct store *store)
{
    bool any = false;
    while (evict_oldest(store))
        any = true;
    return any;
}

void store_sweep(struct store *store, store_wanted *wanted, void *context)
{
    struct buffer candidates = {0};
    pthread_mutex_lock(&store->lock);
    const uint64_t began_at = store->release_count;
    for (struct catalog_entry *entry = TAILQ_FIRST(&store->unpinned); entry;
         entry = TAILQ_NEXT(entry, link))
        buffer_add(&candidates, &entry->key.blob, sizeof entry->key.blob);
    catalog_entry_unlock(store);

    const struct blob *blobs = (const struct blob *)candidates.data;
    for (size_t i = 0; i < candidates.size / sizeof *blobs; i++) {
        if (wanted(context, blobs[i].hash))
            continue;
        /* Whoever pinned it meanwhile may have recorded it after the predicate looked. */
        struct catalog_entry *entry = catalog_entry_lock(store, &blobs[i]);
        if (entry && entry->pin_count == 0 && entry->released_at <= began_at && !store->sweeps_held)
            evict_and_unlock(store, entry);
        else
            catalog_entry_unlock(store);
    }
    buffer_free(&candidates);
}

void store_hold_sweeps(struct store *store, bool held)
{
    pthread_mutex_lock(&store->lock);
    store->sweeps_held = held;
    catalog_entry_unlock(store);
}

uint64_t store_count_bytes(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    const uint64_t bytes = store->bytes;
    catalog_entry_unlock(store);
    return bytes;
}

bool store_knows(struct store *store, uint64_t key)
{
    pthread_mutex_lock(&store->lock);
    const bool known = map_get(&store->entries, key);
    catalog_entry_unlock(store);
    return known;
}

void catalog_complete_hash(struct store *store, struct blob *blob)
{
    pthread_mutex_lock(&store->lock);
    const struct blob_key *key = map_get(&store->entries, store_key(blob->hash));
    while (key && memcmp(key->blob.hash, blob->hash, STORE_HASH_BYTES / 2) != 0)
        key = key->next;
    if (key)
        memcpy(blob->hash, key->blob.hash, STORE_HASH_BYTES);
    catalog_entry_unlock(store);
}

void store_list_keys(struct store *store, struct buffer *keys)
{
    pthread_mutex_lock(&store->lock);
    size_t cursor = 0;
    for (const struct blob_key *first; (first = map_next(&store->entries, &cursor));)
        buffer_add(keys, first->blob.hash, sizeof(uint64_t));
    catalog_entry_unlock(store);
}

static void free_chain(void *first)
{
    for (struct catalog_entry *entry = first, *next; entry; entry = next) {
        next = (struct catalog_entry *)entry->key.next;
        free(entry->reference);
        free(entry);
    }
}

void catalog_free(struct store *store)
{
    map_free(&store->entries, free_chain);
    map_free(&store->memos, free);
}
