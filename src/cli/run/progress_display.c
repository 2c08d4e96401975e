#include "cli/run/progress_display.h"

#include "base/text.h"
#include "host/clock.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LONG_RUN_MS = 1000, PLAIN_LINE_MS = 2000, PLAIN_COLUMNS = 80 };

struct progress_display progress_display_of(const struct plan *plan)
{
    const struct options *options = plan->options;
    return (struct progress_display){
        .plan = plan,
        .start_ms = clock_steady_ms(),
        .shows = options->progress != OPTIONS_PROGRESS_AUTO ||
                 (!plan->quiet && isatty(STDERR_FILENO) && !options->job.reads_terminal &&
                  options->job.capture != WIRE__JOB__CAPTURE__INHERIT)};
}

static void describe_progress(const struct progress_display *progress_display,
                              const struct client *client, size_t columns, struct buffer *line)
{
    struct progress progress = client_outcome(client)->progress;
    progress.elapsed_ms = clock_steady_ms() - progress_display->start_ms;
    progress_describe(&progress, progress_display->plan->options->progress == OPTIONS_BAR, columns,
                      line);
}

void progress_display_show(struct progress_display *progress_display, struct client *client,
                           bool last)
{
    struct printer *printer = client_printer(client);
    const uint64_t now_ms = clock_steady_ms();
    const bool asked = progress_display->plan->options->progress != OPTIONS_PROGRESS_AUTO;
    if (!progress_display->shows || (!last && !printer_is_idle(printer)) ||
        (!asked && now_ms - progress_display->start_ms < LONG_RUN_MS))
        return;
    progress_display->shows = !last;
    struct winsize window = {0};
    const bool on_terminal = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0;
    struct buffer line = {0};
    describe_progress(progress_display, client,
                      (window.ws_col ? window.ws_col : PLAIN_COLUMNS) - 1U, &line);
    const pid_t foreground = on_terminal ? tcgetpgrp(STDERR_FILENO) : -1;
    if (on_terminal && (foreground < 0 || foreground == getpgrp()))
        printer_show_status(printer, last ? "" : line.data);
    if (asked && (last || (!on_terminal && now_ms >= progress_display->next_line_ms))) {
        buffer_add_byte(&line, '\n');
        printer_say(printer, line.data);
        progress_display->next_line_ms = now_ms + PLAIN_LINE_MS;
    }
    buffer_free(&line);
}

void progress_display_say_skipped(const struct progress_display *progress_display,
                                  struct client *client)
{
    const struct client_outcome *outcome = client_outcome(client);
    const struct plan *plan = progress_display->plan;
    if (!plan->past_name || plan->options->resume == OPTIONS_RETRY_FAILED)
        return;
    struct buffer text = {0};
    const uint64_t skipped = outcome->progress.skipped;
    buffer_format(&text, "skipping %" PRIu64 " %s%s that %s has finished", skipped,
                  plan->source.fill ? "item" : "task", text_plural(skipped), plan->past_name);
    if (outcome->earlier_failures)
        buffer_format(&text, "; %" PRIu64 " failed, which --resume-failed runs again",
                      outcome->earlier_failures);
    client_warn(client, text.data);
    buffer_free(&text);
}
