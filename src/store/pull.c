#include "store/pull.h"

#include "store/partial_blob.h"
#include "store/relay_cache.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { BATCH_PARTS = BLOB_TRANSFER_WINDOW_BYTES / BLOB_TRANSFER_PART_BYTES / 4 };
static const char LOST[] =
    "the stored copy is unreadable, deleted or damaged; submit the task again";

struct pull {
    struct blob_key key;
    struct blob_transfer *blob_transfer;
    TAILQ_ENTRY(pull) link;
    TAILQ_HEAD(, waiter) waiters;

    /* Offsets: written <= received <= asked <= the blob's size. */
    uint64_t written, received, asked;
    struct deque parts; /* received, and not yet handed to the pool */
    uint64_t sender_id; /* of the last part */
    bool mixed;         /* not all bytes are that sender's, so a wrong hash may not be its fault */

    bool doubted; /* a sender has been told that its bytes were wrong */

    bool sought;        /* the seek hook has taken it up */
    bool helped;        /* it asks no waiter's peer, but only */
    uint64_t helper_id; /* which is 0 until a guide comes */

    struct transfer_peer *peer;
    TAILQ_ENTRY(pull) turn;
    /* What the peer's counts and turns hold of this pull. */
    uint64_t charged_bytes;
    bool awaited, has_turn;

    bool busy; /* then the fields below are the pool's */
    bool resuming;
    uv_work_t job;
    struct partial_blob partial_blob;
    struct deque batch;
    enum partial_blob_result result;
    struct pull_failure failure;
};

static uint64_t part_size_at(const struct pull *pull, uint64_t offset)
{
    return MIN(pull->key.blob.size - offset, (uint64_t)BLOB_TRANSFER_PART_BYTES);
}

/* Brings the peer's window and turns up to date with the pull, or takes the pull out of them. */
static void account(struct pull *pull, bool leaving)
{
    struct transfer_peer *peer = pull->peer;
    if (!peer)
        return;
    assert(pull->written <= pull->received && pull->received <= pull->asked &&
           pull->asked <= pull->key.blob.size);
    const uint64_t open_bytes = leaving ? 0 : pull->asked - pull->written;
    const uint64_t charge =
        open_bytes ? MAX(open_bytes, (uint64_t)BLOB_TRANSFER_MIN_CHARGE_BYTES) : 0;
    peer->charged_bytes = peer->charged_bytes - pull->charged_bytes + charge;
    pull->charged_bytes = charge;

    const bool awaited = !leaving && pull->received < pull->asked;
    peer->awaited_count = peer->awaited_count - pull->awaited + awaited;
    pull->awaited = awaited;

    const bool has_turn = !leaving && !pull->resuming && pull->asked < pull->key.blob.size;
    if (has_turn && !pull->has_turn)
        TAILQ_INSERT_TAIL(&peer->turns, pull, turn);
    else if (!has_turn && pull->has_turn)
        TAILQ_REMOVE(&peer->turns, pull, turn);
    pull->has_turn = has_turn;
}

static bool is_up(const struct blob_transfer *blob_transfer, const struct transfer_peer *peer)
{
    return peer && map_get(&blob_transfer->peers, peer->id) == peer;
}

static void fill_window(struct blob_transfer *blob_transfer, struct transfer_peer *peer)
{
    if (!is_up(blob_transfer, peer))
        return;
    while (!TAILQ_EMPTY(&peer->turns) &&
           peer->charged_bytes + BLOB_TRANSFER_PART_BYTES <= BLOB_TRANSFER_WINDOW_BYTES) {
        struct pull *pull = TAILQ_FIRST(&peer->turns);
        Wire__Transfer want =
            blob_transfer_message(WIRE__TRANSFER__KIND__WANT, &pull->key.blob, pull->asked);
        want.size = part_size_at(pull, pull->asked);
        pull->asked += want.size;
        account(pull, true); /* to the back of the line */
        account(pull, false);
        blob_transfer->options.send(blob_transfer->options.context, peer->id, &want, false);
    }
}

