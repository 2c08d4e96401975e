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

void station_log(void *station, const char *text)
{
    daemon_turn_log(&((struct station *)station)->daemon);
    char stamp[32];
    const time_t now = time(NULL);
    struct tm parts;
    strftime(stamp, sizeof stamp, "%Y-%m-%d %H:%M:%S", localtime_r(&now, &parts));
    console_say("%s %s", stamp, text);
}

void station_stop(struct station *station, const char *why)
{
    if (why && !station->failed) {
        station->failed = true;
        error_format(&station->error, "%s", why);
    }
    if (station->running)
        uv_stop(&station->loop);
}

static void on_failed(void *context, const char *why)
{
    station_stop(context, why);
}

static void on_dismissed(void *context, const char *why)
{
    if (!*why)
        station_log(context, "the coordinator has dismissed this node");
    station_stop(context, *why ? why : NULL);
}

/* Also before each report: a task that was stopped together with us is not done. */
static void check_signals(void *context)
{
    struct station *station = context;
    for (int number; (number = signals_next(station->signals.fd));) {
        if (number == SIGTSTP) {
            node_suspend(station->node);
        } else if (number != SIGUSR1) {
            runner_stop(node_runner(station->node));
            station_stop(station, NULL);
        }
    }
}

static bool describe(struct station *station, const struct station_options *options,
                     struct error *error)
{
    /* --have reads as it does for run. */
    struct words argv = {0};
    words_add(&argv, "--plain");
    for (size_t i = 0; i < options->have.count; i++)
        words_adopt(&argv, alloc_format("--have=%s", options->have.items[i]));
    struct options *parsed = options_parse(argv.count, argv.items, error);
    if (parsed)
        station->capacity = capacity_describe(options->name, parsed->have, parsed->have_count,
                                              options->allotment, &station->gpus);
    options_free(parsed);
    words_free(&argv);
    Wire__Hello *capacity = station->capacity;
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
    station->cache_bytes = DEFAULT_CACHE_BYTES;
    return !options->cache_size ||
           units_size(options->cache_size, UNITS_BINARY, &station->cache_bytes, error);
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

bool station_open(struct station *station, const struct station_options *options,
                  struct error *error)
{
    if (!describe(station, options, error) || !idle_read(&options->idle, &station->idle, error))
        return false;
    launcher_claim();
    station->guardian = start_guardian(error);
    if (!station->guardian)
        return false;
    /* After the fork, so that tasks keep the limit that they would have had. */
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max});
    signal(SIGXFSZ, SIG_IGN);
    station->loop_open = loop_init(&station->loop, error);
    return station->loop_open;
}

static bool watch_for_owner(struct station *station, struct error *error)
{
    char *path = idle_pause_path(error);
    if (!path)
        return false;
    station->lookout = lookout_new(station->node, &station->idle, path);
    free(path);
    return lookout_start(station->lookout, error);
}

bool station_start(struct station *station, struct node_parts parts, const char *store_directory,
                   struct error *error)
{
    if (!loop_signals_start(&station->signals, &station->loop, check_signals, station, error))
        return false;

    char *temporary = alloc_format("%s/store", guardian_spool(station->guardian));
    station->store =
        store_open(store_directory ? store_directory : temporary,
                   parts.lasting ? STORE_DURABLE : STORE_CACHE, station->cache_bytes, error);
    free(temporary);
    if (!station->store)
        return false;
    parts.loop = &station->loop;
    parts.store = station->store;
    parts.guardian = station->guardian;
    parts.name = station->capacity->name;
    parts.gpus = &station->gpus;
    parts.hooks.context = station;
    parts.hooks.warn = parts.hooks.note = station_log;
    parts.hooks.failed = on_failed;
    parts.hooks.dismissed = on_dismissed;
    parts.hooks.reporting = check_signals;
    station->node = node_new(&parts);
    runner_set_court(node_runner(station->node),
                     (struct court){COURT_HATCH, proto_borrow(parts.hatch)});
    const bool has_owner = store_directory && station->capacity->slots;
    if (!node_start(station->node, error) || (has_owner && !watch_for_owner(station, error)))
        return false;
    node_set_capacity(station->node, station->capacity);
    return true;
}

void station_run(struct station *station)
{
    station->running = true;
    if (!station->failed)
        uv_run(&station->loop, UV_RUN_DEFAULT);
    station->running = false;
}

void station_say_goodbye(struct station *station)
{
    Wire__Goodbye goodbye = WIRE__GOODBYE__INIT;
    if (station->node)
        peers_send(node_peers(station->node), COORDINATOR_NODE, MESSAGE(GOODBYE, goodbye, &goodbye),
                   false);
}

void station_finish(struct station *station)
{
    struct error error;
    lookout_stop(station->lookout);
    if (station->node && !node_finish(station->node, &error))
        station_stop(station, error.text);
    loop_signals_stop(&station->signals);
}

int station_end(struct station *station)
{
    if (station->loop_open)
        loop_close(&station->loop);
    lookout_free(station->lookout);
    node_free(station->node);
    store_close(station->store);
    guardian_end(station->guardian, false);
    loop_signals_close(&station->signals);
    proto_free(station->capacity);
    words_free(&station->gpus);
    return station->failed ? console_fail(&station->error) : 0;
}
