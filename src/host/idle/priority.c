#include "host/idle/priority.h"

#include "host/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Unprivileged users of a machine share ten changes of a session's weight a second. */
enum { WEIGHT_RETRY_MS = 50, WEIGHT_TRIES = 40 };

/* The headers of Linux 4.18 lack these. */
enum { IOPRIO_WHO_PROCESS = 1, IOPRIO_CLASS_IDLE = 3, IOPRIO_CLASS_SHIFT = 13 };

void priority_start_session(void)
{
    /* A group's leader cannot start a session. */
    setpgid(0, getpgid(getppid()));
    if (setsid() < 0)
        setpgid(0, 0);
}

static void weigh_session(pid_t leader, int nice, int tries)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/autogroup", leader);
    const int fd = getsid(leader) == leader ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    while (dprintf(fd, "%d", nice) < 0 && errno == EAGAIN && --tries > 0)
        clock_sleep_ms(WEIGHT_RETRY_MS);
    close(fd);
}

void priority_lower_session(void)
{
    weigh_session(getpid(), 19, WEIGHT_TRIES);
}

void priority_restore_session(pid_t leader)
{
    weigh_session(leader, 0, 1);
}

__attribute__((no_sanitize_address)) void priority_lower_thread(void)
{
    const struct sched_param none = {0};
    sched_setscheduler(0, SCHED_IDLE, &none);
    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_CLASS_IDLE << IOPRIO_CLASS_SHIFT);
}
