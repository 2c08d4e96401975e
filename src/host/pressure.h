/* Tells whether this machine swaps and how busy its disks are, and suspends a run's tasks
 * while memory is short. It serves --noswap, --limit and --memsuspend. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Each is 0 if it was not given. */
struct pressure_limits {
    bool no_swap;
    uint32_t io_percent;    /* --limit "io N" */
    uint64_t suspend_bytes; /* --memsuspend */
};

/* A zeroed one is ready. Its first sample only sets the starting point. */
struct pressure {
    uint64_t sampled_ms; /* on clock_steady_ms() */
    /* Between the last two samples: */
    bool swaps;            /* pages went both in and out */
    uint32_t disk_percent; /* of the time, for the busiest disk */

    uint64_t pages_in, pages_out;
    struct buffer disks; /* the kernel's last table */
};

/* Takes a sample from the texts of /proc/vmstat and /proc/diskstats. */
void pressure_update(struct pressure *pressure, const char *memory, const char *disks,
                     uint64_t now_ms);
/* Whether no task should start. It takes a new sample once a second. */
bool pressure_is_over(struct pressure *pressure, const struct pressure_limits *limits);
void pressure_free(struct pressure *pressure);

/* Stops and continues the process groups that the guardian's children lead. All run while twice
 * the reserve is free, and only the oldest while less than the reserve is. Returns whether any is
 * stopped, which the next call must be told. */
bool pressure_suspend(pid_t guardian, uint64_t reserve_bytes, bool has_stopped);
