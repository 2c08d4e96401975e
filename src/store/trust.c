/* Decides whether a blob's whole file still has the right bytes. It stamps the file, hashes it
 * again when in doubt, opens it for readers, and keeps track of it while a task has it. */
#include "store/catalog_entry.h"

#include "base/file.h"
#include "host/kernel/descriptor.h"
#include "store/export.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *path_of(const struct store *store, const struct catalog_entry *entry)
{
    return entry->task_path ? alloc_string(entry->task_path)
                            : catalog_path(store, AREA_WHOLE, &entry->key.blob);
}

static void set_trust(struct store *store, struct catalog_entry *entry, enum trust trust)
{
    entry->trust = trust;
    entry->edition = ++store->edition_count;
}

/* The file is the task's from now on. The blob's next file is not checked out, so that this happens
 * once. */
static void give_up_to_task(struct store *store, struct catalog_entry *entry)
{
    free(entry->task_path);
    entry->task_path = NULL;
    entry->withheld = true;
    catalog_entry_account(store, entry, AREA_WHOLE, false, 0);
    set_trust(store, entry, TRUST_DOUBTED);
}

static struct catalog_entry *inspect(struct store *store, struct catalog_entry *entry)
{
    if (!entry || !entry->holds[AREA_WHOLE] ||
        (entry->trust != TRUST_STAMPED && entry->trust != TRUST_DAMAGED))
        return entry;
    char *path = path_of(store, entry);
    const bool holds = file_stamp_holds(&entry->stamp, path);
    free(path);
    if (!holds && entry->task_path)
        give_up_to_task(store, entry);
    else if (!holds)
        set_trust(store, entry, TRUST_DOUBTED);
    return entry;
}

static bool is_in(const struct catalog_entry *entry, enum trust trust)
{
    return entry && entry->holds[AREA_WHOLE] && entry->trust == trust;
}

static bool is_present(const struct catalog_entry *entry, const struct blob *blob)
{
    return entry && (is_in(entry, TRUST_STAMPED) || entry->reference) &&
           entry->key.blob.size == blob->size;
}

static bool needs_check(const struct catalog_entry *entry, bool receiver_checks)
{
    return is_in(entry, TRUST_DOUBTED) || (is_in(entry, TRUST_INHERITED) && !receiver_checks);
}

/* False if the file is unreadable or changes meanwhile, which says nothing of its bytes. */
static bool hash_file(const char *path, struct file_stamp *stamp, struct blob *found)
{
    return file_stamp_read(stamp, path) && blob_of_path(path, found) &&
           file_stamp_holds(stamp, path);
}

/* A durable store keeps a damaged file, since its owner may have nothing better. */
static void judge(struct store *store, struct catalog_entry *entry, const char *path,
                  const struct blob *found)
{
    const bool sound = memcmp(found->hash, entry->key.blob.hash, STORE_HASH_BYTES) == 0;
    const bool kept = sound || store->kind == STORE_DURABLE || unlink(path) != 0;
    set_trust(store, entry, sound ? TRUST_STAMPED : TRUST_DAMAGED);
    catalog_entry_account(store, entry, AREA_WHOLE, kept, kept ? found->size : 0);
    if (sound)
        entry->key.blob.size = found->size;
}

static void check(struct store *store, const struct blob *blob)
{
    pthread_mutex_t *stripe = &store->check_stripes[blob->hash[0] % CATALOG_STRIPES];
    char *path = catalog_path(store, AREA_WHOLE, blob);
    pthread_mutex_lock(stripe);
    struct catalog_entry *entry = catalog_entry_lock(store, blob);
    const bool needed = needs_check(entry, false);
    const uint64_t edition = needed ? entry->edition : 0;
    catalog_entry_unlock(store);
    struct file_stamp stamp;
    struct blob found;
    if (needed && hash_file(path, &stamp, &found)) {
        entry = catalog_entry_lock(store, blob);
        if (needs_check(entry, false) && entry->edition == edition) {
            entry->stamp = stamp;
            judge(store, entry, path, &found);
        }
        catalog_entry_unlock(store);
    }
    pthread_mutex_unlock(stripe);
    free(path);
}

static struct catalog_entry *lock_checked(struct store *store, const struct blob *blob,
                                          bool receiver_checks)
{
    struct catalog_entry *entry = inspect(store, catalog_entry_lock(store, blob));
    if (!needs_check(entry, receiver_checks))
        return entry;
    catalog_entry_unlock(store);
    check(store, blob);
    return catalog_entry_lock(store, blob);
}

