#include "input/sources/heading.h"

#include "input/sources/label.h"

#include <string.h>

static const char *const separators[] = {",", ";", "\t", "|"};

/* One way to read the sheet. */
struct candidate {
    const char *separator; /* of CSV cells; NULL for the one that the options give */
    size_t skipped_lines;
    size_t known_names; /* of those that the command uses */
    size_t exact_names; /* those of them that are spelt as in the command */
    size_t width;
    uint64_t rival_line; /* of a later row that fits the command better but may be data, or 0 */
};

bool heading_read_separator(struct columns *columns, struct reader *reader, struct error *error)
{
    struct reader_item line;
    const enum feed_status status = reader_next(reader, &line, error);
    if (status != FEED_MORE)
        return status == FEED_END;
    const size_t prefix_size = strlen("sep=");
    const bool announces =
        line.size == prefix_size + 1 && memcmp(line.data, "sep=", prefix_size) == 0;
    for (size_t i = 0; announces && i < COUNT_OF(separators); i++) {
        if (line.data[prefix_size] == separators[i][0]) {
            columns->csv_separator = separators[i];
            return true;
        }
    }
    reader_put_back(reader, line);
    return true;
}

static bool is_spelt_as(const char *cell, const char *name, size_t name_size)
{
    size_t size = 0;
    cell = label_trim(cell, &size);
    return size == name_size && memcmp(cell, name, size) == 0;
}

static size_t count_names(struct args row, const struct words *names,
                          bool (*matches)(const char *cell, const char *name, size_t name_size))
{
    size_t count = 0;
    for (size_t i = 0; i < names->count; i++) {
        bool found = false;
        struct args rest = row;
        for (const char *cell; !found && (cell = args_next_value(&rest));)
            found = matches(cell, names->items[i], strlen(names->items[i]));
        count += found;
    }
    return count;
}

/* The number of cells up to the last one that has a value. */
static size_t measure_row(struct args row)
{
    size_t length = 0;
    for (size_t cells = 1; row.size > 0; cells++) {
        const struct args before = row;
        args_next_value(&row);
        if (columns_count_filled((struct args){before.data, before.size - row.size}) > 0)
            length = cells;
    }
    return length;
}

/* The best header under one separator, among the lines that have arrived. */
static struct candidate try_separator(struct columns *columns, const struct reader *reader,
                                      const char *separator)
{
    const struct feed_options *options = columns->options;
    const char *usual = columns->csv_separator;
    columns->csv_separator = separator ? separator : usual;
    struct candidate best = {.separator = separator};
    struct reader lines = reader_preview(reader);
    struct buffer row = {0};
    struct error ignored; /* a title need not be valid CSV */
    size_t longest = 0;
    for (size_t line = 0; line < HEADING_MAX_LINES; line++) {
        struct reader cells = lines;
        struct reader_item skipped;
        if (reader_next(&lines, &skipped, &ignored) != FEED_MORE)
            break;
        if (columns_read(columns, &cells, &row, &ignored) != FEED_MORE)
            buffer_clear(&row);
        const struct args cells_read = args_of(&row);
        const struct candidate here = {
            .separator = separator,
            .skipped_lines = line,
            .known_names = count_names(cells_read, &options->names, label_matches),
            .exact_names = count_names(cells_read, &options->names, is_spelt_as),
            .width = args_count_values(cells_read)};
        const size_t needed = options->source_count == 1
                                  ? count_names(cells_read, &options->needed_names, label_matches)
                                  : 0;
        const bool knows_more = here.known_names > best.known_names;
        const bool fits_better = knows_more || (here.known_names == best.known_names &&
                                                here.exact_names > best.exact_names);
        /* A row of data may hold a word that the command has in braces. So a row is the header
         * only if all above it are shorter, as titles are, or if it has several of the names. */
        const size_t length = measure_row(cells_read);
        if (line == 0 || (fits_better && length > longest) || (knows_more && needed > 1))
            best = here;
        else if (fits_better && needed > 0 && !best.rival_line)
            best.rival_line = lines.item_number;
        longest = length > longest ? length : longest;
    }
    buffer_free(&row);
    columns->csv_separator = usual;
    return best;
}

static struct candidate choose(struct columns *columns, const struct reader *reader)
{
    const struct feed_options *options = columns->options;
    struct candidate best = try_separator(columns, reader, NULL);
    /* With no name to go by, --csv alone still means that the header has several cells. */
    const bool seeks_cells = options->csv && !options->colsep && best.width <= 1;
    for (size_t i = 0; i < COUNT_OF(separators); i++) {
        const struct candidate other = try_separator(columns, reader, separators[i]);
        if (other.known_names > best.known_names ||
            (best.known_names == 0 && !best.rival_line &&
             (other.rival_line || (seeks_cells && other.width > 1 && other.width > best.width))))
            best = other;
    }
    return best;
}

static enum feed_status skip_empty_lines(struct reader *reader, struct error *error)
{
    struct reader_item line;
    enum feed_status status;
    while ((status = reader_next(reader, &line, error)) == FEED_MORE) {
        for (size_t i = 0; i < line.size; i++) {
            if (!strchr(" \t,;|\"", line.data[i])) {
                reader_put_back(reader, line);
                return status;
            }
        }
    }
    return status;
}

static bool refuse_rival(const struct reader *reader, uint64_t line, struct error *error)
{
    struct reader rival = *reader;
    rival.item_number = line;
    error_format(error, "this row has a name that the command uses, but the rows above it are as "
                        "long, so it could be either the header or data. If it is the header, "
                        "remove the lines above it; otherwise spell the name as the header does");
    reader_blame(&rival, error);
    return false;
}

bool heading_find(struct columns *columns, struct reader *reader, struct error *error)
{
    const struct feed_options *options = columns->options;
    const enum feed_status status = skip_empty_lines(reader, error);
    if (status != FEED_MORE)
        return status == FEED_END;
    struct candidate best = choose(columns, reader);
    /* Without these names no task could run, so waiting for a slow writer delays none. */
    const size_t needed = options->source_count == 1 ? options->needed_names.count : 0;
    for (size_t lines = 2; best.known_names < needed && lines <= HEADING_MAX_LINES; lines++) {
        if (!reader_await(reader, lines, error))
            return false;
        best = choose(columns, reader);
    }
    if (best.rival_line)
        return refuse_rival(reader, best.rival_line, error);
    if (best.separator)
        columns->csv_separator = best.separator;
    struct reader_item skipped;
    for (size_t i = 0; i < best.skipped_lines; i++)
        if (reader_next(reader, &skipped, error) == FEED_FAILED)
            return false;
    return true;
}
