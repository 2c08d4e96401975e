#include "node/net/room_proxy.h"

#include "link/address.h"
#include "link/direct_links.h"
#include "link/uplink.h"
#include "wire/proto.h"

#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STAMP_BYTES = 16 };

struct room_proxy {
    const struct node_parts *parts;
    struct link *client;
    struct uplink *uplink;
    struct link *coordinator; /* while it is up */
    uint64_t room;
    bool has_key; /* and has answered the client's OPEN */
    struct digest key;
    struct direct_links links;
};

static void tell_coordinator(const struct room_proxy *proxy, const Wire__Room *word)
{
    Wire__Room in_room = *word;
    in_room.id = proxy->room;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.room = &in_room;
    if (proxy->coordinator)
        link_send(proxy->coordinator, MESSAGE(REQUEST, request, &request), false);
}

/* All at one priority, so that the news of a link's end follows its last frame. */
static void tell_client(const struct room_proxy *proxy, Wire__ProxyWord__Kind kind,
                        Wire__ProxyWord word)
{
    word.base.descriptor = &wire__proxy_word__descriptor;
    word.kind = kind;
    Wire__Room room = WIRE__ROOM__INIT;
    room.proxy = &word;
    Wire__Response response = WIRE__RESPONSE__INIT;
    response.room = &room;
    link_send(proxy->client, MESSAGE(RESPONSE, response, &response), false);
}

static void on_frame(void *context, uint32_t member, const void *frame, size_t size)
{
    tell_client(context, WIRE__PROXY_WORD__KIND__FRAME,
                (Wire__ProxyWord){.member = member, .frame = {size, proto_borrow(frame)}});
}

static void on_changed(void *context, uint32_t member)
{
    const struct room_proxy *proxy = context;
    tell_client(proxy,
                direct_links_has_link(&proxy->links, member) ? WIRE__PROXY_WORD__KIND__LINKED
                                                             : WIRE__PROXY_WORD__KIND__UNLINKED,
                (Wire__ProxyWord){.member = member});
}

/* A loopback address's stamp is good on this host alone. */
static struct digest stamp_of(const struct room_proxy *proxy, const char *address)
{
    struct {
        struct digest key, address;
        char host[ADDRESS_MAX_HOST_BYTES + 1];
    } all = {proxy->key, digest_of(address, strlen(address)), ""};
    if (direct_links_is_loopback(address))
        gethostname(all.host, sizeof all.host - 1);
    return digest_of(&all, sizeof all);
}

static bool is_stamped(const struct room_proxy *proxy, const Wire__TeamSeat *seat)
{
    return seat && seat->stamp.len == STAMP_BYTES &&
           CRYPTO_memcmp(stamp_of(proxy, seat->address).bytes, seat->stamp.data, STAMP_BYTES) == 0;
}

static void serve(struct room_proxy *proxy, const Wire__ProxyWord *word)
{
    struct direct_links *links = &proxy->links;
    if (word->kind == WIRE__PROXY_WORD__KIND__FRAME) {
        direct_links_send(links, word->member, word->frame.data, word->frame.len);
    } else if (word->kind == WIRE__PROXY_WORD__KIND__MISS && is_stamped(proxy, word->seat)) {
        direct_links_miss(links, word->member, word->seat->address);
    } else if (word->kind == WIRE__PROXY_WORD__KIND__START && word->roll && !links->client) {
        links->self = word->member;
        links->members = word->members;
        if (!direct_links_start(links, word->roll))
            link_close(proxy->client, "the team's key cannot be used");
    }
}

void room_proxy_pass(struct room_proxy *proxy, const Wire__Room *word)
{
    if (!proxy->has_key)
        return;
    if (word->proxy)
        serve(proxy, word->proxy);
    else if (word->kind != WIRE__ROOM__KIND__KEY)
        tell_coordinator(proxy, word);
}

