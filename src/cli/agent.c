/* muster agent */
#include "base/units.h"
#include "cli/command.h"
#include "cli/station.h"

#include <fcntl.h>
#include <unistd.h>

static const char usage[] =
    "Usage: muster agent [OPTION]...\n"
    "\n"
    "A worker that talks over its standard input and output, and ends with them.\n"
    "`muster run -S` starts it on each host.\n"
    "\n" STATION_USAGE "  --id N              its number in the run, from 2 (the default)\n"
    "\n"
    "Example: muster run -S host1,host2 hostname ::: 1 2\n";

struct agent {
    struct station station;
    struct link *link;
    const char *id;
};

static struct peers *peers_of(const struct link *link)
{
    return node_peers(((const struct agent *)link_user(link))->station.node);
}

static void on_opened(struct link *link)
{
    /* The run may be stopped by Ctrl-Z, and cannot dial again. Our heartbeats make sshd notice
     * if its machine has gone. */
    link_bear_silence(link);
    peers_attach(peers_of(link), link, 0, "the run", VET_COORDINATOR);
}

static void on_received(struct link *link, const void *bytes, size_t size)
{
    peers_receive(peers_of(link), link, bytes, size);
}

static void on_closed(struct link *link, const char *why)
{
    (void)why;
    struct agent *agent = link_user(link);
    agent->link = NULL;
    peers_detach(peers_of(link), link, true);
    station_stop(&agent->station, NULL);
}

static bool start(struct agent *agent, const struct station_options *options, struct error *error)
{
    static const struct link_hooks hooks = {on_opened, on_received, on_closed};
    struct node_parts parts = {.id = COORDINATOR_NODE + 1};
    if (agent->id &&
        (!units_count(agent->id, UINT32_MAX, &parts.id, error) || parts.id <= COORDINATOR_NODE))
        return fail(error, "--id %s: use a number from 2", agent->id);
    if (!station_open(&agent->station, options, error) ||
        !station_start(&agent->station, parts, NULL, error))
        return false;
    const struct link_peer run = {
        .id = COORDINATOR_NODE, .role = LINK_COORDINATOR, .address = "ssh"};
    agent->link =
        link_open_pipes(&agent->station.loop, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3),
                        fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), &run, &hooks, agent, error);
    return agent->link;
}

int command_agent(size_t count, char *const *argv)
{
    struct agent agent = {0};
    struct station_options options = {0};
    struct flags flags = {
        "agent", usage,
        .list = (const struct flag[]){{"--id", .value = &agent.id}, STATION_FLAGS(&options), {0}}};
    if (flags_parse(&flags, count, argv)) {
        struct error error;
        if (start(&agent, &options, &error))
            station_run(&agent.station);
        else
            station_stop(&agent.station, error.text);
        station_say_goodbye(&agent.station);
        station_finish(&agent.station);
        if (agent.link)
            link_finish(agent.link, "the agent is stopping");
        flags.status = station_end(&agent.station);
    }
    words_free(&options.have);
    return flags.status;
}
