#include "store/relay_cache.h"

#include "store/catalog.h"
#include "store/pull.h"
#include "store/service.h"

#include <stdlib.h>

enum {
    IDLE_TICKS = 3,
    MAX_STOCKS = 65536,
    MAX_WAITING = 65536, /* for one blob; a descendant has 16 requests open */
};

/* A blob that descendants ask for. Its fetch pins it. */
struct stock {
    struct blob_key key;
    struct blob_transfer *blob_transfer;
    struct fetch *fetch;
    bool ended; /* the fetch has, well or badly */
    uint32_t idle_ticks;
    struct deque waiting;
};

struct order {
    uint64_t peer;
    uint64_t offset, size;
};

/* A peer asks in the order of offsets, so it is answered in that order too. */
static void serve(struct stock *stock)
{
    const uint64_t written = pull_written(stock->blob_transfer, &stock->key.blob);
    for (size_t left = stock->waiting.count; left > 0; left--) {
        struct order *order = deque_pop_front(&stock->waiting);
        const struct peer *peer = map_get(&stock->blob_transfer->peers, order->peer);
        if (peer && !stock->ended && order->offset + order->size > written) {
            deque_push_back(&stock->waiting, order);
            continue;
        }
        if (peer)
            service_want(peer->service, &stock->key.blob, order->offset, order->size, true);
        free(order);
    }
}

static void on_fetched(void *context, struct fetch *fetch, const struct error *error)
{
    (void)fetch, (void)error; /* what cannot be read is passed on */
    struct stock *stock = context;
    stock->ended = true;
    serve(stock);
}

static struct stock *add_stock(struct blob_transfer *blob_transfer, const struct blob *blob)
{
    struct stock *stock = alloc_zeroed(1, sizeof *stock);
    *stock = (struct stock){.key.blob = *blob, .blob_transfer = blob_transfer};
    Wire__Blob wire = blob_to_wire(blob);
    stock->fetch = blob_transfer_fetch(blob_transfer, blob_transfer->options.source,
                                       (Wire__Blob *[]){&wire}, 1, true, on_fetched, stock);
    blob_map_put(&blob_transfer->stocks_by_hash, &stock->key);
    deque_push_back(&blob_transfer->stocks, stock);
    return stock;
}

void blob_transfer_relay(struct blob_transfer *blob_transfer, uint64_t peer,
                         const Wire__Transfer *want)
{
    struct blob blob;
    if (!blob_from_wire(&blob, &(Wire__Blob){.hash = want->hash, .size = want->blob_size}))
        return;
    struct stock *stock = blob_map_get(&blob_transfer->stocks_by_hash, &blob);
    if (want->kind == WIRE__TRANSFER__KIND__WRONG)
        catalog_doubt(blob_transfer->store, &blob);
    if (want->kind == WIRE__TRANSFER__KIND__WRONG ||
        (stock ? stock->waiting.count >= MAX_WAITING : blob_transfer->stocks.count >= MAX_STOCKS)) {
        blob_transfer->options.pass_on(blob_transfer->options.context, peer, want);
        return;
    }
    if (!stock)
        stock = add_stock(blob_transfer, &blob);
    struct order *order = alloc_zeroed(1, sizeof *order);
    *order = (struct order){peer, want->offset, want->size};
    deque_push_back(&stock->waiting, order);
    stock->idle_ticks = 0;
    serve(stock);
}

void relay_cache_progress(struct blob_transfer *blob_transfer, const struct blob *blob)
{
    struct stock *stock = blob_map_get(&blob_transfer->stocks_by_hash, blob);
    if (stock)
        serve(stock);
}

static void stock_free(void *pointer)
{
    struct stock *stock = pointer;
    blob_map_remove(&stock->blob_transfer->stocks_by_hash, &stock->key);
    blob_transfer_release(stock->fetch);
    deque_free(&stock->waiting, free);
    free(stock);
}

void relay_cache_tick(struct blob_transfer *blob_transfer)
{
    for (size_t left = blob_transfer->stocks.count; left > 0; left--) {
        struct stock *stock = deque_pop_front(&blob_transfer->stocks);
        serve(stock);
        if (stock->waiting.count || ++stock->idle_ticks <= IDLE_TICKS)
            deque_push_back(&blob_transfer->stocks, stock);
        else
            stock_free(stock);
    }
}

void relay_cache_close(struct blob_transfer *blob_transfer)
{
    deque_free(&blob_transfer->stocks, stock_free);
    map_free(&blob_transfer->stocks_by_hash, NULL);
}
