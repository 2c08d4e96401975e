#include "input/sources/columns.h"

#include "input/sources/pattern.h"

#include <ctype.h>
#include <string.h>

bool columns_open(struct columns *columns, const struct feed_options *options, struct error *error)
{
    const char *colsep = options->colsep;
    *columns = (struct columns){.options = options, .trim = options->trim};
    if (colsep && options->trim == FEED_TRIM_DEFAULT)
        columns->trim = FEED_TRIM_BOTH;
    if (options->csv) {
        columns->csv_separator = colsep && *colsep ? colsep : ",";
        if (strcmp(columns->csv_separator, "\\t") == 0)
            columns->csv_separator = "\t";
        return true;
    }
    if (!colsep && !options->header)
        return true;
    columns->separator = pattern_compile(colsep ? colsep : "\t", "--colsep", error);
    return columns->separator != NULL;
}

bool columns_are_split(const struct columns *columns)
{
    return columns->separator || columns->csv_separator;
}

static size_t count_leading_spaces(const char *text, size_t size)
{
    size_t count = 0;
    while (count < size && isspace((unsigned char)text[count]))
        count++;
    return count;
}

size_t columns_count_filled(struct args record)
{
    size_t count = 0;
    for (const char *value; (value = args_next_value(&record));)
        count += value[count_leading_spaces(value, SIZE_MAX)] != '\0';
    return count;
}

bool columns_are_blank(struct args record)
{
    /* Between the first tag and the last NUL; a second value would put a NUL there. */
    const size_t size = record.size - 2;
    return count_leading_spaces(record.data + 1, size) == size;
}

static void add_value(const struct columns *columns, const char *text, size_t size,
                      struct buffer *record)
{
    const enum feed_trim trim = columns->trim;
    if (trim == FEED_TRIM_RIGHT || trim == FEED_TRIM_BOTH)
        while (size > 0 && isspace((unsigned char)text[size - 1]))
            size--;
    const size_t skipped =
        trim == FEED_TRIM_LEFT || trim == FEED_TRIM_BOTH ? count_leading_spaces(text, size) : 0;
    args_add(record, text + skipped, size - skipped, record->size == 0);
}

/* As Perl's split: empty values are kept, and so is what the expression's groups capture. */
static bool split(const struct columns *columns, struct reader_item item, struct buffer *record,
                  struct error *error)
{
    size_t from = 0;
    struct pattern_match match;
    enum pattern_result result;
    while ((result = pattern_find(columns->separator, item.data, item.size, from, PATTERN_ADVANCING,
                                  &match, error)) == PATTERN_FOUND) {
        add_value(columns, item.data + from, match.mark - from, record);
        for (size_t i = 1; i <= pattern_count_groups(columns->separator); i++) {
            const struct pattern_match group = pattern_group(columns->separator, i);
            add_value(columns, item.data + group.start, group.end - group.start, record);
        }
        from = match.end;
    }
    add_value(columns, item.data + from, item.size - from, record);
    return result != PATTERN_FAILED;
}

static void advance(struct reader_item *rest, size_t size)
{
    *rest = (struct reader_item){rest->data + size, rest->size - size};
}

/* rest begins with the opening quote. The cell may go on in later lines. */
static enum feed_status read_quoted_cell(struct buffer *cell, struct reader *reader,
                                         struct reader_item *rest, size_t record_size,
                                         struct error *error)
{
    const struct reader opening = *reader;
    buffer_clear(cell);
    advance(rest, 1);
    while (record_size + cell->size <= READER_MAX_ITEM_BYTES) {
        const char *quote = memchr(rest->data, '"', rest->size);
        const size_t size = quote ? (size_t)(quote - rest->data) : rest->size;
        buffer_add(cell, rest->data, size);
        if (quote) {
            advance(rest, size + 1);
            if (rest->size == 0 || *rest->data != '"')
                return FEED_MORE;
            buffer_add_byte(cell, '"');
            advance(rest, 1);
            continue;
        }
        if (memchr(reader->delimiter, '\0', reader->delimiter_size))
            break;
        buffer_add(cell, reader->delimiter, reader->delimiter_size);
        const enum feed_status status = reader_next(reader, rest, error);
        if (status == FEED_FAILED)
            return status;
        if (status == FEED_END)
            break;
    }
    error_format(error, "a quoted CSV cell is not closed (a row may have up to %d MiB)",
                 READER_MAX_ITEM_BYTES >> 20);
    return reader_blame(&opening, error);
}

