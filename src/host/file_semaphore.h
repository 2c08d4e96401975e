/* A counting semaphore among the processes of one machine, made of locks on ranges of one file.
 * It serves locks where there is no pool. Waiters enter in the order of their tickets, and the
 * kernel frees the place of one that dies. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct file_semaphore {
    int fd;          /* -1 unless it has joined */
    uint64_t ticket; /* higher than any before it, also across power loss */
    uint32_t seats;
    uint32_t seat; /* from 1, once it is in */
};

bool file_semaphore_join(struct file_semaphore *semaphore, const char *path, uint32_t seats,
                         struct error *error);
/* Whether it is in. It never waits. */
bool file_semaphore_try(struct file_semaphore *semaphore);
void file_semaphore_leave(struct file_semaphore *semaphore);
