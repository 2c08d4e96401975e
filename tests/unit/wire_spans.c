/* Compares sets of spans with bitmaps, in which bit n stands for task n. */
#include "unit.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "wire/proto.h"
#include "wire/spans.h"

enum { BITS = 64, ROUNDS = 2000 };

static bool has(uint64_t bits, uint64_t seq)
{
    return seq < BITS && bits >> seq & 1;
}

/* Sparse, even or dense. */
static uint64_t draw_bits(uint64_t seed)
{
    const uint64_t one = hash_mix(seed), two = hash_mix(one), three = hash_mix(two);
    const uint64_t choices[] = {0, one & two & three, one, one | two | three, UINT64_MAX};
    return choices[hash_mix(three) % (sizeof choices / sizeof *choices)] & ~UINT64_C(1);
}

static struct spans spans_of(uint64_t bits)
{
    struct spans spans = {alloc_zeroed(BITS, sizeof(Wire__Span *)), 0};
    for (uint64_t seq = 1; seq < BITS; seq++) {
        if (has(bits, seq) && !has(bits, seq - 1)) {
            spans.items[spans.count] = proto_new(&wire__span__descriptor);
            spans.items[spans.count++]->first = seq;
        }
        if (has(bits, seq))
            spans.items[spans.count - 1]->last = seq;
    }
    return spans;
}

/* Takes the spans. */
static void expect_bits(struct spans spans, uint64_t bits)
{
    assert_true(spans_check(spans));
    assert_int_equal(spans_count_tasks(spans), __builtin_popcountll(bits));
    for (uint64_t seq = 1; seq <= BITS; seq++) {
        bool any = false;
        for (uint64_t count = 1; count <= 4; count++) {
            any = any || has(bits, seq + count - 1);
            assert_int_equal(spans_overlap(spans, seq, count), any);
        }
        assert_int_equal(spans_find(spans, seq) != NULL, seq < BITS && bits >> seq);
    }
    spans_free(&spans);
}

static void unions_and_differences_are_those_of_bitmaps(void **state)
{
    (void)state;
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        const uint64_t left = draw_bits(2 * round), right = draw_bits(2 * round + 1);
        struct spans one = spans_of(left), other = spans_of(right);
        expect_bits(spans_combine(one, SPANS_UNION, other), left | right);
        expect_bits(spans_combine(one, SPANS_DIFFERENCE, other), left & ~right);
        spans_free(&one);
        spans_free(&other);
    }
}

static void a_set_may_reach_the_last_number(void **state)
{
    (void)state;
    Wire__Span all = {.first = 1, .last = SPANS_LAST};
    struct spans third = spans_of(1 << 3);
    struct spans rest =
        spans_combine((struct spans){(Wire__Span *[]){&all}, 1}, SPANS_DIFFERENCE, third);
    assert_true(spans_check(rest));
    assert_int_equal(spans_count_tasks(rest), SPANS_LAST - 1);
    assert_true(spans_overlap(rest, SPANS_LAST, 1));
    spans_free(&rest);
    spans_free(&third);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unions_and_differences_are_those_of_bitmaps),
        cmocka_unit_test(a_set_may_reach_the_last_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
