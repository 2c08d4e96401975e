/* What a store holds, in memory. An entry lasts while it has a pin or a file. */
#pragma once

#include "store/blob.h"

#include <pthread.h>
#include <sys/queue.h>
#include <sys/types.h>

/* A blob has at most one file in each of these directories. */
enum area {
    AREA_WHOLE,
    AREA_PARTIAL,
    AREA_SHARED, /* what tasks link to: a copy, or in a cache the blob itself, on loan */
    AREA_SHARED_PROGRAM,
    AREA_COUNT,
};

enum { CATALOG_LANES = 61 };

struct store {
    char *directory;
    enum store_kind kind;
    uint64_t max_bytes;
    int format_fd;
    time_t opened_s;
    /* Work on one file takes one lane, so that threads wait for it instead of repeating it. */
    pthread_mutex_t lanes[CATALOG_LANES];

    pthread_mutex_t lock; /* guards the rest */
    struct map entries;
    TAILQ_HEAD(, entry) unpinned; /* least recently used first */
    uint64_t bytes;
    uint64_t release_count;
    struct map memos; /* by inode, what store_add() has read */
};

/* A shared file is dated before the store opened, so any write to it shows. */
static inline struct timespec catalog_shared_date(const struct store *store)
{
    return (struct timespec){.tv_sec = store->opened_s - 2};
}

NEVER_NULL char *catalog_area(const struct store *store, enum area area);
NEVER_NULL char *catalog_path(const struct store *store, enum area area, const struct blob *blob);

/* These take a pinned blob. */
bool catalog_holds(struct store *store, enum area area, const struct blob *blob);
void catalog_note(struct store *store, enum area area, const struct blob *blob, uint64_t size);
void catalog_forget(struct store *store, enum area area, const struct blob *blob);
void catalog_note_fetched(struct store *store, const struct blob *blob);
/* From now on tasks can write to the blob's own file, and it counts as absent once one has.
 * False unless a cache fetched it, and so can again; and if it is on loan already. */
bool catalog_lend(struct store *store, const struct blob *blob, mode_t mode);
void catalog_refer(struct store *store, const struct blob *blob, const char *path);
/* Blocks. Moves the file at path, whose hash has been checked, into place. */
bool catalog_commit(struct store *store, const struct blob *blob, const char *path,
                    struct error *error);

/* Blocks. Evicts from a cache until extra_bytes more would fit, or all that is left is pinned. */
void catalog_make_room(struct store *store, uint64_t extra_bytes);
void catalog_free(struct store *store);
