/* Runs a job file as a workflow, which is a run of one graph. So it goes wherever `muster run`
 * does: to this machine, to SSH hosts, to ranks or to a pool. */
#include "base/console.h"
#include "cli/command.h"
#include "cli/run/job_run.h"
#include "wire/proto.h"
#include "workflow/workflow.h"

#include <stdlib.h>
#include <string.h>

struct job_workflow {
    struct pipeline *pipeline;
    const struct job_workflow_request *request;
    struct workflow_options options;
    struct workflow *workflow;
    struct graph_hooks hooks;
};

/* The first word of one that the other lacks, or NULL. */
static const char *find_extra(const struct words *one, const struct words *other)
{
    for (size_t i = 0; i < one->count; i++)
        if (!words_contain(other, one->items[i]))
            return one->items[i];
    return NULL;
}

static bool check_shared(const struct pipeline *pipeline, struct error *error)
{
    for (size_t i = 1; i < pipeline->count; i++) {
        const struct words *first = &pipeline->stages[0].shared, *own = &pipeline->stages[i].shared;
        const char *extra = find_extra(own, first);
        const char *word = extra ? extra : find_extra(first, own);
        if (!word)
            continue;
        word += strspn(word, "-");
        char *key = alloc_bytes(word, strcspn(word, "="));
        error_format(error,
                     "in %s, %s holds for the whole job, so every stage "
                     "must have the same; `<<: *defaults` shares it",
                     pipeline_kind(pipeline), key);
        error->keys = key;
        pipeline_blame(pipeline, extra ? i : 0, error);
        free(key);
        return false;
    }
    return true;
}

/* A stage's plan checks that its tasks fit the nodes, and so must know of the ranks. */
static bool plan_stages(const struct job_workflow *job, const struct options *run,
                        struct error *error)
{
    for (size_t i = 0; i < job->pipeline->count; i++) {
        struct options *options = job->pipeline->stages[i].options;
        options->dry_run = run->dry_run;
        options->ranks = run->ranks;
        options->rank_name = run->rank_name;
        options->rank_slurm_allocation = run->rank_slurm_allocation;
        options->rank_count = run->rank_count;
    }
    return pipeline_plan(job->pipeline, job->request->place, error);
}

static int show(const struct job_workflow *job)
{
    struct buffer text = {0};
    struct error error;
    if (job->request->draws) {
        workflow_draw(job->workflow, &text);
    } else if (!workflow_list(job->workflow, job->request->as_json, &text, &error)) {
        buffer_free(&text);
        return console_fail(&error);
    } else if (!job->request->as_json) {
        workflow_has_nothing_to_do(job->workflow);
    }
    return console_print(&text);
}

static bool prepare(void *context, const struct options *run, int *status)
{
    struct job_workflow *job = context;
    job->options.is_local = !run->pool && !run->ranks && !login_options_given(&run->logins);
    job->workflow = workflow_new(job->pipeline, &job->options);
    job->hooks = *workflow_hooks(job->workflow);
    struct error error;
    /* The other ranks give up unless the run starts soon, and hashing may take long. */
    if (!plan_stages(job, run, &error) || (!run->ranks && !workflow_start(job->workflow, &error))) {
        *status = console_fail(&error);
        return false;
    }
    if (run->dry_run)
        *status = show(job);
    return !run->dry_run &&
           (run->ranks || run->submit || !workflow_has_nothing_to_do(job->workflow));
}

int job_run_workflow(struct pipeline *pipeline, const struct job_workflow_request *request)
{
    const bool is_dry = request->is_dry || request->draws;
    struct words argv = {0};
    const struct words *parts[] = {request->defaults, &pipeline->stages[0].shared};
    for (size_t k = 0; k < COUNT_OF(parts); k++)
        for (size_t i = 0; i < parts[k]->count; i++)
            words_add(&argv, parts[k]->items[i]);
    struct error error;
    struct options *options = !pipeline->is_workflow || check_shared(pipeline, &error)
                                  ? options_parse_graph(argv.count, argv.items, &error)
                                  : NULL;
    if (!options) {
        words_free(&argv);
        return console_fail(&error);
    }
    options->dry_run = is_dry;
    options->pool = request->place != PIPELINE_HERE;
    options->submit = request->place == PIPELINE_SUBMIT;
    options->feed.sources[0].path = NULL; /* so that ranks do not compare their standard inputs */
    options->job.keeps_results = true;
    /* No task runs this, but the views show it. */
    char *title[] = {proto_borrow("job"), proto_borrow(pipeline->file.path)};
    options->job.command = title;
    options->job.n_command = COUNT_OF(title);
    struct job_workflow job = {pipeline, request,
                               .options = {.mode = request->draws    ? WORKFLOW_DRAW
                                                   : is_dry          ? WORKFLOW_DRY
                                                   : options->submit ? WORKFLOW_SUBMIT
                                                                     : WORKFLOW_RUN,
                                           .forced = request->forced}};
    options->drive =
        (struct options_drive){.prepare = prepare, .context = &job, .graph_hooks = &job.hooks};
    const int status = command_run_parsed(options, request->count, request->argv);
    words_free(&argv);
    return job.workflow ? workflow_finish(job.workflow, status) : status;
}
