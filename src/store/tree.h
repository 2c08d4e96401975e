/* Packs files and directories into lists of entries whose contents are in a store, and unpacks
 * such lists. Clients and workers stage a task's inputs and outputs this way. Both directions
 * block, so they belong on a thread of libuv's pool. */
#pragma once

#include "store/store.h"

enum { TREE_MAX_ENTRIES = 1000000, TREE_MAX_DEPTH = 128, TREE_MAX_NAME_BYTES = 4095 };

/* A zeroed tree is empty and ready. It holds one pin for each of its regular files. */
struct tree {
    Wire__File **files;
    size_t count;
    size_t capacity;
};

enum tree_source {
    TREE_INPUT,           /* follows links, and copies into the store */
    TREE_INPUT_REFERENCE, /* follows links, and copies nothing */
    TREE_RETURNED,        /* refuses links, ".." and absolute names */
    TREE_TAKEN,           /* the same, and moves large files out of a task's own directory */
};

enum tree_target {
    /* A task's own directory. Nothing is synced, and it ends in store_reclaim(). The path
     * must be a real one. */
    TREE_PRIVATE,
    /* The user's directory: independent, synced copies. */
    TREE_USER,
};

/* Where a typed name lands, relative to the directory of tree_unpack(). The caller frees it.
 *
 *     a/b, ./a//b/   a/b
 *     /a/./b/c       b/c          what follows the first "/./"
 *     /a/b           _root_/a/b
 *     ../a           _up_/a
 *     ., a/./
 * . */
NEVER_NULL char *tree_staged_name(const char *name);

/* Appends the file or the whole directory that name means in base, under its staged name.
 * On failure the tree is as it was. */
bool tree_pack(struct store *store, const char *base, const char *name, enum tree_source source,
               struct tree *tree, struct error *error);
/* Unpins the blobs and frees the entries. */
void tree_release(struct store *store, struct tree *tree);
/* Frees the entries, and leaves their pins to the caller. */
void tree_free(struct tree *tree);

/* Whether these entries cost so much to copy that their files go from task to task. */
bool tree_is_reused(Wire__File *const *files, size_t count);
/* Recreates entries, which may be hostile, in a directory that it makes if need be. Their blobs
 * must be pinned. Each file appears whole or not at all; those before a failure stay. errno is then
 * ESTALE if a blob is absent or has changed. */
bool tree_unpack(struct store *store, Wire__File *const *files, size_t count, const char *directory,
                 enum tree_target target, struct error *error);

/* What a task's own directory may be filled from. */
struct tree_task {
    /* A blob that the store lacks is taken from the file of the same name there, if that has the
     * right hash. It may be NULL. */
    const char *shared_directory;
    /* 0 unless the task is confined. Its files then go only between tasks with this number, since a
     * process that it has left could still change them. */
    uint64_t owner;
};

/* As tree_unpack() with TREE_PRIVATE. */
bool tree_unpack_for_task(struct store *store, Wire__File *const *files, size_t count,
                          const char *directory, struct tree_task task, struct error *error);
