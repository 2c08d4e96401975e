#include "cli/fleet.h"

#include "core/inspect.h"
#include "input/quote.h"
#include "node/peers.h"
#include "ssh/convoy.h"
#include "wire/amount.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct host {
    struct fleet *fleet;
    const struct login *login;
    struct link_peer peer;
    struct errand *errand;
    struct link *link;
    bool opened;
    bool ended; /* its ssh has */
};

struct fleet {
    const struct plan *plan;
    struct node *node;
    struct client *client;
    struct convoy *convoy;
    struct host *hosts;
    size_t count;
    uint32_t slots;
    bool held;
    bool closed;
};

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

static void give_up(const struct fleet *fleet, const char *what, const struct words *reasons)
{
    struct buffer text = {0};
    buffer_add_text(&text, what);
    /* Each quarantine was a warning when it began. */
    for (size_t i = 0, shown = 0; reasons && i < reasons->count; i++)
        if (!strstr(reasons->items[i], " is quarantined: "))
            buffer_format(&text, "%s %s", shown++ ? ";" : ":", reasons->items[i]);
    client_fail(fleet->client, text.data);
    buffer_free(&text);
}

struct census {
    size_t present;
    size_t remote; /* of those present */
    size_t fitting;
    uint64_t slots;
};

static struct census take_census(const struct fleet *fleet)
{
    struct census census = {0};
    struct inspect_member member;
    for (size_t i = 0; inspect_member(node_core(fleet->node), i, &member); i++) {
        if (!member.linked || member.hello->slots == 0)
            continue;
        census.present++;
        census.remote += member.node != COORDINATOR_NODE;
        census.fitting += fits(member.hello, fleet->plan->submit.spec);
        census.slots += member.hello->slots;
    }
    return census;
}

void fleet_check(struct fleet *fleet)
{
    if (!fleet || fleet->closed || client_outcome(fleet->client)->ended)
        return;
    const struct census census = take_census(fleet);
    const uint32_t slots = (uint32_t)MIN(census.slots, UINT32_MAX);
    if (slots && slots != fleet->slots)
        client_set_slots(fleet->client, slots);
    fleet->slots = slots;
    size_t alive = 0;
    for (size_t i = 0; i < fleet->count; i++)
        alive += !fleet->hosts[i].ended || fleet->hosts[i].link;
    if (alive > census.remote) /* one has yet to arrive, or to say why it left */
        return;
    struct words reasons = {0};
    const bool hopeless = inspect_why(node_core(fleet->node), fleet->plan->submit.job, &reasons);
    if (!census.present)
        give_up(fleet, "no host is left to run the tasks", NULL);
    else if (hopeless || !census.fitting)
        give_up(fleet, "no host can run the tasks", &reasons);
    words_free(&reasons);
}

static void on_opened(struct link *link)
{
    struct host *host = link_user(link);
    host->opened = true;
    peers_attach(node_peers(host->fleet->node), link, host->peer.id, host->peer.name, VET_WORKER);
    link_hold(link, host->fleet->held);
}

static void on_received(struct link *link, const void *bytes, size_t size)
{
    const struct host *host = link_user(link);
    peers_receive(node_peers(host->fleet->node), link, bytes, size);
}

static void on_closed(struct link *link, const char *why)
{
    struct host *host = link_user(link);
    host->link = NULL;
    if (host->fleet->closed)
        return;
    peers_detach(node_peers(host->fleet->node), link, true);
    convoy_hang_up(host->errand, why);
}

static void on_ready(void *user, int read_fd, int write_fd)
{
    static const struct link_hooks hooks = {on_opened, on_received, on_closed};
    struct host *host = user;
    struct error error;
    host->link = link_open_pipes(node_parts(host->fleet->node)->loop, read_fd, write_fd,
                                 &host->peer, &hooks, host, &error);
    if (!host->link)
        convoy_hang_up(host->errand, error.text);
}

static void on_ended(void *user, const struct call_end *end)
{
    struct host *host = user;
    host->ended = true;
    if (host->link && !host->opened)
        link_close(host->link, end->words);
    char *text = alloc_format("%s %s: %s", host->opened ? "lost" : "cannot use", host->login->name,
                              end->words[0] ? end->words : "its agent has stopped");
    client_warn(host->fleet->client, text);
    free(text);
    fleet_check(host->fleet);
}

static void add_option(struct buffer *command, char *option)
{
    buffer_add_byte(command, ' ');
    quote_word(command, option);
    free(option);
}

static void write_command(const struct host *host, struct buffer *command)
{
    const struct plan *plan = host->fleet->plan;
    buffer_add_text(command, "exec \"$muster\" agent");
    add_option(command, alloc_format("--name=%s", host->peer.name));
    add_option(command, alloc_format("--id=%" PRIu64, host->peer.id));
    add_option(command, alloc_format("--slots=%s", plan->host_slots));
    for (size_t i = 0; i < plan->options->have_count; i++) {
        const Wire__Amount *have = plan->options->have[i];
        add_option(command, alloc_format("--have=%s=%.17g%s", have->name,
                                         amount_as_typed(have->name, have->amount),
                                         amount_unit(have->name)));
    }
    if (host->login->cpus)
        add_option(command, alloc_format("--have=" AMOUNT_CPUS "=%u", host->login->cpus));
}

static void add_host(struct fleet *fleet, const struct login *login)
{
    static const struct call_hooks hooks = {.ready = on_ready, .ended = on_ended};
    struct host *host = &fleet->hosts[fleet->count++];
    *host = (struct host){
        .fleet = fleet,
        .login = login,
        .peer = {.id = COORDINATOR_NODE + fleet->count, .role = LINK_WORKER, .address = "ssh"}};
    snprintf(host->peer.name, sizeof host->peer.name, "%s", login->name);
    struct buffer command = {0};
    write_command(host, &command);
    host->errand = convoy_add(fleet->convoy, login, command.data, &hooks, host);
    buffer_free(&command);
}

struct fleet *fleet_start(const struct plan *plan, struct node *node, struct client *client,
                          struct error *error)
{
    struct convoy *convoy = convoy_open(node_parts(node)->loop, error);
    if (!convoy)
        return NULL;
    struct fleet *fleet = alloc_zeroed(1, sizeof *fleet);
    *fleet = (struct fleet){.plan = plan,
                            .node = node,
                            .client = client,
                            .convoy = convoy,
                            .hosts = alloc_zeroed(plan->logins.count, sizeof(struct host))};
    for (size_t i = 0; i < plan->logins.count; i++)
        if (plan->logins.items[i].program)
            add_host(fleet, &plan->logins.items[i]);
    return fleet;
}

void fleet_hold(struct fleet *fleet, bool held)
{
    if (!fleet || fleet->held == held)
        return;
    fleet->held = held;
    for (size_t i = 0; i < fleet->count; i++)
        if (fleet->hosts[i].link && fleet->hosts[i].opened)
            link_hold(fleet->hosts[i].link, held);
}

void fleet_close(struct fleet *fleet)
{
    if (!fleet)
        return;
    fleet->closed = true;
    for (size_t i = 0; i < fleet->count; i++)
        if (fleet->hosts[i].link)
            link_close(fleet->hosts[i].link, "the run is over");
    convoy_close(fleet->convoy);
}

void fleet_free(struct fleet *fleet)
{
    if (!fleet)
        return;
    convoy_free(fleet->convoy);
    free(fleet->hosts);
    free(fleet);
}
