/* Recreates a tree's entries in a directory, following no symbolic link on the way. */
#include "base/file.h"
#include "store/export.h"
#include "store/name.h"
#include "store/task_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Reuse waits for a tick of the file system's clock, which takes as long as copying this many. */
enum { MANY_FILES = 128 };

struct unpacking {
    struct store *store;
    const char *directory;
    struct tree_task task;
    enum tree_target target;
    int base_fd;
    char *folder; /* where the last entry went, which is mostly where the next goes */
    int folder_fd;
    struct deque *copies; /* as in struct export_target */
    struct error *error;
};

static const char *leaf_of(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

static bool check_entry(const Wire__File *file, struct error *error)
{
    if (!name_check(file->name, error))
        return false;
    if (file->kind == WIRE__FILE__KIND__DIRECTORY)
        return true;
    struct blob blob;
    const char *leaf = leaf_of(file->name);
    if (file->kind != WIRE__FILE__KIND__REGULAR || !blob_from_wire(&blob, file->blob) || !*leaf ||
        strcmp(leaf, ".") == 0)
        return name_fail(error, "write", file->name, "its entry is malformed");
    return true;
}

static bool refuse(const struct unpacking *unpacking, const char *name)
{
    if ((errno == ESTALE || errno == ENOENT) && unpacking->task.shared_directory)
        return name_fail(unpacking->error, "read", name,
                         "it has changed or gone since the job began");
    const char *cause = errno == ELOOP    ? "a symbolic link is in the way"
                        : errno == ESTALE ? "its stored copy has changed or gone"
                                          : strerror(errno);
    char *path = alloc_format("%s/%s", unpacking->directory, name);
    name_fail(unpacking->error, "write", path, cause);
    free(path);
    return false;
}

static bool leave_folder(struct unpacking *unpacking)
{
    if (!unpacking->folder)
        return true;
    const bool ok = unpacking->target != TREE_USER || fsync(unpacking->folder_fd) == 0 ||
                    errno == EINVAL || refuse(unpacking, unpacking->folder);
    close(unpacking->folder_fd);
    free(unpacking->folder);
    unpacking->folder = NULL;
    return ok;
}

/* Enters the directory that the first length bytes of name spell. */
static bool enter_folder(struct unpacking *unpacking, const char *name, size_t length, mode_t mode)
{
    if (unpacking->folder && strlen(unpacking->folder) == length &&
        strncmp(unpacking->folder, name, length) == 0)
        return true;
    if (!leave_folder(unpacking))
        return false;
    char *folder = alloc_bytes(name, length);
    const enum name_walk walk = unpacking->target == TREE_USER ? NAME_MAKE_SYNCED : NAME_MAKE;
    unpacking->folder_fd = name_open_directory(unpacking->base_fd, folder, walk, mode);
    if (unpacking->folder_fd < 0) {
        free(folder);
        return refuse(unpacking, name);
    }
    unpacking->folder = folder;
    return true;
}

static bool unpack_entry(struct unpacking *unpacking, const Wire__File *file)
{
    const mode_t mode = file->mode & 0777;
    struct blob blob;
    /* Its owner must be able to fill a directory, and to remove it. */
    if (file->kind == WIRE__FILE__KIND__DIRECTORY || !blob_from_wire(&blob, file->blob))
        return enter_folder(unpacking, file->name, strlen(file->name), mode | 0700);
    const char *leaf = leaf_of(file->name);
    if (!enter_folder(unpacking, file->name, (size_t)(leaf - file->name), 0777))
        return false;
    store_pin(unpacking->store, &blob);
    char *task_path =
        unpacking->target != TREE_USER ? name_join(unpacking->directory, file->name) : NULL;
    char *shared_path = unpacking->task.shared_directory
                            ? name_join(unpacking->task.shared_directory, file->name)
                            : NULL;
    const struct export_target target = {
        unpacking->folder_fd, leaf, mode, task_path, unpacking->copies, shared_path,
        unpacking->task.owner};
    const bool ok = export_file(unpacking->store, &blob, &target) || refuse(unpacking, file->name);
    free(shared_path);
    free(task_path);
    store_unpin(unpacking->store, &blob);
    return ok;
}

static bool make_base(const char *directory, enum tree_target target)
{
    if (access(directory, F_OK) == 0)
        return true;
    char *parent = file_parent(directory);
    const bool ok = target == TREE_USER
                        ? file_make_directories(directory, 0777) && file_sync(parent)
                        : file_make_directories(directory, 0700);
    free(parent);
    return ok;
}

bool tree_is_reused(Wire__File *const *files, size_t count)
{
    bool reused = count >= MANY_FILES;
    for (size_t i = 0; !reused && i < count; i++)
        reused = files[i]->blob && export_is_large(files[i]->blob->size);
    return reused;
}

static bool unpack(struct store *store, Wire__File *const *files, size_t count,
                   const char *directory, struct tree_task task, enum tree_target target,
                   struct error *error)
{
    if (count > TREE_MAX_ENTRIES)
        return fail(error, "a task has at most %d files, not %zu", TREE_MAX_ENTRIES, count);
    for (size_t i = 0; i < count; i++)
        if (!check_entry(files[i], error))
            return false;
    if (!make_base(directory, target))
        return fail_errno(error, "cannot make %s", directory);
    struct unpacking unpacking = {
        .store = store, .directory = directory, .task = task, .target = target, .error = error};
    unpacking.base_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (unpacking.base_fd < 0)
        return fail_errno(error, "cannot open %s", directory);
    struct deque copies = {0};
    if (target == TREE_PRIVATE && tree_is_reused(files, count)) {
        store_drop_spares(store);
        unpacking.copies = &copies;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = unpack_entry(&unpacking, files[i]);
    ok = leave_folder(&unpacking) && ok;
    file_close(&unpacking.base_fd);
    task_copy_hand_over(store, directory, &copies);
    return ok;
}

bool tree_unpack(struct store *store, Wire__File *const *files, size_t count, const char *directory,
                 enum tree_target target, struct error *error)
{
    return unpack(store, files, count, directory, (struct tree_task){0}, target, error);
}

bool tree_unpack_for_task(struct store *store, Wire__File *const *files, size_t count,
                          const char *directory, struct tree_task task, struct error *error)
{
    return unpack(store, files, count, directory, task, TREE_PRIVATE, error);
}
