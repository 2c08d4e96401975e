#include "node/net/room_proxy.h"

#include "link/uplink.h"
#include "wire/proto.h"

#include <stdlib.h>

struct room_proxy {
    struct link *client;
    struct uplink *uplink;
    struct link *coordinator; /* while it is up */
    Wire__Room *first;        /* until then */
};

void room_proxy_pass(const struct room_proxy *proxy, const Wire__Room *word)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    request.room = proto_borrow(word);
    if (proxy->coordinator)
        link_send(proxy->coordinator, MESSAGE(REQUEST, request, &request), false);
}

static void on_up(void *user, struct link *link)
{
    struct room_proxy *proxy = user;
    if (!proxy->first)
        return; /* the client's link is closing */
    proxy->coordinator = link;
    room_proxy_pass(proxy, proxy->first);
    proto_free(proxy->first);
    proxy->first = NULL;
    link_hold(proxy->client, false);
}

static void on_received(void *user, const void *bytes, size_t size)
{
    const struct room_proxy *proxy = user;
    Wire__Message *message = proto_unpack(&wire__message__descriptor, bytes, size);
    if (message && message->body_case == WIRE__MESSAGE__BODY_RESPONSE && message->response->room)
        link_send(proxy->client, message, false);
    proto_free(message);
}

static void on_refused(void *user, const char *why)
{
    struct room_proxy *proxy = user;
    proxy->coordinator = NULL;
    link_hold(proxy->client, false);
    link_finish(proxy->client, why);
}

static void on_down(void *user, const char *why)
{
    if (((const struct room_proxy *)user)->coordinator)
        on_refused(user, why);
}

struct room_proxy *room_proxy_open(const struct node_parts *parts, struct link *client,
                                   const Wire__Room *first)
{
    static const struct uplink_hooks hooks = {on_up, on_received, on_down, on_refused};
    struct room_proxy *proxy = alloc_zeroed(1, sizeof *proxy);
    proxy->client = client;
    struct error error;
    proxy->uplink = uplink_open(parts->loop, parts->ledger ? UPLINK_LOCAL : UPLINK_TLS,
                                parts->pool_directory, &hooks, proxy, &error);
    if (!proxy->uplink) {
        link_close(client, error.text);
        free(proxy);
        return NULL;
    }
    proxy->first = proto_copy(first);
    link_hold(client, true);
    return proxy;
}

void room_proxy_close(struct room_proxy *proxy)
{
    if (!proxy)
        return;
    uplink_close(proxy->uplink);
    proto_free(proxy->first);
    free(proxy);
}
