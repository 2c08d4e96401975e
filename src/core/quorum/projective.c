/* Singer's construction. A linear recurrence over GF(k), of degree s + 1, maps hyperplanes to
 * hyperplanes. If its state visits every point, the steps at which it gives 0 are one of them. */
#include "core/quorum/projective.h"

#include "base/alloc.h"

#include <stdbool.h>
#include <stdlib.h>

/* An element is a polynomial in x, whose coefficients are its digits in base prime. */
struct field {
    uint32_t prime;
    uint32_t order;
    uint32_t *powers; /* of x */
    uint32_t *logarithms;
};

/* 0 unless the number is a power of one prime. */
static uint32_t prime_of(uint32_t number)
{
    uint32_t prime = 2;
    while (number % prime)
        prime++;
    while (number % prime == 0)
        number /= prime;
    return number == 1 ? prime : 0;
}

static uint32_t add_multiple(const struct field *field, uint32_t a, uint32_t b, uint32_t times)
{
    uint32_t sum = 0;
    for (uint32_t place = 1; place < field->order; place *= field->prime)
        sum += (a / place + b / place * times) % field->prime * place;
    return sum;
}

static uint32_t multiply(const struct field *field, uint32_t a, uint32_t b)
{
    return a && b
               ? field->powers[(field->logarithms[a] + field->logarithms[b]) % (field->order - 1)]
               : 0;
}

/* Whether x generates the field, if its first power with too many digits stands for overflow. */
static bool tabulate(const struct field *field, uint32_t overflow)
{
    uint32_t element = 1;
    for (uint32_t exponent = 0; exponent < field->order - 1; exponent++) {
        if (exponent > 0 && element == 1)
            return false;
        field->powers[exponent] = element;
        field->logarithms[element] = exponent;
        element *= field->prime;
        element = add_multiple(field, element % field->order, overflow, element / field->order);
    }
    return element == 1;
}

/* The recurrence's coefficients are its digits in base k. False if it misses a point. */
static bool trace(struct strategy *strategy, const struct field *field, uint64_t recurrence)
{
    const uint32_t last = strategy->spec.ways;
    uint32_t coefficients[STRATEGY_MAX_WAYS + 1] = {0}, state[STRATEGY_MAX_WAYS + 2] = {0};
    for (uint32_t i = 0; i <= last; i++, recurrence /= field->order)
        coefficients[i] = (uint32_t)(recurrence % field->order);
    state[last] = 1;
    strategy->hyperplane_size = 0;
    for (uint32_t point = 0; coefficients[0]; point++) {
        if (state[0] == 0)
            strategy->hyperplane[strategy->hyperplane_size++] = point;
        uint32_t next = 0, others = 0;
        for (uint32_t i = 0; i <= last; i++)
            next = add_multiple(field, next, multiply(field, coefficients[i], state[i]), 1);
        for (uint32_t i = 0; i < last; i++)
            others |= state[i] = state[i + 1];
        state[last] = next;
        if (!others) /* a multiple of the first state, so the same point */
            return point + 1 == strategy->points;
    }
    return false;
}

void projective_lay_out(struct strategy *strategy)
{
    struct field field = {.order = 1};
    do {
        field.prime = prime_of(++field.order);
        strategy->points = 1;
        for (uint32_t i = 0; i < strategy->spec.ways; i++)
            strategy->points = strategy->points * field.order + 1;
    } while (!field.prime || strategy->points < strategy->groups);
    strategy->order = field.order;
    strategy->hyperplane = alloc_zeroed(strategy->points / field.order, sizeof(uint32_t));
    field.powers = alloc_zeroed(field.order, sizeof(uint32_t));
    field.logarithms = alloc_zeroed(field.order, sizeof(uint32_t));
    for (uint32_t overflow = 1; !tabulate(&field, overflow); overflow++)
        continue;
    for (uint64_t recurrence = 1; !trace(strategy, &field, recurrence); recurrence++)
        continue;
    free(field.powers);
    free(field.logarithms);
}
