/* Answers the first frame of each connection to a gateway, and holds back certificates and
 * revocations until they are durable. */
#include "link/gateway_private.h"

#include "wire/proto.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* What to do for a node once a write is durable. */
struct deferred_action {
    enum { SEND_FIRST_CERTIFICATE, SEND_CERTIFICATE_AGAIN, DISCONNECT } kind;
    uint64_t write;
    const struct gateway_node *node;
    struct link *link; /* where a certificate goes */
};

static void admit(struct gateway *gateway, struct link *link, const struct gateway_node *node)
{
    Wire__LinkReply reply = WIRE__LINK_REPLY__INIT;
    reply.coordinator = gateway->admissions.reserved_name;
    reply.coordinators = gateway->coordinators;
    if (gateway->coordinators)
        link_beat_quickly(link);
    link_send(link, &reply, false);
    deque_remove(&gateway->strangers, link);
    link_admit(link, node->id, node->role, node->name, gateway->user);
    link->peer.enrolled_unix_s = node->enrolled_unix_s;
    memcpy(link->peer.owner, node->owner, sizeof link->peer.owner);
    gateway->hooks.opened(link);
}

/* Only the directory's owner can reach its socket, or has the authority's key. */
static void admit_local(struct gateway *gateway, struct link *link)
{
    struct gateway_node home = {.role = LINK_ADMIN, .name = ADDRESS_LOCAL};
    memcpy(home.owner, gateway->admissions.reserved_owner, sizeof home.owner);
    admit(gateway, link, &home);
}

static void refuse(struct link *link, const char *why, bool needs_new_key)
{
    Wire__LinkReply reply = WIRE__LINK_REPLY__INIT;
    reply.refusal = proto_borrow(why);
    reply.needs_new_key = needs_new_key;
    link_send(link, &reply, false);
    link_finish(link, why);
}

static bool is_certified(const struct gateway *gateway, X509 *certificate)
{
    return X509_verify(certificate, X509_get0_pubkey(gateway->credentials.authority)) == 1;
}

static void check_member(struct gateway *gateway, struct link *link, X509 *certificate)
{
    struct link_peer subject;
    if (!is_certified(gateway, certificate) || !certificate_subject(certificate, &subject)) {
        refuse(link, "the certificate is from another pool", false);
        return;
    }
    const struct gateway_node *node = gateway_find(gateway, subject.id);
    /* A relay does not know who has enrolled, and goes by the certificate. */
    struct gateway_node certified = {
        .id = subject.id, .role = subject.role, .enrolled_unix_s = subject.enrolled_unix_s};
    if (gateway->relay.is_revoked) {
        certified.revoked = gateway->relay.is_revoked(gateway->user, &subject);
        memcpy(certified.name, subject.name, sizeof certified.name);
        node = &certified;
    }
    /* A coordinator has issued this one for its own slots. */
    if (node && node->role == LINK_COORDINATOR && subject.role == LINK_WORKER) {
        certified = *node;
        certified.role = LINK_WORKER;
        node = &certified;
    }
    if (node && !node->revoked) {
        admit(gateway, link, node);
        return;
    }
    struct error why;
    error_format(
        &why, "the certificate of %s %s", subject.name,
        !node ? "is not on this pool's roster: it was revoked, was away for too long, or came "
                "after the backup that was restored; it needs a token from `muster invite`"
        : gateway->relay.is_revoked ? "was revoked, or forgotten after a long absence"
                                    : "was revoked");
    refuse(link, why.text, false);
}

static void send_grant(struct gateway *gateway, struct link *link, const struct gateway_node *node)
{
    struct error why = {.text = "this pool takes no other coordinator"};
    if (!gateway->expect_coordinator || !gateway->expect_coordinator(gateway->user, &why)) {
        refuse(link, why.text, false);
        return;
    }
    uint8_t key[32];
    Wire__CoordinatorGrant grant = WIRE__COORDINATOR_GRANT__INIT;
    grant.authority_key = (ProtobufCBinaryData){sizeof key, key};
    certificate_require(
        EVP_PKEY_get_raw_private_key(gateway->credentials.key, key, &grant.authority_key.len));
    grant.id = node->id;
    grant.name = proto_borrow(node->name);
    Wire__LinkReply reply = WIRE__LINK_REPLY__INIT;
    reply.grant = &grant;
    reply.coordinators = gateway->coordinators;
    link_send(link, &reply, false);
    link_set_cause(link, LINK_HUNG_UP, "enrolled");
    link_finish(link, "enrolled");
}

