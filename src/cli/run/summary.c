#include "cli/run/summary.h"

#include "base/console.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/failures.h"
#include "input/template/quote.h"
#include "ledger/query.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { SHOWN_COMMAND_BYTES = 400 };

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
    struct template_values values =
        job_templates_values(&plan->job_templates, outcome->deciding_task);
    values.slot = outcome->deciding_slot;
    values.total = outcome->progress.total;
    struct buffer command = {0};
    job_templates_show(&plan->job_templates, &values, &command);
    static const char *const verbs[] = {[WIRE__HALT__WHY__FAIL] = "failed",
                                        [WIRE__HALT__WHY__SUCCESS] = "succeeded",
                                        [WIRE__HALT__WHY__DONE] = "finished"};
    console_say("halted, because this task %s: %.*s", verbs[plan->submit.spec->halt->why],
                SHOWN_COMMAND_BYTES, buffer_text(&command));
    buffer_free(&command);
}

void summary_print(struct plan *plan, const struct client_outcome *outcome, size_t count,
                   char *const *argv)
{
    if (outcome->deciding_task && !plan->options->semaphore.given)
        summary_say_halt(plan, outcome);
    struct query_job job;
    if (plan->quiet || outcome->reader_gone || !isatty(STDERR_FILENO) ||
        !query_job_before(plan->ledger, plan->submit.job + 1, &job))
        return;
    const bool resumable = (plan->recorded || plan->options->joblog) &&
                           !plan->options->spreader.mode && !plan->options->blocks.timeout_ms;
    struct buffer text = {0};
    if (job.failed) {
        buffer_format(&text, "muster: %" PRIu64 " of %" PRIu64 " task%s failed:\n", job.failed,
                      job.total, text_plural(job.total));
        failures_list_run(plan->ledger, job.id, &text);
        if (resumable)
            add_rerun(plan, count, argv, &text);
    }
    if (resumable && !query_job_is_finished(&job))
        buffer_format(&text,
                      "muster: stopped with %" PRIu64 " task%s done; add --resume to go on\n",
                      job.done, text_plural(job.done));
    file_write_all(STDERR_FILENO, text.data, text.size);
    buffer_free(&text);
    proto_free(job.spec);
}
