#include "api/message/direct_links.h"

#include "link/address.h"
#include "link/link_private.h"
#include "link/listener.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    KEY_BYTES = 32,
    BUSY_FRAMES = 8, /* names and farewells go to everybody, and are worth no link */
    REDIAL_MS = 5000,
    MAX_SPARE_LINKS = 64,
};

struct direct_links_peer {
    struct link *link;
    uint32_t frames;
    uint64_t next_dial_ms;
};

void direct_links_make_secret(Wire__GroupRoll *roll)
{
    roll->private_key = (ProtobufCBinaryData){KEY_BYTES, alloc_zeroed(1, KEY_BYTES)};
    certificate_random(roll->private_key.data, KEY_BYTES);
    EVP_PKEY *key =
        EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, roll->private_key.data, KEY_BYTES);
    certificate_require(key);
    const struct link_peer subject = {certificate_random_id(), LINK_WORKER, .name = "group"};
    X509 *certificate = certificate_issue(&subject, key, NULL, key);
    const ProtobufCBinaryData der = credentials_encode(certificate);
    roll->certificate = (ProtobufCBinaryData){der.len, (uint8_t *)alloc_bytes(der.data, der.len)};
    OPENSSL_free(der.data);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

/* If both have dialled, both links stay, and each end writes to the first that it has. */
static void adopt(struct direct_links *direct_links, struct link *link, uint32_t member)
{
    link_set_user(link, &direct_links->peers[member]);
    if (direct_links->peers[member].link)
        return;
    direct_links->peers[member].link = link;
    direct_links->hooks.changed(direct_links->hooks.context, member);
}

static void on_opened(struct link *link)
{
    struct direct_links *direct_links = link->owner;
    const X509 *certificate = SSL_get0_peer_certificate(link->stream.tls);
    const struct digest shown = certificate ? certificate_pin(certificate) : (struct digest){0};
    if (memcmp(&shown, &direct_links->pin, sizeof shown) != 0) {
        link_close(link, "the peer is not of this group");
        return;
    }
    struct direct_links_peer *dialled = link_user(link);
    link_admit(link, 0, LINK_WORKER, "", dialled);
    if (!dialled)
        return;
    Wire__GroupNote greeting = WIRE__GROUP_NOTE__INIT;
    greeting.from = direct_links->self;
    greeting.to = (uint32_t)(dialled - direct_links->peers);
    link_send(link, &greeting, false);
    adopt(direct_links, link, greeting.to);
}

/* A note on a link has no other field, so its frame follows a tag and a length. To unpack it would
 * copy every byte of a move once more. */
static size_t find_frame(const uint8_t *note, size_t size)
{
    size_t last = 1;
    while (last < size && note[last] & 0x80)
        last++;
    return last < size ? last + 1 : size;
}

static void on_received(struct link *link, const void *bytes, size_t size)
{
    struct direct_links *direct_links = link->owner;
    const struct direct_links_peer *peer = link_user(link);
    if (peer) {
        const size_t start = find_frame(bytes, size);
        direct_links->hooks.received(direct_links->hooks.context,
                                     (uint32_t)(peer - direct_links->peers),
                                     (const char *)bytes + start, size - start);
        return;
    }
    Wire__GroupNote *greeting = proto_unpack(&wire__group_note__descriptor, bytes, size);
    if (greeting && greeting->from < direct_links->members && greeting->to == direct_links->self)
        adopt(direct_links, link, greeting->from);
    else
        link_close(link, "the peer wants another member");
    proto_free(greeting);
}

static void on_closed(struct link *link, const char *why)
{
    (void)why;
    struct direct_links *direct_links = link->owner;
    struct direct_links_peer *peer = link_user(link);
    deque_remove(&direct_links->links, link);
    if (!peer || peer->link != link)
        return;
    peer->link = NULL;
    direct_links->hooks.changed(direct_links->hooks.context,
                                (uint32_t)(peer - direct_links->peers));
}

