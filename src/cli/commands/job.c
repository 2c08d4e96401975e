/* `muster job` and `muster submit --job` plan a job file, and run it here or give it to the
 * pool. */
#include "cli/run/job_run.h"
#include "launch/ranks.h"

#include "base/console.h"
#include "cli/command.h"
#include "spec/options/flags.h"

#include <signal.h>
#include <string.h>

static const struct flags_help help = {
    .synopsis = "muster job FILE.yaml [OPTION]...\n"
                "       muster submit --job FILE.yaml [OPTION]...",
    .description =
        "Runs a job of several stages, and prints the last stage's output in input order.",
    .epilogue =
        "A stage takes the options of `muster run` as keys, and items-from: FILE.\n"
        "Items are appended to a command without {}, also under each. For a filter such as\n"
        "sort to read the earlier task's output, add pipe: true.\n"
        "\n"
        "A stage may list the files that it reads and makes, as inputs and outputs. They then\n"
        "pass from task to task on any machine, and a second run redoes only what has changed:\n"
        "    - name: sort\n"
        "      run: sort {}.txt > sorted/{}.txt\n"
        "      items: [a, b]\n"
        "      inputs: [\"{}.txt\"]\n"
        "      outputs: [\"sorted/{}.txt\"]\n"
        "\n"
        "Example: muster job count.yaml, where that file holds\n"
        "  stages:\n"
        "    - name: list\n"
        "      run: find {} -name '*.gz'\n"
        "      items: [logs, archive]\n"
        "    - name: unpack\n"
        "      run: zcat {}\n"
        "      after: list    # when list is complete, a task for each line of its output\n"
        "    - name: count\n"
        "      run: echo {} $(wc -l)\n"
        "      each: unpack   # a task for each of unpack's, which reads that one's output"};

/* Options of `run` that every stage gets. */
static const char *const passed_options[] = {"--priority",  "--name", "--max-running", "--after",
                                             "--after-any", "--ssh",  "--stop-before", "--tmpdir"};

struct job_command {
    const char *path;
    const char *jobs;
    const char *passed[COUNT_OF(passed_options)];
    struct words defaults; /* options of `run` for every stage */
    struct words have, logins, login_files, forced;
    struct job_workflow_request workflow;
    bool resume;
};

static void add_each(struct words *words, const char *option, const struct words *values)
{
    for (size_t i = 0; i < values->count; i++)
        words_adopt(words, alloc_format("%s=%s", option, values->items[i]));
}

static bool has_hosts(const struct job_command *request)
{
    return request->logins.count || request->login_files.count;
}

static bool list_defaults(const struct job_command *request, struct words *words,
                          struct error *error)
{
    words_add(words, "--plain");
    if (request->jobs)
        words_adopt(words, alloc_format("--jobs=%s", request->jobs));
    for (size_t i = 0; i < COUNT_OF(passed_options); i++)
        if (request->passed[i])
            words_adopt(words, alloc_format("%s=%s", passed_options[i], request->passed[i]));
    add_each(words, "--have", &request->have);
    add_each(words, "--sshlogin", &request->logins);
    add_each(words, "--sshloginfile", &request->login_files);
    if (request->workflow.place != PIPELINE_HERE && request->have.count)
        return fail(error, "in a pool, --have is an option of `muster join`");
    if (request->workflow.place != PIPELINE_HERE && has_hosts(request))
        return fail(error, "-S cannot be combined with a pool; `muster up` adds SSH hosts to one");
    if (request->workflow.as_json && (!request->workflow.is_dry || request->workflow.draws))
        return fail(error, "--json is for --dry-run");
    /* Checks the options first, so that a mistake in them is not blamed on the file. */
    struct options *options = options_parse(words->count, words->items, error);
    const bool valid = options;
    options_free(options);
    return valid;
}

/* Without inputs and outputs, the coordinator itself passes each stage's output to the next. */
static int run_stages(struct pipeline *pipeline, const struct job_command *request)
{
    const enum pipeline_place place = request->workflow.place;
    struct error error;
    if (!ranks_forbid("job", &error) || !pipeline_plan(pipeline, place, &error))
        return console_fail(&error);
    pipeline->resumes = request->resume;
    return place == PIPELINE_HERE ? job_run_here(pipeline, request->jobs)
                                  : job_run_in_pool(pipeline, place == PIPELINE_SUBMIT);
}

static bool check_request(const struct pipeline *pipeline, const struct job_command *request,
                          struct error *error)
{
    if (pipeline->has_files)
        return true;
    if (request->forced.count)
        return fail(error, "--force is for stages with outputs, and %s has none", request->path);
    return !pipeline->is_workflow || !request->resume ||
           fail(error,
                "on SSH hosts or ranks, only stages with outputs are resumed, and %s has none",
                request->path);
}

