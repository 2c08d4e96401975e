/* A job in stages on this machine: a coordinator that keeps its results as a pool's does, but has
 * no links, and whose tasks run as those of `muster run`. */
#include "base/console.h"
#include "cli/run/job_run.h"
#include "cli/run/stage_follower.h"
#include "core/inspect.h"
#include "daemon/barrier_feeder.h"
#include "host/clock.h"
#include "host/signals.h"
#include "ledger/browse.h"
#include "ledger/recover.h"
#include "link/certificate.h"
#include "loop/loop.h"
#include "loop/thread.h"
#include "wire/proto.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* A job can become hopeless with no commit. */
enum { TICK_MS = 250 };

struct here {
    struct pipeline *pipeline;
    struct job_record record;
    struct guardian *guardian;
    struct store *store;
    struct node *node;
    struct barrier_feeder barrier_feeder;
    struct sql sql; /* sees only what is durable */
    uv_loop_t loop;
    bool loop_open;
    uv_timer_t ticker;
    struct loop_signals signals;
    bool has_news;
    bool failed;
    struct error error;
};

static void on_warning(void *context, const char *text)
{
    (void)context;
    console_say("%s", text);
}

static void on_failed(void *context, const char *why)
{
    struct here *here = context;
    if (!here->failed)
        error_format(&here->error, "%s", why);
    here->failed = true;
}

static void on_committed(void *context)
{
    struct here *here = context;
    here->has_news = true;
    barrier_feeder_committed(&here->barrier_feeder);
}

static void on_tick(uv_timer_t *ticker)
{
    ((struct here *)ticker->data)->has_news = true;
}

/* Also before each report: a task that was stopped together with us is not done. It dies on the
 * spot, since a thread may be stuck on the output. */
static void check_signals(void *context)
{
    struct here *here = context;
    for (int number; (number = signals_next(here->signals.fd));) {
        if (number == SIGTSTP)
            node_suspend(here->node);
        if (number == SIGTSTP || number == SIGUSR1)
            continue;
        if (!node_finish(here->node, &here->error))
            console_fail(&here->error);
        guardian_end(here->guardian, false);
        if (isatty(STDERR_FILENO))
            console_say("stopped; add --resume to go on");
        signals_raise(number);
        _exit(128 + number);
    }
}

static void add_reasons_if_hopeless(const struct here *here, uint64_t job, Wire__Response *page)
{
    struct words reasons = {0};
    page->hopeless = inspect_why(node_core(here->node), job, &reasons);
    if (!page->hopeless) {
        words_free(&reasons);
        return;
    }
    page->reasons = reasons.items;
    page->n_reasons = reasons.count;
}

static Wire__Response *ask(void *context, const Wire__Request *request, struct error *error)
{
    struct here *here = context;
    const bool watching = request->kind == WIRE__REQUEST__KIND__WATCH;
    while (watching && !here->has_news && !here->failed)
        uv_run(&here->loop, UV_RUN_ONCE);
    Wire__Response *page = proto_new(&wire__response__descriptor);
    sql_run(&here->sql, "BEGIN", NULL);
    const Wire__JobView *view = browse_job(&here->sql, request->job, page);
    if (watching) {
        browse_accepted(&here->sql, request->job, request->cursor, page);
        here->has_news = page->more;
    } else {
        browse_output(&here->sql, request, page);
    }
    sql_run(&here->sql, "ROLLBACK", NULL);
    if (watching && view && !view->running && !page->n_outcomes)
        add_reasons_if_hopeless(here, request->job, page);
    if (here->failed ? fail(error, "%s", here->error.text)
                     : sql_check(&here->sql, error) && (view || fail(error, "the job is gone")))
        return page;
    proto_free(page);
    return NULL;
}

