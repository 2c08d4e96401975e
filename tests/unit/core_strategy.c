#include "unit.h"

#include "core/quorum/strategy.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 320, WORDS = MOST / 64, LARGE = 10000 };

struct bits {
    uint64_t words[WORDS];
};

/* The distinct sets of one party. */
struct family {
    struct bits sets[MOST];
    uint32_t count;
};

static void adopt(struct family *family, const struct bits *bits)
{
    for (uint32_t i = 0; i < family->count; i++)
        if (memcmp(&family->sets[i], bits, sizeof *bits) == 0)
            return;
    family->sets[family->count++] = *bits;
}

static void gather(const struct strategy *strategy, uint32_t party, struct family *family)
{
    family->count = 0;
    for (uint32_t node = 0; node < strategy->spec.nodes; node++) {
        uint32_t set[MOST];
        struct bits bits = {0};
        for (uint32_t i = strategy_set(strategy, party, node, set); i-- > 0;)
            bits.words[set[i] / 64] |= UINT64_C(1) << set[i] % 64;
        assert_true(strategy->spec.kind == STRATEGY_CENTRAL ||
                    bits.words[node / 64] >> node % 64 & 1);
        adopt(family, &bits);
    }
}

/* The fewest nodes that any choice of one set for each party has in common. */
static uint32_t least_shared(const struct strategy *strategy)
{
    static struct family families[STRATEGY_MAX_WAYS];
    const uint32_t ways = strategy->spec.ways;
    const bool symmetric = strategy->spec.kind == STRATEGY_PROJECTIVE;
    uint32_t choice[STRATEGY_MAX_WAYS] = {0}, least = MOST;
    for (uint32_t party = 0; party < ways; party++)
        gather(strategy, party, &families[party]);
    for (uint32_t turned = 0; turned < ways;) {
        uint32_t shared = 0;
        for (size_t word = 0; word < WORDS && shared < least; word++) {
            uint64_t common = UINT64_MAX;
            for (uint32_t party = 0; party < ways; party++)
                common &= families[party].sets[choice[party]].words[word];
            for (; common; common &= common - 1)
                shared++;
        }
        least = shared < least ? shared : least;
        /* Where all parties have the same sets, their order does not matter. */
        for (turned = 0; turned < ways && ++choice[turned] == families[turned].count;)
            turned++;
        for (uint32_t party = 0; party < turned && turned < ways; party++)
            choice[party] = symmetric ? choice[turned] : 0;
    }
    return least;
}

static void check_meeting(struct strategy_spec spec)
{
    struct strategy strategy;
    strategy_init(&strategy, &spec);
    const bool meets = least_shared(&strategy) > spec.survives;
    if (!meets)
        print_error("strategy %d, %u nodes, %u ways\n", spec.kind, spec.nodes, spec.ways);
    assert_true(meets);
    strategy_free(&strategy);
}

static void check_every_size(uint32_t ways, uint32_t survives, uint32_t most, uint32_t most_spaces)
{
    for (enum strategy_kind kind = 0; kind <= STRATEGY_PROJECTIVE; kind++)
        for (uint32_t n = survives + 1; n <= (kind == STRATEGY_PROJECTIVE ? most_spaces : most);
             n++)
            check_meeting(
                (struct strategy_spec){kind, n, ways, survives, .weights = {1, n % 9, 2}});
}

static void any_two_sets_meet(void **state)
{
    (void)state;
    check_every_size(2, 0, 300, 300);
}

static void any_three_sets_meet(void **state)
{
    (void)state;
    check_every_size(3, 0, 200, 200);
}

static void more_sets_meet(void **state)
{
    (void)state;
    check_every_size(4, 0, 100, 40);
    check_every_size(STRATEGY_MAX_WAYS, 0, 70, 10);
}

static void a_match_survives_the_dead(void **state)
{
    (void)state;
    check_every_size(2, 1, 120, 120);
    check_every_size(2, 4, 60, 60);
    check_every_size(3, 2, 60, 60);
}

struct price {
    double cost, bound, even_bound;
};

