/* Performs the effects that jobs in stages need from a coordinator's driver. It cuts tasks from
 * the output before a barrier, on libuv's pool, and sweeps away output that the next stage has
 * used. It decides nothing: core/coordinator/stage/barrier.h and retention.h say when. Whoever
 * assembles a coordinator that takes such jobs starts one. */
#pragma once

#include "daemon/barrier_input.h"
#include "node/coordinator/sweeper.h"
#include "node/node.h"

#include <stdbool.h>

/* Zeroed, it does nothing. */
struct barrier_feeder {
    struct node *node;
    struct sweeper sweeper;

    struct barrier_input input; /* its job is 0 when none is open */
    uint64_t after_task;
    uv_work_t work;
    bool working;
    Wire__Offer *offer; /* what the work has made, or NULL with the error */
    struct error error;
};

/* After node_start(). */
void barrier_feeder_start(struct barrier_feeder *feeder, struct node *node);
/* Before node_finish(). What is left is freed as the loop closes. */
void barrier_feeder_stop(struct barrier_feeder *feeder);
