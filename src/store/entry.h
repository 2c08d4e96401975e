/* One blob's record in the catalog, shared by catalog.c, which keeps the records and evicts them,
 * and by trust.c, which knows whether their files are still right. */
#pragma once

#include "store/catalog.h"
#include "store/seal.h"

enum trust {
    TRUST_INHERITED, /* from an earlier process, and not hashed since */
    TRUST_SEALED,
    TRUST_DOUBTED, /* its seal was broken */
    TRUST_DAMAGED, /* it had the wrong hash, under the seal that it has */
};

struct entry {
    struct blob_key key; /* its size counts once the blob is present */
    bool holds[AREA_COUNT];
    uint64_t bytes[AREA_COUNT];
    char *reference;
    size_t pin_count;
    uint64_t released_at; /* the store's release_count when the last pin went */
    TAILQ_ENTRY(entry) link;

    /* Of the whole file. */
    enum trust trust;
    struct seal seal;
    uint64_t edition; /* changes whenever the bytes may have */
    char *lent_path;  /* where it is while a task has it */
    bool fetched;
    bool withheld;
};

/* Both take the store's lock. The first may give NULL. */
struct entry *entry_lock(struct store *store, const struct blob *blob);
struct entry *entry_lock_pinned(struct store *store, const struct blob *blob);
void entry_unlock(struct store *store);
void entry_account(struct store *store, struct entry *entry, enum area area, bool holds,
                   uint64_t size);
