/* The simulators draw all their random numbers here. It is SplitMix64, so a seed means the same on
 * every machine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rng {
    uint64_t state;
};

/* Both bounds are possible. */
uint64_t rng_between(struct rng *rng, uint64_t low, uint64_t high);
bool rng_one_in(struct rng *rng, uint64_t count);
/* Up to high, with each order of magnitude about as likely as any other. */
uint64_t rng_scale(struct rng *rng, uint64_t high);
