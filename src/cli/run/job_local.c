/* Runs a job of several stages on this machine. Its coordinator keeps results as a pool's does but
 * has no links, and its tasks run as those of `muster run` do. */
#include "base/console.h"
#include "cli/run/job_run.h"
#include "cli/run/stage_follower.h"
#include "core/inspect.h"
#include "daemon/barrier_feeder.h"
#include "daemon/node_host.h"
#include "host/clock.h"
#include "host/signals.h"
#include "ledger/browse/browse.h"
#include "ledger/recover.h"
#include "link/certificate.h"
#include "loop/thread.h"
#include "wire/proto.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* A job can become hopeless with no commit. */
enum { TICK_MS = 250 };

struct job_local {
    struct node_host host;
    struct pipeline *pipeline;
    struct job_record record;
    struct barrier_feeder barrier_feeder;
    struct sql sql; /* sees only what is durable */
    uv_timer_t ticker;
    bool has_news;
};

static void on_warning(void *context, const char *text)
{
    (void)context;
    console_say("%s", text);
}

static void on_committed(void *context)
{
    struct job_local *local = context;
    local->has_news = true;
}

static void on_tick(uv_timer_t *ticker)
{
    ((struct job_local *)ticker->data)->has_news = true;
}

/* The process ends here, and not by returning, since a thread may be blocked on the output. */
static void on_signal(void *context, int number)
{
    struct node_host *host = context;
    if (number == SIGUSR1)
        return;
    if (!node_finish(host->node, &host->error))
        console_fail(&host->error);
    guardian_end(host->guardian, false);
    if (isatty(STDERR_FILENO))
        console_say("stopped; add --resume to go on");
    signals_raise(number);
    _exit(128 + number);
}

static void add_reasons_if_hopeless(const struct job_local *local, uint64_t job,
                                    Wire__Response *page)
{
    struct words reasons = {0};
    page->hopeless = inspect_why(node_core(local->host.node), job, &reasons);
    if (!page->hopeless) {
        words_free(&reasons);
        return;
    }
    page->reasons = reasons.items;
    page->n_reasons = reasons.count;
}

static Wire__Response *ask(void *context, const Wire__Request *request, struct error *error)
{
    struct job_local *local = context;
    const bool watching = request->kind == WIRE__REQUEST__KIND__WATCH;
    while (watching && !local->has_news && !local->host.failed)
        uv_run(&local->host.loop, UV_RUN_ONCE);
    Wire__Response *page = proto_new(&wire__response__descriptor);
    sql_run(&local->sql, "BEGIN", NULL);
    const Wire__JobView *view = browse_job(&local->sql, request->job, page);
    if (watching) {
        browse_accepted(&local->sql, request, page);
        local->has_news = page->more;
    } else {
        browse_output(&local->sql, request, page);
    }
    sql_run(&local->sql, "ROLLBACK", NULL);
    if (watching && view && !view->running && !page->n_outcomes)
        add_reasons_if_hopeless(local, request->job, page);
    if (local->host.failed
            ? fail(error, "%s", local->host.error.text)
            : sql_check(&local->sql, error) && (view || fail(error, "the job is gone")))
        return page;
    proto_free(page);
    return NULL;
}

static bool work_aside(void *context, struct deque *blobs, void (*work)(void *argument),
                       void *argument, struct error *error)
{
    (void)blobs, (void)error;
    thread_run_aside(&((struct job_local *)context)->host.loop, work, argument);
    return true;
}

/* Each stage keeps to the slots that it would have as a run. */
static bool count_slots(struct pipeline *pipeline, const char *jobs, struct error *error)
{
    struct plan *first = &pipeline->stages[0].plan;
    uint32_t slots = 0;
    for (size_t i = 0; i < pipeline->count; i++) {
        struct plan *plan = &pipeline->stages[i].plan;
        plan->submit.spec->max_slots = plan->capacity->slots;
        slots = MAX(slots, plan->capacity->slots);
    }
    first->capacity->slots = slots;
    return !jobs || options_slots(jobs, first->cpus, &first->capacity->slots, error);
}

