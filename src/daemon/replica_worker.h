/* The slots of one of several coordinators. Its own node lasts only as long as its lead, so its
 * tasks run in a child process, which is an ordinary worker with the coordinator's name, id and
 * options. That process ends with this one, but outlasts self_restart(), and is started again if it
 * fails. */
#pragma once

#include "daemon/node_host.h"

/* The owner sets the first three fields, and zeroes the rest. */
struct replica_worker {
    struct node_host *host;
    const char *directory; /* the coordinator's */
    uint64_t id;

    uv_timer_t timer;
    uint64_t next_start_ms;
    bool has_drained; /* the host's node */
    bool is_leaving;
};

/* If the host's node has slots, it first lets their tasks finish, and then gives them up. */
void replica_worker_start(struct replica_worker *worker);
/* Has it say goodbye, and then stops the host. False if it is not running, or was told before. */
bool replica_worker_leave(struct replica_worker *worker);
/* Waits for its end. It may not have been started. */
void replica_worker_stop(struct replica_worker *worker);

/* That process is a `muster join` with this option, whose value is the coordinator's pid. */
#define REPLICA_WORKER_OPTION "--of-coordinator"

/* Its side. */
struct replica_worker_parent {
    struct node_host *host;
    pid_t pid;
    uv_timer_t timer;
};

/* Stops the host once the coordinator has gone. */
void replica_worker_watch_parent(struct replica_worker_parent *parent, struct node_host *host,
                                 const char *pid);
