/* A semaphore of this machine, in locks on ranges of one file. Waiters get in in the order of their
 * tickets, and the kernel frees the place of one that dies. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct turnstile {
    int fd;          /* -1 unless it has joined */
    uint64_t ticket; /* higher than any before it, also across power loss */
    uint32_t seats;
    uint32_t seat; /* from 1, once it is in */
};

bool turnstile_join(struct turnstile *turnstile, const char *path, uint32_t seats,
                    struct error *error);
/* Whether it is in. It never waits. */
bool turnstile_try(struct turnstile *turnstile);
void turnstile_leave(struct turnstile *turnstile);
