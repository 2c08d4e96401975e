/* Trades a token for a certificate, and stores that with the pool's addresses. It blocks, on a
 * loop of its own. */
#include "link/uplink.h"

#include "link/address.h"
#include "link/credentials.h"
#include "link/dial.h"
#include "link/link_private.h"
#include "link/peer.h"
#include "link/socket_dir.h"
#include "link/token.h"
#include "wire/proto.h"

#include <string.h>
#include <unistd.h>

/* A key is stored before it is shown, so that a retry after a lost answer spends no second use. */
#define PENDING_KEY "pending-key"

/* With LINK_SILENT_TICKS for each try, a new worker waits about a minute. */
enum { EXTRA_TRIES = 5 };

enum outcome { ENROLLED, FAILED, NEEDS_NEW_KEY };
enum purpose { ENROLLING, LOGGING_IN, REJOINING, COORDINATING };

struct enrolment {
    const char *directory;
    struct token token;
    bool via;
    bool patient; /* a member stays one while its pool is out of reach */
    bool unreached;
    uint32_t extra_tries;
    Wire__LinkRequest link_request;
    EVP_PKEY *key;
    Wire__CoordinatorGrant **grant; /* NULL but for a coordinator */
    struct dial *dial;
    enum outcome outcome;
    struct error *error;
};

static bool store(const struct enrolment *enrolment, const struct link *link,
                  const Wire__LinkReply *reply)
{
    struct credentials granted = {.key = enrolment->key,
                                  .certificate = credentials_decode(reply->certificate),
                                  .authority = SSL_get0_peer_certificate(link->stream.tls),
                                  .via = enrolment->via};
    EVP_PKEY *authority_key = NULL;
    if (enrolment->grant && reply->grant && !granted.certificate) {
        const ProtobufCBinaryData key = reply->grant->authority_key;
        granted.key = authority_key =
            EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, key.data, key.len);
        granted.certificate = authority_key ? X509_dup(granted.authority) : NULL;
        *enrolment->grant = proto_copy(reply->grant);
    }
    if (!granted.certificate)
        return fail(enrolment->error, "the coordinator sent no certificate");
    words_add(&granted.addresses, link->peer.address);
    const struct words *listed = &enrolment->token.addresses;
    for (size_t i = 0; i < listed->count; i++)
        if (!words_contain(&granted.addresses, listed->items[i]))
            words_add(&granted.addresses, listed->items[i]);
    if (reply->coordinators)
        credentials_learn(&granted, reply->coordinators, link->peer.address);
    const bool stored =
        credentials_store(&granted, enrolment->directory, CREDENTIALS_OF_MEMBER, enrolment->error);
    words_free(&granted.addresses);
    X509_free(granted.certificate);
    EVP_PKEY_free(authority_key);
    return stored;
}

static void on_answered(void *user, struct link *link, const Wire__LinkReply *reply)
{
    struct enrolment *enrolment = user;
    if (reply->refusal[0]) {
        error_format(enrolment->error, "the pool at %s refused: %s", link->peer.address,
                     reply->refusal);
        enrolment->outcome = reply->needs_new_key ? NEEDS_NEW_KEY : FAILED;
    } else if (store(enrolment, link, reply)) {
        enrolment->outcome = ENROLLED;
    }
    dial_close(enrolment->dial);
}

static void on_failed(void *user, const char *why, bool hopeless)
{
    struct enrolment *enrolment = user;
    enrolment->unreached = !hopeless;
    error_format(enrolment->error, "%s%s", why,
                 hopeless || enrolment->via
                     ? ""
                     : "; if it has another address by now, add @HOST:PORT to the token");
    dial_close(enrolment->dial);
}

static enum outcome enrol_with(struct enrolment *enrolment, const struct credentials *credentials)
{
    uv_loop_t loop;
    const int code = uv_loop_init(&loop);
    if (code) {
        error_format(enrolment->error, "cannot start an event loop: %s", uv_strerror(code));
        return FAILED;
    }
    const struct dial_plan plan = {.addresses = &enrolment->token.addresses,
                                   .tls = credentials_context(credentials, &enrolment->token.pin),
                                   .may_block = true,
                                   .extra_tries = enrolment->extra_tries,
                                   .link_request = &enrolment->link_request,
                                   .hooks = {.answered = on_answered, .failed = on_failed},
                                   .user = enrolment};
    enrolment->key = credentials->key;
    enrolment->outcome = FAILED;
    enrolment->dial = dial_open(&loop, &plan);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    SSL_CTX_free(plan.tls);
    return enrolment->outcome;
}

static enum outcome enrol_as_member(struct enrolment *enrolment)
{
    struct credentials current;
    if (!credentials_load(&current, enrolment->directory, CREDENTIALS_OF_MEMBER, enrolment->error))
        return NEEDS_NEW_KEY;
    const struct digest pin = certificate_pin(current.authority);
    const bool same_pool = memcmp(&pin, &enrolment->token.pin, sizeof pin) == 0;
    const enum outcome outcome = same_pool ? enrol_with(enrolment, &current) : NEEDS_NEW_KEY;
    credentials_free(&current);
    return enrolment->patient && enrolment->unreached ? ENROLLED : outcome;
}

