#include "daemon/node_host.h"

#include "host/signals.h"

#include <assert.h>
#include <stdlib.h>

enum { PRESSURE_TICK_MS = 200 };

bool node_host_prepare(struct node_host *host, const char *tmpdir, enum guardian_sharing sharing,
                       struct error *error)
{
    host->guardian = guardian_start(tmpdir, sharing, error);
    host->loop_open = host->guardian && loop_init(&host->loop, error);
    return host->loop_open;
}

bool node_host_open_store(struct node_host *host, const char *directory, bool durable,
                          uint64_t cache_bytes, struct error *error)
{
    char *temporary = alloc_format("%s/store", guardian_spool(host->guardian));
    host->store = store_open(directory ? directory : temporary,
                             durable ? STORE_DURABLE : STORE_CACHE, cache_bytes, error);
    free(temporary);
    return host->store;
}

void node_host_check_signals(void *context)
{
    struct node_host *host = context;
    for (int number; (number = signals_next(host->signals.fd));) {
        if (number == SIGTSTP)
            node_suspend(host->node);
        else
            host->on_signal(host, number);
    }
}

static void on_failed(void *context, const char *why)
{
    node_host_stop(context, why);
}

bool node_host_assemble(struct node_host *host, struct node_parts parts,
                        struct lock_endpoint lock_endpoint, struct error *error)
{
    assert(host->loop_open && host->on_signal && !host->node);
    if (host->signals.check) /* since it was a standby */
        host->signals.check = node_host_check_signals;
    else if (!loop_signals_start(&host->signals, &host->loop, node_host_check_signals, host, error))
        return false;
    parts.loop = &host->loop;
    parts.store = host->store;
    parts.guardian = host->guardian;
    parts.hooks.context = host;
    if (!parts.hooks.failed)
        parts.hooks.failed = on_failed;
    if (!parts.hooks.reporting)
        parts.hooks.reporting = node_host_check_signals;
    host->node = node_new(&parts);
    runner_set_lock_endpoint(node_runner(host->node), lock_endpoint);
    return true;
}

static void on_pressure_timer(uv_timer_t *timer)
{
    struct node_host *host = timer->data;
    const struct pressure_limits *limits = &host->limits;
    if (limits->suspend_bytes)
        host->has_suspended = pressure_suspend(guardian_process_id(host->guardian),
                                               limits->suspend_bytes, host->has_suspended);
    if (limits->no_swap || limits->io_percent)
        node_step(host->node, &(struct event){EVENT_STRAIN, .is_strained = pressure_is_over(
                                                                &host->pressure, limits)});
}

void node_host_watch_pressure(struct node_host *host)
{
    if (!host->limits.no_swap && !host->limits.io_percent && !host->limits.suspend_bytes)
        return;
    uv_timer_init(&host->loop, &host->pressure_timer);
    host->pressure_timer.data = host;
    uv_timer_start(&host->pressure_timer, on_pressure_timer, 0, PRESSURE_TICK_MS);
}

void node_host_run(struct node_host *host)
{
    host->running = true;
    if (!host->failed)
        uv_run(&host->loop, UV_RUN_DEFAULT);
    host->running = false;
}

void node_host_stop(struct node_host *host, const char *why)
{
    if (why && !host->failed) {
        host->failed = true;
        error_format(&host->error, "%s", why);
    }
    if (host->running)
        uv_stop(&host->loop);
}

void node_host_finish(struct node_host *host)
{
    struct error error;
    if (host->pressure_timer.data)
        uv_timer_stop(&host->pressure_timer);
    owner_monitor_stop(host->owner_monitor);
    if (host->node && !node_finish(host->node, &error))
        node_host_stop(host, error.text);
    loop_signals_stop(&host->signals);
}

void node_host_close(struct node_host *host, bool spare_leftovers)
{
    if (host->loop_open)
        loop_close(&host->loop);
    guardian_end(host->guardian, spare_leftovers);
}

void node_host_free(struct node_host *host)
{
    owner_monitor_free(host->owner_monitor);
    pressure_free(&host->pressure);
    node_free(host->node);
    sandbox_policy_free(host->sandbox_policy);
    store_close(host->store);
    loop_signals_close(&host->signals);
}
