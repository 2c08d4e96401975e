/* Walks files and directories into a tree, and adds their contents to the store. */
#include "base/deque.h"
#include "host/kernel/descriptor.h"
#include "store/catalog.h"
#include "store/export.h"
#include "store/import.h"
#include "store/name.h"
#include "store/tree.h"
#include "wire/proto.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct folder {
    char *typed; /* relative to the base, or absolute */
    char *staged;
    const struct folder *parent;
    dev_t device;
    ino_t inode;
    bool listed_as_file;
    char *real_path; /* of such a file, if it is to be referred to */
};

struct packing {
    struct store *store;
    const char *base;
    int base_fd;
    enum tree_source source;
    bool takes_files;
    struct tree *tree;
    struct deque folders; /* all that were found, to be listed in turn */
    struct error *error;
};

static char *join(const char *directory, const char *name)
{
    return name[0] == '/' || strcmp(directory, ".") == 0 ? alloc_string(name)
                                                         : name_join(directory, name);
}

/* With no cause it takes errno's. */
static bool refuse(const struct packing *packing, const char *typed, const char *cause)
{
    const bool returned = packing->source == TREE_RETURNED;
    if (!cause && returned && errno == ELOOP)
        cause = "it is a symbolic link, or lies behind one";
    return name_fail(packing->error, returned ? "return" : "transfer", typed, cause);
}

/* blob is NULL for a directory. */
static void append(struct tree *tree, const char *name, mode_t mode, const struct blob *blob)
{
    Wire__File file = WIRE__FILE__INIT;
    Wire__Blob wire;
    file.kind = blob ? WIRE__FILE__KIND__REGULAR : WIRE__FILE__KIND__DIRECTORY;
    file.name = proto_borrow(name);
    file.mode = mode & 0777;
    if (blob) {
        wire = blob_to_wire(blob);
        file.blob = &wire;
    }
    if (tree->count == tree->capacity) {
        tree->capacity = 2 * tree->capacity + 4;
        tree->files = alloc_resize(tree->files, tree->capacity, sizeof(Wire__File *));
    }
    tree->files[tree->count++] = proto_copy(&file);
}

/* Nothing else may be able to write to a file that becomes the store's own. */
static bool may_take(const struct packing *packing, const struct import_source *source)
{
    return packing->takes_files && export_is_large((uint64_t)source->status.st_size) &&
           source->status.st_nlink == 1 && !store_file_has_writer(source->fd) &&
           fchmod(source->fd, 0600) == 0;
}

static bool add_file(struct packing *packing, int parent_fd, const char *leaf,
                     const struct folder *place)
{
    struct blob blob;
    mode_t mode;
    if (place->real_path &&
        import_known_reference(packing->store, parent_fd, leaf, place->real_path, &blob, &mode)) {
        append(packing->tree, place->staged, mode, &blob);
        return true;
    }
    const int follow = packing->source == TREE_RETURNED ? O_NOFOLLOW : 0;
    const int fd = openat(parent_fd, leaf, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | follow);
    if (fd < 0)
        return refuse(packing, place->typed, NULL);
    static const enum store_method methods[] = {[TREE_INPUT] = STORE_COPY,
                                                [TREE_INPUT_REFERENCE] = STORE_REFERENCE,
                                                [TREE_RETURNED] = STORE_COPY_ONCE};
    char *path = join(packing->base, place->typed);
    struct import_source source = {.fd = fd, .path = path, .real_path = place->real_path};
    const bool ok = (fstat(fd, &source.status) == 0 || refuse(packing, place->typed, NULL)) &&
                    import_file(packing->store, &source,
                                may_take(packing, &source) ? STORE_MOVE : methods[packing->source],
                                &blob, packing->error);
    if (ok)
        append(packing->tree, place->staged, source.status.st_mode, &blob);
    free(path);
    close(fd);
    return ok;
}

static bool add_folder(struct packing *packing, const struct folder *place,
                       const struct stat *status)
{
    for (const struct folder *above = place->parent; above; above = above->parent)
        if (above->device == status->st_dev && above->inode == status->st_ino)
            return refuse(packing, place->typed, "it leads back to a directory that holds it");
    struct folder *folder = alloc_zeroed(1, sizeof *folder);
    *folder = (struct folder){.typed = alloc_string(place->typed),
                              .staged = alloc_string(place->staged),
                              .parent = place->parent,
                              .device = status->st_dev,
                              .inode = status->st_ino};
    deque_push_back(&packing->folders, folder);
    if (strcmp(place->staged, ".") != 0)
        append(packing->tree, place->staged, status->st_mode, NULL);
    return true;
}

/* place has the names of what leaf means in parent_fd. */
static bool add(struct packing *packing, int parent_fd, const char *leaf,
                const struct folder *place)
{
    if (!name_check(place->staged, packing->error))
        return false;
    if (packing->tree->count >= TREE_MAX_ENTRIES) {
        error_format(packing->error, "a task has at most %d files", TREE_MAX_ENTRIES);
        return refuse(packing, place->typed, packing->error->text);
    }
    if (place->listed_as_file)
        return add_file(packing, parent_fd, leaf, place);
    struct stat status;
    const int follow = packing->source == TREE_RETURNED ? AT_SYMLINK_NOFOLLOW : 0;
    if (fstatat(parent_fd, leaf, &status, follow) != 0)
        return refuse(packing, place->typed, NULL);
    if (S_ISDIR(status.st_mode))
        return add_folder(packing, place, &status);
    if (S_ISREG(status.st_mode))
        return add_file(packing, parent_fd, leaf, place);
    return refuse(packing, place->typed,
                  S_ISLNK(status.st_mode) ? "it is a symbolic link"
                                          : "it is neither a file nor a directory");
}

