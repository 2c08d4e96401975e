/* Opening a store: its format, its lock, and what earlier runs left in it. */
#include "base/file.h"
#include "store/catalog.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINE_BYTES = 256 };
static const char *const FORMATS[] = {
    [STORE_DURABLE] = "muster store 1\n",
    [STORE_CACHE] = "muster cache 1\n",
};
static const char BOOT_ID_PATH[] = "/proc/sys/kernel/random/boot_id";

struct found {
    struct blob blob;
    enum area area;
    struct timespec used;
};

static bool claim(struct store *store, struct error *error)
{
    char *path = alloc_format("%s/format", store->directory);
    const int fd = store->format_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    free(path);
    if (fd < 0)
        return fail_errno(error, "cannot open %s/format", store->directory);
    if (lockf(fd, F_TLOCK, 0) != 0)
        return errno == EAGAIN || errno == EACCES
                   ? fail(error, "%s is in use by another process", store->directory)
                   : fail_errno(error, "cannot lock %s/format", store->directory);
    const char *format = FORMATS[store->kind];
    char line[LINE_BYTES] = "";
    const ssize_t got = read(fd, line, sizeof line - 1);
    if (got < 0 || (got == 0 && !(file_write_all(fd, format, strlen(format)) && fsync(fd) == 0)))
        return fail_errno(error, "cannot use %s/format", store->directory);
    return got == 0 || strcmp(line, format) == 0 ||
           fail(error, "%s has a format that this version cannot use", store->directory);
}

static bool make_areas(const struct store *store, struct error *error)
{
    bool ok = true;
    for (enum area area = 0; ok && area < AREA_COUNT; area++) {
        char *path = catalog_area(store, area);
        ok = file_make_directories(path, 0700) || fail_errno(error, "cannot make %s", path);
        free(path);
    }
    char *parent = file_parent(store->directory);
    if (ok && store->kind == STORE_DURABLE && !(file_sync(store->directory) && file_sync(parent)))
        ok = fail_errno(error, "cannot sync %s", store->directory);
    free(parent);
    return ok;
}

static bool renew_scratch(const struct store *store, struct error *error)
{
    char *path = alloc_format("%s/work", store->directory);
    /* What cannot be removed is in nobody's way, since every name there is new. */
    file_remove_tree(path);
    const bool ok = file_make_directories(path, 0700) || fail_errno(error, "cannot make %s", path);
    free(path);
    return ok;
}

char *store_scratch_pattern(const struct store *store)
{
    return alloc_format("%s/work/XXXXXX", store->directory);
}

/* Appends a struct found for each blob, and removes the drafts that a crash left. */
static bool list_area(const struct store *store, enum area area, struct buffer *list,
                      struct error *error)
{
    char *path = catalog_area(store, area);
    DIR *directory = opendir(path);
    if (!directory)
        error_format_errno(error, "cannot read %s", path);
    free(path);
    if (!directory)
        return false;
    for (const struct dirent *item; (item = readdir(directory));) {
        struct found found = {.area = area};
        struct stat status;
        if (!blob_parse_name(&found.blob, item->d_name)) {
            unlinkat(dirfd(directory), item->d_name, 0);
        } else if (fstatat(dirfd(directory), item->d_name, &status, 0) == 0) {
            found.blob.size = (uint64_t)status.st_size;
            found.used = status.st_atim;
            buffer_add(list, &found, sizeof found);
        }
    }
    closedir(directory);
    return true;
}

static int compare_use(const void *left, const void *right)
{
    const struct timespec one = ((const struct found *)left)->used;
    const struct timespec other = ((const struct found *)right)->used;
    if (one.tv_sec != other.tv_sec)
        return one.tv_sec < other.tv_sec ? -1 : 1;
    return (int)(one.tv_nsec - other.tv_nsec);
}

