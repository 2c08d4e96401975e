/* `muster serve` runs a pool's coordinator. */
#include "cli/command.h"
#include "cli/commands/hidden/remote.h"
#include "client/home.h"
#include "client/pool/session.h"
#include "daemon/barrier_feeder.h"
#include "daemon/node_host.h"
#include "daemon/replication.h"
#include "daemon/saved_options.h"
#include "daemon/self_restart.h"
#include "daemon/slurm_autoscaler.h"
#include "daemon/stage_upgrade.h"
#include "ledger/browse/browse.h"
#include "ledger/job_size.h"
#include "link/token.h"
#include "node/coordinator/access.h"
#include "node/coordinator/admission_upgrade.h"
#include "node/coordinator/forgetter.h"
#include "node/coordinator/query_server.h"
#include "node/coordinator/reserve.h"
#include "node/coordinator/room_relay.h"
#include "node/coordinator/tunnel_acceptor.h"
#include "node/net/room_proxy.h"
#include "wire/proto.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct flags_help help = {
    .synopsis = "muster serve [OPTION]...",
    .description =
        "Runs a coordinator of this home's pool, which keeps the jobs and their results. `muster "
        "down` stops it. Started again, it keeps its options and goes on with its jobs.",
    .epilogue = "Example: muster serve --listen 0.0.0.0:7070"};

struct server {
    struct node_host node_host;
    struct node_host_options options;
    const char *listen;
    const char *advertise;
    const char *forget_after;
    const char *join;
    bool detach;
    bool forget;
    struct words saved;
    struct words paths;
    struct ledger *ledger;
    struct gateway *gateway;
    struct tunnel_acceptor *tunnel_acceptor;
    struct forgetter forgetter;
    struct query_server *query_server;
    struct access access;
    struct slurm_autoscaler_options slurm;
    struct slurm_autoscaler *slurm_autoscaler;
    struct barrier_feeder barrier_feeder;
    struct room_relay room_relay;
    struct address own_address;
    struct replication replication;
};

static struct peers *peers_of(const struct link *link)
{
    return node_peers(((const struct server *)link_user(link))->node_host.node);
}

static void on_opened(struct link *link)
{
    const struct link_peer *peer = link_peer(link);
    peers_attach(peers_of(link), link, peer->id, peer->name,
                 peer->role == LINK_WORKER ? VALIDATE_WORKER : VALIDATE_USER);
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
    peers_send(node_peers(((struct server *)server)->node_host.node), peer, message, false);
}

static bool on_admit(void *context, Wire__Message *message)
{
    return access_admit(&((struct server *)context)->access, message);
}

static bool on_may_name(void *context, uint64_t client, const struct blob *blob)
{
    return file_access_may_name(&((struct server *)context)->access.files, client, blob);
}

static void on_request(void *context, uint64_t peer, const Wire__Request *request)
{
    struct server *server = context;
    replication_confirm_lead(&server->replication);
    const struct link_peer *client = peers_client(node_peers(server->node_host.node), peer);
    struct error why;
    Wire__Response refusal = WIRE__RESPONSE__INIT;
    refusal.id = request->id;
    refusal.refusal = why.text;
    if (request->kind == WIRE__REQUEST__KIND__REVOKE &&
        !replication_check_revocation(&server->replication, request->node, &why))
        send_to_peer(server, peer, MESSAGE(RESPONSE, response, &refusal));
    else if (request->room)
        room_relay_receive(&server->room_relay, peer, !client || client->role == LINK_USER,
                           request->room);
    else
        query_server_request(server->query_server, peer, request);
}

static void on_peer_gone(void *context, uint64_t peer)
{
    struct server *server = context;
    query_server_peer_gone(server->query_server, peer);
    room_relay_peer_gone(&server->room_relay, peer);
    file_access_peer_gone(&server->access.files, peer);
}

static void on_peeked(void *context, const Wire__Peek *answer)
{
    const struct server *server = context;
    if (server->query_server)
        query_server_peeked(server->query_server, answer);
}

static void on_committed(void *context)
{
    struct server *server = context;
    gateway_committed(server->gateway, node_committed(server->node_host.node));
    tunnel_acceptor_committed(server->tunnel_acceptor);
    replication_committed(&server->replication);
    query_server_committed(server->query_server);
    file_access_committed(&server->access.files);
}

static uint64_t record_admission(void *server, const Wire__AdmissionChange *change)
{
    return node_record_admission(((struct server *)server)->node_host.node, change);
}

static void confirm_lead(void *server)
{
    replication_confirm_lead(&((struct server *)server)->replication);
}

static void list_coordinators(void *server, Wire__Response *page)
{
    replication_list(&((struct server *)server)->replication, page);
}

static bool expect_coordinator(void *server, struct error *error)
{
    return replication_expect_coordinator(&((struct server *)server)->replication, error);
}

static const char *path_of(struct server *server, const char *name)
{
    char *path = alloc_format("%s/%s", server->paths.items[0], name);
    words_adopt(&server->paths, path);
    return path;
}

