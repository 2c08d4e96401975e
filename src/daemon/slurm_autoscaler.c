#include "daemon/slurm_autoscaler.h"

#include "base/text.h"
#include "base/units.h"
#include "core/inspect.h"
#include "daemon/sbatch.h"
#include "host/clock.h"
#include "input/template/quote.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    TICK_MS = 250,
    LIST_EVERY_MS = 15000, /* sites ask that squeue not be run every few seconds */
    LIST_AFTER_LEAVING_MS = 500,
    RETRY_MS = 60000,
    MAX_AT_ONCE = 10000,
    MAX_IN_VAIN = 3,
    TOKEN_LIFETIME_S = 30 * 24 * 3600, /* a job may be queued for weeks */
};

enum errand { LISTING, SUBMITTING, CANCELLING, CANCELLING_DUPLICATE };

struct allocation {
    uint64_t id;
    uint64_t finished_before; /* the pool's finished tasks, when it was asked for */
    uint64_t absent_ms;       /* since when its worker, having joined, has had no link; else 0 */
    bool joined;
    bool worked;
    bool cancelled; /* unless it had started */
    bool listed;
};

/* Of the pool's tasks, as the ledger has them. */
struct demand {
    uint64_t waiting;
    uint64_t finished;
    uint64_t last_job;
};

struct recruiter {
    struct sbatch sbatch;
    uint64_t at_once;
    uint64_t left; /* of --slurm-total */
    struct station *station;
    struct gateway *gateway;
    struct sql sql;
    uv_timer_t ticker;
    struct slurm_call call;
    enum errand errand;
    size_t cluster; /* which the call is about; listing and cancelling visit each in turn */
    char *token;    /* until a job has taken it */

    uint64_t duplicate; /* a new job that is yet to be cancelled, or 0 */
    size_t duplicate_cluster;

    struct map allocations;
    struct demand demand;
    uint32_t slots_each; /* of the last worker that came */
    uint32_t in_vain;    /* allocations in a row that helped nothing */
    bool in_step;        /* allocations has every job that Slurm has */
    uint64_t list_ms;
    uint64_t retry_ms;
};

static void say(const struct recruiter *recruiter, char *text)
{
    station_log(recruiter->station, text);
    free(text);
}

static bool read_count(const char *flag, const char *text, uint64_t max, uint64_t *count,
                       struct error *error)
{
    return (units_count(text, max, count, error) && *count) ||
           fail(error, "%s %s: use a whole number from 1 to %" PRIu64, flag, text, max);
}

bool recruiter_new(struct recruiter **made, const struct recruiter_options *options, bool listens,
                   struct error *error)
{
    if (!options->at_once)
        return (!options->total && !options->idle && !options->sbatch) ||
               fail(error, "give --slurm N too: the most Slurm jobs to have at once");
    if (!listens)
        return fail(error, "--slurm needs --listen HOST:PORT, where Slurm's nodes can join");
    struct recruiter *recruiter = *made = alloc_zeroed(1, sizeof *recruiter);
    recruiter->left = UINT64_MAX;
    recruiter->slots_each = 1;
    struct sbatch *sbatch = &recruiter->sbatch;
    const char *idle = options->idle ? options->idle : "1m";
    if (!units_duration_ms(idle, &sbatch->idle_ms, error) || !sbatch->idle_ms)
        return fail(error, "--slurm-idle %s: use a duration such as 90s or 5m", idle);
    struct error why;
    if (options->sbatch && !quote_split(options->sbatch, &sbatch->options, &why))
        return fail(error, "--sbatch: %.900s", why.text);
    return read_count("--slurm", options->at_once, MAX_AT_ONCE, &recruiter->at_once, error) &&
           (!options->total ||
            read_count("--slurm-total", options->total, UINT32_MAX, &recruiter->left, error));
}

static void measure_demand(struct recruiter *recruiter)
{
    sqlite3_stmt *row = sql_query(
        &recruiter->sql,
        "SELECT sum(iif(ended OR paused OR cause, 0,"
        " max(tasks - done - failed - running, 0))), sum(done + failed), max(id) FROM job",
        NULL);
    struct demand demand = {0};
    while (sql_row(&recruiter->sql, row))
        demand = (struct demand){sql_column(row, 0), sql_column(row, 1), sql_column(row, 2)};
    if (demand.last_job != recruiter->demand.last_job)
        recruiter->in_vain = 0;
    recruiter->demand = demand;
}