static void leave_peer(struct pull *pull)
{
    struct transfer_peer *peer = pull->peer;
    account(pull, true);
    pull->peer = NULL;
    pull->asked = pull->received;
    fill_window(pull->blob_transfer, peer);
}

static void end_waiter(struct pull *pull, struct waiter *waiter, const struct pull_failure *failure)
{
    TAILQ_REMOVE(&pull->waiters, waiter, link);
    waiter->pull = NULL;
    waiter->ended(waiter, failure);
}

static void end_all(struct pull *pull, const struct pull_failure *failure)
{
    while (!TAILQ_EMPTY(&pull->waiters))
        end_waiter(pull, TAILQ_FIRST(&pull->waiters), failure);
}

static void fail_waiter(struct pull *pull, struct waiter *waiter, enum fetch_cause cause,
                        const char *why)
{
    const struct blob_name name = blob_name(&pull->key.blob);
    struct pull_failure failure = {.cause = cause, .blob = pull->key.blob};
    error_format(&failure.error, "cannot fetch file %.12s: %s", name.text, why);
    end_waiter(pull, waiter, &failure);
}

static void blame(struct pull *pull, uint64_t peer_id, enum fetch_cause cause, const char *why)
{
    for (struct waiter *waiter = TAILQ_FIRST(&pull->waiters), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        if (waiter->peer_id == peer_id)
            fail_waiter(pull, waiter, cause, why);
    }
}

static void seek(struct pull *pull, uint64_t origin)
{
    const struct blob_transfer_options *options = &pull->blob_transfer->options;
    pull->helper_id = 0;
    pull->helped = options->seek && options->seek(options->context, &pull->key.blob, origin);
    pull->sought = pull->sought || pull->helped;
}

/* Takes the waiter's peer if the pull has none, or fails a waiter that cannot wait for its own. */
static void consider(struct pull *pull, struct waiter *waiter)
{
    if (pull->resuming || pull->received == pull->key.blob.size)
        return;
    if (pull->helper_id && !pull->peer)
        pull->peer = map_get(&pull->blob_transfer->peers, pull->helper_id);
    if (pull->helper_id && !pull->peer)
        seek(pull, 0);
    if (pull->helped)
        return;
    const struct blob_transfer_options *options = &pull->blob_transfer->options;
    struct transfer_peer *peer = map_get(&pull->blob_transfer->peers, waiter->peer_id);
    if (!pull->peer && peer)
        pull->peer = peer;
    else if (options->is_source && waiter->peer_id == options->source)
        fail_waiter(pull, waiter, FETCH_SOURCE, LOST);
    else if (!peer && !waiter->patient)
        fail_waiter(pull, waiter, FETCH_LINK, "the node that has it is not connected");
}

static void consider_all(struct pull *pull)
{
    for (struct waiter *waiter = TAILQ_FIRST(&pull->waiters), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        consider(pull, waiter);
    }
}

static void destroy(struct pull *pull)
{
    const struct blob_transfer_options *options = &pull->blob_transfer->options;
    if (pull->sought && options->seek)
        options->sought(options->context, &pull->key.blob);
    blob_map_remove(&pull->blob_transfer->pulls_by_hash, &pull->key);
    TAILQ_REMOVE(&pull->blob_transfer->pulls, pull, link);
    partial_blob_end(&pull->partial_blob);
    deque_free(&pull->parts, free);
    deque_free(&pull->batch, free);
    free(pull);
}

static void work(uv_work_t *job)
{
    struct pull *pull = job->data;
    pull->result = pull->resuming ? partial_blob_resume(&pull->partial_blob)
                                  : partial_blob_append(&pull->partial_blob, &pull->batch,
                                                        &pull->failure.error);
}

static void after_work(uv_work_t *job, int status);

