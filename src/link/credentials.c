#include "link/credentials.h"

#include "base/file.h"
#include "link/socket_dir.h"
#include "wire/link.pb-c.h"
#include "wire/proto.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

enum { KEY_BYTES = 32, MAX_FILE_BYTES = 64 << 10, MAX_CHAIN_BYTES = 4096 };

ProtobufCBinaryData credentials_encode(const X509 *certificate)
{
    ProtobufCBinaryData der = {0};
    const int size = i2d_X509((X509 *)certificate, &der.data); /* OpenSSL 1.1 lacks the const */
    certificate_require(size > 0);
    der.len = (size_t)size;
    return der;
}

X509 *credentials_decode(ProtobufCBinaryData der)
{
    const unsigned char *bytes = der.data;
    return der.len ? d2i_X509(NULL, &bytes, (long)der.len) : NULL;
}

static bool unpack(struct credentials *credentials, const struct buffer *bytes)
{
    Wire__Credentials *stored =
        proto_unpack(&wire__credentials__descriptor, bytes->data, bytes->size);
    if (!stored)
        return false;
    credentials->key = EVP_PKEY_new_raw_private_key(
        EVP_PKEY_ED25519, NULL, stored->private_key.data, stored->private_key.len);
    credentials->certificate = credentials_decode(stored->certificate);
    credentials->authority = credentials_decode(stored->authority);
    for (size_t i = 0; i < stored->n_addresses; i++)
        words_add(&credentials->addresses, stored->addresses[i]);
    credentials->via = stored->via;
    credentials->generation = stored->generation;
    proto_free(stored);
    struct link_peer subject;
    return credentials->key && credentials->certificate && credentials->authority &&
           X509_check_private_key(credentials->certificate, credentials->key) &&
           X509_verify(credentials->certificate, X509_get0_pubkey(credentials->authority)) == 1 &&
           certificate_subject(credentials->certificate, &subject) &&
           certificate_subject(credentials->authority, &subject);
}

bool credentials_load(struct credentials *credentials, const char *directory, const char *name,
                      struct error *error)
{
    *credentials = (struct credentials){0};
    char *path = alloc_format("%s/%s", directory, name);
    struct buffer bytes = {0};
    bool loaded =
        file_read_all(path, MAX_FILE_BYTES, &bytes) || fail_errno(error, "cannot read %s", path);
    if (loaded && !unpack(credentials, &bytes)) {
        credentials_free(credentials);
        loaded = certificate_check_support(error) && fail(error, "%s is damaged", path);
        errno = EINVAL;
    }
    buffer_free(&bytes);
    free(path);
    return loaded;
}

void credentials_make(struct credentials *credentials, const struct link_peer *subject,
                      const struct credentials *issuer)
{
    EVP_PKEY *key = certificate_new_key();
    X509 *certificate = certificate_issue(subject, key, issuer ? issuer->certificate : NULL,
                                          issuer ? issuer->key : key);
    *credentials = (struct credentials){
        key, certificate, .authority = X509_dup(issuer ? issuer->certificate : certificate)};
}

bool credentials_load_or_make(struct credentials *credentials, const char *directory,
                              const char *name, enum link_role role, struct error *error)
{
    if (credentials_load(credentials, directory, name, error))
        return true;
    if (errno != ENOENT || !certificate_check_support(error))
        return false;
    const struct link_peer self = {.id = certificate_random_id(), .role = role, .name = "muster"};
    credentials_make(credentials, &self, NULL);
    if (credentials_store(credentials, directory, name, error))
        return true;
    credentials_free(credentials);
    return false;
}

