/* muster agent */
#include "cli/agent.h"
#include "base/units.h"
#include "cli/command.h"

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

int agent_run(const struct station_options *options, uint64_t id, int read_fd, int write_fd)
{
    static const struct link_hooks hooks = {on_opened, on_received, on_closed};
    static const struct link_peer run = {
        .id = COORDINATOR_NODE, .role = LINK_COORDINATOR, .address = "pipe"};
    struct agent agent = {0};
    struct station *station = &agent.station;
    struct error error;
    if (station_open(station, options, &error) &&
        station_start(station, (struct node_parts){.id = id}, NULL, &error))
        agent.link =
            link_open_pipes(&station->loop, fcntl(read_fd, F_DUPFD_CLOEXEC, 3),
                            fcntl(write_fd, F_DUPFD_CLOEXEC, 3), &run, &hooks, &agent, &error);
    if (agent.link)
        station_run(station);
    else
        station_stop(station, error.text);
    station_say_goodbye(station);
    station_finish(station);
    if (agent.link)
        link_finish(agent.link, "the agent is stopping");
    return station_end(station);
}

int command_agent(size_t count, char *const *argv)
{
    struct station_options options = {0};
    const char *id_text = "2";
    struct flags flags = {
        "agent", usage,
        .list = (const struct flag[]){{"--id", .value = &id_text}, STATION_FLAGS(&options), {0}}};
    if (flags_parse(&flags, count, argv)) {
        uint64_t id = 0;
        struct error error;
        const bool valid =
            (units_count(id_text, UINT32_MAX, &id, &error) && id > COORDINATOR_NODE) ||
            fail(&error, "--id %s: use a number from 2", id_text);
        flags.status =
            valid ? agent_run(&options, id, STDIN_FILENO, STDOUT_FILENO) : command_fail(&error);
    }
    words_free(&options.have);
    return flags.status;
}
