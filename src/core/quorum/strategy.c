#include "core/quorum/strategy.h"

#include "base/alloc.h"
#include "core/quorum/projective.h"

#include <assert.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static uint32_t divide_up(uint32_t count, uint32_t by)
{
    return (count + by - 1) / by;
}

double strategy_weight(const struct strategy *strategy, uint32_t party)
{
    return strategy->spec.weights[party] * strategy->spec.repeats[party];
}

/* Among equals, the last. */
static uint32_t heaviest_party(const struct strategy *strategy)
{
    uint32_t heaviest = 0;
    for (uint32_t party = 1; party < strategy->spec.ways; party++)
        if (strategy_weight(strategy, party) >= strategy_weight(strategy, heaviest))
            heaviest = party;
    return heaviest;
}

/* Turns to the next sides that cover the groups with none longer than it need be. */
static bool next_sides(uint32_t *sides, uint32_t ways, uint32_t groups)
{
    uint32_t left[STRATEGY_MAX_WAYS + 1] = {groups};
    for (uint32_t party = 0; party < ways; party++)
        left[party + 1] = divide_up(left[party], sides[party]);
    for (uint32_t party = ways - 1; party-- > 0; sides[party] = 1)
        if (left[party + 1] > 1) {
            sides[party] = divide_up(left[party], left[party + 1] - 1);
            sides[ways - 1] = divide_up(left[party], sides[party]);
            return true;
        }
    return false;
}

static void choose_sides(struct strategy *strategy, bool weighted)
{
    const uint32_t ways = strategy->spec.ways;
    uint32_t sides[STRATEGY_MAX_WAYS] = {0};
    for (uint32_t party = 0; party < ways; party++)
        sides[party] = party + 1 < ways ? 1 : strategy->groups;
    double least = INFINITY;
    do {
        uint32_t points = 1;
        double cost = 0;
        for (uint32_t party = 0; party < ways; party++)
            points *= sides[party];
        for (uint32_t party = 0; party < ways; party++)
            cost += (weighted ? strategy_weight(strategy, party) : 1) * points / sides[party];
        if (cost < least || (cost == least && points < strategy->points)) {
            least = cost;
            strategy->points = points;
            memcpy(strategy->sides, sides, sizeof sides);
        }
    } while (next_sides(sides, ways, strategy->groups));
}

void strategy_init(struct strategy *strategy, const struct strategy_spec *spec)
{
    assert(spec->ways >= 2 && spec->ways <= STRATEGY_MAX_WAYS);
    assert(spec->survives < spec->nodes && spec->nodes <= STRATEGY_MAX_NODES);
    *strategy = (struct strategy){*spec, divide_up(spec->nodes, spec->survives + 1), .points = 1};
    for (uint32_t party = 0; party < spec->ways; party++) {
        strategy->spec.weights[party] = spec->weights[party] > 0 ? spec->weights[party] : 1;
        strategy->spec.repeats[party] = spec->repeats[party] ? spec->repeats[party] : 1;
        strategy->sides[party] = 1;
    }
    switch (spec->kind) {
    case STRATEGY_CENTRAL:
        strategy->groups = 1;
        break;
    case STRATEGY_BROADCAST:
        strategy->points = strategy->sides[heaviest_party(strategy)] = strategy->groups;
        break;
    case STRATEGY_GRID:
    case STRATEGY_WEIGHTED_GRID:
        choose_sides(strategy, spec->kind == STRATEGY_WEIGHTED_GRID);
        break;
    case STRATEGY_HYPERCUBE:
        for (uint32_t bit = heaviest_party(strategy); strategy->points < strategy->groups; bit++) {
            strategy->sides[bit % spec->ways] *= 2;
            strategy->points *= 2;
        }
        break;
    case STRATEGY_PROJECTIVE:
        projective_lay_out(strategy);
        break;
    }
}

static void mark_point(const struct strategy *strategy, uint32_t point, uint64_t *marks)
{
    const uint32_t copies = strategy->spec.survives + 1;
    for (uint32_t copy = 0; copy < copies; copy++) {
        const uint32_t node = (point % strategy->groups * copies + copy) % strategy->spec.nodes;
        marks[node / 64] |= UINT64_C(1) << node % 64;
    }
}

/* The points that agree with home on the party's axis. */
static void mark_slab(const struct strategy *strategy, uint32_t party, uint32_t home,
                      uint64_t *marks)
{
    uint32_t stride = 1;
    for (uint32_t axis = 0; axis < party; axis++)
        stride *= strategy->sides[axis];
    const uint32_t side = strategy->sides[party];
    for (uint32_t run = home / stride % side * stride; run < strategy->points; run += stride * side)
        for (uint32_t point = run; point < run + stride; point++)
            mark_point(strategy, point, marks);
}

uint32_t strategy_set(const struct strategy *strategy, uint32_t party, uint32_t node, uint32_t *set)
{
    const uint32_t words = divide_up(strategy->spec.nodes, 64);
    const uint32_t home = node / (strategy->spec.survives + 1);
    uint64_t *marks = alloc_zeroed(words, sizeof *marks);
    if (!strategy->hyperplane)
        mark_slab(strategy, party, home, marks);
    else
        for (uint32_t i = 0; i < strategy->hyperplane_size; i++)
            mark_point(strategy, (strategy->hyperplane[i] + home) % strategy->points, marks);
    uint32_t size = 0;
    for (uint32_t word = 0; word < words; word++)
        for (uint64_t bits = marks[word]; bits; bits &= bits - 1)
            set[size++] = word * 64 + (uint32_t)__builtin_ctzll(bits);
    free(marks);
    return size;
}

/* The theorem's s (l1 ... ls)^(1/s). */
static double weight_factor(const struct strategy *strategy)
{
    double product = 1;
    for (uint32_t party = 0; party < strategy->spec.ways; party++)
        product *= strategy_weight(strategy, party);
    return strategy->spec.ways * pow(product, 1.0 / strategy->spec.ways);
}

double strategy_even_bound(const struct strategy *strategy)
{
    const struct strategy_spec *spec = &strategy->spec;
    const double matches = pow(spec->nodes, spec->ways - 1) * (spec->survives + 1);
    return weight_factor(strategy) * pow(matches, 1.0 / spec->ways);
}

double strategy_bound(const struct strategy *strategy, const uint32_t *reach)
{
    const struct strategy_spec *spec = &strategy->spec;
    double sum = 0;
    for (size_t node = 0; node < spec->nodes; node++) {
        double matches = 1; /* the theorem's k */
        for (uint32_t party = 0; party < spec->ways; party++)
            matches *= reach[node * spec->ways + party];
        sum += pow(matches, 1.0 / spec->ways);
    }
    return weight_factor(strategy) * sum / spec->nodes;
}

void strategy_free(struct strategy *strategy)
{
    free(strategy->hyperplane);
    *strategy = (struct strategy){0};
}
