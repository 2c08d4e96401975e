#include "link/direct_links.h"

#include "base/text.h"
#include "link/address.h"
#include "link/dial.h"
#include "link/link_private.h"
#include "link/listener.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    KEY_BYTES = 32,
    DIAL_INTERVAL_MS = 5000,
    /* Together they leave room in the usual 1,024 descriptors. The rest is relayed. */
    MAX_DIALS = 256,
    MAX_ACCEPTED_LINKS = 320,
};

struct direct_links_peer {
    struct direct_links *owner;
    uint32_t member;
    struct link *link; /* where its frames go */
    struct link *dialled;
    struct dial *dial;
    struct words addresses;
    uint32_t frames;
    uint64_t next_dial_ms;
};

void direct_links_make_secret(Wire__TeamRoll *roll)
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

static bool take_spare(const struct direct_links *direct_links)
{
    if (direct_links->spare_links && !*direct_links->spare_links)
        return false;
    if (direct_links->spare_links)
        --*direct_links->spare_links;
    return true;
}

static void return_spare(const struct direct_links *direct_links)
{
    if (direct_links->spare_links)
        ++*direct_links->spare_links;
}

static struct direct_links_peer *peer_of(struct direct_links *direct_links, uint32_t member)
{
    struct direct_links_peer *peer = map_get(&direct_links->peers, member);
    if (!peer) {
        peer = alloc_zeroed(1, sizeof *peer);
        *peer = (struct direct_links_peer){.owner = direct_links, .member = member};
        map_put(&direct_links->peers, member, peer);
    }
    return peer;
}

/* If both have dialled, both links stay, and each end writes to the first that it has. */
static void replace_link(struct direct_links_peer *peer, const struct link *old, struct link *link)
{
    if (peer->link != old)
        return;
    peer->link = link;
    peer->owner->hooks.changed(peer->owner->hooks.context, peer->member);
}

