#include "unit.h"

#include "input/sources/feed.h"
#include "input/sources/reader.h"
#include "input/sources/shuffle.h"
#include "source.h"

#include <stdlib.h>

#define OPTIONS(...) ((struct feed_options){__VA_ARGS__})
#define PLAIN OPTIONS(0)

enum { MAX_SOURCES = 4 };

/* As for `echo {}`. The context, if any, counts the bytes that were measured. */
static size_t measure_echo(void *context, struct args args)
{
    if (context)
        *(size_t *)context += args.size;
    return strlen("echo") + args.size - args_count_values(args);
}

static const struct feed_hooks echo_hooks = {.measure = measure_echo};

/* Tasks are written [a,b;c,d], with commas between values and semicolons between records. */
static void describe_task(struct args task, struct buffer *story)
{
    const char *separator = "[";
    for (struct args record; args_next_record(&task, &record); separator = ";")
        for (const char *value; (value = args_next_value(&record)); separator = ",")
            buffer_format(story, "%s%s", separator, value);
    buffer_add_byte(story, ']');
}

static char *tell(const struct feed_options *options, const struct feed_hooks *hooks)
{
    struct buffer story = {0};
    struct buffer args = {0};
    struct error error;
    struct feed *feed = feed_open(options, hooks, &error);
    enum feed_status status = FEED_FAILED;
    while (feed && (status = feed_next(feed, &args, &error)) == FEED_MORE)
        describe_task(args_of(&args), &story);
    if (status == FEED_FAILED)
        buffer_add_text(&story, error.text);
    feed_close(feed);
    buffer_free(&args);
    return buffer_take(&story);
}

static char *tell_file(struct feed_options options, const struct feed_hooks *hooks,
                       const char *bytes, size_t size)
{
    const struct source file = source_file(bytes, size);
    options.sources = &(struct feed_source){.path = file.path};
    options.source_count = 1;
    char *story = tell(&options, hooks);
    source_close(&file);
    return story;
}

static void expect_file(struct feed_options options, const char *text, const char *expected)
{
    char *story = tell_file(options, &echo_hooks, text, strlen(text));
    assert_string_equal(story, expected);
    free(story);
}

static void expect_refusal(struct feed_options options, const char *bytes, size_t size,
                           const char *cause)
{
    char *story = tell_file(options, &echo_hooks, bytes, size);
    if (!strstr(story, cause))
        assert_string_equal(story, cause);
    free(story);
}

/* line is as on a command line, less the first ":::". */
static void add_arguments(struct feed_options *options, const char *line)
{
    options->sources = alloc_zeroed(MAX_SOURCES, sizeof *options->sources);
    options->source_count = 1;
    char *copy = alloc_string(line);
    char *rest = copy;
    for (const char *word; (word = strtok_r(rest, " ", &rest));) {
        if (strncmp(word, ":::", 3) == 0)
            options->sources[options->source_count++].linked = word[3] == '+';
        else
            words_add(&options->sources[options->source_count - 1].items, word);
    }
    free(copy);
}

static void free_arguments(struct feed_options *options)
{
    for (size_t i = 0; i < options->source_count; i++)
        words_free(&options->sources[i].items);
    free(options->sources);
}

static void expect_arguments(struct feed_options options, const char *line, const char *expected)
{
    add_arguments(&options, line);
    char *story = tell(&options, &echo_hooks);
    assert_string_equal(story, expected);
    free(story);
    free_arguments(&options);
}

static void expect_next(struct feed *feed, const char *expected)
{
    struct buffer args = {0};
    struct buffer story = {0};
    struct error error;
    assert_int_equal(feed_next(feed, &args, &error), FEED_MORE);
    describe_task(args_of(&args), &story);
    assert_string_equal(story.data, expected);
    buffer_free(&args);
    buffer_free(&story);
}

static void items_arrive_byte_for_byte(void **state)
{
    (void)state;
    expect_file(PLAIN, "\xff\nit's\n a  b \n\n*", "[\xff][it's][ a  b ][][*]");
    expect_file(PLAIN, "", "");
    expect_arguments(PLAIN, "a\nb c\r", "[a\nb][c\r]");
    expect_arguments(OPTIONS(.delimiter = "\n", .delimiter_size = 1), "a\nb", "[a\nb]");
    expect_arguments(OPTIONS(.splits_arguments = true), "a\nb c\r", "[a][b][c\r]");
    expect_arguments(OPTIONS(.splits_arguments = true, .delimiter = "", .delimiter_size = 1),
                     "a\nb", "[a\nb]");
    expect_arguments(OPTIONS(.delimiter = "_", .delimiter_size = 1), "a_b c", "[a][b][c]");
    expect_file(OPTIONS(.delimiter = ""), "\na\n\n\nb\nc\n\nd\n", "[a][b\nc][d]");
}

