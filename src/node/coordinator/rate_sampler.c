#include "node/coordinator/rate_sampler.h"

#include "ledger/recover.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* A rate is taken over one or two spans. A span has this long, and this many tasks for each that
 * runs, so that it suits tasks of milliseconds and of hours. */
enum { SPAN_MS = 20000, SPAN_ROUNDS = 4 };
/* In a job's last rounds its slots empty, so the length of its recent tasks says more than a rate.
 */
enum { LAST_ROUNDS = 4, RECENT_TASKS = 15 };

struct point {
    uint64_t at_ms;
    uint64_t finished;
};

struct pace {
    struct point older, newer;
    struct point last; /* when a task last ended */
    uint64_t begun;    /* tasks that run or have ended */
    uint64_t begun_ms; /* when that last changed */
    uint64_t job;
};

static uint64_t count_outcomes(struct sql *sql)
{
    return sql_number(sql, "SELECT seq FROM sqlite_sequence WHERE name = 'outcome'", NULL);
}

/* NULL for a job that stands still, whose old rate says nothing of the next. */
static struct pace *advance(struct pace *pace, struct point now, uint64_t running)
{
    if (pace &&
        (now.finished < pace->last.finished || (!running && now.finished == pace->last.finished))) {
        free(pace);
        pace = NULL;
    }
    if (!pace && running) {
        pace = alloc_zeroed(1, sizeof *pace);
        *pace = (struct pace){.older = now, .newer = now, .last = now};
    }
    if (pace && pace->begun != now.finished + running) {
        pace->begun = now.finished + running;
        pace->begun_ms = now.at_ms;
    }
    if (!pace || now.finished == pace->last.finished)
        return pace;
    pace->last = now;
    if (now.at_ms - pace->newer.at_ms >= SPAN_MS &&
        now.finished - pace->newer.finished >= SPAN_ROUNDS * running) {
        pace->older = pace->newer;
        pace->newer = now;
    }
    return pace;
}

static void follow_job(struct rate_sampler *rate_sampler, uint64_t job, struct pace *pace,
                       uint64_t now_ms)
{
    sqlite3_stmt *row = sql_query(
        rate_sampler->sql,
        "SELECT done + failed, running FROM job WHERE id = ? AND NOT ended AND NOT paused",
        SQL_WITH(SQL_INT(job)));
    if (!sql_row(rate_sampler->sql, row)) {
        free(pace);
        return;
    }
    pace = advance(pace, (struct point){now_ms, sql_column(row, 0)}, sql_column(row, 1));
    sqlite3_reset(row);
    if (pace) {
        pace->job = job;
        map_put(&rate_sampler->paces, job, pace);
    }
}

/* Those that run now, or ran at the last look; never all that wait. */
static void follow_jobs(struct rate_sampler *rate_sampler, uint64_t now_ms)
{
    struct map earlier = rate_sampler->paces;
    rate_sampler->paces = (struct map){0};
    sqlite3_stmt *rows = sql_query(rate_sampler->sql, "SELECT id FROM job WHERE running", NULL);
    while (sql_row(rate_sampler->sql, rows))
        follow_job(rate_sampler, sql_column(rows, 0), map_take(&earlier, sql_column(rows, 0)),
                   now_ms);
    size_t cursor = 0;
    for (struct pace *pace; (pace = map_next(&earlier, &cursor));)
        follow_job(rate_sampler, pace->job, pace, now_ms);
    map_free(&earlier, NULL);
}

static void look(uv_timer_t *timer)
{
    struct rate_sampler *rate_sampler = timer->data;
    const uint64_t now_ms = uv_now(timer->loop), second = now_ms / 1000 - 1;
    const uint64_t outcomes = MAX(count_outcomes(rate_sampler->sql), rate_sampler->outcomes);
    rate_sampler->seconds[second % RATE_SAMPLER_SECONDS].second = second;
    rate_sampler->seconds[second % RATE_SAMPLER_SECONDS].count = outcomes - rate_sampler->outcomes;
    rate_sampler->outcomes = outcomes;
    follow_jobs(rate_sampler, now_ms);
    sql_conclude(rate_sampler->sql, NULL); /* a missed look spoils only an estimate */
}

void rate_sampler_start(struct rate_sampler *rate_sampler, uv_loop_t *loop, struct sql *sql)
{
    *rate_sampler = (struct rate_sampler){.sql = sql, .outcomes = count_outcomes(sql)};
    uv_timer_init(loop, &rate_sampler->timer);
    rate_sampler->timer.data = rate_sampler;
}

