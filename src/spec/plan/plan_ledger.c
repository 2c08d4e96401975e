/* Finds the past run that a local run continues, if there is one, and opens the run's ledger. */
#include "base/console.h"
#include "client/home.h"
#include "host/slurm/element.h"
#include "ledger/query.h"
#include "ledger/resume.h"
#include "spec/plan/plan_recall.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <xxhash.h>

/* A job in a ledger that this run may continue. */
struct past {
    struct ledger *ledger;
    const char *path;
    const char *name; /* as users know it */
    struct query_job job;
    bool found;
    struct buffer incomplete; /* the ids of finished tasks that lack a file */
};

/* Runs with one key are the same command in the same directory, and the same element of any job
 * array. Ledgers are named by it. */
static uint64_t key_of(const Wire__Job *spec)
{
    XXH64_hash_t key = XXH3_64bits(spec->directory, strlen(spec->directory));
    for (size_t i = 0; i < spec->n_command; i++)
        key = XXH3_64bits_withSeed(spec->command[i], strlen(spec->command[i]) + 1, key);
    return run_catalog_element_key(key, spec->element);
}

/* Finds the newest job with that key, or with no key the newest of all. */
static bool find_job(struct past *past, const uint64_t *key, struct error *error)
{
    for (uint64_t before = UINT64_MAX; query_job_before(past->ledger, before, &past->job);
         before = past->job.id) {
        past->found = !key || key_of(past->job.spec) == *key;
        if (past->found)
            return true;
        proto_free(past->job.spec);
    }
    past->found = false;
    past->job.spec = NULL;
    return sql_check(&past->ledger->sql, error);
}

static bool open_past(struct past *past, enum ledger_access access, const uint64_t *key,
                      struct error *error)
{
    past->ledger = ledger_open(past->path, access, error);
    return past->ledger && find_job(past, key, error);
}

static void close_past(struct past *past)
{
    ledger_close(past->ledger);
    proto_free(past->job.spec);
    buffer_free(&past->incomplete);
    *past = (struct past){0};
}

struct recall_state {
    struct plan *plan;
    struct past *past;
};

static void note_task(void *context, const struct query_task *task)
{
    const struct recall_state *recall_state = context;
    struct plan *plan = recall_state->plan;
    struct source *source = &plan->source;
    const enum options_resume resume = plan->options->resume;
    /* Batches are cut afresh, so their numbers go on from the last, and {#} never repeats. */
    if (source->fill)
        source->seq = MAX(source->seq, task->seq);
    /* A list is filtered anew, and a retry has none. */
    const bool is_left_out = task->exit_code == RESULT_LEFT_OUT;
    if (resume == OPTIONS_RETRY_FAILED && task->failed && !is_left_out)
        history_add_redo(source->history, task->id, task->seq, task->args, task->args_size);
    else if (is_left_out ||
             ((resume == OPTIONS_RESUME || (resume == OPTIONS_RESUME_FAILED && !task->failed)) &&
              !source_remember(source, task->seq, (struct args){task->args, task->args_size},
                               task->failed)))
        buffer_add(&recall_state->past->incomplete, &task->id, sizeof task->id);
}

/* With other hosts, the check waits until the basefiles have been read. */
static bool adopt_spec(struct plan *plan, const struct query_job *job, struct error *error)
{
    plan->past_spec = proto_copy(job->spec);
    plan->has_past_results = job->done;
    return !job->done || plan->has_hosts || plan_check_versions(plan, job->spec, error);
}

static bool recall(struct plan *plan, struct past *past, struct error *error)
{
    if (!adopt_spec(plan, &past->job, error) || !plan_recall(plan, error))
        return false;
    plan->source.replaces = true;
    query_finished_tasks(past->ledger, past->job.id, note_task, &(struct recall_state){plan, past});
    plan->past_name = plan_keep(plan, alloc_format("run %s", past->name));
    plan->submit.last_task = past->job.last_task;
    Wire__Job *spec = plan->submit.spec;
    plan_recall_token(plan, past->job.spec);
    const Wire__Syntax *syntax = plan->past_spec->syntax;
    if (plan->options->resume == OPTIONS_RETRY_FAILED && syntax) {
        spec->syntax->columns = syntax->columns;
        spec->syntax->n_columns = syntax->n_columns;
        spec->syntax->width = syntax->width;
    }
    return sql_check(&past->ledger->sql, error) && history_check(plan->source.history, error);
}

static void locate_in_catalog(struct plan *plan, const struct run_catalog_run *run,
                              struct past *past)
{
    past->path = plan_keep(plan, run_catalog_path(&plan->run_catalog, run));
    past->name = run->id;
}

static void warn_if_unfinished(const struct plan *plan, const struct past *past)
{
    const struct query_job *job = &past->job;
    if (!plan->quiet && past->found && !query_job_is_finished(job) && !job->spec->graph &&
        !plan->submit.spec->graph && !job->spec->shares_stream)
        console_say("starting afresh, though run %s of this command is unfinished (%" PRIu64
                    " done); --resume-from %s continues it",
                    past->name, job->done, past->name);
}

