#include "launch/run_hosts_private.h"

#include "core/inspect.h"
#include "launch/ranks.h"
#include "node/net/peers.h"
#include "ssh/ssh_fanout.h"
#include "wire/amount.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

static bool fits(const Wire__Hello *hello, const Wire__Job *spec)
{
    for (size_t i = 0; i < spec->n_needs; i++)
        if (amount_of(hello->resources, hello->n_resources, spec->needs[i]->name) <
            spec->needs[i]->amount)
            return false;
    const struct words abilities = {hello->abilities, hello->n_abilities, 0};
    for (size_t i = 0; i < spec->n_abilities; i++)
        if (!words_contain(&abilities, spec->abilities[i]))
            return false;
    return hello->slots > 0;
}

static void give_up(const struct run_hosts *run_hosts, const char *what,
                    const struct words *reasons)
{
    struct buffer text = {0};
    buffer_add_text(&text, what);
    for (size_t i = 0; reasons && i < reasons->count; i++)
        buffer_format(&text, "%s %s", i ? ";" : ":", reasons->items[i]);
    client_fail(run_hosts->client, text.data);
    buffer_free(&text);
}

struct host_counts {
    size_t present;
    size_t remote; /* of those present */
    size_t fitting;
    uint64_t slots;
};

static struct host_counts count_hosts(const struct run_hosts *run_hosts)
{
    struct host_counts counts = {0};
    struct inspect_member member;
    for (size_t i = 0; inspect_member(node_core(run_hosts->node), i, &member); i++) {
        if (!member.linked || member.hello->slots == 0)
            continue;
        counts.present++;
        counts.remote += member.node != COORDINATOR_NODE;
        counts.fitting += fits(member.hello, run_hosts->plan->submit.spec);
        counts.slots += member.hello->slots;
    }
    return counts;
}

/* A stream is divided by the number of slots, and a task would take what is typed for ssh. */
static bool awaits_every_host(const struct run_hosts *run_hosts)
{
    const Wire__Job *spec = run_hosts->plan->submit.spec;
    return spec->shares_stream || spec->reads_terminal;
}

/* A task that cannot start, or must start again, would hold up the stream for ever. */
static void share_stream(struct run_hosts *run_hosts, uint32_t slots)
{
    if (!run_hosts->is_sharing)
        spreader_set_slots(run_hosts->plan->source.spreader, slots);
    run_hosts->is_sharing = true;
    struct words reasons = {0};
    inspect_why_of(node_core(run_hosts->node), run_hosts->plan->submit.job, INSPECT_WHY_QUARANTINE,
                   &reasons);
    if (reasons.count || slots < run_hosts->slots)
        give_up(run_hosts, "a host has dropped out, and its share of the stream is not kept",
                &reasons);
    words_free(&reasons);
}

void run_hosts_check(struct run_hosts *run_hosts)
{
    if (!run_hosts || run_hosts->closed || client_outcome(run_hosts->client)->ended)
        return;
    run_hosts_await_ranks(run_hosts);
    const struct host_counts counts = count_hosts(run_hosts);
    const uint32_t slots = (uint32_t)MIN(counts.slots, UINT32_MAX);
    size_t alive = 0;
    for (size_t i = 0; i < run_hosts->count; i++)
        alive += !run_hosts->hosts[i].ended || run_hosts->hosts[i].link;
    const bool is_due = alive > counts.remote; /* one has yet to arrive, or to say why it left */
    if (is_due && awaits_every_host(run_hosts))
        return;
    if (run_hosts->plan->source.spreader && (slots || run_hosts->is_sharing))
        share_stream(run_hosts, slots);
    if (slots && slots != run_hosts->slots)
        client_set_slots(run_hosts->client, slots);
    run_hosts->slots = slots;
    if (is_due)
        return;
    client_steer(run_hosts->client, WIRE__STEER__ACTION__CLOSE_ROLL);
    struct words reasons = {0};
    /* Each quarantine was a warning when it began. */
    const bool hopeless = inspect_why_of(node_core(run_hosts->node), run_hosts->plan->submit.job,
                                         INSPECT_WHY_ALL & ~INSPECT_WHY_QUARANTINE, &reasons);
    if (!counts.present)
        give_up(run_hosts, "no host is left to run the tasks", NULL);
    else if (hopeless || !counts.fitting)
        give_up(run_hosts, "no host can run the tasks", &reasons);
    words_free(&reasons);
}

void run_hosts_attach(struct link *link)
{
    struct run_host *host = link_user(link);
    struct run_hosts *run_hosts = host->run_hosts;
    host->opened = true;
    if (run_peers_are_useful(run_hosts->plan->submit.spec, run_hosts->count))
        run_peers_grant(&run_hosts->run_peers, link, host->peer.id, run_hosts->one_machine);
    peers_attach(node_peers(run_hosts->node), link, host->peer.id, host->peer.name,
                 VALIDATE_WORKER);
    link_hold(link, run_hosts->held);
}

