#include "input/sources/row_key.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* Perl needs many times the size of what it is sent. */
enum { PERL_BATCH_BYTES = 65536 };

struct span {
    const char *data;
    size_t size;
};

/* Of the number or the name that the text begins with; 0 if it begins with Perl. */
static size_t measure_column(const char *text)
{
    const size_t size =
        strspn(text, DIGITS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return !text[size] || text[size] == ' ' ? size : 0;
}

bool row_key_is_named(const char *text)
{
    return measure_column(text) > strspn(text, DIGITS);
}

bool row_key_open(struct row_key *key, const char *option, const char *text, const char *colsep,
                  struct error *error)
{
    *key = (struct row_key){.option = option, .separator_byte = -1};
    const size_t size = measure_column(text);
    if (row_key_is_named(text))
        key->name = alloc_bytes(text, size);
    else if (size)
        key->column = strtoul(text, NULL, 10);
    if ((size && !key->name && !key->column) || (text[0] == '-' && measure_column(text + 1)))
        return fail(error, "%s counts columns from 1, and so cannot use '%s'", option, text);
    if (strcmp(colsep, "\\t") == 0)
        key->separator_byte = '\t';
    else if (strlen(colsep) == 1 && !strchr("\\^$.[|()?*+{", colsep[0]))
        key->separator_byte = (unsigned char)colsep[0];
    key->separator = pattern_compile(colsep, "--colsep", error);
    const char *code = text + size + strspn(text + size, " ");
    return key->separator && (!*code || perl_helper_define(&key->helper, code, &key->code, error));
}

static struct span without_line_end(const char *row, size_t size)
{
    size -= size && row[size - 1] == '\n';
    size -= size && row[size - 1] == '\r';
    return (struct span){row, size};
}

/* Takes the first cell off rest, whose data is NULL after the last. */
static bool take_cell(const struct row_key *key, struct span *rest, struct span *cell,
                      struct error *error)
{
    struct pattern_match match;
    enum pattern_result result;
    if (key->separator_byte >= 0) {
        const char *found = memchr(rest->data, key->separator_byte, rest->size);
        result = found ? PATTERN_FOUND : PATTERN_MISSING;
        match.start = found ? (size_t)(found - rest->data) : 0;
        match.end = match.start + 1;
    } else {
        result = pattern_find(key->separator, rest->data, rest->size, 0, PATTERN_ADVANCING, &match,
                              error);
    }
    const bool is_last = result != PATTERN_FOUND;
    *cell = (struct span){rest->data, is_last ? rest->size : match.start};
    *rest =
        is_last ? (struct span){0} : (struct span){rest->data + match.end, rest->size - match.end};
    return result != PATTERN_FAILED;
}

bool row_key_read_header(struct row_key *key, const char *header, size_t size, struct error *error)
{
    if (!key->name || key->column)
        return true;
    if (size >= 3 && memcmp(header, "\xEF\xBB\xBF", 3) == 0)
        header += 3, size -= 3;
    const char *end = memchr(header, '\n', size);
    struct span rest = without_line_end(header, end ? (size_t)(end - header) : size), cell;
    for (size_t column = 1; rest.data; column++) {
        if (!take_cell(key, &rest, &cell, error))
            return false;
        for (; cell.size && cell.data[0] == ' '; cell.size--)
            cell.data++;
        if (cell.size == strlen(key->name) && memcmp(cell.data, key->name, cell.size) == 0) {
            key->column = column;
            return true;
        }
    }
    return fail(error, "%s: the first line has no column '%s'; check --colsep", key->option,
                key->name);
}

static bool find_cell(const struct row_key *key, const char *row, size_t size, struct span *cell,
                      struct error *error)
{
    struct span rest = *cell = without_line_end(row, size);
    for (size_t column = 0; column < key->column; column++) {
        if (!rest.data) {
            cell->size = 0;
            break;
        }
        if (!take_cell(key, &rest, cell, error))
            return false;
    }
    return true;
}

static size_t measure_row(const char *row, const char *end)
{
    const char *newline = memchr(row, '\n', (size_t)(end - row));
    return (size_t)((newline ? newline + 1 : end) - row);
}

/* Moves *text past the rows that it has visited. As in GNU parallel, Perl gets a line's last cell
 * with a newline. How the line really ends makes no difference to its key. */
static bool walk_batch(struct row_key *key, const char **text, const char *end,
                       row_key_visitor *visit, void *context, struct error *error)
{
    perl_helper_begin(&key->helper, PERL_EDIT, key->code, &(struct perl_task){0});
    const char *row = *text;
    for (size_t size; row < end && row - *text < PERL_BATCH_BYTES; row += size) {
        struct span cell;
        if (!find_cell(key, row, size = measure_row(row, end), &cell, error))
            return false;
        const struct span line = without_line_end(row, size);
        if (cell.size && cell.data + cell.size == line.data + line.size) {
            buffer_clear(&key->last_cell);
            buffer_add(&key->last_cell, cell.data, cell.size);
            buffer_add_byte(&key->last_cell, '\n');
            cell = (struct span){key->last_cell.data, key->last_cell.size};
        }
        perl_helper_add(&key->helper, cell.data, cell.size);
    }
    bool skipped = false;
    if (!perl_helper_run(&key->helper, &skipped, error))
        return false;
    for (size_t size; *text < row; *text += size) {
        const struct perl_result result = perl_helper_take(&key->helper);
        const struct span value = without_line_end(result.data, result.size);
        visit(context, *text, size = measure_row(*text, end), value.data, value.size);
    }
    return !skipped || fail(error, "%s cannot skip() a line", key->option);
}

bool row_key_walk(struct row_key *key, const char *text, size_t size, row_key_visitor *visit,
                  void *context, struct error *error)
{
    for (const char *const end = text + size; text < end;) {
        if (key->helper.pid) {
            if (!walk_batch(key, &text, end, visit, context, error))
                return false;
            continue;
        }
        const size_t row_size = measure_row(text, end);
        struct span cell;
        if (!find_cell(key, text, row_size, &cell, error))
            return false;
        visit(context, text, row_size, cell.data, cell.size);
        text += row_size;
    }
    return true;
}

void row_key_close(struct row_key *key)
{
    free(key->name);
    buffer_free(&key->last_cell);
    pattern_free(key->separator);
    perl_helper_free(&key->helper);
}
