/* A blob that arrives in order, kept in a partial file and hashed on the way. One thread at a
 * time uses an intake, and a store has at most one for a blob. */
#pragma once

#include "base/deque.h"
#include "store/blob.h"
#include "store/seal.h"

struct intake {
    struct store *store;
    struct blob blob;
    char *path;
    EVP_MD_CTX *digest;
    uint64_t offset;  /* of the first byte that is neither written nor hashed */
    struct seal seal; /* of the partial file, unless offset is 0 */
    bool disturbed;   /* another process has changed that file, so a wrong hash may be its fault */
};

struct part {
    size_t size;
    uint8_t bytes[];
};

enum intake_result {
    INTAKE_OPEN,
    INTAKE_PRESENT,
    INTAKE_WRONG_HASH,
    INTAKE_MOVED, /* the partial file was cut or removed, and the intake goes on from its end */
    INTAKE_FAILED,
};

/* Pins the blob. True if there is a file of it, for intake_resume(). */
bool intake_start(struct intake *intake, struct store *store, const struct blob *blob);
/* Blocks. Hashes the whole file, which may prove sound, or else the partial one. */
enum intake_result intake_resume(struct intake *intake);
/* Blocks. Appends the parts, and commits the blob if it is whole. A wrong hash starts it over. */
enum intake_result intake_append(struct intake *intake, const struct deque *parts,
                                 struct error *error);
/* Leaves the partial file for a later intake. */
void intake_end(struct intake *intake);