static void open_link(struct direct_links *direct_links, int fd, struct direct_links_peer *dialled)
{
    static const struct link_hooks hooks = {on_opened, on_received, on_closed};
    struct error ignored;
    struct link *link =
        link_open(direct_links->loop,
                  stream_of_socket(fd, dialled ? direct_links->client : direct_links->server),
                  &hooks, direct_links, &ignored);
    if (!link)
        return;
    link_set_user(link, dialled);
    deque_push_back(&direct_links->links, link);
}

static void on_accepted(void *user, int fd, const struct sockaddr *peer)
{
    (void)peer;
    struct direct_links *direct_links = user;
    if (direct_links->links.count < 2 * direct_links->members + MAX_SPARE_LINKS)
        open_link(direct_links, fd, NULL);
    else
        close(fd);
}

static void on_starved(void *user, int code)
{
    (void)user, (void)code;
}

void direct_links_listen(struct direct_links *direct_links, const char *host)
{
    struct address wanted = {.has_port = true}, bound;
    snprintf(wanted.host, sizeof wanted.host, "%s", host);
    char text[LINK_MAX_ADDRESS_BYTES + 1];
    address_format(&wanted, text);
    struct error ignored;
    direct_links->fd = address_listen(direct_links->loop, text, &bound, &ignored);
    if (direct_links->fd >= 0)
        address_format(&bound, direct_links->address);
}

bool direct_links_start(struct direct_links *direct_links, const Wire__GroupRoll *roll)
{
    static const struct listener_hooks hooks = {on_accepted, on_starved};
    struct credentials credentials = {.key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL,
                                                                          roll->private_key.data,
                                                                          roll->private_key.len),
                                      .certificate = credentials_decode(roll->certificate)};
    const bool sound = credentials.key && credentials.certificate &&
                       X509_check_private_key(credentials.certificate, credentials.key);
    if (sound) {
        direct_links->pin = certificate_pin(credentials.certificate);
        direct_links->server = credentials_context(&credentials, NULL);
        direct_links->client = credentials_context(&credentials, &direct_links->pin);
        direct_links->peers = alloc_zeroed(direct_links->members, sizeof *direct_links->peers);
        if (direct_links->address[0])
            direct_links->listener =
                listener_open(direct_links->loop, direct_links->fd, &hooks, direct_links);
    }
    credentials_free(&credentials);
    return sound;
}

static void dial(struct direct_links *direct_links, struct direct_links_peer *peer,
                 const char *text)
{
    struct address address;
    struct error ignored;
    uv_getaddrinfo_t request;
    peer->next_dial_ms = uv_now(direct_links->loop) + REDIAL_MS;
    if (!address_parse(text, &address, &ignored) ||
        address_resolve(direct_links->loop, &request, &address, NULL) != 0)
        return;
    const int fd = address_connect(request.addrinfo, &ignored);
    uv_freeaddrinfo(request.addrinfo);
    if (fd >= 0)
        open_link(direct_links, fd, peer);
}

bool direct_links_has_link(const struct direct_links *direct_links, uint32_t member)
{
    return direct_links->peers && direct_links->peers[member].link;
}

bool direct_links_send(struct direct_links *direct_links, uint32_t member, const char *address,
                       const void *frame, size_t size)
{
    if (!direct_links->peers)
        return false;
    struct direct_links_peer *peer = &direct_links->peers[member];
    Wire__GroupNote note = WIRE__GROUP_NOTE__INIT;
    note.frame = (ProtobufCBinaryData){size, proto_borrow(frame)};
    if (peer->link)
        link_send(peer->link, &note, true);
    else if (*address && ++peer->frames >= BUSY_FRAMES &&
             uv_now(direct_links->loop) >= peer->next_dial_ms)
        dial(direct_links, peer, address);
    return peer->link;
}

void direct_links_close(struct direct_links *direct_links)
{
    if (direct_links->listener)
        listener_close(direct_links->listener);
    else if (direct_links->address[0])
        close(direct_links->fd);
    for (size_t i = 0; i < direct_links->links.count; i++)
        link_close(deque_at(&direct_links->links, i), "the member has left");
}

void direct_links_free(struct direct_links *direct_links)
{
    SSL_CTX_free(direct_links->server);
    SSL_CTX_free(direct_links->client);
    deque_free(&direct_links->links, NULL);
    free(direct_links->peers);
}