void credentials_pack(const struct credentials *credentials, struct buffer *bytes)
{
    uint8_t key[KEY_BYTES];
    Wire__Credentials stored = WIRE__CREDENTIALS__INIT;
    stored.private_key = (ProtobufCBinaryData){.len = sizeof key, .data = key};
    certificate_require(
        EVP_PKEY_get_raw_private_key(credentials->key, key, &stored.private_key.len));
    stored.certificate = credentials_encode(credentials->certificate);
    stored.authority = credentials_encode(credentials->authority);
    stored.addresses = credentials->addresses.items;
    stored.n_addresses = credentials->addresses.count;
    stored.via = credentials->via;
    stored.generation = credentials->generation;
    proto_pack(&stored, bytes);
    OPENSSL_free(stored.certificate.data);
    OPENSSL_free(stored.authority.data);
}

bool credentials_store(const struct credentials *credentials, const char *directory,
                       const char *name, struct error *error)
{
    struct buffer bytes = {0};
    credentials_pack(credentials, &bytes);
    const bool written = socket_dir_write(directory, name, &bytes, error);
    buffer_free(&bytes);
    return written;
}

bool credentials_learn(struct credentials *credentials, const Wire__Coordinators *coordinators,
                       const char *first)
{
    if (credentials->via || !coordinators->n_addresses ||
        coordinators->generation < credentials->generation)
        return false;
    struct words old = credentials->addresses, *addresses = &credentials->addresses;
    *addresses = (struct words){0};
    if (first)
        words_add(addresses, first);
    for (size_t i = 0; i < coordinators->n_addresses; i++)
        if (!words_contain(addresses, coordinators->addresses[i]))
            words_add(addresses, coordinators->addresses[i]);
    bool changed =
        coordinators->generation != credentials->generation || old.count != addresses->count;
    for (size_t i = 0; !changed && i < old.count; i++)
        changed = strcmp(old.items[i], addresses->items[i]) != 0;
    credentials->generation = coordinators->generation;
    words_free(&old);
    return changed;
}

void credentials_learn_in(const char *directory, const X509 *authority,
                          const Wire__Coordinators *coordinators, const char *first)
{
    struct error ignored; /* they are announced again with each link */
    struct credentials stored = {0};
    int lock_fd = socket_dir_lock(directory, false, &ignored);
    if (lock_fd >= 0 && credentials_load(&stored, directory, CREDENTIALS_OF_MEMBER, &ignored) &&
        !X509_cmp(stored.authority, authority) && credentials_learn(&stored, coordinators, first))
        credentials_store(&stored, directory, CREDENTIALS_OF_MEMBER, &ignored);
    credentials_free(&stored);
    file_close(&lock_fd);
}

void credentials_free(struct credentials *credentials)
{
    EVP_PKEY_free(credentials->key);
    X509_free(credentials->certificate);
    X509_free(credentials->authority);
    words_free(&credentials->addresses);
    *credentials = (struct credentials){0};
}

/* Whatever this says, the handshake also proves that the peer has its certificate's key. */
static int check_pin(X509_STORE_CTX *store, void *pin)
{
    const struct digest seen = certificate_pin(X509_STORE_CTX_get0_cert(store));
    if (!pin || memcmp(&seen, pin, sizeof seen) == 0)
        return 1;
    X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
    return 0;
}

/* The fastest first. */
#define CIPHERS "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384"

SSL_CTX *credentials_context(const struct credentials *credentials, struct digest *pin)
{
    SSL_CTX *context = SSL_CTX_new(pin ? TLS_client_method() : TLS_server_method());
    certificate_require(context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
                        SSL_CTX_set_ciphersuites(context, CIPHERS) &&
                        SSL_CTX_use_certificate(context, credentials->certificate) &&
                        SSL_CTX_use_PrivateKey(context, credentials->key) &&
                        SSL_CTX_set_num_tickets(context, 0));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(context, check_pin, pin);
    SSL_CTX_set_max_cert_list(context, MAX_CHAIN_BYTES);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_read_ahead(context, 1);
    /* Frames carry their lengths, so a stream that is cut short delivers no part of one. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS |
                                  SSL_MODE_NO_AUTO_CHAIN);
    return context;
}