static struct allocation *allocation_of(struct recruiter *recruiter, uint64_t id)
{
    struct allocation *allocation = map_get(&recruiter->allocations, id);
    if (!allocation) {
        allocation = alloc_zeroed(1, sizeof *allocation);
        *allocation = (struct allocation){.id = id, .finished_before = recruiter->demand.finished};
        map_put(&recruiter->allocations, id, allocation);
    }
    return allocation;
}

/* Returns whether one of our workers has no task, so that another like it would be of no use. */
static bool follow_workers(struct recruiter *recruiter, uint64_t now_ms)
{
    bool one_idles = false;
    struct inspect_member member;
    for (size_t i = 0; inspect_member(node_core(recruiter->station->node), i, &member); i++) {
        const char *name = member.hello->name;
        struct allocation *allocation =
            text_begins(name, SBATCH_NODE_PREFIX)
                ? map_get(&recruiter->allocations,
                          strtoull(name + strlen(SBATCH_NODE_PREFIX), NULL, 10))
                : NULL;
        if (!allocation)
            continue;
        allocation->joined = true;
        if (!member.linked) {
            /* Its job is probably ending. squeue is asked at doubling intervals until it has. */
            allocation->absent_ms = allocation->absent_ms ? allocation->absent_ms : now_ms;
            const uint64_t wait_ms = MAX(now_ms - allocation->absent_ms, LIST_AFTER_LEAVING_MS);
            recruiter->list_ms = MIN(recruiter->list_ms, now_ms + wait_ms);
            continue;
        }
        allocation->absent_ms = 0;
        allocation->worked = allocation->worked || member.running;
        recruiter->slots_each = MAX(member.hello->slots, 1);
        one_idles = one_idles || !member.running;
    }
    return one_idles;
}

/* Its certificate is of no more use, and its tasks need not wait for it to come back. */
static void dismiss(const struct recruiter *recruiter, uint64_t id)
{
    char *name = alloc_format(SBATCH_NODE_PREFIX "%" PRIu64, id);
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.action = WIRE__STEER__ACTION__DISMISS_NODE;
    steer.node = name;
    struct error never_joined;
    if (gateway_revoke(recruiter->gateway, name, &never_joined))
        node_post(recruiter->station->node, MESSAGE(STEER, steer, &steer));
    free(name);
}

static void retire(struct recruiter *recruiter, const struct allocation *allocation)
{
    dismiss(recruiter, allocation->id);
    char *log = sbatch_log_path(&recruiter->sbatch, allocation->id);
    const bool helped =
        allocation->worked && recruiter->demand.finished != allocation->finished_before;
    const bool needless = allocation->cancelled ||
                          (allocation->joined && !allocation->worked && !recruiter->demand.waiting);
    if (helped || needless) {
        recruiter->in_vain = helped ? 0 : recruiter->in_vain;
        say(recruiter, alloc_format("Slurm job %" PRIu64 " has ended", allocation->id));
        unlink(log);
    } else {
        say(recruiter,
            alloc_format("Slurm job %" PRIu64 " has ended without %s; see %s", allocation->id,
                         allocation->joined ? "finishing a task" : "joining", log));
        if (++recruiter->in_vain == MAX_IN_VAIN)
            say(recruiter, alloc_format("%d Slurm jobs in a row were in vain, so no more are "
                                        "submitted until the pool gets another job",
                                        MAX_IN_VAIN));
    }
    free(log);
}

/* Returns whether the cluster has any of our jobs. */
static bool take_list(struct recruiter *recruiter, char *text)
{
    bool has_jobs = false;
    for (const char *line; (line = strsep(&text, "\n"));) {
        const uint64_t id = strtoull(line, NULL, 10);
        if (id)
            allocation_of(recruiter, id)->listed = has_jobs = true;
    }
    return has_jobs;
}

