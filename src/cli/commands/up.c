/* `muster up` makes a pool of SSH hosts, by running `muster enlist` on each. */
#include "base/console.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/commands/hidden/remote.h"
#include "client/home.h"
#include "client/pool/session.h"
#include "daemon/idle_options.h"
#include "daemon/sandbox_flags.h"
#include "input/template/quote.h"
#include "launch/up_hosts.h"
#include "replica/replica.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

static const struct flags_help help = {
    .synopsis = "muster up -S HOSTS [OPTION]...",
    .description = "Makes SSH hosts, which need nothing installed, members of this home's pool. If "
                   "it has none that answers, the first host becomes the coordinator and this home "
                   "logs in to it. `muster down` undoes it.",
    .epilogue = "Example: muster up -S host1,host2,host3 && muster submit ./simulate ::: 1 2 3"};

enum { TOKEN_LIFETIME_S = 3600 };

#define TOKEN_PREFIX "muster1-"
#define KEEP_BUILD " && { touch \"$build/keep.$(uname -n)\" 2>/dev/null || :; }"

struct up {
    struct login_options options;
    const char *slots;
    struct words have;
    const char *listen;
    const char *advertise;
    const char *coordinators;
    struct idle_options idle;
    struct sandbox_options sandbox;

    struct logins logins;
    struct up_hosts up_hosts;
    const struct login *coordinator; /* NULL if the pool is there already */
    char *worker_token;
    char *user_token;
    uint64_t wanted; /* coordinators */
};

static void add_option(struct buffer *command, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_format(command, " %s=", name);
    quote_word(command, value);
}

static void add_node_host_options(const struct up *up, const struct login *login,
                                  struct buffer *command)
{
    buffer_add_text(command, " --detach");
    add_option(command, "--slots", up->slots);
    for (size_t i = 0; i < up->have.count; i++)
        add_option(command, "--have", up->have.items[i]);
    if (up->idle.when_idle)
        buffer_add_text(command, " --when-idle");
    for (size_t i = 0; i < IDLE_VALUES; i++)
        add_option(command, idle_names[i], up->idle.values[i]);
    sandbox_flags_write(&up->sandbox, command);
    if (login->cpus)
        buffer_format(command, " --have=cpus=%u", login->cpus);
}

static char *take_token(const char **output)
{
    const char *token = strstr(*output, TOKEN_PREFIX);
    if (!token)
        return NULL;
    *output = strchrnul(token, '\n');
    return alloc_bytes(token, (size_t)(*output - token));
}

static void on_invited(void *context, const struct login *login, const char *output)
{
    (void)login;
    struct up *up = context;
    up->worker_token = take_token(&output);
    up->user_token = take_token(&output);
}

static void on_serving(void *context, const struct login *login, const char *output)
{
    struct up *up = context;
    console_say("%s: %s the coordinator", login->name,
                strstr(output, REMOTE_RUNNING) ? "is already" : "started");
    up_hosts_record(&up->up_hosts, login, UP_HOSTS_COORDINATOR);
    on_invited(up, login, output);
}

static bool is_replica(const struct up *up, const struct login *login)
{
    return up_hosts_role_of(&up->up_hosts, login) >= UP_HOSTS_REPLICA;
}

static void on_replicating(void *context, const struct login *login, const char *output)
{
    struct up *up = context;
    console_say("%s: %s", login->name,
                strstr(output, REMOTE_RUNNING) ? "is already a coordinator"
                                               : "started a coordinator");
    up_hosts_record(&up->up_hosts, login, UP_HOSTS_REPLICA);
}

static void on_restarted(void *context, const struct login *login, const char *output)
{
    struct up *up = context;
    on_replicating(up, login, output);
    up->coordinator = login;
}

/* All of them, since none leads before a majority runs. False if the hosts have none. */
static bool restart_replicas(struct up *up, up_hosts_done *done)
{
    size_t count = 0;
    for (size_t i = 0; i < up->logins.count; i++) {
        if (is_replica(up, &up->logins.items[i])) {
            count++;
            struct buffer command = {0};
            buffer_add_text(&command, "\"$muster\" enlist replicate");
            add_node_host_options(up, &up->logins.items[i], &command);
            buffer_add_text(&command, KEEP_BUILD);
            up_hosts_run(&up->up_hosts, &up->logins.items[i], command.data, done, up);
            buffer_free(&command);
        }
    }
    up_hosts_wait(&up->up_hosts);
    return count;
}