static bool open_gateway(struct server *server, struct error *error)
{
    struct node_host *node_host = &server->node_host;
    server->gateway = gateway_open(
        &node_host->loop,
        &(struct gateway_options){.directory = path_of(server, "gate"),
                                  .name = node_host->capacity->name,
                                  .owner = node_host->capacity->account,
                                  .hooks = {on_opened, on_received, on_closed},
                                  .notice = node_host_log,
                                  .user = server,
                                  .record = record_admission,
                                  .expect_coordinator = expect_coordinator,
                                  .recorded = node_recovered_admissions(node_host->node)},
        error);
    if (!server->gateway ||
        (server->listen && !server->replication.thread &&
         !gateway_listen(server->gateway, server->listen, server->advertise, error)))
        return false;
    server->own_address = room_proxy_own_address(node_parts(node_host->node)->loop, server->listen);
    server->tunnel_acceptor = tunnel_acceptor_open(node_host->node, server->gateway);
    gateway_keep_owner(server->gateway);
    replication_attach(&server->replication, server->gateway);
    forgetter_start(&server->forgetter, node_host->node, server->gateway, server->tunnel_acceptor);
    char *text =
        server->replication.thread
            ? alloc_format("serving on port %u, as the leader", gateway_port(server->gateway))
        : server->listen
            ? alloc_format("serving on port %u; `muster invite` prints a token to join with",
                           gateway_port(server->gateway))
            : alloc_string("serving this machine alone; --listen lets others join");
    node_host_log(node_host, text);
    free(text);
    return true;
}

static bool has_success(void *context, uint64_t job)
{
    const struct server *server = context;
    Wire__Response *page = proto_new(&wire__response__descriptor);
    const Wire__JobView *view = browse_job(query_server_ledger(server->query_server), job, page);
    const bool has = view && view->done;
    proto_free(page);
    return has;
}

static bool open_query_server(struct server *server, struct error *error)
{
    server->room_relay =
        (struct room_relay){server, send_to_peer, has_success,
                            .secret = gateway_derive_secret(server->gateway, "rooms")};
    server->query_server =
        query_server_open(server->node_host.node, server->gateway, server->ledger->sql.name, error);
    if (server->query_server)
        access_start(&server->access, server->node_host.node,
                     query_server_ledger(server->query_server));
    return server->query_server;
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

/* Saves the port that it got in place of port 0, since its workers will look for it there. */
static bool store_options(struct server *server, const struct flags *flags, uint16_t port,
                          struct error *error)
{
    const char *colon = server->listen ? strrchr(server->listen, ':') : NULL;
    if (colon) {
        char *fixed = alloc_format("%.*s:%u", (int)(colon - server->listen), server->listen, port);
        words_adopt(&server->saved, fixed);
        server->listen = fixed;
    }
    return saved_options_store(flags, HOME_POOL, error);
}

/* NULL without --join. A typed token is then hidden from `ps`. */
static const char *take_token(struct server *server)
{
    if (!server->join)
        return NULL;
    char line[TOKEN_MAX_BYTES] = "";
    const bool is_piped = strcmp(server->join, "-") == 0;
    words_add(&server->saved, !is_piped                         ? server->join
                              : fgets(line, sizeof line, stdin) ? line
                                                                : "");
    memset((char *)server->join, '*', strlen(server->join));
    return server->saved.items[server->saved.count - 1];
}

/* In a child, since a session may start threads, and the guardian is yet to be forked. */
static bool pool_has_leader(void)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(session_open_deaf(&(struct session){0}, &(struct error){0}));
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && status;
}

static bool make_way_for_recovery(const struct server *server, struct error *error)
{
    if (server->join || !home_is_replica())
        return fail(error, "--recover is for a home that is already one of several coordinators'");
    if (pool_has_leader())
        return fail(error, "the pool has a leader, so it needs no recovery; `muster revoke NAME` "
                           "removes a coordinator that is gone");
    return remote_stop_coordinator(error);
}

static bool upgrade(struct server *server, struct error *error)
{
    return stage_upgrade(server->ledger, error) &&
           job_size_upgrade(&server->ledger->sql, path_of(server, "store/blobs"), error) &&
           admission_upgrade(server->ledger, path_of(server, "gate"), error);
}

static bool stand_by(struct server *server, const struct flags *flags, const char *token,
                     struct error *error)
{
    struct replication *replication = &server->replication;
    return replication_prepare(replication, token, server->options.name, server->listen,
                               server->advertise, error) &&
           store_options(server, flags, replication->port, error) &&
           replication_stand_by(replication, error);
}

