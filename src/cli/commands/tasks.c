/* `muster tasks` lists the tasks of a pool's job or a local run, or the attempts of one of them. */
#include "cli/command.h"

#include "base/console.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/job_operand.h"
#include "client/output/json.h"
#include "client/pool/pool_job.h"
#include "host/signals.h"
#include "view/task_row.h"
#include "view/view_source.h"
#include "wire/args.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum { TERMINAL_ROWS = 100, SHOWN_ARGS_BYTES = 200 };

static const struct flags_help help = {
    .synopsis = "muster tasks JOB|RUN [SEQ] [OPTION]...",
    .description = "Lists the tasks of a pool's job or a local run, each with its latest attempt. "
                   "Given a task's number, it lists that task's attempts, with the end of what "
                   "each failed one printed.",
    .epilogue = "A task is waiting, running, done, reused, failed, cancelled or blocked.\n"
                "Example: muster tasks 12 --state running,failed"};

struct listing {
    struct view_source view_source;
    const Wire__JobView *job;
    Wire__Request request;
    bool json;
    bool of_one_stage;
    uint64_t limit;
    uint64_t rows;
    struct buffer text;
    bool reader_gone;
};

static struct figure describe_start(uint64_t unix_us)
{
    const time_t seconds = (time_t)(unix_us / 1000000);
    struct tm parts;
    struct figure figure = {"-"};
    if (unix_us)
        strftime(figure.text, sizeof figure.text, "%m-%d %T", localtime_r(&seconds, &parts));
    return figure;
}

static void add_end(const char *name, ProtobufCBinaryData end, struct buffer *text)
{
    if (!end.len)
        return;
    buffer_format(text, "--- %s%s\n", end.len == RESULT_END_BYTES ? "the end of " : "", name);
    sanitize_add(text, end.data, end.len, true);
    buffer_add_text(text, end.data[end.len - 1] == '\n' ? "" : "\n");
}

static void add_line(struct listing *listing, const char *stage, const Wire__AttemptView *attempt)
{
#define COLUMNS " %-9s %-12s %-14s %8s %5s %7s %8s %8s  "
    struct buffer *text = &listing->text, label = {0}, node = {0}, args = {0};
    if (!listing->rows)
        buffer_format(text, "%*s" COLUMNS "ARGS\n", stage[0] ? 16 : 7, "SEQ", "STATE", "NODE",
                      "STARTED", "TIME", "TRIES", "EXIT", "CPU", "MEMORY");
    text_add_printable(&label, stage, SIZE_MAX);
    buffer_format(&label, "%s%" PRIu64, stage[0] ? " " : "", attempt->seq);
    text_add_printable(&node,
                       attempt->host[0] == ':' ? "local"
                       : attempt->host[0]      ? attempt->host
                                               : "-",
                       SIZE_MAX);
    args_join((struct args){(const char *)attempt->args.data, attempt->args.len}, &args);
    const bool measured = attempt->peak_bytes;
    buffer_format(text, "%*s" COLUMNS, stage[0] ? 16 : 7, buffer_text(&label),
                  task_row_state(attempt), buffer_text(&node),
                  describe_start(attempt->start_unix_us).text,
                  attempt->start_unix_us ? sanitize_time(task_row_runtime_s(attempt)).text : "-",
                  sanitize_count(task_row_attempts(attempt)).text, task_row_exit(attempt).text,
                  measured ? sanitize_time((double)attempt->cpu_us / 1e6).text : "-",
                  measured ? task_row_size(attempt->peak_bytes).text : "-");
    text_add_printable(text, buffer_text(&args), SHOWN_ARGS_BYTES);
    const char *why = attempt->state == WIRE__ATTEMPT_VIEW__STATE__CANCELLED ? ""
                      : attempt->trouble[0]                                  ? attempt->trouble
                                                                             : attempt->error_line;
    buffer_add_text(text, why[0] ? "  # " : "");
    text_add_printable(text, why, SHOWN_ARGS_BYTES);
    buffer_add_byte(text, '\n');
    add_end("standard output", attempt->out_end, text);
    add_end("standard error", attempt->err_end, text);
    buffer_free(&label);
    buffer_free(&node);
    buffer_free(&args);
}

static void add_row(struct listing *listing, const Wire__AttemptView *attempt)
{
    const Wire__JobView *job = listing->job;
    const char *stage = job->n_stages ? job->stages[listing->request.stage_index]->stage : "";
    if (listing->json) {
        json_t *row = task_row_json(stage, attempt);
        if (listing->request.seq) {
            json_object_set_new(row, "stdout_end",
                                json_of_data(attempt->out_end.data, attempt->out_end.len));
            json_object_set_new(row, "stderr_end",
                                json_of_data(attempt->err_end.data, attempt->err_end.len));
        }
        buffer_add_text(&listing->text, listing->rows ? ",\n" : "[\n");
        json_add_compact(row, &listing->text);
    } else {
        add_line(listing, stage, attempt);
    }
    listing->rows++;
}

static bool write_text(void *context, struct error *error)
{
    struct listing *listing = context;
    const bool written = file_write_all(STDOUT_FILENO, listing->text.data, listing->text.size) ||
                         fail_errno(error, "cannot write to standard output");
    listing->reader_gone = !written && errno == EPIPE;
    buffer_clear(&listing->text);
    return written;
}

