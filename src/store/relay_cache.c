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
    struct courier *courier;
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
    const uint64_t written = pull_written(stock->courier, &stock->key.blob);
    for (size_t left = stock->waiting.count; left > 0; left--) {
        struct order *order = deque_pop_front(&stock->waiting);
        const struct peer *peer = map_get(&stock->courier->peers, order->peer);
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

static struct stock *add_stock(struct courier *courier, const struct blob *blob)
{
    struct stock *stock = alloc_zeroed(1, sizeof *stock);
    *stock = (struct stock){.key.blob = *blob, .courier = courier};
    Wire__Blob wire = blob_to_wire(blob);
    stock->fetch = courier_fetch(courier, courier->options.source, (Wire__Blob *[]){&wire}, 1, true,
                                 on_fetched, stock);
    blob_map_put(&courier->stocks_by_hash, &stock->key);
    deque_push_back(&courier->stocks, stock);
    return stock;
}

void courier_relay(struct courier *courier, uint64_t peer, const Wire__Transfer *want)
{
    struct blob blob;
    if (!blob_from_wire(&blob, &(Wire__Blob){.hash = want->hash, .size = want->blob_size}))
        return;
    struct stock *stock = blob_map_get(&courier->stocks_by_hash, &blob);
    if (want->kind == WIRE__TRANSFER__KIND__WRONG)
        catalog_doubt(courier->store, &blob);
    if (want->kind == WIRE__TRANSFER__KIND__WRONG ||
        (stock ? stock->waiting.count >= MAX_WAITING : courier->stocks.count >= MAX_STOCKS)) {
        courier->options.pass_on(courier->options.context, peer, want);
        return;
    }
    if (!stock)
        stock = add_stock(courier, &blob);
    struct order *order = alloc_zeroed(1, sizeof *order);
    *order = (struct order){peer, want->offset, want->size};
    deque_push_back(&stock->waiting, order);
    stock->idle_ticks = 0;
    serve(stock);
}

void depot_progress(struct courier *courier, const struct blob *blob)
{
    struct stock *stock = blob_map_get(&courier->stocks_by_hash, blob);
    if (stock)
        serve(stock);
}

static void stock_free(void *pointer)
{
    struct stock *stock = pointer;
    blob_map_remove(&stock->courier->stocks_by_hash, &stock->key);
    courier_release(stock->fetch);
    deque_free(&stock->waiting, free);
    free(stock);
}

void depot_tick(struct courier *courier)
{
    for (size_t left = courier->stocks.count; left > 0; left--) {
        struct stock *stock = deque_pop_front(&courier->stocks);
        serve(stock);
        if (stock->waiting.count || ++stock->idle_ticks <= IDLE_TICKS)
            deque_push_back(&courier->stocks, stock);
        else
            stock_free(stock);
    }
}

void depot_close(struct courier *courier)
{
    deque_free(&courier->stocks, stock_free);
    map_free(&courier->stocks_by_hash, NULL);
}
