/* `muster join` makes this machine a worker of a pool. */
#include "base/text.h"
#include "cli/command.h"
#include "client/home.h"
#include "daemon/idle_exit.h"
#include "daemon/node_host.h"
#include "daemon/replica_worker.h"
#include "daemon/saved_options.h"
#include "link/address.h"
#include "link/uplink.h"
#include "node/net/mesh.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const struct flags_help help = {
    .synopsis = "muster join [TOKEN] [OPTION]...",
    .description =
        "Runs a pool's tasks on this machine. The token comes from `muster invite`, and may be "
        "given in MUSTER_TOKEN. A home that has joined needs none again, and keeps its options.",
    .epilogue = "Example: muster join \"$(ssh hub muster invite)\" --slots 4"};

struct joiner {
    struct node_host node_host;
    struct node_host_options options;
    bool detach;
    bool forget;
    struct words saved;
    const char *leave_after;
    const char *coordinator; /* whose slots these are, or NULL */
    struct replica_worker_parent parent;
    struct idle_exit idle_exit;
    struct words paths;
    struct uplink_identity identity;
    struct words vias;
    struct mesh_options links;
    struct mesh *mesh;
};

static void on_listening(void *context, const char *address)
{
    struct node_host *node_host = context;
    Wire__Hello capacity = *node_host->capacity;
    capacity.address = proto_borrow(address);
    node_set_capacity(node_host->node, &capacity);
}

static void on_dialled(void *context, const struct link *link)
{
    struct joiner *joiner = context;
    if (link) {
        const uint32_t slots = joiner->node_host.capacity->slots;
        char *text =
            alloc_format("joined %s as %s, with %" PRIu32 " slot%s", link_peer(link)->address,
                         joiner->identity.self.name, slots, text_plural(slots));
        node_host_log(joiner, text);
        free(text);
    }
    daemon_process_ready(&joiner->node_host.daemon);
}

static const char *keep_path(struct joiner *joiner, char *path)
{
    words_adopt(&joiner->paths, path);
    return path;
}

static bool identify(struct joiner *joiner, const char *directory, const char *token,
                     struct error *error)
{
    const char *name = joiner->options.name;
    if (!uplink_rejoin(directory, token, name, &joiner->vias, error))
        return false;
    if (!uplink_identify(directory, &joiner->identity, error))
        return fail(error,
                    "this home has not joined a pool; give a token from `muster invite` (%s)",
                    error->text);
    if (name && strcmp(name, joiner->identity.self.name) != 0)
        return fail(error, "this home has joined as %s, and cannot become %s",
                    joiner->identity.self.name, name);
    joiner->options.name = joiner->identity.self.name;
    return true;
}

static bool check_listening(const struct mesh_options *links, struct error *error)
{
    struct address address;
    if (links->deaf && (links->listen || links->advertise))
        return fail(error, "--no-listen cannot go with --listen or --advertise");
    if (links->advertise && !address_parse(links->advertise, &address, error))
        return fail(error, "--advertise: %s", error->text);
    return !links->listen || (address_parse(links->listen, &address, error) && address.has_port) ||
           fail(error, "--listen %s: give HOST:PORT", links->listen);
}

/* A worker that leaves by itself is temporary, so the home's saved options are not its own. */
static bool recall_options(struct joiner *joiner, struct flags *flags, struct error *error)
{
    struct mesh_options *links = &joiner->links;
    const struct mesh_options typed = *links;
    const struct sandbox_options typed_sandbox = joiner->options.sandbox;
    if (!joiner->forget && !joiner->leave_after &&
        !saved_options_recall(flags, joiner->coordinator ? HOME_POOL : HOME_HOST,
                              !joiner->coordinator, &joiner->saved, error))
        return false;
    /* Of options that exclude each other, the one that was typed holds. */
    if (joiner->coordinator || typed.deaf || ((typed.listen || typed.advertise) && links->deaf))
        *links = typed;
    sandbox_flags_prefer(&joiner->options.sandbox, &typed_sandbox);
    return true;
}

/* The worker's identity has its name, which may change with the pool. */
static bool store_options(struct joiner *joiner, const struct flags *flags, struct error *error)
{
    const char *name = joiner->options.name;
    joiner->options.name = NULL;
    const bool stored =
        joiner->leave_after || joiner->coordinator || saved_options_store(flags, HOME_HOST, error);
    joiner->options.name = name;
    return stored;
}

