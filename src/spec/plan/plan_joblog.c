/* Resumes a run from its job log, which knows each task by its number and its command. */
#include "spec/plan/plan_recall.h"

#include <string.h>

static void note_finished(void *context, const struct joblog_entry *entry)
{
    struct plan *plan = context;
    if (!entry->failed || plan->options->resume == OPTIONS_RESUME)
        source_remember_logged(&plan->source, entry);
}

static void note_failure(void *context, const struct joblog_entry *entry)
{
    struct history *history = ((struct plan *)context)->source.history;
    struct buffer args = {0};
    args_add(&args, entry->command, strlen(entry->command), true);
    if (entry->failed && !entry->is_left_out)
        history_add_redo(history, entry->seq, entry->seq, args.data, args.size);
    else
        history_drop_redo(history, entry->seq);
    buffer_free(&args);
}

/* The log holds whole commands, so each becomes the one item of a job with no command. */
static void run_items_as_commands(Wire__Job *spec)
{
    char *shell = spec->syntax->shell;
    wire__syntax__init(spec->syntax);
    spec->syntax->shell = shell;
    spec->n_command = 0;
    spec->output = "";
}

bool plan_joblog(struct plan *plan, struct error *error)
{
    struct options *options = plan->options;
    if (!options->joblog || options->resume == OPTIONS_AFRESH || options->resume_from)
        return true;
    const bool retry = options->resume == OPTIONS_RETRY_FAILED;
    if (retry)
        run_items_as_commands(&options->job);
    if (!plan_recall(plan, error))
        return false;
    plan->source.key = SOURCE_BY_LOG;
    plan->source.log_name = options->joblog;
    plan->past_name = plan->quiet ? NULL : options->joblog;
    return joblog_read(options->joblog, retry ? note_failure : note_finished, plan, error) &&
           history_check(plan->source.history, error);
}
