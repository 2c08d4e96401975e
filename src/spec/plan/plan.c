/* Turns a run's options into its plan, by calling the plan's steps in order. */
#include "spec/plan/plan.h"

#include "base/console.h"
#include "client/executor/executor.h"
#include "client/home.h"
#include "client/output/compressor.h"
#include "client/output/results_table.h"
#include "host/clock.h"
#include "host/machine.h"
#include "host/shared_pipe.h"
#include "input/template/prelude.h"
#include "link/certificate.h"
#include "spec/plan/plan_names.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *plan_keep(struct plan *plan, char *text)
{
    words_adopt(&plan->strings, text);
    return text;
}

static bool choose_tmpdir(struct plan *plan, struct error *error)
{
    const char *chosen = plan->options->tmpdir;
    plan->tmpdir = chosen ? chosen : home_tmpdir();
    if (access(plan->tmpdir, W_OK | X_OK) != 0)
        return fail_errno(error, "cannot use %s for temporary files (see --tmpdir)", plan->tmpdir);
    if (chosen)
        setenv("TMPDIR", chosen, 1);
    sqlite3_temp_directory = proto_borrow(plan->tmpdir);
    return true;
}

static bool describe_surroundings(struct plan *plan, struct error *error)
{
    Wire__Job *spec = &plan->options->job;
    char *directory = getcwd(NULL, 0);
    if (!directory)
        return fail_errno(error, "cannot tell the current directory");
    spec->directory = plan_keep(plan, directory);
    spec->syntax->shell = spec->syntax->verbatim ? "/bin/sh"
                          : plan->options->shell ? proto_borrow(plan->options->shell)
                                                 : plan_keep(plan, machine_calling_shell());
    plan->submit.spec = spec;
    plan->submit.job = 1;
    plan->submit.started_unix_us = clock_unix_us();
    /* Many machines submit to one pool, so there the time and the process id are not enough. */
    spec->token = plan->options->pool ? certificate_random_id()
                                      : plan->submit.started_unix_us ^ (uint64_t)getpid() << 40;
    setenv("PARALLEL_PID", plan_keep(plan, alloc_format("%d", getpid())), 1);
    if (!prelude_prepare(spec, error))
        return false;
    if (spec->syntax->prelude)
        words_add(&plan->options->variables, PRELUDE_VARIABLE);
    return plan_check_rsync(plan, error) && choose_tmpdir(plan, error) &&
           options_load(plan->options->load, plan->cpus, &spec->max_load, error);
}

bool plan_open_list(struct plan *plan, struct error *error)
{
    struct options *options = plan->options;
    struct source *source = &plan->source;
    source->fill = options->feed.fill;
    source->key = options->job.syntax->stream || (options->feed.max_records > 1 && !source->fill)
                      ? SOURCE_BY_TASK
                      : SOURCE_BY_RECORD;
    if (options->resume == OPTIONS_RETRY_FAILED)
        return !options->job.syntax->stream ||
               fail(error, "--retry-failed cannot bring a stream back; use --resume-failed");
    options->blocks.drops_blank_lines = options->feed.skip_empty;
    options->blocks.csv = options->feed.csv;
    options->blocks.slots = plan->capacity->slots;
    if (options->job.syntax->stream && !options->blocks.paths.count)
        shared_pipe_widen(STDIN_FILENO);
    if (options->spreader.mode) {
        options->spreader.is_dry = options->dry_run;
        source->counts_first = options->spreader.mode == SPREADER_TEE;
        source->spreader =
            spreader_open(&options->spreader, &options->blocks, &source->hooks, error);
        if (!source->spreader || options->job.syntax->stream)
            return source->spreader;
    }
    if (options->job.syntax->stream) {
        source->blocks = blocks_open(&options->blocks, &source->hooks, error);
        return source->blocks;
    }
    const char *first = options->feed.sources[0].path;
    if (!plan->quiet && first && first[0] == '-' && !first[1] && isatty(STDIN_FILENO))
        console_say("reading items from the terminal; Ctrl-D ends the list");
    options->feed.shuffle_seed = options->job.token;
    options->feed.spread = options->spread ? plan->capacity->slots : 0;
    options->feed.tmpdir = plan->tmpdir;
    if (options->feed.header && !plan_names_gather(options, error))
        return false;
    source->feed = feed_open(&options->feed, &source->hooks, error);
    if (!source->feed)
        return false;
    Wire__Syntax *syntax = options->job.syntax;
    for (size_t i = 0; options->names_files && i < options->feed.source_count; i++)
        words_add(&plan->file_names,
                  options->feed.sources[i].path ? options->feed.sources[i].path : "");
    const struct words *columns =
        options->names_files ? &plan->file_names : feed_columns(source->feed);
    syntax->columns = columns->items;
    syntax->n_columns = columns->count;
    syntax->width = feed_width(source->feed);
    plan->submit.expected = feed_total(source->feed);
    return true;
}

