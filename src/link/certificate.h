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

#include <openssl/x509.h>

/* For OpenSSL calls that fail only for want of memory or randomness: it aborts. */
void certificate_require(bool succeeded);
void certificate_random(void *bytes, size_t size);
/* Not 0, and below 2^63. */
uint64_t certificate_random_id(void);

/* With no issuer, the certificate signs itself. */
X509 *certificate_issue(const struct link_peer *subject, EVP_PKEY *subject_key, const X509 *issuer,
                        EVP_PKEY *issuer_key);
/* Fills in all but the address. False if this is no certificate of ours. */
bool certificate_subject(const X509 *certificate, struct link_peer *subject);
struct digest certificate_pin(const X509 *certificate);
struct digest certificate_key_hash(const X509 *certificate);