static void on_opened(struct link *link)
{
    struct direct_links *direct_links = link->owner;
    const X509 *certificate = SSL_get0_peer_certificate(link->stream.tls);
    const struct digest shown = certificate ? certificate_pin(certificate) : (struct digest){0};
    if (memcmp(&shown, &direct_links->pin, sizeof shown) == 0)
        link_admit(link, 0, LINK_WORKER, "", NULL);
    else
        link_close(link, "the peer is not of this group");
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

static void on_note(void *user, const void *bytes, size_t size)
{
    const struct direct_links_peer *peer = user;
    const size_t start = find_frame(bytes, size);
    peer->owner->hooks.received(peer->owner->hooks.context, peer->member,
                                (const char *)bytes + start, size - start);
}

static void on_received(struct link *link, const void *bytes, size_t size)
{
    if (link_user(link)) {
        on_note(link_user(link), bytes, size);
        return;
    }
    struct direct_links *direct_links = link->owner;
    Wire__TeamNote *greeting = proto_unpack(&wire__team_note__descriptor, bytes, size);
    if (greeting && greeting->from < direct_links->members && greeting->to == direct_links->self) {
        link_set_user(link, peer_of(direct_links, greeting->from));
        replace_link(link_user(link), NULL, link);
    } else {
        link_close(link, "the peer wants another member");
    }
    proto_free(greeting);
}

static void on_closed(struct link *link, const char *why)
{
    (void)why;
    struct direct_links *direct_links = link->owner;
    deque_remove(&direct_links->links, link);
    return_spare(direct_links);
    if (link_user(link))
        replace_link(link_user(link), link, NULL);
}

static void on_accepted(void *user, int fd, const struct sockaddr *peer)
{
    (void)peer;
    static const struct link_hooks hooks = {on_opened, on_received, on_closed};
    struct direct_links *direct_links = user;
    if (direct_links->links.count >= MAX_ACCEPTED_LINKS || !take_spare(direct_links)) {
        close(fd);
        return;
    }
    struct error ignored;
    struct link *link =
        link_open(direct_links->loop, link_stream_of_socket(fd, direct_links->server), &hooks,
                  direct_links, &ignored);
    if (link)
        deque_push_back(&direct_links->links, link);
    else
        return_spare(direct_links);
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

bool direct_links_start(struct direct_links *direct_links, const Wire__TeamRoll *roll)
{
    static const struct listener_hooks hooks = {on_accepted, on_starved};
    struct credentials credentials = {.key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL,
                                                                          roll->private_key.data,
                                                                          roll->private_key.len),
                                      .certificate = credentials_decode(roll->certificate)};
    /* OpenSSL would refuse a certificate with a weaker signature. */
    const bool sound = credentials.key && credentials.certificate &&
                       X509_get_signature_nid(credentials.certificate) == NID_ED25519 &&
                       X509_check_private_key(credentials.certificate, credentials.key);
    if (sound) {
        direct_links->pin = certificate_pin(credentials.certificate);
        direct_links->server = credentials_context(&credentials, NULL);
        direct_links->client = credentials_context(&credentials, &direct_links->pin);
        if (direct_links->address[0])
            direct_links->listener =
                listener_open(direct_links->loop, direct_links->fd, &hooks, direct_links);
    }
    credentials_free(&credentials);
    return sound;
}

static void on_answered(void *user, struct link *link, const Wire__LinkReply *none)
{
    (void)none;
    struct direct_links_peer *peer = user;
    Wire__TeamNote greeting = WIRE__TEAM_NOTE__INIT;
    greeting.from = peer->owner->self;
    greeting.to = peer->member;
    link_send(link, &greeting, false);
    peer->dialled = link;
    replace_link(peer, NULL, link);
}

/* The coordinator relays meanwhile, so only more frames for the member are worth another try. */
static void stop_dialling(void *user, const char *why, bool hopeless)
{
    (void)hopeless;
    struct direct_links_peer *peer = user;
    struct link *link = peer->dialled;
    if (link)
        link_close(link, why);
    peer->owner->dials--;
    return_spare(peer->owner);
    dial_close(peer->dial);
    words_free(&peer->addresses);
    peer->dial = NULL;
    peer->dialled = NULL;
    if (link)
        replace_link(peer, link, NULL);
}

static void start_dialling(struct direct_links_peer *peer, const char *address)
{
    peer->next_dial_ms = uv_now(peer->owner->loop) + DIAL_INTERVAL_MS;
    peer->owner->dials++;
    words_add(&peer->addresses, address);
    peer->dial = dial_open(peer->owner->loop,
                           &(struct dial_plan){.addresses = &peer->addresses,
                                               .tls = peer->owner->client,
                                               .may_block = true,
                                               .hooks = {on_answered, on_note, stop_dialling},
                                               .user = peer});
}

static struct link *link_to(const struct direct_links *direct_links, uint32_t member)
{
    const struct direct_links_peer *peer = map_get(&direct_links->peers, member);
    return peer ? peer->link : NULL;
}

bool direct_links_has_link(const struct direct_links *direct_links, uint32_t member)
{
    return link_to(direct_links, member);
}

bool direct_links_send(struct direct_links *direct_links, uint32_t member, const void *frame,
                       size_t size)
{
    struct link *link = link_to(direct_links, member);
    Wire__TeamNote note = WIRE__TEAM_NOTE__INIT;
    note.frame = (ProtobufCBinaryData){size, proto_borrow(frame)};
    if (link)
        link_send(link, &note, true);
    return link;
}

void direct_links_miss(struct direct_links *direct_links, uint32_t member, const char *address)
{
    if (!direct_links->client || !*address || direct_links->dials == MAX_DIALS)
        return;
    struct direct_links_peer *peer = peer_of(direct_links, member);
    if (!peer->dial && ++peer->frames >= direct_links->busy_frames &&
        uv_now(direct_links->loop) >= peer->next_dial_ms && take_spare(direct_links))
        start_dialling(peer, address);
}

static void ignore_change(void *context, uint32_t member)
{
    (void)context, (void)member;
}

void direct_links_close(struct direct_links *direct_links, bool flush)
{
    static const char why[] = "the member has left";
    direct_links->hooks.changed = ignore_change;
    if (direct_links->listener)
        listener_close(direct_links->listener);
    else if (direct_links->address[0])
        close(direct_links->fd);
    for (struct link *link; (link = deque_pop_front(&direct_links->links));) {
        link->hooks.closed = NULL;
        (flush ? link_finish : link_close)(link, why);
        return_spare(direct_links);
    }
    struct direct_links_peer *peer;
    for (size_t cursor = 0; (peer = map_next(&direct_links->peers, &cursor));) {
        if (flush)
            peer->dialled = NULL; /* so that its dial finishes it */
        if (peer->dial)
            stop_dialling(peer, why, false);
    }
    SSL_CTX_free(direct_links->server);
    SSL_CTX_free(direct_links->client);
    deque_free(&direct_links->links, NULL);
    map_free(&direct_links->peers, free);
    *direct_links = (struct direct_links){0};
}

bool direct_links_is_loopback(const char *address)
{
    return text_begins(address, "127.") || text_begins(address, "[::1]") ||
           text_begins(address, "[::ffff:127.");
}