static bool open_input(struct plan *plan, struct error *error)
{
    const struct options *options = plan->options;
    struct source *source = &plan->source;
    /* Its tasks are made later, from those of other stages. */
    if (options->job.stage && options->job.stage->feed != WIRE__STAGE__FEED__ITEMS)
        return true;
    if (!options->job.graph)
        return plan_open_list(plan, error);
    source->frames.fd = options->drive.task_fd;
    source->frames.kept = options->drive.executor ? options->drive.executor->kept : NULL;
    source->graph_hooks = plan->presenter.graph_hooks = options->drive.graph_hooks;
    source->only_node = options->pool || plan->has_hosts ? NULL : plan->capacity;
    return true;
}

static bool compile(struct plan *plan, struct error *error)
{
    const struct options *options = plan->options;
    Wire__Job *spec = plan->submit.spec;
    if (options->parset && (options->results || options->files || options->dry_run))
        return fail(error, "parset cannot be combined with --results, --files or --dry-run");
    if (options->results || options->files || options->parset)
        spec->capture = WIRE__JOB__CAPTURE__GROUP;
    if (!job_templates_compile(&plan->job_templates, spec, error))
        return false;
    plan->source.job_templates = plan->presenter.job_templates = &plan->job_templates;
    unsigned uses = job_templates_uses(&plan->job_templates);
    if (options->tag && (options->dry_run || spec->capture != WIRE__JOB__CAPTURE__INHERIT)) {
        const char *item = spec->syntax->mark_item[0] ? spec->syntax->mark_item : "{}";
        Wire__Syntax syntax = *spec->syntax;
        syntax.context = syntax.context && options->tag[0];
        plan->presenter.tag = template_text(&syntax, options->tag[0] ? options->tag : item, error);
        if (!plan->presenter.tag)
            return error_about(error, "tagstring tag-string");
        uses |= template_uses(plan->presenter.tag);
    }
    spec->needs_slot = job_templates_need_slot(&plan->job_templates) || options->trace ||
                       spec->shares_stream || spec->reads_terminal || options->pressure.no_swap ||
                       options->pressure.io_percent ||
                       (options->verbose && spec->capture == WIRE__JOB__CAPTURE__INHERIT);
    if (!options->pool &&
        ((spec->name[0] && !spec->executor) || options->after.count || options->after_any.count))
        return fail(
            error,
            "--name, --after and --after-any are for a pool's job, from `submit` or `run --pool`");
    if (spec->together && !options->pool)
        return fail(error, "--together is for `run --pool` and `submit`; `muster serve --detach` "
                           "makes a pool of this machine");
    spec->needs_total = (uses & TEMPLATE_TOTAL) || spec->together ||
                        (spec->halt->when != WIRE__HALT__WHEN__NEVER && spec->halt->count == 0);
    if (spec->needs_total && spec->syntax->stream && !options->blocks.in_place)
        return fail_about(error, "run",
                          "{##}, --together and --halt with a percentage need the number of tasks, "
                          "which --pipe cannot know; --pipepart can");
    if (spec->needs_total && (brake_option(&options->brake) || options->spreader.mode))
        return fail(error,
                    "%s starts tasks before the last is known, so it cannot be combined with "
                    "{##}, total_jobs() or --halt with a percentage",
                    options->spreader.mode ? spreader_option(options->spreader.mode)
                                           : brake_option(&options->brake));
    if (options->spreader.mode == SPREADER_TEE && spec->n_command &&
        template_appends(plan->job_templates.command))
        return fail(error, "--tee appends no item to the command; put {} where it should go");
    if (uses & TEMPLATE_FILTER) {
        /* A stage or a group numbers its tasks without gaps. */
        if (spec->syntax->stream || plan->source.fill || spec->stage || spec->together ||
            spec->graph || !(template_uses(plan->job_templates.command) & TEMPLATE_FILTER))
            return fail_about(error, "run",
                              "{choose_k} and {uniq} work only in the command, and not with "
                              "--pipe, -X, -m, --xargs or --together, or in a job file or a graph");
        plan->submit.expected = 0;
    }
    if (!plan_names_check(plan, error) || !plan_perl(plan, error))
        return false;
    if (options->is_stand_in && plan->logins.count > 1 && !options->logins.only &&
        (uses & TEMPLATE_SLOT))
        console_say("{%%} counts from 1 on each host, where GNU parallel counts across all hosts");
    const bool is_timely = (plan->source.evaluator.uses & TEMPLATE_TIMELY) && !spec->needs_total &&
                           !options->spreader.mode && !options->pool && !plan->has_hosts;
    if ((is_timely || plan->source.task_templates.has_one_slot || brake_option(&options->brake)) &&
        !options->dry_run)
        plan->source.brake = brake_new(&options->brake, spec->syntax->shell, spec->delay_ms);
    return true;
}

