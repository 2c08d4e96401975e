/* Starts an agent on each host of `run -S`, and links it to the run by its ssh connection. */
#include "input/template/quote.h"
#include "launch/run_hosts_private.h"
#include "ssh/ssh_fanout.h"
#include "wire/amount.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void on_closed(struct link *link, const char *why)
{
    const struct run_host *host = link_user(link);
    if (run_hosts_detach(link))
        ssh_fanout_hang_up(host->connection, why);
}

static void on_ready(void *user, int read_fd, int write_fd)
{
    static const struct link_hooks hooks = {run_hosts_attach, run_hosts_receive, on_closed};
    struct run_host *host = user;
    struct error error;
    host->link = link_open_pipes(node_parts(host->run_hosts->node)->loop, read_fd, write_fd,
                                 &host->peer, &hooks, host, &error);
    if (!host->link)
        ssh_fanout_hang_up(host->connection, error.text);
}

static void on_ended(void *user, const struct call_end *end)
{
    struct run_host *host = user;
    if (host->link && !host->opened)
        link_close(host->link, end->words);
    run_hosts_lose(host, end->words[0] ? end->words : "its agent has stopped");
}

static void add_option(struct buffer *command, char *option)
{
    buffer_add_byte(command, ' ');
    quote_word(command, option);
    free(option);
}

static void add_variable(struct buffer *command, const char *name, char *value)
{
    buffer_format(command, "export %s=", name);
    quote_word(command, value);
    buffer_add_byte(command, '\n');
    free(value);
}

static void write_command(const struct run_host *host, struct buffer *command)
{
    const struct plan *plan = host->run_hosts->plan;
    const char *tmpdir = getenv("PARALLEL_REMOTE_TMPDIR");
    struct words groups = {0};
    if (plan->options->host_groups) {
        login_add_groups(host->login, &groups);
        add_variable(command, "PARALLEL_HOSTGROUPS", plan_join_groups(&groups));
    }
    /* GNU parallel gives its tasks the second, and this run may be one of them. */
    if (tmpdir && *tmpdir && strcmp(tmpdir, "/tmp") != 0)
        add_variable(command, "TMPDIR", alloc_string(tmpdir));
    buffer_add_text(command, "exec \"$muster\" agent");
    for (size_t i = 0; i < groups.count; i++)
        add_option(command, alloc_format("--have=%c%s=%d", AMOUNT_LABEL_MARK, groups.items[i],
                                         OPTIONS_SLOTS_MAX));
    words_free(&groups);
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
    else if (plan->options->cpu_unit)
        buffer_add_text(command, plan->options->cpu_unit == MACHINE_CORES ? " --count-cores"
                                                                          : " --count-sockets");
    const struct pressure_limits *limits = &plan->options->pressure;
    if (limits->no_swap)
        buffer_add_text(command, " --noswap");
    if (limits->io_percent)
        buffer_format(command, " --io=%" PRIu32, limits->io_percent);
    if (limits->suspend_bytes)
        buffer_format(command, " --memsuspend=%" PRIu64, limits->suspend_bytes);
}

static void add_host(struct run_hosts *run_hosts, const struct login *login)
{
    static const struct call_hooks hooks = {.ready = on_ready, .ended = on_ended};
    struct run_host *host = run_hosts_add(run_hosts, login->name, "ssh");
    host->login = login;
    struct buffer command = {0};
    write_command(host, &command);
    host->connection = ssh_fanout_add(run_hosts->ssh_fanout, login, command.data, &hooks, host);
    buffer_free(&command);
}

bool run_hosts_link_ssh(struct run_hosts *run_hosts, struct error *error)
{
    const struct logins *logins = &run_hosts->plan->logins;
    run_hosts->ssh_fanout = ssh_fanout_open(node_parts(run_hosts->node)->loop, error);
    for (size_t i = 0; run_hosts->ssh_fanout && i < logins->count; i++)
        if (logins->items[i].program)
            add_host(run_hosts, &logins->items[i]);
    return run_hosts->ssh_fanout;
}
