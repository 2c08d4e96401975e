#include "launch/run_peers.h"

#include "base/file.h"
#include "core/directory/blob_source.h"
#include "link/gateway.h"
#include "link/socket_dir.h"
#include "node/net/file_links.h"
#include "wire/blobs.h"
#include "wire/proto.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOPBACK "127.0.0.1"

bool run_peers_are_useful(const Wire__Job *spec, size_t workers)
{
    bool useful = spec->n_transfers || spec->graph;
    struct deque blobs = {0};
    blobs_of_job(spec, &blobs);
    for (const Wire__Blob *blob; (blob = deque_pop_front(&blobs));)
        useful = useful || blob_source_applies(blob->size, 0);
    deque_free(&blobs, NULL);
    return useful && workers > 1 && !file_links_are_off() &&
           certificate_check_support(&(struct error){0});
}

void run_peers_grant(struct run_peers *peers, struct link *link, uint64_t worker, bool one_machine)
{
    if (!peers->authority.key)
        credentials_make(
            &peers->authority,
            &(struct link_peer){certificate_random_id(), LINK_COORDINATOR, .name = "run"}, NULL);
    struct credentials credentials;
    credentials_make(&credentials, &(struct link_peer){worker, LINK_WORKER, .name = "worker"},
                     &peers->authority);
    words_add(&credentials.addresses, "run"); /* an uplink wants one, and never dials it */
    struct buffer packed = {0};
    credentials_pack(&credentials, &packed);
    Wire__PeerGrant grant = WIRE__PEER_GRANT__INIT;
    grant.credentials = (ProtobufCBinaryData){packed.size, (uint8_t *)packed.data};
    grant.one_machine = one_machine;
    Wire__Message *message = MESSAGE(PEER_GRANT, peer_grant, &grant);
    message->way = WIRE__MESSAGE__WAY__LINK;
    message->from = COORDINATOR_NODE;
    link_send(link, message, false);
    buffer_free(&packed);
    credentials_free(&credentials);
}

void run_peers_free(struct run_peers *peers)
{
    credentials_free(&peers->authority);
}

static struct file_links *links_of(const struct link *link)
{
    return ((const struct run_peer *)link_user(link))->links;
}

static void on_opened(struct link *link)
{
    if (link_peer(link)->for_files)
        file_links_accept(links_of(link), link);
    else
        link_close(link, "a run's worker takes links for files alone");
}

static void on_received(struct link *link, const void *bytes, size_t size)
{
    file_links_receive(links_of(link), link, bytes, size);
}

static void on_closed(struct link *link, const char *why)
{
    (void)why;
    file_links_detach(links_of(link), link);
}

static void ignore_notice(void *user, const char *text)
{
    (void)user, (void)text;
}

static bool is_revoked(void *user, const struct link_peer *subject)
{
    (void)user, (void)subject;
    return false;
}

static void turn_away(void *user, int fd, const char *address)
{
    (void)user, (void)address;
    close(fd);
}

static void add_host(struct words *addresses, const char *host)
{
    struct address address = {0};
    char text[LINK_MAX_ADDRESS_BYTES + 1];
    snprintf(address.host, sizeof address.host, "%s", host);
    address_format(&address, text);
    if (host[0])
        words_add(addresses, text);
}

/* The likeliest first: that of the link to the run, or the one that ssh reached, which may be
 * another host's if a launcher has passed it on. Last come this machine's own. */
static void list_addresses(const struct link *link, bool one_machine, struct words *addresses)
{
    const char *connection = getenv("SSH_CONNECTION");
    char server[INET6_ADDRSTRLEN] = "";
    if (connection)
        sscanf(connection, "%*s %*s %45s", server);
    add_host(addresses, one_machine ? LOOPBACK : link_local_address(link).host);
    add_host(addresses, server);
    address_list(&(struct address){.host = "0.0.0.0"}, addresses);
}

static bool store_credentials(const char *directory, const Wire__PeerGrant *grant)
{
    struct error error;
    const struct buffer bytes = {(char *)grant->credentials.data, .size = grant->credentials.len};
    int lock_fd = socket_dir_lock(directory, false, &error);
    const bool stored =
        lock_fd >= 0 && socket_dir_write(directory, CREDENTIALS_OF_MEMBER, &bytes, &error);
    file_close(&lock_fd);
    return stored;
}

void run_peer_start(struct run_peer *peer, struct node_host *host, const struct link *link,
                    const Wire__PeerGrant *grant)
{
    if (peer->directory)
        return;
    peer->directory = alloc_format("%s/peers", guardian_spool(host->guardian));
    if (!store_credentials(peer->directory, grant))
        return;
    peer->links = peers_share_files(node_peers(host->node), peer->directory);
    struct error error;
    peer->gateway =
        gateway_open_relay(&host->loop,
                           &(struct gateway_options){.directory = peer->directory,
                                                     .hooks = {on_opened, on_received, on_closed},
                                                     .notice = ignore_notice,
                                                     .user = peer},
                           &(struct gateway_relay){is_revoked, turn_away}, &error);
    struct words addresses = {0};
    list_addresses(link, grant->one_machine, &addresses);
    for (size_t i = 0; peer->gateway && !gateway_port(peer->gateway) && i < addresses.count; i++)
        gateway_listen(peer->gateway, addresses.items[i], NULL, &error);
    words_free(&addresses);
    if (!peer->gateway || !gateway_port(peer->gateway))
        return;
    char address[LINK_MAX_ADDRESS_BYTES + 1];
    address_format(gateway_advertised(peer->gateway), address);
    Wire__Hello capacity = *host->capacity;
    capacity.address = address;
    node_set_capacity(host->node, &capacity);
}

void run_peer_close(struct run_peer *peer)
{
    gateway_close(peer->gateway);
    free(peer->directory);
}
