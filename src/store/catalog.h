/* The store's record in memory of which blobs it holds, for the files of this folder. An entry
 * lasts while its blob has a pin or a file.
 *
 * A whole blob is trusted only while its file has the stamp (file_stamp.h) that it had when it
 * was last hashed. One that an earlier process left, or whose stamp has changed, is hashed again
 * before it is used. */
#pragma once

#include "base/deque.h"
#include "store/blob.h"

#include <pthread.h>
#include <sys/queue.h>
#include <sys/types.h>

/* A blob has at most one file in each of these directories. */
enum area { AREA_WHOLE, AREA_PARTIAL, AREA_COUNT };

enum { CATALOG_STRIPES = 61 };

struct store {
    char *directory;
    enum store_kind kind;
    uint64_t max_bytes;
    int format_fd;
    int lock_fd;
    bool exact_stamps;
    /* Work on one file takes one of these locks, so that threads wait for it instead of repeating
     * it. */
    pthread_mutex_t import_stripes[CATALOG_STRIPES];
    pthread_mutex_t check_stripes[CATALOG_STRIPES]; /* the same for hashing a blob again */
    pthread_mutex_t sync_lock;                      /* the same for syncing a long list */

    pthread_mutex_t lock; /* guards the rest */
    struct map entries;
    TAILQ_HEAD(, catalog_entry) unpinned; /* least recently used first */
    uint64_t bytes;
    uint64_t release_count;
    uint64_t edition_count;
    bool sweeps_held;
    struct map memos; /* by inode, what store_add() has read */

    pthread_mutex_t task_copy_lock; /* taken before the other lock */
    struct deque task_copies;       /* see task_copy.h */
    struct map spares;              /* by hash: see spare.h */
};

NEVER_NULL char *catalog_area(const struct store *store, enum area area);
NEVER_NULL char *catalog_path(const struct store *store, enum area area, const struct blob *blob);

/* Whether the blob is present, as far as is known without reading it, or even without comparing
 * its stamp. It is quick. */
bool catalog_is_trusted(struct store *store, const struct blob *blob, bool compares_stamp);
/* Completes a hash of which only the first half is right, if a blob with a file or a pin has that.
 */
void catalog_complete_hash(struct store *store, struct blob *blob);
bool catalog_is_pinned(struct store *store, const struct blob *blob);

/* An open blob. Its bytes were right only if catalog_end_reading() says so afterwards. */
struct catalog_reading {
    int fd;
    bool is_reference; /* to a user's file, of which nothing is known */
    uint64_t edition;
};

/* Blocks. Only the blob's hash counts. A reader whose bytes are hashed by their receiver is spared
 * the wait for a file that an earlier process left. False with errno set. */
bool catalog_start_reading(struct store *store, const struct blob *blob, bool receiver_checks,
                           struct catalog_reading *reading);
bool catalog_end_reading(struct store *store, const struct blob *blob,
                         struct catalog_reading *reading);
/* Has the blob hashed again before its next use. Only its hash counts. */
void catalog_doubt(struct store *store, const struct blob *blob);

/* These take a pinned blob. */
bool catalog_holds(struct store *store, enum area area, const struct blob *blob);
/* A whole file that is noted so has not been hashed. */
void catalog_note(struct store *store, enum area area, const struct blob *blob, uint64_t size);
void catalog_forget(struct store *store, enum area area, const struct blob *blob);
/* Another node has it too, so a cache can get it again. */
void catalog_note_fetched(struct store *store, const struct blob *blob);
void catalog_refer(struct store *store, const struct blob *blob, const char *path);
/* Blocks. Moves the file at path, whose hash has been checked, into place. */
bool catalog_commit(struct store *store, const struct blob *blob, const char *path,
                    struct error *error);
/* Blocks. The same for bytes in memory, at half the cost. False if the blob has a file already, or
 * if it cannot be written. */
bool catalog_create(struct store *store, const struct blob *blob, const void *bytes);
/* Blocks. Ends the adding or fetching of blobs to a durable store. One that cannot be synced
 * becomes absent. */
bool catalog_sync(struct store *store, const struct blob *blobs, size_t count, struct error *error);
/* Whether that has nothing to do. It is quick. */
bool catalog_is_synced(struct store *store, const struct blob *blobs, size_t count);

/* Moves the blob's own file to path, where it goes on serving readers until a task changes it.
 * False unless the blob can be fetched again, and no task has changed it before. */
bool catalog_check_out(struct store *store, const struct blob *blob, const char *path, mode_t mode);
/* Ends that, and moves the file back if it is there to be had. False if path is not that file. */
bool catalog_check_in(struct store *store, const struct blob *blob, const char *path, bool usable);
/* The blob's own file is never checked out again. If a task has it now, the blob becomes absent. */
void catalog_withhold(struct store *store, const struct blob *blob);

/* Blocks. Evicts from a cache until extra_bytes more would fit both it and its disk, or all that is
 * left is pinned. */
void catalog_make_room(struct store *store, uint64_t extra_bytes);
/* Blocks. Evicts every blob of a cache that is not pinned. True if there was one. */
bool catalog_evict_all(struct store *store);
void catalog_free(struct store *store);
