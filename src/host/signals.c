#include "host/signals.h"

#include "base/alloc.h"

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { CANCEL_WAIT_MS = 500 };

int signals_open(void)
{
    /* It would kill us before the ledger is closed. */
    signal(SIGPIPE, SIG_IGN);
    static const int handled[] = {SIGINT, SIGTERM, SIGQUIT, SIGTSTP, SIGUSR1, SIGUSR2, SIGXCPU};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaddset(&set, handled[i]);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* unless under nohup */
        sigaddset(&set, SIGHUP);
    if (getenv("SLURM_JOB_ID"))
        sigaddset(&set, SIGCONT);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signals_open_set(&set);
}

int signals_open_set(const sigset_t *set)
{
    return signalfd(-1, set, SFD_NONBLOCK | SFD_CLOEXEC);
}

bool signals_on_parent_death(pid_t parent, int number)
{
    return prctl(PR_SET_PDEATHSIG, number) == 0 && getppid() == parent;
}

/* Slurm cancels a job with SIGCONT to every process, and then SIGTERM to each in turn. A task may
 * get its turn before we do, and its end must not pass for a result, so we await ours. */
static int read_next(int fd, bool with_warnings)
{
    struct signalfd_siginfo information;
    while (read(fd, &information, sizeof information) == (ssize_t)sizeof information) {
        /* A scheduler's warning is for the tasks, but a limit on our own CPU time is not. */
        if (!with_warnings &&
            (information.ssi_signo == SIGUSR2 ||
             (information.ssi_signo == SIGXCPU && information.ssi_code != SI_KERNEL)))
            continue;
        if (information.ssi_signo != SIGCONT)
            return (int)information.ssi_signo;
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, CANCEL_WAIT_MS);
    }
    return 0;
}

int signals_next(int fd)
{
    return read_next(fd, false);
}

int signals_next_with_warnings(int fd)
{
    return read_next(fd, true);
}

#define NAMED(name) [SIG##name] = #name

const char *signals_name(int number)
{
    static const char *const names[NSIG] = {
        NAMED(HUP),  NAMED(INT),    NAMED(QUIT), NAMED(ILL),    NAMED(TRAP), NAMED(ABRT),
        NAMED(BUS),  NAMED(FPE),    NAMED(KILL), NAMED(USR1),   NAMED(SEGV), NAMED(USR2),
        NAMED(PIPE), NAMED(ALRM),   NAMED(TERM), NAMED(STKFLT), NAMED(CHLD), NAMED(CONT),
        NAMED(STOP), NAMED(TSTP),   NAMED(TTIN), NAMED(TTOU),   NAMED(URG),  NAMED(XCPU),
        NAMED(XFSZ), NAMED(VTALRM), NAMED(PROF), NAMED(WINCH),  NAMED(POLL), NAMED(PWR),
        NAMED(SYS)};
    return number > 0 && number < NSIG ? names[number] : NULL;
}

void signals_raise(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}
