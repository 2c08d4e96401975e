#include "host/slurm/slurm_call.h"

#include "base/file.h"
#include "base/text.h"
#include "base/words.h"
#include "host/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_OUTPUT_BYTES = 16 << 20 };

/* A user's filters would hide jobs from us, and a surrounding job's sizes would shape new ones. */
static bool misleads(const char *variable)
{
    if (text_begins(variable, "SLURM_"))
        return !text_begins(variable, "SLURM_CONF") && !text_begins(variable, "SLURM_JWT=");
    return text_begins(variable, "SQUEUE_") || text_begins(variable, "SCANCEL_");
}

/* Returns an errno. */
static int spawn(struct slurm_call *call, const char *const *argv)
{
    struct words variables = {0};
    for (char *const *variable = environ; *variable; variable++)
        if (!misleads(*variable))
            words_add(&variables, *variable);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, call->captures[0], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, call->captures[1], STDERR_FILENO);
    const int code = posix_spawnp(&call->pid, argv[0], &actions, NULL, (char *const *)argv,
                                  variables.items ? variables.items : environ);
    posix_spawn_file_actions_destroy(&actions);
    words_free(&variables);
    return code;
}

void slurm_call_start(struct slurm_call *call, const char *const *argv)
{
    *call = (struct slurm_call){
        .state = SLURM_CALL_RUNNING,
        .captures = {memfd_create("out", MFD_CLOEXEC), memfd_create("err", MFD_CLOEXEC)},
        .started_ms = clock_steady_ms()};
    snprintf(call->program, sizeof call->program, "%s", argv[0]);
    if (call->captures[0] >= 0 && call->captures[1] >= 0 && (errno = spawn(call, argv)) == 0)
        return;
    error_format_errno(&call->error, "cannot run %s", argv[0]);
    call->state = SLURM_CALL_FAILED;
}

static bool read_capture(int capture, struct buffer *text)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", capture);
    return file_read_all(path, MAX_OUTPUT_BYTES, text);
}

static bool collect(struct slurm_call *call, int status)
{
    if (status == 0)
        return read_capture(call->captures[0], &call->output) ||
               fail_errno(&call->error, "cannot read the answer of %s", call->program);
    struct buffer words = {0};
    read_capture(call->captures[1], &words);
    char *text = buffer_text(&words);
    for (char *end; (end = strchr(text, '\n'));)
        *end = end[1] ? ' ' : '\0';
    if (*text)
        error_format(&call->error, "%s", text);
    else
        error_format(&call->error, "%s failed without a word", call->program);
    buffer_free(&words);
    return false;
}

static void stop(const struct slurm_call *call)
{
    kill(call->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(call->pid, NULL, 0));
}

enum slurm_call_state slurm_call_poll(struct slurm_call *call)
{
    int status = 0;
    if (call->state != SLURM_CALL_RUNNING)
        return call->state;
    if (waitpid(call->pid, &status, WNOHANG) != 0) {
        call->state = collect(call, status) ? SLURM_CALL_ANSWERED : SLURM_CALL_FAILED;
    } else if (clock_steady_ms() - call->started_ms > SLURM_CALL_PATIENCE_MS) {
        stop(call);
        error_format(&call->error, "%s gave no answer in %d s", call->program,
                     SLURM_CALL_PATIENCE_MS / 1000);
        call->state = SLURM_CALL_FAILED;
    }
    return call->state;
}

void slurm_call_end(struct slurm_call *call)
{
    if (call->state == SLURM_CALL_IDLE)
        return;
    if (call->state == SLURM_CALL_RUNNING)
        stop(call);
    close(call->captures[0]);
    close(call->captures[1]);
    buffer_free(&call->output);
    call->state = SLURM_CALL_IDLE;
}
