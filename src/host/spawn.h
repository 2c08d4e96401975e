/* Starts one task's first process. */
#pragma once

#include "base/error.h"
#include "wire/guardian.pb-c.h"

#include <sys/resource.h>
#include <sys/types.h>

struct spawn {
    const Wire__Order *order;
    const char *marker; /* NAME=value, by which its orphans are known */
    uint32_t slot;
    bool idle;                       /* its priority */
    int descriptors[4];              /* -1 to keep the guardian's */
    const struct rlimit *open_files; /* NULL to keep the guardian's */
    pid_t pid;                       /* out; also its process group */
    int pidfd;                       /* out */
};

/* The calling thread has every signal blocked. On failure errno holds the cause. */
bool spawn_start(struct spawn *spawn, struct error *error);