static void take_key(struct room_proxy *proxy, ProtobufCBinaryData key)
{
    if (proxy->has_key || key.len != sizeof proxy->key.bytes)
        return;
    proxy->has_key = true;
    memcpy(proxy->key.bytes, key.data, key.len);
    if (proxy->links.busy_frames && !proxy->parts->deaf)
        direct_links_listen(&proxy->links, proxy->parts->ledger
                                               ? proxy->parts->own_address->host
                                               : link_local_address(proxy->coordinator).host);
    struct digest stamp = stamp_of(proxy, proxy->links.address);
    Wire__TeamSeat seat = WIRE__TEAM_SEAT__INIT;
    seat.address = proxy->links.address;
    seat.stamp = (ProtobufCBinaryData){seat.address[0] ? STAMP_BYTES : 0, stamp.bytes};
    tell_client(proxy, WIRE__PROXY_WORD__KIND__OPEN, (Wire__ProxyWord){.seat = &seat});
}

static void on_up(void *user, struct link *link)
{
    struct room_proxy *proxy = user;
    proxy->coordinator = link;
    Wire__Room question = WIRE__ROOM__INIT;
    question.kind = WIRE__ROOM__KIND__KEY;
    if (!proxy->has_key)
        tell_coordinator(proxy, &question);
}

static void on_received(void *user, const void *bytes, size_t size)
{
    struct room_proxy *proxy = user;
    Wire__Message *message = proto_unpack(&wire__message__descriptor, bytes, size);
    const Wire__Room *word = message && message->body_case == WIRE__MESSAGE__BODY_RESPONSE
                                 ? message->response->room
                                 : NULL;
    if (word && word->kind == WIRE__ROOM__KIND__KEY)
        take_key(proxy, word->data);
    else if (word)
        link_send(proxy->client, message, false);
    proto_free(message);
}

static void on_down(void *user, const char *why)
{
    (void)why;
    struct room_proxy *proxy = user;
    if (proxy->coordinator && proxy->has_key)
        tell_client(proxy, WIRE__PROXY_WORD__KIND__AWAY, (Wire__ProxyWord){.member = 0});
    proxy->coordinator = NULL;
}

static void on_refused(void *user, const char *why)
{
    struct room_proxy *proxy = user;
    proxy->coordinator = NULL;
    link_finish(proxy->client, why);
}

struct address room_proxy_own_address(uv_loop_t *loop, const char *listen)
{
    struct address own = {.host = "127.0.0.1"}, wanted, bound;
    struct error ignored;
    if (!listen || !address_parse(listen, &wanted, &ignored))
        return own;
    /* Binding turns a name into a number, once for all proxies. */
    char text[LINK_MAX_ADDRESS_BYTES + 1];
    wanted.port = 0;
    address_format(&wanted, text);
    const int fd = address_listen(loop, text, &bound, &ignored);
    if (fd < 0)
        return own;
    close(fd);
    struct words addresses = {0};
    address_list(&bound, &addresses);
    address_parse(addresses.items[0], &own, &ignored);
    words_free(&addresses);
    return own;
}

struct room_proxy *room_proxy_open(const struct node_parts *parts, struct link *client,
                                   const Wire__Room *first, size_t *spare_links)
{
    static const struct uplink_hooks hooks = {on_up, on_received, on_down, on_refused};
    if (!first->proxy || first->proxy->kind != WIRE__PROXY_WORD__KIND__OPEN) {
        link_close(client, "it has opened no room");
        return NULL;
    }
    struct room_proxy *proxy = alloc_zeroed(1, sizeof *proxy);
    *proxy = (struct room_proxy){.parts = parts,
                                 .client = client,
                                 .room = first->id,
                                 .links = {parts->loop,
                                           {proxy, on_frame, on_changed},
                                           .busy_frames = first->proxy->busy_frames}};
    proxy->links.spare_links = spare_links;
    struct error error;
    proxy->uplink = uplink_open(parts->loop, parts->ledger ? UPLINK_LOCAL : UPLINK_TLS,
                                parts->pool_directory, &hooks, proxy, &error);
    if (!proxy->uplink) {
        link_close(client, error.text);
        free(proxy);
        return NULL;
    }
    /* The proxy's heartbeats must not hide from the team that the program has frozen. */
    link_set_patience(client, LINK_SILENT_TICKS);
    return proxy;
}

void room_proxy_close(struct room_proxy *proxy)
{
    if (!proxy)
        return;
    direct_links_close(&proxy->links, true);
    uplink_close(proxy->uplink);
    free(proxy);
}
