#include "core/quorum/quorums.h"

#include "wire/proto.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    /* A read is one round to a read quorum. A write is that, and then one to a write quorum. */
    READ_ROUNDS_PER_WRITE = 2,
    MIN_ROW = 3, /* so that two deaths leave a whole column */
};

void electorate_adopt(struct electorate *electorate, const Wire__Roster *roster)
{
    electorate_free(electorate);
    *electorate = (struct electorate){.roster = proto_copy(roster)};
}

uint64_t electorate_epoch(const struct electorate *electorate)
{
    return electorate->roster ? electorate->roster->epoch : 0;
}

static void lay_out(struct electorate *electorate, uint32_t voters)
{
    electorate->set = alloc_zeroed(voters, sizeof *electorate->set);
    if (voters < ELECTORATE_PLANE_VOTERS)
        return;
    strategy_init(&electorate->plane,
                  &(struct strategy_spec){STRATEGY_PROJECTIVE, voters, .ways = 2});
    /* The few voters past the last whole row are left out: one folded into two columns would take
     * both with it. */
    const uint32_t row = MAX((uint32_t)sqrt((double)voters / READ_ROUNDS_PER_WRITE), MIN_ROW);
    const uint32_t column = voters / row;
    strategy_init(
        &electorate->grid,
        &(struct strategy_spec){STRATEGY_WEIGHTED_GRID, row * column, 2,
                                .weights = {[QUORUM_WRITE] = row, [QUORUM_READ] = column}});
}

static uint32_t favourite_of(const char *name, uint32_t voters)
{
    uint32_t hash = 2166136261U;
    for (; *name; name++)
        hash = (hash ^ (uint8_t)*name) * 16777619U;
    return hash % voters;
}

/* These two leave it in the set, and return its size or 0. */
static uint32_t find_majority(struct electorate *electorate, uint32_t first,
                              electorate_test *passes, const void *context)
{
    const uint32_t voters = (uint32_t)electorate->roster->n_voters;
    for (uint32_t i = 0, size = 0; i < voters; i++) {
        electorate->set[size] = (first + i) % voters;
        size += passes(context, electorate->roster->voters[electorate->set[size]]);
        if (size > voters / 2)
            return size;
    }
    return 0;
}

static uint32_t find_line(struct electorate *electorate, enum quorum_kind kind, uint32_t first,
                          electorate_test *passes, const void *context)
{
    const struct strategy *strategy = kind == QUORUM_LOCK ? &electorate->plane : &electorate->grid;
    for (uint32_t i = 0; i < strategy->spec.nodes; i++) {
        const uint32_t size = strategy_set(strategy, kind == QUORUM_READ,
                                           (first + i) % strategy->spec.nodes, electorate->set);
        uint32_t passed = 0;
        while (passed < size &&
               passes(context, electorate->roster->voters[electorate->set[passed]]))
            passed++;
        if (passed == size)
            return size;
    }
    return 0;
}

bool electorate_pick(struct electorate *electorate, enum quorum_kind kind, const char *name,
                     electorate_test *passes, const void *context, struct quorum *quorum)
{
    if (!electorate->roster)
        return false;
    const uint32_t voters = (uint32_t)electorate->roster->n_voters;
    if (!electorate->set)
        lay_out(electorate, voters);
    const uint32_t first = favourite_of(name, voters);
    const uint32_t size =
        voters < (kind == QUORUM_LOCK ? ELECTORATE_PLANE_VOTERS : ELECTORATE_GRID_VOTERS)
            ? find_majority(electorate, first, passes, context)
            : find_line(electorate, kind, first, passes, context);
    if (size && quorum) {
        quorum->voters = alloc_resize(quorum->voters, size, sizeof *quorum->voters);
        for (quorum->count = 0; quorum->count < size; quorum->count++)
            quorum->voters[quorum->count] =
                electorate->roster->voters[electorate->set[quorum->count]];
    }
    return size;
}

bool electorate_is_covered(struct electorate *electorate, electorate_test *passes,
                           const void *context)
{
    for (enum quorum_kind kind = 0; kind < QUORUM_KINDS; kind++)
        if (!electorate_pick(electorate, kind, "", passes, context, NULL))
            return false;
    return true;
}

void electorate_free(struct electorate *electorate)
{
    proto_free(electorate->roster);
    free(electorate->set);
    strategy_free(&electorate->plane);
    strategy_free(&electorate->grid);
}
