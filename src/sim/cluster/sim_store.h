/* The files of one simulated node, in place of src/store. Computers, ports and runs call it.
 *
 * It assumes the worst of a real store: a file goes at the very moment when it has no pin and,
 * on the hub, no row of the ledger refers to it. So a pin that is missing for one step is found.
 * Each function that takes a list of Wire__Blob pointers frees that list. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "wire/message.h"

#include <stdbool.h>

struct computer;
struct sim;

#define SIM_STORE_FILE_NAME "file"

enum { SIM_STORE_HASH_BYTES = 32, SIM_STORE_BLOB_BYTES = 1 << 20 };

/* A zeroed one is empty and ready. */
struct sim_store {
    struct map pins;    /* counts, by a hash of the blob's hash */
    struct map fetched; /* messages whose blobs are pinned, by the number that the core knows */
    uint64_t fetches;
};

/* A regular file, whose contents are named by the three numbers. It needs proto_free(). */
Wire__File *sim_store_new_file(uint64_t kind, uint64_t job, uint64_t task);
struct deque sim_store_blobs_of(const Wire__Result *result);

bool sim_store_has(const struct computer *computer, struct deque blobs);
/* The files have been written or fetched, and each gets a pin. */
void sim_store_put(struct computer *computer, struct deque blobs);
/* The audit fails if a file is not there. */
void sim_store_pin(struct computer *computer, struct deque blobs);
/* The audit fails if a file has no pin. */
void sim_store_unpin(struct computer *computer, struct deque blobs);
/* The message's files have come. Returns the number of their pins, for EFFECT_DROP_PINS. */
uint64_t sim_store_add_fetch(struct computer *hub, const Wire__Message *message);
void sim_store_drop_fetch(struct computer *hub, uint64_t pins);
/* Draws whether a transfer to or from that computer breaks off, or fails its hash. */
bool sim_store_transfer_fails(const struct computer *computer);
/* Pins do not outlive a process. */
void sim_store_free(struct sim_store *store);
