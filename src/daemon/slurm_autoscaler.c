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

enum call_kind { LISTING, SUBMITTING, CANCELLING, CANCELLING_DUPLICATE };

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

struct slurm_autoscaler {
    struct sbatch sbatch;
    uint64_t at_once;
    uint64_t left; /* of --slurm-total */
    struct node_host *node_host;
    struct gateway *gateway;
    struct sql sql;
    uv_timer_t ticker;
    struct slurm_call call;
    enum call_kind call_kind;
    size_t cluster; /* which the call is about; listing and cancelling visit each in turn */
    char *token;    /* until a job has taken it */

    uint64_t duplicate; /* a new job that is yet to be cancelled, or 0 */
    size_t duplicate_cluster;

    struct map allocations;
    struct demand demand;
    uint32_t slots_each; /* of the last worker that came */
    uint32_t useless;    /* allocations in a row that helped nothing */
    bool synchronized;   /* allocations has every job that Slurm has */
    uint64_t list_ms;
    uint64_t retry_ms;
};

static void say(const struct slurm_autoscaler *slurm_autoscaler, char *text)
{
    node_host_log(slurm_autoscaler->node_host, text);
    free(text);
}

static bool read_count(const char *flag, const char *text, uint64_t max, uint64_t *count,
                       struct error *error)
{
    return (units_count(text, max, count, error) && *count) ||
           fail(error, "%s %s: use a whole number from 1 to %" PRIu64, flag, text, max);
}

bool slurm_autoscaler_new(struct slurm_autoscaler **made,
                          const struct slurm_autoscaler_options *options, bool listens,
                          struct error *error)
{
    if (!options->at_once)
        return (!options->total && !options->idle && !options->sbatch) ||
               fail(error, "give --slurm N too: the most Slurm jobs to have at once");
    if (!listens)
        return fail(error, "--slurm needs --listen HOST:PORT, where Slurm's nodes can join");
    struct slurm_autoscaler *slurm_autoscaler = *made = alloc_zeroed(1, sizeof *slurm_autoscaler);
    slurm_autoscaler->left = UINT64_MAX;
    slurm_autoscaler->slots_each = 1;
    struct sbatch *sbatch = &slurm_autoscaler->sbatch;
    const char *idle = options->idle ? options->idle : "1m";
    if (!units_duration_ms(idle, &sbatch->idle_ms, error) || !sbatch->idle_ms)
        return fail(error, "--slurm-idle %s: use a duration such as 90s or 5m", idle);
    struct error why;
    if (options->sbatch && !quote_split(options->sbatch, &sbatch->options, &why))
        return fail(error, "--sbatch: %.900s", why.text);
    return read_count("--slurm", options->at_once, MAX_AT_ONCE, &slurm_autoscaler->at_once,
                      error) &&
           (!options->total || read_count("--slurm-total", options->total, UINT32_MAX,
                                          &slurm_autoscaler->left, error));
}

static void measure_demand(struct slurm_autoscaler *slurm_autoscaler)
{
    sqlite3_stmt *row = sql_query(&slurm_autoscaler->sql,
                                  "SELECT sum(CASE WHEN ended OR paused OR cause THEN 0"
                                  " ELSE max(tasks - done - failed - running, 0) END),"
                                  " sum(done + failed), max(id) FROM job",
                                  NULL);
    struct demand demand = {0};
    while (sql_row(&slurm_autoscaler->sql, row))
        demand = (struct demand){sql_column(row, 0), sql_column(row, 1), sql_column(row, 2)};
    if (demand.last_job != slurm_autoscaler->demand.last_job)
        slurm_autoscaler->useless = 0;
    slurm_autoscaler->demand = demand;
}

static struct allocation *allocation_of(struct slurm_autoscaler *slurm_autoscaler, uint64_t id)
{
    struct allocation *allocation = map_get(&slurm_autoscaler->allocations, id);
    if (!allocation) {
        allocation = alloc_zeroed(1, sizeof *allocation);
        *allocation =
            (struct allocation){.id = id, .finished_before = slurm_autoscaler->demand.finished};
        map_put(&slurm_autoscaler->allocations, id, allocation);
    }
    return allocation;
}

