#include "link/uplink.h"

#include "link/credentials.h"
#include "link/dial.h"
#include "link/link_private.h"
#include "link/socket_dir.h"
#include "link/tls_sniffer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* With several coordinators, a silent leader must be left within five seconds. A command may fail
 * when it loses its link, and so waits a little longer than a worker. */
enum { WORKER_PATIENCE_TICKS = 2, CLIENT_PATIENCE_TICKS = 3 };

struct uplink {
    struct uplink_hooks hooks;
    void *user;
    char *directory;
    struct credentials credentials;
    struct digest pin;
    uint64_t pool;
    bool is_worker;
    SSL_CTX *tls;
    Wire__LinkRequest link_request;
    bool skips_gateway;
    bool follows; /* it dials the addresses that the directory has, whatever they become */
    uv_loop_t *loop;
    struct dial *dial;
};

static bool load(struct credentials *credentials, const char *directory,
                 struct uplink_identity *identity, struct error *error)
{
    if (!credentials_load(credentials, directory, CREDENTIALS_OF_MEMBER, error))
        return errno == ENOENT && fail(error, "%s has not joined a pool", directory);
    if (!credentials->addresses.count)
        return fail(error, "the credentials in %s name no address", directory);
    struct link_peer coordinator;
    certificate_subject(credentials->authority, &coordinator);
    *identity = (struct uplink_identity){.pool = coordinator.id};
    certificate_subject(credentials->certificate, &identity->self);
    snprintf(identity->self.address, sizeof identity->self.address, "%s",
             credentials->addresses.items[0]);
    return true;
}

bool uplink_identify(const char *directory, struct uplink_identity *identity, struct error *error)
{
    struct credentials credentials;
    const bool enrolled = load(&credentials, directory, identity, error);
    credentials_free(&credentials);
    return enrolled;
}

bool uplink_read_vias(const char *directory, struct words *vias, struct error *error)
{
    struct credentials credentials;
    const bool loaded = load(&credentials, directory, &(struct uplink_identity){0}, error);
    for (size_t i = 0; credentials.via && i < credentials.addresses.count; i++)
        words_add(vias, credentials.addresses.items[i]);
    credentials_free(&credentials);
    return loaded;
}

static void on_failed(void *user, const char *why, bool hopeless)
{
    struct uplink *uplink = user;
    if (hopeless) {
        dial_close(uplink->dial);
        uplink->dial = NULL;
    }
    (hopeless ? uplink->hooks.refused : uplink->hooks.down)(uplink->user, why);
}

static void on_answered(void *user, struct link *link, const Wire__LinkReply *reply)
{
    struct uplink *uplink = user;
    if (!reply) {
        uplink->hooks.up(uplink->user, link);
        return;
    }
    if (reply->refusal[0]) {
        on_failed(uplink, reply->refusal, true);
        return;
    }
    struct link_peer peer = {.id = uplink->pool, .role = LINK_COORDINATOR};
    if (link->stream.tls)
        certificate_subject(SSL_get0_peer_certificate(link->stream.tls), &peer);
    link_admit(link, peer.id, peer.role,
               peer.role == LINK_COORDINATOR ? reply->coordinator : peer.name, uplink->user);
    link->peer.enrolled_unix_s = peer.enrolled_unix_s;
    uplink->hooks.up(uplink->user, link);
}

static void on_received(void *user, const void *bytes, size_t size)
{
    const struct uplink *uplink = user;
    uplink->hooks.received(uplink->user, bytes, size);
}

static bool prepare_tls(struct uplink *uplink, struct error *error)
{
    struct uplink_identity identity;
    if (!load(&uplink->credentials, uplink->directory, &identity, error))
        return false;
    uplink->pool = identity.pool;
    uplink->is_worker = identity.self.role == LINK_WORKER;
    uplink->pin = certificate_pin(uplink->credentials.authority);
    uplink->tls = credentials_context(&uplink->credentials, &uplink->pin);
    return true;
}

static struct uplink *create(const char *directory, const struct uplink_hooks *hooks, void *user)
{
    struct uplink *uplink = alloc_zeroed(1, sizeof *uplink);
    *uplink = (struct uplink){.hooks = *hooks,
                              .user = user,
                              .directory = alloc_string(directory),
                              .link_request = WIRE__LINK_REQUEST__INIT};
    return uplink;
}

static int connect_locally(void *uplink, struct error *why)
{
    return socket_dir_connect(((struct uplink *)uplink)->directory, why);
}

