#include "store/pull.h"

#include "store/part_checks.h"
#include "store/partial_blob.h"
#include "store/relay_cache.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { BATCH_PARTS = PART_WINDOW_PARTS / 2 };
static const char LOST[] =
    "the stored copy is unreadable, deleted or damaged; submit the task again";

/* A peer that a pull asks for parts. */
struct supply {
    struct part_source source; /* first, since the window's list of sources is also ours */
    struct pull *pull;
    struct transfer_peer *peer;
    bool helps;
    TAILQ_ENTRY(supply) turn;
    /* What the peer's counts and turns hold of this supply. */
    uint64_t charged_bytes;
    bool awaited, has_turn;
};

struct pull {
    struct blob_key key;
    struct blob_transfer *blob_transfer;
    TAILQ_ENTRY(pull) link;
    TAILQ_HEAD(, waiter) waiters;

    uint64_t written; /* bytes, which after a resume may end within a part */
    struct part_window window;
    struct part_checks checks;
    uint64_t sender_id; /* of the last part that was written */
    bool mixed;         /* not all bytes are that sender's, so a wrong hash may not be its fault */
    bool doubted;       /* a sender has been told that its bytes were wrong */

    bool sought; /* the seek hook has taken it up */
    bool helped; /* it asks no waiter's peer, but only those that it is guided to */

    bool busy; /* then the fields below are the pool's, as are the parts in the batch */
    bool resuming;
    uv_work_t job;
    struct partial_blob partial_blob;
    struct deque batch;
    enum partial_blob_result result;
    struct pull_failure failure;
};

static uint64_t start_of(const struct pull *pull, uint64_t index)
{
    return MAX(index * BLOB_TRANSFER_PART_BYTES, pull->written);
}

static uint64_t size_of(const struct pull *pull, uint64_t index)
{
    return MIN((index + 1) * BLOB_TRANSFER_PART_BYTES, pull->key.blob.size) - start_of(pull, index);
}

static bool has_all_parts(const struct pull *pull)
{
    return pull->window.arrived == pull->window.count;
}

static struct supply *supply_at(const struct pull *pull, size_t index)
{
    return deque_at(&pull->window.sources, index);
}

static struct supply *find_supply(const struct pull *pull, uint64_t peer_id)
{
    for (size_t i = 0; i < pull->window.sources.count; i++)
        if (supply_at(pull, i)->peer->id == peer_id)
            return supply_at(pull, i);
    return NULL;
}

static bool may_ask(const struct supply *supply)
{
    const struct pull *pull = supply->pull;
    return !pull->resuming && !TAILQ_EMPTY(&pull->waiters) &&
           part_window_may_ask(&pull->window, &supply->source);
}

/* Brings the peer's window and turns up to date with the supply, or takes it out of them. */
static void account(struct supply *supply, bool leaving)
{
    struct transfer_peer *peer = supply->peer;
    const uint64_t part_bytes =
        MIN(supply->pull->key.blob.size, (uint64_t)BLOB_TRANSFER_PART_BYTES);
    const uint64_t charge =
        leaving ? 0
                : supply->source.held * MAX(part_bytes, (uint64_t)BLOB_TRANSFER_MIN_CHARGE_BYTES);
    peer->charged_bytes = peer->charged_bytes - supply->charged_bytes + charge;
    supply->charged_bytes = charge;

    const bool awaited = !leaving && supply->source.awaited > 0;
    peer->awaited_count = peer->awaited_count - supply->awaited + awaited;
    supply->awaited = awaited;

    const bool has_turn = !leaving && may_ask(supply);
    if (has_turn && !supply->has_turn)
        TAILQ_INSERT_TAIL(&peer->turns, supply, turn);
    else if (!has_turn && supply->has_turn)
        TAILQ_REMOVE(&peer->turns, supply, turn);
    supply->has_turn = has_turn;
}

static bool is_up(const struct blob_transfer *blob_transfer, const struct transfer_peer *peer)
{
    return map_get(&blob_transfer->peers, peer->id) == peer;
}

