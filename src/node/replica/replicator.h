/* Where a coordinator's commits go. A lone coordinator writes them to its own files. Once the pool
 * has several, they go through the log that those share. That may begin while it runs, so each
 * commit is made between replicator_enter() and replicator_leave(). */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "wire/replica.pb-c.h"

#include <pthread.h>
#include <stdbool.h>

struct replicator {
    pthread_rwlock_t lock; /* whoever sets commit holds it for writing */
    /* NULL for a lone coordinator. It returns once a majority has the commit and this ledger has
     * applied it, and else never. loaded is as for apply_writes(). */
    void (*commit)(void *context, Wire__Commit *commit, struct deque *loaded);
    void *context;
};

/* Both take NULL. The first says whether the commit must go through the log. */
bool replicator_enter(struct replicator *replicator);
void replicator_leave(struct replicator *replicator);

void replicator_commit_writes(struct replicator *replicator, const struct buffer *frames,
                              struct deque *loaded);
void replicator_commit_voter_records(struct replicator *replicator, const struct deque *records);
