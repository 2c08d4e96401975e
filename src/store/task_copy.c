#include "store/task_copy.h"

#include "base/file.h"
#include "store/catalog.h"
#include "store/name.h"
#include "store/spare.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What one tree_unpack() gave a task. */
struct task_copies {
    char *directory;
    struct deque files; /* of struct spare, each of which holds a pin */
};

static void note(struct store *store, const struct blob *blob, const struct export_target *target,
                 const struct file_stamp *stamp, bool vouches)
{
    struct spare *file = alloc_zeroed(1, sizeof *file);
    *file =
        (struct spare){.key.blob = *blob,
                       .owner = target->owner,
                       .inode = stamp->inode,
                       .stamp = vouches && store->exact_stamps ? *stamp : (struct file_stamp){0},
                       .path = alloc_string(target->task_path)};
    store_pin(store, blob);
    deque_push_back(target->copies, file);
}

void task_copy_note_copy(struct store *store, const struct blob *blob,
                         const struct export_target *target)
{
    struct file_stamp stamp;
    if ((store->exact_stamps || export_is_large(blob->size)) &&
        file_stamp_read(&stamp, target->task_path))
        note(store, blob, target, &stamp, true);
}

bool task_copy_make(struct store *store, const struct blob *blob,
                    const struct export_target *target)
{
    struct file_stamp stamp = {0};
    if (spare_take(store, blob, target, &stamp)) {
        note(store, blob, target, &stamp, true);
        return true;
    }
    if (target->owner || !export_is_large(blob->size) ||
        !catalog_check_out(store, blob, target->task_path, target->mode))
        return false;
    file_stamp_read(&stamp, target->task_path);
    note(store, blob, target, &stamp, false);
    return true;
}

void task_copy_hand_over(struct store *store, const char *directory, struct deque *copies)
{
    if (!copies->count)
        return;
    const int code = errno;
    if (store->exact_stamps && !file_stamp_await_tick(store->format_fd)) {
        for (size_t i = 0; i < copies->count; i++) {
            struct spare *file = deque_at(copies, i);
            file->stamp = (struct file_stamp){0};
            catalog_withhold(store, &file->key.blob);
        }
    }
    struct task_copies *record = alloc_zeroed(1, sizeof *record);
    *record = (struct task_copies){alloc_string(directory), *copies};
    *copies = (struct deque){0};
    pthread_mutex_lock(&store->task_copy_lock);
    deque_push_back(&store->task_copies, record);
    pthread_mutex_unlock(&store->task_copy_lock);
    errno = code;
}

/* A task may have given the file another name, or left a process that can still write to it. */
static bool is_ours_alone(const struct spare *file)
{
    char *real = realpath(file->path, NULL);
    int fd = real && strcmp(real, file->path) == 0
                 ? open(real, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
                 : -1;
    struct stat status;
    const bool alone = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                       status.st_nlink == 1 && (uint64_t)status.st_size == file->key.blob.size &&
                       !store_file_has_writer(fd);
    file_close(&fd);
    free(real);
    return alone;
}

/* Frees the record. Blobs get their own files back, and other files go into the map, by inode. */
static void take_back(struct store *store, struct task_copies *record, struct map *files)
{
    for (struct spare *file; (file = deque_pop_front(&record->files));) {
        const struct blob *blob = &file->key.blob;
        const bool is_large = export_is_large(blob->size);
        const bool usable = !is_large || is_ours_alone(file);
        const bool is_own =
            is_large && !file->owner && catalog_check_in(store, blob, file->path, usable);
        store_unpin(store, blob);
        if (is_own || !usable) {
            spare_free(file);
        } else {
            spare_free(map_take(files, file->inode)); /* a later entry has replaced that file */
            map_put(files, file->inode, file);
        }
    }
    deque_free(&record->files, NULL);
    free(record->directory);
    free(record);
}

static struct task_copies *take_record(struct store *store, const char *directory)
{
    struct task_copies *found = NULL;
    pthread_mutex_lock(&store->task_copy_lock);
    for (size_t i = 0; !found && i < store->task_copies.count; i++) {
        struct task_copies *record = deque_at(&store->task_copies, i);
        if (strcmp(record->directory, directory) == 0)
            found = record;
    }
    if (found)
        deque_remove(&store->task_copies, found);
    pthread_mutex_unlock(&store->task_copy_lock);
    return found;
}

/* Moves a file out of its task's directory, following no link, and keeps its stamp true. */
static void pull_out(struct spare *file, const char *directory, int directory_fd, char *new_path)
{
    const char *name = file->path + strlen(directory) + 1, *leaf = basename(name);
    char *folder = alloc_bytes(name, (size_t)(leaf - name));
    int fd = name_open_directory(directory_fd, folder, NAME_FIND, 0);
    struct stat before, after;
    /* A link, unlike a rename, cannot bring a directory that has been put in its place. */
    if (fd >= 0 && fstatat(fd, leaf, &before, AT_SYMLINK_NOFOLLOW) == 0 &&
        linkat(fd, leaf, AT_FDCWD, new_path, 0) == 0 && unlinkat(fd, leaf, 0) == 0 &&
        lstat(new_path, &after) == 0) {
        const struct file_stamp found = file_stamp_of(&before);
        if (file_stamp_equal(&found, &file->stamp))
            file->stamp.changed = after.st_ctim;
    }
    file_close(&fd);
    free(folder);
    free(file->path);
    file->path = new_path;
}

/* A confined task may have left a process that can put links anywhere in its directory. So its
 * files are taken back only from another directory, which this returns. */
static char *pull_all_out(struct store *store, const char *directory, const struct deque *records)
{
    char *safe = store_scratch_pattern(store);
    int fd = mkdtemp(safe) ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    for (size_t i = 0; i < records->count; i++) {
        const struct deque *files = &((const struct task_copies *)deque_at(records, i))->files;
        for (size_t k = 0; k < files->count; k++)
            pull_out(deque_at(files, k), directory, fd, alloc_format("%s/%zu-%zu", safe, i, k));
    }
    file_close(&fd);
    file_remove_tree(directory);
    return safe;
}

void store_reclaim(struct store *store, const char *directory)
{
    struct deque records = {0};
    bool confined = false;
    for (struct task_copies *record; (record = take_record(store, directory));) {
        deque_push_back(&records, record);
        confined = ((const struct spare *)deque_at(&record->files, 0))->owner;
    }
    char *safe = confined ? pull_all_out(store, directory, &records) : NULL;
    struct map files = {0};
    for (struct task_copies *record; (record = deque_pop_front(&records));)
        take_back(store, record, &files);
    spare_keep(store, safe ? safe : directory, &files);
    deque_free(&records, NULL);
    free(safe);
}

void task_copy_end_all(struct store *store)
{
    struct map files = {0};
    for (struct task_copies *record; (record = deque_pop_front(&store->task_copies));)
        take_back(store, record, &files);
    map_free(&files, spare_free);
    deque_free(&store->task_copies, NULL);
    spare_drop(store, true);
    map_free(&store->spares, NULL);
}
