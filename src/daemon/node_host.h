/* What serve, join and agent share: a node with slots that runs until it is told to stop. */
#pragma once

#include "client/daemon_process.h"
#include "daemon/idle_options.h"
#include "host/slurm/slurm_allocation.h"
#include "loop/loop.h"
#include "node/net/peers.h"

/* As typed; NULL when not given. */
struct node_host_options {
    const char *name;
    const char *slots;
    const char *cache_size;
    const char *voters;
    bool passing; /* it will leave for good */
    struct words have;
    const struct slurm_allocation *slurm_allocation; /* of a rank */
    struct idle_options idle;
};

/* clang-format off */
#define NODE_HOST_FLAGS(options) \
    {"--name", "NAME", "what the pool calls this node (default: the host's name)", \
     .value = &(options)->name}, \
    {"--slots", "N", "tasks at once (default: one for each core), as -j takes it; 0 runs none", \
     .value = &(options)->slots}, \
    {"--have", "NAME=N", "a resource that tasks can --need, or cpus, mem or gpus", \
     .values = &(options)->have}
/* clang-format on */

struct node_host {
    struct daemon_process daemon; /* of serve and join, which start and free it */
    Wire__Hello *capacity;
    struct words gpus;
    uint64_t cache_bytes;
    struct guardian *guardian;
    struct store *store;
    struct node *node;
    struct owner_monitor_options idle;
    struct owner_monitor *owner_monitor;
    uv_loop_t loop;
    bool loop_open;
    bool running;
    struct loop_signals signals;
    bool failed;
    struct error error;
};

/* Reads the options, and starts the guardian and the loop. It forks, so it comes before any
 * thread or socket. The node host needs node_host_end() even after a failure. */
bool node_host_open(struct node_host *node_host, const struct node_host_options *options,
                    struct error *error);
/* Makes the node from parts, adding what the node host has. The hooks' context is the node host,
 * which a command's own struct should begin with. store_directory is NULL for a temporary one. */
bool node_host_start(struct node_host *node_host, struct node_parts parts,
                     const char *store_directory, struct error *error);
/* Until a signal comes or node_host_stop() is called. */
void node_host_run(struct node_host *node_host);
/* why is NULL unless it is a failure. */
void node_host_stop(struct node_host *node_host, const char *why);
/* Writes a line, with the time, to standard error. */
void node_host_log(void *node_host, const char *text);
/* A worker's last word: its tasks can go elsewhere at once. */
void node_host_say_goodbye(struct node_host *node_host);
/* Commits the ledger. The caller then closes its links. */
void node_host_finish(struct node_host *node_host);
/* Lets closing links deliver, ends the tasks, frees everything, says what failed, and returns the
 * exit status. */
int node_host_end(struct node_host *node_host);
