/* Implements blob_transfer_fetch(): a caller's request for a list of blobs. It acts and calls
 * back only from the idle handle, so the caller never runs while a pull is half changed. */
#include "store/pull.h"

#include "base/old_libuv.h"
#include "store/catalog.h"

#include <assert.h>
#include <stdlib.h>

/* The blobs that one fetch pulls at once. A long list then takes turns with other fetches. */
enum { MAX_WAITERS = 64 };

struct fetch {
    struct blob_transfer *blob_transfer;
    TAILQ_ENTRY(fetch) link;
    TAILQ_ENTRY(fetch) wake_link;
    blob_transfer_done *done; /* NULL once called */
    void *context;
    struct blob *blobs; /* pinned */
    uint64_t *origins;  /* for each of those, or 0 */
    size_t blob_count;
    size_t started_count;
    struct pull_failure *failure;
    struct syncing *syncing; /* or NULL */
    bool assumes_unchanged;
    bool woken;
    size_t waiting_count;
    size_t waiter_count;
    struct waiter waiters[];
};

/* It has pins of its own, since the fetch may be released meanwhile. */
struct syncing {
    uv_work_t job;
    struct blob_transfer *blob_transfer;
    struct fetch *fetch; /* NULL once that is released */
    bool synced;
    struct pull_failure failure;
    size_t blob_count;
    struct blob blobs[];
};

static void wake(struct fetch *fetch);

static void note_failure(struct fetch *fetch, const struct pull_failure *failure)
{
    if (failure && !fetch->failure) {
        fetch->failure = alloc_zeroed(1, sizeof *failure);
        *fetch->failure = *failure;
    }
}

static void sync_blobs(uv_work_t *job)
{
    struct syncing *syncing = job->data;
    syncing->synced = catalog_sync(syncing->blob_transfer->store, syncing->blobs,
                                   syncing->blob_count, &syncing->failure.error);
}

static void on_synced(uv_work_t *job, int status)
{
    (void)status;
    struct syncing *syncing = job->data;
    if (syncing->fetch) {
        syncing->fetch->syncing = NULL;
        note_failure(syncing->fetch, syncing->synced ? NULL : &syncing->failure);
        wake(syncing->fetch);
    }
    for (size_t i = 0; i < syncing->blob_count; i++)
        store_unpin(syncing->blob_transfer->store, &syncing->blobs[i]);
    blob_transfer_unref(syncing->blob_transfer);
    free(syncing);
}

static void start_sync(struct fetch *fetch)
{
    struct syncing *syncing = fetch->syncing =
        alloc_zeroed(1, sizeof *syncing + fetch->blob_count * sizeof(struct blob));
    *syncing = (struct syncing){.job.data = syncing,
                                .blob_transfer = fetch->blob_transfer,
                                .fetch = fetch,
                                .failure = {.cause = FETCH_DISK, .blob = fetch->blobs[0]},
                                .blob_count = fetch->blob_count};
    for (size_t i = 0; i < fetch->blob_count; i++) {
        syncing->blobs[i] = fetch->blobs[i];
        store_pin(fetch->blob_transfer->store, &fetch->blobs[i]);
    }
    blob_transfer_queue(fetch->blob_transfer, &syncing->job, sync_blobs, on_synced);
}

static void leave_pulls(struct fetch *fetch)
{
    for (size_t i = 0; i < fetch->waiter_count; i++)
        pull_leave(&fetch->waiters[i]);
}

static void start_pulls(struct fetch *fetch)
{
    size_t slot = 0;
    while (!fetch->failure && fetch->started_count < fetch->blob_count &&
           fetch->waiting_count < fetch->waiter_count) {
        const struct blob *blob = &fetch->blobs[fetch->started_count++];
        if (catalog_is_trusted(fetch->blob_transfer->store, blob, !fetch->assumes_unchanged))
            continue;
        while (fetch->waiters[slot].pull)
            slot++;
        fetch->waiting_count++;
        fetch->waiters[slot].origin = fetch->origins[blob - fetch->blobs];
        pull_join(fetch->blob_transfer, blob, &fetch->waiters[slot]);
    }
}

static void step(struct fetch *fetch)
{
    start_pulls(fetch);
    if (!fetch->done || fetch->syncing || (!fetch->failure && fetch->waiting_count > 0))
        return;
    if (!fetch->failure &&
        !catalog_is_synced(fetch->blob_transfer->store, fetch->blobs, fetch->blob_count)) {
        start_sync(fetch);
        return;
    }
    leave_pulls(fetch);
    blob_transfer_done *done = fetch->done;
    fetch->done = NULL;
    /* A copy, as the caller may release the fetch and then read the error. */
    const struct error error = fetch->failure ? fetch->failure->error : (struct error){0};
    done(fetch->context, fetch, fetch->failure ? &error : NULL);
}

static void put_to_sleep(struct fetch *fetch)
{
    if (fetch->woken)
        TAILQ_REMOVE(&fetch->blob_transfer->woken, fetch, wake_link);
    fetch->woken = false;
}

