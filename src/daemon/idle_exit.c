#include "daemon/idle_exit.h"

#include "base/units.h"
#include "host/clock.h"

enum { TICK_MS = 250 };

bool idle_exit_read(struct idle_exit *idle_exit, const char *text, struct error *error)
{
    return !text || (units_duration_ms(text, &idle_exit->idle_ms, error) && idle_exit->idle_ms) ||
           fail(error, "--leave-after %s: use a duration such as 90s or 5m", text);
}

static void leave(const struct idle_exit *idle_exit, const char *text)
{
    node_host_log(idle_exit->node_host, text);
    runner_stop(node_runner(idle_exit->node_host->node));
    node_host_stop(idle_exit->node_host, NULL);
}

static void on_tick(uv_timer_t *ticker)
{
    struct idle_exit *idle_exit = ticker->data;
    const struct runner *runner = node_runner(idle_exit->node_host->node);
    const uint64_t now_ms = clock_steady_ms();
    if (runner_is_busy(runner) || runner_count_orders(runner) != idle_exit->orders)
        idle_exit->active_ms = now_ms;
    idle_exit->orders = runner_count_orders(runner);
    const enum slurm_deadline_state state = slurm_deadline_check(&idle_exit->slurm_deadline);
    if (state == SLURM_DEADLINE_UNKNOWN)
        node_host_log(idle_exit->node_host, idle_exit->slurm_deadline.trouble.text);
    if (state == SLURM_DEADLINE_DUE)
        leave(idle_exit, "leaving before Slurm's time limit");
    else if (now_ms - idle_exit->active_ms >= idle_exit->idle_ms)
        leave(idle_exit, "leaving, since no task has come");
}

void idle_exit_start(struct idle_exit *idle_exit, struct node_host *node_host)
{
    if (!idle_exit->idle_ms)
        return;
    idle_exit->node_host = node_host;
    idle_exit->active_ms = clock_steady_ms();
    slurm_deadline_open(&idle_exit->slurm_deadline, SLURM_DEADLINE_USUAL_MARGIN);
    uv_timer_init(&node_host->loop, &idle_exit->ticker);
    idle_exit->ticker.data = idle_exit;
    uv_timer_start(&idle_exit->ticker, on_tick, TICK_MS, TICK_MS);
}

void idle_exit_stop(struct idle_exit *idle_exit)
{
    if (idle_exit->node_host)
        uv_timer_stop(&idle_exit->ticker);
    slurm_deadline_close(&idle_exit->slurm_deadline);
}