static void look_at_latest(struct plan *plan, uint64_t key)
{
    const struct run_catalog_run *latest = run_catalog_latest(&plan->run_catalog, key);
    if (plan->quiet || !latest || !latest->open)
        return;
    struct past past = {0};
    struct error ignored;
    locate_in_catalog(plan, latest, &past);
    if (open_past(&past, LEDGER_READ, &key, &ignored) && !ledger_is_owned(past.ledger->fd))
        warn_if_unfinished(plan, &past);
    close_past(&past);
}

/* With no place for a ledger the work still matters more than its record. */
static bool open_in_catalog(struct plan *plan, uint64_t key, struct error *error)
{
    const uint64_t now_us = plan->submit.started_unix_us;
    if (!plan->run_catalog.directory) {
        error_format(error, "neither MUSTER_HOME nor HOME is set");
    } else if (run_catalog_add(&plan->run_catalog, key, now_us, &plan->entry, error)) {
        run_catalog_prune(&plan->run_catalog, now_us);
        plan->ledger = ledger_open(
            plan_keep(plan, run_catalog_path(&plan->run_catalog, &plan->entry)), LEDGER_OWN, error);
        if (!plan->ledger)
            run_catalog_remove(&plan->run_catalog, &plan->entry);
        return plan->ledger;
    } else if (errno == ENOSPC || errno == EDQUOT) {
        return false;
    }
    plan->entry = (struct run_catalog_run){0};
    if (!plan->quiet)
        console_say("%s; this run is not recorded, so it cannot be resumed", error->text);
    return true;
}

static bool open_new(struct plan *plan, uint64_t key, struct error *error)
{
    const struct options *options = plan->options;
    if (options->no_ledger)
        return true;
    if (!options->ledger)
        return open_in_catalog(plan, key, error);
    struct past past = {.path = options->ledger, .name = options->ledger};
    const bool opened = open_past(&past, LEDGER_OWN, &key, error);
    if (opened) {
        if (options->resume == OPTIONS_AFRESH)
            warn_if_unfinished(plan, &past);
        plan->ledger = past.ledger;
        past.ledger = NULL;
        plan->submit.job = query_last_job(plan->ledger) + 1;
    }
    close_past(&past);
    return opened;
}

static bool find_past(struct plan *plan, uint64_t key, struct past *past, struct error *error)
{
    const struct options *options = plan->options;
    const char *from = options->resume_from;
    const struct run_catalog_run *run = from ? run_catalog_find(&plan->run_catalog, from)
                                        : options->ledger
                                            ? NULL
                                            : run_catalog_latest(&plan->run_catalog, key);
    if (run)
        locate_in_catalog(plan, run, past);
    else
        past->path = past->name = from ? from : options->ledger;
    if (!past->path || access(past->path, F_OK) != 0)
        return !from || fail(error, "there is no run %s; `muster status` lists them", from);
    if (!open_past(past, options->dry_run ? LEDGER_READ : LEDGER_OWN, from ? NULL : &key, error))
        return false;
    if (run && !from)
        plan->entry = *run;
    return past->found || !from || fail(error, "%s holds no run", past->path);
}

static bool is_same_file(const char *first, const char *second)
{
    char *real_first = realpath(first, NULL), *real_second = realpath(second, NULL);
    const bool same = real_first && real_second && strcmp(real_first, real_second) == 0;
    free(real_first);
    free(real_second);
    return same;
}

/* An edited command goes on in a ledger of its own, where a later --resume finds it. */
static bool continue_past(struct plan *plan, uint64_t key, struct past *past, struct error *error)
{
    const struct options *options = plan->options;
    if (!options->resume_from || (options->ledger && is_same_file(options->ledger, past->path))) {
        plan->ledger = past->ledger;
        past->ledger = NULL;
        plan->submit.job = past->job.id;
    } else if (!open_new(plan, key, error)) {
        return false;
    } else if (plan->ledger) {
        char *path = realpath(past->path, NULL);
        const bool copied = resume_copy(plan->ledger, plan->submit.job, path, past->job.id, error);
        free(path);
        if (!copied)
            return false;
    }
    /* With no list to bring them again, tasks that never ran stay, and the run stays unfinished. */
    if (options->resume == OPTIONS_RETRY_FAILED)
        return true;
    return !plan->ledger ||
           resume_reopen(plan->ledger, plan->submit.job, options->resume == OPTIONS_RESUME_FAILED,
                         &past->incomplete, error);
}

