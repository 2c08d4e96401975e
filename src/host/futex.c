#include "host/futex.h"

#include "host/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void futex_ring(struct futex *futex)
{
    futex->rings++;
    if (futex->sleepers)
        syscall(SYS_futex, &futex->rings, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void futex_sleep(struct futex *futex, uint32_t rings, uint64_t timeout_us)
{
    const struct timespec timeout = clock_timespec(timeout_us);
    futex->sleepers++;
    syscall(SYS_futex, &futex->rings, FUTEX_WAIT, rings, &timeout, NULL, 0);
    futex->sleepers--;
}