static void retire_unlisted(struct recruiter *recruiter)
{
    struct map live = {0};
    size_t cursor = 0;
    for (struct allocation *allocation;
         (allocation = map_next(&recruiter->allocations, &cursor));) {
        if (allocation->listed) {
            allocation->listed = false;
            map_put(&live, allocation->id, allocation);
        } else {
            retire(recruiter, allocation);
            free(allocation);
        }
    }
    map_free(&recruiter->allocations, NULL);
    recruiter->allocations = live;
    recruiter->in_step = true;
}

/* A submission that timed out may yet have been taken, so squeue is asked before the next. */
static void give_pause(struct recruiter *recruiter, const char *why, uint64_t now_ms)
{
    say(recruiter, alloc_format("%s; trying again in %d s", why, RETRY_MS / 1000));
    recruiter->in_step = false;
    recruiter->retry_ms = now_ms + RETRY_MS;
}

static void take_submission(struct recruiter *recruiter, const char *text, uint64_t now_ms)
{
    uint64_t id = 0;
    struct error error;
    if (!sbatch_take_answer(&recruiter->sbatch, text, &id, &recruiter->duplicate_cluster, &error))
        give_pause(recruiter, error.text, now_ms);
    free(recruiter->token);
    recruiter->token = NULL;
    recruiter->left--;
    if (!id)
        return;
    /* A job's number names its worker and its log, so no two may share one. */
    if (map_get(&recruiter->allocations, id)) {
        recruiter->duplicate = id;
        say(recruiter,
            alloc_format(
                "cancelling a new Slurm job, as one on another cluster has its number, %" PRIu64,
                id));
        return;
    }
    allocation_of(recruiter, id);
    say(recruiter, alloc_format("submitted Slurm job %" PRIu64 "%s", id,
                                recruiter->left ? "" : ", the last that --slurm-total allows"));
}

static void call_cluster(struct recruiter *recruiter, enum errand errand, size_t cluster)
{
    recruiter->errand = errand;
    recruiter->cluster = cluster;
    (errand == LISTING ? sbatch_list : sbatch_cancel_queued)(&recruiter->sbatch, cluster,
                                                             &recruiter->call);
}

static void take_answer(struct recruiter *recruiter, uint64_t now_ms)
{
    char *text = buffer_text(&recruiter->call.output);
    const bool failed = recruiter->call.state == SLURM_CALL_FAILED;
    size_t next = recruiter->cluster + 1;
    if (failed)
        give_pause(recruiter, recruiter->call.error.text, now_ms);
    else if (recruiter->errand == SUBMITTING)
        take_submission(recruiter, text, now_ms);
    else if (recruiter->errand == CANCELLING)
        recruiter->in_step = false;
    else if (recruiter->errand == LISTING && !take_list(recruiter, text) && recruiter->cluster)
        sbatch_forget_cluster(&recruiter->sbatch, --next);
    slurm_call_end(&recruiter->call);
    if (failed || recruiter->errand == SUBMITTING || recruiter->errand == CANCELLING_DUPLICATE)
        return;
    if (next <= recruiter->sbatch.clusters.count)
        call_cluster(recruiter, recruiter->errand, next);
    else if (recruiter->errand == LISTING)
        retire_unlisted(recruiter);
}

static void submit(struct recruiter *recruiter, uint64_t now_ms)
{
    struct error error;
    if (!recruiter->token)
        recruiter->token =
            gateway_invite(recruiter->gateway, LINK_WORKER, 1, TOKEN_LIFETIME_S, &error);
    recruiter->errand = SUBMITTING;
    if (!recruiter->token ||
        !sbatch_submit(&recruiter->sbatch, recruiter->token, &recruiter->call, &error))
        give_pause(recruiter, error.text, now_ms);
}

/* Counts the allocations that have yet to bring a worker, and with cancel marks them. */
static uint64_t count_coming(const struct recruiter *recruiter, bool cancel)
{
    uint64_t coming = 0;
    size_t cursor = 0;
    for (struct allocation *allocation;
         (allocation = map_next(&recruiter->allocations, &cursor));) {
        if (allocation->joined || allocation->cancelled)
            continue;
        allocation->cancelled = cancel;
        coming++;
    }
    return coming;
}

