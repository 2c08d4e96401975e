/* Jansson is of no use here: outputs can be gigabytes, and need not be UTF-8. */
#include "client/output/results_table.h"

#include "base/csv.h"
#include "base/json_text.h"
#include "client/output/rowfile.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct format {
    const char *extension;
    char separator; /* NUL for JSON */
};

struct results_table {
    struct rowfile *file;
    const struct words *columns;
    char separator;
    bool needs_quotes; /* of the cell being written */
    struct buffer cell;
    struct json_text json;
};

static const struct format *format_of(const char *name)
{
    static const struct format formats[] = {{".csv", ','}, {".tsv", '\t'}, {".json", '\0'}};
    const char *extension = strrchr(name, '.');
    for (size_t i = 0; extension && i < COUNT_OF(formats); i++)
        if (strcasecmp(extension, formats[i].extension) == 0)
            return &formats[i];
    return NULL;
}

bool results_table_is_named(const char *name)
{
    return format_of(name) != NULL;
}

struct results_table *results_table_open(const char *name, const struct words *columns, bool resume,
                                         struct error *error)
{
    const struct format *format = format_of(name);
    assert(format);
    const bool to_stdout = *name == '-' && strcasecmp(name + 1, format->extension) == 0;
    const enum rowfile_mode resuming = format->separator ? ROWFILE_RESUME_QUOTED : ROWFILE_RESUME;
    struct rowfile *file =
        rowfile_open(to_stdout ? NULL : name, resume ? resuming : ROWFILE_REPLACE, error);
    if (!file)
        return NULL;
    struct results_table *table = alloc_zeroed(1, sizeof *table);
    *table =
        (struct results_table){.file = file, .columns = columns, .separator = format->separator};
    return table;
}

static struct record_output text_output(const char *text)
{
    return (struct record_output){.data = text, .size = strlen(text)};
}

/* Ends the walk at the first piece that calls for quotes. */
static bool look_for_special(void *context, const char *bytes, size_t size, struct error *error)
{
    (void)error;
    struct results_table *table = context;
    table->needs_quotes = csv_needs_quotes(bytes, size, table->separator);
    return !table->needs_quotes;
}

static bool add_escaped(void *context, const char *bytes, size_t size, struct error *error)
{
    struct results_table *table = context;
    if (table->separator)
        csv_add_escaped(&table->file->row, bytes, size);
    else
        json_text_add(&table->json, bytes, size, &table->file->row);
    return rowfile_spill(table->file, error);
}

static bool add_string(struct results_table *table, struct record_output value, struct error *error)
{
    table->needs_quotes = table->separator == '\0';
    if (!table->needs_quotes && !record_output_walk(&value, look_for_special, table, error) &&
        !table->needs_quotes)
        return false;
    const char *quote = table->needs_quotes ? "\"" : "";
    buffer_add_text(&table->file->row, quote);
    const bool added = record_output_walk(&value, add_escaped, table, error);
    json_text_end(&table->json, &table->file->row);
    buffer_add_text(&table->file->row, quote);
    return added;
}

/* A cell that is not the last of its row. */
static bool add_cell(struct results_table *table, struct record_output value, struct error *error)
{
    if (!add_string(table, value, error))
        return false;
    buffer_add_byte(&table->file->row, table->separator);
    return true;
}

/* As in GNU parallel, the first row decides how many unnamed values have a heading. */
static bool write_header(struct results_table *table, struct args args, struct error *error)
{
    struct buffer *row = &table->file->row;
    for (enum record_column column = 0; column < RECORD_COLUMN_COUNT; column++)
        buffer_format(row, "%s%c", record_column_name(column), table->separator);
    const size_t unnamed_count = table->columns->count > 0 ? 0 : args_count_values(args);
    for (size_t i = 0; i < unnamed_count; i++)
        buffer_format(row, "V%zu%c", i + 1, table->separator);
    for (size_t i = 0; i < table->columns->count; i++)
        if (!add_cell(table, text_output(table->columns->items[i]), error))
            return false;
    buffer_format(row, "Stdout%cStderr", table->separator);
    return rowfile_end_row(table->file, error);
}

static bool add_cells(struct results_table *table, const struct record *record, struct error *error)
{
    if (table->file->empty && !write_header(table, record->values.args, error))
        return false;
    for (enum record_column column = 0; column < RECORD_COLUMN_COUNT; column++) {
        record_column_text(record, column, &table->cell);
        if (!add_cell(table, text_output(buffer_text(&table->cell)), error))
            return false;
    }
    struct args rest = record->values.args;
    for (const char *value; (value = args_next_value(&rest));)
        if (!add_cell(table, text_output(value), error))
            return false;
    return add_cell(table, record->out, error) && add_string(table, record->err, error);
}

/* lead is the punctuation and the key that come before the value. */
static bool add_member(struct results_table *table, const char *lead, struct record_output value,
                       struct error *error)
{
    buffer_add_text(&table->file->row, lead);
    return add_string(table, value, error);
}

static bool add_object(struct results_table *table, const struct record *record,
                       struct error *error)
{
    struct buffer *row = &table->file->row;
    for (enum record_column column = 0; column < RECORD_COLUMN_COUNT; column++) {
        buffer_format(row, "%s \"%s\": ", column == 0 ? "{" : ",", record_column_name(column));
        record_column_text(record, column, &table->cell);
        const char *text = buffer_text(&table->cell);
        if (column != RECORD_HOST && column != RECORD_COMMAND)
            buffer_add_text(row, text);
        else if (!add_string(table, text_output(text), error))
            return false;
    }
    buffer_add_text(row, ", \"V\": [ ");
    struct args rest = record->values.args;
    for (const char *value, *lead = ""; (value = args_next_value(&rest)); lead = ",")
        if (!add_member(table, lead, text_output(value), error))
            return false;
    if (!add_member(table, " ], \"Stdout\": ", record->out, error) ||
        !add_member(table, ", \"Stderr\": ", record->err, error))
        return false;
    buffer_add_text(row, " }");
    return true;
}

bool results_table_write(struct results_table *table, const struct record *record,
                         struct error *error)
{
    if (table->separator ? add_cells(table, record, error) : add_object(table, record, error))
        return rowfile_end_row(table->file, error);
    rowfile_drop_row(table->file);
    return false;
}

void results_table_close(struct results_table *table)
{
    if (!table)
        return;
    rowfile_close(table->file);
    buffer_free(&table->cell);
    free(table);
}
