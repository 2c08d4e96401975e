#include "link/gateway_private.h"

#include "wire/proto.h"

#include <string.h>
#include <time.h>

static void admit(struct gateway *gateway, struct link *link, const struct gateway_node *node)
{
    Wire__LinkReply verdict = WIRE__LINK_REPLY__INIT;
    verdict.coordinator = gateway->roster.reserved_name;
    link_send(link, &verdict, false);
    deque_remove(&gateway->strangers, link);
    link_admit(link, node->id, node->role, node->name, gateway->user);
    gateway->hooks.opened(link);
}

static void refuse(struct link *link, const char *why, bool needs_new_key)
{
    Wire__LinkReply verdict = WIRE__LINK_REPLY__INIT;
    verdict.refusal = proto_borrow(why);
    verdict.needs_new_key = needs_new_key;
    link_send(link, &verdict, false);
    link_finish(link, why);
}

static void check_member(struct gateway *gateway, struct link *link, X509 *certificate)
{
    struct link_peer subject;
    if (X509_verify(certificate, X509_get0_pubkey(gateway->credentials.authority)) != 1 ||
        !certificate_subject(certificate, &subject)) {
        refuse(link, "the certificate is from another pool", false);
        return;
    }
    const struct gateway_node *node = gateway_find(gateway, subject.id);
    /* A relay has no roster, and goes by the certificate. */
    struct gateway_node certified = {.id = subject.id, .role = subject.role};
    if (gateway->relay.is_revoked) {
        certified.revoked = gateway->relay.is_revoked(gateway->user, subject.id);
        memcpy(certified.name, subject.name, sizeof certified.name);
        node = &certified;
    }
    if (node && !node->revoked) {
        admit(gateway, link, node);
        return;
    }
    struct error why;
    error_format(&why, "the certificate of %s %s", subject.name,
                 node ? "was revoked" : "is not on this pool's roster");
    refuse(link, why.text, false);
}

static void send_certificate(const struct gateway *gateway, struct link *link,
                             const struct gateway_node *node, EVP_PKEY *key)
{
    struct link_peer subject = {.id = node->id, .role = node->role};
    memcpy(subject.name, node->name, sizeof subject.name);
    X509 *issued = certificate_issue(&subject, key, gateway->credentials.certificate,
                                     gateway->credentials.key);
    Wire__LinkReply verdict = WIRE__LINK_REPLY__INIT;
    verdict.certificate = credentials_encode(issued);
    link_send(link, &verdict, false);
    OPENSSL_free(verdict.certificate.data);
    X509_free(issued);
    link_blame(link, LINK_HUNG_UP, "enrolled"); /* which is no refusal to log */
    link_finish(link, "enrolled");
}

static void enrol(struct gateway *gateway, struct link *link, const X509 *certificate,
                  const Wire__LinkRequest *link_request)
{
    EVP_PKEY *key = X509_get0_pubkey(certificate);
    if (!key || !EVP_PKEY_is_a(key, "ED25519")) {
        refuse(link, "a node's key must be Ed25519", false);
        return;
    }
    const struct roster_request request = {
        .secret_hash = digest_of(link_request->secret.data, link_request->secret.len),
        .key_hash = certificate_key_hash(certificate),
        .name = link_request->name,
        .name_is_default = link_request->name_is_default,
        .as_user = link_request->as_user};
    const size_t known = gateway->roster.nodes.count;
    bool needs_new_key;
    struct error news;
    const struct gateway_node *node =
        roster_enrol(&gateway->roster, &request, (uint64_t)time(NULL), &needs_new_key, &news);
    if (!node) {
        refuse(link, news.text, needs_new_key);
        return;
    }
    send_certificate(gateway, link, node, key);
    if (gateway->roster.nodes.count > known) {
        error_format(&news, "enrolled %s as a %s, from %s", node->name, link_role_name(node->role),
                     link->peer.address);
        gateway->notice(gateway->user, news.text);
    }
}

void gateway_judge(struct gateway *gateway, struct link *link, const void *bytes, size_t size)
{
    Wire__LinkRequest *link_request = proto_unpack(&wire__link_request__descriptor, bytes, size);
    const SSL *tls = link->stream.tls;
    X509 *certificate = tls ? SSL_get0_peer_certificate(tls) : NULL;
    if (!link_request)
        refuse(link, "the first message is malformed", false);
    else if (!tls) /* only the directory's owner can reach its socket */
        admit(gateway, link, &(struct gateway_node){.role = LINK_USER, .name = ADDRESS_LOCAL});
    else if (!certificate)
        refuse(link, "no certificate was presented: join with a token from `muster invite`", false);
    else if (link_request->secret.len && !gateway->relay.client)
        enrol(gateway, link, certificate, link_request);
    else
        check_member(gateway, link, certificate);
    proto_free(link_request);
}
