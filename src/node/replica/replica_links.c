#include "node/replica/replica_links.h"

#include "link/address.h"
#include "link/dial.h"
#include "link/gateway.h"
#include "link/link_private.h"
#include "link/listener.h"
#include "link/tls_sniffer.h"
#include "replica/replica.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

#define PROTOCOL "muster-coordinator"

enum {
    PART_BYTES = 1 << 20,
    MAX_QUEUED_BYTES = 16 << 20, /* libraft sends again what is dropped */
    PATIENCE_TICKS = 3,
};

/* A link, or a dial that has one at times. */
struct channel {
    struct replica_links *links;
    struct link *link;
    struct words address; /* empty if it was accepted */
    struct dial *dial;
    bool is_coordinator;
    uint64_t peer;   /* 0 until its first message */
    uint64_t serial; /* in the order of first messages */
    struct buffer message;
};

struct replica_links {
    uv_loop_t *loop;
    const struct credentials *authority;
    struct digest pin;
    struct replica_links_hooks hooks;
    SSL_CTX *accepting;
    SSL_CTX *dialling;
    struct listener *listener;
    struct tls_sniffer tls_sniffer;
    struct deque channels; /* of coordinators */
    struct deque strangers;
    uint64_t last_serial;
    bool closed;
};

static struct link *link_to(const struct replica_links *links, uint64_t peer)
{
    const struct channel *newest = NULL;
    for (size_t i = 0; i < links->channels.count; i++) {
        const struct channel *channel = deque_at(&links->channels, i);
        if (channel->peer == peer && (!newest || channel->serial > newest->serial))
            newest = channel;
    }
    return newest ? newest->link : NULL;
}

static void send_on(struct link *link, const Wire__ReplicaMessage *message, bool bulk)
{
    struct buffer bytes = {0};
    proto_pack(message, &bytes);
    for (size_t at = 0; at < bytes.size; at += PART_BYTES) {
        Wire__ReplicaPart part = WIRE__REPLICA_PART__INIT;
        part.bytes =
            (ProtobufCBinaryData){MIN(bytes.size - at, PART_BYTES), (uint8_t *)bytes.data + at};
        part.more = at + PART_BYTES < bytes.size;
        /* Nothing may come between the parts of one message. */
        link_send(link, &part, bulk && bytes.size <= PART_BYTES);
    }
    buffer_free(&bytes);
}

bool replica_links_send(struct replica_links *links, uint64_t to,
                        const Wire__ReplicaMessage *message, bool bulk)
{
    for (size_t i = 0; to == REPLICA_EVERYONE && i < links->channels.count; i++) {
        const struct channel *channel = deque_at(&links->channels, i);
        if (channel->peer)
            send_on(channel->link, message, bulk);
    }
    struct link *link = to == REPLICA_EVERYONE ? NULL : link_to(links, to);
    if (!link || (message->body_case == WIRE__REPLICA_MESSAGE__BODY_RAFT &&
                  link_bytes_queued(link) > MAX_QUEUED_BYTES))
        return false;
    send_on(link, message, bulk);
    return true;
}

size_t replica_links_queued(const struct replica_links *links, uint64_t peer)
{
    const struct link *link = link_to(links, peer);
    return link ? link_bytes_queued(link) : 0;
}

static void greet(struct channel *channel, struct link *link)
{
    const struct replica_links_hooks *hooks = &channel->links->hooks;
    channel->link = link;
    link_beat_quickly(link);
    link_limit_patience(link, PATIENCE_TICKS);
    const Wire__ReplicaMessage greeting = hooks->greeting(hooks->context);
    send_on(link, &greeting, false);
}

static void lose_link(struct channel *channel)
{
    struct replica_links *links = channel->links;
    const uint64_t peer = channel->peer;
    channel->link = NULL;
    channel->peer = 0;
    buffer_free(&channel->message);
    if (peer && !links->closed)
        links->hooks.changed(links->hooks.context, peer, link_to(links, peer));
}

static void take_message(struct channel *channel, const Wire__ReplicaMessage *message)
{
    struct replica_links *links = channel->links;
    if (!channel->peer) {
        channel->peer = message->from;
        channel->serial = ++links->last_serial;
        links->hooks.changed(links->hooks.context, channel->peer, true);
    }
    links->hooks.received(links->hooks.context, message);
}

static void on_part(void *user, const void *bytes, size_t size)
{
    struct channel *channel = user;
    Wire__ReplicaPart *part = proto_unpack(&wire__replica_part__descriptor, bytes, size);
    if (part && part->bytes.len)
        buffer_add(&channel->message, part->bytes.data, part->bytes.len);
    if (!part || !part->more) {
        Wire__ReplicaMessage *message = proto_unpack(&wire__replica_message__descriptor,
                                                     channel->message.data, channel->message.size);
        buffer_free(&channel->message);
        if (part && message && message->from)
            take_message(channel, message);
        else
            link_close(channel->link, "a message cannot be read");
        proto_free(message);
    }
    proto_free(part);
}

static void channel_free(void *pointer)
{
    struct channel *channel = pointer;
    words_free(&channel->address);
    buffer_free(&channel->message);
    free(channel);
}

static void on_opened(struct link *link)
{
    struct channel *channel = link->owner;
    struct replica_links *links = channel->links;
    if (!channel->is_coordinator)
        return;
    const X509 *certificate = SSL_get0_peer_certificate(link->stream.tls);
    if (!certificate || X509_cmp(certificate, links->authority->authority)) {
        link_close(link, "it is no coordinator of this pool");
        return;
    }
    deque_remove(&links->strangers, channel);
    deque_push_back(&links->channels, channel);
    link_admit(link, 0, LINK_COORDINATOR, "", NULL);
    greet(channel, link);
}

