#include "cli/summary.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "input/quote.h"
#include "ledger/query.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { LISTED_FAILURES = 10, SHOWN_ARGS_BYTES = 100, SHOWN_COMMAND_BYTES = 400 };

static void list_failure(void *context, const struct query_task *task)
{
    struct buffer *text = context;
    struct buffer args = {0};
    args_join((struct args){task->args, task->args_size}, &args);
    buffer_format(text, "  task %" PRIu64 " (", task->seq);
    text_add_printable(text, buffer_text(&args), SHOWN_ARGS_BYTES);
    buffer_add_text(text, "): ");
    if (task->trouble[0])
        text_add_printable(text, task->trouble, SHOWN_COMMAND_BYTES);
    else if (task->signal)
        buffer_format(text, "killed by signal %d", task->signal);
    else
        buffer_format(text, "exit status %d", task->exit_code);
    buffer_add_byte(text, '\n');
    buffer_free(&args);
}

static void count_unlisted(uint64_t count, uint64_t listed, struct buffer *text)
{
    if (count > listed)
        buffer_format(text, "  and %" PRIu64 " more\n", count - listed);
}

void summary_list_outcomes(const Wire__Response *page, struct buffer *text)
{
    const size_t listed = MIN(page->n_outcomes, LISTED_FAILURES);
    for (size_t i = 0; i < listed; i++) {
        const Wire__Task *task = page->outcomes[i]->task;
        const Wire__Result *result = page->outcomes[i]->result;
        list_failure(text, &(struct query_task){.seq = task->seq,
                                                .args = (const char *)task->args.data,
                                                .args_size = task->args.len,
                                                .exit_code = result->exit_code,
                                                .signal = result->signal,
                                                .trouble = result->trouble});
    }
    count_unlisted(page->jobs[0]->failed, listed, text);
}

void summary_list_failures(struct ledger *ledger, uint64_t job, uint64_t count, struct buffer *text)
{
    query_failed_tasks(ledger, job, LISTED_FAILURES, list_failure, text);
    count_unlisted(count, LISTED_FAILURES, text);
}

static bool is_one_of(const char *word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(word, words[i]) == 0)
            return true;
    return false;
}

/* The same command line, with another way of resuming, and perhaps without its lists. */
static void add_command(const struct plan *plan, const char *way, bool with_lists, size_t count,
                        char *const *argv, struct buffer *text)
{
    static const char *const ways[] = {"--resume", "--resume-failed", "--retry-failed"};
    static const char *const lists[] = {":::", "::::"};
    const Wire__Job *spec = plan->submit.spec;
    buffer_format(text, "muster run %s", way);
    bool in_options = true;
    for (size_t i = 0; i < count; i++) {
        const bool starts_list = is_one_of(argv[i], lists, COUNT_OF(lists));
        if (starts_list && !with_lists)
            return;
        if (starts_list || (spec->n_command && strcmp(argv[i], spec->command[0]) == 0))
            in_options = false;
        if (in_options && strncmp(argv[i], "--resume-from", strlen("--resume-from")) == 0) {
            i += !strchr(argv[i], '=');
        } else if (!in_options || !is_one_of(argv[i], ways, COUNT_OF(ways))) {
            buffer_add_byte(text, ' ');
            if (starts_list || strcmp(argv[i], "{}") == 0)
                buffer_add_text(text, argv[i]);
            else
                quote_word(text, argv[i]);
        }
    }
}

static bool reads_standard_input(const struct options *options)
{
    for (size_t i = 0; i < options->feed.source_count; i++)
        if (options->feed.sources[i].path && strcmp(options->feed.sources[i].path, "-") == 0)
            return true;
    return false;
}

static bool is_short_and_plain(const struct buffer *command)
{
    struct buffer shown = {0};
    text_add_printable(&shown, command->data, SHOWN_COMMAND_BYTES);
    const bool same = strcmp(shown.data, command->data) == 0;
    buffer_free(&shown);
    return same;
}

static void add_rerun(const struct plan *plan, size_t count, char *const *argv, struct buffer *text)
{
    struct buffer command = {0};
    add_command(plan, "--resume-failed", true, count, argv, &command);
    const bool from_stdin = reads_standard_input(plan->options);
    const bool stream = plan->submit.spec->syntax->stream;
    /* The ledger has the failed items, so the list need not be given again. */
    if (!stream && (from_stdin || !is_short_and_plain(&command))) {
        buffer_clear(&command);
        add_command(plan, "--retry-failed", false, count, argv, &command);
    }
    buffer_format(text, "To run the failed tasks again%s:\n  %s\n",
                  stream && from_stdin ? ", give the same input to" : "", command.data);
    buffer_free(&command);
}

void summary_say_halt(const struct plan *plan, const struct client_outcome *outcome)
{
    struct template_values values = recipe_values(&plan->recipe, outcome->deciding_task);
    values.slot = outcome->deciding_slot;
    values.total = outcome->progress.total;
    struct buffer command = {0};
    recipe_show(&plan->recipe, &values, &command);
    static const char *const verbs[] = {[WIRE__HALT__WHY__FAIL] = "failed",
                                        [WIRE__HALT__WHY__SUCCESS] = "succeeded",
                                        [WIRE__HALT__WHY__DONE] = "finished"};
    command_say("halted, because this task %s: %.*s", verbs[plan->submit.spec->halt->why],
                SHOWN_COMMAND_BYTES, buffer_text(&command));
    buffer_free(&command);
}

void summary_print(struct plan *plan, const struct client_outcome *outcome, size_t count,
                   char *const *argv)
{
    if (outcome->deciding_task)
        summary_say_halt(plan, outcome);
    struct query_job job;
    if (plan->quiet || outcome->reader_gone || !isatty(STDERR_FILENO) ||
        !query_job_before(plan->ledger, plan->submit.job + 1, &job))
        return;
    const bool resumable = plan->recorded || plan->options->joblog;
    struct buffer text = {0};
    if (job.failed) {
        buffer_format(&text, "muster: %" PRIu64 " of %" PRIu64 " task%s failed:\n", job.failed,
                      job.total, text_plural(job.total));
        summary_list_failures(plan->ledger, job.id, job.failed, &text);
        if (resumable)
            add_rerun(plan, count, argv, &text);
    }
    if (resumable && !query_job_is_finished(&job))
        buffer_format(&text,
                      "muster: stopped with %" PRIu64 " task%s done; add --resume to go on\n",
                      job.done, text_plural(job.done));
    file_write_all(STDERR_FILENO, text.data, text.size);
    buffer_free(&text);
    wire__job__free_unpacked(job.spec, NULL);
}