static int run(struct job_command *request)
{
    signal(SIGXFSZ, SIG_IGN);
    struct pipeline pipeline = {0};
    struct error error;
    request->workflow.defaults = &request->defaults;
    request->workflow.forced = &request->forced;
    const bool has_ranks =
        request->workflow.place == PIPELINE_HERE && launcher_read().kind != LAUNCHER_NONE;
    int status;
    if (!list_defaults(request, &request->defaults, &error) ||
        !pipeline_read(&pipeline, request->path, &request->defaults,
                       has_hosts(request) || has_ranks, &error) ||
        !check_request(&pipeline, request, &error))
        status = console_fail(&error);
    else if (pipeline.is_workflow || request->workflow.is_dry || request->workflow.draws)
        status = job_run_workflow(&pipeline, &request->workflow);
    else
        status = run_stages(&pipeline, request);
    pipeline_free(&pipeline);
    words_free(&request->defaults);
    return status;
}

static int parse_and_run(size_t count, char *const *argv, bool submit)
{
    struct job_command request = {.workflow = {.count = count, .argv = argv}};
    bool pool = false;
    struct flags flags = {
        submit ? "submit" : "job", .help = &help, .min_operands = !submit, .max_operands = !submit,
        .list = (const struct flag[]){
            {"--pool", NULL, "run on this home's pool", .given = &pool},
            {"--resume", NULL, "continue the last run of this file, failed tasks included",
             .given = &request.resume},
            {"--resume-failed", .given = &request.resume},
            {"--dry-run", NULL, "list the tasks that would run, and why",
             .given = &request.workflow.is_dry},
            {"--json", NULL, "with --dry-run, as JSON", .given = &request.workflow.as_json},
            {"--graph", NULL, "print the stages as Graphviz DOT", .given = &request.workflow.draws},
            {"--force", "STAGE", "redo this stage, though its outputs are up to date",
             .values = &request.forced},
            {"--sshlogin", "HOSTS", "run on these SSH hosts, as `muster run` does",
             .values = &request.logins, .letter = 'S'},
            {"--sshloginfile", "FILE", "the same, with a host on each line",
             .values = &request.login_files},
            {"--slf", .values = &request.login_files},
            {passed_options[5], "COMMAND", "what to run in place of ssh",
             .value = &request.passed[5]},
            {passed_options[6], "TIME", "how long before Slurm's time limit to stop",
             .value = &request.passed[6]},
            {passed_options[7], "DIR", "where temporary files go, and tasks with outputs run",
             .value = &request.passed[7]},
            {"--jobs", "N", "tasks at once on this machine; in a pool, of a stage on each node",
             .value = &request.jobs, .letter = 'j'},
            {passed_options[0], "N", "in a pool, a higher one goes first",
             .value = &request.passed[0]},
            {passed_options[1], "NAME", "in a pool, a name for the job",
             .value = &request.passed[1]},
            {passed_options[2], "N", "the most tasks that run at once, on all nodes together",
             .value = &request.passed[2]},
            {passed_options[3], "JOB[,JOB]", "in a pool, start when those have succeeded",
             .value = &request.passed[3]},
            {passed_options[4], "JOB[,JOB]", "in a pool, start when those have ended",
             .value = &request.passed[4]},
            {"--have", "NAME=N", "a resource of this machine", .values = &request.have},
            {submit ? "--job" : NULL, .value = &request.path},
            {0},
        }};
    if (flags_parse(&flags, count, argv)) {
        request.path = submit ? request.path : flags.operands[0];
        request.workflow.place = submit ? PIPELINE_SUBMIT : pool ? PIPELINE_POOL : PIPELINE_HERE;
        flags.status = run(&request);
    }
    words_free(&request.have);
    words_free(&request.logins);
    words_free(&request.login_files);
    words_free(&request.forced);
    return flags.status;
}

int command_job(size_t count, char *const *argv)
{
    return parse_and_run(count, argv, false);
}

bool command_submits_job(size_t count, char *const *argv)
{
    for (size_t i = 0; i < count && argv[i][0] == '-' && strcmp(argv[i], "--") != 0; i++) {
        if (strcmp(argv[i], "--job") == 0 || strncmp(argv[i], "--job=", strlen("--job=")) == 0)
            return true;
        bool has_value = strcmp(argv[i], "--jobs") == 0 || strcmp(argv[i], "-j") == 0 ||
                         strcmp(argv[i], "--force") == 0;
        for (size_t k = 0; k < COUNT_OF(passed_options); k++)
            has_value = has_value || strcmp(argv[i], passed_options[k]) == 0;
        i += has_value;
    }
    return false;
}

int command_submit_job(size_t count, char *const *argv)
{
    return parse_and_run(count, argv, true);
}