/* The error has no code if a standby was told to stop. */
static bool start(struct server *server, const struct flags *flags, struct error *error)
{
    const char *token = take_token(server);
    if (server->advertise && !server->listen)
        return fail(error, "--advertise needs --listen");
    if (!forgetter_read(&server->forgetter, server->forget_after, error) ||
        !sandbox_options_check(&server->options.sandbox, error) ||
        !slurm_autoscaler_new(&server->slurm_autoscaler, &server->slurm, server->listen, error))
        return false;
    char *directory = home_make(HOME_POOL, error);
    if (!directory)
        return false;
    words_adopt(&server->paths, directory);
    struct daemon_process *daemon = &server->node_host.daemon;
    if (!check_ledger(server, error) ||
        (server->replication.recovers && !make_way_for_recovery(server, error)) ||
        !(self_restart_resume(daemon, directory) ||
          daemon_process_start(daemon, directory, "a coordinator", server->detach, error)))
        return false;
    const char *reserve = path_of(server, "reserve");
    reserve_make_room(reserve);
    /* Before the guardian, which holds the lock until the tasks are gone. */
    server->ledger = ledger_open(path_of(server, "ledger.db"), LEDGER_OWN, error);
    server->replication.directory = directory;
    server->replication.ledger = server->ledger;
    server->replication.joins = token;
    const bool is_one_of_several = token || home_is_replica();
    const struct node_parts parts = {.id = COORDINATOR_NODE,
                                     .ledger = server->ledger,
                                     .lasting = true,
                                     .reserve = reserve,
                                     .replicator = &server->replication.replicator,
                                     .voter_records = path_of(server, "vows.db"),
                                     .local_socket = path_of(server, HOME_LOCAL_SOCKET),
                                     .pool_directory = path_of(server, "gate"),
                                     .own_address = &server->own_address,
                                     .hooks = {.admit = on_admit,
                                               .may_name = on_may_name,
                                               .request = on_request,
                                               .peer_gone = on_peer_gone,
                                               .committed = on_committed,
                                               .peeked = on_peeked,
                                               .confirm_lead = confirm_lead,
                                               .list_coordinators = list_coordinators}};
    return server->ledger && (is_one_of_several || upgrade(server, error)) &&
           node_host_open(&server->node_host, &server->options, error) &&
           (!is_one_of_several || stand_by(server, flags, token, error)) &&
           node_host_start(&server->node_host, parts, path_of(server, "store"), error) &&
           open_gateway(server, error) && open_query_server(server, error) &&
           slurm_autoscaler_start(server->slurm_autoscaler, &server->node_host, server->gateway,
                                  directory, error);
}

static bool recall_options(struct server *server, struct flags *flags, struct error *error)
{
    const struct sandbox_options typed = server->options.sandbox;
    if (!server->forget && !saved_options_recall(flags, HOME_POOL, true, &server->saved, error))
        return false;
    sandbox_flags_prefer(&server->options.sandbox, &typed);
    return true;
}

int command_serve(size_t count, char *const *argv)
{
    struct server server = {
        .node_host.daemon.lock = -1,
        .replication = {&server.node_host, .replicator.lock = PTHREAD_RWLOCK_INITIALIZER}};
    struct flags flags = {
        "serve", .help = &help,
        .list = (const struct flag[]){
            {"--listen", "HOST:PORT", "accept other machines, over TLS; without it, only this one",
             .value = &server.listen},
            {"--advertise", "HOST", "the address that tokens name", .value = &server.advertise},
            {"--join", "TOKEN",
             "become another coordinator of that pool; - reads the token from standard input",
             .value = &server.join, .once = true},
            {"--recover", NULL, "go on alone, where most coordinators are gone for good",
             .given = &server.replication.recovers, .once = true},
            {"--voters", "N", "at most N members vote on locks and values (default 13)",
             .value = &server.options.voters},
            {"--forget-after", "TIME",
             "forget a worker that is away for that long, or `never` (default 90d)",
             .value = &server.forget_after},
            {"--detach", NULL, "go to the background once it is ready", .given = &server.detach,
             .once = true},
            SAVED_OPTIONS_FLAG(&server.forget),
            NODE_HOST_FLAGS(&server.options),
            SLURM_AUTOSCALER_FLAGS(&server.slurm),
            SANDBOX_FLAGS(&server.options.sandbox),
            IDLE_FLAGS(&server.options.idle),
            {0},
        }};
    if (flags_parse(&flags, count, argv)) {
        struct error error;
        if (recall_options(&server, &flags, &error) && start(&server, &flags, &error) &&
            store_options(&server, &flags, gateway_port(server.gateway), &error)) {
            barrier_feeder_start(&server.barrier_feeder, server.node_host.node);
            daemon_process_ready(&server.node_host.daemon);
            node_host_run(&server.node_host);
        } else {
            node_host_stop(&server.node_host, error.code ? error.text : NULL);
        }
        replication_begin_stop(&server.replication);
        barrier_feeder_stop(&server.barrier_feeder);
        slurm_autoscaler_stop(server.slurm_autoscaler);
        access_stop(&server.access);
        forgetter_stop(&server.forgetter);
        query_server_stop(server.query_server);
        node_host_finish(&server.node_host);
        tunnel_acceptor_close(server.tunnel_acceptor);
        gateway_close(server.gateway);
        replication_stop(&server.replication);
        flags.status = node_host_end(&server.node_host);
    }
    slurm_autoscaler_free(server.slurm_autoscaler);
    query_server_free(server.query_server);
    room_relay_free(&server.room_relay);
    ledger_close(server.ledger);
    daemon_process_free(&server.node_host.daemon);
    words_free(&server.paths);
    words_free(&server.saved);
    words_free(&server.options.have);
    sandbox_flags_free(&server.options.sandbox);
    return flags.status;
}
