/* `muster run` and `muster submit` parse and plan a run, and carry it out here or in the pool. */
#include "base/console.h"
#include "cli/command.h"
#include "cli/run/embedded_script.h"
#include "cli/run/local_run.h"
#include "cli/run/on_all.h"
#include "cli/run/pool_run.h"
#include "cli/run/semaphore.h"
#include "cli/run/summary.h"
#include "host/machine.h"
#include "host/signals.h"
#include "launch/ranks.h"
#include "ledger/query.h"
#include "spec/options/flags.h"
#include "spec/options/shebang.h"
#include "spec/plan/environment.h"
#include "wire/ending.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { OUT_OF_TIME = 124 }; /* as from timeout(1) */

static const struct flags_help submit_help = {
    .synopsis = "muster submit [OPTION]... [COMMAND] [::: ITEM... | :::: FILE...]...\n"
                "       muster submit --open [OPTION]... [COMMAND]    (see `muster add --help`)\n"
                "       muster submit --job FILE.yaml    (see `muster job --help`)",
    .description = "Gives a job to this home's pool, and prints its number once the job and its "
                   "inputs are durable. It takes the options of `muster run`. `muster wait`, "
                   "`output` and `fetch` follow.",
    .epilogue = "Example: muster submit --priority 5 ./simulate ::: 1 2 3"};

static int answer(const struct options *options, bool as_parallel)
{
    struct buffer text = {0};
    struct error error;
    if (options->action == OPTIONS_RECORD_VARIABLES)
        return environment_record(&error) ? 0 : console_fail(&error);
    if (options->action == OPTIONS_EMBED && !embedded_script_write(&text, &error))
        return console_fail(&error);
    if (options->action == OPTIONS_BUG) {
        console_say("--bug fails on purpose. A report of a real fault in muster " MUSTER_VERSION
                    " needs that version, the command line and its input");
        return CONSOLE_FAILED;
    }
    if (options->action == OPTIONS_HELP && options->submit)
        flags_describe(&submit_help, NULL, &text);
    else if (options->action == OPTIONS_HELP)
        options_describe(&text);
    else if (options->action == OPTIONS_VERSION) /* scripts look for GNU's name and third word */
        buffer_format(&text, "%smuster %s\n", as_parallel ? "GNU parallel 20221122 stand-in: " : "",
                      MUSTER_VERSION);
    else if (options->action == OPTIONS_COUNT_CPUS)
        buffer_format(&text, "%" PRIu32 "\n", machine_cpus());
    else if (options->action == OPTIONS_COUNT_SOCKETS)
        buffer_format(&text, "%" PRIu32 "\n", machine_count(MACHINE_SOCKETS));
    else if (options->action == OPTIONS_COMPLETION)
        options_write_completion(&text);
    else if (options->action == OPTIONS_MAX_CHARS)
        buffer_format(&text, "%d\n", SPAWN_REQUEST_COMMAND_MAX_BYTES);
    else if (options->action == OPTIONS_MIN_VERSION)
        buffer_format(&text, "%d\n", OPTIONS_GNU_VERSION);
    const int status = console_print(&text);
    return options->min_version > OPTIONS_GNU_VERSION ? CONSOLE_FAILED : status;
}

static void mark_if_succeeded(struct plan *plan)
{
    struct query_job job;
    if (!plan->entry.id[0] || !query_job_before(plan->ledger, plan->submit.job + 1, &job))
        return;
    if (query_job_is_finished(&job) && job.failed == 0)
        run_catalog_mark(&plan->run_catalog, &plan->entry, false);
    proto_free(job.spec);
}

/* The shell function parset evaluates the output, and has no other way to learn the status. */
static int tell_parset(int status)
{
    console_print_format("return %d\n", status);
    return status;
}

static int run_here(struct plan *plan, size_t count, char *const *argv)
{
    struct local_run local;
    struct error error;
    int status = CONSOLE_FAILED;
    int fatal_signal = 0;
    if (local_run_execute(&local, plan, &error)) {
        const struct client_outcome *outcome = client_outcome(local.client);
        fatal_signal = outcome->reader_gone ? SIGPIPE : local.fatal_signal;
        mark_if_succeeded(plan);
        if (outcome->trouble)
            console_say("%s", outcome->trouble);
        else
            status = (int)outcome->exit_status;
        if (local.out_of_time && outcome->cause == WIRE__ENDED__CAUSE__CANCELLED &&
            !outcome->trouble) {
            console_say("stopped before Slurm's time limit%s",
                        plan->recorded || plan->options->joblog ? "; --resume goes on from here"
                                                                : "");
            status = OUT_OF_TIME;
        }
        if (!plan->options->drive.graph_hooks)
            summary_print(plan, outcome, count, argv);
    } else {
        console_say("%s", error.text);
    }
    if (fatal_signal || local.stuck) {
        ledger_close(plan->ledger);
        status = ranks_close(plan->ranks, status);
        if (plan->options->parset)
            tell_parset(status);
        if (fatal_signal)
            signals_raise(fatal_signal);
        _exit(fatal_signal ? 128 + fatal_signal : status);
    }
    local_run_free(&local);
    return status;
}