/* Does whatever the pull's state calls for, which may be to free it. */
static void advance(struct pull *pull)
{
    const bool wanted = !TAILQ_EMPTY(&pull->waiters);
    if (!wanted)
        leave_peer(pull);
    account(pull, false);
    fill_window(pull->blob_transfer, pull->peer);
    if (pull->busy)
        return;
    if (pull->parts.count > 0 ||
        (wanted && (pull->resuming || pull->received == pull->key.blob.size))) {
        /* A part of the window, so that the rest is asked for again meanwhile. */
        while (pull->parts.count && pull->batch.count < BATCH_PARTS)
            deque_push_back(&pull->batch, deque_pop_front(&pull->parts));
        pull->busy = true;
        blob_transfer_queue(pull->blob_transfer, &pull->job, work, after_work);
    } else if (!wanted) {
        destroy(pull);
    }
}

static void restart_at(struct pull *pull, uint64_t offset)
{
    leave_peer(pull);
    pull->written = pull->received = pull->asked = offset;
    pull->mixed = offset > 0;
    consider_all(pull);
}

static void take_wrong_hash(struct pull *pull)
{
    static const char why[] = "it has changed since it was named, or was damaged on the way";
    while (pull->key.blob.size == 0 && !TAILQ_EMPTY(&pull->waiters))
        fail_waiter(pull, TAILQ_FIRST(&pull->waiters), FETCH_SOURCE, why);
    if (!pull->mixed && !pull->partial_blob.disturbed) {
        const struct blob_transfer_options *options = &pull->blob_transfer->options;
        const Wire__Transfer wrong =
            blob_transfer_message(WIRE__TRANSFER__KIND__WRONG, &pull->key.blob, 0);
        if (map_get(&pull->blob_transfer->peers, pull->sender_id))
            options->send(options->context, pull->sender_id, &wrong, false);
        /* A relay answers in the source's name, and may now find that its own copy is at fault. */
        if (pull->doubted)
            blame(pull, pull->sender_id, FETCH_SOURCE, why);
        pull->doubted = true;
    }
    pull->partial_blob.disturbed = false;
    pull->helped = false; /* any helper may have it from the one that spoilt it */
    pull->helper_id = 0;
    restart_at(pull, 0);
}

static void after_work(uv_work_t *job, int status)
{
    (void)status;
    struct pull *pull = job->data;
    struct blob_transfer *blob_transfer = pull->blob_transfer;
    pull->busy = false;
    deque_free(&pull->batch, free);
    if ((pull->resuming && pull->result == PARTIAL_BLOB_OPEN) ||
        pull->result == PARTIAL_BLOB_MOVED) {
        pull->resuming = false;
        deque_free(&pull->parts, free);
        restart_at(pull, pull->partial_blob.offset);
    } else if (pull->result == PARTIAL_BLOB_OPEN) {
        pull->written = pull->partial_blob.offset;
    } else if (pull->result == PARTIAL_BLOB_WRONG_HASH) {
        take_wrong_hash(pull);
    } else {
        deque_free(&pull->parts, free);
        pull->failure.cause = FETCH_DISK;
        pull->failure.blob = pull->key.blob;
        end_all(pull, pull->result == PARTIAL_BLOB_FAILED ? &pull->failure : NULL);
    }
    relay_cache_progress(blob_transfer, &pull->key.blob);
    advance(pull);
    blob_transfer_unref(blob_transfer);
}

static struct pull *create(struct blob_transfer *blob_transfer, const struct blob *blob)
{
    struct pull *pull = alloc_zeroed(1, sizeof *pull);
    pull->key.blob = *blob;
    pull->blob_transfer = blob_transfer;
    pull->job.data = pull;
    pull->resuming = partial_blob_start(&pull->partial_blob, blob_transfer->store, blob);
    TAILQ_INIT(&pull->waiters);
    TAILQ_INSERT_TAIL(&blob_transfer->pulls, pull, link);
    blob_map_put(&blob_transfer->pulls_by_hash, &pull->key);
    return pull;
}