/* Returns whether one of our workers has no task, so that another like it would be of no use. */
static bool follow_workers(struct slurm_autoscaler *slurm_autoscaler, uint64_t now_ms)
{
    bool one_idles = false;
    struct inspect_member member;
    for (size_t i = 0; inspect_member(node_core(slurm_autoscaler->node_host->node), i, &member);
         i++) {
        const char *name = member.hello->name;
        struct allocation *allocation =
            text_begins(name, SBATCH_NODE_PREFIX)
                ? map_get(&slurm_autoscaler->allocations,
                          strtoull(name + strlen(SBATCH_NODE_PREFIX), NULL, 10))
                : NULL;
        if (!allocation)
            continue;
        allocation->joined = true;
        if (!member.linked) {
            /* Its job is probably ending. squeue is asked at doubling intervals until it has. */
            allocation->absent_ms = allocation->absent_ms ? allocation->absent_ms : now_ms;
            const uint64_t wait_ms = MAX(now_ms - allocation->absent_ms, LIST_AFTER_LEAVING_MS);
            slurm_autoscaler->list_ms = MIN(slurm_autoscaler->list_ms, now_ms + wait_ms);
            continue;
        }
        allocation->absent_ms = 0;
        allocation->worked = allocation->worked || member.running;
        slurm_autoscaler->slots_each = MAX(member.hello->slots, 1);
        one_idles = one_idles || !member.running;
    }
    return one_idles;
}

/* Its certificate is of no more use, and its tasks need not wait for it to come back. */
static void dismiss(const struct slurm_autoscaler *slurm_autoscaler, uint64_t id)
{
    char *name = alloc_format(SBATCH_NODE_PREFIX "%" PRIu64, id);
    struct error never_joined;
    gateway_revoke(slurm_autoscaler->gateway, name, &never_joined);
    free(name);
}

static void retire(struct slurm_autoscaler *slurm_autoscaler, const struct allocation *allocation)
{
    dismiss(slurm_autoscaler, allocation->id);
    char *log = sbatch_log_path(&slurm_autoscaler->sbatch, allocation->id);
    const bool helped =
        allocation->worked && slurm_autoscaler->demand.finished != allocation->finished_before;
    const bool needless = allocation->cancelled || (allocation->joined && !allocation->worked &&
                                                    !slurm_autoscaler->demand.waiting);
    if (helped || needless) {
        slurm_autoscaler->useless = helped ? 0 : slurm_autoscaler->useless;
        say(slurm_autoscaler, alloc_format("Slurm job %" PRIu64 " has ended", allocation->id));
        unlink(log);
    } else {
        say(slurm_autoscaler,
            alloc_format("Slurm job %" PRIu64 " has ended without %s; see %s", allocation->id,
                         allocation->joined ? "finishing a task" : "joining", log));
        if (++slurm_autoscaler->useless == MAX_IN_VAIN)
            say(slurm_autoscaler,
                alloc_format("%d Slurm jobs in a row were in vain, so no more are "
                             "submitted until the pool gets another job",
                             MAX_IN_VAIN));
    }
    free(log);
}

/* Returns whether the cluster has any of our jobs. */
static bool take_list(struct slurm_autoscaler *slurm_autoscaler, char *text)
{
    bool has_jobs = false;
    for (const char *line; (line = strsep(&text, "\n"));) {
        const uint64_t id = strtoull(line, NULL, 10);
        if (id)
            allocation_of(slurm_autoscaler, id)->listed = has_jobs = true;
    }
    return has_jobs;
}

static void retire_unlisted(struct slurm_autoscaler *slurm_autoscaler)
{
    struct map live = {0};
    size_t cursor = 0;
    for (struct allocation *allocation;
         (allocation = map_next(&slurm_autoscaler->allocations, &cursor));) {
        if (allocation->listed) {
            allocation->listed = false;
            map_put(&live, allocation->id, allocation);
        } else {
            retire(slurm_autoscaler, allocation);
            free(allocation);
        }
    }
    map_free(&slurm_autoscaler->allocations, NULL);
    slurm_autoscaler->allocations = live;
    slurm_autoscaler->synchronized = true;
}

/* A submission that timed out may yet have been taken, so squeue is asked before the next. */
static void give_pause(struct slurm_autoscaler *slurm_autoscaler, const char *why, uint64_t now_ms)
{
    say(slurm_autoscaler, alloc_format("%s; trying again in %d s", why, RETRY_MS / 1000));
    slurm_autoscaler->synchronized = false;
    slurm_autoscaler->retry_ms = now_ms + RETRY_MS;
}

static void take_submission(struct slurm_autoscaler *slurm_autoscaler, const char *text,
                            uint64_t now_ms)
{
    uint64_t id = 0;
    struct error error;
    if (!sbatch_take_answer(&slurm_autoscaler->sbatch, text, &id,
                            &slurm_autoscaler->duplicate_cluster, &error))
        give_pause(slurm_autoscaler, error.text, now_ms);
    free(slurm_autoscaler->token);
    slurm_autoscaler->token = NULL;
    slurm_autoscaler->left--;
    if (!id)
        return;
    /* A job's number names its worker and its log, so no two may share one. */
    if (map_get(&slurm_autoscaler->allocations, id)) {
        slurm_autoscaler->duplicate = id;
        say(slurm_autoscaler,
            alloc_format(
                "cancelling a new Slurm job, as one on another cluster has its number, %" PRIu64,
                id));
        return;
    }
    allocation_of(slurm_autoscaler, id);
    say(slurm_autoscaler,
        alloc_format("submitted Slurm job %" PRIu64 "%s", id,
                     slurm_autoscaler->left ? "" : ", the last that --slurm-total allows"));
}

