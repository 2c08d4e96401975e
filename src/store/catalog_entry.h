/* One blob's record in the catalog. Only three files use it, under the store's lock: catalog.c,
 * which keeps the records and evicts them, trust.c, which knows whether their files are still
 * right, and sync.c, which knows whether they are on the disk. */
#pragma once

#include "store/catalog.h"
#include "store/file_stamp.h"

enum trust {
    TRUST_INHERITED, /* from an earlier process, and not hashed since */
    TRUST_STAMPED,
    TRUST_DOUBTED, /* its stamp has changed */
    TRUST_DAMAGED, /* it had the wrong hash, under the stamp that it has */
};

struct catalog_entry {
    struct blob_key key; /* its size counts once the blob is present */
    bool holds[AREA_COUNT];
    uint64_t bytes[AREA_COUNT];
    char *reference;
    size_t pin_count;
    uint64_t released_at; /* the store's release_count when the last pin went */
    TAILQ_ENTRY(catalog_entry) link;

    /* Of the whole file. */
    enum trust trust;
    struct file_stamp stamp;
    uint64_t edition; /* changes whenever the bytes may have */
    char *task_path;  /* where it is while a task has it */
    bool synced;      /* by this process */
    bool fetched;
    bool withheld;
    bool path_given; /* by store_keep(), so the file must stay where it is */
};

/* Both take the store's lock. The first may give NULL. */
struct catalog_entry *catalog_entry_lock(struct store *store, const struct blob *blob);
struct catalog_entry *catalog_entry_lock_pinned(struct store *store, const struct blob *blob);
void catalog_entry_unlock(struct store *store);
void catalog_entry_account(struct store *store, struct catalog_entry *entry, enum area area,
                           bool holds, uint64_t size);