static bool start(struct joiner *joiner, const char *token, struct error *error)
{
    /* The options are checked first, so that a mistake does not use up the token. */
    if (!idle_read(&joiner->options.idle, &joiner->node_host.idle, error) ||
        !check_listening(&joiner->links, error) ||
        !sandbox_options_check(&joiner->options.sandbox, error) ||
        !idle_exit_read(&joiner->idle_exit, joiner->leave_after, error))
        return false;
    char *area = home_make(joiner->coordinator ? HOME_POOL_WORKER : HOME_HOST, error);
    if (!area)
        return false;
    keep_path(joiner, area);
    const char *credentials = keep_path(joiner, alloc_format("%s/identity", area));
    if (!daemon_process_start(&joiner->node_host.daemon, area, "a worker", joiner->detach, error) ||
        !identify(joiner, credentials, token, error))
        return false;
    joiner->options.passing = joiner->leave_after;
    const struct node_parts parts = {
        .id = joiner->identity.self.id,
        .local_socket = keep_path(joiner, alloc_format("%s/" HOME_LOCAL_SOCKET, area)),
        .pool_directory = credentials,
        .deaf = joiner->links.deaf,
        .voter_records = keep_path(
            joiner, alloc_format("%s/vows-%016" PRIx64 ".db", area, joiner->identity.pool)),
        .result_spool = keep_path(
            joiner, alloc_format("%s/pocket-%016" PRIx64 ".db", area, joiner->identity.pool))};
    if (!node_host_open(&joiner->node_host, &joiner->options, error) ||
        !node_host_start(&joiner->node_host, parts,
                         keep_path(joiner, alloc_format("%s/cache", area)), error))
        return false;
    idle_exit_start(&joiner->idle_exit, &joiner->node_host);
    if (joiner->coordinator)
        replica_worker_watch_parent(&joiner->parent, &joiner->node_host, joiner->coordinator);
    joiner->links.directory = credentials;
    joiner->mesh = mesh_new(joiner->node_host.node, &joiner->links);
    return mesh_start(joiner->mesh, error);
}

int command_join(size_t count, char *const *argv)
{
    struct joiner joiner = {
        .node_host.daemon.lock = -1,
        .links = {.context = &joiner, .listening = on_listening, .dialled = on_dialled}};
    struct flags flags = {
        "join", .help = &help, .max_operands = 1,
        .list = (const struct flag[]){
            {"--cache-size", "SIZE", "room for staged files (default 4G)",
             .value = &joiner.options.cache_size},
            {"--via", "HOST:PORT", "dial this member, and not the coordinator; may be repeated",
             .values = &joiner.vias, .once = true},
            {"--listen", "HOST:PORT",
             "where others can join through this node (default: a free port)",
             .value = &joiner.links.listen},
            {"--no-listen", NULL, "take no links", .given = &joiner.links.deaf},
            {"--advertise", "HOST", "the address that other members are told",
             .value = &joiner.links.advertise},
            {"--detach", NULL, "go to the background once it has joined", .given = &joiner.detach,
             .once = true},
            SAVED_OPTIONS_FLAG(&joiner.forget),
            {"--leave-after", "TIME",
             "leave after that long with no task, or before a Slurm job's limit",
             .value = &joiner.leave_after},
            {REPLICA_WORKER_OPTION, "PID", NULL, .value = &joiner.coordinator, .once = true},
            NODE_HOST_FLAGS(&joiner.options),
            SANDBOX_FLAGS(&joiner.options.sandbox),
            IDLE_FLAGS(&joiner.options.idle),
            {0},
        }};
    if (flags_parse(&flags, count, argv)) {
        signal(SIGPIPE, SIG_IGN);
        struct error error;
        char *token = joiner.coordinator ? NULL : flags_take_token(&flags);
        const bool started = recall_options(&joiner, &flags, &error) &&
                             start(&joiner, token, &error) &&
                             store_options(&joiner, &flags, &error);
        free(token);
        if (started)
            node_host_run(&joiner.node_host);
        else
            node_host_stop(&joiner.node_host, error.text);
        idle_exit_stop(&joiner.idle_exit);
        node_host_say_goodbye(&joiner.node_host);
        node_host_finish(&joiner.node_host);
        mesh_close(joiner.mesh);
        flags.status = node_host_end(&joiner.node_host);
    }
    mesh_free(joiner.mesh);
    words_free(&joiner.vias);
    words_free(&joiner.saved);
    daemon_process_free(&joiner.node_host.daemon);
    words_free(&joiner.paths);
    words_free(&joiner.options.have);
    sandbox_flags_free(&joiner.options.sandbox);
    return flags.status;
}