static struct price price_of(struct strategy_spec spec)
{
    static uint32_t set[LARGE];
    struct strategy strategy;
    strategy_init(&strategy, &spec);
    uint32_t *reach = calloc((size_t)spec.nodes * spec.ways, sizeof *reach);
    double total = 0;
    for (uint32_t party = 0; party < spec.ways; party++)
        for (uint32_t node = 0; node < spec.nodes; node++) {
            const uint32_t size = strategy_set(&strategy, party, node, set);
            total += size * strategy_weight(&strategy, party);
            for (uint32_t i = 0; i < size; i++)
                reach[set[i] * spec.ways + party]++;
        }
    const struct price price = {total / spec.nodes, strategy_bound(&strategy, reach),
                                strategy_even_bound(&strategy)};
    assert_true(price.cost >= price.bound * (1 - 1e-9));
    free(reach);
    strategy_free(&strategy);
    return price;
}

static bool is_near(double value, double expected)
{
    return fabs(value - expected) < 1e-6;
}

static void check_tight(struct strategy_spec spec, double cost)
{
    const struct price price = price_of(spec);
    assert_true(is_near(price.cost, cost));
    assert_true(is_near(price.bound, cost));
    assert_true(is_near(price.even_bound, cost));
}

static void the_cost_meets_the_bound_where_the_shape_fits(void **state)
{
    (void)state;
    for (uint32_t ways = 2; ways <= 5; ways++)
        for (uint32_t d = ways; d <= 10; d += ways)
            check_tight((struct strategy_spec){STRATEGY_HYPERCUBE, 1U << d, .ways = ways},
                        ways << (d - d / ways));
    check_tight((struct strategy_spec){STRATEGY_GRID, 100, .ways = 2}, 20);
    check_tight((struct strategy_spec){STRATEGY_GRID, 200, 2, .survives = 1}, 40);
    check_tight((struct strategy_spec){STRATEGY_WEIGHTED_GRID, 144, 2, .weights = {1, 9}}, 72);
    check_tight((struct strategy_spec){STRATEGY_WEIGHTED_GRID, 144, 2, .repeats = {9, 1}}, 72);
    check_tight((struct strategy_spec){STRATEGY_WEIGHTED_GRID, 48, 3, .weights = {1, 2, 3}}, 72);
    assert_true(is_near(price_of((struct strategy_spec){STRATEGY_CENTRAL, 9, .ways = 2}).bound, 2));
}

static void a_space_of_each_prime_power_has_sets_of_the_right_size(void **state)
{
    (void)state;
    static const uint32_t orders[] = {2, 3, 4, 5, 7, 8, 9, 16, 25, 27, 32};
    for (size_t i = 0; i < sizeof orders / sizeof *orders; i++) {
        const uint32_t k = orders[i];
        const struct strategy_spec plane = {STRATEGY_PROJECTIVE, k * k + k + 1, .ways = 2};
        assert_true(is_near(price_of(plane).cost, 2.0 * (k + 1)));
    }
    assert_true(
        is_near(price_of((struct strategy_spec){STRATEGY_PROJECTIVE, 85, .ways = 3}).cost, 3 * 21));
}

/* Folding only shrinks a set, so the sides give an upper limit of the cost. */
static void the_weighted_grid_is_within_a_tenth_of_the_bound(void **state)
{
    (void)state;
    for (uint32_t n = 50; n <= LARGE; n += n < 400 ? 1 : 331)
        for (uint32_t step = 0; step <= 80; step++) {
            const double ratio = pow(n / 4.0, step / 40.0 - 1);
            const struct strategy_spec spec = {STRATEGY_WEIGHTED_GRID, n, 2, .weights = {1, ratio}};
            struct strategy grid;
            strategy_init(&grid, &spec);
            const double cost = grid.sides[1] + ratio * grid.sides[0];
            assert_true(cost <= 1.1 * 2 * sqrt(n * ratio));
            if (n < 60)
                assert_true(price_of(spec).cost <= cost + 1e-9);
            strategy_free(&grid);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_two_sets_meet),
        cmocka_unit_test(any_three_sets_meet),
        cmocka_unit_test(more_sets_meet),
        cmocka_unit_test(a_match_survives_the_dead),
        cmocka_unit_test(the_cost_meets_the_bound_where_the_shape_fits),
        cmocka_unit_test(a_space_of_each_prime_power_has_sets_of_the_right_size),
        cmocka_unit_test(the_weighted_grid_is_within_a_tenth_of_the_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
