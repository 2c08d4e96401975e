#include "unit.h"

#include "input/template/quote.h"

static void expect_quoted(enum quote_dialect dialect, const char *value, const char *expected)
{
    struct buffer text = {0};
    quote_word_in(dialect, &text, value);
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
}

static void words_are_spelled_as_gnu_parallel_spells_them(void **state)
{
    (void)state;
    expect_quoted(QUOTE_POSIX, "a-Z_0.9+/", "a-Z_0.9+/");
    expect_quoted(QUOTE_POSIX, "", "''");
    expect_quoted(QUOTE_POSIX, "a,b", "'a,b'");
    expect_quoted(QUOTE_POSIX, "it's", "'it'\"'\"'s'");
    expect_quoted(QUOTE_POSIX, "''a", "\"''\"'a'");
    expect_quoted(QUOTE_POSIX, "\xff", "'\xff'");
}

static void other_shells_get_their_own_quotes(void **state)
{
    (void)state;
    expect_quoted(quote_dialect_of("/bin/tcsh"), "a b!,\n", "a\\ b\\!,\"\\\n\"");
    expect_quoted(quote_dialect_of("fish"), "it's\\", "'it\\'s\\\\'");
    expect_quoted(quote_dialect_of("/csh/bash"), "a b", "'a b'");
}

static void splitting_undoes_quotes_and_expands_nothing(void **state)
{
    (void)state;
    const char *const expected[] = {"a b", "", "c\"\\d$x", "e f", "gh", "*"};
    struct words words = {0};
    struct error error;
    assert_true(quote_split(" 'a b'\t'' \"c\\\"\\d$x\" \\\n e\\ f g\\\nh\n*", &words, &error));
    assert_int_equal(words.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_string_equal(words.items[i], expected[i]);
    words_free(&words);
}

static void an_open_quote_is_an_error(void **state)
{
    (void)state;
    struct words words = {0};
    struct error error;
    assert_false(quote_split("a \"b\\\"", &words, &error));
    assert_string_equal(error.text, "a quote is not closed in: \"b\\\"");
    words_free(&words);
}

static void every_pair_of_bytes_survives_a_round_trip(void **state)
{
    (void)state;
    for (unsigned pair = 0; pair <= UINT16_MAX; pair++) {
        const char value[] = {(char)(pair >> 8), (char)pair, '\0'};
        struct buffer text = {0};
        struct words words = {0};
        struct error error;
        quote_word(&text, value);
        assert_true(quote_split(text.data, &words, &error));
        assert_int_equal(words.count, 1);
        assert_string_equal(words.items[0], value);
        words_free(&words);
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_are_spelled_as_gnu_parallel_spells_them),
        cmocka_unit_test(other_shells_get_their_own_quotes),
        cmocka_unit_test(splitting_undoes_quotes_and_expands_nothing),
        cmocka_unit_test(an_open_quote_is_an_error),
        cmocka_unit_test(every_pair_of_bytes_survives_a_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
