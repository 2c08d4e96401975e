/* Stores a node's private key, its certificate, its pool's authority and the pool's addresses in
 * one file that only the owner can read, and makes TLS contexts from them. Gateways and uplinks
 * use it. The file is replaced whole, so a crash leaves the old one or the new one. */
#pragma once

#include "base/buffer.h"
#include "base/words.h"
#include "link/certificate.h"
#include "wire/link.pb-c.h"

#include <openssl/ssl.h>
#include <protobuf-c/protobuf-c.h>

#define CREDENTIALS_OF_MEMBER "credentials"
#define CREDENTIALS_OF_AUTHORITY "authority"

struct credentials {
    EVP_PKEY *key;
    X509 *certificate;
    X509 *authority;
    struct words addresses; /* the coordinator's, the likeliest first */
    bool via;               /* they are members' instead, who relay */
    uint64_t generation;    /* the latest of a pool with several coordinators, or 0 */
};

/* These two leave credentials zeroed on failure. The first sets errno to ENOENT if there is no such
 * file; the second then stores a new key, with a certificate that is its own authority. */
bool credentials_load(struct credentials *credentials, const char *directory, const char *name,
                      struct error *error);
bool credentials_load_or_make(struct credentials *credentials, const char *directory,
                              const char *name, enum link_role role, struct error *error);
/* With a new key. If issuer is NULL, they are their own authority. */
void credentials_make(struct credentials *credentials, const struct link_peer *subject,
                      const struct credentials *issuer);
/* Appends what their file holds. */
void credentials_pack(const struct credentials *credentials, struct buffer *bytes);
bool credentials_store(const struct credentials *credentials, const char *directory,
                       const char *name, struct error *error);
/* Takes the addresses that a pool's coordinators have announced in place of the others, unless they
 * are of an earlier generation or the node goes through relays. first, which may be NULL, is one
 * that has just worked. True if anything has changed. */
bool credentials_learn(struct credentials *credentials, const Wire__Coordinators *coordinators,
                       const char *first);
/* The same for those of a member in that directory, if they are of that authority and it can. */
void credentials_learn_in(const char *directory, const X509 *authority,
                          const Wire__Coordinators *coordinators, const char *first);
void credentials_free(struct credentials *credentials);

/* For dialling the coordinator with this pin, which must outlive every handshake. With no pin it is
 * for the gateway, and lets any certificate through, so that a refusal can give its reason. */
SSL_CTX *credentials_context(const struct credentials *credentials, struct digest *pin);

/* The caller frees the bytes with OPENSSL_free(). */
ProtobufCBinaryData credentials_encode(const X509 *certificate);
X509 *credentials_decode(ProtobufCBinaryData der);