static void ask(struct supply *supply)
{
    struct pull *pull = supply->pull;
    const struct blob_transfer_options *options = &pull->blob_transfer->options;
    const uint64_t index = part_window_ask(&pull->window, &supply->source);
    Wire__Transfer want =
        blob_transfer_message(WIRE__TRANSFER__KIND__WANT, &pull->key.blob, start_of(pull, index));
    want.size = size_of(pull, index);
    options->send(options->context, supply->peer->id, &want, false);
}

static void fill_window(struct blob_transfer *blob_transfer, struct transfer_peer *peer)
{
    if (!is_up(blob_transfer, peer))
        return;
    while (!TAILQ_EMPTY(&peer->turns) &&
           peer->charged_bytes + BLOB_TRANSFER_PART_BYTES <= BLOB_TRANSFER_WINDOW_BYTES) {
        struct supply *supply = TAILQ_FIRST(&peer->turns);
        if (may_ask(supply)) /* or another peer has taken the last part */
            ask(supply);
        account(supply, true); /* to the back of the line */
        account(supply, false);
    }
}

static void add_supply(struct pull *pull, struct transfer_peer *peer, bool helps)
{
    struct supply *supply = alloc_zeroed(1, sizeof *supply);
    *supply = (struct supply){.source.quota = helps ? PART_WINDOW_FIRST_QUOTA : PART_WINDOW_PARTS,
                              .pull = pull,
                              .peer = peer,
                              .helps = helps};
    part_window_add(&pull->window, &supply->source);
}

static void remove_supply(struct supply *supply)
{
    account(supply, true);
    part_window_remove(&supply->pull->window, &supply->source);
    fill_window(supply->pull->blob_transfer, supply->peer);
    free(supply);
}