static bool work_aside(void *context, struct deque *blobs, void (*work)(void *errand), void *errand,
                       struct error *error)
{
    (void)blobs, (void)error;
    thread_run_aside(&((struct here *)context)->loop, work, errand);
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

static bool open_loop(struct here *here, struct error *error)
{
    here->loop_open = loop_init(&here->loop, error);
    if (!here->loop_open)
        return false;
    uv_timer_init(&here->loop, &here->ticker);
    here->ticker.data = here;
    uv_timer_start(&here->ticker, on_tick, TICK_MS, TICK_MS);
    return loop_signals_start(&here->signals, &here->loop, check_signals, here, error);
}

static bool start_node(struct here *here, struct error *error)
{
    struct plan *first = &here->pipeline->stages[0].plan;
    struct ledger *ledger = here->record.ledger;
    sql_open(&here->sql, ledger->sql.name, SQLITE_OPEN_READONLY);
    here->node = node_new(&(struct node_parts){.loop = &here->loop,
                                               .id = COORDINATOR_NODE,
                                               .ledger = ledger,
                                               .store = here->store,
                                               .guardian = here->guardian,
                                               .name = first->capacity->name,
                                               .gpus = &first->gpus,
                                               .hooks = {.context = here,
                                                         .warn = on_warning,
                                                         .failed = on_failed,
                                                         .reporting = check_signals,
                                                         .committed = on_committed}});
    for (size_t i = 0; i < here->pipeline->count; i++)
        if (here->pipeline->stages[i].plan.lock_endpoint.directory)
            runner_set_lock_endpoint(node_runner(here->node),
                                     here->pipeline->stages[i].plan.lock_endpoint);
    Wire__Recovery *recovery =
        recover_pool(ledger, certificate_random_id(), clock_unix_us(), error);
    const bool started = recovery && node_start(here->node, error);
    if (started) {
        node_step(here->node, &(struct event){EVENT_RECOVERED, .recovery = recovery});
        node_set_capacity(here->node, first->capacity);
        barrier_feeder_start(&here->barrier_feeder, here->node);
    }
    proto_free(recovery);
    return started;
}

static bool start(struct here *here, struct error *error)
{
    here->guardian = guardian_start(here->pipeline->stages[0].plan.tmpdir, true, error);
    if (here->guardian)
        here->store = store_open(here->record.store_directory, STORE_DURABLE, 0, error);
    return here->store && job_fill(&here->record, here->pipeline, here->store, error) &&
           open_loop(here, error) && start_node(here, error);
}

static bool stop(struct here *here, bool ran, struct error *error)
{
    struct error later;
    barrier_feeder_stop(&here->barrier_feeder);
    if (here->node)
        ran = node_finish(here->node, ran ? error : &later) && ran;
    if (here->loop_open) {
        uv_timer_stop(&here->ticker);
        loop_signals_stop(&here->signals);
        loop_close(&here->loop);
    }
    guardian_end(here->guardian, ran);
    node_free(here->node);
    sql_close(&here->sql);
    store_close(here->store);
    loop_signals_close(&here->signals);
    return ran;
}

static int conclude(const struct here *here, const Wire__JobView *job)
{
    if (stage_follower_say_failures(job))
        console_say("`muster status %s` lists the failed tasks, and --resume runs them again and "
                    "goes on",
                    here->record.run.id);
    if (job->trouble[0])
        console_say("%s", job->trouble);
    return job->trouble[0] ? CONSOLE_FAILED : (int)(job->exit_status & 255);
}

int job_run_here(struct pipeline *pipeline, const char *jobs)
{
    struct here here = {.pipeline = pipeline, .has_news = true};
    struct stage_follower stage_follower = {.pipeline = pipeline};
    struct error error;
    bool ran =
        count_slots(pipeline, jobs, &error) && job_record_open(&here.record, pipeline, &error);
    if (ran) {
        ran = start(&here, &error);
        stage_follower.job_source =
            (struct job_source){&here, ask, work_aside, .store = here.store};
        ran = stop(&here, ran && stage_follower_follow(&stage_follower, &error), &error);
    }
    const int status = stage_follower.reader_gone ? CONSOLE_FAILED
                       : !ran                     ? console_fail(&error)
                                                  : conclude(&here, stage_follower.end);
    job_record_close(&here.record, status == 0);
    proto_free(stage_follower.end);
    if (stage_follower.reader_gone)
        signals_raise(SIGPIPE);
    return status;
}
