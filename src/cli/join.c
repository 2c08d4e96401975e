/* muster join */
#include "cli/command.h"
#include "cli/daemon.h"
#include "cli/home.h"
#include "cli/station.h"
#include "link/uplink.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: muster join [TOKEN] [OPTION]...\n"
    "\n"
    "Runs a pool's tasks on this machine. The token comes from `muster invite`, and may be given\n"
    "in MUSTER_TOKEN. A home that has joined needs none again.\n"
    "\n" STATION_USAGE "  --cache-size SIZE   room for staged files (default 4G)\n"
    "  --detach            go to the background once it has joined\n" IDLE_USAGE "\n"
    "Example: muster join \"$(ssh hub muster invite)\" --slots 4\n";

struct joiner {
    struct station station;
    struct daemon daemon;
    struct station_options options;
    bool detach;
    struct words paths;
    struct uplink_identity identity;
    struct uplink *uplink;
    struct link *link;
};

static void on_up(void *user, struct link *link)
{
    struct joiner *joiner = user;
    joiner->link = link;
    char *text = alloc_format("joined %s as %s, with %" PRIu32 " slots", link_peer(link)->address,
                              joiner->identity.self.name, joiner->station.capacity->slots);
    station_log(joiner, text);
    free(text);
    daemon_ready(&joiner->daemon);
    peers_attach(node_peers(joiner->station.node), link, 0, "the coordinator", VET_COORDINATOR);
}

static void on_received(void *user, const void *bytes, size_t size)
{
    struct joiner *joiner = user;
    peers_receive(node_peers(joiner->station.node), joiner->link, bytes, size);
}

static void on_down(void *user, const char *why)
{
    struct joiner *joiner = user;
    char *text = alloc_format("no link to the coordinator (%s); trying again", why);
    station_log(joiner, text);
    free(text);
    daemon_ready(&joiner->daemon);
    peers_detach(node_peers(joiner->station.node), joiner->link, false);
    joiner->link = NULL;
}

static void on_refused(void *user, const char *why)
{
    struct joiner *joiner = user;
    peers_detach(node_peers(joiner->station.node), joiner->link, true);
    station_stop(&joiner->station, why);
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
    if (token && *token && !uplink_enrol(directory, token, name, error))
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

static bool start(struct joiner *joiner, const char *token, struct error *error)
{
    /* A mistake should not spend the token. */
    if (!idle_read(&joiner->options.idle, &joiner->station.idle, error))
        return false;
    char *area = home_make(HOME_HOST, error);
    if (!area)
        return false;
    keep_path(joiner, area);
    const char *credentials = keep_path(joiner, alloc_format("%s/identity", area));
    if (!daemon_start(&joiner->daemon, area, "a worker", joiner->detach, error) ||
        !identify(joiner, credentials, token, error))
        return false;
    unsetenv("MUSTER_TOKEN"); /* which tasks have no business with */
    const struct node_parts parts = {
        .id = joiner->identity.self.id,
        .pocket = keep_path(
            joiner, alloc_format("%s/pocket-%016" PRIx64 ".db", area, joiner->identity.pool))};
    if (!station_open(&joiner->station, &joiner->options, error) ||
        !station_start(&joiner->station, parts, keep_path(joiner, alloc_format("%s/cache", area)),
                       error))
        return false;
    joiner->uplink =
        uplink_open(&joiner->station.loop, UPLINK_TLS, credentials,
                    &(struct uplink_hooks){on_up, on_received, on_down, on_refused}, joiner, error);
    return joiner->uplink;
}

int command_join(size_t count, char *const *argv)
{
    struct joiner joiner = {.daemon.lock = -1};
    struct flags flags = {
        "join", usage, .max_operands = 1,
        .list = (const struct flag[]){{"--cache-size", .value = &joiner.options.cache_size},
                                      {"--detach", .given = &joiner.detach},
                                      STATION_FLAGS(&joiner.options),
                                      IDLE_FLAGS(&joiner.options.idle),
                                      {0}}};
    if (flags_parse(&flags, count, argv)) {
        signal(SIGPIPE, SIG_IGN);
        struct error error;
        if (start(&joiner, flags.operands[0] ? flags.operands[0] : getenv("MUSTER_TOKEN"), &error))
            station_run(&joiner.station);
        else
            station_stop(&joiner.station, error.text);
        station_say_goodbye(&joiner.station);
        station_finish(&joiner.station);
        if (joiner.uplink)
            uplink_close(joiner.uplink);
        flags.status = station_end(&joiner.station);
    }
    daemon_free(&joiner.daemon);
    words_free(&joiner.paths);
    words_free(&joiner.options.have);
    return flags.status;
}
