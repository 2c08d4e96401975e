/* Hosts that are the other ranks: behind the sockets of the MPI helper, or dialling over TLS. */
#include "host/clock.h"
#include "launch/ranks.h"
#include "launch/rendezvous.h"
#include "launch/run_hosts_private.h"
#include "link/gateway.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

static void on_closed(struct link *link, const char *why)
{
    struct host *host = link_user(link);
    if (!fleet_detach(link))
        return;
    const struct ranks *ranks = host->fleet->plan->ranks;
    if (ranks->sockets)
        shutdown(ranks_socket(ranks, (uint32_t)(host - host->fleet->hosts) + 1, BRIDGE_LINK),
                 SHUT_RDWR);
    fleet_lose(host, why);
}

static bool open_sockets(struct fleet *fleet, struct error *error)
{
    static const struct link_hooks hooks = {fleet_attach, fleet_receive, on_closed};
    for (size_t i = 0; i < fleet->count; i++) {
        struct host *host = &fleet->hosts[i];
        const int socket = ranks_socket(fleet->plan->ranks, (uint32_t)i + 1, BRIDGE_LINK);
        host->link =
            link_open_pipes(node_parts(fleet->node)->loop, fcntl(socket, F_DUPFD_CLOEXEC, 3),
                            fcntl(socket, F_DUPFD_CLOEXEC, 3), &host->peer, &hooks, host, error);
        if (!host->link)
            return false;
    }
    return true;
}

/* A link that is turned away has no user. */
static void on_dialled(struct link *link)
{
    struct fleet *fleet = link_user(link);
    const uint32_t rank = ranks_rank_of(link_peer(link)->name);
    if (fleet->closed || !rendezvous_welcome(fleet->plan->ranks->rendezvous, rank)) {
        link_set_user(link, NULL);
        link_close(link, "no such rank is awaited");
        return;
    }
    struct host *host = &fleet->hosts[rank - 1];
    snprintf(host->peer.name, sizeof host->peer.name, "%s", link_peer(link)->name);
    host->link = link;
    host->ended = false;
    link_set_user(link, host);
    fleet_attach(link);
}

static void on_hung_up(struct link *link, const char *why)
{
    if (link_user(link))
        on_closed(link, why);
}

static void ignore_notice(void *user, const char *text)
{
    (void)user, (void)text;
}

/* The authority lasts one run, and goes with the spool. */
static bool open_door(struct fleet *fleet, struct error *error)
{
    const struct node_parts *parts = node_parts(fleet->node);
    char *directory = alloc_format("%s/gate", guardian_spool(parts->guardian));
    fleet->gateway =
        gateway_open(parts->loop,
                     &(struct gateway_options){.directory = directory,
                                               .hooks = {on_dialled, fleet_receive, on_hung_up},
                                               .notice = ignore_notice,
                                               .user = fleet},
                     error);
    free(directory);
    if (!fleet->gateway || !gateway_listen(fleet->gateway, rendezvous_address(), NULL, error))
        return false;
    char *token = gateway_invite(fleet->gateway, LINK_WORKER, (uint32_t)fleet->count, 0, error);
    const bool posted = token && rendezvous_post(fleet->plan->ranks->rendezvous, token, error);
    free(token);
    return posted;
}

bool fleet_link_ranks(struct fleet *fleet, struct error *error)
{
    const struct ranks *ranks = fleet->plan->ranks;
    fleet->started_ms = clock_steady_ms();
    for (uint32_t rank = 1; rank < ranks->launcher.size; rank++) {
        char name[LINK_MAX_NAME_BYTES + 1];
        ranks_name(rank, ranks->cards ? ranks->cards[rank].host : NULL, name);
        fleet_add(fleet, name, "mpi");
    }
    return ranks->sockets ? open_sockets(fleet, error) : open_door(fleet, error);
}

void fleet_await_ranks(struct fleet *fleet)
{
    if (!fleet->gateway || clock_steady_ms() - fleet->started_ms < fleet->plan->ranks->patience_ms)
        return;
    for (size_t i = 0; i < fleet->count; i++)
        if (!fleet->hosts[i].opened && !fleet->hosts[i].ended)
            fleet_lose(&fleet->hosts[i], "it has not dialled rank 0");
}

void fleet_close_door(struct fleet *fleet)
{
    if (!fleet->gateway)
        return;
    rendezvous_call_off(fleet->plan->ranks->rendezvous);
    gateway_close(fleet->gateway);
}
