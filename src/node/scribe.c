#include "node/scribe.h"

#include "host/clock.h"
#include "ledger/apply.h"
#include "wire/proto.h"

#include <stdlib.h>

/* With the commit itself, this stays well within the 100 ms of work that a crash may redo. */
enum { GATHER_MS = 40 };

struct scribe {
    struct thread thread;
    struct ledger *ledger;
    struct scribe_hooks hooks;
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
};

struct scribe *scribe_new(struct ledger *ledger, const struct scribe_hooks *hooks)
{
    struct scribe *scribe = alloc_zeroed(1, sizeof *scribe);
    scribe->ledger = ledger;
    scribe->hooks = *hooks;
    return scribe;
}

static void commit_pending(struct scribe *scribe)
{
    struct buffer frames = scribe->pending;
    scribe->pending = (struct buffer){0};
    const uint64_t writes = scribe->writes;
    pthread_mutex_unlock(&scribe->thread.lock);
    struct deque loaded = {0};
    const bool committed = apply_writes(scribe->ledger, &frames, &loaded, &scribe->error);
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
    while (!scribe->failed && (scribe->pending.size || !scribe->finishing)) {
        const struct timespec due = clock_deadline(scribe->due_ms);
        if (!scribe->pending.size || scribe->tied)
            pthread_cond_wait(&thread->wake, &thread->lock);
        else if (!scribe->finishing && clock_steady_ms() < scribe->due_ms)
            pthread_cond_clockwait(&thread->wake, &thread->lock, CLOCK_MONOTONIC, &due);
        else
            commit_pending(scribe);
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
    const bool failed = scribe->failed;
    pthread_mutex_unlock(&scribe->thread.lock);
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
