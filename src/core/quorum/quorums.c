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

void quorums_adopt(struct quorums *quorums, const Wire__Roster *roster)
{
    quorums_free(quorums);
    *quorums = (struct quorums){.roster = proto_copy(roster)};
}

uint64_t quorums_epoch(const struct quorums *quorums)
{
    return quorums->roster ? quorums->roster->epoch : 0;
}

static void lay_out(struct quorums *quorums, uint32_t voters)
{
    quorums->set = alloc_zeroed(voters, sizeof *quorums->set);
    if (voters < QUORUMS_PLANE_VOTERS)
        return;
    strategy_init(&quorums->plane, &(struct strategy_spec){STRATEGY_PROJECTIVE, voters, .ways = 2});
    /* The few voters past the last whole row are left out: one folded into two columns would take
     * both with it. */
    const uint32_t row = MAX((uint32_t)sqrt((double)voters / READ_ROUNDS_PER_WRITE), MIN_ROW);
    const uint32_t column = voters / row;
    strategy_init(&quorums->grid, &(struct strategy_spec){
                                      STRATEGY_WEIGHTED_GRID, row * column, 2,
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
static uint32_t find_majority(struct quorums *quorums, uint32_t first, quorums_test *passes,
                              const void *context)
{
    const uint32_t voters = (uint32_t)quorums->roster->n_voters;
    for (uint32_t i = 0, size = 0; i < voters; i++) {
        quorums->set[size] = (first + i) % voters;
        size += passes(context, quorums->roster->voters[quorums->set[size]]);
        if (size > voters / 2)
            return size;
    }
    return 0;
}

static uint32_t find_line(struct quorums *quorums, enum quorum_kind kind, uint32_t first,
                          quorums_test *passes, const void *context)
{
    const struct strategy *strategy = kind == QUORUM_LOCK ? &quorums->plane : &quorums->grid;
    for (uint32_t i = 0; i < strategy->spec.nodes; i++) {
        const uint32_t size = strategy_set(strategy, kind == QUORUM_READ,
                                           (first + i) % strategy->spec.nodes, quorums->set);
        uint32_t passed = 0;
        while (passed < size && passes(context, quorums->roster->voters[quorums->set[passed]]))
            passed++;
        if (passed == size)
            return size;
    }
    return 0;
}

bool quorums_pick(struct quorums *quorums, enum quorum_kind kind, const char *name,
                  quorums_test *passes, const void *context, struct quorum *quorum)
{
    if (!quorums->roster)
        return false;
    const uint32_t voters = (uint32_t)quorums->roster->n_voters;
    if (!quorums->set)
        lay_out(quorums, voters);
    const uint32_t first = favourite_of(name, voters);
    const uint32_t size =
        voters < (kind == QUORUM_LOCK ? QUORUMS_PLANE_VOTERS : QUORUMS_GRID_VOTERS)
            ? find_majority(quorums, first, passes, context)
            : find_line(quorums, kind, first, passes, context);
    if (size && quorum) {
        quorum->voters = alloc_resize(quorum->voters, size, sizeof *quorum->voters);
        for (quorum->count = 0; quorum->count < size; quorum->count++)
            quorum->voters[quorum->count] = quorums->roster->voters[quorums->set[quorum->count]];
    }
    return size;
}

bool quorums_is_covered(struct quorums *quorums, quorums_test *passes, const void *context)
{
    for (enum quorum_kind kind = 0; kind < QUORUM_KINDS; kind++)
        if (!quorums_pick(quorums, kind, "", passes, context, NULL))
            return false;
    return true;
}

void quorums_free(struct quorums *quorums)
{
    proto_free(quorums->roster);
    free(quorums->set);
    strategy_free(&quorums->plane);
    strategy_free(&quorums->grid);
}
