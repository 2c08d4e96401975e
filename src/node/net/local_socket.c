#include "node/net/local_socket.h"

#include "base/file.h"
#include "base/map.h"
#include "link/listener.h"
#include "link/socket_dir.h"
#include "node/net/room_proxy.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <sys/resource.h>

/* Above the ids of a coordinator's other clients. */
#define FIRST_CLIENT_ID (UINT64_C(3) << 61)

struct local_socket {
    struct node *node;
    char *directory;
    struct listener *listener; /* NULL once it is closed */
    struct map links;          /* by client */
    struct map room_proxies;   /* by client, for those that have spoken of a room */
    size_t spare_links;        /* for those proxies */
    uint64_t accepted;
};

static void on_opened(struct link *link)
{
    (void)link;
}

static void pass_to_room(struct local_socket *local_socket, struct link *link,
                         const Wire__Room *word)
{
    const uint64_t client = link_peer(link)->id;
    struct room_proxy *proxy = map_get(&local_socket->room_proxies, client);
    if (proxy)
        room_proxy_pass(proxy, word);
    else if ((proxy = room_proxy_open(node_parts(local_socket->node), link, word,
                                      &local_socket->spare_links)))
        map_put(&local_socket->room_proxies, client, proxy);
}

static void on_received(struct link *link, const void *bytes, size_t size)
{
    struct local_socket *local_socket = link_user(link);
    Wire__Message *message = proto_unpack(&wire__message__descriptor, bytes, size);
    struct error error = {"a message cannot be read", .code = ERROR_GENERAL};
    if (message && message->body_case == WIRE__MESSAGE__BODY_REQUEST && message->request->room) {
        pass_to_room(local_socket, link, message->request->room);
    } else if (message && validate_message(message, VALIDATE_LOCAL, &error)) {
        message->from = link_peer(link)->id;
        message->way = WIRE__MESSAGE__WAY__CIRCUIT;
        node_step(local_socket->node, &(struct event){EVENT_MESSAGE, .message = message});
    } else {
        Wire__Goodbye goodbye = WIRE__GOODBYE__INIT;
        goodbye.refusal = error.text;
        link_send(link, MESSAGE(GOODBYE, goodbye, &goodbye), false);
        link_finish(link, error.text);
    }
    proto_free(message);
}

static void on_closed(struct link *link, const char *why)
{
    (void)why;
    struct local_socket *local_socket = link_user(link);
    const uint64_t client = link_peer(link)->id;
    map_take(&local_socket->links, client);
    room_proxy_close(map_take(&local_socket->room_proxies, client));
    if (local_socket->listener)
        node_step(local_socket->node, &(struct event){EVENT_CLIENT_GONE, .client = client});
}

static void on_accepted(void *user, int fd, const struct sockaddr *peer)
{
    (void)peer;
    static const struct link_hooks hooks = {on_opened, on_received, on_closed};
    struct local_socket *local_socket = user;
    const struct link_peer client = {FIRST_CLIENT_ID + local_socket->accepted++, LINK_USER,
                                     .address = "local"};
    struct error seen_by_client;
    struct link *link = link_open_pipes(node_parts(local_socket->node)->loop, fd, fd, &client,
                                        &hooks, local_socket, &seen_by_client);
    if (!link)
        return;
    link_bear_silence(link); /* a program that is stopped has not gone */
    map_put(&local_socket->links, client.id, link);
}

static void on_starved(void *user, int code)
{
    (void)user, (void)code; /* they wait their turn */
}

struct local_socket *local_socket_open(struct node *node, const char *directory,
                                       struct error *error)
{
    static const struct listener_hooks hooks = {on_accepted, on_starved};
    if (!file_make_directories(directory, 0700)) {
        error_format_errno(error, "cannot create %s", directory);
        return NULL;
    }
    const int fd = socket_dir_listen(directory, error);
    if (fd < 0)
        return NULL;
    struct local_socket *local_socket = alloc_zeroed(1, sizeof *local_socket);
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    *local_socket = (struct local_socket){.node = node,
                                          .directory = alloc_string(directory),
                                          .spare_links = descriptors.rlim_cur / 4};
    local_socket->listener = listener_open(node_parts(node)->loop, fd, &hooks, local_socket);
    return local_socket;
}

bool local_socket_send(const struct local_socket *local_socket, uint64_t client,
                       const Wire__Message *message)
{
    struct link *link = local_socket ? map_get(&local_socket->links, client) : NULL;
    if (link)
        link_send(link, message, message->bulk);
    return link;
}

void local_socket_close(struct local_socket *local_socket)
{
    if (!local_socket)
        return;
    socket_dir_remove_socket(local_socket->directory);
    listener_close(local_socket->listener);
    local_socket->listener = NULL;
    size_t cursor = 0;
    for (struct link *link; (link = map_next(&local_socket->links, &cursor));)
        link_close(link, "this node is stopping");
}

void local_socket_free(struct local_socket *local_socket)
{
    if (!local_socket)
        return;
    map_free(&local_socket->links, NULL);
    map_free(&local_socket->room_proxies, NULL);
    free(local_socket->directory);
    free(local_socket);
}