/* The link must live while a pager keeps the output waiting. */
static bool flush(struct listing *listing, struct error *error)
{
    struct view_source *view_source = &listing->view_source;
    return view_source->ledger ? write_text(listing, error)
                               : session_try(&view_source->session, write_text, listing, error);
}

static void say_how_to_go_on(const struct listing *listing, const Wire__AttemptView *next)
{
    const Wire__JobView *job = listing->job;
    if (isatty(STDERR_FILENO))
        console_say("more tasks follow; add %s%s%s--from %" PRIu64
                    " for the next page, or --limit 0 for all",
                    job->n_stages ? "--stage " : "",
                    job->n_stages ? job->stages[listing->request.stage_index]->stage : "",
                    job->n_stages ? " " : "", next->seq);
}

static bool list(struct listing *listing, struct error *error)
{
    Wire__Request *request = &listing->request;
    for (bool going = true; going;) {
        request->limit = (uint32_t)MIN(listing->limit - listing->rows, UINT32_MAX - 1) + 1;
        Wire__Response *page = view_source_ask(&listing->view_source, request, error);
        if (!page)
            return false;
        size_t taken = 0;
        for (; taken < page->n_attempts && listing->rows < listing->limit; taken++) {
            add_row(listing, page->attempts[taken]);
            request->after_attempt = page->attempts[taken]->number;
        }
        const bool written = flush(listing, error), is_full = taken < page->n_attempts;
        if (written && is_full)
            say_how_to_go_on(listing, page->attempts[taken]);
        request->cursor = page->more ? page->cursor : 0;
        request->stage_index += !page->more;
        going = !is_full && (page->more || (!listing->of_one_stage &&
                                            request->stage_index < listing->job->n_stages));
        proto_free(page);
        if (!written)
            return false;
    }
    if (listing->json)
        buffer_add_text(&listing->text, listing->rows ? "\n]\n" : "[]\n");
    else if (!listing->rows)
        console_say("no task matches");
    return flush(listing, error);
}

struct choices {
    const char *state, *stage, *limit, *from, *search;
};

/* A resumed run's tasks may have other ids than numbers, and the cursor is an id. */
static bool begin_at(struct listing *listing, const char *from, struct error *error)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__PROGRESS, listing->job->id);
    request.stage_index = listing->request.stage_index;
    Wire__Response *page = job_operand_parse_seq(from, &request.seq, error)
                               ? view_source_ask(&listing->view_source, &request, error)
                               : NULL;
    const bool found = page;
    listing->request.cursor = found ? page->cursor - 1 : 0;
    proto_free(page);
    return found;
}

static bool choose(struct listing *listing, const struct choices *choices, const char *seq,
                   struct error *error)
{
    Wire__Request *request = &listing->request;
    *request = session_request(seq ? WIRE__REQUEST__KIND__ATTEMPTS : WIRE__REQUEST__KIND__PROGRESS,
                               listing->job->id);
    request->search = proto_borrow(choices->search);
    listing->of_one_stage = seq || choices->stage[0];
    listing->limit = !listing->json && isatty(STDOUT_FILENO) ? TERMINAL_ROWS : 0;
    struct error no_number;
    if (choices->limit && !units_count(choices->limit, UNITS_MAX, &listing->limit, &no_number))
        return fail(error, "--limit %s: %s", choices->limit, no_number.text);
    listing->limit = listing->limit ? listing->limit : UINT64_MAX;
    return (!seq || job_operand_parse_seq(seq, &request->seq, error)) &&
           (!choices->state || task_row_parse_states(choices->state, &request->states, error)) &&
           (!listing->of_one_stage ||
            pool_job_find_stage(listing->job, choices->stage, &request->stage_index, error)) &&
           (!choices->from || seq || begin_at(listing, choices->from, error));
}

int command_tasks(size_t count, char *const *argv)
{
    struct listing listing = {0};
    struct choices choices = {.stage = "", .search = ""};
    struct flags flags = {
        "tasks", .help = &help, .min_operands = 1, .max_operands = 2,
        .list = (const struct flag[]){
            {"--state", "STATE[,STATE]", "only the tasks in those states", .value = &choices.state},
            {"--search", "TEXT", "only those with TEXT in their arguments, node or error",
             .value = &choices.search},
            {"--stage", "NAME", "only those of that stage", .value = &choices.stage},
            {"--from", "SEQ", "begin with that task", .value = &choices.from},
            {"--limit", "N", "at most N rows, or with 0 all; a terminal gets 100",
             .value = &choices.limit},
            {"--json", NULL, "print JSON", .given = &listing.json},
            {0},
        }};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    signal(SIGPIPE, SIG_IGN);
    struct error error;
    Wire__Response *found = view_source_find(&listing.view_source, flags.operands[0], &error);
    listing.job = found ? found->jobs[0] : NULL;
    const bool listed =
        found && choose(&listing, &choices, flags.operands[1], &error) && list(&listing, &error);
    proto_free(found);
    buffer_free(&listing.text);
    view_source_close(&listing.view_source);
    if (listing.reader_gone)
        signals_raise(SIGPIPE);
    return listed ? 0 : console_fail(&error);
}
