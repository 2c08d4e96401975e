/* How long a worker on borrowed machines stays: `join --leave-after`. */
#pragma once

#include "daemon/node_host.h"
#include "host/slurm/slurm_deadline.h"

#define TENURE_USAGE                                                                               \
    "  --leave-after TIME  leave after that long with no task, or before a Slurm job's limit\n"

/* A zeroed one never ends. */
struct tenure {
    uint64_t idle_ms;
    struct station *station;
    uv_timer_t ticker;
    struct curfew curfew;
    uint64_t orders;
    uint64_t active_ms;
};

/* text may be NULL. */
bool tenure_read(struct tenure *tenure, const char *text, struct error *error);
/* After station_start(). It stops the station when the time comes. */
void tenure_start(struct tenure *tenure, struct station *station);
/* Before station_finish(). */
void tenure_stop(struct tenure *tenure);