static void call_cluster(struct slurm_autoscaler *slurm_autoscaler, enum call_kind call_kind,
                         size_t cluster)
{
    slurm_autoscaler->call_kind = call_kind;
    slurm_autoscaler->cluster = cluster;
    (call_kind == LISTING ? sbatch_list : sbatch_cancel_queued)(&slurm_autoscaler->sbatch, cluster,
                                                                &slurm_autoscaler->call);
}

static void take_answer(struct slurm_autoscaler *slurm_autoscaler, uint64_t now_ms)
{
    char *text = buffer_text(&slurm_autoscaler->call.output);
    const bool failed = slurm_autoscaler->call.state == SLURM_CALL_FAILED;
    size_t next = slurm_autoscaler->cluster + 1;
    if (failed)
        give_pause(slurm_autoscaler, slurm_autoscaler->call.error.text, now_ms);
    else if (slurm_autoscaler->call_kind == SUBMITTING)
        take_submission(slurm_autoscaler, text, now_ms);
    else if (slurm_autoscaler->call_kind == CANCELLING)
        slurm_autoscaler->synchronized = false;
    else if (slurm_autoscaler->call_kind == LISTING && !take_list(slurm_autoscaler, text) &&
             slurm_autoscaler->cluster)
        sbatch_forget_cluster(&slurm_autoscaler->sbatch, --next);
    slurm_call_end(&slurm_autoscaler->call);
    if (failed || slurm_autoscaler->call_kind == SUBMITTING ||
        slurm_autoscaler->call_kind == CANCELLING_DUPLICATE)
        return;
    if (next <= slurm_autoscaler->sbatch.clusters.count)
        call_cluster(slurm_autoscaler, slurm_autoscaler->call_kind, next);
    else if (slurm_autoscaler->call_kind == LISTING)
        retire_unlisted(slurm_autoscaler);
}

static void submit(struct slurm_autoscaler *slurm_autoscaler, uint64_t now_ms)
{
    struct error error;
    if (!slurm_autoscaler->token)
        slurm_autoscaler->token = gateway_invite(
            slurm_autoscaler->gateway,
            (struct gateway_terms){LINK_WORKER, 1, .lifetime_s = TOKEN_LIFETIME_S}, &error);
    if (slurm_autoscaler->token &&
        !gateway_is_durable(slurm_autoscaler->gateway,
                            gateway_last_write(slurm_autoscaler->gateway)))
        return; /* until a later tick */
    slurm_autoscaler->call_kind = SUBMITTING;
    if (!slurm_autoscaler->token ||
        !sbatch_submit(&slurm_autoscaler->sbatch, slurm_autoscaler->token, &slurm_autoscaler->call,
                       &error))
        give_pause(slurm_autoscaler, error.text, now_ms);
}

/* Counts the allocations that have yet to bring a worker, and with cancel marks them. */
static uint64_t count_coming(const struct slurm_autoscaler *slurm_autoscaler, bool cancel)
{
    uint64_t coming = 0;
    size_t cursor = 0;
    for (struct allocation *allocation;
         (allocation = map_next(&slurm_autoscaler->allocations, &cursor));) {
        if (allocation->joined || allocation->cancelled)
            continue;
        allocation->cancelled = cancel;
        coming++;
    }
    return coming;
}

static void decide(struct slurm_autoscaler *slurm_autoscaler, bool one_idles, uint64_t now_ms)
{
    const size_t count = slurm_autoscaler->allocations.count;
    const uint64_t waiting = slurm_autoscaler->demand.waiting;
    if (slurm_autoscaler->duplicate) {
        slurm_autoscaler->call_kind = CANCELLING_DUPLICATE;
        sbatch_cancel(&slurm_autoscaler->sbatch, slurm_autoscaler->duplicate_cluster,
                      slurm_autoscaler->duplicate, &slurm_autoscaler->call);
        slurm_autoscaler->duplicate = 0;
    } else if (!slurm_autoscaler->synchronized || (count && now_ms >= slurm_autoscaler->list_ms)) {
        slurm_autoscaler->list_ms = now_ms + LIST_EVERY_MS;
        call_cluster(slurm_autoscaler, LISTING, 0);
    } else if (!waiting && count_coming(slurm_autoscaler, true)) {
        call_cluster(slurm_autoscaler, CANCELLING, 0);
    } else if (waiting > count_coming(slurm_autoscaler, false) * slurm_autoscaler->slots_each &&
               !one_idles && count < slurm_autoscaler->at_once && slurm_autoscaler->left &&
               slurm_autoscaler->useless < MAX_IN_VAIN) {
        submit(slurm_autoscaler, now_ms);
    }
}

