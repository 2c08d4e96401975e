/* Carries out a planned run for `muster run`, with one node that is its client, its coordinator
 * and a worker at once. SSH hosts and ranks join that node as further workers. */
#pragma once

#include "cli/run/progress_display.h"
#include "daemon/node_host.h"
#include "host/slurm/slurm_deadline.h"

struct local_run {
    struct node_host host;
    struct plan *plan;
    struct client *client;
    struct run_hosts *run_hosts; /* NULL without SSH hosts or ranks, as is the store */
    uv_timer_t ticker;
    struct progress_display progress_display;
    uint64_t give_up_ms; /* after a cancel; else 0 */
    int fatal_signal;
    struct slurm_deadline slurm_deadline;
    bool out_of_time;
    bool has_told_of_limit;
    bool stuck; /* a thread is still blocked, so nothing may be freed */
};

/* Returns when no task is left and the ledger is whole. False if the node itself failed. */
bool local_run_execute(struct local_run *local, struct plan *plan, struct error *error);
void local_run_free(struct local_run *local);