static void on_idle(uv_idle_t *idle)
{
    struct blob_transfer *blob_transfer = idle->data;
    /* Bounded, as a caller may answer each failure with a new fetch. */
    for (int i = 0; i < MAX_WAITERS && !TAILQ_EMPTY(&blob_transfer->woken); i++) {
        struct fetch *fetch = TAILQ_FIRST(&blob_transfer->woken);
        put_to_sleep(fetch);
        step(fetch);
    }
    if (TAILQ_EMPTY(&blob_transfer->woken))
        old_libuv_idle_stop(idle);
}

static void wake(struct fetch *fetch)
{
    if (!fetch->woken)
        TAILQ_INSERT_TAIL(&fetch->blob_transfer->woken, fetch, wake_link);
    fetch->woken = true;
    uv_idle_start(&fetch->blob_transfer->idle, on_idle);
}

static void on_ended(struct waiter *waiter, const struct pull_failure *failure)
{
    struct fetch *fetch = waiter->owner;
    fetch->waiting_count--;
    note_failure(fetch, failure);
    wake(fetch);
}

static struct fetch *create(struct blob_transfer *blob_transfer, uint64_t peer, size_t count,
                            bool patient, blob_transfer_done *done, void *context)
{
    const size_t waiter_count = count < MAX_WAITERS ? count : MAX_WAITERS;
    struct fetch *fetch = alloc_zeroed(1, sizeof *fetch + waiter_count * sizeof(struct waiter));
    fetch->blob_transfer = blob_transfer;
    fetch->done = done;
    fetch->context = context;
    fetch->blobs = alloc_zeroed(count + 1, sizeof *fetch->blobs);
    fetch->origins = alloc_zeroed(count + 1, sizeof *fetch->origins);
    fetch->waiter_count = waiter_count;
    for (size_t i = 0; i < waiter_count; i++)
        fetch->waiters[i] =
            (struct waiter){.peer_id = peer, .patient = patient, .ended = on_ended, .owner = fetch};
    TAILQ_INSERT_TAIL(&blob_transfer->fetches, fetch, link);
    wake(fetch);
    return fetch;
}

static void add_blob(struct fetch *fetch, const Wire__Blob *wire)
{
    fetch->origins[fetch->blob_count] = wire ? wire->origin : 0;
    if (blob_from_wire(&fetch->blobs[fetch->blob_count], wire))
        store_pin(fetch->blob_transfer->store, &fetch->blobs[fetch->blob_count++]);
    else
        note_failure(fetch, &(struct pull_failure){
                                .cause = FETCH_SOURCE,
                                .error = {"cannot fetch a file: its hash or size is malformed",
                                          .code = ERROR_PROTOCOL}});
}

struct fetch *blob_transfer_fetch(struct blob_transfer *blob_transfer, uint64_t peer,
                                  Wire__Blob *const *blobs, size_t count, bool patient,
                                  blob_transfer_done *done, void *context)
{
    struct fetch *fetch = create(blob_transfer, peer, count, patient, done, context);
    for (size_t i = 0; i < count; i++)
        add_blob(fetch, blobs[i]);
    return fetch;
}

struct fetch *blob_transfer_fetch_list(struct blob_transfer *blob_transfer, uint64_t peer,
                                       struct deque *blobs, bool patient, blob_transfer_done *done,
                                       void *context)
{
    struct fetch *fetch = create(blob_transfer, peer, blobs->count, patient, done, context);
    for (size_t i = 0; i < blobs->count; i++)
        add_blob(fetch, deque_at(blobs, i));
    deque_free(blobs, NULL);
    return fetch;
}

void blob_transfer_suggest(struct fetch *fetch, uint64_t origin)
{
    for (size_t i = 0; i < fetch->blob_count; i++)
        fetch->origins[i] = fetch->origins[i] ? fetch->origins[i] : origin;
}

void blob_transfer_assume_unchanged(struct fetch *fetch)
{
    fetch->assumes_unchanged = true;
}

enum fetch_cause blob_transfer_cause(const struct fetch *fetch)
{
    assert(fetch->failure);
    return fetch->failure->cause;
}

const struct blob *blob_transfer_failed_blob(const struct fetch *fetch)
{
    assert(fetch->failure);
    return &fetch->failure->blob;
}

void blob_transfer_release(struct fetch *fetch)
{
    if (!fetch)
        return;
    if (fetch->syncing)
        fetch->syncing->fetch = NULL;
    leave_pulls(fetch);
    put_to_sleep(fetch);
    TAILQ_REMOVE(&fetch->blob_transfer->fetches, fetch, link);
    for (size_t i = 0; i < fetch->blob_count; i++)
        store_unpin(fetch->blob_transfer->store, &fetch->blobs[i]);
    free(fetch->origins);
    free(fetch->blobs);
    free(fetch->failure);
    free(fetch);
}