static void on_tick(uv_timer_t *ticker)
{
    struct slurm_autoscaler *slurm_autoscaler = ticker->data;
    const uint64_t now_ms = clock_steady_ms();
    measure_demand(slurm_autoscaler);
    if (slurm_autoscaler->sql.failed) {
        node_host_stop(slurm_autoscaler->node_host, slurm_autoscaler->sql.error.text);
        return;
    }
    const bool one_idles = follow_workers(slurm_autoscaler, now_ms);
    const enum slurm_call_state state = slurm_call_poll(&slurm_autoscaler->call);
    if (state == SLURM_CALL_RUNNING)
        return;
    if (state != SLURM_CALL_IDLE)
        take_answer(slurm_autoscaler, now_ms);
    if (slurm_autoscaler->call.state == SLURM_CALL_IDLE && now_ms >= slurm_autoscaler->retry_ms)
        decide(slurm_autoscaler, one_idles, now_ms);
}

/* They have homes of their own, and so would not know to hide the coordinator's. */
static void confine_workers(struct sbatch *sbatch, const struct node_host *node_host)
{
    char *home = node_host->sandbox_policy->muster_home;
    sandbox_flags_write(node_host->sandbox_options, &sbatch->join_options);
    if (home)
        sandbox_flags_write(&(struct sandbox_options){.hidden = {&home, 1, 0}},
                            &sbatch->join_options);
}

bool slurm_autoscaler_start(struct slurm_autoscaler *slurm_autoscaler, struct node_host *node_host,
                            struct gateway *gateway, const char *directory, struct error *error)
{
    if (!slurm_autoscaler)
        return true;
    sql_open(&slurm_autoscaler->sql, node_parts(node_host->node)->ledger->sql.name,
             SQLITE_OPEN_READONLY);
    if (!sql_check(&slurm_autoscaler->sql, error))
        return false;
    char *whole = realpath(directory, NULL);
    slurm_autoscaler->sbatch.directory = alloc_format("%s/slurm", whole ? whole : directory);
    free(whole);
    confine_workers(&slurm_autoscaler->sbatch, node_host);
    sbatch_load_clusters(&slurm_autoscaler->sbatch);
    slurm_autoscaler->sbatch.name = alloc_format("muster-%016" PRIx64, gateway_pool(gateway));
    slurm_autoscaler->node_host = node_host;
    slurm_autoscaler->gateway = gateway;
    uv_timer_init(&node_host->loop, &slurm_autoscaler->ticker);
    slurm_autoscaler->ticker.data = slurm_autoscaler;
    uv_timer_start(&slurm_autoscaler->ticker, on_tick, TICK_MS, TICK_MS);
    return true;
}

static void await_call(struct slurm_autoscaler *slurm_autoscaler)
{
    enum { POLL_MS = 10, PATIENCE_MS = 5000 };
    for (int ms = 0;
         ms < PATIENCE_MS && slurm_call_poll(&slurm_autoscaler->call) == SLURM_CALL_RUNNING;
         ms += POLL_MS)
        clock_sleep_ms(POLL_MS);
    if (slurm_autoscaler->call_kind == SUBMITTING &&
        slurm_autoscaler->call.state == SLURM_CALL_ANSWERED)
        take_submission(slurm_autoscaler, buffer_text(&slurm_autoscaler->call.output),
                        clock_steady_ms());
    slurm_call_end(&slurm_autoscaler->call);
}

void slurm_autoscaler_stop(struct slurm_autoscaler *slurm_autoscaler)
{
    if (!slurm_autoscaler || !slurm_autoscaler->node_host)
        return;
    uv_timer_stop(&slurm_autoscaler->ticker);
    await_call(slurm_autoscaler);
    if (!slurm_autoscaler->allocations.count && slurm_autoscaler->call_kind != SUBMITTING)
        return;
    for (size_t cluster = 0; cluster <= slurm_autoscaler->sbatch.clusters.count; cluster++) {
        call_cluster(slurm_autoscaler, CANCELLING, cluster);
        await_call(slurm_autoscaler);
    }
}

void slurm_autoscaler_free(struct slurm_autoscaler *slurm_autoscaler)
{
    if (!slurm_autoscaler)
        return;
    sql_close(&slurm_autoscaler->sql);
    sbatch_free(&slurm_autoscaler->sbatch);
    map_free(&slurm_autoscaler->allocations, free);
    free(slurm_autoscaler->token);
    free(slurm_autoscaler);
}
