#include "unit.h"

#include "base/alloc.h"
#include "spec/options/flags.h"

static void a_letter_takes_its_value_attached_or_apart(void **state)
{
    (void)state;
    struct words jobs = {0};
    const char *cflags = NULL;
    struct flags flags = {"test",
                          .list = (const struct flag[]){{"--jobs", .values = &jobs, .letter = 'j'},
                                                        {"--cflags", .value = &cflags},
                                                        {0}}};
    char *const argv[] = {"-j1", "-j", "2", "--jobs=3", "--cflags", "-j4"};
    assert_true(flags_parse(&flags, COUNT_OF(argv), argv));
    assert_int_equal(jobs.count, 3);
    for (size_t i = 0; i < jobs.count; i++)
        assert_string_equal(jobs.items[i], ((char[]){(char)('1' + i), '\0'}));
    assert_string_equal(cflags, "-j4");
    words_free(&jobs);
}

static void a_command_keeps_its_own_options(void **state)
{
    (void)state;
    const char *timeout = NULL;
    struct flags flags = {"test", .ends_at_operand = true,
                          .list = (const struct flag[]){{"--timeout", .value = &timeout}, {0}}};
    char *const argv[] = {"--timeout", "5", "ls", "--help"};
    assert_true(flags_parse(&flags, COUNT_OF(argv), argv));
    assert_int_equal(flags.taken, 2);
    assert_true(flags_parse(&flags, 2, (char *[]){"--", "-x"}));
    assert_int_equal(flags.taken, 1);
    assert_true(flags_parse(&flags, 2, argv));
    assert_int_equal(flags.taken, 2);
}

static void a_mistake_ends_the_command(void **state)
{
    (void)state;
    bool json = false;
    const char *wait = NULL;
    char *const mistakes[] = {"--js", "--json=1", "--wait", "--wai=1", "-x", "--usage", "operand"};
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct flags flags = {"test", .list = (const struct flag[]){{"--json", .given = &json},
                                                                    {"--wait", .value = &wait},
                                                                    {0}}};
        assert_false(flags_parse(&flags, 1, &mistakes[i]));
        assert_int_equal(flags.status, 255);
    }
    assert_false(json);
    assert_null(wait);
}

static void help_lists_the_table_in_its_order(void **state)
{
    (void)state;
    const char *value = NULL;
    const struct flag list[] = {{"--wait", "TIME", "how long", .value = &value},
                                {"--alias", .value = &value},
                                {"--jobs", "N", "how many", .value = &value, .letter = 'j'},
                                {0}};
    struct buffer text = {0};
    flags_describe(&(struct flags_help){"muster test", "Tests.", "Example: none"}, list, &text);
    assert_string_equal(text.data, "Usage: muster test\n\nTests.\n\n"
                                   "      --wait=TIME            how long\n"
                                   "  -j, --jobs=N               how many\n"
                                   "\nExample: none\n");
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_letter_takes_its_value_attached_or_apart),
                                       cmocka_unit_test(a_command_keeps_its_own_options),
                                       cmocka_unit_test(a_mistake_ends_the_command),
                                       cmocka_unit_test(help_lists_the_table_in_its_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
