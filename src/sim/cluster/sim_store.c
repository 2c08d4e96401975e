#include "sim/cluster/sim_store.h"

#include "base/hash.h"
#include "ledger/browse/browse.h"
#include "sim/cluster/computer.h"
#include "wire/blobs.h"
#include "wire/proto.h"

#include <assert.h>
#include <stdlib.h>

Wire__File *sim_store_new_file(uint64_t kind, uint64_t job, uint64_t task)
{
    uint64_t hash[SIM_STORE_HASH_BYTES / sizeof(uint64_t)] = {0, job, task, kind};
    Wire__Blob blob = WIRE__BLOB__INIT;
    blob.hash = (ProtobufCBinaryData){sizeof hash, (uint8_t *)hash};
    blob.size = SIM_STORE_BLOB_BYTES;
    Wire__File file = WIRE__FILE__INIT;
    file.name = SIM_STORE_FILE_NAME;
    file.blob = &blob;
    return proto_copy(&file);
}

struct deque sim_store_blobs_of(const Wire__Result *result)
{
    struct deque blobs = {0};
    blobs_of_result(result, &blobs);
    return blobs;
}

static uint64_t key_of(const Wire__Blob *blob)
{
    return hash_add(HASH_START, blob->hash.data, blob->hash.len);
}

static bool has_blob(const struct computer *computer, const Wire__Blob *blob)
{
    const struct sim *sim = computer->sim;
    return map_get(&computer->store.pins, key_of(blob)) ||
           (computer == sim->hub && browse_needs_blob(&sim->sim_ledger_writer.ledger->sql,
                                                      blob->hash.data, blob->hash.len));
}

static bool has_all(const struct computer *computer, const struct deque *blobs)
{
    for (size_t i = 0; i < blobs->count; i++)
        if (!has_blob(computer, deque_at(blobs, i)))
            return false;
    return true;
}

bool sim_store_has(const struct computer *computer, struct deque blobs)
{
    const bool has = has_all(computer, &blobs);
    deque_free(&blobs, NULL);
    return has;
}

void sim_store_put(struct computer *computer, struct deque blobs)
{
    for (const Wire__Blob *blob; (blob = deque_pop_front(&blobs));) {
        uint64_t *count = map_get(&computer->store.pins, key_of(blob));
        if (!count) {
            count = alloc_zeroed(1, sizeof *count);
            map_put(&computer->store.pins, key_of(blob), count);
        }
        ++*count;
    }
    deque_free(&blobs, NULL);
}

void sim_store_pin(struct computer *computer, struct deque blobs)
{
    audit_demand(computer->sim, has_all(computer, &blobs), "files: %s pins one that is gone",
                 computer->name);
    sim_store_put(computer, blobs);
}

static void unpin(struct computer *computer, uint64_t key)
{
    uint64_t *count = map_get(&computer->store.pins, key);
    audit_demand(computer->sim, count, "files: %s releases one that it has not pinned",
                 computer->name);
    if (count && --*count == 0)
        free(map_take(&computer->store.pins, key));
}

void sim_store_unpin(struct computer *computer, struct deque blobs)
{
    for (const Wire__Blob *blob; (blob = deque_pop_front(&blobs));)
        unpin(computer, key_of(blob));
    deque_free(&blobs, NULL);
}

uint64_t sim_store_add_fetch(struct computer *hub, const Wire__Message *message)
{
    struct deque blobs = {0};
    blobs_of_message(message, &blobs);
    sim_store_put(hub, blobs);
    map_put(&hub->store.fetched, ++hub->store.fetches, proto_copy(message));
    return hub->store.fetches;
}

void sim_store_drop_fetch(struct computer *hub, uint64_t pins)
{
    Wire__Message *message = map_take(&hub->store.fetched, pins);
    assert(message);
    struct deque blobs = {0};
    blobs_of_message(message, &blobs);
    sim_store_unpin(hub, blobs);
    proto_free(message);
}

bool sim_store_transfer_fails(const struct computer *computer)
{
    struct sim *sim = computer->sim;
    return computer->transfers_mend_ms > sim->now_ms && rng_one_in(&sim->rng, 2);
}

void sim_store_free(struct sim_store *store)
{
    map_free(&store->pins, free);
    map_free(&store->fetched, proto_free);
}
