/* Does for a coordinator's jobs in stages what its core cannot: it makes tasks from the output
 * before a barrier, and sweeps away output that the next stage has used. */
#pragma once

#include "daemon/barrier_input.h"
#include "node/coordinator/sweeper.h"
#include "node/node.h"

/* Zeroed, it does nothing. */
struct barrier_feeder {
    struct node *node;
    const char *ledger_path;
    struct sweeper sweeper;
    uint64_t swept_bytes;

    struct barrier_input barrier_input; /* one at a time; its job is 0 when there is none */
    uint64_t last_task;
    Wire__Offer *offer; /* the last, which pins its blobs until it is durable */
    uv_work_t work;
    bool working;
    struct error error;
};

/* After node_start(). */
void barrier_feeder_start(struct barrier_feeder *barrier_feeder, struct node *node);
/* The node's hook of the same name. */
void barrier_feeder_committed(struct barrier_feeder *barrier_feeder);
/* Before node_finish(). What is left is freed as the loop closes. */
void barrier_feeder_stop(struct barrier_feeder *barrier_feeder);