void run_hosts_receive(struct link *link, const void *bytes, size_t size)
{
    const struct run_host *host = link_user(link);
    peers_receive(node_peers(host->run_hosts->node), link, bytes, size);
    if (!host->run_hosts->slots && awaits_every_host(host->run_hosts))
        run_hosts_check(host->run_hosts);
}

bool run_hosts_detach(struct link *link)
{
    struct run_host *host = link_user(link);
    host->link = NULL;
    pipe_sender_drop(&host->run_hosts->pipe_sender, host->peer.id);
    if (!host->run_hosts->closed)
        peers_detach(node_peers(host->run_hosts->node), link, true);
    return !host->run_hosts->closed;
}

void run_hosts_lose(struct run_host *host, const char *why)
{
    host->ended = true;
    char *text = alloc_format("%s %s: %s", host->opened ? "lost" : "cannot use",
                              host->login ? host->login->name : host->peer.name, why);
    client_warn(host->run_hosts->client, text);
    free(text);
    run_hosts_check(host->run_hosts);
}

struct run_host *run_hosts_add(struct run_hosts *run_hosts, const char *name, const char *medium)
{
    struct run_host *host = &run_hosts->hosts[run_hosts->count++];
    *host =
        (struct run_host){.run_hosts = run_hosts,
                          .peer = {.id = COORDINATOR_NODE + run_hosts->count, .role = LINK_WORKER}};
    snprintf(host->peer.name, sizeof host->peer.name, "%s", name);
    snprintf(host->peer.address, sizeof host->peer.address, "%s", medium);
    return host;
}

static bool open_input(void *context, uint64_t seq, int *fd)
{
    const struct run_hosts *run_hosts = context;
    const struct plan *plan = run_hosts->plan;
    if (!plan->source.spreader) {
        *fd = plan->submit.spec->reads_terminal
                  ? open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                  : -1;
        return true;
    }
    struct error error;
    *fd = spreader_take(plan->source.spreader, seq, &error);
    if (*fd < 0)
        client_fail(run_hosts->client, error.text);
    return *fd >= 0;
}

static void on_message(void *context, const Wire__Message *message)
{
    if (message->body_case == WIRE__MESSAGE__BODY_PIPED)
        pipe_sender_receive(&((struct run_hosts *)context)->pipe_sender, message->from,
                            message->piped);
}

struct run_hosts *run_hosts_new(const struct plan *plan, struct node *node, struct client *client)
{
    struct run_hosts *run_hosts = alloc_zeroed(1, sizeof *run_hosts);
    const size_t most = plan->ranks ? plan->ranks->launcher.size : plan->logins.count;
    *run_hosts = (struct run_hosts){.plan = plan,
                                    .node = node,
                                    .client = client,
                                    .pipe_sender = {node, run_hosts, .open = open_input},
                                    .hosts = alloc_zeroed(most, sizeof(struct run_host))};
    peers_set_hooks(node_peers(node), &(struct peers_hooks){run_hosts, .received = on_message});
    if (awaits_every_host(run_hosts))
        client_hold_input(client);
    return run_hosts;
}

bool run_hosts_start(struct run_hosts *run_hosts, struct error *error)
{
    return (run_hosts->plan->ranks ? run_hosts_link_ranks : run_hosts_link_ssh)(run_hosts, error);
}

void run_hosts_hold(struct run_hosts *run_hosts, bool held)
{
    if (!run_hosts || run_hosts->held == held)
        return;
    run_hosts->held = held;
    for (size_t i = 0; i < run_hosts->count; i++)
        if (run_hosts->hosts[i].link && run_hosts->hosts[i].opened)
            link_hold(run_hosts->hosts[i].link, held);
}

void run_hosts_close(struct run_hosts *run_hosts)
{
    if (!run_hosts)
        return;
    run_hosts->closed = true;
    pipe_sender_drop(&run_hosts->pipe_sender, 0);
    run_hosts_stop_listening(run_hosts);
    for (size_t i = 0; i < run_hosts->count; i++)
        if (run_hosts->hosts[i].link)
            link_close(run_hosts->hosts[i].link, "the run is over");
    if (run_hosts->ssh_fanout)
        ssh_fanout_close(run_hosts->ssh_fanout);
}

void run_hosts_free(struct run_hosts *run_hosts)
{
    if (!run_hosts)
        return;
    ssh_fanout_free(run_hosts->ssh_fanout);
    run_peers_free(&run_hosts->run_peers);
    free(run_hosts->hosts);
    free(run_hosts);
}
