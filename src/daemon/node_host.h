/* A process's one node, with the guardian, event loop, signals and store that it needs. Every
 * command that runs tasks assembles its node here: a local run and a local job call the steps
 * themselves, and serve, join and agent call them through node_host_open(), node_host_start() and
 * node_host_end(). The node host is the context of every hook, so a command's own struct begins
 * with it. It starts zeroed, and needs the last three steps even after a failure. */
#pragma once

#include "client/daemon_process.h"
#include "daemon/idle_options.h"
#include "daemon/sandbox_flags.h"
#include "host/machine.h"
#include "host/pressure.h"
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
    enum machine_unit cpu_unit; /* what counts as a core for slots */
    struct pressure_limits pressure;
    const struct slurm_allocation *slurm_allocation; /* of a rank */
    struct idle_options idle;
    struct sandbox_options sandbox;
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
    struct guardian *guardian;
    struct store *store;
    struct node *node;
    uv_loop_t loop;
    bool loop_open;
    bool running;
    struct loop_signals signals;
    void (*on_signal)(void *context, int number); /* hears all but SIGTSTP, which suspends */
    bool failed;
    struct error error; /* the first failure */

    /* For node_host_watch_pressure(). */
    struct pressure_limits limits;
    struct pressure pressure;
    uv_timer_t pressure_timer;
    bool has_suspended;

    /* The rest is used only by serve, join and agent. */
    struct daemon_process daemon; /* serve and join start and free it */
    Wire__Hello *capacity;
    struct words gpus;
    uint64_t cache_bytes;
    struct owner_monitor_options idle;
    struct owner_monitor *owner_monitor;
    const struct sandbox_options *sandbox_options;
    struct sandbox_policy *sandbox_policy; /* NULL for an agent, which has no users */
};

/* The steps, in their order. */

/* Starts the guardian and the loop. It forks, so it comes before any thread or socket. */
bool node_host_prepare(struct node_host *host, const char *tmpdir, enum guardian_sharing sharing,
                       struct error *error);
/* A node with no links needs none. With no directory, the store ends with the guardian's spool. */
bool node_host_open_store(struct node_host *host, const char *directory, bool durable,
                          uint64_t cache_bytes, struct error *error);
/* Takes over the signals, and makes the node from parts and from what the host has. Unless they are
 * given, the hook failed stops the host, and reporting checks for signals. The caller has set
 * on_signal, and then calls node_start(). */
bool node_host_assemble(struct node_host *host, struct node_parts parts,
                        struct lock_endpoint lock_endpoint, struct error *error);
/* From now on it holds back or suspends this machine's tasks by the host's limits, if it has any.
 */
void node_host_watch_pressure(struct node_host *host);
/* Runs the loop until it is stopped, unless the host has failed already. */
void node_host_run(struct node_host *host);
/* Commits the ledger. The caller then closes its links. */
void node_host_finish(struct node_host *host);
/* Lets closing links deliver, and ends the tasks; see guardian_end(). */
void node_host_close(struct node_host *host, bool spare_leftovers);
void node_host_free(struct node_host *host);

/* Ends node_host_run(). why is NULL unless it is a failure. */
void node_host_stop(struct node_host *host, const char *why);
/* Handles pending signals. It is also called before a task's end is reported, since a task that
 * the same signal stopped has not finished. */
void node_host_check_signals(void *context);

/* node_host_daemon.c: for serve, join and agent. */

/* Reads the options, and prepares the host. */
bool node_host_open(struct node_host *host, const struct node_host_options *options,
                    struct error *error);
/* Opens the store, and assembles and starts the node. store_directory may be NULL, as above. */
bool node_host_start(struct node_host *host, struct node_parts parts, const char *store_directory,
                     struct error *error);
/* Writes a line, with the time, to standard error. */
void node_host_log(void *host, const char *text);
/* Tells the coordinator that this worker is leaving, so that its tasks go elsewhere at once. */
void node_host_say_goodbye(struct node_host *host);
/* Closes and frees the host, says what failed, and returns the exit status. */
int node_host_end(struct node_host *host);
