#include "unit.h"

#include "ledger/error_line.h"
#include "wire/proto.h"

#include <stdio.h>
#include <string.h>

#define TRACEBACK                                                                                  \
    "Traceback (most recent call last):\n  File \"/work/read.py\", line 3, in <module>\n    "      \
    "json.load(open(path))\n"
#define MISSING TRACEBACK "FileNotFoundError: [Errno 2] No such file or directory: "
#define MALFORMED TRACEBACK "json.decoder.JSONDecodeError: Expecting value: "

static ProtobufCBinaryData bytes_of(const char *text)
{
    return (ProtobufCBinaryData){strlen(text), proto_borrow(text)};
}

static void expect_line(const char *output, const char *expected)
{
    struct buffer line = {0};
    error_line_find(bytes_of(output), &line);
    assert_string_equal(buffer_text(&line), expected);
    buffer_free(&line);
}

static void expect_cause(const char *output, const char *value, const char *expected)
{
    struct buffer line = {0}, args = {0}, cause = {0};
    args_add(&args, value, strlen(value), true);
    error_line_find(bytes_of(output), &line);
    error_line_mask(buffer_text(&line), args_of(&args), &cause);
    assert_string_equal(buffer_text(&cause), expected);
    buffer_free(&cause);
    buffer_free(&args);
    buffer_free(&line);
}

static void missing_files_have_one_cause_and_malformed_ones_another(void **state)
{
    (void)state;
    static const char missing[] = "FileNotFoundError: [Errno N] No such file or directory: *";
    expect_cause(MISSING "'data/a.json'\n", "data/a.json", missing);
    expect_cause(MISSING "'my notes'\n", "my notes", missing);
    expect_cause(MISSING "\"it's 7.json\"\n", "7", missing);
    expect_cause(MISSING "'2'\n", "2", missing);
    static const char malformed[] =
        "json.decoder.JSONDecodeError: Expecting value: line N column N (char N)";
    expect_cause(MALFORMED "line 1 column 1 (char 0)\n", "b.json", malformed);
    expect_cause(MALFORMED "line 12 column 30 (char 412)\n", "12", malformed);
}

static void paths_values_and_addresses_are_masked(void **state)
{
    (void)state;
    expect_cause("cat: in/a.txt: No such file\n", "x", "cat: *: No such file");
    expect_cause("can't reach alpha after 1.5s\n", "alpha", "can't reach * after Ns");
    expect_cause("fault at 0x7ffe12ab in 3fa9c01\n", "x", "fault at N in N");
}

static void escape_sequences_are_dropped(void **state)
{
    (void)state;
    expect_line("\033[1;31merror:\033[0m no input\n\033[0m\n", "error: no input");
    expect_line("\033[31mfailed\033(B\033[m\n", "failed");
    expect_line("see \033]8;;file:///a\033\\this\033]8;;\a page\a\n", "see this page");
    expect_line("\033[2@shifted\n", "shifted");
    expect_line("\033[01m\033[Ka.c:\033[m\033[K error\n", "a.c: error");
    expect_line("\033]0;never closed\nlast\n", "last");
    expect_line("cut off\033[3", "cut off");
    expect_line("cut off\033", "cut off");
}

static void blank_lines_and_carriage_returns_are_no_last_line(void **state)
{
    (void)state;
    expect_line("first\r\n  second \r\n\r\n \t\r\n", "second");
    expect_line("first\r\r\nsecond", "second");
    expect_line("\n \n", "");
    expect_line("", "");
}

static void a_progress_bar_counts_only_while_it_shows(void **state)
{
    (void)state;
    expect_line("\r 10%|#  |\r 50%|## |\rout of memory\n", "out of memory");
    expect_line("warning\n\r 10%|#  |\r 50%|## |\r", "50%|## |");
    expect_line("out of memory\n\r 50%|## |\r         \r", "out of memory");
    expect_line("out of memory\n 50%|## |\r\033[K", "out of memory");
    expect_line("out of memory\n 50%|## |\033[2K\r", "out of memory");
}

static void a_long_line_is_cut_between_characters(void **state)
{
    (void)state;
    char output[ERROR_LINE_MAX_BYTES + 2] = {0}, expected[ERROR_LINE_MAX_BYTES] = {0};
    memset(expected, 'x', ERROR_LINE_MAX_BYTES - 1);
    snprintf(output, sizeof output, "%s\xc3\xa9", expected);
    expect_line(output, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_files_have_one_cause_and_malformed_ones_another),
        cmocka_unit_test(paths_values_and_addresses_are_masked),
        cmocka_unit_test(escape_sequences_are_dropped),
        cmocka_unit_test(blank_lines_and_carriage_returns_are_no_last_line),
        cmocka_unit_test(a_progress_bar_counts_only_while_it_shows),
        cmocka_unit_test(a_long_line_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
