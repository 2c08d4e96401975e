#include "input/sources/list.h"

#include "base/text.h"
#include "input/sources/heading.h"
#include "input/sources/label.h"

#include <inttypes.h>

struct extent {
    uint64_t offset;
    uint64_t size;
};

bool list_open(struct list *list, const struct feed_source *source,
               const struct feed_options *options, struct error *error)
{
    *list = (struct list){.is_sheet = options->header && source->path,
                          .keeps = true,
                          .records.directory = options->tmpdir,
                          .extents.directory = options->tmpdir};
    return columns_open(&list->columns, options, error) &&
           reader_open(&list->reader, source, options, error);
}

bool list_skip_line(struct list *list, struct error *error)
{
    struct reader_item item;
    return reader_next(&list->reader, &item, error) != FEED_FAILED;
}

static enum feed_status read_record(struct list *list, struct error *error)
{
    if (list->ended)
        return FEED_END;
    const enum feed_status status =
        columns_read(&list->columns, &list->reader, &list->record, error);
    list->ended = status == FEED_END;
    return status;
}

/* A header comes again where sheets were joined. In one column, it could as well be a value. */
static bool is_left_out(const struct list *list, struct args row)
{
    const bool repeats_header = list->width > 1 && row.size == list->header.size &&
                                memcmp(row.data, list->header.data, row.size) == 0;
    return list->is_sheet && (repeats_header || columns_count_filled(row) == 0);
}

/* Checks a row against the header, and drops the empty cells that the header does not name. */
static bool fit_to_header(const struct list *list, const struct reader *reader, struct buffer *row,
                          struct error *error)
{
    const size_t width = args_count_values(args_of(row));
    const size_t header_width = args_count_values(args_of(&list->header));
    struct args rest = args_of(row);
    for (size_t i = 0; i < list->width; i++)
        args_next_value(&rest);
    if (width >= list->width && width <= header_width && columns_count_filled(rest) == 0) {
        buffer_resize(row, row->size - rest.size);
        return true;
    }
    const char *unit = reader->text ? "line" : "item";
    if (width != header_width)
        error_format(error, "the row has %zu column%s, and the header on %s %" PRIu64 " has %zu",
                     width, text_plural(width), unit, list->first_line, header_width);
    else
        error_format(error, "the row has a value under no name of the header on %s %" PRIu64, unit,
                     list->first_line);
    if (list->is_sheet && list->width == 1)
        error_wrap(error, "%s; if that is a title, remove it, or use the columns by their names",
                   error->text);
    else if (width > header_width && list->is_sheet)
        error_wrap(error, "%s; a cell that holds the separator needs quotes, and --csv",
                   error->text);
    reader_blame(reader, error);
    return false;
}

static enum feed_status read_row(struct list *list, struct error *error)
{
    enum feed_status status = read_record(list, error);
    if (list->header.size == 0)
        return status;
    while (status == FEED_MORE && is_left_out(list, args_of(&list->record)))
        status = read_record(list, error);
    if (status != FEED_MORE ||
        (list->columns.options->skip_empty && columns_are_blank(args_of(&list->record))))
        return status;
    if (!fit_to_header(list, &list->reader, &list->record, error))
        return FEED_FAILED;
    return !list->is_sheet || annotation_check(&list->annotation, args_of(&list->record), error)
               ? FEED_MORE
               : reader_blame(&list->reader, error);
}

/* A header of one name may be a title, and the rows after it more of that title. */
static bool check_rows_at_hand(struct list *list, struct error *error)
{
    struct reader preview = reader_preview(&list->reader);
    struct buffer row = {0};
    struct error ignored; /* it is met again when the row is really read */
    bool fits = true;
    for (size_t i = 0; fits && i < HEADING_MAX_LINES &&
                       columns_read(&list->columns, &preview, &row, &ignored) == FEED_MORE;
         i++)
        fits =
            columns_count_filled(args_of(&row)) <= 1 || fit_to_header(list, &preview, &row, error);
    buffer_free(&row);
    return fits;
}

/* Spreadsheets add unnamed columns on the right. One on the left holds the rows' labels. */
static void take_names(struct list *list, struct words *names)
{
    struct args rest = args_of(&list->header);
    bool is_padded = true;
    do {
        const char *cell = args_next_value(&rest);
        size_t size = 0;
        const char *name = label_trim(cell, &size);
        words_adopt(names, alloc_bytes(name, size));
        is_padded &= list->width++ == 0 || *cell == ' ';
    } while (columns_count_filled(rest) > 0);
    /* Whoever typed "a, b" there did so in the rows too. */
    if (is_padded && list->width > 1 && list->is_sheet && list->columns.trim == FEED_TRIM_DEFAULT)
        list->columns.trim = FEED_TRIM_BOTH;
}

bool list_start(struct list *list, struct words *names, struct error *error)
{
    const struct feed_options *options = list->columns.options;
    if ((list->is_sheet || (options->csv && list->reader.text)) &&
        !heading_read_separator(&list->columns, &list->reader, error))
        return false;
    if (list->is_sheet && !heading_find(&list->columns, &list->reader, error))
        return false;
    list->first_line = list->reader.item_number + 1;
    if (!options->header)
        return true;
    const enum feed_status status = read_record(list, error);
    if (status != FEED_MORE) {
        words_add(names, "");
        list->width = 1;
        return status == FEED_END;
    }
    buffer_add(&list->header, list->record.data, list->record.size);
    buffer_clear(&list->record);
    take_names(list, names);
    return !list->is_sheet || list->width > 1 || check_rows_at_hand(list, error);
}

static bool keep_record(struct list *list, struct error *error)
{
    const struct extent extent = {spill_size(&list->records), list->record.size};
    return spill_add(&list->extents, &extent, sizeof extent, error) &&
           spill_add(&list->records, list->record.data, list->record.size, error);
}

static bool recall_record(struct list *list, uint64_t index, struct error *error)
{
    struct extent extent;
    if (!spill_read(&list->extents, index * sizeof extent, &extent, sizeof extent, error))
        return false;
    buffer_clear(&list->record);
    char *room = buffer_reserve(&list->record, extent.size);
    if (!spill_read(&list->records, extent.offset, room, extent.size, error))
        return false;
    buffer_resize(&list->record, extent.size);
    list->record_index = index;
    return true;
}

enum feed_status list_seek(struct list *list, uint64_t index, struct error *error)
{
    while (list->count <= index) {
        const enum feed_status status = read_row(list, error);
        if (status != FEED_MORE)
            return status;
        list->record_index = list->count++;
        list->has_blank |= columns_are_blank(args_of(&list->record));
        if (list->keeps && !keep_record(list, error))
            return FEED_FAILED;
    }
    return index == list->record_index || recall_record(list, index, error) ? FEED_MORE
                                                                            : FEED_FAILED;
}

size_t list_preview_width(struct list *list)
{
    size_t widest = args_count_values(args_of(&list->record));
    struct reader preview = reader_preview(&list->reader);
    struct buffer record = {0};
    struct error ignored; /* it is met again when the record is really read */
    while (!list->ended && columns_read(&list->columns, &preview, &record, &ignored) == FEED_MORE) {
        const size_t width = args_count_values(args_of(&record));
        widest = width > widest ? width : widest;
    }
    buffer_free(&record);
    return widest;
}

void list_close(struct list *list)
{
    reader_close(&list->reader);
    columns_close(&list->columns);
    annotation_free(&list->annotation);
    buffer_free(&list->header);
    buffer_free(&list->record);
    spill_free(&list->records);
    spill_free(&list->extents);
}