static void windows_lists_are_as_clean_ones(void **state)
{
    (void)state;
    expect_file(PLAIN, "\357\273\277a\r\nb\r\n", "[a][b]");
    expect_file(PLAIN, "\357\273\277", "");
    expect_file(OPTIONS(.csv = true), "\357\273\277\"a\r\nb\",\"c\"\r\n", "[a\nb,c]");
    expect_file(OPTIONS(.delimiter = "\n", .delimiter_size = 1), "\357\273\277a\r\n",
                "[\357\273\277a\r]");
}

static void bad_lists_name_the_cause(void **state)
{
    (void)state;
    expect_refusal(PLAIN, "\377\376a\0\n\0", 6, "the text is UTF-16; convert");
    expect_refusal(PLAIN, "a\nb\0c", 5, "[a]line 2 of");
    expect_refusal(PLAIN, "a\0b\0", 4, "use -0");
    expect_refusal(PLAIN, "a\rb\r", 4, "carriage return");
    expect_refusal(OPTIONS(.csv = true), "a\n\"b\nc\n", 7, "[a]line 2 of");
    expect_refusal(OPTIONS(.csv = true), "5\" disk\n", 8, "stray quote");
    expect_refusal(OPTIONS(.colsep = "("), "a", 1, "--colsep");
    char *huge = alloc_zeroed(READER_MAX_ITEM_BYTES + 1, 1);
    memset(huge, 'x', READER_MAX_ITEM_BYTES + 1);
    expect_refusal(PLAIN, huge, READER_MAX_ITEM_BYTES + 1, "limit of 16 MiB");
    free(huge);
}

static void lines_split_into_columns(void **state)
{
    (void)state;
    expect_file(OPTIONS(.colsep = ":"), " a : b:\n\n", "[a,b,][]");
    expect_file(OPTIONS(.colsep = ":", .trim = FEED_TRIM_LEFT), " a : b\n", "[a ,b]");
    expect_file(OPTIONS(.colsep = "(-)+"), "a--b\n", "[a,-,b]");
    expect_file(OPTIONS(.colsep = ""), "ab\n", "[a,b,]");
    expect_file(OPTIONS(.csv = true, .colsep = "|"), "\"a|\"\"b\"| c|\n", "[a|\"b,c,]");
    expect_arguments(OPTIONS(.colsep = ":"), "a:b ::: c:d", "[a,b,c,d]");
}

static void lines_are_skipped_and_joined(void **state)
{
    (void)state;
    expect_file(OPTIONS(.skip_empty = true, .colsep = ":"), "a\n \n\n:\n", "[a][,]");
    expect_file(OPTIONS(.end_mark = "E", .skip_first_line = true), "h\na\nE\nb\n", "[a]");
    expect_file(OPTIONS(.join_lines = true, .max_records = 2), "a \nb\n\nc ", "[a b;][c ]");
}

static void sources_combine(void **state)
{
    (void)state;
    expect_arguments(PLAIN, "a b ::: 1 2", "[a,1][a,2][b,1][b,2]");
    expect_arguments(PLAIN, "a b c :::+ 1 2 ::: x y", "[a,1,x][a,1,y][b,2,x][b,2,y]");
    expect_arguments(OPTIONS(.link = true), "a b c :::+ 1 2 ::: x y z", "[a,1,x][b,2,y][c,1,z]");
    expect_arguments(PLAIN, "a b :::", "[a,][b,]");
    expect_arguments(OPTIONS(.skip_empty = true), "a b :::", "");
    expect_arguments(PLAIN, ":::", "");
}

static void the_start_of_the_input_gives_its_shape(void **state)
{
    (void)state;
    struct feed_options options = {.header = true, .max_records = 2};
    add_arguments(&options, "x\ty 1\t2 3\t4 5\t6 ::: z a b c");
    struct error error;
    struct feed *feed = feed_open(&options, &echo_hooks, &error);
    assert_int_equal(feed_columns(feed)->count, 3);
    assert_string_equal(feed_columns(feed)->items[2], "z");
    assert_int_equal(feed_width(feed), (2 + 1) * 2);
    assert_int_equal(feed_total(feed), 5);
    expect_next(feed, "[1,2,a;1,2,b]");
    feed_close(feed);
    free_arguments(&options);
}

static void open_input_yields_its_first_task(void **state)
{
    (void)state;
    const struct feed_options cases[] = {
        {.max_records = 2},
        {.max_records = 2, .csv = true},
        {.max_records = 2, .fill = true, .spread = 4},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct source pipe = source_pipe("a\nb\nunfinished");
        struct feed_options options = cases[i];
        options.sources = &(struct feed_source){.path = pipe.path};
        options.source_count = 1;
        struct error error;
        struct feed *feed = feed_open(&options, &echo_hooks, &error);
        assert_int_equal(feed_total(feed), 0);
        expect_next(feed, "[a;b]");
        feed_close(feed);
        source_close(&pipe);
    }
}

