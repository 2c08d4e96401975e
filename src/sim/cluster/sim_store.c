#include "sim/cluster/sim_store.h"

#include "base/hash.h"
#include "ledger/browse.h"
#include "sim/cluster/computer.h"
#include "wire/blobs.h"
#include "wire/proto.h"

#include <stdlib.h>

struct deferred_unpin {
    uint64_t writes;
    uint64_t key;
};

Wire__File *sim_store_new_file(uint64_t kind, uint64_t job, uint64_t task)
{
    uint64_t hash[SIM_STORE_HASH_BYTES / sizeof(uint64_t)] = {0, job, task, kind};
    Wire__Blob blob = WIRE__BLOB__INIT;
    blob.hash = (ProtobufCBinaryData){sizeof hash, (uint8_t *)hash};
    blob.size = SIM_STORE_BLOB_BYTES;
    Wire__File file = WIRE__FILE__INIT;
    file.name = "file";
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

void sim_store_unpin_when_durable(struct computer *hub, struct deque blobs)
{
    const struct sim_ledger_writer *writer = &hub->sim->sim_ledger_writer;
    for (const Wire__Blob *blob; (blob = deque_pop_front(&blobs));) {
        struct deferred_unpin *deferred = alloc_zeroed(1, sizeof *deferred);
        *deferred = (struct deferred_unpin){writer->writes, key_of(blob)};
        deque_push_back(&hub->store.deferred, deferred);
    }
    deque_free(&blobs, NULL);
    if (!writer->pending.size && !writer->committing.size)
        sim_store_committed(hub, writer->writes);
}

void sim_store_committed(struct computer *hub, uint64_t writes)
{
    while (hub->store.deferred.count) {
        const struct deferred_unpin *oldest = deque_at(&hub->store.deferred, 0);
        if (oldest->writes > writes)
            return;
        unpin(hub, oldest->key);
        free(deque_pop_front(&hub->store.deferred));
    }
}

bool sim_store_transfer_fails(const struct computer *computer)
{
    struct sim *sim = computer->sim;
    return computer->transfers_mend_ms > sim->now_ms && rng_one_in(&sim->rng, 2);
}

void sim_store_free(struct sim_store *store)
{
    map_free(&store->pins, free);
    deque_free(&store->deferred, free);
}
