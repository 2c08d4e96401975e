#include "store/blob_transfer_state.h"
#include "store/catalog.h"
#include "store/check_server.h"
#include "store/part_server.h"
#include "store/pull.h"
#include "store/relay_cache.h"

#include <assert.h>
#include <stdlib.h>

enum { DEFAULT_TICK_MS = 1000, DEFAULT_STALL_TICKS = 120, HELPER_STALL_TICKS = 15 };

void blob_transfer_queue(struct blob_transfer *blob_transfer, uv_work_t *job, uv_work_cb work,
                         uv_after_work_cb after)
{
    blob_transfer->ref_count++;
    uv_queue_work(blob_transfer->loop, job, work, after);
}

void blob_transfer_unref(struct blob_transfer *blob_transfer)
{
    assert(blob_transfer->ref_count > 0);
    if (--blob_transfer->ref_count > 0)
        return;
    map_free(&blob_transfer->pulls_by_hash, NULL);
    free(blob_transfer);
}

Wire__Transfer blob_transfer_message(Wire__Transfer__Kind kind, const struct blob *blob,
                                     uint64_t offset)
{
    Wire__Transfer transfer = WIRE__TRANSFER__INIT;
    transfer.kind = kind;
    transfer.hash = blob_to_wire(blob).hash;
    transfer.offset = offset;
    transfer.blob_size = blob->size;
    return transfer;
}

/* Counting ticks, a process that was frozen blames no peer for the time that it missed. */
static void on_tick(uv_timer_t *timer)
{
    struct blob_transfer *blob_transfer = timer->data;
    relay_cache_tick(blob_transfer);
    check_server_tick(blob_transfer);
    pull_tick_all(blob_transfer);
    size_t cursor = 0;
    for (struct transfer_peer *peer; (peer = map_next(&blob_transfer->peers, &cursor));) {
        part_server_proceed(peer->server);
        peer->silent_ticks = peer->awaited_count > 0 ? peer->silent_ticks + 1 : 0;
        if (peer->silent_ticks >
            (peer->helps ? HELPER_STALL_TICKS : blob_transfer->options.stall_ticks)) {
            peer->silent_ticks = 0;
            pull_give_up_on(blob_transfer, peer);
        }
    }
}

struct blob_transfer *blob_transfer_open(uv_loop_t *loop, struct store *store,
                                         const struct blob_transfer_options *options)
{
    struct blob_transfer *blob_transfer = alloc_zeroed(1, sizeof *blob_transfer);
    blob_transfer->loop = loop;
    blob_transfer->store = store;
    blob_transfer->options = *options;
    if (!options->stall_ticks)
        blob_transfer->options.stall_ticks = DEFAULT_STALL_TICKS;
    TAILQ_INIT(&blob_transfer->pulls);
    TAILQ_INIT(&blob_transfer->fetches);
    TAILQ_INIT(&blob_transfer->woken);
    uv_idle_init(loop, &blob_transfer->idle);
    uv_timer_init(loop, &blob_transfer->timer);
    blob_transfer->idle.data = blob_transfer->timer.data = blob_transfer;
    blob_transfer->ref_count = 2;
    const uint64_t tick_ms = options->tick_ms ? options->tick_ms : DEFAULT_TICK_MS;
    uv_timer_start(&blob_transfer->timer, on_tick, tick_ms, tick_ms);
    return blob_transfer;
}

static void free_peer(void *item)
{
    struct transfer_peer *peer = item;
    part_server_close(peer->server);
    free(peer);
}

static void on_closed(uv_handle_t *handle)
{
    blob_transfer_unref(handle->data);
}

void blob_transfer_close(struct blob_transfer *blob_transfer)
{
    if (!blob_transfer)
        return;
    /* With no peer left, releasing one fetch cannot make another send. */
    struct map peers = blob_transfer->peers;
    blob_transfer->peers = (struct map){0};
    blob_transfer->options.seek = NULL;
    pull_review_all(blob_transfer);
    map_free(&peers, free_peer);
    relay_cache_close(blob_transfer);
    check_server_close(blob_transfer);
    while (!TAILQ_EMPTY(&blob_transfer->fetches))
        blob_transfer_release(TAILQ_FIRST(&blob_transfer->fetches));
    uv_close((uv_handle_t *)&blob_transfer->timer, on_closed);
    uv_close((uv_handle_t *)&blob_transfer->idle, on_closed);
}

void blob_transfer_peer_up(struct blob_transfer *blob_transfer, uint64_t peer_id)
{
    struct transfer_peer *former = map_get(&blob_transfer->peers, peer_id);
    struct transfer_peer *peer = alloc_zeroed(1, sizeof *peer);
    peer->id = peer_id;
    TAILQ_INIT(&peer->turns);
    /* The peer may know nothing of this, and still await its answers. */
    peer->server = former ? former->server : part_server_open(blob_transfer, peer_id);
    map_put(&blob_transfer->peers, peer_id, peer);
    pull_review_all(blob_transfer);
    free(former);
}

void blob_transfer_helper_up(struct blob_transfer *blob_transfer, uint64_t peer_id)
{
    blob_transfer_peer_up(blob_transfer, peer_id);
    ((struct transfer_peer *)map_get(&blob_transfer->peers, peer_id))->helps = true;
}

void blob_transfer_peer_down(struct blob_transfer *blob_transfer, uint64_t peer_id)
{
    struct transfer_peer *peer = map_take(&blob_transfer->peers, peer_id);
    if (!peer)
        return;
    pull_review_all(blob_transfer);
    free_peer(peer);
}

void blob_transfer_receive(struct blob_transfer *blob_transfer, uint64_t peer_id,
                           const Wire__Transfer *transfer)
{
    struct transfer_peer *peer = map_get(&blob_transfer->peers, peer_id);
    struct blob blob;
    if (!peer || !blob_from_wire(&blob, &(Wire__Blob){.hash = transfer->hash}))
        return;
    if (transfer->kind == WIRE__TRANSFER__KIND__WRONG)
        catalog_doubt(blob_transfer->store, &blob);
    else if (transfer->kind == WIRE__TRANSFER__KIND__WANT_CHECKS &&
             blob_transfer->options.is_source)
        check_server_want(blob_transfer, peer_id, &blob, transfer->offset);
    else if (transfer->kind != WIRE__TRANSFER__KIND__WANT)
        pull_receive(blob_transfer, peer, &blob, transfer);
    else if (peer->helps && (blob_map_get(&blob_transfer->pulls_by_hash, &blob) ||
                             blob_map_get(&blob_transfer->relayed_by_hash, &blob)))
        blob_transfer_relay(blob_transfer, peer_id, transfer);
    else
        part_server_want(peer->server, &blob, transfer->offset, transfer->size, false);
}