void pull_join(struct blob_transfer *blob_transfer, const struct blob *blob, struct waiter *waiter)
{
    struct pull *pull = blob_map_get(&blob_transfer->pulls_by_hash, blob);
    if (!pull) {
        pull = create(blob_transfer, blob);
        if (waiter->peer_id == blob_transfer->options.source && !blob_transfer->options.is_source)
            seek(pull, waiter->origin);
    }
    waiter->pull = pull;
    TAILQ_INSERT_TAIL(&pull->waiters, waiter, link);
    if (blob->size == pull->key.blob.size)
        consider(pull, waiter);
    else
        fail_waiter(pull, waiter, FETCH_SOURCE, "it is named with two different sizes");
    advance(pull);
}

void blob_transfer_guide(struct blob_transfer *blob_transfer, const struct blob *blob,
                         uint64_t peer_id)
{
    struct pull *pull = blob_map_get(&blob_transfer->pulls_by_hash, blob);
    if (!pull || !pull->helped || pull->helper_id)
        return;
    pull->helped = peer_id != blob_transfer->options.source;
    pull->helper_id = pull->helped ? peer_id : 0;
    consider_all(pull);
    advance(pull);
}

uint64_t pull_written(const struct blob_transfer *blob_transfer, const struct blob *blob)
{
    const struct pull *pull = blob_map_get(&blob_transfer->pulls_by_hash, blob);
    return pull ? pull->written : 0;
}

void pull_leave(struct waiter *waiter)
{
    struct pull *pull = waiter->pull;
    if (!pull)
        return;
    TAILQ_REMOVE(&pull->waiters, waiter, link);
    waiter->pull = NULL;
    advance(pull);
}

static void take_part(struct pull *pull, ProtobufCBinaryData data)
{
    struct blob_part *part = alloc_resize(NULL, sizeof *part + data.len, 1);
    part->size = data.len;
    memcpy(part->bytes, data.data, data.len);
    deque_push_back(&pull->parts, part);
    pull->mixed |= pull->received > 0 && pull->sender_id != pull->peer->id;
    pull->sender_id = pull->peer->id;
    pull->received += data.len;
    pull->peer->silent_ticks = 0;
}

static void change_peer(struct pull *pull)
{
    if (pull->helper_id && pull->peer && pull->received < pull->key.blob.size)
        seek(pull, 0);
    leave_peer(pull);
    consider_all(pull);
}

void pull_receive(struct blob_transfer *blob_transfer, struct transfer_peer *peer,
                  const struct blob *blob, const Wire__Transfer *transfer)
{
    struct pull *pull = blob_map_get(&blob_transfer->pulls_by_hash, blob);
    if (!pull || pull->peer != peer || !pull->awaited || transfer->offset != pull->received)
        return;
    if (transfer->kind == WIRE__TRANSFER__KIND__MISSING) {
        blame(pull, peer->id, FETCH_SOURCE, LOST);
        change_peer(pull);
    } else if (transfer->kind == WIRE__TRANSFER__KIND__PART &&
               transfer->data.len == part_size_at(pull, pull->received)) {
        take_part(pull, transfer->data);
    }
    advance(pull);
}

void pull_review_all(struct blob_transfer *blob_transfer)
{
    for (struct pull *pull = TAILQ_FIRST(&blob_transfer->pulls), *next; pull; pull = next) {
        next = TAILQ_NEXT(pull, link);
        if (!is_up(blob_transfer, pull->peer)) {
            change_peer(pull);
            advance(pull);
        }
    }
}

void pull_give_up_on(struct blob_transfer *blob_transfer, struct transfer_peer *peer)
{
    for (struct pull *pull = TAILQ_FIRST(&blob_transfer->pulls), *next; pull; pull = next) {
        next = TAILQ_NEXT(pull, link);
        if (pull->peer == peer && pull->received < pull->key.blob.size) {
            blame(pull, peer->id, FETCH_LINK, "the node that has it has stopped sending");
            change_peer(pull);
            advance(pull);
        }
    }
}
