#include "host/guardian/alarm.h"

#include "host/clock.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static void do_nothing(int number)
{
    (void)number;
}

bool alarm_open(struct alarm *alarm)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid); /* glibc 2.36 has no public name for it */
    alarm->open = timer_create(CLOCK_MONOTONIC, &event, &alarm->timer) == 0;
    return alarm->open;
}

void alarm_set(const struct alarm *alarm, uint32_t interval_ms)
{
    const struct timespec interval = clock_timespec(interval_ms * UINT64_C(1000));
    timer_settime(alarm->timer, 0, &(struct itimerspec){interval, interval}, NULL);
}

void alarm_close(struct alarm *alarm)
{
    if (alarm->open)
        timer_delete(alarm->timer);
    alarm->open = false;
}