static enum outcome enrol_as_newcomer(struct enrolment *enrolment)
{
    struct credentials pending;
    if (!credentials_load_or_make(&pending, enrolment->directory, PENDING_KEY, LINK_WORKER,
                                  enrolment->error))
        return FAILED;
    enrolment->extra_tries = enrolment->patient ? EXTRA_TRIES : 0;
    const enum outcome outcome = enrol_with(enrolment, &pending);
    credentials_free(&pending);
    if (outcome != FAILED)
        socket_dir_remove(enrolment->directory, PENDING_KEY);
    return outcome;
}

static bool obtain_certificate(struct enrolment *enrolment)
{
    const int lock_fd = socket_dir_lock(enrolment->directory, true, enrolment->error);
    if (lock_fd < 0)
        return false;
    enum outcome outcome = enrolment->grant ? NEEDS_NEW_KEY : enrol_as_member(enrolment);
    /* Twice, since a pending key may have been enrolled and revoked without our knowing. */
    for (uint32_t tries = 0; tries < 2 && outcome == NEEDS_NEW_KEY; tries++)
        outcome = enrol_as_newcomer(enrolment);
    close(lock_fd);
    return outcome == ENROLLED;
}

static bool check_vias(const struct words *vias, struct error *error)
{
    if (vias->count > UPLINK_MAX_VIAS)
        return fail(error, "--via may be given at most %d times", UPLINK_MAX_VIAS);
    for (size_t i = 0; i < vias->count; i++) {
        struct address address;
        if (!address_parse(vias->items[i], &address, error))
            return fail(error, "--via: %s", error->text);
        if (!address.host[0] || !address.port)
            return fail(error, "--via %s: give a member's HOST:PORT", vias->items[i]);
    }
    return true;
}

static void replace(struct words *addresses, const struct words *vias)
{
    words_free(addresses);
    for (size_t i = 0; i < vias->count; i++)
        if (!words_contain(addresses, vias->items[i]))
            words_add(addresses, vias->items[i]);
}

static bool store_vias(const char *directory, const struct words *vias, struct error *error)
{
    struct credentials current;
    if (!credentials_load(&current, directory, CREDENTIALS_OF_MEMBER, error))
        return fail(error, "--via needs a token from `muster invite` (%s)", error->text);
    replace(&current.addresses, vias);
    current.via = true;
    const bool stored = credentials_store(&current, directory, CREDENTIALS_OF_MEMBER, error);
    credentials_free(&current);
    return stored;
}

static bool enrol(const char *directory, const char *token, const char *name,
                  const struct words *vias, enum purpose purpose, Wire__CoordinatorGrant **grant,
                  struct error *error)
{
    if (!check_vias(vias, error))
        return false;
    if (!token)
        return !vias->count || store_vias(directory, vias, error);
    struct enrolment enrolment = {.directory = directory,
                                  .via = vias->count,
                                  .patient = purpose == REJOINING,
                                  .grant = grant,
                                  .link_request = WIRE__LINK_REQUEST__INIT,
                                  .error = error};
    if ((name && !peer_check_name(name, error)) || !certificate_check_support(error) ||
        !token_parse(token, &enrolment.token, error))
        return false;
    if (vias->count)
        replace(&enrolment.token.addresses, vias);
    char default_name[LINK_MAX_NAME_BYTES + 1];
    peer_default_name(default_name);
    enrolment.link_request.name = name ? proto_borrow(name) : default_name;
    enrolment.link_request.name_is_default = !name;
    enrolment.link_request.as_user = purpose == LOGGING_IN;
    enrolment.link_request.as_coordinator = purpose == COORDINATING;
    enrolment.link_request.secret =
        (ProtobufCBinaryData){.len = TOKEN_SECRET_BYTES, .data = enrolment.token.secret};
    const bool enrolled = obtain_certificate(&enrolment);
    words_free(&enrolment.token.addresses);
    return enrolled && (!enrolment.unreached || !vias->count || store_vias(directory, vias, error));
}

bool uplink_enrol(const char *directory, const char *token, const char *name, struct error *error)
{
    return enrol(directory, token, name, &(struct words){0}, ENROLLING, NULL, error);
}

bool uplink_log_in(const char *directory, const char *token, const char *name,
                   const struct words *vias, struct error *error)
{
    return enrol(directory, token, name, vias, LOGGING_IN, NULL, error);
}

bool uplink_rejoin(const char *directory, const char *token, const char *name,
                   const struct words *vias, struct error *error)
{
    return enrol(directory, token, name, vias, REJOINING, NULL, error);
}

Wire__CoordinatorGrant *uplink_enrol_coordinator(const char *directory, const char *token,
                                                 const char *name, struct error *error)
{
    Wire__CoordinatorGrant *grant = NULL;
    if (!enrol(directory, token, name, &(struct words){0}, COORDINATING, &grant, error)) {
        proto_free(grant);
        return NULL;
    }
    if (!grant)
        error_format(error, "the pool is too old to take another coordinator");
    return grant;
}
