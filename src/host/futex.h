/* A counter on which threads, or processes that share its memory, sleep until it changes.
 * libmuster uses it to wait for messages. To miss no wake-up, read the counter, look for work,
 * and then sleep with the value that was read. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct futex {
    _Atomic uint32_t rings;
    _Atomic uint32_t sleepers;
};

/* Adds one, and wakes every sleeper. It makes a system call only if there is one. */
void futex_ring(struct futex *futex);
/* Returns at once unless the counter still equals rings. */
void futex_sleep(struct futex *futex, uint32_t rings, uint64_t timeout_us);
