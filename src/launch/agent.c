/* muster agent */
#include "launch/agent.h"
#include "base/units.h"

#include <fcntl.h>
#include <unistd.h>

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