static bool open_outputs(struct plan *plan, struct error *error)
{
    const struct options *options = plan->options;
    struct presenter *presenter = &plan->presenter;
    const bool resuming = options->resume != OPTIONS_AFRESH;
    presenter->shell_quotes = options->shell_quotes;
    if (options->dry_run)
        return true;
    presenter->drive_results = options->drive.drive_results;
    presenter->result_fd = options->drive.result_fd;
    presenter->executor = options->drive.executor;
    presenter->in_place = options->blocks.in_place;
    presenter->trace = options->trace && (plan->has_hosts || options->pool);
    presenter->files = options->files ? plan->tmpdir : NULL;
    presenter->verbose =
        options->verbose && plan->submit.spec->capture != WIRE__JOB__CAPTURE__INHERIT;
    const bool prints = !options->results && !options->files && !options->parset &&
                        !presenter->result_fd && !presenter->drive_results;
    presenter->colors = prints && options->colors;
    presenter->colors_failed =
        prints && options->colors_failed && plan->submit.spec->capture == WIRE__JOB__CAPTURE__GROUP;
    if (prints && options->latest_line)
        presenter->latest_lines = latest_lines_new();
    presenter->compressor = options->compressor;
    if (options->compress && !options->compressor && (options->results || options->files) &&
        !(presenter->compressor = compressor_find(error)))
        return false;
    if (options->parset) {
        if (!(presenter->parset = parset_open(options->parset, error)))
            return false;
        struct buffer code = {0};
        parset_begin(presenter->parset, &code);
        console_print(&code);
    }
    if (options->results) {
        presenter->results = results_open(options->results, options->job.syntax, resuming, error);
        if (!presenter->results)
            return error_about(error, "results result res");
        /* As in GNU parallel, a tree of results says what is done when nothing else does. */
        if (options->resume == OPTIONS_RESUME && !options->joblog && !options->resume_from &&
            !results_table_is_named(options->results) && !options->job.syntax->stream) {
            plan->source.results = presenter->results;
            plan->past_name = options->results;
        }
    }
    if (options->joblog)
        presenter->joblog = joblog_open(options->joblog, resuming, error);
    return !options->joblog || presenter->joblog || error_about(error, "joblog jl");
}

