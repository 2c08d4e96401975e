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
    Wire__Revoked *refused; /* NULL until it is needed again */
    struct buffer returned; /* the ids of nodes, until the commit of their Hellos */
};

static const char *name_of(void *context, uint64_t id)
{
    const struct gateway_node *node =
        gateway_find(((struct tunnel_acceptor *)context)->gateway, id);
    return node && !node->revoked ? node->name : NULL;
}

static void tell(const struct tunnel_acceptor *tunnel_acceptor, uint64_t member,
                 Wire__Revoked *list)
{
    peers_send(node_peers(tunnel_acceptor->node), member, MESSAGE(REVOKED, revoked, list), false);
}

static void tell_all(const struct tunnel_acceptor *tunnel_acceptor, Wire__Revoked *list)
{
    const struct map *routes = &core_overlay(node_core(tunnel_acceptor->node))->routes;
    size_t cursor = 0;
    for (const struct route *route; (route = map_next(routes, &cursor));)
        tell(tunnel_acceptor, route->place.node, list);
}

static Wire__Revoked *list_refused(struct tunnel_acceptor *tunnel_acceptor)
{
    if (!tunnel_acceptor->refused)
        tunnel_acceptor->refused = gateway_list_refused(tunnel_acceptor->gateway);
    return tunnel_acceptor->refused;
}

static void drop_list(struct tunnel_acceptor *tunnel_acceptor)
{
    proto_free(tunnel_acceptor->refused);
    tunnel_acceptor->refused = NULL;
}

void tunnel_acceptor_tell_refused(struct tunnel_acceptor *tunnel_acceptor)
{
    drop_list(tunnel_acceptor);
    tell_all(tunnel_acceptor, list_refused(tunnel_acceptor));
}

static void write_off(const struct tunnel_acceptor *tunnel_acceptor, uint64_t id)
{
    Wire__Poll news = WIRE__POLL__INIT;
    news.kind = WIRE__POLL__KIND__WRITE_OFF;
    news.ticket = id;
    node_post(tunnel_acceptor->node, MESSAGE(POLL, poll, &news));
}

static void on_revoked(void *context, uint64_t id)
{
    struct tunnel_acceptor *tunnel_acceptor = context;
    drop_list(tunnel_acceptor);
    write_off(tunnel_acceptor, id);
    Wire__Revoked one = WIRE__REVOKED__INIT;
    one.nodes = &id;
    one.n_nodes = 1;
    tell_all(tunnel_acceptor, &one);
    node_dismiss(tunnel_acceptor->node, id);
}

/* A route comes up within a step of the core, when nothing can be recorded. */
void tunnel_acceptor_committed(struct tunnel_acceptor *tunnel_acceptor)
{
    struct buffer ids = tunnel_acceptor->returned;
    tunnel_acceptor->returned = (struct buffer){0};
    for (size_t i = 0; i < ids.size / sizeof(uint64_t); i++)
        gateway_note_return(tunnel_acceptor->gateway, ((const uint64_t *)(void *)ids.data)[i]);
    buffer_free(&ids);
}

static void on_route(void *context, uint64_t id, bool up)
{
    struct tunnel_acceptor *tunnel_acceptor = context;
    tunnel_route(&tunnel_acceptor->tunnels, id, up);
    if (!up || !gateway_find(tunnel_acceptor->gateway, id))
        return;
    tell(tunnel_acceptor, id, list_refused(tunnel_acceptor));
    inventory_ask(tunnel_acceptor->node, id);
    buffer_add(&tunnel_acceptor->returned, &id, sizeof id);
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
            write_off(tunnel_acceptor, enrolled->id);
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
    drop_list(tunnel_acceptor);
    buffer_free(&tunnel_acceptor->returned);
    free(tunnel_acceptor);
}
