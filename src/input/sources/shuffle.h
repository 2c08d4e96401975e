/* A random order of any number of things, in no memory. */
#pragma once

#include <stdint.h>

/* For each seed, a permutation of the numbers below count. */
uint64_t shuffle_index(uint64_t index, uint64_t count, uint64_t seed);
