/* muster serve */
#include "cli/command.h"
#include "client/home.h"
#include "daemon/barrier_feeder.h"
#include "daemon/node_host.h"
#include "daemon/saved_options.h"
#include "daemon/slurm_autoscaler.h"
#include "node/coordinator/query_server.h"
#include "node/coordinator/reserve.h"
#include "node/coordinator/room_relay.h"
#include "node/coordinator/tunnel_acceptor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char usage[] =
    "Usage: muster serve [OPTION]...\n"
    "\n"
    "Runs the coordinator of this home's pool, which keeps the jobs and their results.\n"
    "`muster down` stops it. Started again, it keeps its options and goes on with its jobs.\n"
    "\n"
    "  --listen HOST:PORT  accept other machines, over TLS; without it, only this one\n"
    "  --advertise HOST    the address that tokens name\n" STATION_USAGE
    "                      --slots 0 runs no tasks here\n"
    "  --voters N          at most N members vote on locks and values (default 13)\n"
    "  --detach            go to the background once it is ready\n" SAVED_OPTIONS_USAGE IDLE_USAGE
        RECRUITER_USAGE "\n"
    "Example: muster serve --listen 0.0.0.0:7070\n";

struct server {
    struct station station;
    struct station_options options;
    const char *listen;
    const char *advertise;
    bool detach;
    bool forget;
    struct words saved;
    struct words paths;
    struct ledger *ledger;
    struct gateway *gateway;
    struct lobby *lobby;
    struct desk *desk;
    struct recruiter_options slurm;
    struct recruiter *recruiter;
    struct conductor conductor;
    struct switchboard switchboard;
};

static struct peers *peers_of(const struct link *link)
{
    return node_peers(((const struct server *)link_user(link))->station.node);
}

static void on_opened(struct link *link)
{
    const struct link_peer *peer = link_peer(link);
    peers_attach(peers_of(link), link, peer->id, peer->name,
                 peer->role == LINK_USER ? VET_USER : VET_WORKER);
}

static void on_received(struct link *link, const void *bytes, size_t size)
{
    peers_receive(peers_of(link), link, bytes, size);
}

static void on_closed(struct link *link, const char *why)
{
    (void)why;
    peers_detach(peers_of(link), link, false);
}

static void send_to_peer(void *server, uint64_t peer, const Wire__Message *message)
{
    peers_send(node_peers(((struct server *)server)->station.node), peer, message, false);
}

static void on_request(void *context, uint64_t peer, enum vet_sender role,
                       const Wire__Request *request)
{
    struct server *server = context;
    if (request->room)
        switchboard_receive(&server->switchboard, peer, request->room);
    else
        desk_request(server->desk, peer, role, request);
}

static void on_peer_gone(void *context, uint64_t peer)
{
    struct server *server = context;
    desk_peer_gone(server->desk, peer);
    switchboard_peer_gone(&server->switchboard, peer);
}

static void on_committed(void *context)
{
    conductor_committed(&((struct server *)context)->conductor);
    desk_committed(((struct server *)context)->desk);
}

static const char *path_of(struct server *server, const char *name)
{
    char *path = alloc_format("%s/%s", server->paths.items[0], name);
    words_adopt(&server->paths, path);
    return path;
}

static bool open_gateway(struct server *server, struct error *error)
{
    struct station *station = &server->station;
    server->gateway =
        gateway_open(&station->loop,
                     &(struct gateway_options){.directory = path_of(server, "gate"),
                                               .name = station->capacity->name,
                                               .hooks = {on_opened, on_received, on_closed},
                                               .notice = station_log,
                                               .user = server},
                     error);
    if (!server->gateway || (server->listen && !gateway_listen(server->gateway, server->listen,
                                                               server->advertise, error)))
        return false;
    server->lobby = lobby_open(station->node, server->gateway);
    char *text =
        server->listen
            ? alloc_format("serving on port %u; `muster invite` prints a token to join with",
                           gateway_port(server->gateway))
            : alloc_string("serving this machine alone; --listen lets others join");
    station_log(station, text);
    free(text);
    return true;
}

static bool open_desk(struct server *server, struct error *error)
{
    server->switchboard = (struct switchboard){.context = server, .send = send_to_peer};
    server->desk =
        desk_open(server->station.node, server->gateway, server->ledger->sql.name, error);
    return server->desk;
}

