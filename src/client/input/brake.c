#include "client/input/brake.h"

#include "base/file.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/shell_command.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOOK_AGAIN_MS = 200, SAMPLE_MS = 1000, MAX_DELAY_MS = 3600 * 1000 };

struct brake {
    const struct brake_options *options;
    const char *shell;
    double least_delay_ms;
    _Atomic double delay_ms;
    uint64_t passed_ms;
    pid_t watch;       /* the command that brake_watch() has started, if above 0 */
    uint64_t watch_ms; /* when it starts the next */
};

const char *brake_option(const struct brake_options *options)
{
    return options->limit          ? "--limit"
           : options->adapts_delay ? "--delay with auto"
           : options->asks         ? "--interactive"
                                   : NULL;
}

struct brake *brake_new(const struct brake_options *options, const char *shell, uint64_t delay_ms)
{
    struct brake *brake = alloc_zeroed(1, sizeof *brake);
    brake->options = options;
    brake->shell = shell;
    brake->delay_ms = brake->least_delay_ms = (double)delay_ms;
    return brake;
}

void brake_note(struct brake *brake, uint32_t failed_tries, bool succeeded)
{
    if (!brake->options->adapts_delay)
        return;
    const double delay_ms = brake->delay_ms * pow(1.3, failed_tries) * (succeeded ? 0.9 : 1);
    brake->delay_ms = fmax(brake->least_delay_ms, fmin(delay_ms, MAX_DELAY_MS));
}

static pid_t start_limit(const struct brake *brake)
{
    return shell_command_start(brake->shell, brake->options->limit, -1, STDOUT_FILENO);
}

static bool check_limit(const struct brake *brake, bool *is_over, struct error *error)
{
    int status = 0;
    const pid_t pid = brake->options->limit ? start_limit(brake) : 0;
    if (pid < 0 || (pid && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid))
        return fail_errno(error, "cannot run the command of --limit");
    *is_over = status != 0;
    return WEXITSTATUS(status) <= BRAKE_FAR_OVER ||
           fail(error, "the command of --limit must exit with 0, 1 or 2, and not %d",
                WEXITSTATUS(status));
}

enum brake_level brake_watch(struct brake *brake)
{
    if (!brake->options->limit)
        return BRAKE_UNKNOWN;
    if (brake->watch <= 0) {
        if (!brake->watch_ms)
            brake->watch_ms = clock_steady_ms() + SAMPLE_MS;
        if (clock_steady_ms() >= brake->watch_ms)
            brake->watch = start_limit(brake);
        return BRAKE_UNKNOWN;
    }
    int status = -1;
    if (waitpid(brake->watch, &status, WNOHANG) == 0)
        return BRAKE_UNKNOWN;
    brake->watch = 0;
    brake->watch_ms = 0;
    /* A command that is broken must not hold the tasks for ever; brake_pass() reports it. */
    return WIFEXITED(status) && WEXITSTATUS(status) <= BRAKE_FAR_OVER ? WEXITSTATUS(status)
                                                                      : BRAKE_BELOW;
}

static bool ask(const char *command, bool *declined, struct error *error)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (terminal < 0)
        return fail_errno(error, "--interactive needs a terminal");
    struct buffer question = {0};
    text_add_printable(&question, command, SIZE_MAX);
    buffer_add_text(&question, " ?...");
    file_write_all(STDERR_FILENO, question.data, question.size);
    buffer_free(&question);
    char first = '\0';
    for (char byte; read(terminal, &byte, 1) == 1 && byte != '\n';)
        if (!first && byte != ' ')
            first = byte;
    file_close(&terminal);
    *declined = first != 'y' && first != 'Y';
    return true;
}

bool brake_pass(struct brake *brake, const char *command, bool *declined, bool *has_waited,
                struct error *error)
{
    *declined = *has_waited = false;
    if (brake->options->asks && !ask(command, declined, error))
        return false;
    for (bool waits = !*declined; waits;) {
        const double left_ms =
            (double)brake->passed_ms + brake->delay_ms - (double)clock_steady_ms();
        waits = brake->passed_ms && left_ms > 0;
        if (!waits && !check_limit(brake, &waits, error))
            return false;
        *has_waited = *has_waited || waits;
        if (waits)
            clock_sleep_ms(left_ms > 0 && left_ms < LOOK_AGAIN_MS ? (uint32_t)left_ms + 1
                                                                  : LOOK_AGAIN_MS);
    }
    brake->passed_ms = clock_steady_ms();
    return true;
}

void brake_free(struct brake *brake)
{
    if (!brake)
        return;
    if (brake->watch > 0 && kill(brake->watch, SIGKILL) == 0)
        waitpid(brake->watch, NULL, 0);
    free(brake);
}
