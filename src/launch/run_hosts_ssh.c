/* The hosts of `run -S`: an agent on each, linked to the run's node by its ssh connection. */
#include "input/template/quote.h"
#include "launch/run_hosts_private.h"
#include "ssh/ssh_fanout.h"
#include "wire/amount.h"

#include <inttypes.h>
#include <stdlib.h>

static void on_closed(struct link *link, const char *why)
{
    const struct host *host = link_user(link);
    if (fleet_detach(link))
        convoy_hang_up(host->errand, why);
}

static void on_ready(void *user, int read_fd, int write_fd)
{
    static const struct link_hooks hooks = {fleet_attach, fleet_receive, on_closed};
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
    if (host->link && !host->opened)
        link_close(host->link, end->words);
    fleet_lose(host, end->words[0] ? end->words : "its agent has stopped");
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
    struct words have = {0};
    plan_describe_have(plan->options, &have);
    for (size_t i = 0; i < have.count; i++)
        add_option(command, alloc_format("--have=%s", have.items[i]));
    words_free(&have);
    if (host->login->cpus)
        add_option(command, alloc_format("--have=" AMOUNT_CPUS "=%u", host->login->cpus));
}

static void add_host(struct fleet *fleet, const struct login *login)
{
    static const struct call_hooks hooks = {.ready = on_ready, .ended = on_ended};
    struct host *host = fleet_add(fleet, login->name, "ssh");
    host->login = login;
    struct buffer command = {0};
    write_command(host, &command);
    host->errand = convoy_add(fleet->convoy, login, command.data, &hooks, host);
    buffer_free(&command);
}

bool fleet_call_hosts(struct fleet *fleet, struct error *error)
{
    const struct logins *logins = &fleet->plan->logins;
    fleet->convoy = convoy_open(node_parts(fleet->node)->loop, error);
    for (size_t i = 0; fleet->convoy && i < logins->count; i++)
        if (logins->items[i].program)
            add_host(fleet, &logins->items[i]);
    return fleet->convoy;
}