static void a_long_inner_list_comes_back_from_disk(void **state)
{
    (void)state;
    enum { COUNT = 200000 };
    char *numbers = source_numbers(COUNT);
    const struct source file = source_file(numbers, strlen(numbers));
    struct feed_options options = {0};
    add_arguments(&options, "a b :::");
    options.sources[1].path = file.path;
    struct buffer expected = {0};
    for (unsigned i = 0; i < 2 * COUNT; i++)
        buffer_format(&expected, "[%c,%u]", i < COUNT ? 'a' : 'b', i % COUNT + 1);
    char *story = tell(&options, &echo_hooks);
    assert_true(strcmp(story, expected.data) == 0);
    free(story);
    options.tmpdir = "/dev/null";
    story = tell(&options, &echo_hooks);
    assert_non_null(strstr(story, "cannot store a long list in /dev/null"));
    free(story);
    buffer_free(&expected);
    free_arguments(&options);
    source_close(&file);
    free(numbers);
}

static void shuffling_is_a_permutation(void **state)
{
    (void)state;
    enum { MAX_COUNT = 300 };
    for (uint64_t count = 1; count <= MAX_COUNT; count++) {
        bool seen[MAX_COUNT] = {false};
        for (uint64_t i = 0; i < count; i++) {
            const uint64_t index = shuffle_index(i, count, count);
            assert_true(index < count && !seen[index]);
            seen[index] = true;
        }
    }
    const char ordered[] = "[a,1][a,2][a,3][b,1][b,2][b,3]";
    struct feed_options options = {.shuffle = true, .shuffle_seed = 1};
    add_arguments(&options, "a b ::: 1 2 3");
    char *story = tell(&options, &echo_hooks);
    assert_string_not_equal(story, ordered);
    assert_int_equal(strlen(story), strlen(ordered));
    for (const char *task = ordered; *task; task += strlen("[a,1]"))
        assert_non_null(memmem(story, strlen(story), task, strlen("[a,1]")));
    free(story);
    free_arguments(&options);
}

static void batches_break_where_gnu_parallel_breaks_them(void **state)
{
    (void)state;
    const char *eight = "1 2 3 4 5 6 7 8";
    expect_arguments(OPTIONS(.max_records = 3), eight, "[1;2;3][4;5;6][7;8]");
    expect_arguments(OPTIONS(.fill = true, .spread = 3), eight, "[1;2;3][4;5;6][7;8]");
    expect_arguments(OPTIONS(.fill = true, .spread = 2, .max_records = 4), eight,
                     "[1;2;3;4][5;6][7;8]");
    expect_arguments(OPTIONS(.fill = true, .max_chars = 14), eight, "[1;2;3;4][5;6;7;8]");
    expect_arguments(
        OPTIONS(.fill = true, .max_chars = 10), "a much-too-long b c",
        "[a]the command for the item 'much-too-long' does not fit in the 10 bytes of -s");
}

static void filling_measures_each_record_a_few_times(void **state)
{
    (void)state;
    char *numbers = source_numbers(100000);
    size_t measured_bytes = 0;
    const struct feed_hooks hooks = {.context = &measured_bytes, .measure = measure_echo};
    char *story = tell_file(OPTIONS(.fill = true), &hooks, numbers, strlen(numbers));
    assert_non_null(strstr(story, ";12460][12461;"));
    assert_non_null(strstr(story, ";23069][23070;"));
    assert_true(measured_bytes < 6 * strlen(numbers));
    free(story);
    free(numbers);
}

/* As for a command that repeats {3} many times. */
static size_t measure_third(void *context, struct args args)
{
    return measure_echo(context, args) + (args_count_values(args) >= 3 ? 100 : 0);
}

static bool skip_b(void *context, struct args record)
{
    (void)context;
    return strcmp(args_next_value(&record), "b") == 0;
}

static void hooks_decide_what_a_batch_holds(void **state)
{
    (void)state;
    const struct feed_hooks hooks = {.measure = measure_third, .skip = skip_b};
    char *story = tell_file(OPTIONS(.fill = true, .max_chars = 50), &hooks, "a\nb\nc\nd\ne\nf", 11);
    assert_string_equal(story, "[a;c][d;e][f]");
    free(story);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_arrive_byte_for_byte),
        cmocka_unit_test(windows_lists_are_as_clean_ones),
        cmocka_unit_test(bad_lists_name_the_cause),
        cmocka_unit_test(lines_split_into_columns),
        cmocka_unit_test(lines_are_skipped_and_joined),
        cmocka_unit_test(sources_combine),
        cmocka_unit_test(the_start_of_the_input_gives_its_shape),
        cmocka_unit_test(open_input_yields_its_first_task),
        cmocka_unit_test(a_long_inner_list_comes_back_from_disk),
        cmocka_unit_test(shuffling_is_a_permutation),
        cmocka_unit_test(batches_break_where_gnu_parallel_breaks_them),
        cmocka_unit_test(filling_measures_each_record_a_few_times),
        cmocka_unit_test(hooks_decide_what_a_batch_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