static int run(struct options *options, size_t count, char *const *argv, bool as_parallel)
{
    struct plan plan;
    struct error error;
    int status = 0;
    uint64_t left_out = 0;
    if (options->drive.prepare && !options->drive.prepare(options->drive.context, options, &status))
        return status;
    if (!plan_make(&plan, options, as_parallel, &error) ||
        (options->dry_run && !plan_dry_run(&plan, &left_out, &error)))
        status = console_fail(&error);
    else if (options->dry_run)
        status = (int)MIN(left_out, ENDING_MAX_COUNTED_FAILURES);
    else
        status = options->pool ? pool_run_execute(&plan) : run_here(&plan, count, argv);
    plan_free(&plan);
    return status;
}

int command_run_quietly(struct options *options)
{
    signal(SIGXFSZ, SIG_IGN);
    return run(options, 0, NULL, true);
}

static int run_part(struct options *options)
{
    options->on_all = false;
    return command_run_quietly(options);
}

/* Under mpirun or srun, whatever the command does happens once. */
static int run_as_rank(struct launcher launcher, struct options *options, size_t count,
                       char *const *argv)
{
    if (options->dry_run)
        return launcher.rank ? 0 : run(options, count, argv, false);
    struct ranks ranks = {.launcher = launcher};
    struct error error;
    if (!ranks_open(&ranks, options, count, argv, &error))
        return ranks_close(&ranks, console_fail(&error));
    if (launcher.rank)
        return ranks_close(&ranks, ranks_work(&ranks, options));
    if (options->pool)
        ranks_release(&ranks);
    options->ranks = options->pool ? NULL : &ranks;
    options->rank_name = ranks.name;
    options->rank_slurm_allocation = &ranks.slurm_allocation;
    options->rank_count = ranks.launcher.size;
    const int status = run(options, count, argv, false);
    options->ranks = NULL;
    return ranks_close(&ranks, status);
}

static int run_parsed(struct options *options, size_t count, char *const *argv, bool as_parallel)
{
    signal(SIGXFSZ, SIG_IGN); /* so that a write past `ulimit -f` can be reported */
    options->is_stand_in = options->feed.splits_arguments = as_parallel;
    options->pool = options->pool || options->submit;
    const struct launcher launcher = launcher_read();
    if (options->shows_limits)
        console_print_format("Maximal size of command: %d\n", SPAWN_REQUEST_COMMAND_MAX_BYTES);
    const int status = options->action != OPTIONS_RUN ? answer(options, as_parallel)
                       : options->semaphore.given && !options->submit
                           ? semaphore_run(options, run_part)
                       : options->on_all && !options->submit ? on_all_run(options, run_part)
                       : launcher.kind != LAUNCHER_NONE && !as_parallel
                           ? run_as_rank(launcher, options, count, argv)
                           : run(options, count, argv, as_parallel);
    options_free(options);
    return status;
}

int command_run_parsed(struct options *options, size_t count, char *const *argv)
{
    return run_parsed(options, count, argv, false);
}

static int parse_and_run(size_t count, char *const *argv, bool as_parallel, bool submit)
{
    struct error error;
    struct options *options = options_parse(count, argv, &error);
    if (!options)
        return console_fail(&error);
    options->submit = submit;
    return run_parsed(options, count, argv, as_parallel);
}

static int run_typed(size_t count, char *const *argv, bool as_parallel, bool as_sem)
{
    struct words words = {0};
    struct error error;
    if (as_sem)
        words_add(&words, "--semaphore");
    const bool is_script = shebang_is_given(count, argv);
    for (size_t i = 0; !is_script && i < count; i++)
        words_add(&words, argv[i]);
    const int status = !is_script || shebang_rewrite(count, argv, !as_sem, &words, &error)
                           ? parse_and_run(words.count, words.items, as_parallel, false)
                           : console_fail(&error);
    words_free(&words);
    return status;
}

int command_run(size_t count, char *const *argv, bool as_parallel)
{
    const int status = run_typed(count, argv, as_parallel, false);
    for (size_t i = 0; i < count && argv[i][0] == '-'; i++)
        if (strcmp(argv[i], "--_parset") == 0)
            return tell_parset(status);
    return status;
}

int command_sem(size_t count, char *const *argv)
{
    return run_typed(count, argv, true, true);
}

int command_submit(size_t count, char *const *argv)
{
    return command_submits_job(count, argv) ? command_submit_job(count, argv)
                                            : parse_and_run(count, argv, false, true);
}