static void decide(struct recruiter *recruiter, bool one_idles, uint64_t now_ms)
{
    const size_t count = recruiter->allocations.count;
    const uint64_t waiting = recruiter->demand.waiting;
    if (recruiter->duplicate) {
        recruiter->errand = CANCELLING_DUPLICATE;
        sbatch_cancel(&recruiter->sbatch, recruiter->duplicate_cluster, recruiter->duplicate,
                      &recruiter->call);
        recruiter->duplicate = 0;
    } else if (!recruiter->in_step || (count && now_ms >= recruiter->list_ms)) {
        recruiter->list_ms = now_ms + LIST_EVERY_MS;
        call_cluster(recruiter, LISTING, 0);
    } else if (!waiting && count_coming(recruiter, true)) {
        call_cluster(recruiter, CANCELLING, 0);
    } else if (waiting > count_coming(recruiter, false) * recruiter->slots_each && !one_idles &&
               count < recruiter->at_once && recruiter->left && recruiter->in_vain < MAX_IN_VAIN) {
        submit(recruiter, now_ms);
    }
}

static void on_tick(uv_timer_t *ticker)
{
    struct recruiter *recruiter = ticker->data;
    const uint64_t now_ms = clock_steady_ms();
    measure_demand(recruiter);
    if (recruiter->sql.failed) {
        station_stop(recruiter->station, recruiter->sql.error.text);
        return;
    }
    const bool one_idles = follow_workers(recruiter, now_ms);
    const enum slurm_call_state state = slurm_call_poll(&recruiter->call);
    if (state == SLURM_CALL_RUNNING)
        return;
    if (state != SLURM_CALL_IDLE)
        take_answer(recruiter, now_ms);
    if (recruiter->call.state == SLURM_CALL_IDLE && now_ms >= recruiter->retry_ms)
        decide(recruiter, one_idles, now_ms);
}

bool recruiter_start(struct recruiter *recruiter, struct station *station, struct gateway *gateway,
                     const char *directory, struct error *error)
{
    if (!recruiter)
        return true;
    sql_open(&recruiter->sql, node_parts(station->node)->ledger->sql.name, SQLITE_OPEN_READONLY);
    if (!sql_check(&recruiter->sql, error))
        return false;
    char *whole = realpath(directory, NULL);
    recruiter->sbatch.directory = alloc_format("%s/slurm", whole ? whole : directory);
    free(whole);
    sbatch_load_clusters(&recruiter->sbatch);
    recruiter->sbatch.name = alloc_format("muster-%016" PRIx64, gateway_pool(gateway));
    recruiter->station = station;
    recruiter->gateway = gateway;
    uv_timer_init(&station->loop, &recruiter->ticker);
    recruiter->ticker.data = recruiter;
    uv_timer_start(&recruiter->ticker, on_tick, TICK_MS, TICK_MS);
    return true;
}

static void await_call(struct recruiter *recruiter)
{
    enum { POLL_MS = 10, PATIENCE_MS = 5000 };
    for (int ms = 0; ms < PATIENCE_MS && slurm_call_poll(&recruiter->call) == SLURM_CALL_RUNNING;
         ms += POLL_MS)
        clock_sleep_ms(POLL_MS);
    if (recruiter->errand == SUBMITTING && recruiter->call.state == SLURM_CALL_ANSWERED)
        take_submission(recruiter, buffer_text(&recruiter->call.output), clock_steady_ms());
    slurm_call_end(&recruiter->call);
}

void recruiter_stop(struct recruiter *recruiter)
{
    if (!recruiter || !recruiter->station)
        return;
    uv_timer_stop(&recruiter->ticker);
    await_call(recruiter);
    if (!recruiter->allocations.count && recruiter->errand != SUBMITTING)
        return;
    for (size_t cluster = 0; cluster <= recruiter->sbatch.clusters.count; cluster++) {
        call_cluster(recruiter, CANCELLING, cluster);
        await_call(recruiter);
    }
}

void recruiter_free(struct recruiter *recruiter)
{
    if (!recruiter)
        return;
    sql_close(&recruiter->sql);
    sbatch_free(&recruiter->sbatch);
    map_free(&recruiter->allocations, free);
    free(recruiter->token);
    free(recruiter);
}