static void on_received(struct link *link, const void *bytes, size_t size)
{
    struct channel *channel = link->owner;
    if (link->admitted) {
        on_part(channel, bytes, size);
        return;
    }
    Wire__LinkReply reply = WIRE__LINK_REPLY__INIT;
    channel->links->hooks.excuse(channel->links->hooks.context, &reply);
    link_send(link, &reply, false);
    link_finish(link, "this coordinator does not lead");
}

static void on_closed(struct link *link, const char *why)
{
    (void)why;
    struct channel *channel = link->owner;
    deque_remove(link->admitted ? &channel->links->channels : &channel->links->strangers, channel);
    lose_link(channel);
    channel_free(channel);
}

static void on_sorted(void *user, int fd, const char *address, bool is_coordinator)
{
    static const struct link_hooks hooks = {on_opened, on_received, on_closed};
    struct replica_links *links = user;
    if (!is_coordinator && links->hooks.offer(links->hooks.context, fd, address))
        return;
    if (links->strangers.count >= GATEWAY_MAX_STRANGERS)
        link_close(((struct channel *)deque_pop_front(&links->strangers))->link,
                   "too many connections are waiting");
    struct channel *channel = alloc_zeroed(1, sizeof *channel);
    *channel = (struct channel){.links = links, .is_coordinator = is_coordinator};
    channel->link = link_open(links->loop, link_stream_of_socket(fd, links->accepting), &hooks,
                              channel, &(struct error){0});
    if (channel->link)
        deque_push_back(&links->strangers, channel);
    else
        free(channel);
}

static void on_accepted(void *user, int fd, const struct sockaddr *peer)
{
    const struct address address = address_of_socket(peer);
    char text[LINK_MAX_ADDRESS_BYTES + 1];
    address_format(&address, text);
    tls_sniffer_add(&((struct replica_links *)user)->tls_sniffer, fd, text);
}

static void on_starved(void *user, int code)
{
    (void)user, (void)code; /* the listener tries again */
}

static void on_answered(void *user, struct link *link, const Wire__LinkReply *reply)
{
    (void)reply;
    greet(user, link);
}

static void on_failed(void *user, const char *why, bool hopeless)
{
    (void)why, (void)hopeless; /* another coordinator may yet come to that address */
    lose_link(user);
}

static void hang_up(struct channel *channel)
{
    deque_remove(&channel->links->channels, channel);
    dial_close(channel->dial);
    lose_link(channel);
    channel_free(channel);
}

void replica_links_dial(struct replica_links *links, const struct words *addresses)
{
    struct words kept = {0};
    for (size_t i = links->channels.count; i-- > 0;) {
        struct channel *channel = deque_at(&links->channels, i);
        if (channel->dial && words_contain(addresses, channel->address.items[0]))
            words_add(&kept, channel->address.items[0]);
        else if (channel->dial)
            hang_up(channel);
    }
    for (size_t i = 0; i < addresses->count; i++) {
        if (words_contain(&kept, addresses->items[i]))
            continue;
        struct channel *channel = alloc_zeroed(1, sizeof *channel);
        channel->links = links;
        words_add(&channel->address, addresses->items[i]);
        channel->dial =
            dial_open(links->loop, &(struct dial_plan){.addresses = &channel->address,
                                                       .tls = links->dialling,
                                                       .hooks = {on_answered, on_part, on_failed},
                                                       .user = channel});
        deque_push_back(&links->channels, channel);
    }
    words_free(&kept);
}

struct replica_links *replica_links_open(uv_loop_t *loop, int listener,
                                         const struct credentials *authority,
                                         const struct replica_links_hooks *hooks)
{
    static const unsigned char protocols[] = "\x12" PROTOCOL;
    _Static_assert(sizeof PROTOCOL - 1 == 0x12, "a name follows its length");
    struct replica_links *links = alloc_zeroed(1, sizeof *links);
    *links = (struct replica_links){
        .loop = loop,
        .authority = authority,
        .pin = certificate_pin(authority->authority),
        .hooks = *hooks,
        .accepting = credentials_context(authority, NULL),
        .tls_sniffer = {loop, GATEWAY_MAX_STRANGERS, links, on_sorted, .protocol = PROTOCOL}};
    links->dialling = credentials_context(authority, &links->pin);
    certificate_require(!SSL_CTX_set_alpn_protos(links->dialling, protocols, sizeof protocols - 1));
    links->listener =
        listener_open(loop, listener, &(struct listener_hooks){on_accepted, on_starved}, links);
    return links;
}

void replica_links_close(struct replica_links *links)
{
    links->closed = true;
    listener_close(links->listener);
    tls_sniffer_close(&links->tls_sniffer);
    replica_links_dial(links, &(struct words){0});
    for (size_t i = 0; i < links->channels.count; i++)
        link_finish(((struct channel *)deque_at(&links->channels, i))->link, "it is stopping");
    for (size_t i = 0; i < links->strangers.count; i++)
        link_close(((struct channel *)deque_at(&links->strangers, i))->link, "it is stopping");
}

void replica_links_free(struct replica_links *links)
{
    if (!links)
        return;
    deque_free(&links->channels, channel_free);
    deque_free(&links->strangers, channel_free);
    SSL_CTX_free(links->accepting);
    SSL_CTX_free(links->dialling);
    free(links);
}
