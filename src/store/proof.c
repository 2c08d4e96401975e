#include "store/proof.h"

#include "store/blob_transfer_state.h"
#include "store/catalog.h"

#include <assert.h>
#include <errno.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { MAX_ASKED = 64 };

struct challenge {
    struct blob_key key;
    uint64_t offset;
    size_t size;
};

void proof_add(struct proof *proof, const struct blob *blob)
{
    if (!blob->size || blob_map_get(&proof->added, blob))
        return;
    struct challenge *challenge = alloc_zeroed(1, sizeof *challenge);
    challenge->key.blob = *blob;
    challenge->size = MIN(blob->size, (uint64_t)PROOF_PART_BYTES);
    if (RAND_bytes((unsigned char *)&challenge->offset, sizeof challenge->offset) != 1)
        alloc_failed();
    challenge->offset %= blob->size - challenge->size + 1;
    blob_map_put(&proof->added, &challenge->key);
    deque_push_back(&proof->unasked, challenge);
}

enum proof_state proof_start(struct proof *proof)
{
    while (proof->unasked.count && proof->asked.count < MAX_ASKED) {
        struct challenge *challenge = deque_pop_front(&proof->unasked);
        deque_push_back(&proof->asked, challenge);
        Wire__Transfer want = blob_transfer_message(WIRE__TRANSFER__KIND__WANT,
                                                    &challenge->key.blob, challenge->offset);
        want.size = challenge->size;
        proof->send(proof->context, &want);
    }
    return proof->asked.count ? PROOF_OPEN : PROOF_GIVEN;
}

bool proof_awaits(const struct proof *proof, const Wire__Transfer *transfer)
{
    if (!proof->asked.count || (transfer->kind != WIRE__TRANSFER__KIND__PART &&
                                transfer->kind != WIRE__TRANSFER__KIND__MISSING))
        return false;
    const struct challenge *next = deque_at(&proof->asked, 0);
    return transfer->offset == next->offset && transfer->hash.len == STORE_HASH_BYTES &&
           memcmp(transfer->hash.data, next->key.blob.hash, STORE_HASH_BYTES) == 0;
}

static bool is_met(struct store *store, const struct challenge *challenge, ProtobufCBinaryData sent)
{
    struct catalog_reading reading;
    if (sent.len != challenge->size ||
        !catalog_start_reading(store, &challenge->key.blob, true, &reading))
        return false;
    uint8_t stored[PROOF_PART_BYTES];
    const bool read = TEMP_FAILURE_RETRY(pread(reading.fd, stored, sent.len,
                                               (off_t)challenge->offset)) == (ssize_t)sent.len;
    return catalog_end_reading(store, &challenge->key.blob, &reading) && read &&
           memcmp(stored, sent.data, sent.len) == 0;
}

enum proof_state proof_take(struct proof *proof, const Wire__Transfer *answer)
{
    assert(proof_awaits(proof, answer));
    struct challenge *challenge = deque_pop_front(&proof->asked);
    const bool met = is_met(proof->store, challenge, answer->data);
    blob_map_remove(&proof->added, &challenge->key);
    free(challenge);
    return met ? proof_start(proof) : PROOF_FAILED;
}

void proof_clear(struct proof *proof)
{
    map_free(&proof->added, NULL);
    deque_free(&proof->unasked, free);
    deque_free(&proof->asked, free);
}