static bool find_lock(struct plan *plan, struct error *error)
{
    if (!plan->options->job.lock[0] || plan->options->pool)
        return true;
    if (plan->has_hosts)
        return fail(error,
                    "--lock needs a lasting pool to reach other hosts; `muster up` makes one");
    return lock_endpoint_find(&plan->lock_endpoint, false, error) &&
           plan_keep(plan, plan->lock_endpoint.directory);
}

/* The option, if any, that needs the run's own process or its agents. */
static const char *find_option_of_run(const struct options *options)
{
    const struct pressure_limits *limits = &options->pressure;
    return options->spreader.mode                        ? spreader_option(options->spreader.mode)
           : limits->no_swap                             ? "--noswap"
           : limits->io_percent                          ? "--limit with io"
           : options->sharing == OPTIONS_SHARES_TERMINAL ? "--tty"
           : limits->suspend_bytes                       ? "--memsuspend"
           : options->cpu_unit                           ? "counting cores or sockets"
           : options->templates.count                    ? "--template"
                                                         : brake_option(&options->brake);
}

static bool check_place(const struct plan *plan, struct error *error)
{
    const struct options *options = plan->options;
    const char *option = find_option_of_run(options);
    const bool is_run = !options->pool && !options->job.stage && !options->job.graph;
    if (options->on_all || (options->semaphore.given && !options->semaphore.is_passed) ||
        (options->parset && options->submit))
        return fail(error, "--onall, --nonall, semaphores and parset are only for `muster run`");
    return !option || is_run || fail(error, "%s does not work in a pool or a job file", option);
}

bool plan_make(struct plan *plan, struct options *options, bool quiet, struct error *error)
{
    *plan = (struct plan){.options = options, .quiet = quiet, .submit = WIRE__SUBMIT__INIT};
    source_init(&plan->source);
    /* In a pool, `muster retry` would run them. */
    plan->source.gives_left_out = options->is_stand_in && !options->pool;
    if (options->job.open && !options->submit)
        return fail(error, "--open is for `muster submit`, which leaves the job with the pool");
    if (!(options->pool ? plan_pool : plan_capacity)(plan, error) || !check_place(plan, error) ||
        (options->host_groups && !plan_host_groups(plan, error)) ||
        !plan_perl_rewrite(plan, error) || !describe_surroundings(plan, error) ||
        !plan_programs(plan, error) || !find_lock(plan, error) || !open_input(plan, error))
        return false;
    /* The templates are checked before any file is touched, unless a past run supplies them. */
    if (options->resume == OPTIONS_RETRY_FAILED)
        return plan_ledger(plan, error) && plan_joblog(plan, error) && compile(plan, error) &&
               open_outputs(plan, error);
    return compile(plan, error) && plan_joblog(plan, error) && plan_ledger(plan, error) &&
           open_outputs(plan, error);
}

void plan_free(struct plan *plan)
{
    ledger_close(plan->ledger);
    presenter_free(&plan->presenter);
    source_free(&plan->source);
    job_templates_free(&plan->job_templates);
    run_catalog_free(&plan->run_catalog);
    proto_free(plan->past_spec);
    logins_free(&plan->logins);
    proto_free(plan->capacity);
    proto_free(plan->settings);
    words_free(&plan->gpus);
    words_free(&plan->variables);
    words_free(&plan->abilities);
    for (size_t i = 0; plan->programs && plan->programs[i]; i++)
        proto_free(plan->programs[i]);
    free(plan->programs);
    tree_free(&plan->basefiles);
    words_free(&plan->command);
    words_free(&plan->file_names);
    words_free(&plan->strings);
}
