#include "sim/rng.h"

#include "base/hash.h"

static uint64_t roll(struct dice *dice)
{
    return hash_mix(dice->state += UINT64_C(0x9e3779b97f4a7c15));
}

uint64_t dice_between(struct dice *dice, uint64_t low, uint64_t high)
{
    return low + roll(dice) % (high - low + 1);
}

bool dice_one_in(struct dice *dice, uint64_t count)
{
    return roll(dice) % count == 0;
}

uint64_t dice_scale(struct dice *dice, uint64_t high)
{
    const uint64_t top_bit = 63 - (uint64_t)__builtin_clzll(high | 1);
    return dice_between(dice, 0, high >> dice_between(dice, 0, top_bit));
}
