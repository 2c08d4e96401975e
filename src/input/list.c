#include "input/list.h"

#include "base/text.h"

struct extent {
    uint64_t offset;
    uint64_t size;
};

bool list_open(struct list *list, const struct feed_source *source, struct columns *columns,
               const struct feed_hooks *hooks, struct error *error)
{
    const char *tmpdir = columns->options->tmpdir;
    *list = (struct list){.columns = columns,
                          .hooks = hooks,
                          .keeps = true,
                          .records.directory = tmpdir,
                          .extents.directory = tmpdir};
    return reader_open(&list->reader, source, columns->options, error);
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
        columns_read(list->columns, &list->reader, &list->record, error);
    list->ended = status == FEED_END;
    return status;
}

bool list_read_header(struct list *list, struct words *names, struct error *error)
{
    const enum feed_status status = read_record(list, error);
    if (status == FEED_END)
        words_add(names, "");
    if (status != FEED_MORE)
        return status == FEED_END;
    struct args rest = args_of(&list->record);
    for (const char *name; (name = args_next_value(&rest));)
        words_add(names, name);
    list->header_width = args_count_values(args_of(&list->record));
    buffer_clear(&list->record);
    return true;
}

/* Such a row still runs, as in GNU parallel. */
static void warn_of_ragged_row(struct list *list)
{
    const struct args record = args_of(&list->record);
    const size_t width = args_count_values(record);
    const bool blank = columns_are_blank(record);
    if (width == list->header_width || (blank && list->columns->options->skip_empty))
        return;
    struct error warning;
    if (blank)
        error_format(&warning, "a blank row makes a task with empty values; -r leaves it out");
    else
        error_format(&warning, "the row has %zu column%s, and the header has %zu", width,
                     text_plural(width), list->header_width);
    reader_blame(&list->reader, &warning);
    list->hooks->warn(list->hooks->context, warning.text);
    list->header_width = 0;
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
        const enum feed_status status = read_record(list, error);
        if (status != FEED_MORE)
            return status;
        list->record_index = list->count++;
        if (list->header_width && list->hooks->warn)
            warn_of_ragged_row(list);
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
    while (!list->ended && columns_read(list->columns, &preview, &record, &ignored) == FEED_MORE) {
        const size_t width = args_count_values(args_of(&record));
        widest = width > widest ? width : widest;
    }
    buffer_free(&record);
    return widest;
}

void list_close(struct list *list)
{
    reader_close(&list->reader);
    buffer_free(&list->record);
    spill_free(&list->records);
    spill_free(&list->extents);
}
