#include "node/net/mesh_state.h"

#include "core/overlay/overlay.h"
#include "link/address.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* A node with several links may have another way, or a child that has, so it waits less. */
    SHORT_SILENT_TICKS = 5,
    NOTE_DELAY_MS = 200, /* so that the log skips the steps of an election */
};

void mesh_note(const struct mesh *mesh, const char *format, ...)
{
    char text[1536];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const struct node_hooks *hooks = &node_parts(mesh->node)->hooks;
    hooks->note(hooks->context, text);
}

uint64_t mesh_id_of(const struct link *link)
{
    return link_peer(link)->role == LINK_COORDINATOR ? COORDINATOR_NODE : link_peer(link)->id;
}

static void note_place(uv_timer_t *timer)
{
    const struct mesh *mesh = timer->data;
    const struct overlay *overlay = core_overlay(node_core(mesh->node));
    const struct link *parent = map_get(&mesh->links, overlay->parent);
    if (parent && overlay->parent != COORDINATOR_NODE)
        mesh_note(mesh, "%s through %s, at depth %" PRIu32,
                  overlay->root == COORDINATOR_NODE
                      ? "reaching the coordinator"
                      : "the coordinator is away; following the elected root",
                  link_peer(parent)->name, overlay->depth);
    else if (!parent && mesh->links.count)
        mesh_note(mesh, "the coordinator is away; this node is the elected root");
}

static void watch_place(struct mesh *mesh, bool links_changed)
{
    const struct overlay *overlay = core_overlay(node_core(mesh->node));
    if (overlay->path != mesh->noted_path || (links_changed && !overlay->parent))
        uv_timer_start(&mesh->note_timer, note_place, NOTE_DELAY_MS, 0);
    mesh->noted_path = overlay->path;
}

static void links_changed(struct mesh *mesh)
{
    size_t cursor = 0;
    for (struct link *link; (link = map_next(&mesh->links, &cursor));)
        link_set_patience(link, mesh->links.count > 1 ? SHORT_SILENT_TICKS : LINK_SILENT_TICKS);
    watch_place(mesh, true);
}

/* Others may reach this node where it has reached them. */
static void take_address(struct mesh *mesh, const struct link *link)
{
    mesh->addressed = true;
    struct address local = link_local_address(link);
    local.port = 0;
    char text[LINK_MAX_ADDRESS_BYTES + 1];
    address_format(&local, text);
    struct error error;
    if (!mesh->options.listen &&
        !gateway_listen(mesh->gateway, text, mesh->options.advertise, &error)) {
        mesh_note(mesh, "this node will not relay: %s", error.text);
        return;
    }
    gateway_address(mesh->gateway, &local, text);
    mesh->options.listening(mesh->options.context, text);
}

/* Where two nodes dial each other, both keep the link that the smaller has dialled. */
static bool yields_to(const struct mesh *mesh, const struct link *link, const struct link *holder)
{
    const bool ours = link_user(link) != mesh; /* unless mesh_dial.c owns it */
    return holder && ours != (link_user(holder) != mesh) &&
           ours != (node_parts(mesh->node)->id < mesh_id_of(link));
}

static bool is_revoked(void *user, const struct link_peer *peer)
{
    const struct mesh *mesh = user;
    return peer->role != LINK_COORDINATOR &&
           (map_get(&mesh->revoked, peer->id) ||
            (peer->enrolled_unix_s < mesh->forgotten_before && !map_get(&mesh->kept, peer->id)));
}

bool mesh_attach(struct mesh *mesh, struct link *link)
{
    const uint64_t id = mesh_id_of(link);
    const char *objection = id == node_parts(mesh->node)->id    ? "it leads back to this node"
                            : is_revoked(mesh, link_peer(link)) ? "its certificate was revoked"
                            : yields_to(mesh, link, map_get(&mesh->links, id))
                                ? "the two have another link"
                                : NULL;
    if (objection) {
        link_finish(link, objection);
        return false;
    }
    if (mesh->gateway && !mesh->addressed)
        take_address(mesh, link);
    map_put(&mesh->links, id, link);
    peers_attach(node_peers(mesh->node), link, id, link_peer(link)->name,
                 id == COORDINATOR_NODE ? VALIDATE_COORDINATOR : VALIDATE_WORKER);
    links_changed(mesh);
    return true;
}

void mesh_receive(struct mesh *mesh, struct link *link, const void *bytes, size_t size)
{
    peers_receive(node_peers(mesh->node), link, bytes, size);
    watch_place(mesh, false);
}

void mesh_detach(struct mesh *mesh, struct link *link)
{
    const uint64_t id = mesh_id_of(link);
    if (mesh->closed || map_get(&mesh->links, id) != link)
        return;
    map_take(&mesh->links, id);
    peers_detach(node_peers(mesh->node), link, false);
    links_changed(mesh);
    mesh_dial_resume(mesh, id);
}

