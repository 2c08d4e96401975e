/* Removes the blobs that are not pinned and that no job in the ledger refers to, on libuv's
 * pool. It is started when the core asks with EFFECT_SWEEP, and when a user has removed a job.
 * One sweep runs at a time, and a request during one brings another after it. */
#pragma once

#include "store/store.h"

#include <stdatomic.h>
#include <uv.h>

struct sweeper {
    uv_loop_t *loop;
    struct store *store;
    const char *ledger_path;
    void *context;
    /* trouble is NULL unless the ledger could not be read. */
    void (*swept)(void *context, const char *trouble);

    uint64_t finished; /* sweeps so far */
    uv_work_t work;
    bool running;
    bool again;
    atomic_bool stopped;
    bool failed;
    struct error error;
};

/* Returns what finished will be once a sweep that begins after this call is over. */
uint64_t sweeper_start(struct sweeper *sweeper);
/* Cuts a sweep short, and calls nothing any more. */
void sweeper_stop(struct sweeper *sweeper);
