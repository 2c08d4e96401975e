#include "daemon/self_restart.h"

#include "base/words.h"
#include "host/clock.h"
#include "host/kernel/descriptor.h"
#include "host/process.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* It holds two descriptors, whether standard error is the log, and two processes. */
#define VARIABLE "MUSTER_RESTARTED"

enum { GUARDIAN_WAIT_MS = 10000 };

static struct rlimit first_open_files;

/* With what the node has changed put back, since tasks inherit it. */
static void execute(char *const *argv, char *const *environment)
{
    setrlimit(RLIMIT_NOFILE, &first_open_files);
    signal(SIGXFSZ, SIG_DFL);
    /* Signals stay blocked, so none is lost. One that is ignored would pass for nohup's. */
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    if (sigismember(&blocked, SIGHUP))
        signal(SIGHUP, SIG_DFL);
    execve(OWN_PROGRAM, argv, environment);
}

bool self_restart_start_worker(struct daemon_process *daemon, const char *option,
                               struct error *error)
{
    char *argv[] = {program_invocation_name, "join", alloc_string(option), NULL};
    const pid_t child = fork();
    if (child == 0) {
        signal(SIGPIPE, SIG_DFL);
        execute(argv, environ);
        _exit(EXIT_FAILURE);
    }
    daemon->worker = child < 0 ? 0 : child;
    const bool started = child > 0 || fail_errno(error, "cannot start a process");
    free(argv[2]);
    return started;
}

void self_restart(const struct daemon_process *daemon, pid_t guardian)
{
    struct words environment = {0};
    for (char **each = environ; *each; each++)
        words_add(&environment, *each);
    words_adopt(&environment, alloc_format(VARIABLE "=%d %d %d %d %d", daemon->lock, daemon->ready,
                                           daemon->logs, daemon->worker, guardian));
    fcntl(daemon->lock, F_SETFD, 0);
    fcntl(daemon->ready, F_SETFD, 0);
    execute((char *[]){program_invocation_name, "serve", NULL}, environment.items);
    words_free(&environment);
}

bool self_restart_resume(struct daemon_process *daemon, const char *directory)
{
    getrlimit(RLIMIT_NOFILE, &first_open_files);
    char *text = getenv(VARIABLE);
    if (!text)
        return false;
    daemon->lock = (int)strtol(text, &text, 10);
    daemon->ready = (int)strtol(text, &text, 10);
    daemon->logs = strtol(text, &text, 10);
    daemon->worker = (pid_t)strtol(text, &text, 10);
    const pid_t guardian = (pid_t)strtol(text, &text, 10);
    daemon->log = alloc_format("%s/log", directory);
    unsetenv(VARIABLE);
    fcntl(daemon->lock, F_SETFD, FD_CLOEXEC);
    fcntl(daemon->ready, F_SETFD, FD_CLOEXEC);
    pthread_setname_np(pthread_self(), "muster");
    /* The former guardian holds the ledger until its tasks are gone. */
    process_await(guardian, clock_steady_ms() + GUARDIAN_WAIT_MS);
    while (waitpid(-1, NULL, WNOHANG) > 0) {
    }
    return true;
}