static void on_opened(struct link *link)
{
    struct mesh *mesh = link_user(link);
    if (link_peer(link)->for_files)
        file_links_accept(mesh->file_links, link);
    else
        mesh_attach(mesh, link);
}

static void on_received(struct link *link, const void *bytes, size_t size)
{
    struct mesh *mesh = link_user(link);
    if (link_peer(link)->for_files)
        file_links_receive(mesh->file_links, link, bytes, size);
    else
        mesh_receive(mesh, link, bytes, size);
}

static void on_closed(struct link *link, const char *why)
{
    (void)why;
    struct mesh *mesh = link_user(link);
    if (link_peer(link)->for_files)
        file_links_detach(mesh->file_links, link);
    else
        mesh_detach(mesh, link);
}

static void on_notice(void *user, const char *text)
{
    mesh_note(user, "%s", text);
}

static void on_client(void *user, int fd, const char *address)
{
    tunnel_offer(&((struct mesh *)user)->tunnels, fd, address);
}

static void on_route(void *context, uint64_t id, bool up)
{
    tunnel_route(&((struct mesh *)context)->tunnels, id, up);
}

static void shut_out(struct mesh *mesh, const Wire__Revoked *list)
{
    if (list->whole) {
        map_free(&mesh->revoked, NULL);
        map_free(&mesh->kept, NULL);
        mesh->forgotten_before = list->forgotten_before;
    }
    for (size_t i = 0; i < list->n_kept && mesh->kept.count < GATEWAY_MAX_NODES; i++)
        map_put(&mesh->kept, list->kept[i], mesh);
    for (size_t i = 0; i < list->n_nodes && mesh->revoked.count < GATEWAY_MAX_NODES; i++)
        map_put(&mesh->revoked, list->nodes[i], mesh);
    const struct node_parts *parts = node_parts(mesh->node);
    if (map_get(&mesh->revoked, parts->id))
        parts->hooks.failed(parts->hooks.context, "the certificate of this node was revoked");
    size_t cursor = 0;
    for (struct link *link; (link = map_next(&mesh->links, &cursor));)
        if (is_revoked(mesh, link_peer(link)))
            link_close(link, "its certificate was revoked");
    cursor = 0;
    for (struct link *link; (link = file_links_next(mesh->file_links, &cursor));)
        if (is_revoked(mesh, link_peer(link)))
            link_close(link, "its certificate was revoked");
}

static void on_message(void *context, const Wire__Message *message)
{
    struct mesh *mesh = context;
    if (message->body_case == WIRE__MESSAGE__BODY_TUNNEL)
        tunnel_receive(&mesh->tunnels, message);
    else if (message->body_case == WIRE__MESSAGE__BODY_REVOKED)
        shut_out(mesh, message->revoked);
}

static void on_dial(void *context, uint64_t id, const char *address)
{
    mesh_dial_direct(context, id, address);
}

struct mesh *mesh_new(struct node *node, const struct mesh_options *options)
{
    struct mesh *mesh = alloc_zeroed(1, sizeof *mesh);
    *mesh = (struct mesh){.node = node, .options = *options, .tunnels.node = node};
    uv_timer_init(node_parts(node)->loop, &mesh->note_timer);
    uv_timer_init(node_parts(node)->loop, &mesh->idle_timer);
    mesh->note_timer.data = mesh->idle_timer.data = mesh;
    mesh->file_links = peers_share_files(node_peers(node), options->directory);
    peers_set_hooks(node_peers(node),
                    &(struct peers_hooks){mesh, NULL, on_route, on_message, on_dial});
    return mesh;
}

static bool open_gateway(struct mesh *mesh, struct error *error)
{
    const struct mesh_options *options = &mesh->options;
    mesh->gateway =
        gateway_open_relay(node_parts(mesh->node)->loop,
                           &(struct gateway_options){.directory = options->directory,
                                                     .hooks = {on_opened, on_received, on_closed},
                                                     .notice = on_notice,
                                                     .user = mesh},
                           &(struct gateway_relay){is_revoked, on_client}, error);
    if (!mesh->gateway || !options->listen)
        return mesh->gateway;
    if (!gateway_listen(mesh->gateway, options->listen, options->advertise, error))
        return false;
    mesh_note(mesh, "relaying on port %u", gateway_port(mesh->gateway));
    return true;
}

bool mesh_start(struct mesh *mesh, struct error *error)
{
    return (mesh->options.deaf || open_gateway(mesh, error)) && mesh_dial_start(mesh, error);
}

void mesh_close(struct mesh *mesh)
{
    if (!mesh)
        return;
    mesh->closed = true;
    uv_timer_stop(&mesh->note_timer);
    uv_timer_stop(&mesh->idle_timer);
    tunnel_close_all(&mesh->tunnels);
    mesh_dial_close(mesh);
    gateway_close(mesh->gateway);
}

void mesh_free(struct mesh *mesh)
{
    if (!mesh)
        return;
    map_free(&mesh->links, NULL);
    map_free(&mesh->revoked, NULL);
    map_free(&mesh->kept, NULL);
    free(mesh);
}
