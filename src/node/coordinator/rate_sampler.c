#include "node/coordinator/rate_sampler.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* A rate is taken over one or two spans. A span has this long, and this many tasks for each that
 * runs, so that it suits tasks of milliseconds and of hours. */
enum { SPAN_MS = 20000, SPAN_ROUNDS = 4 };

struct point {
    uint64_t at_ms;
    uint64_t finished;
};

struct gait {
    struct point older, newer;
    struct point last; /* when a task last ended */
};

static uint64_t count_outcomes(struct sql *sql)
{
    return sql_number(sql, "SELECT seq FROM sqlite_sequence WHERE name = 'outcome'", NULL);
}

/* NULL for a job that stands still, whose old rate says nothing of the next. */
static struct gait *advance(struct gait *gait, struct point now, uint64_t running)
{
    if (gait &&
        (now.finished < gait->last.finished || (!running && now.finished == gait->last.finished))) {
        free(gait);
        gait = NULL;
    }
    if (!gait && running) {
        gait = alloc_zeroed(1, sizeof *gait);
        *gait = (struct gait){now, now, now};
    }
    if (!gait || now.finished == gait->last.finished)
        return gait;
    gait->last = now;
    if (now.at_ms - gait->newer.at_ms >= SPAN_MS &&
        now.finished - gait->newer.finished >= SPAN_ROUNDS * running) {
        gait->older = gait->newer;
        gait->newer = now;
    }
    return gait;
}

static void follow_jobs(struct pulse *pulse, uint64_t now_ms)
{
    struct map gaits = {0};
    sqlite3_stmt *rows = sql_query(
        pulse->sql, "SELECT id, done + failed, running FROM job WHERE NOT ended AND NOT paused",
        NULL);
    while (sql_row(pulse->sql, rows)) {
        const uint64_t job = sql_column(rows, 0);
        struct gait *gait =
            advance(map_take(&pulse->gaits, job), (struct point){now_ms, sql_column(rows, 1)},
                    sql_column(rows, 2));
        if (gait)
            map_put(&gaits, job, gait);
    }
    map_free(&pulse->gaits, free);
    pulse->gaits = gaits;
}

static void look(uv_timer_t *timer)
{
    struct pulse *pulse = timer->data;
    const uint64_t now_ms = uv_now(timer->loop), second = now_ms / 1000 - 1;
    const uint64_t outcomes = MAX(count_outcomes(pulse->sql), pulse->outcomes);
    pulse->beats[second % PULSE_SECONDS].second = second;
    pulse->beats[second % PULSE_SECONDS].count = outcomes - pulse->outcomes;
    pulse->outcomes = outcomes;
    follow_jobs(pulse, now_ms);
    pulse->sql->failed = false; /* a missed look spoils only an estimate */
}

void pulse_start(struct pulse *pulse, uv_loop_t *loop, struct sql *sql)
{
    *pulse = (struct pulse){.sql = sql, .outcomes = count_outcomes(sql)};
    uv_timer_init(loop, &pulse->timer);
    pulse->timer.data = pulse;
}

void pulse_committed(struct pulse *pulse)
{
    if (pulse->sql && !uv_is_active((uv_handle_t *)&pulse->timer))
        uv_timer_start(&pulse->timer, look, 1000 - uv_now(pulse->timer.loop) % 1000, 0);
}

static void estimate(const struct pulse *pulse, Wire__JobView *view)
{
    const struct gait *gait = map_get(&pulse->gaits, view->id);
    if (!gait || view->ended || view->paused || gait->last.finished == gait->older.finished)
        return;
    const double span_s = (double)MAX(gait->last.at_ms - gait->older.at_ms, 1) / 1000;
    view->rate = (double)(gait->last.finished - gait->older.finished) / span_s;
    const uint64_t left = view->total - MIN(view->total, gait->last.finished);
    const double since_s = (double)(uv_now(pulse->timer.loop) - gait->last.at_ms) / 1000;
    const double left_s = (double)left / view->rate;
    view->rate *= span_s / MAX(span_s, since_s); /* so that it fades when nothing ends */
    /* Past its time, it is slower than was thought, and nothing says by how much. */
    if (left && since_s < 2 * left_s + 2)
        view->estimate_s = (uint64_t)MAX(ceil(left_s - since_s), 1);
}

void pulse_estimate(const struct pulse *pulse, Wire__JobView *job)
{
    if (!job->n_stages)
        estimate(pulse, job);
    for (size_t i = 0; i < job->n_stages; i++) {
        estimate(pulse, job->stages[i]);
        job->rate += job->stages[i]->rate;
        job->estimate_s = MAX(job->estimate_s, job->stages[i]->estimate_s);
    }
}

void pulse_add_throughput(const struct pulse *pulse, Wire__Response *page)
{
    /* The timer may be due, so that the second that has just ended is not yet counted. */
    const bool due =
        uv_is_active((const uv_handle_t *)&pulse->timer) && !uv_timer_get_due_in(&pulse->timer);
    const uint64_t end = uv_now(pulse->timer.loop) / 1000 - due;
    page->throughput = alloc_zeroed(PULSE_SECONDS, sizeof *page->throughput);
    page->n_throughput = PULSE_SECONDS;
    for (uint64_t i = 0, second = end - PULSE_SECONDS; i < PULSE_SECONDS; i++, second++)
        if (pulse->beats[second % PULSE_SECONDS].second == second)
            page->throughput[i] = pulse->beats[second % PULSE_SECONDS].count;
}

void pulse_stop(struct pulse *pulse)
{
    uv_timer_stop(&pulse->timer);
    map_free(&pulse->gaits, free);
    pulse->sql = NULL;
}
