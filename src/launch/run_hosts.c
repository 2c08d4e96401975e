#include "launch/run_hosts_private.h"

#include "core/inspect.h"
#include "launch/ranks.h"
#include "node/net/peers.h"
#include "ssh/ssh_fanout.h"
#include "wire/amount.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
    fleet_await_ranks(fleet);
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
    client_steer(fleet->client, WIRE__STEER__ACTION__CLOSE_ROLL);
    struct words reasons = {0};
    const bool hopeless = inspect_why(node_core(fleet->node), fleet->plan->submit.job, &reasons);
    if (!census.present)
        give_up(fleet, "no host is left to run the tasks", NULL);
    else if (hopeless || !census.fitting)
        give_up(fleet, "no host can run the tasks", &reasons);
    words_free(&reasons);
}

void fleet_attach(struct link *link)
{
    struct host *host = link_user(link);
    host->opened = true;
    peers_attach(node_peers(host->fleet->node), link, host->peer.id, host->peer.name, VET_WORKER);
    link_hold(link, host->fleet->held);
}

void fleet_receive(struct link *link, const void *bytes, size_t size)
{
    const struct host *host = link_user(link);
    peers_receive(node_peers(host->fleet->node), link, bytes, size);
}

bool fleet_detach(struct link *link)
{
    struct host *host = link_user(link);
    host->link = NULL;
    if (!host->fleet->closed)
        peers_detach(node_peers(host->fleet->node), link, true);
    return !host->fleet->closed;
}

void fleet_lose(struct host *host, const char *why)
{
    host->ended = true;
    char *text = alloc_format("%s %s: %s", host->opened ? "lost" : "cannot use",
                              host->login ? host->login->name : host->peer.name, why);
    client_warn(host->fleet->client, text);
    free(text);
    fleet_check(host->fleet);
}

struct host *fleet_add(struct fleet *fleet, const char *name, const char *medium)
{
    struct host *host = &fleet->hosts[fleet->count++];
    *host = (struct host){.fleet = fleet,
                          .peer = {.id = COORDINATOR_NODE + fleet->count, .role = LINK_WORKER}};
    snprintf(host->peer.name, sizeof host->peer.name, "%s", name);
    snprintf(host->peer.address, sizeof host->peer.address, "%s", medium);
    return host;
}

struct fleet *fleet_new(const struct plan *plan, struct node *node, struct client *client)
{
    struct fleet *fleet = alloc_zeroed(1, sizeof *fleet);
    const size_t most = plan->ranks ? plan->ranks->launcher.size : plan->logins.count;
    *fleet = (struct fleet){.plan = plan,
                            .node = node,
                            .client = client,
                            .hosts = alloc_zeroed(most, sizeof(struct host))};
    return fleet;
}

bool fleet_start(struct fleet *fleet, struct error *error)
{
    return (fleet->plan->ranks ? fleet_link_ranks : fleet_call_hosts)(fleet, error);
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
    fleet_close_door(fleet);
    for (size_t i = 0; i < fleet->count; i++)
        if (fleet->hosts[i].link)
            link_close(fleet->hosts[i].link, "the run is over");
    if (fleet->convoy)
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
