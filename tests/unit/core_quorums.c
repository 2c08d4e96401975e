#include "unit.h"

#include "core/quorum/quorums.h"

enum { MAX_VOTERS = 64 };

static struct quorums quorums_of(size_t count)
{
    uint64_t voters[MAX_VOTERS];
    char *names[MAX_VOTERS];
    for (size_t i = 0; i < count; i++) {
        voters[i] = i;
        names[i] = "";
    }
    Wire__Roster roster = WIRE__ROSTER__INIT;
    roster.voters = voters;
    roster.names = names;
    roster.n_voters = roster.n_names = count;
    struct quorums quorums = {0};
    quorums_adopt(&quorums, &roster);
    return quorums;
}

static bool is_in(const void *set, uint64_t voter)
{
    return *(const uint64_t *)set >> voter & 1;
}

/* Two quorums that did not meet would lie on the two sides of some split. */
static void no_split_has_a_quorum_on_each_side(void **state)
{
    (void)state;
    for (size_t count = 1; count <= 15; count++) {
        struct quorums quorums = quorums_of(count);
        for (uint64_t side = 0; side < UINT64_C(1) << count; side++) {
            const uint64_t other = ~side;
            assert_false(quorums_pick(&quorums, QUORUM_LOCK, "a", is_in, &side, NULL) &&
                         quorums_pick(&quorums, QUORUM_LOCK, "b", is_in, &other, NULL));
            assert_false(quorums_pick(&quorums, QUORUM_READ, "a", is_in, &side, NULL) &&
                         quorums_pick(&quorums, QUORUM_WRITE, "b", is_in, &other, NULL));
        }
        quorums_free(&quorums);
    }
}

static void any_two_may_be_down(void **state)
{
    (void)state;
    for (size_t count = 5; count <= 30; count = count == 7 ? 13 : count == 5 ? 7 : count + 1) {
        struct quorums quorums = quorums_of(count);
        for (size_t one = 0; one < count; one++) {
            for (size_t other = 0; other < one; other++) {
                const uint64_t alive = ~(UINT64_C(1) << one | UINT64_C(1) << other);
                assert_true(quorums_is_covered(&quorums, is_in, &alive));
            }
        }
        quorums_free(&quorums);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_split_has_a_quorum_on_each_side),
                                       cmocka_unit_test(any_two_may_be_down)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
