#include "node/coordinator/tunnel_acceptor.h"

#include "base/text.h"
#include "core/overlay/overlay.h"
#include "node/net/inventory.h"
#include "node/net/tunnel.h"
#include "wire/proto.h"

#include <stdlib.h>

struct tunnel_acceptor {
    struct node *node;
    struct gateway *gateway;
    struct tunnels tunnels;
    struct buffer revoked; /* ids */
};

static const char *name_of(void *context, uint64_t id)
{
    const struct gateway_node *node =
        gateway_find(((struct tunnel_acceptor *)context)->gateway, id);
    return node && !node->revoked ? node->name : NULL;
}

static void tell_revoked(const struct tunnel_acceptor *tunnel_acceptor, uint64_t member,
                         uint64_t *ids, size_t count)
{
    Wire__Revoked revoked = WIRE__REVOKED__INIT;
    revoked.nodes = ids;
    revoked.n_nodes = count;
    peers_send(node_peers(tunnel_acceptor->node), member, MESSAGE(REVOKED, revoked, &revoked),
               false);
}

static void note_revoked(struct tunnel_acceptor *tunnel_acceptor, uint64_t id)
{
    buffer_add(&tunnel_acceptor->revoked, &id, sizeof id);
    Wire__Poll news = WIRE__POLL__INIT;
    news.kind = WIRE__POLL__KIND__WRITE_OFF;
    news.ticket = id;
    node_post(tunnel_acceptor->node, MESSAGE(POLL, poll, &news));
}

static void on_revoked(void *context, uint64_t id)
{
    struct tunnel_acceptor *tunnel_acceptor = context;
    note_revoked(tunnel_acceptor, id);
    const struct map *routes = &core_overlay(node_core(tunnel_acceptor->node))->routes;
    size_t cursor = 0;
    for (const struct route *route; (route = map_next(routes, &cursor));)
        tell_revoked(tunnel_acceptor, route->place.node, &id, 1);
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.action = WIRE__STEER__ACTION__DISMISS_NODE;
    steer.node = proto_borrow(gateway_find(tunnel_acceptor->gateway, id)->name);
    node_post(tunnel_acceptor->node, MESSAGE(STEER, steer, &steer));
}

static void on_route(void *context, uint64_t id, bool up)
{
    struct tunnel_acceptor *tunnel_acceptor = context;
    tunnel_route(&tunnel_acceptor->tunnels, id, up);
    if (up && gateway_find(tunnel_acceptor->gateway, id))
        inventory_ask(tunnel_acceptor->node, id);
    if (up && tunnel_acceptor->revoked.size && gateway_find(tunnel_acceptor->gateway, id))
        tell_revoked(tunnel_acceptor, id, (uint64_t *)tunnel_acceptor->revoked.data,
                     tunnel_acceptor->revoked.size / sizeof id);
}

static void on_received(void *context, const Wire__Message *message)
{
    struct tunnel_acceptor *tunnel_acceptor = context;
    const char *relay = name_of(tunnel_acceptor, message->from);
    const int fd = relay ? tunnel_receive(&tunnel_acceptor->tunnels, message) : -1;
    if (fd < 0)
        return;
    struct buffer address = {0};
    text_add_printable(&address, message->tunnel->address, LINK_MAX_NAME_BYTES);
    buffer_format(&address, " via %s", relay);
    gateway_adopt(tunnel_acceptor->gateway, fd, address.data);
    buffer_free(&address);
}

struct tunnel_acceptor *tunnel_acceptor_open(struct node *node, struct gateway *gateway)
{
    struct tunnel_acceptor *tunnel_acceptor = alloc_zeroed(1, sizeof *tunnel_acceptor);
    *tunnel_acceptor =
        (struct tunnel_acceptor){.node = node, .gateway = gateway, .tunnels.node = node};
    const struct gateway_node *enrolled;
    for (size_t i = 0; (enrolled = gateway_node_at(gateway, i)); i++)
        if (enrolled->revoked)
            note_revoked(tunnel_acceptor, enrolled->id);
    gateway_watch_revocations(gateway, on_revoked, tunnel_acceptor);
    peers_set_hooks(node_peers(node), &(struct peers_hooks){tunnel_acceptor, name_of, on_route,
                                                            .received = on_received});
    return tunnel_acceptor;
}

void tunnel_acceptor_close(struct tunnel_acceptor *tunnel_acceptor)
{
    if (!tunnel_acceptor)
        return;
    tunnel_close_all(&tunnel_acceptor->tunnels);
    buffer_free(&tunnel_acceptor->revoked);
    free(tunnel_acceptor);
}