static int open_folder(const struct packing *packing, const char *typed)
{
    return packing->source == TREE_RETURNED
               ? name_open_directory(packing->base_fd, typed, NAME_FIND, 0)
               : openat(packing->base_fd, typed, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int is_child(const struct dirent *item)
{
    return strcmp(item->d_name, ".") != 0 && strcmp(item->d_name, "..") != 0;
}

static bool list_folder(struct packing *packing, const struct folder *folder)
{
    const int fd = open_folder(packing, folder->typed);
    if (fd < 0)
        return refuse(packing, folder->typed, NULL);
    struct dirent **items = NULL;
    const int count = scandirat(fd, ".", &items, is_child, alphasort);
    bool ok = count >= 0 || refuse(packing, folder->typed, NULL);
    char *path = join(packing->base, folder->typed);
    char *real_path = packing->source == TREE_INPUT_REFERENCE ? realpath(path, NULL) : NULL;
    for (int i = 0; i < count; i++) {
        const char *leaf = items[i]->d_name;
        const bool is_file = items[i]->d_type == DT_REG;
        const struct folder place = {.typed = join(folder->typed, leaf),
                                     .staged = join(folder->staged, leaf),
                                     .parent = folder,
                                     .listed_as_file = is_file,
                                     .real_path =
                                         is_file && real_path ? join(real_path, leaf) : NULL};
        ok = ok && add(packing, fd, leaf, &place);
        free(place.real_path);
        free(place.staged);
        free(place.typed);
        free(items[i]);
    }
    free(real_path);
    free(path);
    free(items);
    close(fd);
    return ok;
}

static bool add_returned(struct packing *packing, const struct folder *place)
{
    if (!name_check(place->typed, packing->error))
        return false;
    const char *slash = strrchr(place->typed, '/');
    const char *leaf = slash ? slash + 1 : place->typed;
    char *parent = alloc_bytes(place->typed, (size_t)(leaf - place->typed));
    const int fd = open_folder(packing, parent);
    free(parent);
    if (fd < 0)
        return refuse(packing, place->typed, NULL);
    const bool ok = add(packing, fd, *leaf ? leaf : ".", place);
    close(fd);
    return ok;
}

static void free_folder(void *item)
{
    struct folder *folder = item;
    free(folder->typed);
    free(folder->staged);
    free(folder);
}

static void shorten(struct store *store, struct tree *tree, size_t count)
{
    while (tree->count > count) {
        Wire__File *file = tree->files[--tree->count];
        struct blob blob;
        if (blob_from_wire(&blob, file->blob))
            store_unpin(store, &blob);
        proto_free(file);
    }
}

static bool sync_from(const struct packing *packing, size_t first)
{
    const struct tree *tree = packing->tree;
    struct blob *blobs = alloc_zeroed(tree->count - first + 1, sizeof *blobs);
    size_t count = 0;
    for (size_t i = first; i < tree->count; i++)
        count += blob_from_wire(&blobs[count], tree->files[i]->blob);
    const bool synced = catalog_sync(packing->store, blobs, count, packing->error);
    free(blobs);
    return synced;
}

bool tree_pack(struct store *store, const char *base, const char *name, enum tree_source source,
               struct tree *tree, struct error *error)
{
    if (!name[0])
        return name_check(name, error);
    const bool takes_files = source == TREE_TAKEN;
    source = takes_files ? TREE_RETURNED : source;
    struct packing packing = {.store = store,
                              .base = base,
                              .source = source,
                              .takes_files = takes_files,
                              .tree = tree,
                              .error = error};
    packing.base_fd = descriptor_of_place(AT_FDCWD, base, O_DIRECTORY);
    if (packing.base_fd < 0)
        return fail_errno(error, "cannot open %s", base);
    const size_t count_before = tree->count;
    const struct folder place = {.typed = proto_borrow(name), .staged = tree_staged_name(name)};
    bool ok = source == TREE_RETURNED ? add_returned(&packing, &place)
                                      : add(&packing, packing.base_fd, name, &place);
    for (size_t i = 0; ok && i < packing.folders.count; i++)
        ok = list_folder(&packing, deque_at(&packing.folders, i));
    ok = ok && sync_from(&packing, count_before);
    if (!ok)
        shorten(store, tree, count_before);
    deque_free(&packing.folders, free_folder);
    free(place.staged);
    close(packing.base_fd);
    return ok;
}

void tree_release(struct store *store, struct tree *tree)
{
    if (!tree)
        return;
    shorten(store, tree, 0);
    tree_free(tree);
}

void tree_free(struct tree *tree)
{
    for (size_t i = 0; i < tree->count; i++)
        proto_free(tree->files[i]);
    free(tree->files);
    *tree = (struct tree){0};
}
