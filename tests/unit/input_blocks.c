#include "unit.h"

#include "input/sources/blocks.h"
#include "source.h"

#include <stdlib.h>

#define OPTIONS(...) ((struct blocks_options){__VA_ARGS__})

static void note_warning(void *context, const char *message)
{
    assert_non_null(strstr(message, "a record is longer"));
    buffer_add_byte(context, '!');
}

/* Each block as [head body], after a ! if it brought a warning. Every path holds text. */
static char *tell(const struct blocks_options *options, const char *text)
{
    struct buffer story = {0};
    const struct feed_hooks hooks = {.context = &story, .warn = note_warning};
    struct error error;
    struct block block;
    struct blocks *blocks = blocks_open(options, &hooks, &error);
    enum feed_status status = FEED_FAILED;
    while (blocks && (status = blocks_next(blocks, &block, &error)) == FEED_MORE) {
        assert_true(options->in_place == !block.data);
        buffer_add_byte(&story, '[');
        buffer_add(&story, block.head, block.head_size);
        buffer_add(&story, block.data ? block.data : text + block.offset, block.size);
        buffer_add_byte(&story, ']');
    }
    if (status == FEED_FAILED)
        buffer_add_text(&story, error.text);
    blocks_close(blocks);
    return buffer_take(&story);
}

static char *tell_file(struct blocks_options options, const char *text)
{
    const struct source file = source_file(text, strlen(text));
    words_add(&options.paths, file.path);
    char *story = tell(&options, text);
    words_free(&options.paths);
    source_close(&file);
    return story;
}

static void expect(struct blocks_options options, const char *text, const char *expected)
{
    char *story = tell_file(options, text);
    assert_string_equal(story, expected);
    free(story);
}

static void blocks_end_at_the_last_boundary(void **state)
{
    (void)state;
    expect(OPTIONS(0), "", "");
    expect(OPTIONS(0), "\357\273\277a\r\nb", "[\357\273\277a\r\nb]");
    expect(OPTIONS(.block_bytes = 5), "a\nb\nc\nd\ne", "[a\nb\n][c\nd\n][e]");
    expect(OPTIONS(.block_bytes = 3), "abcd\ne\n", "![abcd\n][e\n]");
    expect(OPTIONS(.block_bytes = 2, .recend = ""), "abcde", "[ab][cd][e]");
    expect(OPTIONS(.block_bytes = 5, .recstart = ">"), ">a>b>c>d", "[>a>b][>c>d]");
    expect(OPTIONS(.block_bytes = 6, .recend = ";+", .regexp = true), "a;;b;cc;", "[a;;b;][cc;]");
}

static void records_and_lines_are_counted(void **state)
{
    (void)state;
    const char *five = "1\n2\n3\n4\n5\n";
    expect(OPTIONS(.records = 2), five, "[1\n2\n][3\n4\n][5\n]");
    expect(OPTIONS(.lines = 2), five, "[1\n2\n3\n4\n][5\n]");
    expect(OPTIONS(.lines = 2, .records = 2), five, "[1\n2\n3\n4\n][5\n]");
    expect(OPTIONS(.records = 1, .recend = "\\t", .recstart = "\\076"), ">a>\tb\t>c",
           "[>a>\tb\t][>c]");
}

static void separators_are_removed(void **state)
{
    (void)state;
    expect(OPTIONS(.records = 2, .recstart = "<", .recend = ">", .remove_separators = true),
           "<a><b<><c>", "[ab<][c]");
    expect(OPTIONS(.records = 2, .recend = "-+", .regexp = true, .remove_separators = true),
           "a--b---c-", "[ab][c]");
}

static void the_header_starts_every_block(void **state)
{
    (void)state;
    expect(OPTIONS(.header = ":"), "h\n", "");
    expect(OPTIONS(.header = "2", .records = 1), "h\ni\n1\n2\n", "[h\ni\n1\n][h\ni\n2\n]");
    expect(OPTIONS(.header = "(%.*\\n)*", .records = 1), "%a\n%\n1\n2", "[%a\n%\n1\n][%a\n%\n2]");
    expect(OPTIONS(.header = "%.*\\n", .records = 1), "1\n%\n", "[1\n][%\n]");
    expect(OPTIONS(.header = ":", .skip_first_line = true), "x\nh\n1\n", "[h\n1\n]");
}

static void parts_end_at_the_next_boundary(void **state)
{
    (void)state;
    expect(OPTIONS(.in_place = true), "", "");
    expect(OPTIONS(.in_place = true, .block_bytes = 2, .header = ":"), "h\n1\n2\n3",
           "[h\n1\n2\n][h\n3]");
    expect(OPTIONS(.in_place = true, .block_bytes = 2, .recstart = ">"), ">a>bb>c",
           "[>a][>bb][>c]");
    expect(OPTIONS(.in_place = true, .block_bytes = -1, .slots = 2), "1\n2\n3\n4\n",
           "[1\n2\n3\n][4\n]");
}

static void an_open_pipe_yields_blocks_but_not_parts(void **state)
{
    (void)state;
    const struct source pipe = source_pipe("h\n1\n");
    struct blocks_options options = {.records = 1, .header = "h\\n"};
    words_add(&options.paths, pipe.path);
    const struct feed_hooks hooks = {0};
    struct error error;
    struct block block;
    struct blocks *blocks = blocks_open(&options, &hooks, &error);
    assert_int_equal(blocks_next(blocks, &block, &error), FEED_MORE);
    assert_int_equal(block.size, 2);
    blocks_close(blocks);
    options = OPTIONS(.paths = options.paths, .in_place = true);
    assert_null(blocks_open(&options, &hooks, &error));
    assert_non_null(strstr(error.text, pipe.path));
    words_free(&options.paths);
    source_close(&pipe);
}

/* The text is many reads long, so separators straddle them. */
static void no_byte_is_lost_and_no_record_is_cut(void **state)
{
    (void)state;
    char *text = source_numbers(60000);
    for (unsigned mix = 0; mix < 12; mix++) {
        const struct blocks_options options = {.recend = "0\n",
                                               .regexp = mix % 2,
                                               .block_bytes = 997 + 9001 * mix,
                                               .in_place = mix % 3 == 1,
                                               .records = mix % 3 == 2 ? mix : 0};
        char *story = tell_file(options, text);
        size_t size = 0;
        for (const char *at = story; *at; at++) {
            if (*at == ']')
                assert_memory_equal(at - 2, "0\n", 2);
            else if (*at != '[')
                assert_true(*at == text[size++]);
        }
        assert_int_equal(size, strlen(text));
        free(story);
    }
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_end_at_the_last_boundary),
        cmocka_unit_test(records_and_lines_are_counted),
        cmocka_unit_test(separators_are_removed),
        cmocka_unit_test(the_header_starts_every_block),
        cmocka_unit_test(parts_end_at_the_next_boundary),
        cmocka_unit_test(an_open_pipe_yields_blocks_but_not_parts),
        cmocka_unit_test(no_byte_is_lost_and_no_record_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