void rate_sampler_committed(struct rate_sampler *rate_sampler)
{
    if (rate_sampler->sql && !uv_is_active((uv_handle_t *)&rate_sampler->timer))
        uv_timer_start(&rate_sampler->timer, look, 1000 - uv_now(rate_sampler->timer.loop) % 1000,
                       0);
}

static int by_value(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* The median of the job's recent successes, or 0. Tasks that come in ranges are too short to count.
 */
static double typical_runtime_s(struct sql *sql, uint64_t job)
{
    uint64_t runtimes_us[RECENT_TASKS];
    size_t count = 0;
    sqlite3_stmt *rows =
        sql_query(sql, "SELECT result FROM outcome WHERE job = ? ORDER BY id DESC LIMIT ?",
                  SQL_WITH(SQL_INT(job), SQL_INT(RECENT_TASKS)));
    while (sql_row(sql, rows)) {
        Wire__Result *result = recover_column(sql, rows, 0, &wire__result__descriptor);
        if (result && !result->count && !result_failed(result))
            runtimes_us[count++] = result->runtime_us;
        proto_free(result);
    }
    qsort(runtimes_us, count, sizeof *runtimes_us, by_value);
    const size_t middle = count / 2;
    return count ? (double)runtimes_us[middle] / 1e6 : 0;
}

static void estimate(const struct rate_sampler *rate_sampler, Wire__JobView *view)
{
    const struct pace *pace = map_get(&rate_sampler->paces, view->id);
    if (!pace || view->ended || view->paused || pace->last.finished == pace->older.finished)
        return;
    const uint64_t now_ms = uv_now(rate_sampler->timer.loop);
    const double span_s = (double)MAX(pace->last.at_ms - pace->older.at_ms, 1) / 1000;
    view->rate = (double)(pace->last.finished - pace->older.finished) / span_s;
    const uint64_t left = view->total - MIN(view->total, pace->last.finished);
    double since_s = (double)(now_ms - pace->last.at_ms) / 1000;
    double left_s = (double)left / view->rate;
    view->rate *= span_s / MAX(span_s, since_s); /* so that it fades when nothing ends */
    const uint64_t rounds =
        view->running
            ? howmany(view->total - MIN(view->total, view->done + view->failed), view->running)
            : 0;
    const double round_s =
        rounds && rounds <= LAST_ROUNDS ? typical_runtime_s(rate_sampler->sql, view->id) : 0;
    if (round_s >= 1) {
        left_s = (double)rounds * round_s;
        since_s = (double)(now_ms - pace->begun_ms) / 1000;
    }
    /* Past its time, it is slower than was thought, and nothing says by how much. */
    if (left && since_s < left_s * (round_s >= 1 ? 1 : 2) + 2)
        view->estimate_s = (uint64_t)MAX(ceil(left_s - since_s), 1);
}

void rate_sampler_estimate(const struct rate_sampler *rate_sampler, Wire__JobView *job)
{
    if (!job->n_stages)
        estimate(rate_sampler, job);
    for (size_t i = 0; i < job->n_stages; i++) {
        estimate(rate_sampler, job->stages[i]);
        job->rate += job->stages[i]->rate;
        job->estimate_s = MAX(job->estimate_s, job->stages[i]->estimate_s);
    }
}

void rate_sampler_add_throughput(const struct rate_sampler *rate_sampler, Wire__Response *page)
{
    /* The timer may be due, so that the second that has just ended is not yet counted. */
    const bool due = uv_is_active((const uv_handle_t *)&rate_sampler->timer) &&
                     !uv_timer_get_due_in(&rate_sampler->timer);
    const uint64_t end = uv_now(rate_sampler->timer.loop) / 1000 - due;
    page->throughput = alloc_zeroed(RATE_SAMPLER_SECONDS, sizeof *page->throughput);
    page->n_throughput = RATE_SAMPLER_SECONDS;
    for (uint64_t i = 0, second = end - RATE_SAMPLER_SECONDS; i < RATE_SAMPLER_SECONDS;
         i++, second++)
        if (rate_sampler->seconds[second % RATE_SAMPLER_SECONDS].second == second)
            page->throughput[i] = rate_sampler->seconds[second % RATE_SAMPLER_SECONDS].count;
}

void rate_sampler_stop(struct rate_sampler *rate_sampler)
{
    uv_timer_stop(&rate_sampler->timer);
    map_free(&rate_sampler->paces, free);
    rate_sampler->sql = NULL;
}
