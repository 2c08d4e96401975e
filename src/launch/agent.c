#include "launch/agent.h"
#include "base/units.h"

#include <fcntl.h>
#include <unistd.h>

struct agent {
    struct node_host node_host;
    struct link *link;
};

static struct peers *peers_of(const struct link *link)
{
    return node_peers(((const struct agent *)link_user(link))->node_host.node);
}

static void on_opened(struct link *link)
{
    /* The run may be stopped by Ctrl-Z, and cannot dial again. Our heartbeats make sshd notice
     * if its machine has gone. */
    link_bear_silence(link);
    peers_attach(peers_of(link), link, 0, "the run", VALIDATE_COORDINATOR);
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
    node_host_stop(&agent->node_host, NULL);
}

int agent_run(const struct node_host_options *options, uint64_t id, int read_fd, int write_fd)
{
    static const struct link_hooks hooks = {on_opened, on_received, on_closed};
    static const struct link_peer run = {
        .id = COORDINATOR_NODE, .role = LINK_COORDINATOR, .address = "pipe"};
    struct agent agent = {0};
    struct node_host *node_host = &agent.node_host;
    struct error error;
    if (node_host_open(node_host, options, &error) &&
        node_host_start(node_host, (struct node_parts){.id = id}, NULL, &error))
        agent.link =
            link_open_pipes(&node_host->loop, fcntl(read_fd, F_DUPFD_CLOEXEC, 3),
                            fcntl(write_fd, F_DUPFD_CLOEXEC, 3), &run, &hooks, &agent, &error);
    if (agent.link)
        node_host_run(node_host);
    else
        node_host_stop(node_host, error.text);
    node_host_say_goodbye(node_host);
    node_host_finish(node_host);
    if (agent.link)
        link_finish(agent.link, "the agent is stopping");
    return node_host_end(node_host);
}
