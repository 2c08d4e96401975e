#include "unit.h"

#include "base/alloc.h"
#include "input/template/shortcut.h"

static bool is_direct(const char *shell, char *variable, const char *command)
{
    struct shortcut *shortcut = shortcut_new(shell, (char *[]){"PATH=/bin", variable, NULL});
    struct words argv = {0};
    const bool direct = shortcut_split(shortcut, command, &argv);
    assert_int_equal(argv.count > 0, direct);
    words_free(&argv);
    shortcut_free(shortcut);
    return direct;
}

static void quoted_words_need_no_shell(void **state)
{
    (void)state;
    const char *const expected[] = {"gzip", "--x=1", "it's $(a)\n*", "$b c", ";", ""};
    struct shortcut *shortcut = shortcut_new("/bin/bash", (char *[]){"PATH=/bin", NULL});
    struct words argv = {0};
    assert_true(
        shortcut_split(shortcut, "gzip --x=1 'it'\"'\"'s $(a)\n*' \"\\$b c\" \\; ''", &argv));
    assert_int_equal(argv.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_string_equal(argv.items[i], expected[i]);
    words_free(&argv);
    shortcut_free(shortcut);
}

static void anything_that_the_shell_acts_on_goes_to_it(void **state)
{
    (void)state;
    const char *const commands[] = {
        "",
        " ",
        "''",
        "ls $a",
        "ls \"$a\"",
        "ls \"`a`\"",
        "ls *",
        "ls ?",
        "ls [a]",
        "ls ~",
        "ls {a,b}",
        "ls >a",
        "ls <a",
        "ls|a",
        "ls&",
        "ls;a",
        "ls\na",
        "(ls)",
        "ls #a",
        "! ls",
        "A=1 ls",
        "ls 'a",
        "ls \\",
        "echo a",
        "'true'",
        "time ls",
        ". a",
        "%1",
        "-x",
        "env",
        "/usr/bin/printenv A",
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (is_direct("sh", NULL, commands[i]))
            assert_string_equal(commands[i], "a command that needs no shell");
    }
    assert_true(is_direct("sh", NULL, "/bin/echo a"));
}

static void the_shell_and_its_environment_can_forbid_it(void **state)
{
    (void)state;
    assert_true(is_direct("/bin/dash", "ENVY=1", "ls"));
    assert_false(is_direct("/bin/zsh", NULL, "ls"));
    assert_false(is_direct("bash", "BASH_ENV=a", "ls"));
    assert_false(is_direct("bash", "SHELLOPTS=xtrace", "ls"));
    assert_false(is_direct("bash", "BASH_FUNC_ls%%=() { :; }", "ls"));
    assert_true(is_direct("bash", "BASH_FUNC_ls%%=() { :; }", "lsof"));

    struct shortcut *without_path = shortcut_new("bash", (char *[]){NULL});
    struct words argv = {0};
    assert_false(shortcut_split(without_path, "ls", &argv));
    shortcut_free(without_path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quoted_words_need_no_shell),
        cmocka_unit_test(anything_that_the_shell_acts_on_goes_to_it),
        cmocka_unit_test(the_shell_and_its_environment_can_forbid_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
