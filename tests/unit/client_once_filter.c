#include "unit.h"

#include "base/buffer.h"
#include "client/output/once_filter.h"

#include <string.h>
#include <sys/param.h>

static const char whole[] = "abcdefgh";

/* Gives the filter an attempt in pieces of that size, and appends what it lets through. */
static bool attempt(struct once_filter *filter, const char *bytes, size_t size, size_t piece,
                    struct buffer *printed)
{
    struct error error;
    once_filter_begin(filter);
    for (size_t at = 0, repeated; at < size; at += piece) {
        const size_t taken = MIN(piece, size - at);
        if (!once_filter_take(filter, bytes + at, taken, &repeated, &error))
            return false;
        buffer_add(printed, bytes + at + repeated, taken - repeated);
    }
    return true;
}

static void attempts_that_are_cut_anywhere_print_each_byte_once(void **state)
{
    (void)state;
    const size_t places = strlen(whole) + 1;
    for (size_t cuts = 0; cuts < places * places; cuts++) {
        for (size_t piece = 1; piece < sizeof whole; piece++) {
            struct once_filter *filter = once_filter_new();
            struct buffer printed = {0};
            struct error error;
            assert_true(attempt(filter, whole, cuts % places, 3, &printed));
            assert_true(attempt(filter, whole, cuts / places, piece, &printed));
            assert_true(attempt(filter, whole, strlen(whole), piece, &printed));
            assert_true(once_filter_end(filter, &error));
            assert_string_equal(buffer_text(&printed), whole);
            buffer_free(&printed);
            once_filter_free(filter);
        }
    }
}

static void an_attempt_that_differs_or_ends_sooner_is_refused_and_adds_nothing(void **state)
{
    (void)state;
    static const char *const others[] = {"Xbcdefgh", "abcXefgh", "abcX", "abc", ""};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        for (size_t piece = 1; piece < sizeof whole; piece++) {
            struct once_filter *filter = once_filter_new();
            struct buffer printed = {0};
            struct error error;
            assert_true(attempt(filter, whole, 4, 4, &printed));
            assert_false(attempt(filter, others[i], strlen(others[i]), piece, &printed) &&
                         once_filter_end(filter, &error));
            assert_string_equal(buffer_text(&printed), "abcd");
            buffer_free(&printed);
            once_filter_free(filter);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attempts_that_are_cut_anywhere_print_each_byte_once),
        cmocka_unit_test(an_attempt_that_differs_or_ends_sooner_is_refused_and_adds_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
