/* Opening a store: its format, its lock, and what earlier runs left in it. */
#include "base/file.h"
#include "base/lock.h"
#include "base/private_directory.h"
#include "store/catalog.h"
#include "store/file_stamp.h"
#include "store/spare.h"
#include "store/task_copy.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINE_BYTES = 256 };
static const char *const FORMATS[] = {
    [STORE_DURABLE] = "muster store 1\n",
    [STORE_CACHE] = "muster cache 1\n",
};

struct found {
    struct blob blob;
    enum area area;
    struct timespec used;
};

static bool claim(struct store *store, bool lasts, struct error *error)
{
    char *path = alloc_format("%s/format", store->directory);
    const int fd = store->format_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    store->lock_fd = fd < 0 ? -1 : lock_open(path, O_RDWR);
    free(path);
    if (store->lock_fd < 0)
        return fail_errno(error, "cannot open %s/format", store->directory);
    if (lockf(store->lock_fd, F_TLOCK, 0) != 0 && !lock_is_unsupported(errno))
        return errno == EAGAIN || errno == EACCES
                   ? fail(error, "%s is in use by another process", store->directory)
                   : fail_errno(error, "cannot lock %s/format", store->directory);
    const char *format = FORMATS[store->kind];
    char line[LINE_BYTES] = "";
    const ssize_t got = read(fd, line, sizeof line - 1);
    if (got < 0 ||
        (got == 0 && !(file_write_all(fd, format, strlen(format)) && (!lasts || fsync(fd) == 0))))
        return fail_errno(error, "cannot use %s/format", store->directory);
    return got == 0 || strcmp(line, format) == 0 ||
           fail(error, "%s has a format that this version cannot use", store->directory);
}

static bool make_areas(const struct store *store, struct error *error)
{
    bool ok = true;
    for (enum area area = 0; ok && area <= AREA_COUNT; area++) {
        char *path = area < AREA_COUNT ? catalog_area(store, area)
                                       : alloc_format("%s/work", store->directory);
        ok = file_make_directories(path, 0700) || fail_errno(error, "cannot make %s", path);
        free(path);
    }
    char *parent = file_parent(store->directory);
    if (ok && store->kind == STORE_DURABLE && !(file_sync(store->directory) && file_sync(parent)))
        ok = fail_errno(error, "cannot sync %s", store->directory);
    free(parent);
    return ok;
}

/* Work in progress, and what earlier versions kept for tasks to link to. What cannot be removed is
 * in nobody's way, since every name there is new. */
static void remove_leftovers(const struct store *store)
{
    static const char *const names[] = {"work", "shared", "shared-programs", "boot"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *path = alloc_format("%s/%s", store->directory, names[i]);
        file_remove_tree(path);
        free(path);
    }
}

/* A temporary store is in a directory of TMPDIR, which may have gone too. */
static bool restore(const struct store *store)
{
    char *parent = file_parent(store->directory);
    const bool restored =
        private_directory_restore(parent) && make_areas(store, &(struct error){0});
    free(parent);
    return restored;
}

char *store_scratch_pattern(struct store *store)
{
    char *work = alloc_format("%s/work", store->directory);
    if (access(work, F_OK) != 0)
        restore(store);
    char *pattern = alloc_format("%s/XXXXXX", work);
    free(work);
    return pattern;
}

bool store_mend(struct store *store, int code)
{
    const bool is_full = code == ENOSPC || code == EDQUOT;
    const bool dropped = is_full && spare_drop(store, true);
    const bool mended =
        is_full ? catalog_evict_all(store) || dropped : code == ENOENT && restore(store);
    errno = code;
    return mended;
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

static struct store *open_store(const char *directory, enum store_kind kind, bool lasts,
                                uint64_t max_bytes, struct error *error)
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
    TAILQ_INIT(&store->unpinned);
    pthread_mutex_init(&store->lock, NULL);
    pthread_mutex_init(&store->sync_lock, NULL);
    pthread_mutex_init(&store->task_copy_lock, NULL);
    for (size_t i = 0; i < CATALOG_STRIPES; i++) {
        pthread_mutex_init(&store->import_stripes[i], NULL);
        pthread_mutex_init(&store->check_stripes[i], NULL);
    }
    if (claim(store, lasts, error)) {
        store->exact_stamps = file_stamp_is_exact(store->format_fd);
        remove_leftovers(store);
        if (make_areas(store, error) && load(store, error))
            return store;
    }
    store_close(store);
    return NULL;
}

struct store *store_open(const char *directory, enum store_kind kind, uint64_t max_bytes,
                         struct error *error)
{
    return open_store(directory, kind, true, max_bytes, error);
}

struct store *store_open_temporary(const char *directory, uint64_t max_bytes, struct error *error)
{
    return open_store(directory, STORE_CACHE, false, max_bytes, error);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    task_copy_end_all(store);
    catalog_free(store);
    for (size_t i = 0; i < CATALOG_STRIPES; i++) {
        pthread_mutex_destroy(&store->import_stripes[i]);
        pthread_mutex_destroy(&store->check_stripes[i]);
    }
    pthread_mutex_destroy(&store->task_copy_lock);
    pthread_mutex_destroy(&store->sync_lock);
    pthread_mutex_destroy(&store->lock);
    file_close(&store->format_fd);
    file_close(&store->lock_fd);
    free(store->directory);
    free(store);
}
