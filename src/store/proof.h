/* Checks that a peer has the blobs that it names, and does not just know their hashes. A store
 * fetches only what it lacks, so without this a user could name another's file in a job, and then
 * read it. For each blob, the peer must send a part from a random place. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "store/store.h"

enum { PROOF_PART_BYTES = 32 * 1024 };

enum proof_state { PROOF_OPEN, PROOF_GIVEN, PROOF_FAILED };

/* The owner sets the first three fields, and zeroes the rest. */
struct proof {
    struct store *store;
    void *context;
    void (*send)(void *context, const Wire__Transfer *want);

    struct deque unasked;
    struct deque asked; /* the peer answers in this order */
    struct map added;
};

/* The store must have the blob, and keep it until the proof is freed. */
void proof_add(struct proof *proof, const struct blob *blob);
/* Asks for the first parts. */
enum proof_state proof_start(struct proof *proof);
/* Whether the transfer answers this proof, and not a pull. */
bool proof_awaits(const struct proof *proof, const Wire__Transfer *transfer);
enum proof_state proof_take(struct proof *proof, const Wire__Transfer *answer);
/* Leaves it ready for other blobs. */
void proof_clear(struct proof *proof);
