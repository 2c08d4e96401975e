#include "node/coordinator/tunnel_acceptor.h"

#include "base/text.h"
#include "core/overlay/overlay.h"
#include "node/net/tunnel.h"

#include <stdlib.h>

struct lobby {
    struct node *node;
    struct gateway *gateway;
    struct tunnels tunnels;
    struct buffer revoked; /* ids */
};

static const char *name_of(void *context, uint64_t id)
{
    const struct gateway_node *node = gateway_find(((struct lobby *)context)->gateway, id);
    return node && !node->revoked ? node->name : NULL;
}

static void tell_revoked(const struct lobby *lobby, uint64_t member, uint64_t *ids, size_t count)
{
    Wire__Revoked revoked = WIRE__REVOKED__INIT;
    revoked.nodes = ids;
    revoked.n_nodes = count;
    peers_send(node_peers(lobby->node), member, MESSAGE(REVOKED, revoked, &revoked), false);
}

static void note_revoked(struct lobby *lobby, uint64_t id)
{
    buffer_add(&lobby->revoked, &id, sizeof id);
    Wire__Poll news = WIRE__POLL__INIT;
    news.kind = WIRE__POLL__KIND__WRITE_OFF;
    news.ticket = id;
    node_post(lobby->node, MESSAGE(POLL, poll, &news));
}

static void on_revoked(void *context, uint64_t id)
{
    struct lobby *lobby = context;
    note_revoked(lobby, id);
    const struct map *routes = &core_overlay(node_core(lobby->node))->routes;
    size_t cursor = 0;
    for (const struct route *route; (route = map_next(routes, &cursor));)
        tell_revoked(lobby, route->place.node, &id, 1);
}

static void on_route(void *context, uint64_t id, bool up)
{
    struct lobby *lobby = context;
    tunnel_route(&lobby->tunnels, id, up);
    if (up && lobby->revoked.size && gateway_find(lobby->gateway, id))
        tell_revoked(lobby, id, (uint64_t *)lobby->revoked.data, lobby->revoked.size / sizeof id);
}

static void on_received(void *context, const Wire__Message *message)
{
    struct lobby *lobby = context;
    const char *relay = name_of(lobby, message->from);
    const int fd = relay ? tunnel_receive(&lobby->tunnels, message) : -1;
    if (fd < 0)
        return;
    struct buffer address = {0};
    text_add_printable(&address, message->tunnel->address, LINK_MAX_NAME_BYTES);
    buffer_format(&address, " via %s", relay);
    gateway_adopt(lobby->gateway, fd, address.data);
    buffer_free(&address);
}

struct lobby *lobby_open(struct node *node, struct gateway *gateway)
{
    struct lobby *lobby = alloc_zeroed(1, sizeof *lobby);
    *lobby = (struct lobby){.node = node, .gateway = gateway, .tunnels.node = node};
    const struct gateway_node *enrolled;
    for (size_t i = 0; (enrolled = gateway_node_at(gateway, i)); i++)
        if (enrolled->revoked)
            note_revoked(lobby, enrolled->id);
    gateway_watch_revocations(gateway, on_revoked, lobby);
    peers_set_hooks(node_peers(node),
                    &(struct peers_hooks){lobby, name_of, on_route, .received = on_received});
    return lobby;
}

void lobby_close(struct lobby *lobby)
{
    if (!lobby)
        return;
    tunnel_close_all(&lobby->tunnels);
    buffer_free(&lobby->revoked);
    free(lobby);
}
