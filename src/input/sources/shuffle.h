/* Gives --shuf a random order of any number of combinations, computed one index at a time and so
 * in no memory. One seed always gives the same order. */
#pragma once

#include <stdint.h>

/* For each seed, a permutation of the numbers below count. */
uint64_t shuffle_index(uint64_t index, uint64_t count, uint64_t seed);
