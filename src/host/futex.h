/* A count that threads, or processes that share its memory, sleep on until it changes. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct futex {
    _Atomic uint32_t rings;
    _Atomic uint32_t sleepers;
};

/* It makes a system call only if somebody sleeps. */
void futex_ring(struct futex *futex);
/* Returns at once unless the bell has rung exactly so often. */
void futex_sleep(struct futex *futex, uint32_t rings, uint64_t timeout_us);