/* The ledger is made before the pool's authority. An empty one would have every stored file swept
 * away, and every job's number given out again. */
static bool check_ledger(struct server *server, struct error *error)
{
    const char *ledger = path_of(server, "ledger.db");
    struct stat status;
    const bool found = stat(ledger, &status) == 0;
    if ((found && status.st_size > 0) || access(path_of(server, "gate"), F_OK) != 0)
        return true;
    return fail(error,
                "this pool's ledger, %s, is %s; put it back from a copy, or move %s aside to begin "
                "a new pool",
                ledger, found ? "empty" : "missing", server->paths.items[0]);
}

static bool start(struct server *server, struct error *error)
{
    if (server->advertise && !server->listen)
        return fail(error, "--advertise needs --listen");
    if (!recruiter_new(&server->recruiter, &server->slurm, server->listen, error))
        return false;
    char *directory = home_make(HOME_POOL, error);
    if (!directory)
        return false;
    words_adopt(&server->paths, directory);
    if (!check_ledger(server, error) ||
        !daemon_start(&server->station.daemon, directory, "a coordinator", server->detach, error))
        return false;
    const char *reserve = path_of(server, "reserve");
    reserve_make_room(reserve);
    /* Before the guardian, which holds the lock until the tasks are gone. */
    server->ledger = ledger_open(path_of(server, "ledger.db"), LEDGER_OWN, error);
    const struct node_parts parts = {
        .id = COORDINATOR_NODE,
        .ledger = server->ledger,
        .lasting = true,
        .reserve = reserve,
        .vows = path_of(server, "vows.db"),
        .hatch = path_of(server, HOME_HATCH),
        .hooks = {.request = on_request, .peer_gone = on_peer_gone, .committed = on_committed}};
    return server->ledger && station_open(&server->station, &server->options, error) &&
           station_start(&server->station, parts, path_of(server, "store"), error) &&
           open_gateway(server, error) && open_desk(server, error) &&
           recruiter_start(server->recruiter, &server->station, server->gateway, directory, error);
}

/* With the port that it got for port 0, since that is where its workers will look for it. */
static bool store_options(struct server *server, const struct flags *flags, struct error *error)
{
    const char *colon = server->listen ? strrchr(server->listen, ':') : NULL;
    if (colon) {
        char *fixed = alloc_format("%.*s:%u", (int)(colon - server->listen), server->listen,
                                   gateway_port(server->gateway));
        words_adopt(&server->saved, fixed);
        server->listen = fixed;
    }
    return saved_options_store(flags, HOME_POOL, error);
}

int command_serve(size_t count, char *const *argv)
{
    struct server server = {.station.daemon.lock = -1};
    struct flags flags = {
        "serve", usage,
        .list = (const struct flag[]){{"--listen", .value = &server.listen},
                                      {"--advertise", .value = &server.advertise},
                                      {"--voters", .value = &server.options.voters},
                                      {"--detach", .given = &server.detach, .once = true},
                                      {"--forget-options", .given = &server.forget, .once = true},
                                      STATION_FLAGS(&server.options),
                                      RECRUITER_FLAGS(&server.slurm),
                                      IDLE_FLAGS(&server.options.idle),
                                      {0}}};
    if (flags_parse(&flags, count, argv)) {
        struct error error;
        if ((server.forget || saved_options_recall(&flags, HOME_POOL, &server.saved, &error)) &&
            start(&server, &error) && store_options(&server, &flags, &error)) {
            conductor_start(&server.conductor, server.station.node);
            daemon_ready(&server.station.daemon);
            station_run(&server.station);
        } else {
            station_stop(&server.station, error.text);
        }
        conductor_stop(&server.conductor);
        recruiter_stop(server.recruiter);
        desk_stop(server.desk);
        station_finish(&server.station);
        lobby_close(server.lobby);
        gateway_close(server.gateway);
        flags.status = station_end(&server.station);
    }
    recruiter_free(server.recruiter);
    desk_free(server.desk);
    switchboard_free(&server.switchboard);
    ledger_close(server.ledger);
    daemon_free(&server.station.daemon);
    words_free(&server.paths);
    words_free(&server.saved);
    words_free(&server.options.have);
    return flags.status;
}
