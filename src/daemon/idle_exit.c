#include "daemon/idle_exit.h"

#include "base/units.h"
#include "host/clock.h"

enum { TICK_MS = 250 };

bool tenure_read(struct tenure *tenure, const char *text, struct error *error)
{
    return !text || (units_duration_ms(text, &tenure->idle_ms, error) && tenure->idle_ms) ||
           fail(error, "--leave-after %s: use a duration such as 90s or 5m", text);
}

static void leave(const struct tenure *tenure, const char *text)
{
    station_log(tenure->station, text);
    runner_stop(node_runner(tenure->station->node));
    station_stop(tenure->station, NULL);
}

static void on_tick(uv_timer_t *ticker)
{
    struct tenure *tenure = ticker->data;
    const struct runner *runner = node_runner(tenure->station->node);
    const uint64_t now_ms = clock_steady_ms();
    if (runner_is_busy(runner) || runner_count_orders(runner) != tenure->orders)
        tenure->active_ms = now_ms;
    tenure->orders = runner_count_orders(runner);
    const enum curfew_state state = curfew_check(&tenure->curfew);
    if (state == CURFEW_UNKNOWN)
        station_log(tenure->station, tenure->curfew.trouble.text);
    if (state == CURFEW_DUE)
        leave(tenure, "leaving before Slurm's time limit");
    else if (now_ms - tenure->active_ms >= tenure->idle_ms)
        leave(tenure, "leaving, since no task has come");
}

void tenure_start(struct tenure *tenure, struct station *station)
{
    if (!tenure->idle_ms)
        return;
    tenure->station = station;
    tenure->active_ms = clock_steady_ms();
    curfew_open(&tenure->curfew, CURFEW_USUAL_MARGIN);
    uv_timer_init(&station->loop, &tenure->ticker);
    tenure->ticker.data = tenure;
    uv_timer_start(&tenure->ticker, on_tick, TICK_MS, TICK_MS);
}

void tenure_stop(struct tenure *tenure)
{
    if (tenure->station)
        uv_timer_stop(&tenure->ticker);
    curfew_close(&tenure->curfew);
}
