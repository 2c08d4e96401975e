#include "store/relay_cache.h"

#include "store/catalog.h"
#include "store/part_server.h"
#include "store/pull.h"

#include <stdlib.h>

enum {
    IDLE_TICKS = 3,
    MAX_RELAYED_BLOBS = 65536,
    MAX_WAITING = 65536, /* for one blob; a descendant has 32 requests open */
};

/* A blob that descendants ask for. Its fetch pins it. */
struct relayed_blob {
    struct blob_key key;
    struct blob_transfer *blob_transfer;
    struct fetch *fetch;
    bool ended; /* the fetch has, well or badly */
    uint32_t idle_ticks;
    struct deque waiting;
};

struct part_request {
    uint64_t peer;
    uint64_t offset, size;
};

static void serve(struct relayed_blob *relayed)
{
    const uint64_t written = pull_written(relayed->blob_transfer, &relayed->key.blob);
    for (size_t left = relayed->waiting.count; left > 0; left--) {
        struct part_request *request = deque_pop_front(&relayed->waiting);
        const struct transfer_peer *peer = map_get(&relayed->blob_transfer->peers, request->peer);
        if (peer && !relayed->ended && request->offset + request->size > written) {
            deque_push_back(&relayed->waiting, request);
            continue;
        }
        if (peer)
            part_server_want(peer->server, &relayed->key.blob, request->offset, request->size,
                             true);
        free(request);
    }
}

static void on_fetched(void *context, struct fetch *fetch, const struct error *error)
{
    (void)fetch, (void)error; /* what cannot be read is passed on */
    struct relayed_blob *relayed = context;
    relayed->ended = true;
    serve(relayed);
}

static struct relayed_blob *add_relayed_blob(struct blob_transfer *blob_transfer,
                                             const struct blob *blob)
{
    struct relayed_blob *relayed = alloc_zeroed(1, sizeof *relayed);
    *relayed = (struct relayed_blob){.key.blob = *blob, .blob_transfer = blob_transfer};
    Wire__Blob wire = blob_to_wire(blob);
    relayed->fetch = blob_transfer_fetch(blob_transfer, blob_transfer->options.source,
                                         (Wire__Blob *[]){&wire}, 1, true, on_fetched, relayed);
    blob_map_put(&blob_transfer->relayed_by_hash, &relayed->key);
    deque_push_back(&blob_transfer->relayed, relayed);
    return relayed;
}

void blob_transfer_relay(struct blob_transfer *blob_transfer, uint64_t peer,
                         const Wire__Transfer *want)
{
    struct blob blob;
    if (!blob_from_wire(&blob, &(Wire__Blob){.hash = want->hash, .size = want->blob_size}))
        return;
    struct relayed_blob *relayed = blob_map_get(&blob_transfer->relayed_by_hash, &blob);
    if (want->kind == WIRE__TRANSFER__KIND__WRONG)
        catalog_doubt(blob_transfer->store, &blob);
    if (want->kind == WIRE__TRANSFER__KIND__WRONG ||
        (relayed ? relayed->waiting.count >= MAX_WAITING
                 : blob_transfer->relayed.count >= MAX_RELAYED_BLOBS)) {
        blob_transfer->options.pass_on(blob_transfer->options.context, peer, want);
        return;
    }
    if (!relayed)
        relayed = add_relayed_blob(blob_transfer, &blob);
    struct part_request *request = alloc_zeroed(1, sizeof *request);
    *request = (struct part_request){peer, want->offset, want->size};
    deque_push_back(&relayed->waiting, request);
    relayed->idle_ticks = 0;
    serve(relayed);
}

void relay_cache_progress(struct blob_transfer *blob_transfer, const struct blob *blob)
{
    struct relayed_blob *relayed = blob_map_get(&blob_transfer->relayed_by_hash, blob);
    if (relayed)
        serve(relayed);
}

static void relayed_blob_free(void *pointer)
{
    struct relayed_blob *relayed = pointer;
    blob_map_remove(&relayed->blob_transfer->relayed_by_hash, &relayed->key);
    blob_transfer_release(relayed->fetch);
    deque_free(&relayed->waiting, free);
    free(relayed);
}

void relay_cache_tick(struct blob_transfer *blob_transfer)
{
    for (size_t left = blob_transfer->relayed.count; left > 0; left--) {
        struct relayed_blob *relayed = deque_pop_front(&blob_transfer->relayed);
        serve(relayed);
        if (relayed->waiting.count || ++relayed->idle_ticks <= IDLE_TICKS)
            deque_push_back(&blob_transfer->relayed, relayed);
        else
            relayed_blob_free(relayed);
    }
}

void relay_cache_close(struct blob_transfer *blob_transfer)
{
    deque_free(&blob_transfer->relayed, relayed_blob_free);
    map_free(&blob_transfer->relayed_by_hash, NULL);
}
