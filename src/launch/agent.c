#include "launch/agent.h"

#include "host/clock.h"
#include "launch/pipe_receiver.h"
#include "launch/ranks.h"
#include "launch/run_peers.h"
#include "link/backoff.h"
#include "link/uplink.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

enum { FIRST_PAUSE_MS = 5, LONGEST_PAUSE_MS = 500 };

struct agent {
    struct node_host node_host;
    struct link *link;
    struct run_peer run_peer;
    struct pipe_receiver pipe_receiver;
    bool over;
    /* The rest is for an agent that dials. */
    const struct rendezvous *rendezvous;
    uint64_t patience_ms;
    struct uplink *uplink;
};

static void on_message(void *context, const Wire__Message *message)
{
    struct agent *agent = context;
    if (message->body_case == WIRE__MESSAGE__BODY_PEER_GRANT)
        run_peer_start(&agent->run_peer, &agent->node_host, agent->link, message->peer_grant);
    else if (message->body_case == WIRE__MESSAGE__BODY_PIPED)
        pipe_receiver_receive(&agent->pipe_receiver, message->piped);
}

static void on_up(void *user, struct link *link)
{
    struct agent *agent = user;
    agent->link = link;
    /* Ctrl-Z or Slurm may suspend the run. If its machine goes, sshd or Slurm ends this agent. */
    link_bear_silence(link);
    struct peers *peers = node_peers(agent->node_host.node);
    pipe_receiver_start(&agent->pipe_receiver, agent->node_host.node);
    peers_set_hooks(peers, &(struct peers_hooks){agent, .received = on_message});
    peers_attach(peers, link, 0, "the run", VALIDATE_COORDINATOR);
}

static void on_received(void *user, const void *bytes, size_t size)
{
    const struct agent *agent = user;
    peers_receive(node_peers(agent->node_host.node), agent->link, bytes, size);
}

static void on_down(void *user, const char *why)
{
    struct agent *agent = user;
    if (agent->over)
        return;
    agent->over = true;
    const bool in_order = agent->link || rendezvous_is_called_off(agent->rendezvous);
    peers_detach(node_peers(agent->node_host.node), agent->link, true);
    agent->link = NULL;
    node_host_stop(&agent->node_host, in_order ? NULL : why);
}

/* It sets over, and succeeds, if the run has ended without this rank. */
static bool enrol(struct agent *agent, const char *directory, struct error *error)
{
    const uint64_t deadline_ms = clock_steady_ms() + agent->patience_ms;
    const char *name = agent->node_host.capacity->name;
    error_format(error,
                 "%s has no word from rank 0 after %" PRIu64 " s (see " RANKS_WAIT_VARIABLE
                 "). All ranks need the same "
                 "command line and directory, and must share %s; " LAUNCHER_ADVICE,
                 name, agent->patience_ms / 1000, rendezvous_directory(agent->rendezvous));
    /* This waits for a file, which may be missing yet or be an earlier run's. Each token has its
     * own addresses and authority, and so gets a dial of its own. */
    struct backoff backoff = {FIRST_PAUSE_MS, .max_ms = LONGEST_PAUSE_MS};
    while (clock_steady_ms() < deadline_ms) {
        agent->over = rendezvous_is_called_off(agent->rendezvous);
        char *token = agent->over ? NULL : rendezvous_token(agent->rendezvous);
        const bool enrolled = token && uplink_enrol(directory, token, name, error);
        free(token);
        if (agent->over || enrolled)
            return true;
        clock_sleep_ms((uint32_t)backoff_next_ms(&backoff));
    }
    return false;
}

static void dial_rank_0(struct agent *agent, uint64_t id, struct error *error)
{
    static const struct uplink_hooks hooks = {on_up, on_received, on_down, on_down};
    struct node_host *node_host = &agent->node_host;
    char *directory = alloc_format("%s/identity", guardian_spool(node_host->guardian));
    signal(SIGPIPE, SIG_IGN);
    if (enrol(agent, directory, error) && !agent->over &&
        node_host_start(node_host, (struct node_parts){.id = id}, NULL, error))
        agent->uplink = uplink_open(&node_host->loop, UPLINK_TLS, directory, &hooks, agent, error);
    free(directory);
}

static void on_pipes_opened(struct link *link)
{
    on_up(link_user(link), link);
}

static void on_pipes_received(struct link *link, const void *bytes, size_t size)
{
    on_received(link_user(link), bytes, size);
}

static void on_pipes_closed(struct link *link, const char *why)
{
    on_down(link_user(link), why);
}

static int run_to_end(struct agent *agent, const struct error *error)
{
    if (agent->link || agent->uplink)
        node_host_run(&agent->node_host);
    else if (!agent->over)
        node_host_stop(&agent->node_host, error->text);
    node_host_say_goodbye(&agent->node_host);
    node_host_finish(&agent->node_host);
    pipe_receiver_stop(&agent->pipe_receiver);
    run_peer_close(&agent->run_peer);
    if (agent->link && !agent->uplink)
        link_finish(agent->link, "the agent is stopping");
    uplink_close(agent->uplink);
    const int status = node_host_end(&agent->node_host);
    pipe_receiver_free(&agent->pipe_receiver);
    return status;
}

int agent_run(const struct node_host_options *options, uint64_t id, int read_fd, int write_fd)
{
    static const struct link_hooks hooks = {on_pipes_opened, on_pipes_received, on_pipes_closed};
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
    return run_to_end(&agent, &error);
}

int agent_run_dialling(const struct node_host_options *options, uint64_t id,
                       const struct rendezvous *rendezvous, uint64_t patience_ms)
{
    struct agent agent = {.rendezvous = rendezvous, .patience_ms = patience_ms};
    struct error error;
    if (node_host_open(&agent.node_host, options, &error))
        dial_rank_0(&agent, id, &error);
    return run_to_end(&agent, &error);
}
