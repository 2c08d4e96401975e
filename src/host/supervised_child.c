#include "host/supervised_child.h"

#include "host/clock.h"
#include "host/process.h"
#include "host/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN = 126, NOT_FOUND = 127, BY_SIGNAL = 128 };

#define STOP_SIGNAL SIGRTMIN

static timer_t wake_timer;

static void block_signals(sigset_t *set, sigset_t *old)
{
    const int numbers[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,
                           SIGUSR1, SIGUSR2, SIGCHLD, STOP_SIGNAL};
    sigemptyset(set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(set, numbers[i]);
    pthread_sigmask(SIG_BLOCK, set, old);
}

/* False if it was told to stop. What a terminal sends reaches the child by itself. */
static bool await_child(pid_t child, const sigset_t *set, int *status)
{
    for (siginfo_t signal;;) {
        for (pid_t ended; (ended = waitpid(-1, status, WNOHANG)) > 0;)
            if (ended == child)
                return true;
        const int number = sigwaitinfo(set, &signal);
        if (number == STOP_SIGNAL)
            return false;
        if (number > 0 && number != SIGCHLD && signal.si_code != SI_KERNEL)
            kill(child, number);
    }
}

/* The child gets the signal when this thread dies, even if that was before it could ask. */
static pid_t fork_bound(int number, const sigset_t *mask)
{
    const pid_t parent = getpid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t child = fork();
    if (child == 0) {
        if (!signals_on_parent_death(parent, number))
            _exit(BY_SIGNAL + SIGKILL);
        pthread_sigmask(SIG_SETMASK, mask, NULL);
    }
    return child;
}

pid_t supervised_child_fork(int signal)
{
    return fork_bound(signal, NULL);
}

bool supervised_child_split(struct error *error)
{
    sigset_t set, old;
    signal(SIGCHLD, SIG_DFL);
    block_signals(&set, &old);
    const pid_t child = fork_bound(STOP_SIGNAL, &old);
    if (child < 0)
        return fail_errno(error, "cannot start a process");
    if (child == 0) {
        struct sigevent wake = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
        return timer_create(CLOCK_BOOTTIME, &wake, &wake_timer) == 0 ||
               fail_errno(error, "cannot make a timer");
    }
    int status;
    while (!await_child(child, &set, &status))
        kill(child, STOP_SIGNAL);
    if (WIFSIGNALED(status)) {
        process_end_descendants();
        signals_raise(WTERMSIG(status));
    }
    _exit(WEXITSTATUS(status));
}

int supervised_child_run(char *const *argv, char *const *environment)
{
    sigset_t set, old;
    block_signals(&set, &old);
    const pid_t child = fork_bound(SIGKILL, &old);
    if (child == 0)
        execvpe(argv[0], argv, environment);
    if (child <= 0) {
        const int code = errno;
        dprintf(STDERR_FILENO, "muster: cannot run %s: %s\n", argv[0], strerror(code));
        if (child == 0)
            _exit(code == ENOENT ? NOT_FOUND : CANNOT_RUN);
        return CANNOT_RUN;
    }
    int status;
    if (await_child(child, &set, &status))
        return WIFSIGNALED(status) ? BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
    process_end_descendants();
    return SUPERVISED_CHILD_STOPPED;
}

bool supervised_child_wake_at(uint64_t boot_ms)
{
    static bool was_set;
    struct itimerspec last;
    timer_settime(wake_timer, TIMER_ABSTIME,
                  &(struct itimerspec){.it_value = clock_deadline(boot_ms)}, &last);
    const bool in_time = !was_set || last.it_value.tv_sec || last.it_value.tv_nsec;
    was_set = true;
    return in_time;
}

void supervised_child_stop(void)
{
    kill(getpid(), STOP_SIGNAL);
}
