#include "unit.h"

#include "base/units.h"

#include <string.h>

struct example {
    const char *text;
    uint64_t value;
};

static void durations_add_up_their_parts(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"0", 0},       {"90", 90000},   {"90s", 90000},     {"5m", 300000},
        {"0.5", 500},   {".1", 100},     {"1h30m", 5400000}, {"250ms", 250},
        {"0.00001", 1}, {"1m30", 90000}, {"2H", 7200000},    {"1d3.5h16.6m4s", 100000000}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        uint64_t duration_ms = 7;
        struct error error;
        assert_true(units_duration_ms(examples[i].text, &duration_ms, &error));
        assert_int_equal(duration_ms, examples[i].value);
    }
}

static void expect_size(const char *text, enum units_lower_case lower_case, uint64_t expected)
{
    uint64_t bytes = 7;
    struct error error;
    assert_true(units_size(text, lower_case, &bytes, &error));
    assert_int_equal(bytes, expected);
}

static void only_lower_case_sizes_depend_on_the_rule(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"0", 0},      {"100", 100},       {"100B", 100},       {"1.5K", 1536},
        {"1ki", 1024}, {"2G", 1ULL << 31}, {"1TiB", 1ULL << 40}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        expect_size(examples[i].text, UNITS_BINARY, examples[i].value);
        expect_size(examples[i].text, UNITS_DECIMAL, examples[i].value);
    }
    expect_size("512k", UNITS_BINARY, 524288);
    expect_size("512k", UNITS_DECIMAL, 512000);
    expect_size("1.1m", UNITS_DECIMAL, 1100000);
}

static void counts_are_whole_and_bounded(void **state)
{
    (void)state;
    uint64_t count = 0;
    struct error error;
    assert_true(units_count("010", 10, &count, &error));
    assert_int_equal(count, 10);
    assert_false(units_count("11", 10, &count, &error));
    assert_string_equal(error.text, "'11' is over the limit of 10");
    assert_false(units_count("1.5", 10, &count, &error));
}

static void nonsense_is_refused_and_quoted(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",     ".",   "-1", "+1",    " 1",  "1 ", "1e3",
        "0x10", "nan", "5x", "1.2.3", "1,5", "m",  "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        uint64_t value = 0;
        struct error error;
        assert_false(units_count(texts[i], UNITS_MAX, &value, &error));
        assert_false(units_size(texts[i], UNITS_BINARY, &value, &error));
        assert_false(units_duration_ms(texts[i], &value, &error));
        assert_non_null(strstr(error.text, texts[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_add_up_their_parts),
        cmocka_unit_test(only_lower_case_sizes_depend_on_the_rule),
        cmocka_unit_test(counts_are_whole_and_bounded),
        cmocka_unit_test(nonsense_is_refused_and_quoted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
