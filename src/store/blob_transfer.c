#include "store/blob_transfer_state.h"
#include "store/catalog.h"
#include "store/pull.h"
#include "store/relay_cache.h"
#include "store/service.h"

#include <stdlib.h>

enum { DEFAULT_TICK_MS = 1000, DEFAULT_STALL_TICKS = 120, HELPER_STALL_TICKS = 15 };

void courier_queue(struct courier *courier, uv_work_t *job, uv_work_cb work, uv_after_work_cb after)
{
    courier->hold_count++;
    uv_queue_work(courier->loop, job, work, after);
}

void courier_let_go(struct courier *courier)
{
    if (--courier->hold_count > 0)
        return;
    map_free(&courier->pulls_by_hash, NULL);
    free(courier);
}

Wire__Transfer courier_message(Wire__Transfer__Kind kind, const struct blob *blob, uint64_t offset)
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
    struct courier *courier = timer->data;
    depot_tick(courier);
    size_t cursor = 0;
    for (struct peer *peer; (peer = map_next(&courier->peers, &cursor));) {
        service_proceed(peer->service);
        peer->silent_ticks = peer->awaited_count > 0 ? peer->silent_ticks + 1 : 0;
        if (peer->silent_ticks >
            (peer->helps ? HELPER_STALL_TICKS : courier->options.stall_ticks)) {
            peer->silent_ticks = 0;
            pull_give_up_on(courier, peer);
        }
    }
}

struct courier *courier_open(uv_loop_t *loop, struct store *store,
                             const struct courier_options *options)
{
    struct courier *courier = alloc_zeroed(1, sizeof *courier);
    courier->loop = loop;
    courier->store = store;
    courier->options = *options;
    if (!options->stall_ticks)
        courier->options.stall_ticks = DEFAULT_STALL_TICKS;
    TAILQ_INIT(&courier->pulls);
    TAILQ_INIT(&courier->fetches);
    TAILQ_INIT(&courier->woken);
    uv_idle_init(loop, &courier->idle);
    uv_timer_init(loop, &courier->timer);
    courier->idle.data = courier->timer.data = courier;
    courier->hold_count = 2;
    const uint64_t tick_ms = options->tick_ms ? options->tick_ms : DEFAULT_TICK_MS;
    uv_timer_start(&courier->timer, on_tick, tick_ms, tick_ms);
    return courier;
}

static void free_peer(void *item)
{
    struct peer *peer = item;
    service_close(peer->service);
    free(peer);
}

static void on_closed(uv_handle_t *handle)
{
    courier_let_go(handle->data);
}

void courier_close(struct courier *courier)
{
    if (!courier)
        return;
    /* With no peer left, releasing one fetch cannot make another send. */
    struct map peers = courier->peers;
    courier->peers = (struct map){0};
    courier->options.seek = NULL;
    pull_review_all(courier);
    map_free(&peers, free_peer);
    depot_close(courier);
    while (!TAILQ_EMPTY(&courier->fetches))
        courier_release(TAILQ_FIRST(&courier->fetches));
    uv_close((uv_handle_t *)&courier->timer, on_closed);
    uv_close((uv_handle_t *)&courier->idle, on_closed);
}

void courier_peer_up(struct courier *courier, uint64_t peer_id)
{
    struct peer *former = map_get(&courier->peers, peer_id);
    struct peer *peer = alloc_zeroed(1, sizeof *peer);
    peer->id = peer_id;
    TAILQ_INIT(&peer->turns);
    /* The peer may know nothing of this, and still await its answers. */
    peer->service = former ? former->service : service_open(courier, peer_id);
    map_put(&courier->peers, peer_id, peer);
    pull_review_all(courier);
    free(former);
}

void courier_helper_up(struct courier *courier, uint64_t peer_id)
{
    courier_peer_up(courier, peer_id);
    ((struct peer *)map_get(&courier->peers, peer_id))->helps = true;
}

void courier_peer_down(struct courier *courier, uint64_t peer_id)
{
    struct peer *peer = map_take(&courier->peers, peer_id);
    if (!peer)
        return;
    pull_review_all(courier);
    free_peer(peer);
}

void courier_receive(struct courier *courier, uint64_t peer_id, const Wire__Transfer *transfer)
{
    struct peer *peer = map_get(&courier->peers, peer_id);
    struct blob blob;
    if (!peer || !blob_from_wire(&blob, &(Wire__Blob){.hash = transfer->hash}))
        return;
    if (transfer->kind == WIRE__TRANSFER__KIND__WRONG)
        catalog_doubt(courier->store, &blob);
    else if (transfer->kind != WIRE__TRANSFER__KIND__WANT)
        pull_receive(courier, peer, &blob, transfer);
    else if (peer->helps && (blob_map_get(&courier->pulls_by_hash, &blob) ||
                             blob_map_get(&courier->stocks_by_hash, &blob)))
        courier_relay(courier, peer_id, transfer);
    else
        service_want(peer->service, &blob, transfer->offset, transfer->size, false);
}
