#include "unit.h"

#include "base/alloc.h"
#include "spec/options/flags.h"

static void a_letter_takes_its_value_attached_or_apart(void **state)
{
    (void)state;
    struct words jobs = {0};
    const char *cflags = NULL;
    struct flags flags = {"test", "",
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
    struct flags flags = {"test", "", .ends_at_operand = true,
                          .list = (const struct flag[]){{"--timeout", .value = &timeout}, {0}}};
    char *const argv[] = {"--timeout", "5", "ls", "--help"};
    assert_true(flags_parse(&flags, COUNT_OF(argv), argv));
    assert_int_equal(flags.taken, 2);
    assert_true(flags_parse(&flags, 2, (char *[]){"--", "-x"}));
    assert_int_equal(flags.taken, 1);
    assert_true(flags_parse(&flags, 2, argv));
    assert_int_equal(flags.taken, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_letter_takes_its_value_attached_or_apart),
                                       cmocka_unit_test(a_command_keeps_its_own_options)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