static bool resume(struct plan *plan, uint64_t key, struct error *error)
{
    const struct options *options = plan->options;
    struct past past = {0};
    bool ready = find_past(plan, key, &past, error);
    if (ready && past.found && past.job.spec->graph) {
        ready = fail(error, "run %s was a graph, which cannot be resumed; run its program again",
                     past.name);
    } else if (ready && past.found && plan_recall_names_moved(plan, past.job.spec)) {
        console_say("the header's names have moved since run %s, so every task runs", past.name);
        close_past(&past);
        plan->options->resume = OPTIONS_AFRESH;
        ready = options->dry_run || open_new(plan, key, error);
    } else if (ready && past.found) {
        ready = recall(plan, &past, error) &&
                (options->dry_run || continue_past(plan, key, &past, error));
    } else if (ready && options->resume == OPTIONS_RETRY_FAILED) {
        ready = fail(error, "--retry-failed: no earlier run of this command in this directory");
    } else if (ready) {
        const char *element = plan->submit.spec->element;
        if (!options->results)
            console_say(
                "nothing to resume: no earlier run of this command in this directory%s%s, so "
                "every task runs",
                *element ? " by " : "", element);
        close_past(&past);
        /* Files of --results may still say what is finished. */
        ready = (!options->results || plan_recall(plan, error)) &&
                (options->dry_run || open_new(plan, key, error));
    }
    close_past(&past);
    return ready;
}

/* A job log's lines are found in ledgers by their numbers and their times of start. */
struct log_search {
    struct source *source;
    struct history *starts;
    struct buffer start;
    bool has_line;    /* some job has written a line of the log */
    bool has_success; /* and one of a task that succeeded */
};

static void note_start(void *context, const struct joblog_entry *entry)
{
    const struct log_search *search = context;
    history_put_place(search->starts, entry->seq, &entry->start_unix_ms,
                      sizeof entry->start_unix_ms, false);
}

static void note_if_logged(void *context, const struct query_task *task)
{
    struct log_search *search = context;
    if (history_get_place(search->starts, task->seq, &search->start) == HISTORY_NEW)
        return;
    uint64_t logged_ms;
    memcpy(&logged_ms, search->start.data, sizeof logged_ms);
    /* The log rounds. */
    if (logged_ms - task->start_unix_us / 1000 > 1)
        return;
    search->has_line = true;
    search->has_success = search->has_success || !task->failed;
    if (search->source->blocks)
        source_remember_block(search->source, task->seq,
                              (struct args){task->args, task->args_size});
}

/* The newest job that wrote a result to the log counts as the one that is continued. A ledger that
 * cannot be read is like one that was pruned. */
static bool search_ledger(struct plan *plan, const char *path, uint64_t key,
                          struct log_search *search, struct error *error)
{
    struct past past = {.path = path};
    struct error ignored;
    bool allowed = true;
    if (access(path, F_OK) == 0)
        past.ledger = ledger_open(path, LEDGER_READ, &ignored);
    for (uint64_t before = UINT64_MAX;
         allowed && past.ledger && query_job_before(past.ledger, before, &past.job);
         before = past.job.id) {
        const bool had_line = search->has_line;
        if (key_of(past.job.spec) == key)
            query_finished_tasks(past.ledger, past.job.id, note_if_logged, search);
        if (search->has_line && !had_line && plan->options->feed.shuffle)
            plan_recall_token(plan, past.job.spec);
        allowed = !search->has_success || plan->past_spec || adopt_spec(plan, &past.job, error);
        proto_free(past.job.spec);
    }
    ledger_close(past.ledger);
    return allowed;
}

/* A job log says nothing of a block's bytes, of the order that --shuf chose, or of the versions of
 * programs and basefiles. */
static bool recall_logged(struct plan *plan, uint64_t key, struct error *error)
{
    const struct options *options = plan->options;
    if (plan->source.key != SOURCE_BY_LOG || !(plan->source.blocks || options->feed.shuffle ||
                                               options->sources.count || options->basefiles.count))
        return true;
    struct log_search search = {.source = &plan->source, .starts = history_new()};
    bool ready = joblog_read(options->joblog, note_start, &search, error) &&
                 (!options->ledger || search_ledger(plan, options->ledger, key, &search, error));
    for (size_t i = 0; ready && i < plan->run_catalog.count; i++)
        if (plan->run_catalog.runs[i].key == key)
            ready = search_ledger(
                plan,
                plan_keep(plan, run_catalog_path(&plan->run_catalog, &plan->run_catalog.runs[i])),
                key, &search, error);
    ready = ready && history_check(search.starts, error);
    history_free(search.starts);
    buffer_free(&search.start);
    return ready;
}

bool plan_ledger(struct plan *plan, struct error *error)
{
    const struct options *options = plan->options;
    plan->submit.spec->element = plan_keep(plan, element_name());
    if (options->pool)
        return true;
    const uint64_t key = key_of(plan->submit.spec);
    if (!options->no_ledger)
        home_read_run_catalog(&plan->run_catalog);
    if (!recall_logged(plan, key, error))
        return false;
    if (options->resume != OPTIONS_AFRESH && !options->no_ledger &&
        (options->resume_from || !options->joblog)) {
        if (!resume(plan, key, error))
            return false;
    } else if (!options->dry_run) {
        if (options->resume == OPTIONS_AFRESH && !options->ledger)
            look_at_latest(plan, key);
        if (!open_new(plan, key, error))
            return false;
    }
    if (options->dry_run)
        return true;
    if (plan->entry.id[0])
        run_catalog_mark(&plan->run_catalog, &plan->entry, true);
    plan->recorded = plan->ledger;
    if (!plan->ledger)
        plan->ledger = ledger_open_scratch(error);
    return plan->ledger;
}
