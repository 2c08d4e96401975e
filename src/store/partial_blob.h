/* The disk side of a pull: it appends a blob's parts in order to a partial file, hashes them on
 * the way, and commits the blob only if the hash is right. The fetch syncs it. One thread at a time
 * uses a partial blob, and a store has at most one for a blob. */
#pragma once

#include "base/deque.h"
#include "store/blob.h"
#include "store/file_stamp.h"

struct partial_blob {
    struct store *store;
    struct blob blob;
    char *path;
    EVP_MD_CTX *digest;
    uint64_t offset;         /* of the first byte that is neither written nor hashed */
    struct file_stamp stamp; /* of the partial file, unless offset is 0 */
    bool disturbed; /* another process has changed that file, so a wrong hash may be its fault */
    bool unchecked; /* since the last check, it has taken bytes from a helper or an older file */
};

/* See part_checks.h. */
struct part_check {
    uint8_t bytes[16];
};

/* Of what the digest has seen so far. */
struct part_check part_check_of(const EVP_MD_CTX *digest);

struct blob_part {
    uint64_t sender_id;
    bool from_helper;
    bool has_check;
    struct part_check check;
    size_t size;
    uint8_t bytes[];
};

enum partial_blob_result {
    PARTIAL_BLOB_OPEN,
    PARTIAL_BLOB_PRESENT,
    PARTIAL_BLOB_WRONG_HASH,
    PARTIAL_BLOB_WRONG_PART, /* the one at offset has failed its check, and was not written */
    PARTIAL_BLOB_MOVED,      /* the file was cut, removed or doubted: go on from its new end */
    PARTIAL_BLOB_FAILED,
};

/* Pins the blob. True if there is a file of it, for partial_blob_resume(). */
bool partial_blob_start(struct partial_blob *partial, struct store *store, const struct blob *blob);
/* Blocks. Hashes the whole file, which may prove sound, or else the partial one. */
enum partial_blob_result partial_blob_resume(struct partial_blob *partial);
/* Blocks. Appends the parts, and commits the blob if it is whole. A wrong hash starts it over. */
enum partial_blob_result partial_blob_append(struct partial_blob *partial,
                                             const struct deque *parts, struct error *error);
/* Unpins the blob, and leaves the partial file so that a later pull can resume. */
void partial_blob_end(struct partial_blob *partial);
