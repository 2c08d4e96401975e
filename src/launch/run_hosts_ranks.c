/* Links a run to its other ranks, through the MPI helper's sockets or by accepting them over
 * TLS. */
#include "host/clock.h"
#include "launch/ranks.h"
#include "launch/rendezvous.h"
#include "launch/run_hosts_private.h"
#include "link/gateway.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void on_closed(struct link *link, const char *why)
{
    struct run_host *host = link_user(link);
    if (!run_hosts_detach(link))
        return;
    const struct ranks *ranks = host->run_hosts->plan->ranks;
    if (ranks->sockets)
        shutdown(ranks_socket(ranks, (uint32_t)(host - host->run_hosts->hosts) + 1, BRIDGE_LINK),
                 SHUT_RDWR);
    run_hosts_lose(host, why);
}

static bool open_sockets(struct run_hosts *run_hosts, struct error *error)
{
    static const struct link_hooks hooks = {run_hosts_attach, run_hosts_receive, on_closed};
    for (size_t i = 0; i < run_hosts->count; i++) {
        struct run_host *host = &run_hosts->hosts[i];
        const int socket = ranks_socket(run_hosts->plan->ranks, (uint32_t)i + 1, BRIDGE_LINK);
        host->link =
            link_open_pipes(node_parts(run_hosts->node)->loop, fcntl(socket, F_DUPFD_CLOEXEC, 3),
                            fcntl(socket, F_DUPFD_CLOEXEC, 3), &host->peer, &hooks, host, error);
        if (!host->link)
            return false;
    }
    return true;
}

/* A link that is turned away has no user. */
static void on_dialled(struct link *link)
{
    struct run_hosts *run_hosts = link_user(link);
    const uint32_t rank = ranks_rank_of(link_peer(link)->name);
    if (run_hosts->closed || !rendezvous_admit(run_hosts->plan->ranks->rendezvous, rank)) {
        link_set_user(link, NULL);
        link_close(link, "no such rank is awaited");
        return;
    }
    struct run_host *host = &run_hosts->hosts[rank - 1];
    snprintf(host->peer.name, sizeof host->peer.name, "%s", link_peer(link)->name);
    host->link = link;
    host->ended = false;
    link_set_user(link, host);
    run_hosts_attach(link);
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
static bool listen_for_ranks(struct run_hosts *run_hosts, struct error *error)
{
    const struct node_parts *parts = node_parts(run_hosts->node);
    char *directory = alloc_format("%s/gate", guardian_spool(parts->guardian));
    run_hosts->gateway =
        gateway_open(parts->loop,
                     &(struct gateway_options){.directory = directory,
                                               .hooks = {on_dialled, run_hosts_receive, on_hung_up},
                                               .notice = ignore_notice,
                                               .user = run_hosts},
                     error);
    free(directory);
    if (!run_hosts->gateway ||
        !gateway_listen(run_hosts->gateway, rendezvous_address(), NULL, error))
        return false;
    char *token = gateway_invite(
        run_hosts->gateway, (struct gateway_terms){LINK_WORKER, .uses = (uint32_t)run_hosts->count},
        error);
    const bool posted = token && rendezvous_post(run_hosts->plan->ranks->rendezvous, token, error);
    free(token);
    return posted;
}

/* Whether the ranks but 0 are known to share a machine. */
static bool has_one_machine(const struct ranks *ranks)
{
    for (uint32_t rank = 2; ranks->infos && rank < ranks->launcher.size; rank++)
        if (memcmp(&ranks->infos[rank].machine, &ranks->infos[1].machine, sizeof(struct digest)) !=
            0)
            return false;
    return ranks->infos;
}

bool run_hosts_link_ranks(struct run_hosts *run_hosts, struct error *error)
{
    const struct ranks *ranks = run_hosts->plan->ranks;
    run_hosts->started_ms = clock_steady_ms();
    run_hosts->one_machine = has_one_machine(ranks);
    for (uint32_t rank = 1; rank < ranks->launcher.size; rank++) {
        char name[LINK_MAX_NAME_BYTES + 1];
        ranks_name(rank, ranks->infos ? ranks->infos[rank].host : NULL, name);
        run_hosts_add(run_hosts, name, "mpi");
    }
    return ranks->sockets ? open_sockets(run_hosts, error) : listen_for_ranks(run_hosts, error);
}

void run_hosts_await_ranks(struct run_hosts *run_hosts)
{
    if (!run_hosts->gateway ||
        clock_steady_ms() - run_hosts->started_ms < run_hosts->plan->ranks->patience_ms)
        return;
    for (size_t i = 0; i < run_hosts->count; i++)
        if (!run_hosts->hosts[i].opened && !run_hosts->hosts[i].ended)
            run_hosts_lose(&run_hosts->hosts[i], "it has not dialled rank 0");
}

void run_hosts_stop_listening(struct run_hosts *run_hosts)
{
    if (!run_hosts->gateway)
        return;
    rendezvous_call_off(run_hosts->plan->ranks->rendezvous);
    gateway_close(run_hosts->gateway);
}
