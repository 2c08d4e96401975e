#include "node/replica/replica_applier.h"

#include "ledger/browse/browse.h"
#include "node/replica/ledger_copy.h"
#include "replica/commit.h"
#include "wire/proto.h"

#include <stdlib.h>

struct sweep {
    struct replica_applier *applier;
    const struct named_files *named; /* NULL to go by its own ledger */
};

static bool is_wanted(void *context, const uint8_t hash[STORE_HASH_BYTES])
{
    const struct sweep *sweep = context;
    return sweep->applier->spares_files ||
           (sweep->named ? named_files_has(sweep->named, hash)
                         : browse_needs_blob(&sweep->applier->ledger->sql, hash, STORE_HASH_BYTES));
}

static bool perform(struct replica_applier *applier, struct replica_job *job)
{
    struct ledger *ledger = applier->ledger;
    bool done = true;
    if (job->commit)
        done = commit_apply(ledger, job->commit, &job->loaded, &job->error);
    else if (job->copy)
        done = ledger_copy_install(ledger, job->copy, &job->error);
    else if (!job->named.index)
        store_sweep(applier->store, is_wanted, &(struct sweep){applier, NULL});
    else if (job->named.index >= commit_last_applied(&ledger->sql))
        store_sweep(applier->store, is_wanted, &(struct sweep){applier, &job->named});
    /* Then the write-ahead log is written over, and need not grow. */
    if (applier->room->is_short)
        sqlite3_wal_checkpoint(ledger->sql.handle, NULL);
    job->applied = commit_last_applied(&ledger->sql);
    return done && sql_check(&ledger->sql, &job->error);
}

static void *work(void *context)
{
    struct replica_applier *applier = context;
    struct thread *thread = &applier->thread;
    replica_room_cover(applier->room);
    pthread_mutex_lock(&thread->lock);
    for (bool sound = true; sound && !applier->stopping;) {
        struct replica_job *job = deque_pop_front(&applier->waiting);
        if (!job) {
            pthread_cond_wait(&thread->wake, &thread->lock);
            continue;
        }
        pthread_mutex_unlock(&thread->lock);
        sound = perform(applier, job);
        pthread_mutex_lock(&thread->lock);
        deque_push_back(&applier->finished, job);
        thread_tell_loop(thread);
    }
    pthread_mutex_unlock(&thread->lock);
    return NULL;
}

static void job_free(void *pointer)
{
    struct replica_job *job = pointer;
    proto_free(job->commit);
    free(job->copy);
    buffer_free(&job->named.bits);
    deque_free(&job->loaded, proto_free);
    free(job);
}

static void on_news(uv_async_t *news)
{
    struct replica_applier *applier = news->data;
    pthread_mutex_lock(&applier->thread.lock);
    struct deque finished = applier->finished;
    applier->finished = (struct deque){0};
    pthread_mutex_unlock(&applier->thread.lock);
    for (size_t i = 0; i < finished.count; i++)
        applier->done(applier->context, deque_at(&finished, i));
    deque_free(&finished, job_free);
}

bool replica_applier_start(struct replica_applier *applier, uv_loop_t *loop, struct error *error)
{
    return thread_start(&applier->thread, loop, work, on_news, applier, error);
}

void replica_applier_add(struct replica_applier *applier, struct replica_job job)
{
    struct replica_job *copy = alloc_zeroed(1, sizeof *copy);
    *copy = job;
    pthread_mutex_lock(&applier->thread.lock);
    deque_push_back(&applier->waiting, copy);
    pthread_cond_signal(&applier->thread.wake);
    pthread_mutex_unlock(&applier->thread.lock);
}

void replica_applier_stop(struct replica_applier *applier)
{
    if (!applier->thread.started)
        return;
    applier->spares_files = true;
    pthread_mutex_lock(&applier->thread.lock);
    applier->stopping = true;
    pthread_cond_signal(&applier->thread.wake);
    pthread_mutex_unlock(&applier->thread.lock);
    thread_join(&applier->thread, THREAD_WAIT_FOR_EVER);
    deque_free(&applier->waiting, job_free);
    deque_free(&applier->finished, job_free);
}