/* One that was the coordinator has the ledger, wherever it now stands in the list. */
static const struct login *choose_coordinator(const struct up *up)
{
    const struct login *chosen = &up->logins.items[0];
    for (size_t i = 0; i < up->logins.count; i++) {
        const enum up_hosts_role role = up_hosts_role_of(&up->up_hosts, &up->logins.items[i]);
        if (role == UP_HOSTS_COORDINATOR)
            return &up->logins.items[i];
        if (role == UP_HOSTS_RETIRED)
            chosen = &up->logins.items[i];
    }
    return chosen;
}

static bool start_pool(struct up *up, struct error *error)
{
    struct buffer command = {0};
    const bool has_replicas = restart_replicas(up, on_restarted);
    if (has_replicas && !up->coordinator)
        return fail(error, "there is no pool, since none of its coordinators could be started");
    if (!has_replicas) {
        up->coordinator = choose_coordinator(up);
        buffer_add_text(&command, "\"$muster\" enlist serve");
        add_node_host_options(up, up->coordinator, &command);
        add_option(&command, "--listen", up->listen);
        add_option(&command, "--advertise", up->advertise);
        buffer_add_text(&command, KEEP_BUILD " && ");
    }
    buffer_format(&command,
                  "\"$muster\" invite --uses %zu --expires %d"
                  " && \"$muster\" invite --role admin --uses 1 --expires %d",
                  up->logins.count, TOKEN_LIFETIME_S, TOKEN_LIFETIME_S);
    up_hosts_run(&up->up_hosts, up->coordinator, command.data,
                 has_replicas ? on_invited : on_serving, up);
    buffer_free(&command);
    up_hosts_wait(&up->up_hosts);
    return up->user_token ||
           fail(error, "there is no pool, since %s could not coordinate it", up->coordinator->name);
}

static bool pool_answers(void)
{
    if (!home_has_pool())
        return false;
    struct session session;
    struct error error;
    const bool answers = session_open(&session, &error);
    session_close(&session);
    if (!answers)
        console_say("starting a coordinator, since none answers: %s", error.text);
    return answers;
}

/* The caller frees it. */
static char *invite(Wire__Role role, uint64_t uses, struct error *error)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__INVITE, 0);
    request.role = role;
    request.uses = (uint32_t)uses;
    request.lifetime_s = TOKEN_LIFETIME_S;
    Wire__Response *response = session_ask_once(&request, error);
    char *token = response ? alloc_string(response->token) : NULL;
    proto_free(response);
    return token;
}

static bool find_pool(struct up *up, struct error *error)
{
    if (!pool_answers())
        return start_pool(up, error);
    restart_replicas(up, on_replicating);
    up->worker_token = invite(WIRE__ROLE__ROLE_WORKER, up->logins.count, error);
    return up->worker_token;
}

/* The coordinator's own home needs no login. */
static bool log_in(struct up *up, struct error *error)
{
    return !up->coordinator || !up->coordinator->program ||
           command_login(1, &up->user_token) == 0 ||
           fail(error,
                "the pool is up, but this machine cannot reach its port; after `muster down`, "
                "--listen and --advertise can name another address");
}

static bool count_coordinators(void *count, const Wire__Response *page, struct error *error)
{
    (void)error;
    for (size_t i = 0; i < page->n_nodes; i++)
        *(uint64_t *)count += !page->nodes[i]->depth || page->nodes[i]->standby;
    return true;
}

static void replicate_host(struct up *up, const struct login *login, const char *token)
{
    struct buffer command = {0};
    /* The coordinator's slots take the place of a worker from an earlier `up`. */
    if (up_hosts_role_of(&up->up_hosts, login) == UP_HOSTS_WORKER)
        buffer_add_text(&command, "\"$muster\" enlist leave >/dev/null && ");
    buffer_add_text(&command, "echo ");
    quote_word(&command, token);
    buffer_add_text(&command, " | \"$muster\" enlist replicate --join=-");
    add_node_host_options(up, login, &command);
    add_option(&command, "--listen", up->listen);
    buffer_add_text(&command, KEEP_BUILD);
    up_hosts_run(&up->up_hosts, login, command.data, on_replicating, up);
    buffer_free(&command);
}