static void remove_supplies(struct pull *pull)
{
    while (pull->window.sources.count)
        remove_supply(supply_at(pull, 0));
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

/* Takes the waiter's peer if the pull has none, or fails a waiter that cannot wait for its own. */
static void consider(struct pull *pull, struct waiter *waiter)
{
    if (pull->resuming || pull->helped || has_all_parts(pull))
        return;
    const struct blob_transfer_options *options = &pull->blob_transfer->options;
    struct transfer_peer *peer = map_get(&pull->blob_transfer->peers, waiter->peer_id);
    if (!pull->window.sources.count && peer)
        add_supply(pull, peer, false);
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

static void report_helper(const struct pull *pull)
{
    const struct blob_transfer_options *options = &pull->blob_transfer->options;
    if (options->seek)
        options->helper_failed(options->context, &pull->key.blob);
}

static void replace_supply(struct supply *supply)
{
    struct pull *pull = supply->pull;
    if (supply->helps)
        report_helper(pull);
    remove_supply(supply);
    consider_all(pull);
}

static void destroy(struct pull *pull)
{
    const struct blob_transfer_options *options = &pull->blob_transfer->options;
    if (pull->sought && options->seek)
        options->sought(options->context, &pull->key.blob);
    blob_map_remove(&pull->blob_transfer->pulls_by_hash, &pull->key);
    TAILQ_REMOVE(&pull->blob_transfer->pulls, pull, link);
    partial_blob_end(&pull->partial_blob);
    remove_supplies(pull);
    part_window_free(&pull->window);
    part_checks_free(&pull->checks);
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

/* A part of the window, so that the rest is asked for again meanwhile. */
static void gather_batch(struct pull *pull)
{
    const struct part_window *window = &pull->window;
    for (uint64_t i = window->first; i < window->arrived && pull->batch.count < BATCH_PARTS; i++) {
        struct blob_part *part = part_window_data(window, i);
        if (part->from_helper && !part_checks_apply(&pull->checks, i, part))
            return;
        pull->mixed |= start_of(pull, i) > 0 && pull->sender_id != part->sender_id;
        pull->sender_id = part->sender_id;
        deque_push_back(&pull->batch, part);
    }
}

/* Does whatever the pull's state calls for, which may be to free it. */
static void advance(struct pull *pull)
{
    const bool wanted = !TAILQ_EMPTY(&pull->waiters);
    if (!wanted && !pull->helped)
        remove_supplies(pull);
    for (size_t i = 0; i < pull->window.sources.count; i++) {
        account(supply_at(pull, i), false);
        fill_window(pull->blob_transfer, supply_at(pull, i)->peer);
    }
    /* The hash of the whole is check enough for a blob of one part. */
    if (pull->checks.asked ||
        (wanted && pull->helped && pull->window.sources.count && pull->window.count > 1))
        part_checks_advance(&pull->checks, pull->blob_transfer, &pull->key.blob,
                            pull->window.first);
    if (pull->busy)
        return;
    gather_batch(pull);
    if (pull->batch.count > 0 ||
        (wanted && (pull->resuming || pull->window.first == pull->window.count))) {
        pull->busy = true;
        blob_transfer_queue(pull->blob_transfer, &pull->job, work, after_work);
    } else if (!wanted) {
        destroy(pull);
    }
}

/* Forgets every part that is not in the file. */
static void rewind_to(struct pull *pull, uint64_t offset)
{
    const uint64_t size = pull->key.blob.size, count = howmany(size, BLOB_TRANSFER_PART_BYTES);
    pull->written = offset;
    part_window_reset(&pull->window, offset == size ? count : offset / BLOB_TRANSFER_PART_BYTES,
                      count);
}

static void restart_at(struct pull *pull, uint64_t offset)
{
    if (!pull->helped)
        remove_supplies(pull);
    rewind_to(pull, offset);
    pull->mixed = offset > 0;
    consider_all(pull);
}

static void tell_wrong(const struct pull *pull, uint64_t sender_id)
{
    const struct blob_transfer_options *options = &pull->blob_transfer->options;
    const Wire__Transfer wrong =
        blob_transfer_message(WIRE__TRANSFER__KIND__WRONG, &pull->key.blob, 0);
    if (map_get(&pull->blob_transfer->peers, sender_id))
        options->send(options->context, sender_id, &wrong, false);
}

static void take_wrong_part(struct pull *pull)
{
    const uint64_t offset = pull->partial_blob.offset;
    const struct blob_part *part =
        part_window_data(&pull->window, offset / BLOB_TRANSFER_PART_BYTES);
    struct supply *supply = find_supply(pull, part->sender_id);
    tell_wrong(pull, part->sender_id);
    if (supply)
        replace_supply(supply);
    restart_at(pull, offset);
}

static void take_wrong_hash(struct pull *pull)
{
    static const char why[] = "it has changed since it was named, or was damaged on the way";
    while (pull->key.blob.size == 0 && !TAILQ_EMPTY(&pull->waiters))
        fail_waiter(pull, TAILQ_FIRST(&pull->waiters), FETCH_SOURCE, why);
    if (!pull->mixed && !pull->partial_blob.disturbed) {
        tell_wrong(pull, pull->sender_id);
        /* A relay answers in the source's name, and may now find that its own copy is at fault. */
        if (pull->doubted)
            blame(pull, pull->sender_id, FETCH_SOURCE, why);
        pull->doubted = true;
    }
    pull->partial_blob.disturbed = false;
    pull->helped = false; /* any helper may have it from the one that spoilt it */
    restart_at(pull, 0);
}

static void after_work(uv_work_t *job, int status)
{
    (void)status;
    struct pull *pull = job->data;
    struct blob_transfer *blob_transfer = pull->blob_transfer;
    const size_t batch_count = pull->batch.count;
    pull->busy = false;
    deque_free(&pull->batch, NULL);
    if ((pull->resuming && pull->result == PARTIAL_BLOB_OPEN) ||
        pull->result == PARTIAL_BLOB_MOVED) {
        pull->resuming = false;
        restart_at(pull, pull->partial_blob.offset);
    } else if (pull->result == PARTIAL_BLOB_OPEN) {
        pull->written = pull->partial_blob.offset;
        for (size_t i = 0; i < batch_count; i++)
            part_window_release(&pull->window);
    } else if (pull->result == PARTIAL_BLOB_WRONG_PART) {
        take_wrong_part(pull);
    } else if (pull->result == PARTIAL_BLOB_WRONG_HASH) {
        take_wrong_hash(pull);
    } else {
        part_window_reset(&pull->window, 0, 0);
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
    rewind_to(pull, 0);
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
        const struct blob_transfer_options *options = &blob_transfer->options;
        pull->sought = pull->helped = waiter->peer_id == options->source && !options->is_source &&
                                      options->seek &&
                                      options->seek(options->context, blob, waiter->origin);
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
    if (!pull || !pull->helped)
        return;
    struct transfer_peer *peer = map_get(&blob_transfer->peers, peer_id);
    if (peer_id == blob_transfer->options.source) {
        assert(pull->window.sources.count == 0);
        pull->helped = false;
    } else if (peer) {
        add_supply(pull, peer, true);
    } else {
        report_helper(pull);
    }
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

static void take_part(struct supply *supply, uint64_t index, ProtobufCBinaryData data)
{
    struct blob_part *part = alloc_resize(NULL, sizeof *part + data.len, 1);
    *part = (struct blob_part){supply->peer->id, supply->helps, .size = data.len};
    memcpy(part->bytes, data.data, data.len);
    part_window_arrive(&supply->pull->window, index, part);
    supply->peer->silent_ticks = 0;
}

static void take_answer(struct supply *supply, const Wire__Transfer *transfer)
{
    struct pull *pull = supply->pull;
    const uint64_t index = transfer->offset / BLOB_TRANSFER_PART_BYTES;
    if (!part_window_awaits(&pull->window, &supply->source, index) ||
        transfer->offset != start_of(pull, index))
        return;
    if (transfer->kind == WIRE__TRANSFER__KIND__MISSING) {
        blame(pull, supply->peer->id, FETCH_SOURCE, LOST);
        replace_supply(supply);
    } else if (transfer->kind == WIRE__TRANSFER__KIND__PART &&
               transfer->data.len == size_of(pull, index)) {
        take_part(supply, index, transfer->data);
    }
}

void pull_receive(struct blob_transfer *blob_transfer, struct transfer_peer *peer,
                  const struct blob *blob, const Wire__Transfer *transfer)
{
    struct pull *pull = blob_map_get(&blob_transfer->pulls_by_hash, blob);
    if (!pull)
        return;
    struct supply *supply = find_supply(pull, peer->id);
    if (transfer->kind == WIRE__TRANSFER__KIND__CHECKS)
        part_checks_receive(&pull->checks, peer, transfer);
    else if (supply)
        take_answer(supply, transfer);
    advance(pull);
}

void pull_review_all(struct blob_transfer *blob_transfer)
{
    for (struct pull *pull = TAILQ_FIRST(&blob_transfer->pulls), *next; pull; pull = next) {
        next = TAILQ_NEXT(pull, link);
        if (!pull->window.sources.count)
            consider_all(pull);
        for (size_t i = pull->window.sources.count; i-- > 0;)
            if (!is_up(blob_transfer, supply_at(pull, i)->peer))
                replace_supply(supply_at(pull, i));
        advance(pull);
    }
}

void pull_tick_all(struct blob_transfer *blob_transfer)
{
    for (struct pull *pull = TAILQ_FIRST(&blob_transfer->pulls), *next; pull; pull = next) {
        next = TAILQ_NEXT(pull, link);
        part_checks_tick(&pull->checks);
        advance(pull);
    }
}

void pull_give_up_on(struct blob_transfer *blob_transfer, struct transfer_peer *peer)
{
    for (struct pull *pull = TAILQ_FIRST(&blob_transfer->pulls), *next; pull; pull = next) {
        next = TAILQ_NEXT(pull, link);
        struct supply *supply = find_supply(pull, peer->id);
        if (supply && !has_all_parts(pull)) {
            blame(pull, peer->id, FETCH_LINK, "the node that has it has stopped sending");
            replace_supply(supply);
            advance(pull);
        }
    }
}
