#include "node/coordinator/ledger_writer.h"

#include "host/clock.h"
#include "host/condition.h"
#include "ledger/apply.h"
#include "node/coordinator/reserve.h"
#include "wire/proto.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* With the commit itself, this stays well within the 100 ms of work that a crash may redo. */
enum { GATHER_MS = 40 };
enum { ROOM_CHECK_MS = 1000 };

struct ledger_writer {
    struct thread thread;
    struct ledger *ledger;
    struct ledger_writer_hooks hooks;
    const char *reserve;
    struct replicator *replicator;
    struct ledger_writer_outputs outputs;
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

struct ledger_writer *ledger_writer_new(struct ledger *ledger, const char *reserve,
                                        struct replicator *replicator,
                                        struct ledger_writer_outputs outputs,
                                        const struct ledger_writer_hooks *hooks)
{
    struct ledger_writer *ledger_writer = alloc_zeroed(1, sizeof *ledger_writer);
    ledger_writer->ledger = ledger;
    ledger_writer->reserve = reserve;
    ledger_writer->replicator = replicator;
    ledger_writer->outputs = outputs;
    ledger_writer->hooks = *hooks;
    return ledger_writer;
}

/* error is NULL if there is room. Under the lock. */
static void note_disk(struct ledger_writer *ledger_writer, const struct error *error)
{
    if (error && !ledger_writer->full)
        ledger_writer->disk_error = *error;
    ledger_writer->full = error;
    thread_tell_loop(&ledger_writer->thread);
}

static void wait_until(struct ledger_writer *ledger_writer, uint64_t at_ms)
{
    const struct timespec due = clock_deadline(at_ms);
    condition_wait_until(&ledger_writer->thread.wake, &ledger_writer->thread.lock, &due);
}

/* After a commit that failed. False if it is no use trying again. */
static bool find_room(struct ledger_writer *ledger_writer, const struct error *error)
{
    struct sql *sql = &ledger_writer->ledger->sql;
    if (!ledger_writer->reserve || !sql->out_of_room)
        return false;
    sql_recover(sql);
    const bool released = reserve_release(ledger_writer->reserve);
    /* Then the log is written over, and need not grow. */
    sqlite3_wal_checkpoint(sql->handle, NULL);
    pthread_mutex_lock(&ledger_writer->thread.lock);
    note_disk(ledger_writer, error);
    if (!released && !ledger_writer->finishing)
        wait_until(ledger_writer, clock_steady_ms() + ROOM_CHECK_MS);
    const bool hopeful = released || !ledger_writer->finishing;
    pthread_mutex_unlock(&ledger_writer->thread.lock);
    return hopeful;
}

static void check_room(struct ledger_writer *ledger_writer)
{
    pthread_mutex_unlock(&ledger_writer->thread.lock);
    struct error error;
    const bool filled = reserve_fill(ledger_writer->reserve, &error);
    pthread_mutex_lock(&ledger_writer->thread.lock);
    note_disk(ledger_writer, filled ? NULL : &error);
}

/* EINVAL is from a file that has nothing to sync, as in /proc. */
static bool sync_outputs(struct ledger_writer *ledger_writer)
{
    for (size_t i = 0; i < ledger_writer->outputs.count; i++)
        if (fdatasync(ledger_writer->outputs.fds[i]) != 0 && errno != EINVAL)
            return fail_errno(&ledger_writer->error, "cannot write %s to the disk",
                              ledger_writer->outputs.fds[i] == STDOUT_FILENO ? "standard output"
                                                                             : "the job log");
    return true;
}

static void commit_pending(struct ledger_writer *ledger_writer)
{
    struct buffer frames = ledger_writer->pending;
    ledger_writer->pending = (struct buffer){0};
    const uint64_t writes = ledger_writer->writes;
    pthread_mutex_unlock(&ledger_writer->thread.lock);
    struct deque loaded = {0};
    const bool synced = sync_outputs(ledger_writer);
    const bool replicated = replicator_enter(ledger_writer->replicator);
    if (replicated)
        replicator_commit_writes(ledger_writer->replicator, &frames, &loaded);
    bool committed = replicated;
    while (synced && !replicated &&
           !(committed =
                 apply_writes(ledger_writer->ledger, &frames, &loaded, &ledger_writer->error)) &&
           find_room(ledger_writer, &ledger_writer->error))
        deque_free(&loaded, proto_free);
    replicator_leave(ledger_writer->replicator);
    buffer_free(&frames);
    pthread_mutex_lock(&ledger_writer->thread.lock);
    ledger_writer->failed = !committed;
    ledger_writer->committed = writes;
    while (loaded.count)
        deque_push_back(&ledger_writer->loaded, deque_pop_front(&loaded));
    deque_free(&loaded, NULL);
    thread_tell_loop(&ledger_writer->thread);
}

static void *work(void *context)
{
    struct ledger_writer *ledger_writer = context;
    struct thread *thread = &ledger_writer->thread;
    /* One of several coordinators has node/replica/replica_room.h instead. */
    const bool replicated = replicator_enter(ledger_writer->replicator);
    replicator_leave(ledger_writer->replicator);
    pthread_mutex_lock(&thread->lock);
    if (ledger_writer->reserve && !replicated)
        check_room(ledger_writer);
    for (uint64_t check_ms = 0;
         !ledger_writer->failed && (ledger_writer->pending.size || !ledger_writer->finishing);) {
        const bool idle = !ledger_writer->pending.size || ledger_writer->tied;
        if (ledger_writer->full && clock_steady_ms() >= check_ms) {
            check_room(ledger_writer);
            check_ms = clock_steady_ms() + ROOM_CHECK_MS;
        } else if (idle && ledger_writer->full) {
            wait_until(ledger_writer, check_ms);
        } else if (idle) {
            pthread_cond_wait(&thread->wake, &thread->lock);
        } else if (!ledger_writer->finishing && clock_steady_ms() < ledger_writer->due_ms) {
            wait_until(ledger_writer, ledger_writer->due_ms);
        } else {
            commit_pending(ledger_writer);
        }
    }
    pthread_mutex_unlock(&thread->lock);
    return NULL;
}

static void on_news(uv_async_t *news)
{
    struct ledger_writer *ledger_writer = news->data;
    const struct ledger_writer_hooks *hooks = &ledger_writer->hooks;
    pthread_mutex_lock(&ledger_writer->thread.lock);
    struct deque loaded = ledger_writer->loaded;
    ledger_writer->loaded = (struct deque){0};
    const uint64_t committed = ledger_writer->committed;
    const bool failed = ledger_writer->failed, full = ledger_writer->full;
    const struct error disk_error = ledger_writer->disk_error;
    pthread_mutex_unlock(&ledger_writer->thread.lock);

    if (full != ledger_writer->told_full)
        hooks->disk(hooks->context, full ? disk_error.text : NULL);
    ledger_writer->told_full = full;
    for (size_t i = 0; !failed && i < loaded.count; i++)
        hooks->loaded(hooks->context, deque_at(&loaded, i));
    deque_free(&loaded, proto_free);
    if (failed)
        hooks->failed(hooks->context, ledger_writer->error.text);
    else
        hooks->committed(hooks->context, committed);
}

bool ledger_writer_start(struct ledger_writer *ledger_writer, uv_loop_t *loop, struct error *error)
{
    return thread_start(&ledger_writer->thread, loop, work, on_news, ledger_writer, error);
}

void ledger_writer_hurry(struct ledger_writer *ledger_writer)
{
    pthread_mutex_lock(&ledger_writer->thread.lock);
    ledger_writer->due_ms = 0;
    pthread_cond_signal(&ledger_writer->thread.wake);
    pthread_mutex_unlock(&ledger_writer->thread.lock);
}

void ledger_writer_write(struct ledger_writer *ledger_writer, const Wire__Write *write, bool urgent,
                         bool tied)
{
    pthread_mutex_lock(&ledger_writer->thread.lock);
    if (urgent || ledger_writer->pending.size == 0) {
        ledger_writer->due_ms = urgent ? 0 : clock_steady_ms() + GATHER_MS;
        pthread_cond_signal(&ledger_writer->thread.wake);
    }
    if (ledger_writer->tied && !tied)
        pthread_cond_signal(&ledger_writer->thread.wake);
    ledger_writer->tied = tied;
    if (!ledger_writer->failed)
        proto_pack_frame(write, &ledger_writer->pending);
    ledger_writer->writes++;
    pthread_mutex_unlock(&ledger_writer->thread.lock);
}

bool ledger_writer_finish(struct ledger_writer *ledger_writer, struct error *error)
{
    if (ledger_writer->thread.started) {
        pthread_mutex_lock(&ledger_writer->thread.lock);
        ledger_writer->finishing = true;
        pthread_cond_signal(&ledger_writer->thread.wake);
        pthread_mutex_unlock(&ledger_writer->thread.lock);
        thread_join(&ledger_writer->thread, THREAD_WAIT_FOR_EVER);
    }
    return !ledger_writer->failed || fail(error, "%s", ledger_writer->error.text);
}

void ledger_writer_free(struct ledger_writer *ledger_writer)
{
    if (!ledger_writer)
        return;
    buffer_free(&ledger_writer->pending);
    deque_free(&ledger_writer->loaded, proto_free);
    free(ledger_writer);
}
