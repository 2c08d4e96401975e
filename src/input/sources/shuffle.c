#include "input/sources/shuffle.h"

#include "base/hash.h"

#include <assert.h>

/* Narrower halves, or fewer rounds, favour some orders of a short list. */
enum { MIN_HALF_BITS = 4, MAX_HALF_BITS = 32, ROUNDS = 8 };

/* A Feistel network is a permutation whatever its round function is. */
static uint64_t permute(uint64_t index, unsigned half_bits, uint64_t key)
{
    const uint64_t mask = (UINT64_C(1) << half_bits) - 1;
    uint64_t left = index >> half_bits;
    uint64_t right = index & mask;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        const uint64_t mixed = left ^ (hash_mix(key + (round << MAX_HALF_BITS) + right) & mask);
        left = right;
        right = mixed;
    }
    return left << half_bits | right;
}

uint64_t shuffle_index(uint64_t index, uint64_t count, uint64_t seed)
{
    assert(index < count);
    unsigned half_bits = MIN_HALF_BITS;
    while (half_bits < MAX_HALF_BITS && count >> (2 * half_bits) != 0)
        half_bits++;
    /* The cycle through index comes back below count, at the latest at index itself. */
    do
        index = permute(index, half_bits, hash_mix(seed));
    while (index >= count);
    return index;
}
