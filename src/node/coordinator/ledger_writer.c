#include "node/coordinator/ledger_writer.h"

#include "host/clock.h"
#include "ledger/apply.h"
#include "node/coordinator/reserve.h"
#include "wire/proto.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* With the commit itself, this stays well within the 100 ms of work that a crash may redo. */
enum { GATHER_MS = 40 };
enum { ROOM_CHECK_MS = 1000 };

struct scribe {
    struct thread thread;
    struct ledger *ledger;
    struct scribe_hooks hooks;
    const char *reserve;
    struct scribe_outputs outputs;
    bool told_full; /* the loop's */
    /* Under the lock. */
    struct buffer pending;
    uint64_t due_ms;
    uint64_t writes;
    uint64_t committed;
    struct deque loaded;
    bool tied; /* the last write needs the next in its commit */
    bool finishing;
    bool failed;
    struct error error;
    bool full;
    struct error disk_error;
};

struct scribe *scribe_new(struct ledger *ledger, const char *reserve, struct scribe_outputs outputs,
                          const struct scribe_hooks *hooks)
{
    struct scribe *scribe = alloc_zeroed(1, sizeof *scribe);
    scribe->ledger = ledger;
    scribe->reserve = reserve;
    scribe->outputs = outputs;
    scribe->hooks = *hooks;
    return scribe;
}

/* error is NULL if there is room. Under the lock. */
static void note_disk(struct scribe *scribe, const struct error *error)
{
    if (error && !scribe->full)
        scribe->disk_error = *error;
    scribe->full = error;
    thread_tell_loop(&scribe->thread);
}

static void wait_until(struct scribe *scribe, uint64_t at_ms)
{
    const struct timespec due = clock_deadline(at_ms);
    pthread_cond_clockwait(&scribe->thread.wake, &scribe->thread.lock, CLOCK_MONOTONIC, &due);
}

/* After a commit that failed. False if it is no use trying again. */
static bool find_room(struct scribe *scribe, const struct error *error)
{
    struct sql *sql = &scribe->ledger->sql;
    if (!scribe->reserve || !sql->out_of_room)
        return false;
    sql_recover(sql);
    const bool released = reserve_release(scribe->reserve);
    /* Then the log is written over, and need not grow. */
    sqlite3_wal_checkpoint(sql->handle, NULL);
    pthread_mutex_lock(&scribe->thread.lock);
    note_disk(scribe, error);
    if (!released && !scribe->finishing)
        wait_until(scribe, clock_steady_ms() + ROOM_CHECK_MS);
    const bool hopeful = released || !scribe->finishing;
    pthread_mutex_unlock(&scribe->thread.lock);
    return hopeful;
}

static void check_room(struct scribe *scribe)
{
    pthread_mutex_unlock(&scribe->thread.lock);
    struct error error;
    const bool filled = reserve_fill(scribe->reserve, &error);
    pthread_mutex_lock(&scribe->thread.lock);
    note_disk(scribe, filled ? NULL : &error);
}

/* EINVAL is from a file that has nothing to sync, as in /proc. */
static bool sync_outputs(struct scribe *scribe)
{
    for (size_t i = 0; i < scribe->outputs.count; i++)
        if (fdatasync(scribe->outputs.fds[i]) != 0 && errno != EINVAL)
            return fail_errno(&scribe->error, "cannot write %s to the disk",
                              scribe->outputs.fds[i] == STDOUT_FILENO ? "standard output"
                                                                      : "the job log");
    return true;
}

static void commit_pending(struct scribe *scribe)
{
    struct buffer frames = scribe->pending;
    scribe->pending = (struct buffer){0};
    const uint64_t writes = scribe->writes;
    pthread_mutex_unlock(&scribe->thread.lock);
    struct deque loaded = {0};
    const bool synced = sync_outputs(scribe);
    bool committed = false;
    while (synced &&
           !(committed = apply_writes(scribe->ledger, &frames, &loaded, &scribe->error)) &&
           find_room(scribe, &scribe->error))
        deque_free(&loaded, proto_free);
    buffer_free(&frames);
    pthread_mutex_lock(&scribe->thread.lock);
    scribe->failed = !committed;
    scribe->committed = writes;
    while (loaded.count)
        deque_push_back(&scribe->loaded, deque_pop_front(&loaded));
    deque_free(&loaded, NULL);
    thread_tell_loop(&scribe->thread);
}

