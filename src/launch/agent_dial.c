/* Runs the node of a rank that reaches rank 0 over TLS. It waits for rank 0's token, enrols, and
 * works until the link ends. */
#include "host/clock.h"
#include "launch/agent.h"
#include "launch/ranks.h"
#include "link/backoff.h"
#include "link/uplink.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FIRST_PAUSE_MS = 5, LONGEST_PAUSE_MS = 500 };

struct dialler {
    struct node_host node_host;
    const struct rendezvous *rendezvous;
    uint64_t patience_ms;
    struct uplink *uplink;
    struct link *link;
    bool over;
};

static void on_up(void *user, struct link *link)
{
    struct dialler *dialler = user;
    dialler->link = link;
    link_bear_silence(link); /* Slurm can suspend a job, and ends it if a node fails */
    peers_attach(node_peers(dialler->node_host.node), link, 0, "the run", VALIDATE_COORDINATOR);
}

static void on_received(void *user, const void *bytes, size_t size)
{
    const struct dialler *dialler = user;
    peers_receive(node_peers(dialler->node_host.node), dialler->link, bytes, size);
}

static void on_down(void *user, const char *why)
{
    struct dialler *dialler = user;
    if (dialler->over)
        return;
    dialler->over = true;
    const bool in_order = dialler->link || rendezvous_is_called_off(dialler->rendezvous);
    peers_detach(node_peers(dialler->node_host.node), dialler->link, true);
    dialler->link = NULL;
    node_host_stop(&dialler->node_host, in_order ? NULL : why);
}

/* It sets over, and succeeds, if the run has ended without this rank. */
static bool enrol(struct dialler *dialler, const char *directory, struct error *error)
{
    const uint64_t deadline_ms = clock_steady_ms() + dialler->patience_ms;
    const char *name = dialler->node_host.capacity->name;
    error_format(error,
                 "%s has no word from rank 0 after %" PRIu64 " s (see " RANKS_WAIT_VARIABLE
                 "). All ranks need the same "
                 "command line and directory, and must share %s; " LAUNCHER_ADVICE,
                 name, dialler->patience_ms / 1000, rendezvous_directory(dialler->rendezvous));
    /* The token is read anew for each try, since it may be missing yet, or be an earlier run's. */
    struct backoff backoff = {FIRST_PAUSE_MS, .max_ms = LONGEST_PAUSE_MS};
    while (clock_steady_ms() < deadline_ms) {
        dialler->over = rendezvous_is_called_off(dialler->rendezvous);
        char *token = dialler->over ? NULL : rendezvous_token(dialler->rendezvous);
        const bool enrolled = token && uplink_enrol(directory, token, name, error);
        free(token);
        if (dialler->over || enrolled)
            return true;
        clock_sleep_ms((uint32_t)backoff_next_ms(&backoff));
    }
    return false;
}

static bool start(struct dialler *dialler, uint64_t id, struct error *error)
{
    static const struct uplink_hooks hooks = {on_up, on_received, on_down, on_down};
    struct node_host *node_host = &dialler->node_host;
    char *directory = alloc_format("%s/identity", guardian_spool(node_host->guardian));
    signal(SIGPIPE, SIG_IGN);
    if (enrol(dialler, directory, error) && !dialler->over &&
        node_host_start(node_host, (struct node_parts){.id = id}, NULL, error))
        dialler->uplink =
            uplink_open(&node_host->loop, UPLINK_TLS, directory, &hooks, dialler, error);
    free(directory);
    return dialler->uplink || dialler->over;
}

int agent_run_dialling(const struct node_host_options *options, uint64_t id,
                       const struct rendezvous *rendezvous, uint64_t patience_ms)
{
    struct dialler dialler = {.rendezvous = rendezvous, .patience_ms = patience_ms};
    struct error error;
    if (!node_host_open(&dialler.node_host, options, &error) || !start(&dialler, id, &error))
        node_host_stop(&dialler.node_host, error.text);
    else if (dialler.uplink)
        node_host_run(&dialler.node_host);
    node_host_say_goodbye(&dialler.node_host);
    node_host_finish(&dialler.node_host);
    uplink_close(dialler.uplink);
    return node_host_end(&dialler.node_host);
}
