/* How fast a pool and each of its jobs go. It reads the ledger's counts once a second, and only
 * after a commit, so it costs nothing for each task and never wakes an idle pool. */
#pragma once

#include "ledger/sql.h"
#include "wire/message.h"

#include <uv.h>

enum { RATE_SAMPLER_SECONDS = 300 };

struct rate_sampler {
    struct sql *sql;
    uv_timer_t timer;
    uint64_t outcomes; /* ever accepted, at the last look */
    struct {
        uint64_t second;
        uint64_t count;
    } seconds[RATE_SAMPLER_SECONDS];
    struct map paces; /* by job or stage */
};

void rate_sampler_start(struct rate_sampler *rate_sampler, uv_loop_t *loop, struct sql *sql);
void rate_sampler_committed(struct rate_sampler *rate_sampler);
/* Sets the rate and the estimate of a job and its stages. */
void rate_sampler_estimate(const struct rate_sampler *rate_sampler, Wire__JobView *job);
void rate_sampler_add_throughput(const struct rate_sampler *rate_sampler, Wire__Response *page);
void rate_sampler_stop(struct rate_sampler *rate_sampler);
