#include "unit.h"

#include "workspace.h"

#include "client/output/joblog.h"

#define HEADER "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand"
#define MIDDLE "\t:\t1700000000.123\t     2.500\t0\t6\t"
#define LINE(seq, command) #seq MIDDLE "0\t0\t" command

static struct record record_of(uint64_t seq, const char *command)
{
    return (struct record){.values.seq = seq,
                           .command = command,
                           .host = ":",
                           .start_unix_us = 1700000000123400,
                           .runtime_us = 2499600,
                           .received_bytes = 6};
}

static void log_one(const char *name, bool resume, struct record record)
{
    struct error error;
    struct joblog *joblog = joblog_open(name, resume, &error);
    assert_non_null(joblog);
    assert_true(joblog_write(joblog, &record, &error));
    joblog_close(joblog);
}

static void describe(void *context, const struct joblog_entry *entry)
{
    buffer_format(context, "%u %s %s;", (unsigned)entry->seq, entry->failed ? "failed" : "ok",
                  entry->command);
}

static void expect_entries(const char *name, const char *expected)
{
    struct buffer entries = {0};
    struct error error;
    assert_true(joblog_read(name, describe, &entries, &error));
    assert_string_equal(buffer_text(&entries), expected);
    buffer_free(&entries);
}

static void lines_have_gnu_parallels_bytes(void **state)
{
    (void)state;
    struct record record = record_of(3, "a\tb\nc");
    record.exit_code = -1;
    record.signal = 15;
    workspace_write("log", "replaced\n");
    log_one("log", false, record);
    static const char expected[] = HEADER "\n3" MIDDLE "-1\t15\ta\tb\0c\n";
    workspace_expect_bytes("log", expected, sizeof expected - 1);
    expect_entries("log", "3 failed a\tb\nc;");
}

static void a_plus_appends_without_a_header(void **state)
{
    (void)state;
    log_one("+log", false, record_of(1, "a"));
    log_one("+log", false, record_of(2, "b"));
    workspace_expect("log", LINE(1, "a\n") LINE(2, "b\n"));
    expect_entries("+log", "1 ok a;2 ok b;");
}

static void a_log_cut_at_any_byte_resumes(void **state)
{
    (void)state;
    static const char whole[] = HEADER "\n" LINE(1, "a\n");
    for (size_t size = 0; size < strlen(whole); size++) {
        workspace_write("log", whole);
        assert_int_equal(truncate("log", (off_t)size), 0);
        expect_entries("log", "");
        log_one("log", true, record_of(1, "a"));
        workspace_expect("log", whole);
    }
}

static void edited_and_missing_logs_are_read(void **state)
{
    (void)state;
    expect_entries("log", "");
    workspace_write("log", "\xEF\xBB\xBF" HEADER "\r\n" LINE(1, "a\r\n\r\n") HEADER "\n2" MIDDLE
                                                                                    "0\t9\tb\n");
    expect_entries("log", "1 ok a;2 failed b;");
}

static void a_long_command_comes_back_whole(void **state)
{
    (void)state;
    char *command = alloc_format("%300000s", "x");
    char *expected = alloc_format("1 ok %s;", command);
    log_one("log", false, record_of(1, command));
    expect_entries("log", expected);
    free(expected);
    free(command);
}

static void another_file_is_refused_and_left_alone(void **state)
{
    (void)state;
    static const char *const examples[][2] = {{"notes", "line 1"},
                                              {"notes\nmore", "line 1"},
                                              {HEADER "\n1" MIDDLE "x\t0\ta\n", "line 2"}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        workspace_write("log", examples[i][0]);
        struct error error;
        assert_null(joblog_open("log", true, &error));
        assert_contains(error.text, "log is not a job log");
        assert_contains(error.text, examples[i][1]);
        workspace_expect("log", examples[i][0]);
    }
}

static void a_failed_write_leaves_whole_lines(void **state)
{
    (void)state;
    struct error error;
    assert_null(joblog_open("absent/log", false, &error));
    assert_contains(error.text, "cannot write absent/log");
    struct joblog *joblog = joblog_open("log", false, &error);
    const struct record record = record_of(1, "a");
    workspace_limit_files(sizeof HEADER + 10);
    const bool written = joblog_write(joblog, &record, &error);
    workspace_limit_files(RLIM_INFINITY);
    assert_false(written);
    assert_contains(error.text, "cannot write log");
    assert_true(joblog_write(joblog, &record, &error));
    joblog_close(joblog);
    workspace_expect("log", HEADER "\n" LINE(1, "a\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(lines_have_gnu_parallels_bytes),
        WORKSPACE_TEST(a_plus_appends_without_a_header),
        WORKSPACE_TEST(a_log_cut_at_any_byte_resumes),
        WORKSPACE_TEST(edited_and_missing_logs_are_read),
        WORKSPACE_TEST(a_long_command_comes_back_whole),
        WORKSPACE_TEST(another_file_is_refused_and_left_alone),
        WORKSPACE_TEST(a_failed_write_leaves_whole_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
