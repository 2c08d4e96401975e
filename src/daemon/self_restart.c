#include "daemon/self_restart.h"

#include "base/words.h"
#include "host/clock.h"
#include "host/kernel/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* It holds two descriptors, and whether standard error is the log. */
#define VARIABLE "MUSTER_RESTARTED"

enum { CHILDREN_WAIT_MS = 10000, CHILDREN_CHECK_MS = 5 };

void self_restart(const struct daemon_process *daemon)
{
    struct words environment = {0};
    for (char **each = environ; *each; each++)
        words_add(&environment, *each);
    words_adopt(&environment,
                alloc_format(VARIABLE "=%d %d %d", daemon->lock, daemon->ready, daemon->logs));
    fcntl(daemon->lock, F_SETFD, 0);
    fcntl(daemon->ready, F_SETFD, 0);
    /* Signals stay blocked, so none is lost. One that is ignored would pass for nohup's. */
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    if (sigismember(&blocked, SIGHUP))
        signal(SIGHUP, SIG_DFL);
    execve(OWN_PROGRAM, (char *[]){program_invocation_name, "serve", NULL}, environment.items);
    words_free(&environment);
}

bool self_restart_resume(struct daemon_process *daemon, const char *directory)
{
    char *text = getenv(VARIABLE);
    if (!text)
        return false;
    daemon->lock = (int)strtol(text, &text, 10);
    daemon->ready = (int)strtol(text, &text, 10);
    daemon->logs = strtol(text, &text, 10);
    daemon->log = alloc_format("%s/log", directory);
    unsetenv(VARIABLE);
    fcntl(daemon->lock, F_SETFD, FD_CLOEXEC);
    fcntl(daemon->ready, F_SETFD, FD_CLOEXEC);
    pthread_setname_np(pthread_self(), "muster");
    /* The former guardian holds the ledger until its tasks are gone. */
    const uint64_t until_ms = clock_steady_ms() + CHILDREN_WAIT_MS;
    for (pid_t child; (child = waitpid(-1, NULL, WNOHANG)) >= 0 && clock_steady_ms() < until_ms;)
        if (!child)
            clock_sleep_ms(CHILDREN_CHECK_MS);
    return true;
}
