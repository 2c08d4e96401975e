#include "link/certificate.h"

#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { KEY_BYTES = 32, SIGNATURE_BYTES = 64, VERSION_3 = 2 };

bool certificate_check_support(struct error *error)
{
    const uint8_t zeros[KEY_BYTES] = {0};
    uint8_t signature[SIGNATURE_BYTES];
    EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, zeros, sizeof zeros);
    EVP_MD_CTX *context = alloc_check(EVP_MD_CTX_new());
    const bool signs =
        key && EVP_DigestSignInit(context, NULL, NULL, NULL, key) == 1 &&
        EVP_DigestSign(context, signature, &(size_t){sizeof signature}, zeros, sizeof zeros) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    return signs ||
           fail(error, "a pool needs Ed25519, which this host's OpenSSL does not offer, as may be "
                       "so in FIPS mode; use muster-static, which has its own, or `muster run -S`");
}

void certificate_require(bool succeeded)
{
    if (succeeded)
        return;
    if (!ERR_peek_error()) /* OpenSSL may have had no memory to record the cause */
        alloc_failed();
    ERR_print_errors_fp(stderr);
    abort();
}

void certificate_random(void *bytes, size_t size)
{
    certificate_require(RAND_bytes(bytes, (int)size) == 1);
}

uint64_t certificate_random_id(void)
{
    uint64_t number;
    /* OpenSSL's generator takes 2 ms to start, and a client on a local socket has no other use for
     * it. */
    certificate_require(getentropy(&number, sizeof number) == 0);
    return number % INT64_MAX + 1;
}

EVP_PKEY *certificate_new_key(void)
{
    uint8_t secret[KEY_BYTES];
    certificate_random(secret, sizeof secret);
    EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, secret, sizeof secret);
    OPENSSL_cleanse(secret, sizeof secret);
    certificate_require(key);
    return key;
}

static bool add_field(X509 *certificate, int field, const char *text)
{
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), field, MBSTRING_ASC,
                                      (const unsigned char *)text, -1, -1, 0);
}

static bool add_constraints(X509 *certificate, bool is_authority)
{
    BASIC_CONSTRAINTS constraints = {.ca = is_authority ? 0xff : 0};
    return X509_add1_ext_i2d(certificate, NID_basic_constraints, &constraints, 1, 0) == 1;
}

X509 *certificate_issue(const struct link_peer *subject, EVP_PKEY *subject_key, const X509 *issuer,
                        EVP_PKEY *issuer_key)
{
    X509 *made = X509_new();
    certificate_require(
        made && X509_set_version(made, VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), subject->id) &&
        add_field(made, NID_organizationalUnitName, link_role_name(subject->role)) &&
        add_field(made, NID_commonName, subject->name) &&
        X509_set_issuer_name(made, X509_get_subject_name(issuer ? issuer : made)) &&
        ASN1_TIME_set(X509_getm_notBefore(made), (time_t)subject->enrolled_unix_s) &&
        ASN1_TIME_set_string_X509(X509_getm_notAfter(made), "99991231235959Z") &&
        add_constraints(made, subject->role == LINK_COORDINATOR) &&
        X509_set_pubkey(made, subject_key) && X509_sign(made, issuer_key, NULL) > 0);
    return made;
}

bool certificate_subject(const X509 *certificate, struct link_peer *subject)
{
    X509_NAME *fields = X509_get_subject_name(certificate);
    char role[LINK_MAX_NAME_BYTES + 1];
    struct tm enrolled;
    if (!ASN1_TIME_to_tm(X509_get0_notBefore(certificate), &enrolled) ||
        !ASN1_INTEGER_get_uint64(&subject->id, X509_get0_serialNumber(certificate)) ||
        X509_NAME_get_text_by_NID(fields, NID_commonName, subject->name, sizeof subject->name) <
            0 ||
        X509_NAME_get_text_by_NID(fields, NID_organizationalUnitName, role, sizeof role) < 0)
        return false;
    subject->enrolled_unix_s = (uint64_t)timegm(&enrolled);
    for (subject->role = LINK_WORKER; subject->role <= LINK_COORDINATOR; subject->role++)
        if (strcmp(role, link_role_name(subject->role)) == 0)
            return true;
    return false;
}

struct digest certificate_pin(const X509 *certificate)
{
    struct digest pin;
    certificate_require(X509_digest(certificate, EVP_sha256(), pin.bytes, NULL));
    return pin;
}

struct digest certificate_key_hash(const X509 *certificate)
{
    struct digest hash;
    certificate_require(X509_pubkey_digest(certificate, EVP_sha256(), hash.bytes, NULL));
    return hash;
}