static void send_certificate(const struct gateway *gateway, struct link *link,
                             const struct gateway_node *node)
{
    EVP_PKEY *key = X509_get0_pubkey(SSL_get0_peer_certificate(link->stream.tls));
    struct link_peer subject = {
        .id = node->id, .role = node->role, .enrolled_unix_s = node->enrolled_unix_s};
    memcpy(subject.name, node->name, sizeof subject.name);
    X509 *issued = certificate_issue(&subject, key, gateway->credentials.certificate,
                                     gateway->credentials.key);
    Wire__LinkReply reply = WIRE__LINK_REPLY__INIT;
    reply.certificate = credentials_encode(issued);
    reply.coordinators = gateway->coordinators;
    link_send(link, &reply, false);
    OPENSSL_free(reply.certificate.data);
    X509_free(issued);
    link_set_cause(link, LINK_HUNG_UP, "enrolled"); /* which is no refusal to log */
    link_finish(link, "enrolled");
}

static void disconnect(struct gateway *gateway, uint64_t id)
{
    /* The node hears why when it dials again. */
    size_t cursor = 0;
    for (struct link *link; (link = map_next(&gateway->links, &cursor));)
        if (link->peer.id == id)
            link_close(link, "its certificate was revoked");
    if (gateway->revoked)
        gateway->revoked(gateway->revoked_context, id);
}

static void perform(struct gateway *gateway, const struct deferred_action *action)
{
    const struct gateway_node *node = action->node;
    if (action->kind == DISCONNECT)
        disconnect(gateway, node->id);
    /* A node that gave up waiting gets its certificate when it asks again. */
    if (!action->link || link_is_ending(action->link))
        return;
    if (node->role == LINK_COORDINATOR)
        send_grant(gateway, action->link, node);
    else
        send_certificate(gateway, action->link, node);
    if (action->kind == SEND_FIRST_CERTIFICATE) {
        struct error news;
        error_format(&news, "enrolled %s as %s %s, from %s", node->name,
                     link_role_article(node->role), link_role_name(node->role),
                     action->link->peer.address);
        gateway->notice(gateway->user, news.text);
    }
}

void gateway_committed(struct gateway *gateway, uint64_t write)
{
    assert(write >= gateway->committed);
    gateway->committed = write;
    while (gateway->deferred.count) {
        struct deferred_action *oldest = deque_at(&gateway->deferred, 0);
        if (!gateway_is_durable(gateway, oldest->write))
            return;
        deque_pop_front(&gateway->deferred);
        perform(gateway, oldest);
        free(oldest);
    }
}

static void defer(struct gateway *gateway, struct deferred_action action)
{
    struct deferred_action *copy = alloc_zeroed(1, sizeof *copy);
    *copy = action;
    copy->write = gateway->last_write;
    deque_push_back(&gateway->deferred, copy);
    gateway_committed(gateway, gateway->committed);
}

void gateway_forget_link(struct gateway *gateway, const struct link *link)
{
    for (size_t i = 0; i < gateway->deferred.count; i++) {
        struct deferred_action *action = deque_at(&gateway->deferred, i);
        if (action->link == link) {
            deque_remove(&gateway->deferred, action);
            free(action);
            return;
        }
    }
}

uint64_t gateway_last_write(const struct gateway *gateway)
{
    return gateway->last_write;
}

bool gateway_is_durable(const struct gateway *gateway, uint64_t write)
{
    return write <= gateway->committed;
}

bool gateway_revoke(struct gateway *gateway, const char *name, struct error *error)
{
    struct deque revoked = {0};
    const bool found = admissions_revoke(&gateway->admissions, name, &revoked, error);
    for (size_t i = 0; i < revoked.count; i++)
        defer(gateway, (struct deferred_action){DISCONNECT, .node = deque_at(&revoked, i)});
    deque_free(&revoked, NULL);
    return found;
}

