#include "store/blob.h"

#include "base/console.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { READ_BYTES = 128 * 1024 };
static const char DIGITS[] = "0123456789abcdef";

bool blob_from_wire(struct blob *blob, const Wire__Blob *wire)
{
    if (!wire || wire->hash.len != STORE_HASH_BYTES || wire->size > STORE_MAX_BLOB_BYTES)
        return false;
    memcpy(blob->hash, wire->hash.data, STORE_HASH_BYTES);
    blob->size = wire->size;
    return true;
}

Wire__Blob blob_to_wire(const struct blob *blob)
{
    Wire__Blob wire = WIRE__BLOB__INIT;
    wire.hash = (ProtobufCBinaryData){STORE_HASH_BYTES, (uint8_t *)blob->hash};
    wire.size = blob->size;
    return wire;
}

struct blob_name blob_name(const struct blob *blob)
{
    struct blob_name name = {0};
    for (size_t i = 0; i < STORE_HASH_BYTES; i++) {
        name.text[2 * i] = DIGITS[blob->hash[i] >> 4];
        name.text[2 * i + 1] = DIGITS[blob->hash[i] & 15];
    }
    return name;
}

bool blob_parse_name(struct blob *blob, const char *name)
{
    const size_t length = strspn(name, DIGITS);
    if (length != 2 * sizeof blob->hash || name[length])
        return false;
    for (size_t i = 0; i < STORE_HASH_BYTES; i++)
        blob->hash[i] = (uint8_t)strtoul((char[]){name[2 * i], name[2 * i + 1], '\0'}, NULL, 16);
    return true;
}

static bool same_hash(const struct blob *one, const struct blob *other)
{
    return memcmp(one->hash, other->hash, STORE_HASH_BYTES) == 0;
}

bool blob_equal(const struct blob *one, const struct blob *other)
{
    return one->size == other->size && same_hash(one, other);
}

/* Hashing fails only for lack of memory, or where OpenSSL is told to use a module that it lacks. */
static void must(int result)
{
    if (result == 1)
        return;
    if (!ERR_peek_error() ||
        ERR_GET_REASON(ERR_peek_error()) == ERR_GET_REASON(ERR_R_MALLOC_FAILURE))
        alloc_failed();
    console_say("this host's OpenSSL does not offer SHA-256; use muster-static, which has its own");
    _exit(CONSOLE_FAILED);
}

EVP_MD_CTX *blob_digest_start(void)
{
    EVP_MD_CTX *digest = alloc_check(EVP_MD_CTX_new());
    must(EVP_DigestInit_ex(digest, EVP_sha256(), NULL));
    return digest;
}

EVP_MD_CTX *blob_digest_copy(const EVP_MD_CTX *digest)
{
    EVP_MD_CTX *copy = alloc_check(EVP_MD_CTX_new());
    must(EVP_MD_CTX_copy_ex(copy, digest));
    return copy;
}

void blob_digest_add(EVP_MD_CTX *digest, const void *bytes, size_t size)
{
    must(EVP_DigestUpdate(digest, bytes, size));
}

bool blob_digest_file(EVP_MD_CTX *digest, int fd, int copy_fd, uint64_t max_bytes, uint64_t *size)
{
    char *bytes = alloc_resize(NULL, READ_BYTES, 1);
    bool ok = true;
    for (*size = 0; ok && *size <= max_bytes;) {
        const ssize_t got = TEMP_FAILURE_RETRY(read(fd, bytes, READ_BYTES));
        ok = got >= 0;
        if (got <= 0)
            break;
        *size += (uint64_t)got;
        blob_digest_add(digest, bytes, (size_t)got);
        ok = copy_fd < 0 || file_write_all(copy_fd, bytes, (size_t)got);
    }
    free(bytes);
    return ok;
}

void blob_digest_finish(EVP_MD_CTX *digest, struct blob *blob)
{
    must(EVP_DigestFinal_ex(digest, blob->hash, NULL));
    must(EVP_DigestInit_ex(digest, NULL, NULL));
}

struct blob blob_of_bytes(const void *bytes, size_t size)
{
    struct blob blob = {.size = size};
    must(EVP_Digest(bytes, size, blob.hash, NULL, EVP_sha256(), NULL));
    return blob;
}

bool blob_of_copy(int fd, int copy_fd, uint64_t max_bytes, struct blob *blob)
{
    EVP_MD_CTX *digest = blob_digest_start();
    const bool read = blob_digest_file(digest, fd, copy_fd, max_bytes, &blob->size);
    const int code = errno;
    blob_digest_finish(digest, blob);
    EVP_MD_CTX_free(digest);
    errno = code;
    return read;
}

bool blob_of_file(int fd, struct blob *blob)
{
    return blob_of_copy(fd, -1, STORE_MAX_BLOB_BYTES, blob);
}

bool blob_of_path(const char *path, struct blob *blob)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const bool read = fd >= 0 && blob_of_file(fd, blob);
    file_close(&fd);
    return read;
}

uint64_t store_key(const uint8_t *hash)
{
    uint64_t key;
    memcpy(&key, hash, sizeof key);
    return key;
}

void *blob_map_get(const struct map *map, const struct blob *blob)
{
    struct blob_key *key = map_get(map, store_key(blob->hash));
    while (key && !same_hash(&key->blob, blob))
        key = key->next;
    return key;
}

void blob_map_put(struct map *map, struct blob_key *key)
{
    key->next = map_get(map, store_key(key->blob.hash));
    map_put(map, store_key(key->blob.hash), key);
}

void blob_map_remove(struct map *map, struct blob_key *key)
{
    struct blob_key *first = map_take(map, store_key(key->blob.hash));
    struct blob_key **link = &first;
    while (*link != key)
        link = &(*link)->next;
    *link = key->next;
    if (first)
        map_put(map, store_key(key->blob.hash), first);
}
