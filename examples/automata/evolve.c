/* One island of a genetic algorithm that evolves rules for density classification.
 *
 *     evolve               reads SEED CELLS GENERATIONS [RULE]..., and prints its best RULE SCORE
 *     evolve RULE CELLS    prints how many of 1000 random rings that rule classifies */
#include "automaton.h"

enum { POPULATION = 60, ELITE = 12, TRAINING_RINGS = 50, MUTATIONS = 2 };

struct member {
    struct rule rule;
    unsigned fitness;
};

/* Both rules and training rings are spread evenly over the densities. Among fair coins alone, no
 * early rule would do better than another. */
static void seed_population(struct member *population, uint64_t *seed)
{
    for (unsigned i = 0; i < POPULATION; i++)
        ring_draw(population[i].rule.next, RULE_BITS, draw_below(seed, 1001), seed);
}

static int compare_members(const void *one, const void *other)
{
    const struct member *first = one, *second = other;
    if (first->fitness != second->fitness)
        return first->fitness < second->fitness ? 1 : -1;
    return memcmp(&first->rule, &second->rule, sizeof first->rule); /* as qsort() is not stable */
}

static void rank(struct member *population, unsigned cells, uint64_t *seed)
{
    for (unsigned i = 0; i < POPULATION; i++)
        population[i].fitness = 0;
    for (unsigned trial = 0; trial < TRAINING_RINGS; trial++) {
        uint8_t ring[MAX_CELLS];
        ring_draw(ring, cells, 1000 * (2 * trial + 1) / (2 * TRAINING_RINGS), seed);
        for (unsigned i = 0; i < POPULATION; i++)
            population[i].fitness += rule_classifies(&population[i].rule, ring, cells);
    }
    qsort(population, POPULATION, sizeof *population, compare_members);
}

static void breed(struct member *population, uint64_t *seed)
{
    for (unsigned i = ELITE; i < POPULATION; i++) {
        struct rule *child = &population[i].rule;
        *child = population[draw_below(seed, ELITE)].rule;
        const struct rule *other = &population[draw_below(seed, ELITE)].rule;
        memcpy(child->next, other->next, draw_below(seed, RULE_BITS));
        for (unsigned k = 0; k < MUTATIONS; k++)
            child->next[draw_below(seed, RULE_BITS)] ^= 1;
    }
}

static bool evolve(void)
{
    char words[3][RULE_DIGITS + 2];
    if (scanf("%33s %33s %33s", words[0], words[1], words[2]) != 3)
        return false;
    uint64_t seed = count_parse(words[0], UINT32_MAX);
    const unsigned cells = cells_parse(words[1]), generations = count_parse(words[2], UINT32_MAX);
    if (!cells || !generations)
        return false;
    struct member population[POPULATION];
    seed_population(population, &seed);
    for (unsigned i = 0; i < POPULATION && scanf("%33s", words[0]) == 1; i++)
        if (!rule_parse(&population[i].rule, words[0]))
            return false;
    rank(population, cells, &seed);
    for (unsigned generation = 1; generation < generations; generation++) {
        breed(population, &seed);
        rank(population, cells, &seed);
    }
    rule_print(&population[0].rule, stdout);
    printf(" %u\n", rule_examine(&population[0].rule, cells, ISLAND_EXAM_SEED));
    return true;
}

int main(int argc, char **argv)
{
    struct rule rule;
    if (argc == 3 && rule_parse(&rule, argv[1]) && cells_parse(argv[2])) {
        printf("%u\n", rule_examine(&rule, cells_parse(argv[2]), FINAL_EXAM_SEED));
    } else if (argc != 1 || !evolve()) {
        fputs("usage: echo SEED CELLS GENERATIONS [RULE]... | evolve, or evolve RULE CELLS\n"
              "A rule has 32 hexadecimal digits, and CELLS is odd, from 7 to 999.\n",
              stderr);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