void gateway_age(struct gateway *gateway, const struct gateway_ageing *ageing)
{
    if (gateway->deferred.count) /* each points to a node */
        return;
    admissions_age(&gateway->admissions, ageing, (uint64_t)time(NULL));
    size_t cursor = 0;
    for (struct link *link; (link = map_next(&gateway->links, &cursor));)
        if (link->admitted && link->peer.id && !gateway_find(gateway, link->peer.id))
            link_close(link, "the pool has forgotten it");
}

void gateway_note_return(struct gateway *gateway, uint64_t id)
{
    admissions_note_return(&gateway->admissions, id);
}

void gateway_keep_owner(struct gateway *gateway)
{
    admissions_keep_owner(&gateway->admissions);
}

Wire__Revoked *gateway_list_refused(const struct gateway *gateway)
{
    Wire__Revoked *list = proto_new(&wire__revoked__descriptor);
    list->whole = true;
    list->forgotten_before = gateway->admissions.forgotten_before;
    list->nodes = alloc_zeroed(gateway->admissions.nodes.count, sizeof *list->nodes);
    list->kept = alloc_zeroed(gateway->admissions.nodes.count, sizeof *list->kept);
    const struct gateway_node *node;
    for (size_t i = 0; (node = gateway_node_at(gateway, i)); i++) {
        if (node->revoked)
            list->nodes[list->n_nodes++] = node->id;
        else if (node->enrolled_unix_s < list->forgotten_before)
            list->kept[list->n_kept++] = node->id;
    }
    return list;
}

static void enrol(struct gateway *gateway, struct link *link, X509 *certificate,
                  const Wire__LinkRequest *link_request)
{
    EVP_PKEY *key = X509_get0_pubkey(certificate);
    if (!key || EVP_PKEY_id(key) != EVP_PKEY_ED25519) {
        refuse(link, "a node's key must be Ed25519", false);
        return;
    }
    const struct admissions_request request = {
        .secret_hash = digest_of(link_request->secret.data, link_request->secret.len),
        .key_hash = certificate_key_hash(certificate),
        .new_id = certificate_random_id(),
        .name = link_request->name,
        .name_is_default = link_request->name_is_default,
        .as_user = link_request->as_user,
        .as_coordinator = link_request->as_coordinator,
        .was_certified = is_certified(gateway, certificate)};
    const size_t known = gateway->admissions.nodes.count;
    bool needs_new_key;
    struct error why;
    const struct gateway_node *node = admissions_enrol(&gateway->admissions, &request,
                                                       (uint64_t)time(NULL), &needs_new_key, &why);
    if (!node) {
        refuse(link, why.text, needs_new_key);
        return;
    }
    link_hold(link, true); /* so that it asks only once */
    const bool is_new = gateway->admissions.nodes.count > known;
    defer(gateway,
          (struct deferred_action){is_new ? SEND_FIRST_CERTIFICATE : SEND_CERTIFICATE_AGAIN,
                                   .node = node, .link = link});
}

void gateway_answer(struct gateway *gateway, struct link *link, const void *bytes, size_t size)
{
    Wire__LinkRequest *link_request = proto_unpack(&wire__link_request__descriptor, bytes, size);
    const SSL *tls = link->stream.tls;
    X509 *certificate = tls ? SSL_get0_peer_certificate(tls) : NULL;
    link->peer.for_files = link_request && link_request->for_files;
    if (!link_request)
        refuse(link, "the first message is malformed", false);
    else if (tls && !certificate)
        refuse(link, "no certificate was presented: join with a token from `muster invite`", false);
    else if (tls && link_request->secret.len && !gateway->relay.client)
        enrol(gateway, link, certificate, link_request);
    else if (!tls ||
             (!gateway->relay.client && !X509_cmp(certificate, gateway->credentials.authority)))
        admit_local(gateway, link);
    else
        check_member(gateway, link, certificate);
    proto_free(link_request);
}
