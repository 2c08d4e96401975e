/* A blob that arrives in order, kept in a partial file and hashed on the way. One thread at a
 * time uses an intake, and a store has at most one for a blob. */
#pragma once

#include "base/deque.h"
#include "store/blob.h"

struct intake {
    struct store *store;
    struct blob blob;
    char *path;
    EVP_MD_CTX *digest;
    uint64_t offset; /* of the first byte that is neither written nor hashed */
};

struct part {
    size_t size;
    uint8_t bytes[];
};

enum intake_result { INTAKE_OPEN, INTAKE_PRESENT, INTAKE_WRONG_HASH, INTAKE_FAILED };

/* Pins the blob. True if there is a partial file, for intake_resume(). */
bool intake_start(struct intake *intake, struct store *store, const struct blob *blob);
/* Blocks. Hashes the partial file, or starts over if that cannot be done. */
void intake_resume(struct intake *intake);
/* Blocks. Appends the parts, and commits the blob if it is whole. A wrong hash starts it over. */
enum intake_result intake_append(struct intake *intake, const struct deque *parts,
                                 struct error *error);
/* Leaves the partial file for a later intake. */
void intake_end(struct intake *intake);
