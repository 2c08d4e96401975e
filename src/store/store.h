/* The content-addressed store: blobs by the SHA-256 of their contents, in a private directory.
 * The coordinator keeps a durable one for jobs' files and outputs, and workers and clients keep
 * caches. Any thread may call it.
 *
 * The store hands out a blob only if its file has not changed since this process hashed it. A
 * file that was deleted or damaged counts as absent, so that it is fetched or added again.
 *
 * A pin keeps a blob from eviction and from sweeps. Pins count, and end with the process. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "wire/file.pb-c.h"

#include <stdint.h>

enum { STORE_HASH_BYTES = 32 };
#define STORE_MAX_BLOB_BYTES (UINT64_C(1) << 46)

struct store;

enum store_kind {
    STORE_DURABLE, /* adding or fetching a blob syncs it, and only a sweep removes it */
    STORE_CACHE,   /* as blobs arrive, the least recently used make room */
};

enum store_method {
    STORE_COPY,
    STORE_MOVE,      /* a spool file that nobody writes any more, on the store's file system */
    STORE_REFERENCE, /* the file stays where it is; a receiver notices if it changes */
    STORE_COPY_ONCE, /* a file that is about to be removed, so no memo of it is kept */
};

/* A Wire__Blob that owns its hash. */
struct blob {
    uint8_t hash[STORE_HASH_BYTES];
    uint64_t size;
};

/* False if what a peer sent is NULL or malformed. */
bool blob_from_wire(struct blob *blob, const Wire__Blob *wire);
/* The result points into blob. */
Wire__Blob blob_to_wire(const struct blob *blob);

/* Blocks. One process at a time owns a directory. Only pinned blobs take a cache past max_bytes,
 * which a durable store ignores. */
struct store *store_open(const char *directory, enum store_kind kind, uint64_t max_bytes,
                         struct error *error);
/* A cache that no later process will open, and so need not survive a power cut. */
struct store *store_open_temporary(const char *directory, uint64_t max_bytes, struct error *error);
void store_close(struct store *store);
/* A path for work in progress on the store's file system, in a directory that store_open()
 * empties. It ends in XXXXXX, for mkdtemp() or mkostemp(). The caller frees it. */
NEVER_NULL char *store_scratch_pattern(struct store *store);
/* Blocks. After a write in the store has failed with this errno, which it preserves: makes room on
 * a full disk, or restores directories that were removed. True if another try may succeed. */
bool store_mend(struct store *store, int code);
/* Blocks. Removes a directory that tree_unpack() filled for a task, once the task has ended. If
 * tree_is_reused(), its files are kept for the next task, which takes those that are unchanged. */
void store_reclaim(struct store *store, const char *directory);
/* Blocks. Removes those kept files whose blobs are no longer pinned. */
void store_drop_spares(struct store *store);
/* Whether any process has the file open for writing, where the file system can tell. */
bool store_file_has_writer(int fd);

/* Blocks. On success the blob is present and pinned. An unchanged file is read only once. */
bool store_add(struct store *store, const char *path, enum store_method method, struct blob *blob,
               struct error *error);

/* As that with STORE_REFERENCE, for a file that the caller has hashed, so it is quick. */
void store_refer(struct store *store, const struct blob *blob, const char *path);

/* Blocks. The file at path is a new copy of a pinned blob, so a cache keeps no large one itself. */
void store_defer_to(struct store *store, const struct blob *blob, const char *path);

/* Both are quick. A blob can be pinned before it is present. */
void store_pin(struct store *store, const struct blob *blob);
void store_unpin(struct store *store, const struct blob *blob);

/* These are quick for a blob that was just added or fetched. They block to hash one that an earlier
 * process left, or that has been touched since. */
bool store_has(struct store *store, const struct blob *blob);
/* A file to read while the blob is pinned, or NULL if it is absent. The caller frees it. */
char *store_path(struct store *store, const struct blob *blob);
/* As store_path(); NULL too if wire is NULL or malformed, and then store may be NULL. */
char *store_locate(struct store *store, const Wire__Blob *wire);
/* As store_locate(), for a pinned blob whose file no task may be given from now on. It blocks, and
 * is NULL too if a user's file that the blob refers to has changed. */
char *store_keep(struct store *store, const Wire__Blob *wire);

/* Blocks. Removes each blob, whole or partial, that is not wanted, unless it is pinned or becomes
 * so during the sweep. The predicate may call the store. */
typedef bool store_wanted(void *context, const uint8_t hash[STORE_HASH_BYTES]);
void store_sweep(struct store *store, store_wanted *wanted, void *context);
/* Sweeps remove nothing from a call with true until one with false. */
void store_hold_sweeps(struct store *store, bool held);
/* What its files take. */
uint64_t store_count_bytes(struct store *store);

/* A short name for a blob, whose bytes are the first eight of its hash. Two may share one. */
uint64_t store_key(const uint8_t *hash);
/* Whether a blob with that key has a file or a pin. It is quick. */
bool store_knows(struct store *store, uint64_t key);
/* Appends the keys of all such blobs. */
void store_list_keys(struct store *store, struct buffer *keys);
