#include "node/replica/replicator.h"

#include "replica/commit.h"

#include <stdlib.h>

bool replicator_enter(struct replicator *replicator)
{
    if (!replicator)
        return false;
    pthread_rwlock_rdlock(&replicator->lock);
    return replicator->commit;
}

void replicator_leave(struct replicator *replicator)
{
    if (replicator)
        pthread_rwlock_unlock(&replicator->lock);
}

void replicator_commit_writes(struct replicator *replicator, const struct buffer *frames,
                              struct deque *loaded)
{
    struct arena arena = {0};
    Wire__Commit commit = WIRE__COMMIT__INIT;
    commit_set_writes(&commit, frames, &arena);
    replicator->commit(replicator->context, &commit, loaded);
    arena_free(&arena);
}

void replicator_commit_voter_records(struct replicator *replicator, const struct deque *records)
{
    Wire__Commit commit = WIRE__COMMIT__INIT;
    commit.voter_records = alloc_zeroed(records->count, sizeof(Wire__VoterRecord *));
    for (; commit.n_voter_records < records->count; commit.n_voter_records++)
        commit.voter_records[commit.n_voter_records] = deque_at(records, commit.n_voter_records);
    struct deque none = {0};
    replicator->commit(replicator->context, &commit, &none);
    deque_free(&none, NULL);
    free(commit.voter_records);
}