bool catalog_is_trusted(struct store *store, const struct blob *blob, bool compares_stamp)
{
    struct catalog_entry *entry = catalog_entry_lock(store, blob);
    const bool present = is_present(compares_stamp ? inspect(store, entry) : entry, blob);
    catalog_entry_unlock(store);
    return present;
}

bool store_has(struct store *store, const struct blob *blob)
{
    const bool present = is_present(lock_checked(store, blob, false), blob);
    catalog_entry_unlock(store);
    return present;
}

char *store_path(struct store *store, const struct blob *blob)
{
    const struct catalog_entry *entry = lock_checked(store, blob, false);
    char *path = NULL;
    if (is_in(entry, TRUST_STAMPED))
        path = path_of(store, entry);
    else if (entry && entry->reference)
        path = alloc_string(entry->reference);
    catalog_entry_unlock(store);
    return path;
}

char *store_locate(struct store *store, const Wire__Blob *wire)
{
    struct blob blob;
    return blob_from_wire(&blob, wire) ? store_path(store, &blob) : NULL;
}

bool catalog_start_reading(struct store *store, const struct blob *blob, bool receiver_checks,
                           struct catalog_reading *reading)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    const struct catalog_entry *entry = lock_checked(store, blob, receiver_checks);
    const bool is_ours =
        is_in(entry, TRUST_STAMPED) || (receiver_checks && is_in(entry, TRUST_INHERITED));
    *reading =
        (struct catalog_reading){.fd = -1, .is_reference = !is_ours && entry && entry->reference};
    char *path = reading->is_reference ? alloc_string(entry->reference) : NULL;
    errno = ESTALE;
    /* Under the lock, since checking the file out moves it. */
    if (is_ours) {
        path = path_of(store, entry);
        reading->fd = open(path, flags);
        reading->edition = entry->edition;
    }
    catalog_entry_unlock(store);
    if (reading->is_reference)
        reading->fd = open(path, flags);
    free(path);
    return reading->fd >= 0;
}

bool catalog_end_reading(struct store *store, const struct blob *blob,
                         struct catalog_reading *reading)
{
    const int code = errno;
    close(reading->fd);
    const struct catalog_entry *entry = inspect(store, catalog_entry_lock(store, blob));
    const bool unchanged = reading->is_reference || (entry && entry->edition == reading->edition);
    catalog_entry_unlock(store);
    errno = code;
    return unchanged;
}

void catalog_doubt(struct store *store, const struct blob *blob)
{
    struct catalog_entry *entry = catalog_entry_lock(store, blob);
    if (entry && entry->task_path)
        give_up_to_task(store, entry);
    else if (is_in(entry, TRUST_STAMPED) || is_in(entry, TRUST_INHERITED))
        set_trust(store, entry, TRUST_DOUBTED);
    catalog_entry_unlock(store);
}

static void note_new_file(struct store *store, struct catalog_entry *entry, const struct blob *blob)
{
    if (entry->task_path)
        give_up_to_task(store, entry);
    entry->key.blob.size = blob->size;
    entry->synced = false;
    catalog_entry_account(store, entry, AREA_WHOLE, true, blob->size);
    set_trust(store, entry, TRUST_STAMPED);
}

static bool move_in(struct store *store, const struct blob *blob, const char *path)
{
    char *whole = catalog_path(store, AREA_WHOLE, blob);
    int former =
        descriptor_of_place(AT_FDCWD, whole, 0); /* so that it is not freed under the lock */
    struct catalog_entry *entry = catalog_entry_lock_pinned(store, blob);
    const bool moved = rename(path, whole) == 0 && file_stamp_make(&entry->stamp, whole);
    if (moved)
        note_new_file(store, entry, blob);
    catalog_entry_unlock(store);
    file_close(&former);
    free(whole);
    return moved;
}

