#include "unit.h"

#include "base/text.h"

static void expect_printable(const char *text, size_t max_bytes, const char *expected)
{
    struct buffer shown = {0};
    text_add_printable(&shown, text, max_bytes);
    assert_string_equal(buffer_text(&shown), expected);
    buffer_free(&shown);
}

static void control_characters_are_spelled_out(void **state)
{
    (void)state;
    expect_printable("a\nb\r\x1b[2J\x7f", SIZE_MAX, "a\\nb\\x0d\\x1b[2J\\x7f");
    expect_printable("\x9b", SIZE_MAX, "\\x9b");
    expect_printable("\xc2\x9b", SIZE_MAX, "\xc2\\x9b");
    expect_printable("é\x9b", SIZE_MAX, "é\\x9b");
}

static void other_text_stays_as_it_is(void **state)
{
    (void)state;
    expect_printable("", 0, "");
    expect_printable("ě — 日本語 🙂", SIZE_MAX, "ě — 日本語 🙂");
}

static void long_text_is_cut_between_characters(void **state)
{
    (void)state;
    expect_printable("abc", 3, "abc");
    expect_printable("abcd", 3, "abc...");
    expect_printable("日本語", 4, "日本...");
}

static void durations_have_two_units_at_most(void **state)
{
    (void)state;
    static const struct {
        uint64_t seconds;
        const char *text;
    } cases[] = {{0, "0s"},       {59, "59s"},       {60, "1m00s"},    {3599, "59m59s"},
                 {3900, "1h05m"}, {86399, "23h59m"}, {183600, "2d03h"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer text = {0};
        text_add_duration(&text, cases[i].seconds);
        assert_string_equal(text.data, cases[i].text);
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(control_characters_are_spelled_out),
        cmocka_unit_test(other_text_stays_as_it_is),
        cmocka_unit_test(long_text_is_cut_between_characters),
        cmocka_unit_test(durations_have_two_units_at_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
