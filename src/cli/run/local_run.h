/* A planned run on this machine: one node, which is client, coordinator and worker at once. */
#pragma once

#include "cli/run/progress_display.h"
#include "host/slurm/slurm_deadline.h"
#include "loop/loop.h"
#include "node/node.h"

struct local {
    struct plan *plan;
    uv_loop_t loop;
    bool loop_open;
    struct guardian *guardian;
    struct node *node;
    struct client *client;
    struct store *store; /* NULL without SSH hosts or ranks, as is run hosts */
    struct run_hosts *run_hosts;
    struct loop_signals signals;
    uv_timer_t ticker;
    struct progress_display progress_display;
    uint64_t give_up_ms; /* after a cancel; else 0 */
    int fatal_signal;
    struct slurm_deadline slurm_deadline;
    bool out_of_time;
    bool stuck; /* a thread is, so nothing may be freed */
};

/* Returns when no task is left and the ledger is whole. False if the node itself failed. */
bool local_run(struct local *local, struct plan *plan, struct error *error);
void local_free(struct local *local);
