#include "sim/rng.h"

#include "base/hash.h"

static uint64_t roll(struct rng *rng)
{
    return hash_mix(rng->state += UINT64_C(0x9e3779b97f4a7c15));
}

uint64_t rng_between(struct rng *rng, uint64_t low, uint64_t high)
{
    return low + roll(rng) % (high - low + 1);
}

bool rng_one_in(struct rng *rng, uint64_t count)
{
    return roll(rng) % count == 0;
}

uint64_t rng_scale(struct rng *rng, uint64_t high)
{
    const uint64_t top_bit = 63 - (uint64_t)__builtin_clzll(high | 1);
    return rng_between(rng, 0, high >> rng_between(rng, 0, top_bit));
}
