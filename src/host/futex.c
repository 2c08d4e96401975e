#include "host/futex.h"

#include "host/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void bell_ring(struct bell *bell)
{
    bell->rings++;
    if (bell->sleepers)
        syscall(SYS_futex, &bell->rings, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void bell_sleep(struct bell *bell, uint32_t rings, uint64_t timeout_us)
{
    const struct timespec timeout = clock_timespec(timeout_us);
    bell->sleepers++;
    syscall(SYS_futex, &bell->rings, FUTEX_WAIT, rings, &timeout, NULL, 0);
    bell->sleepers--;
}
