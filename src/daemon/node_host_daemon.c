/* The node host of serve, join and agent, which describes its machine from their options, logs,
 * and runs until it is told to stop. */
#include "daemon/node_host.h"

#include "base/console.h"
#include "base/units.h"
#include "client/home.h"
#include "host/signals.h"
#include "host/slurm/launcher.h"
#include "spec/options/options.h"
#include "spec/plan/capacity.h"
#include "wire/ability.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <time.h>

#define DEFAULT_CACHE_BYTES (UINT64_C(4) << 30)

/* A grid of more could hold more values than one message can hand over. */
enum { MAX_VOTERS = 200 };

void node_host_log(void *host, const char *text)
{
    daemon_process_turn_log(&((struct node_host *)host)->daemon);
    char stamp[32];
    const time_t now = time(NULL);
    struct tm parts;
    strftime(stamp, sizeof stamp, "%Y-%m-%d %H:%M:%S", localtime_r(&now, &parts));
    console_say("%s %s", stamp, text);
}

static void on_dismissed(void *context, const char *why)
{
    if (!*why)
        node_host_log(context, "the coordinator has dismissed this node");
    node_host_stop(context, *why ? why : NULL);
}

static void on_signal(void *context, int number)
{
    struct node_host *host = context;
    if (number == SIGUSR1)
        return;
    runner_stop(node_runner(host->node));
    node_host_stop(host, NULL);
}

static bool describe(struct node_host *host, const struct node_host_options *options,
                     struct error *error)
{
    /* --have reads as it does for run. */
    struct words argv = {0};
    words_add(&argv, "--plain");
    for (size_t i = 0; i < options->have.count; i++)
        words_adopt(&argv, alloc_format("--have=%s", options->have.items[i]));
    struct options *parsed = options_parse(argv.count, argv.items, error);
    if (parsed)
        host->capacity = capacity_describe(options->name, parsed->have, parsed->have_count,
                                           options->slurm_allocation, &host->gpus);
    options_free(parsed);
    words_free(&argv);
    Wire__Hello *capacity = host->capacity;
    if (!capacity)
        return false;
    if (options->cpu_unit)
        capacity->slots = MIN(capacity->slots, machine_count(options->cpu_unit));
    host->limits = options->pressure;
    if (options->slots && strcmp(options->slots, "0") == 0)
        capacity->slots = 0;
    else if (!options_slots(options->slots, capacity->slots, &capacity->slots, error))
        return fail(error, "--slots %s: use a number, or +N, -N or N%% of the cores",
                    options->slots);
    uint64_t voters = 0;
    if (options->voters && (!units_count(options->voters, MAX_VOTERS, &voters, error) || !voters))
        return fail(error, "--voters %s: use a number from 1 to %d", options->voters, MAX_VOTERS);
    capacity->max_voters = (uint32_t)voters;
    capacity->passing = options->passing;
    host->cache_bytes = DEFAULT_CACHE_BYTES;
    return !options->cache_size ||
           units_size(options->cache_size, UNITS_BINARY, &host->cache_bytes, error);
}

/* Programs that are sent here run from the spool, so it avoids a file system that forbids that. */
static bool prepare(struct node_host *host, struct error *error)
{
    struct statvfs system;
    const bool forbids = statvfs(home_tmpdir(), &system) == 0 && (system.f_flag & ST_NOEXEC);
    char *instead = forbids ? home_make(HOME_SPOOLS, error) : NULL;
    const bool prepared =
        node_host_prepare(host, instead ? instead : home_tmpdir(), GUARDIAN_SHARES_NOTHING, error);
    free(instead);
    return prepared;
}

bool node_host_open(struct node_host *host, const struct node_host_options *options,
                    struct error *error)
{
    if (!describe(host, options, error) || !idle_read(&options->idle, &host->idle, error))
        return false;
    host->sandbox_options = &options->sandbox;
    launcher_claim();
    if (!prepare(host, error))
        return false;
    /* After the fork, so that tasks keep the limit that they would have had. */
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max});
    signal(SIGXFSZ, SIG_IGN);
    return true;
}

static bool watch_for_owner(struct node_host *host, struct error *error)
{
    char *path = idle_pause_path(error);
    if (!path)
        return false;
    host->owner_monitor = owner_monitor_new(host->node, &host->idle, path);
    free(path);
    return owner_monitor_start(host->owner_monitor, error);
}

/* A node that runs no tasks makes no sandbox until a --compare needs one. */
static bool offer_sandbox(struct node_host *host, struct error *error)
{
    const struct sandbox_policy *policy = host->sandbox_policy;
    Wire__Hello *capacity = host->capacity;
    if (!policy || !capacity->slots)
        return true;
    struct error trouble;
    if (policy->never || sandbox_policy_try(policy, guardian_spool(host->guardian), &trouble)) {
        capacity->abilities =
            alloc_resize(capacity->abilities, capacity->n_abilities + 1, sizeof(char *));
        capacity->abilities[capacity->n_abilities++] = alloc_string(ABILITY_SANDBOX);
        return true;
    }
    if (policy->always)
        return fail(error, "--sandbox: this machine cannot confine tasks: %s", trouble.text);
    capacity->sandbox_trouble =
        alloc_bytes(trouble.text, strnlen(trouble.text, VALIDATE_MAX_NAME_BYTES));
    error_wrap(&trouble, "this node cannot confine tasks, so it takes only those of admins (%s)",
               trouble.text);
    node_host_log(host, trouble.text);
    return true;
}

bool node_host_start(struct node_host *host, struct node_parts parts, const char *store_directory,
                     struct error *error)
{
    parts.name = host->capacity->name;
    parts.gpus = &host->gpus;
    parts.hooks.warn = parts.hooks.note = node_host_log;
    parts.hooks.dismissed = on_dismissed;
    host->on_signal = on_signal;
    const struct lock_endpoint lock_endpoint = {LOCK_ENDPOINT_LOCAL_SOCKET,
                                                proto_borrow(parts.local_socket)};
    if ((!host->store &&
         !node_host_open_store(host, store_directory, parts.lasting, host->cache_bytes, error)) ||
        !node_host_assemble(host, parts, lock_endpoint, error))
        return false;
    if (parts.local_socket)
        host->sandbox_policy = sandbox_policy_new(
            host->sandbox_options, guardian_spool(host->guardian), parts.local_socket);
    runner_set_sandbox_policy(node_runner(host->node), host->sandbox_policy);
    const bool has_owner = store_directory && host->capacity->slots;
    if (!node_start(host->node, error) || !offer_sandbox(host, error) ||
        (has_owner && !watch_for_owner(host, error)))
        return false;
    node_host_watch_pressure(host);
    node_set_capacity(host->node, host->capacity);
    return true;
}

void node_host_say_goodbye(struct node_host *host)
{
    Wire__Goodbye goodbye = WIRE__GOODBYE__INIT;
    if (host->node)
        peers_send(node_peers(host->node), COORDINATOR_NODE, MESSAGE(GOODBYE, goodbye, &goodbye),
                   false);
}

int node_host_end(struct node_host *host)
{
    node_host_close(host, false);
    node_host_free(host);
    proto_free(host->capacity);
    words_free(&host->gpus);
    return host->failed ? console_fail(&host->error) : 0;
}
