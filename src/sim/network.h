/* Real cores on a network with no faults, on a virtual clock of microseconds. `sim batch`,
 * `sim lock` and the fuzzer run on it; sim/cluster is the network that has faults.
 *
 * The network keeps each core's timer, and makes its writes and voter records durable. Every other
 * effect goes to the owner's handler, which decides where and when a message arrives. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"
#include "core/core.h"
#include "sim/event_queue.h"

struct ledger;

struct network_node {
    struct network *network;
    uint64_t id;
    struct core *core;
    uint64_t wake_ms;
    uint64_t voter_records;
};

/* Zeroed but for the first three members, it is ready. */
struct network {
    void *context;
    void (*on_effect)(void *context, struct network_node *node, const struct effect *effect);
    struct ledger *ledger; /* the coordinator's, which it borrows; NULL if nothing is written */

    struct event_queue event_queue;
    struct map nodes; /* by id */
    struct buffer uncommitted;
    uint64_t writes;
    bool done;   /* set it to end network_run() */
    bool failed; /* the ledger has refused a write, and error says why */
    struct error error;
};

struct network_node *network_add(struct network *network, uint64_t id);
/* Adds a worker, and links it to the coordinator, which must be the first to join. */
struct network_node *network_join(struct network *network, uint64_t id, uint32_t slots);
/* The same, for a worker with those slots and resources. */
struct network_node *network_join_with(struct network *network, uint64_t id, Wire__Hello capacity);
void network_step(struct network_node *node, struct event event);
/* Steps the node after the delay. The message of an EVENT_MESSAGE is copied; any other pointer in
 * the event must last. */
void network_post(struct network_node *node, uint64_t delay_us, struct event event);
/* The action takes over the subject, which free() gets instead if the network ends first. */
void network_after(struct network *network, uint64_t delay_us, action *act, void *subject);
/* Runs for that long, or with NEVER until nothing is left to happen. */
void network_run(struct network *network, uint64_t duration_us);
void network_free(struct network *network);
