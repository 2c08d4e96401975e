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

struct wiring_peer {
    struct link *link;
    uint32_t frames;
    uint64_t next_dial_ms;
};

void wiring_make_secret(Wire__GroupRoll *roll)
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
static void adopt(struct wiring *wiring, struct link *link, uint32_t member)
{
    link_set_user(link, &wiring->peers[member]);
    if (wiring->peers[member].link)
        return;
    wiring->peers[member].link = link;
    wiring->hooks.changed(wiring->hooks.context, member);
}

static void on_opened(struct link *link)
{
    struct wiring *wiring = link->owner;
    const X509 *certificate = SSL_get0_peer_certificate(link->stream.tls);
    const struct digest shown = certificate ? certificate_pin(certificate) : (struct digest){0};
    if (memcmp(&shown, &wiring->pin, sizeof shown) != 0) {
        link_close(link, "the peer is not of this group");
        return;
    }
    struct wiring_peer *dialled = link_user(link);
    link_admit(link, 0, LINK_WORKER, "", dialled);
    if (!dialled)
        return;
    Wire__GroupNote greeting = WIRE__GROUP_NOTE__INIT;
    greeting.from = wiring->self;
    greeting.to = (uint32_t)(dialled - wiring->peers);
    link_send(link, &greeting, false);
    adopt(wiring, link, greeting.to);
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
    struct wiring *wiring = link->owner;
    const struct wiring_peer *peer = link_user(link);
    if (peer) {
        const size_t start = find_frame(bytes, size);
        wiring->hooks.received(wiring->hooks.context, (uint32_t)(peer - wiring->peers),
                               (const char *)bytes + start, size - start);
        return;
    }
    Wire__GroupNote *greeting = proto_unpack(&wire__group_note__descriptor, bytes, size);
    if (greeting && greeting->from < wiring->members && greeting->to == wiring->self)
        adopt(wiring, link, greeting->from);
    else
        link_close(link, "the peer wants another member");
    proto_free(greeting);
}

static void on_closed(struct link *link, const char *why)
{
    (void)why;
    struct wiring *wiring = link->owner;
    struct wiring_peer *peer = link_user(link);
    deque_remove(&wiring->links, link);
    if (!peer || peer->link != link)
        return;
    peer->link = NULL;
    wiring->hooks.changed(wiring->hooks.context, (uint32_t)(peer - wiring->peers));
}

static void open_link(struct wiring *wiring, int fd, struct wiring_peer *dialled)
{
    static const struct link_hooks hooks = {on_opened, on_received, on_closed};
    struct error ignored;
    struct link *link =
        link_open(wiring->loop, stream_of_socket(fd, dialled ? wiring->client : wiring->server),
                  &hooks, wiring, &ignored);
    if (!link)
        return;
    link_set_user(link, dialled);
    deque_push_back(&wiring->links, link);
}

static void on_accepted(void *user, int fd, const struct sockaddr *peer)
{
    (void)peer;
    struct wiring *wiring = user;
    if (wiring->links.count < 2 * wiring->members + MAX_SPARE_LINKS)
        open_link(wiring, fd, NULL);
    else
        close(fd);
}

static void on_starved(void *user, int code)
{
    (void)user, (void)code;
}

void wiring_listen(struct wiring *wiring, const char *host)
{
    struct address wanted = {.has_port = true}, bound;
    snprintf(wanted.host, sizeof wanted.host, "%s", host);
    char text[LINK_MAX_ADDRESS_BYTES + 1];
    address_format(&wanted, text);
    struct error ignored;
    wiring->fd = address_listen(wiring->loop, text, &bound, &ignored);
    if (wiring->fd >= 0)
        address_format(&bound, wiring->address);
}

bool wiring_start(struct wiring *wiring, const Wire__GroupRoll *roll)
{
    static const struct listener_hooks hooks = {on_accepted, on_starved};
    struct credentials credentials = {.key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL,
                                                                          roll->private_key.data,
                                                                          roll->private_key.len),
                                      .certificate = credentials_decode(roll->certificate)};
    const bool sound = credentials.key && credentials.certificate &&
                       X509_check_private_key(credentials.certificate, credentials.key);
    if (sound) {
        wiring->pin = certificate_pin(credentials.certificate);
        wiring->server = credentials_context(&credentials, NULL);
        wiring->client = credentials_context(&credentials, &wiring->pin);
        wiring->peers = alloc_zeroed(wiring->members, sizeof *wiring->peers);
        if (wiring->address[0])
            wiring->listener = listener_open(wiring->loop, wiring->fd, &hooks, wiring);
    }
    credentials_free(&credentials);
    return sound;
}

static void dial(struct wiring *wiring, struct wiring_peer *peer, const char *text)
{
    struct address address;
    struct error ignored;
    uv_getaddrinfo_t request;
    peer->next_dial_ms = uv_now(wiring->loop) + REDIAL_MS;
    if (!address_parse(text, &address, &ignored) ||
        address_resolve(wiring->loop, &request, &address, NULL) != 0)
        return;
    const int fd = address_connect(request.addrinfo, &ignored);
    uv_freeaddrinfo(request.addrinfo);
    if (fd >= 0)
        open_link(wiring, fd, peer);
}

bool wiring_has_link(const struct wiring *wiring, uint32_t member)
{
    return wiring->peers && wiring->peers[member].link;
}

bool wiring_send(struct wiring *wiring, uint32_t member, const char *address, const void *frame,
                 size_t size)
{
    if (!wiring->peers)
        return false;
    struct wiring_peer *peer = &wiring->peers[member];
    Wire__GroupNote note = WIRE__GROUP_NOTE__INIT;
    note.frame = (ProtobufCBinaryData){size, proto_borrow(frame)};
    if (peer->link)
        link_send(peer->link, &note, true);
    else if (*address && ++peer->frames >= BUSY_FRAMES &&
             uv_now(wiring->loop) >= peer->next_dial_ms)
        dial(wiring, peer, address);
    return peer->link;
}

void wiring_close(struct wiring *wiring)
{
    if (wiring->listener)
        listener_close(wiring->listener);
    else if (wiring->address[0])
        close(wiring->fd);
    for (size_t i = 0; i < wiring->links.count; i++)
        link_close(deque_at(&wiring->links, i), "the member has left");
}

void wiring_free(struct wiring *wiring)
{
    SSL_CTX_free(wiring->server);
    SSL_CTX_free(wiring->client);
    deque_free(&wiring->links, NULL);
    free(wiring->peers);
}
