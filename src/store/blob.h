/* Hashes bytes and files with SHA-256, and names blobs by their hash. The store uses it, as does
 * whatever else identifies contents, such as the cache of programs. It needs no open store, and
 * any thread may call it. */
#pragma once

#include "base/map.h"
#include "store/store.h"

#include <openssl/evp.h>

struct blob_name {
    char text[2 * STORE_HASH_BYTES + 1];
};

struct blob_name blob_name(const struct blob *blob);
/* Sets the hash; false unless name is one that blob_name() gives. */
bool blob_parse_name(struct blob *blob, const char *name);
bool blob_equal(const struct blob *one, const struct blob *other);

NEVER_NULL EVP_MD_CTX *blob_digest_start(void);
NEVER_NULL EVP_MD_CTX *blob_digest_copy(const EVP_MD_CTX *digest);
void blob_digest_add(EVP_MD_CTX *digest, const void *bytes, size_t size);
/* Adds the rest of a file, and writes it to copy_fd too unless that is -1. It stops once *size,
 * which counts the bytes, passes max_bytes. False with errno set. */
bool blob_digest_file(EVP_MD_CTX *digest, int fd, int copy_fd, uint64_t max_bytes, uint64_t *size);
/* Sets the hash, and starts the digest afresh. */
void blob_digest_finish(EVP_MD_CTX *digest, struct blob *blob);
struct blob blob_of_bytes(const void *bytes, size_t size);
/* Of the rest of a file. False with errno set. */
bool blob_of_file(int fd, struct blob *blob);
/* Of the file at path, which cannot block the caller by being a FIFO. False with errno set. */
bool blob_of_path(const char *path, struct blob *blob);
/* As blob_of_file(), with copy_fd and max_bytes as for blob_digest_file(). */
bool blob_of_copy(int fd, int copy_fd, uint64_t max_bytes, struct blob *blob);

/* The first member of whatever a map holds by hash. */
struct blob_key {
    struct blob blob;
    struct blob_key *next; /* whose hash begins alike */
};

void *blob_map_get(const struct map *map, const struct blob *blob);
void blob_map_put(struct map *map, struct blob_key *key);
void blob_map_remove(struct map *map, struct blob_key *key);