static void *work(void *context)
{
    struct scribe *scribe = context;
    struct thread *thread = &scribe->thread;
    pthread_mutex_lock(&thread->lock);
    if (scribe->reserve)
        check_room(scribe);
    for (uint64_t check_ms = 0; !scribe->failed && (scribe->pending.size || !scribe->finishing);) {
        const bool idle = !scribe->pending.size || scribe->tied;
        if (scribe->full && clock_steady_ms() >= check_ms) {
            check_room(scribe);
            check_ms = clock_steady_ms() + ROOM_CHECK_MS;
        } else if (idle && scribe->full) {
            wait_until(scribe, check_ms);
        } else if (idle) {
            pthread_cond_wait(&thread->wake, &thread->lock);
        } else if (!scribe->finishing && clock_steady_ms() < scribe->due_ms) {
            wait_until(scribe, scribe->due_ms);
        } else {
            commit_pending(scribe);
        }
    }
    pthread_mutex_unlock(&thread->lock);
    return NULL;
}

static void on_news(uv_async_t *news)
{
    struct scribe *scribe = news->data;
    const struct scribe_hooks *hooks = &scribe->hooks;
    pthread_mutex_lock(&scribe->thread.lock);
    struct deque loaded = scribe->loaded;
    scribe->loaded = (struct deque){0};
    const uint64_t committed = scribe->committed;
    const bool failed = scribe->failed, full = scribe->full;
    const struct error disk_error = scribe->disk_error;
    pthread_mutex_unlock(&scribe->thread.lock);

    if (full != scribe->told_full)
        hooks->disk(hooks->context, full ? disk_error.text : NULL);
    scribe->told_full = full;
    for (size_t i = 0; !failed && i < loaded.count; i++)
        hooks->loaded(hooks->context, deque_at(&loaded, i));
    deque_free(&loaded, proto_free);
    if (failed)
        hooks->failed(hooks->context, scribe->error.text);
    else
        hooks->committed(hooks->context, committed);
}

bool scribe_start(struct scribe *scribe, uv_loop_t *loop, struct error *error)
{
    return thread_start(&scribe->thread, loop, work, on_news, scribe, error);
}

void scribe_write(struct scribe *scribe, const Wire__Write *write, bool urgent, bool tied)
{
    pthread_mutex_lock(&scribe->thread.lock);
    if (urgent || scribe->pending.size == 0) {
        scribe->due_ms = urgent ? 0 : clock_steady_ms() + GATHER_MS;
        pthread_cond_signal(&scribe->thread.wake);
    }
    if (scribe->tied && !tied)
        pthread_cond_signal(&scribe->thread.wake);
    scribe->tied = tied;
    if (!scribe->failed)
        proto_pack_frame(write, &scribe->pending);
    scribe->writes++;
    pthread_mutex_unlock(&scribe->thread.lock);
}

bool scribe_finish(struct scribe *scribe, struct error *error)
{
    if (scribe->thread.started) {
        pthread_mutex_lock(&scribe->thread.lock);
        scribe->finishing = true;
        pthread_cond_signal(&scribe->thread.wake);
        pthread_mutex_unlock(&scribe->thread.lock);
        thread_join(&scribe->thread, THREAD_WAIT_FOR_EVER);
    }
    return !scribe->failed || fail(error, "%s", scribe->error.text);
}

void scribe_free(struct scribe *scribe)
{
    if (!scribe)
        return;
    buffer_free(&scribe->pending);
    deque_free(&scribe->loaded, proto_free);
    free(scribe);
}