bool catalog_create(struct store *store, const struct blob *blob, const void *bytes)
{
    char *whole = catalog_path(store, AREA_WHOLE, blob);
    pthread_mutex_t *stripe = &store->check_stripes[blob->hash[0] % CATALOG_STRIPES];
    pthread_mutex_lock(stripe);
    const int fd = catalog_holds(store, AREA_WHOLE, blob)
                       ? -1
                       : open(whole, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const bool written = fd >= 0 && file_write_all(fd, bytes, blob->size);
    struct file_stamp stamp;
    const bool created = fd >= 0 && close(fd) == 0 && written && file_stamp_make(&stamp, whole);
    if (created) {
        struct catalog_entry *entry = catalog_entry_lock_pinned(store, blob);
        entry->stamp = stamp;
        note_new_file(store, entry, blob);
        catalog_entry_unlock(store);
    } else if (fd >= 0) {
        unlink(whole);
    }
    pthread_mutex_unlock(stripe);
    free(whole);
    return created;
}

bool catalog_commit(struct store *store, const struct blob *blob, const char *path,
                    struct error *error)
{
    /* Two threads that bring the same bytes would break each other's stamp. */
    pthread_mutex_t *stripe = &store->check_stripes[blob->hash[0] % CATALOG_STRIPES];
    pthread_mutex_lock(stripe);
    const bool needless =
        is_in(inspect(store, catalog_entry_lock_pinned(store, blob)), TRUST_STAMPED);
    catalog_entry_unlock(store);
    const bool kept = (needless ? unlink(path) == 0 : move_in(store, blob, path)) ||
                      fail_errno(error, "cannot keep %s in %s", path, store->directory);
    pthread_mutex_unlock(stripe);
    return kept;
}

bool catalog_check_out(struct store *store, const struct blob *blob, const char *path, mode_t mode)
{
    struct catalog_entry *entry = inspect(store, catalog_entry_lock_pinned(store, blob));
    char *whole = catalog_path(store, AREA_WHOLE, blob);
    const bool checked_out = store->kind == STORE_CACHE && store->exact_stamps && entry->fetched &&
                             !entry->withheld && !entry->task_path && is_in(entry, TRUST_STAMPED) &&
                             entry->stamp.link_count == 1 && chmod(whole, mode) == 0 &&
                             rename(whole, path) == 0;
    if (checked_out) {
        entry->task_path = alloc_string(path);
        file_stamp_make(&entry->stamp, path);
    }
    catalog_entry_unlock(store);
    free(whole);
    return checked_out;
}

static bool move_back(const struct store *store, struct catalog_entry *entry)
{
    char *whole = catalog_path(store, AREA_WHOLE, &entry->key.blob);
    const bool moved = rename(entry->task_path, whole) == 0;
    if (moved) {
        free(entry->task_path);
        entry->task_path = NULL;
        file_stamp_read(&entry->stamp, whole);
    }
    free(whole);
    return moved;
}

bool catalog_check_in(struct store *store, const struct blob *blob, const char *path, bool usable)
{
    struct catalog_entry *entry = inspect(store, catalog_entry_lock_pinned(store, blob));
    const bool is_own = entry->task_path && strcmp(entry->task_path, path) == 0;
    if (is_own && !(usable && move_back(store, entry)))
        give_up_to_task(store, entry);
    catalog_entry_unlock(store);
    return is_own;
}

void catalog_withhold(struct store *store, const struct blob *blob)
{
    struct catalog_entry *entry = catalog_entry_lock_pinned(store, blob);
    if (entry->task_path)
        give_up_to_task(store, entry);
    entry->withheld = true;
    catalog_entry_unlock(store);
}

/* A user's file is read only if it has changed since it was last hashed. */
static bool is_still_at(struct store *store, const struct blob *blob, const char *path)
{
    struct blob found;
    struct error unimportant;
    if (!store_add(store, path, STORE_REFERENCE, &found, &unimportant))
        return false;
    store_unpin(store, &found);
    return blob_equal(&found, blob);
}

char *store_keep(struct store *store, const Wire__Blob *wire)
{
    struct blob blob;
    if (!blob_from_wire(&blob, wire))
        return NULL;
    catalog_withhold(store, &blob);
    catalog_entry_lock_pinned(store, &blob)->path_given = true;
    catalog_entry_unlock(store);
    char *path = store_path(store, &blob);
    if (!path || catalog_holds(store, AREA_WHOLE, &blob) || is_still_at(store, &blob, path))
        return path;
    free(path);
    return NULL;
}

/* Whoever has the file open still reads the right bytes, so its edition stays. */
void store_defer_to(struct store *store, const struct blob *blob, const char *path)
{
    if (store->kind != STORE_CACHE || !export_is_large(blob->size))
        return;
    catalog_refer(store, blob, path);
    char *whole = catalog_path(store, AREA_WHOLE, blob);
    int fd = descriptor_of_place(AT_FDCWD, whole, 0); /* so that it is not freed under the lock */
    struct catalog_entry *entry = catalog_entry_lock_pinned(store, blob);
    if (!entry->path_given && !entry->task_path && unlink(whole) == 0)
        catalog_entry_account(store, entry, AREA_WHOLE, false, 0);
    catalog_entry_unlock(store);
    file_close(&fd);
    free(whole);
}
