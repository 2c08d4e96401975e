/* Issues and reads a pool's certificates, for gateways and uplinks. The serial number is the node's
 * id, CN its name, OU its role, and notBefore the time of its enrolment. The coordinator goes by
 * its own record of that id, in which the users of release 0.1 are admins.
 *
 * The authority is also the coordinator's own certificate. A member accepts only the very
 * certificate that it pinned, so none that the authority issues can pass for it. No check reads a
 * clock. */
#pragma once

#include "link/digest.h"
#include "link/link.h"

#include <openssl/ssl.h>

#if OPENSSL_VERSION_NUMBER < 0x30000000
#define SSL_get0_peer_certificate(tls) SSL_SESSION_get0_peer(SSL_get_session(tls))
#define SSL_OP_IGNORE_UNEXPECTED_EOF 0
#endif

/* Whether this host's OpenSSL signs with Ed25519, which one in FIPS mode may refuse. It comes
 * before the first key or certificate is made. */
bool certificate_check_support(struct error *error);
/* For OpenSSL calls that fail only for want of memory or randomness: it aborts. */
void certificate_require(bool succeeded);
void certificate_random(void *bytes, size_t size);
/* Not 0, and below 2^63. */
uint64_t certificate_random_id(void);
EVP_PKEY *certificate_new_key(void);

/* With no issuer, the certificate signs itself. */
X509 *certificate_issue(const struct link_peer *subject, EVP_PKEY *subject_key, const X509 *issuer,
                        EVP_PKEY *issuer_key);
/* Fills in all but the address. False if this is no certificate of ours. */
bool certificate_subject(const X509 *certificate, struct link_peer *subject);
struct digest certificate_pin(const X509 *certificate);
struct digest certificate_key_hash(const X509 *certificate);
