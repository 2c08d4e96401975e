/* Removes the blobs that are not pinned and that no job in the ledger refers to, on libuv's
 * pool. It is started when the core asks with EFFECT_SWEEP, and when a user has removed a job.
 * One sweep runs at a time, and a request during one brings another after it. The workers are told
 * what has gone. */
#pragma once

#include "node/node.h"

#include <stdatomic.h>
#include <uv.h>

struct sweeper {
    struct node *node;
    const char *ledger_path;
    void *context;
    /* trouble is NULL unless the ledger could not be read. */
    void (*swept)(void *context, const char *trouble);

    uint64_t finished; /* sweeps so far */
    uv_work_t work;
    bool running;
    bool again;
    atomic_bool stopped;
    struct buffer removed_keys;
    bool failed;
    struct error error;
};

/* Returns what finished will be once a sweep that begins after this call is over. */
uint64_t sweeper_start(struct sweeper *sweeper);
/* Cuts a sweep short, and calls nothing any more. */
void sweeper_stop(struct sweeper *sweeper);