static enum feed_status split_csv(struct columns *columns, struct reader *reader,
                                  struct reader_item rest, struct buffer *record,
                                  struct error *error)
{
    const size_t separator_size = strlen(columns->csv_separator);
    for (;;) {
        const bool quoted = rest.size > 0 && *rest.data == '"';
        if (quoted &&
            read_quoted_cell(&columns->text, reader, &rest, record->size, error) != FEED_MORE)
            return FEED_FAILED;
        const char *end = memmem(rest.data, rest.size, columns->csv_separator, separator_size);
        const size_t size = end ? (size_t)(end - rest.data) : rest.size;
        if (quoted ? size > 0 : memchr(rest.data, '"', size) != NULL) {
            error_format(error, "a CSV cell has a stray quote; put quotes around the whole cell "
                                "and double those inside it");
            return reader_blame(reader, error);
        }
        if (quoted)
            add_value(columns, buffer_text(&columns->text), columns->text.size, record);
        else
            add_value(columns, rest.data, size, record);
        if (!end)
            return FEED_MORE;
        advance(&rest, size + separator_size);
    }
}

static bool is_continued(struct reader_item item)
{
    return item.size > 0 && isblank((unsigned char)item.data[item.size - 1]);
}

static enum feed_status join_lines(struct buffer *joined, struct reader *reader,
                                   struct reader_item *item, struct error *error)
{
    buffer_clear(joined);
    enum feed_status status = FEED_MORE;
    while (status == FEED_MORE) {
        buffer_add(joined, item->data, item->size);
        if (joined->size > READER_MAX_ITEM_BYTES) {
            error_format(error, "the continued line is longer than the limit of %d MiB",
                         READER_MAX_ITEM_BYTES >> 20);
            return reader_blame(reader, error);
        }
        status = is_continued(*item) ? reader_next(reader, item, error) : FEED_END;
    }
    *item = (struct reader_item){joined->data, joined->size};
    return status == FEED_FAILED ? FEED_FAILED : FEED_MORE;
}

static bool is_end_mark(struct reader_item item, const char *mark)
{
    return mark && strlen(mark) == item.size && memcmp(mark, item.data, item.size) == 0;
}

enum feed_status columns_read(struct columns *columns, struct reader *reader, struct buffer *record,
                              struct error *error)
{
    const struct feed_options *options = columns->options;
    struct reader_item item;
    const enum feed_status status = reader_next(reader, &item, error);
    if (status != FEED_MORE)
        return status;
    if (is_end_mark(item, options->end_mark))
        return FEED_END;
    if (options->join_lines && !options->csv && is_continued(item) &&
        join_lines(&columns->text, reader, &item, error) == FEED_FAILED)
        return FEED_FAILED;
    buffer_clear(record);
    /* A blank line stays one value, so that -r can tell it from a row of empty cells. */
    if (!columns_are_split(columns) ||
        (options->skip_empty && count_leading_spaces(item.data, item.size) == item.size)) {
        add_value(columns, item.data, item.size, record);
        return FEED_MORE;
    }
    if (columns->csv_separator)
        return split_csv(columns, reader, item, record, error);
    return split(columns, item, record, error) ? FEED_MORE : reader_blame(reader, error);
}

void columns_close(struct columns *columns)
{
    pattern_free(columns->separator);
    buffer_free(&columns->text);
}
