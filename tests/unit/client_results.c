#include "unit.h"

#include "workspace.h"

#include "client/output/results.h"

#include <glob.h>

#define CSV_HEADER "Seq,Host,Starttime,JobRuntime,Send,Receive,Exitval,Signal,Command,"
#define CSV_ROW "7,:,1.000,0.002,0,4,0,0,\"echo x\","

enum { LARGE_BYTES = 3000000 };

static const Wire__Syntax plain = WIRE__SYNTAX__INIT;

/* The bytes are arguments as in wire/args.h, less the last NUL. */
#define RECORD(bytes) record_of((struct args){bytes, sizeof(bytes)})

static struct record record_of(struct args args)
{
    return (struct record){.values = {.args = args, .seq = 7},
                           .command = "echo x",
                           .host = ":",
                           .start_unix_us = 1000000,
                           .runtime_us = 2000,
                           .received_bytes = 4,
                           .out = {.data = "out\n", .size = 4},
                           .err = {.data = "err", .size = 3}};
}

static struct results *open_results(const char *name, const Wire__Syntax *syntax, bool resume)
{
    struct error error;
    struct results *results = results_open(name, syntax, resume, &error);
    assert_non_null(results);
    return results;
}

static void store(const char *name, const Wire__Syntax *syntax, struct record record)
{
    struct results *results = open_results(name, syntax, true);
    struct error error;
    assert_false(results_exist(results, &record.values));
    assert_true(results_write(results, &record, &error));
    char *path = results_stdout_path(results, &record.values);
    assert_int_equal(results_exist(results, &record.values), path != NULL);
    free(path);
    results_close(results);
}

static size_t count_matches(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

/* Its standard output is a file of blanks that ends in a double quote. */
static struct record large_record(void)
{
    char *text = alloc_format("%*s", LARGE_BYTES, "\"");
    workspace_write("spool", text);
    free(text);
    struct record record = RECORD("ra");
    record.out = (struct record_output){.path = "spool", .size = LARGE_BYTES};
    record.received_bytes = LARGE_BYTES;
    return record;
}

static void a_tree_has_a_level_for_each_column_and_value(void **state)
{
    (void)state;
    store("d", &plain, RECORD("ra/b\0cx\\y\0rz"));
    workspace_expect("d/1/a\\_b/2/x\\\\y/1/z/stdout", "out\n");
    workspace_expect("d/1/a\\_b/2/x\\\\y/1/z/stderr", "err");
    workspace_expect("d/1/a\\_b/2/x\\\\y/1/z/seq", "7");
}

static void named_columns_are_sorted_in_a_tree_and_not_in_a_table(void **state)
{
    (void)state;
    Wire__Syntax syntax = plain;
    syntax.columns = (char *[]){"z z", ".."};
    syntax.n_columns = 2;
    store("d/", &syntax, RECORD("r1\0c2"));
    workspace_expect("d/\\../2/z z/1/seq", "7");
    store("t.csv", &syntax, RECORD("r1\0c2"));
    workspace_expect("t.csv",
                     CSV_HEADER "\"z z\",..,Stdout,Stderr\n" CSV_ROW "1,2,\"out\n\",err\n");
}

static void odd_items_stay_inside_the_directory(void **state)
{
    (void)state;
    store("d", &plain, RECORD("r.."));
    workspace_expect("d/1/\\../seq", "7");
    store("d", &plain, RECORD("r"));
    workspace_expect("d/1/seq", "7");
    store("d/{}", &plain, RECORD("ra/../../up"));
    workspace_expect("d/\\../up.seq", "7");
    assert_int_equal(count_matches("*"), 1);
}

static void long_items_that_start_alike_stay_apart(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++) {
        char *args = alloc_format("r%0300d", i);
        store("d", &plain, record_of((struct args){args, strlen(args) + 1}));
        free(args);
    }
    assert_int_equal(count_matches("d/1/000*/stdout"), 2);
}

static void a_template_names_files_or_a_directory(void **state)
{
    (void)state;
    store("new/{.}", &plain, RECORD("ra b.txt"));
    workspace_expect("new/a b", "out\n");
    workspace_expect("new/a b.err", "err");
    workspace_expect("new/a b.seq", "7");
    store("{#}/", &plain, RECORD("ra"));
    workspace_expect("7/stdout", "out\n");
}

