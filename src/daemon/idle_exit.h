/* Carries out `muster join --leave-after`. It stops the worker's node host once that has had no
 * task for the given time, or shortly before its Slurm job's time limit. */
#pragma once

#include "daemon/node_host.h"
#include "host/slurm/slurm_deadline.h"

/* A zeroed one never stops the worker. */
struct idle_exit {
    uint64_t idle_ms;
    struct node_host *node_host;
    uv_timer_t ticker;
    struct slurm_deadline slurm_deadline;
    uint64_t orders;
    uint64_t active_ms;
};

/* text may be NULL. */
bool idle_exit_read(struct idle_exit *idle_exit, const char *text, struct error *error);
/* After node_host_start(). It stops the node host when the time comes. */
void idle_exit_start(struct idle_exit *idle_exit, struct node_host *node_host);
/* Before node_host_finish(). */
void idle_exit_stop(struct idle_exit *idle_exit);
