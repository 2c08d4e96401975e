#include "host/priority.h"

#include "host/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/ioprio.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Unprivileged users of a machine share ten changes of a session's weight a second. */
enum { WEIGHT_RETRY_MS = 50, WEIGHT_TRIES = 40 };

void priority_lower_session(void)
{
    /* A group's leader cannot start a session. */
    setpgid(0, getpgid(getppid()));
    if (setsid() < 0) {
        setpgid(0, 0);
        return;
    }
    const int fd = open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    for (int i = 0; i < WEIGHT_TRIES && write(fd, "19", 2) < 0 && errno == EAGAIN; i++)
        clock_sleep_ms(WEIGHT_RETRY_MS);
    close(fd);
}

__attribute__((no_sanitize_address)) void priority_lower_thread(void)
{
    const struct sched_param none = {0};
    sched_setscheduler(0, SCHED_IDLE, &none);
    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_CLASS_IDLE << IOPRIO_CLASS_SHIFT);
}
