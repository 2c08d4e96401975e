/* Computes the SHA-256 digests by which a pool knows certificates, keys and the secrets of
 * tokens. */
#pragma once

#include <openssl/sha.h>
#include <stdint.h>

struct digest {
    uint8_t bytes[SHA256_DIGEST_LENGTH];
};

static inline struct digest digest_of(const void *bytes, size_t size)
{
    struct digest digest;
    SHA256(bytes, size, digest.bytes);
    return digest;
}