static bool load(struct store *store, struct error *error)
{
    struct buffer list = {0};
    const bool ok =
        list_area(store, AREA_WHOLE, &list, error) && list_area(store, AREA_PARTIAL, &list, error);
    struct found *found = (struct found *)buffer_text(&list);
    const size_t count = list.size / sizeof *found;
    qsort(found, count, sizeof *found, compare_use);
    for (size_t i = 0; i < count; i++) {
        store_pin(store, &found[i].blob);
        catalog_note(store, found[i].area, &found[i].blob, found[i].blob.size);
        store_unpin(store, &found[i].blob);
    }
    buffer_free(&list);
    return ok;
}

/* Those that have a file in the area become partial. */
static bool demote_blobs(const struct store *store, enum area area, struct error *error)
{
    struct buffer list = {0};
    bool ok = list_area(store, area, &list, error);
    const struct found *found = (const struct found *)list.data;
    for (size_t i = 0; ok && i < list.size / sizeof *found; i++) {
        char *whole = catalog_path(store, AREA_WHOLE, &found[i].blob);
        char *partial = catalog_path(store, AREA_PARTIAL, &found[i].blob);
        ok = (chmod(whole, 0600) == 0 && rename(whole, partial) == 0) || errno == ENOENT ||
             fail_errno(error, "cannot move %s", whole);
        free(partial);
        free(whole);
    }
    buffer_free(&list);
    return ok;
}

/* A cache syncs nothing, so after a reboot any blob may be torn. They all become partial files:
 * the next fetch of one hashes it, and moves no byte if it is sound. */
static bool distrust_earlier_boots(const struct store *store, struct error *error)
{
    struct buffer now = {0};
    struct buffer before = {0};
    char *path = alloc_format("%s/boot", store->directory);
    bool ok = file_read_all(BOOT_ID_PATH, LINE_BYTES, &now) ||
              fail_errno(error, "cannot read %s", BOOT_ID_PATH);
    if (ok && (!file_read_all(path, LINE_BYTES, &before) ||
               strcmp(buffer_text(&now), buffer_text(&before)) != 0))
        ok = demote_blobs(store, AREA_WHOLE, error) &&
             (file_create(path, O_TRUNC, 0600, now.data, now.size) ||
              fail_errno(error, "cannot write %s", path));
    free(path);
    buffer_free(&before);
    buffer_free(&now);
    return ok;
}

/* A task of an earlier run may have written to a blob that it had on loan. */
static bool end_sharing(const struct store *store, enum area area, struct error *error)
{
    char *path = catalog_area(store, area);
    const bool ok = (store->kind == STORE_DURABLE || demote_blobs(store, area, error)) &&
                    ((file_remove_tree(path) && file_make_directories(path, 0700)) ||
                     fail_errno(error, "cannot make %s", path));
    free(path);
    return ok;
}

struct store *store_open(const char *directory, enum store_kind kind, uint64_t max_bytes,
                         struct error *error)
{
    char *absolute = file_make_directories(directory, 0700) ? realpath(directory, NULL) : NULL;
    if (!absolute) {
        error_format_errno(error, "cannot make %s", directory);
        return NULL;
    }
    struct store *store = alloc_zeroed(1, sizeof *store);
    store->directory = absolute;
    store->kind = kind;
    store->max_bytes = max_bytes;
    store->opened_s = time(NULL);
    TAILQ_INIT(&store->unpinned);
    pthread_mutex_init(&store->lock, NULL);
    for (size_t i = 0; i < CATALOG_LANES; i++)
        pthread_mutex_init(&store->lanes[i], NULL);
    if (claim(store, error) && make_areas(store, error) && renew_scratch(store, error) &&
        end_sharing(store, AREA_SHARED, error) && end_sharing(store, AREA_SHARED_PROGRAM, error) &&
        (kind == STORE_DURABLE || distrust_earlier_boots(store, error)) && load(store, error))
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    catalog_free(store);
    for (size_t i = 0; i < CATALOG_LANES; i++)
        pthread_mutex_destroy(&store->lanes[i]);
    pthread_mutex_destroy(&store->lock);
    if (store->format_fd >= 0)
        close(store->format_fd);
    free(store->directory);
    free(store);
}