static bool start_node(struct job_local *local, struct error *error)
{
    struct plan *first = &local->pipeline->stages[0].plan;
    struct ledger *ledger = local->record.ledger;
    sql_open(&local->sql, ledger->sql.name, SQLITE_OPEN_READONLY);
    struct lock_endpoint lock_endpoint = {0};
    for (size_t i = 0; i < local->pipeline->count; i++)
        if (local->pipeline->stages[i].plan.lock_endpoint.directory)
            lock_endpoint = local->pipeline->stages[i].plan.lock_endpoint;
    const struct node_parts parts = {.id = COORDINATOR_NODE,
                                     .ledger = ledger,
                                     .name = first->capacity->name,
                                     .gpus = &first->gpus,
                                     .hooks = {.warn = on_warning, .committed = on_committed}};
    if (!node_host_assemble(&local->host, parts, lock_endpoint, error))
        return false;
    uv_timer_init(&local->host.loop, &local->ticker);
    local->ticker.data = local;
    uv_timer_start(&local->ticker, on_tick, TICK_MS, TICK_MS);
    Wire__Recovery *recovery =
        recover_pool(ledger, certificate_random_id(), clock_unix_us(), error);
    const bool started = recovery && node_start(local->host.node, error);
    if (started) {
        node_step(local->host.node, &(struct event){EVENT_RECOVERED, .recovery = recovery});
        node_set_capacity(local->host.node, first->capacity);
        barrier_feeder_start(&local->barrier_feeder, local->host.node);
    }
    proto_free(recovery);
    return started;
}

static bool start(struct job_local *local, struct error *error)
{
    return node_host_prepare(&local->host, local->pipeline->stages[0].plan.tmpdir,
                             GUARDIAN_SHARES_OUTPUT, error) &&
           node_host_open_store(&local->host, local->record.store_directory, true, 0, error) &&
           job_fill(&local->record, local->pipeline, local->host.store, error) &&
           start_node(local, error);
}

static bool stop(struct job_local *local, bool ran, struct error *error)
{
    node_host_stop(&local->host, ran ? NULL : error->text);
    barrier_feeder_stop(&local->barrier_feeder);
    node_host_finish(&local->host);
    if (local->host.node)
        uv_timer_stop(&local->ticker);
    node_host_close(&local->host, !local->host.failed);
    node_host_free(&local->host);
    sql_close(&local->sql);
    *error = local->host.error;
    return ran && !local->host.failed;
}

static int conclude(const struct job_local *local, const Wire__JobView *job)
{
    if (stage_follower_say_failures(job))
        console_say("`muster status %s` lists the failed tasks, and --resume runs them again and "
                    "goes on",
                    local->record.run.id);
    if (job->trouble[0])
        console_say("%s", job->trouble);
    return job->trouble[0] ? CONSOLE_FAILED : (int)(job->exit_status & 255);
}

int job_run_here(struct pipeline *pipeline, const char *jobs)
{
    struct job_local local = {.host.on_signal = on_signal, .pipeline = pipeline, .has_news = true};
    struct stage_follower stage_follower = {.pipeline = pipeline};
    struct error error;
    bool ran =
        count_slots(pipeline, jobs, &error) && job_record_open(&local.record, pipeline, &error);
    if (ran) {
        ran = start(&local, &error);
        stage_follower.job_source =
            (struct job_source){&local, ask, work_aside, .store = local.host.store};
        ran = stop(&local, ran && stage_follower_follow(&stage_follower, &error), &error);
    }
    const int status = stage_follower.reader_gone ? CONSOLE_FAILED
                       : !ran                     ? console_fail(&error)
                                                  : conclude(&local, stage_follower.end);
    job_record_close(&local.record, status == 0);
    proto_free(stage_follower.end);
    if (stage_follower.reader_gone)
        signals_raise(SIGPIPE);
    return status;
}
