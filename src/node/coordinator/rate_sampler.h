/* How fast a pool and each of its jobs go. It reads the ledger's counts once a second, and only
 * after a commit, so it costs nothing for each task and never wakes an idle pool. */
#pragma once

#include "ledger/sql.h"
#include "wire/message.h"

#include <uv.h>

enum { PULSE_SECONDS = 300 };

struct pulse {
    struct sql *sql;
    uv_timer_t timer;
    uint64_t outcomes; /* ever accepted, at the last look */
    struct {
        uint64_t second;
        uint64_t count;
    } beats[PULSE_SECONDS];
    struct map gaits; /* by job or stage */
};

void pulse_start(struct pulse *pulse, uv_loop_t *loop, struct sql *sql);
void pulse_committed(struct pulse *pulse);
/* Sets the rate and the estimate of a job and its stages. */
void pulse_estimate(const struct pulse *pulse, Wire__JobView *job);
void pulse_add_throughput(const struct pulse *pulse, Wire__Response *page);
void pulse_stop(struct pulse *pulse);