/* On the first hosts that have none. */
static bool add_coordinators(struct up *up, struct error *error)
{
    uint64_t count = 0;
    if (!session_browse_once(WIRE__REQUEST__KIND__NODES, count_coordinators, &count, error))
        return false;
    if (count >= up->wanted)
        return true;
    char *token = invite(WIRE__ROLE__ROLE_COORDINATOR, up->wanted - count, error);
    if (!token)
        return false;
    for (size_t i = 0; i < up->logins.count; i++) {
        const struct login *login = &up->logins.items[i];
        if (up_hosts_role_of(&up->up_hosts, login) == UP_HOSTS_COORDINATOR) {
            up_hosts_record(&up->up_hosts, login, UP_HOSTS_REPLICA);
        } else if (!is_replica(up, login) && count < up->wanted &&
                   (login->program || !home_find_daemon(HOME_POOL))) {
            count++;
            replicate_host(up, login, token);
        }
    }
    up_hosts_wait(&up->up_hosts);
    free(token);
    /* Asking also teaches this home where the new ones are. */
    count = 0;
    return session_browse_once(WIRE__REQUEST__KIND__NODES, count_coordinators, &count, error) &&
           (count >= up->wanted || fail(error, "the pool has only %d of the %d coordinators",
                                        (int)count, (int)up->wanted));
}

static void on_joined(void *context, const struct login *login, const char *output)
{
    struct up *up = context;
    if (strstr(output, REMOTE_COORDINATING)) {
        console_say("%s: is already the coordinator", login->name);
        return;
    }
    console_say("%s: %s", login->name,
                strstr(output, REMOTE_RUNNING) ? "is already a worker" : "joined");
    if (up_hosts_role_of(&up->up_hosts, login) != UP_HOSTS_COORDINATOR)
        up_hosts_record(&up->up_hosts, login, UP_HOSTS_WORKER);
}

/* The script reaches the host's sh through its standard input, so no command line has the token. */
static void join_host(struct up *up, const struct login *login)
{
    struct buffer command = {0};
    buffer_add_text(&command, "MUSTER_TOKEN=");
    quote_word(&command, up->worker_token);
    buffer_add_text(&command, " \"$muster\" enlist join");
    add_node_host_options(up, login, &command);
    buffer_add_text(&command, KEEP_BUILD);
    up_hosts_run(&up->up_hosts, login, command.data, on_joined, up);
    buffer_free(&command);
}

static int bring_up(struct up *up)
{
    struct error error;
    if (!login_options_given(&up->options)) {
        console_say("up needs hosts, as in -S host1,host2; see `muster up --help`");
        return CONSOLE_FAILED;
    }
    if (!units_count(up->coordinators, REPLICA_MAX_MEMBERS, &up->wanted, &error) || !up->wanted) {
        console_say("--coordinators %s: use a number from 1 to %d", up->coordinators,
                    REPLICA_MAX_MEMBERS);
        return CONSOLE_FAILED;
    }
    struct owner_monitor_options checked;
    if (!idle_read(&up->idle, &checked, &error) ||
        !logins_read(&up->logins, &up->options, &error) || !up_hosts_open(&up->up_hosts, &error) ||
        !find_pool(up, &error))
        return console_fail(&error);
    const bool is_whole = log_in(up, &error) && (up->wanted == 1 || add_coordinators(up, &error));
    for (size_t i = 0; i < up->logins.count; i++)
        if (&up->logins.items[i] != up->coordinator && !is_replica(up, &up->logins.items[i]))
            join_host(up, &up->logins.items[i]);
    up_hosts_wait(&up->up_hosts);
    return !is_whole ? console_fail(&error) : up->up_hosts.failures ? CONSOLE_FAILED : 0;
}

int command_up(size_t count, char *const *argv)
{
    struct up up = {.listen = ":7070", .coordinators = "1"};
    struct flags flags = {
        "up", .help = &help,
        .list = (const struct flag[]){
            UP_HOSTS_FLAGS(&up.options),
            {"--slots", "N", "tasks at once on each host (default: one for each core)",
             .value = &up.slots},
            {"--have", "NAME=N", "a resource that each host has", .values = &up.have},
            {"--coordinators", "N", "with 3, the pool survives the loss of any host (default 1)",
             .value = &up.coordinators},
            {"--listen", "HOST:PORT", "for a new coordinator (default :7070)", .value = &up.listen},
            {"--advertise", "HOST", "the address by which the others reach it",
             .value = &up.advertise},
            SANDBOX_FLAGS(&up.sandbox),
            IDLE_FLAGS(&up.idle),
            {0},
        }};
    if (flags_parse(&flags, count, argv))
        flags.status = bring_up(&up);
    up_hosts_close(&up.up_hosts);
    logins_free(&up.logins);
    login_options_free(&up.options);
    words_free(&up.have);
    sandbox_flags_free(&up.sandbox);
    free(up.worker_token);
    free(up.user_token);
    return flags.status;
}