static void on_announced(void *user, struct link *link, const Wire__Coordinators *coordinators)
{
    struct uplink *uplink = user;
    uplink->credentials.generation = uplink->tls ? coordinators->generation : 0;
    link_limit_patience(link, uplink->is_worker ? WORKER_PATIENCE_TICKS : CLIENT_PATIENCE_TICKS);
    if (uplink->follows)
        credentials_learn_in(uplink->directory, uplink->credentials.authority, coordinators,
                             link->peer.address);
}

static struct uplink *start(uv_loop_t *loop, struct uplink *uplink);

/* `muster redirect` leaves one address. */
static void on_retrying(void *user)
{
    struct uplink *uplink = user;
    struct credentials stored;
    if (!uplink->follows ||
        !credentials_load(&stored, uplink->directory, CREDENTIALS_OF_MEMBER, &(struct error){0}))
        return;
    struct words *addresses = &uplink->credentials.addresses;
    if (stored.addresses.count == 1 && !X509_cmp(stored.authority, uplink->credentials.authority) &&
        (addresses->count > 1 || !words_contain(addresses, stored.addresses.items[0]))) {
        dial_close(uplink->dial);
        words_free(addresses);
        words_add(addresses, stored.addresses.items[0]);
        start(uplink->loop, uplink);
    }
    credentials_free(&stored);
}

static struct uplink *start(uv_loop_t *loop, struct uplink *uplink)
{
    uplink->loop = loop;
    const struct dial_plan plan = {.connect = uplink->tls ? NULL : connect_locally,
                                   .addresses = &uplink->credentials.addresses,
                                   .tls = uplink->tls,
                                   .link_request =
                                       uplink->skips_gateway ? NULL : &uplink->link_request,
                                   .hooks = {on_answered, on_received, on_failed},
                                   .retrying = on_retrying,
                                   .announced = on_announced,
                                   .generation = uplink->credentials.generation,
                                   .user = uplink};
    uplink->dial = dial_open(loop, &plan);
    return uplink;
}

struct uplink *uplink_open(uv_loop_t *loop, enum uplink_route route, const char *directory,
                           const struct uplink_hooks *hooks, void *user, struct error *error)
{
    struct uplink *uplink = create(directory, hooks, user);
    uplink->skips_gateway = route == UPLINK_NODE;
    uplink->follows = route == UPLINK_TLS;
    if (route != UPLINK_TLS || prepare_tls(uplink, error))
        return start(loop, uplink);
    uplink_close(uplink);
    return NULL;
}

static int check_member(X509_STORE_CTX *store, void *authority)
{
    X509 *certificate = X509_STORE_CTX_get0_cert(store);
    if (X509_verify(certificate, X509_get0_pubkey(authority)) == 1 &&
        certificate_subject(certificate, &(struct link_peer){0}))
        return 1;
    X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
    return 0;
}

struct uplink *uplink_open_neighbour(uv_loop_t *loop, const char *directory, const char *address,
                                     const struct uplink_hooks *hooks, void *user,
                                     struct error *error)
{
    static const unsigned char protocols[] = "\x10" TLS_SNIFFER_PROTOCOL;
    _Static_assert(sizeof TLS_SNIFFER_PROTOCOL - 1 == 0x10, "a name follows its length");
    struct uplink *uplink = create(directory, hooks, user);
    if (!prepare_tls(uplink, error)) {
        uplink_close(uplink);
        return NULL;
    }
    words_free(&uplink->credentials.addresses);
    words_add(&uplink->credentials.addresses, address);
    SSL_CTX_set_cert_verify_callback(uplink->tls, check_member, uplink->credentials.authority);
    certificate_require(SSL_CTX_set_alpn_protos(uplink->tls, protocols, sizeof protocols - 1) == 0);
    return start(loop, uplink);
}

struct uplink *uplink_open_for_files(uv_loop_t *loop, const char *directory, const char *address,
                                     const struct uplink_hooks *hooks, void *user,
                                     struct error *error)
{
    struct uplink *uplink = uplink_open_neighbour(loop, directory, address, hooks, user, error);
    if (uplink)
        uplink->link_request.for_files = true;
    return uplink;
}

bool uplink_is_connecting(const struct uplink *uplink)
{
    return uplink->dial && dial_is_connecting(uplink->dial);
}

void uplink_close(struct uplink *uplink)
{
    if (!uplink)
        return;
    dial_close(uplink->dial);
    SSL_CTX_free(uplink->tls);
    credentials_free(&uplink->credentials);
    free(uplink->directory);
    free(uplink);
}
