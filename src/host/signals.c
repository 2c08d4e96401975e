#include "host/signals.h"

#include "base/alloc.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

int signals_open(void)
{
    /* It would kill us before the ledger is closed. */
    signal(SIGPIPE, SIG_IGN);
    static const int handled[] = {SIGINT, SIGTERM, SIGQUIT, SIGTSTP, SIGUSR1};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaddset(&set, handled[i]);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* unless under nohup */
        sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

int signals_next(int fd)
{
    struct signalfd_siginfo information;
    if (read(fd, &information, sizeof information) != (ssize_t)sizeof information)
        return 0;
    return (int)information.ssi_signo;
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
