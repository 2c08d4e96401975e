/* `muster report` prints a page or a table about a pool's job or a local run. */
#include "view/report.h"
#include "base/console.h"
#include "cli/command.h"
#include "host/signals.h"
#include "spec/options/flags.h"
#include "wire/proto.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

static const struct flags_help help = {
    .synopsis = "muster report [JOB | RUN | --ledger FILE] [--csv | --json]",
    .description = "Prints one HTML page about a pool's job or a local run, by default the newest "
                   "run: a timeline by slot, where the time went, task times, nodes, stragglers "
                   "and failures. `muster status` lists the jobs and runs.",
    .epilogue = "Example: muster report 12 >report.html"};

/* As for `muster status`, a name is a run's, or else a job's, or else a ledger's. */
static bool find(struct view_source *view_source, const char *name, uint64_t *job,
                 struct error *error)
{
    Wire__Response *page = view_source_find(view_source, name, error);
    *job = page ? page->jobs[0]->id : 0;
    proto_free(page);
    return *job;
}

static bool reader_is_gone(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, 0) == 1 && (output.revents & POLLERR);
}

int command_report(size_t count, char *const *argv)
{
    bool csv = false, json = false;
    const char *ledger = NULL;
    struct flags flags = {
        "report", .help = &help, .max_operands = 1,
        .list = (const struct flag[]){
            {"--ledger", "FILE", "the run that had that ledger", .value = &ledger},
            {"--csv", NULL, "print the table of tasks instead, safe to open in a spreadsheet",
             .given = &csv},
            {"--json", NULL, "print that table as JSON", .given = &json},
            {0},
        }};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    if ((csv && json) || (ledger && flags.operands[0])) {
        console_say("report takes one job or ledger, and one format; see `muster report --help`");
        return CONSOLE_FAILED;
    }
    if (!csv && !json && isatty(STDOUT_FILENO)) {
        console_say("the report is a web page; add `>report.html`, and open that in a browser");
        return CONSOLE_FAILED;
    }
    signal(SIGPIPE, SIG_IGN);
    struct view_source view_source = {0};
    struct error error;
    uint64_t job = 0;
    const enum report_format format = csv ? REPORT_CSV : json ? REPORT_JSON : REPORT_HTML;
    const bool written = (ledger ? view_source_open_ledger(&view_source, ledger, &job, &error)
                                 : find(&view_source, flags.operands[0], &job, &error)) &&
                         report_write(&view_source, job, format, STDOUT_FILENO, &error);
    view_source_close(&view_source);
    if (!written && reader_is_gone())
        signals_raise(SIGPIPE);
    return written ? 0 : console_fail(&error);
}
