#include "store/spare.h"

#include "base/file.h"
#include "store/catalog.h"
#include "store/name.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What is left of a task's directory. It goes with its last spare. */
struct spare_directory {
    char *path;
    atomic_size_t ref_count;
};

static void unref(struct spare_directory *directory)
{
    if (--directory->ref_count > 0)
        return;
    file_remove_tree(directory->path);
    free(directory->path);
    free(directory);
}

void spare_free(void *pointer)
{
    struct spare *spare = pointer;
    if (!spare)
        return;
    if (spare->directory)
        unref(spare->directory);
    free(spare->path);
    free(spare);
}

static void discard(void *pointer)
{
    const struct spare *spare = pointer;
    unlink(spare->path);
    spare_free(pointer);
}

struct search {
    struct map *files;
    struct deque folders; /* paths that are yet to be listed */
    struct deque found;
};

static bool keep_or_remove(struct search *search, const char *folder, const struct dirent *item)
{
    char *path = name_join(folder, item->d_name);
    struct spare *spare = item->d_type == DT_REG ? map_take(search->files, item->d_ino) : NULL;
    struct stat status = {0};
    /* Some file systems list no types, or other numbers than stat() gives. */
    if (!spare && lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        spare = map_take(search->files, status.st_ino);
    if (spare) {
        free(spare->path);
        spare->path = path;
        deque_push_back(&search->found, spare);
        return true;
    }
    if (S_ISDIR(status.st_mode)) {
        deque_push_back(&search->folders, path);
        return true;
    }
    const bool removed = unlink(path) == 0;
    free(path);
    return removed;
}

static bool search_folder(struct search *search, const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (!folder) {
        file_close(&fd);
        return false;
    }
    bool ok = true;
    for (const struct dirent *item; ok && (item = readdir(folder));)
        if (strcmp(item->d_name, ".") != 0 && strcmp(item->d_name, "..") != 0)
            ok = keep_or_remove(search, path, item);
    closedir(folder);
    return ok;
}

static void keep_found(struct store *store, struct spare_directory *directory, struct map *files)
{
    struct search search = {.files = files};
    deque_push_back(&search.folders, alloc_string(directory->path));
    bool ok = true;
    for (char *path; ok && (path = deque_pop_front(&search.folders)); free(path))
        ok = search_folder(&search, path);
    pthread_mutex_lock(&store->task_copy_lock);
    for (struct spare *spare; ok && (spare = deque_pop_front(&search.found));) {
        spare->directory = directory;
        directory->ref_count++;
        blob_map_put(&store->spares, &spare->key);
    }
    pthread_mutex_unlock(&store->task_copy_lock);
    deque_free(&search.found, spare_free);
    deque_free(&search.folders, free);
}

void spare_keep(struct store *store, const char *directory, struct map *files)
{
    char *path = files->count ? store_scratch_pattern(store) : NULL;
    if (path && mkdtemp(path)) {
        struct spare_directory *kept = alloc_zeroed(1, sizeof *kept);
        kept->path = alloc_string(path);
        kept->ref_count = 1;
        if (rename(directory, path) == 0)
            keep_found(store, kept, files);
        unref(kept);
    }
    free(path);
    map_free(files, spare_free);
    file_remove_tree(directory);
}

/* False with errno set, to EAGAIN if the file is in use. */
static bool take_lease(int fd, int type)
{
    /* Whoever opens the file meanwhile raises a signal, and this one is ignored by default. */
    fcntl(fd, F_SETSIG, SIGURG);
    return fcntl(fd, F_SETLEASE, type) == 0;
}

bool store_file_has_writer(int fd)
{
    if (!take_lease(fd, F_RDLCK))
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

static bool is_right(const struct spare *spare, int fd, const struct stat *status)
{
    const struct blob *blob = &spare->key.blob;
    const struct file_stamp stamp = file_stamp_of(status);
    struct blob found;
    return S_ISREG(status->st_mode) && status->st_nlink == 1 &&
           (uint64_t)status->st_size == blob->size &&
           (file_stamp_equal(&stamp, &spare->stamp) ||
            (export_is_large(blob->size) && blob_of_file(fd, &found) && blob_equal(&found, blob)));
}

/* The rename hides any change since the check from the stamp, so a lease spans both. A small file
 * is cheap to copy, so it is given up if anyone has it open, or if that cannot be told. */
static bool move(const struct spare *spare, int fd, const struct export_target *target,
                 struct file_stamp *stamp)
{
    const bool is_large = export_is_large(spare->key.blob.size);
    const int type = is_large ? F_RDLCK : F_WRLCK;
    const bool leased = take_lease(fd, type);
    struct stat before, after;
    if ((!leased && (!is_large || errno == EAGAIN)) || fstat(fd, &before) != 0 ||
        !is_right(spare, fd, &before) ||
        ((before.st_mode & ALLPERMS) != target->mode && fchmod(fd, target->mode) != 0) ||
        renameat(AT_FDCWD, spare->path, target->directory_fd, target->name) != 0)
        return false;
    if (fstatat(target->directory_fd, target->name, &after, AT_SYMLINK_NOFOLLOW) == 0) {
        *stamp = file_stamp_of(&after);
        before.st_ctim = after.st_ctim;
        const struct file_stamp expected = file_stamp_of(&before);
        if (file_stamp_equal(stamp, &expected) && (!leased || fcntl(fd, F_GETLEASE) == type))
            return true;
    }
    unlinkat(target->directory_fd, target->name, 0);
    return false;
}

bool spare_take(struct store *store, const struct blob *blob, const struct export_target *target,
                struct file_stamp *stamp)
{
    pthread_mutex_lock(&store->task_copy_lock);
    struct spare *spare = blob_map_get(&store->spares, blob);
    while (spare && spare->owner != target->owner)
        spare = (struct spare *)spare->key.next;
    if (spare)
        blob_map_remove(&store->spares, &spare->key);
    pthread_mutex_unlock(&store->task_copy_lock);
    if (!spare)
        return false;
    int fd = open(spare->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW);
    const bool moved =
        fd >= 0 && blob_equal(&spare->key.blob, blob) && move(spare, fd, target, stamp);
    if (moved) /* or a child that another thread has just forked would keep the lease */
        fcntl(fd, F_SETLEASE, F_UNLCK);
    file_close(&fd);
    (moved ? spare_free : discard)(spare);
    return moved;
}

bool spare_drop(struct store *store, bool all)
{
    struct deque dropped = {0};
    pthread_mutex_lock(&store->task_copy_lock);
    size_t cursor = 0;
    for (struct blob_key *key; (key = map_next(&store->spares, &cursor));)
        for (; key; key = key->next)
            if (all || !catalog_is_pinned(store, &key->blob))
                deque_push_back(&dropped, key);
    for (size_t i = 0; i < dropped.count; i++)
        blob_map_remove(&store->spares, deque_at(&dropped, i));
    pthread_mutex_unlock(&store->task_copy_lock);
    const bool any = dropped.count > 0;
    deque_free(&dropped, discard);
    return any;
}

void store_drop_spares(struct store *store)
{
    spare_drop(store, false);
}
