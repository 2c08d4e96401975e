#include "daemon/node_host.h"

#include "base/console.h"
#include "base/units.h"
#include "client/home.h"
#include "host/signals.h"
#include "host/slurm/launcher.h"
#include "loop/loop.h"
#include "spec/options/options.h"
#include "spec/plan/capacity.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <time.h>

#define DEFAULT_CACHE_BYTES (UINT64_C(4) << 30)

/* A grid of more could hold more values than one message can hand over. */
enum { MAX_VOTERS = 200 };

void node_host_log(void *node_host, const char *text)
{
    daemon_process_turn_log(&((struct node_host *)node_host)->daemon);
    char stamp[32];
    const time_t now = time(NULL);
    struct tm parts;
    strftime(stamp, sizeof stamp, "%Y-%m-%d %H:%M:%S", localtime_r(&now, &parts));
    console_say("%s %s", stamp, text);
}

void node_host_stop(struct node_host *node_host, const char *why)
{
    if (why && !node_host->failed) {
        node_host->failed = true;
        error_format(&node_host->error, "%s", why);
    }
    if (node_host->running)
        uv_stop(&node_host->loop);
}

static void on_failed(void *context, const char *why)
{
    node_host_stop(context, why);
}

static void on_dismissed(void *context, const char *why)
{
    if (!*why)
        node_host_log(context, "the coordinator has dismissed this node");
    node_host_stop(context, *why ? why : NULL);
}

/* Also before each report: a task that was stopped together with us is not done. */
static void check_signals(void *context)
{
    struct node_host *node_host = context;
    for (int number; (number = signals_next(node_host->signals.fd));) {
        if (number == SIGTSTP) {
            node_suspend(node_host->node);
        } else if (number != SIGUSR1) {
            runner_stop(node_runner(node_host->node));
            node_host_stop(node_host, NULL);
        }
    }
}

static bool describe(struct node_host *node_host, const struct node_host_options *options,
                     struct error *error)
{
    /* --have reads as it does for run. */
    struct words argv = {0};
    words_add(&argv, "--plain");
    for (size_t i = 0; i < options->have.count; i++)
        words_adopt(&argv, alloc_format("--have=%s", options->have.items[i]));
    struct options *parsed = options_parse(argv.count, argv.items, error);
    if (parsed)
        node_host->capacity = capacity_describe(options->name, parsed->have, parsed->have_count,
                                                options->slurm_allocation, &node_host->gpus);
    options_free(parsed);
    words_free(&argv);
    Wire__Hello *capacity = node_host->capacity;
    if (!capacity)
        return false;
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
    node_host->cache_bytes = DEFAULT_CACHE_BYTES;
    return !options->cache_size ||
           units_size(options->cache_size, UNITS_BINARY, &node_host->cache_bytes, error);
}

/* Programs that are sent here run from the spool, so it avoids a file system that forbids that. */
static struct guardian *start_guardian(struct error *error)
{
    struct statvfs system;
    const bool forbids = statvfs(home_tmpdir(), &system) == 0 && (system.f_flag & ST_NOEXEC);
    char *instead = forbids ? home_make(HOME_SPOOLS, error) : NULL;
    struct guardian *guardian = guardian_start(instead ? instead : home_tmpdir(), false, error);
    free(instead);
    return guardian;
}

bool node_host_open(struct node_host *node_host, const struct node_host_options *options,
                    struct error *error)
{
    if (!describe(node_host, options, error) || !idle_read(&options->idle, &node_host->idle, error))
        return false;
    launcher_claim();
    node_host->guardian = start_guardian(error);
    if (!node_host->guardian)
        return false;
    /* After the fork, so that tasks keep the limit that they would have had. */
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max});
    signal(SIGXFSZ, SIG_IGN);
    node_host->loop_open = loop_init(&node_host->loop, error);
    return node_host->loop_open;
}

static bool watch_for_owner(struct node_host *node_host, struct error *error)
{
    char *path = idle_pause_path(error);
    if (!path)
        return false;
    node_host->owner_monitor = owner_monitor_new(node_host->node, &node_host->idle, path);
    free(path);
    return owner_monitor_start(node_host->owner_monitor, error);
}

bool node_host_start(struct node_host *node_host, struct node_parts parts,
                     const char *store_directory, struct error *error)
{
    if (!loop_signals_start(&node_host->signals, &node_host->loop, check_signals, node_host, error))
        return false;

    char *temporary = alloc_format("%s/store", guardian_spool(node_host->guardian));
    node_host->store =
        store_open(store_directory ? store_directory : temporary,
                   parts.lasting ? STORE_DURABLE : STORE_CACHE, node_host->cache_bytes, error);
    free(temporary);
    if (!node_host->store)
        return false;
    parts.loop = &node_host->loop;
    parts.store = node_host->store;
    parts.guardian = node_host->guardian;
    parts.name = node_host->capacity->name;
    parts.gpus = &node_host->gpus;
    parts.hooks.context = node_host;
    parts.hooks.warn = parts.hooks.note = node_host_log;
    parts.hooks.failed = on_failed;
    parts.hooks.dismissed = on_dismissed;
    parts.hooks.reporting = check_signals;
    node_host->node = node_new(&parts);
    runner_set_lock_endpoint(
        node_runner(node_host->node),
        (struct lock_endpoint){LOCK_ENDPOINT_LOCAL_SOCKET, proto_borrow(parts.local_socket)});
    const bool has_owner = store_directory && node_host->capacity->slots;
    if (!node_start(node_host->node, error) || (has_owner && !watch_for_owner(node_host, error)))
        return false;
    node_set_capacity(node_host->node, node_host->capacity);
    return true;
}

void node_host_run(struct node_host *node_host)
{
    node_host->running = true;
    if (!node_host->failed)
        uv_run(&node_host->loop, UV_RUN_DEFAULT);
    node_host->running = false;
}

void node_host_say_goodbye(struct node_host *node_host)
{
    Wire__Goodbye goodbye = WIRE__GOODBYE__INIT;
    if (node_host->node)
        peers_send(node_peers(node_host->node), COORDINATOR_NODE,
                   MESSAGE(GOODBYE, goodbye, &goodbye), false);
}

void node_host_finish(struct node_host *node_host)
{
    struct error error;
    owner_monitor_stop(node_host->owner_monitor);
    if (node_host->node && !node_finish(node_host->node, &error))
        node_host_stop(node_host, error.text);
    loop_signals_stop(&node_host->signals);
}

int node_host_end(struct node_host *node_host)
{
    if (node_host->loop_open)
        loop_close(&node_host->loop);
    owner_monitor_free(node_host->owner_monitor);
    node_free(node_host->node);
    store_close(node_host->store);
    guardian_end(node_host->guardian, false);
    loop_signals_close(&node_host->signals);
    proto_free(node_host->capacity);
    words_free(&node_host->gpus);
    return node_host->failed ? console_fail(&node_host->error) : 0;
}