static void tables_have_gnu_parallels_bytes(void **state)
{
    (void)state;
    struct record record = RECORD("ra,b\0c\0c\"\\\xFF");
    record.err.size = 0;
    store("t.CSV", &plain, record);
    workspace_expect("t.CSV", CSV_HEADER "V1,V2,V3,Stdout,Stderr\n" CSV_ROW
                                         "\"a,b\",,\"\"\"\\\xFF\",\"out\n\",\n");
    store("t.tsv", &plain, RECORD("ra,b"));
    workspace_expect("t.tsv", "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\t"
                              "Command\tV1\tStdout\tStderr\n"
                              "7\t:\t1.000\t0.002\t0\t4\t0\t0\t\"echo x\"\ta,b\t\"out\n\"\terr\n");
    store("t.json", &plain, record);
    workspace_expect("t.json",
                     "{ \"Seq\": 7, \"Host\": \":\", \"Starttime\": 1.000, \"JobRuntime\": 0.002, "
                     "\"Send\": 0, \"Receive\": 4, \"Exitval\": 0, \"Signal\": 0, "
                     "\"Command\": \"echo x\", \"V\": [ \"a,b\",\"\",\"\\\"\\\\\\udcff\" ], "
                     "\"Stdout\": \"out\\u000a\", \"Stderr\": \"\" }\n");
}

static void a_table_cut_at_any_byte_resumes(void **state)
{
    (void)state;
    static const char whole[] = CSV_HEADER "V1,Stdout,Stderr\n" CSV_ROW "a,\"out\n\",err\n";
    for (size_t size = 0; size < strlen(whole); size++) {
        workspace_write("t.csv", whole);
        assert_int_equal(truncate("t.csv", (off_t)size), 0);
        store("t.csv", &plain, RECORD("ra"));
        workspace_expect("t.csv", whole);
    }
    results_close(open_results("t.csv", &plain, false));
    workspace_expect("t.csv", "");
}

static void output_is_copied_from_its_file(void **state)
{
    (void)state;
    store("d", &plain, large_record());
    char *text = alloc_format("%*s", LARGE_BYTES, "\"");
    workspace_expect("d/1/a/stdout", text);
    store("t.csv", &plain, large_record());
    char *table = alloc_format(CSV_HEADER "V1,Stdout,Stderr\n"
                                          "7,:,1.000,0.002,0,%d,0,0,\"echo x\",a,\"%s\"\",err\n",
                               LARGE_BYTES, text);
    workspace_expect("t.csv", table);
    free(table);
    free(text);
}

static void expect_failure(const char *name, struct record record, rlim_t room, const char *message)
{
    struct results *results = open_results(name, &plain, true);
    struct error error;
    workspace_limit_files(room);
    const bool written = results_write(results, &record, &error);
    workspace_limit_files(RLIM_INFINITY);
    assert_false(written);
    assert_contains(error.text, message);
    assert_false(results_exist(results, &record.values));
    results_close(results);
}

static void a_full_disk_leaves_nothing_truncated(void **state)
{
    (void)state;
    store("d", &plain, RECORD("ra"));
    expect_failure("d", large_record(), LARGE_BYTES / 2, "cannot write d/1/a/stdout: ");
    workspace_expect("d/1/a/stdout", "out\n");
    assert_int_equal(count_matches("d/1/a/.m*"), 0);
    expect_failure("t.json", large_record(), LARGE_BYTES / 2, "cannot write t.json: ");
    workspace_expect("t.json", "");
}

static void output_that_was_cut_short_is_not_stored(void **state)
{
    (void)state;
    struct record record = large_record();
    record.out.size++;
    expect_failure("d", record, RLIM_INFINITY, "spool has lost");
    expect_failure("t.json", record, RLIM_INFINITY, "spool has lost");
    workspace_expect("t.json", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(a_tree_has_a_level_for_each_column_and_value),
        WORKSPACE_TEST(named_columns_are_sorted_in_a_tree_and_not_in_a_table),
        WORKSPACE_TEST(odd_items_stay_inside_the_directory),
        WORKSPACE_TEST(long_items_that_start_alike_stay_apart),
        WORKSPACE_TEST(a_template_names_files_or_a_directory),
        WORKSPACE_TEST(tables_have_gnu_parallels_bytes),
        WORKSPACE_TEST(a_table_cut_at_any_byte_resumes),
        WORKSPACE_TEST(output_is_copied_from_its_file),
        WORKSPACE_TEST(a_full_disk_leaves_nothing_truncated),
        WORKSPACE_TEST(output_that_was_cut_short_is_not_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
