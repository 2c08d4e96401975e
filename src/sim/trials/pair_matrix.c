#include "sim/trials/pair_matrix.h"

#include "base/file.h"
#include "base/text.h"

#include <math.h>

#define BLANKS " \t\"" /* a spreadsheet may quote each cell */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { MAX_FILE_BYTES = 64 << 20 };

struct reader {
    const char *path;
    size_t line;
    uint32_t most;
    bool whole;
    char separator;
    struct buffer numbers;
};

/* Programs write small numbers with exponents, which strtod() takes. */
static bool take_number(const struct reader *reader, const char **text, double *number)
{
    char *end;
    *number = strtod(*text, &end);
    const bool taken = end > *text && *number >= reader->whole && *number <= reader->most &&
                       (!reader->whole || *number == floor(*number));
    *text = end;
    return taken;
}

static bool take_cell(struct reader *reader, const char **text, struct error *error)
{
    const char *cell = *text;
    double pair[2] = {1, 0};
    bool taken = take_number(reader, text, &pair[1]);
    if (taken && **text == ':') {
        pair[0] = pair[1];
        ++*text;
        taken = take_number(reader, text, &pair[1]);
    }
    buffer_add(&reader->numbers, pair, sizeof pair);
    if (taken && (strchr(BLANKS, **text) || **text == reader->separator))
        return true;
    struct buffer shown = {0};
    text_add_printable(&shown, cell, 20);
    error_format(error,
                 "%s:%zu: a cell is Q or P:Q, with %snumbers from %d to %u such as %s or 2:1, "
                 "not '%s'",
                 reader->path, reader->line, reader->whole ? "whole " : "", reader->whole,
                 reader->most, reader->whole ? "9" : "0.5", buffer_text(&shown));
    buffer_free(&shown);
    return false;
}

static bool is_empty(const char *cells)
{
    return !cells[strspn(cells, BLANKS ",;")];
}

static bool take_row(struct reader *reader, struct pair_matrix *matrix, const char *text,
                     struct error *error)
{
    uint32_t cells = 0, separators = 0;
    /* A spreadsheet's error, such as #N/A, is no comment. */
    if ((*text == '#' && strchr(" \t", text[1])) || text_begins(text, "sep=") || is_empty(text))
        return true;
    for (; !is_empty(text); cells++) {
        text += strspn(text, BLANKS);
        if (!take_cell(reader, &text, error))
            return false;
        text += strspn(text, BLANKS);
        separators += *text == reader->separator && !is_empty(text);
        text += *text == reader->separator;
    }
    if (separators && separators + 1 < cells)
        return fail(error, "%s:%zu: both blanks and '%c' part the cells; write a half as 0.5",
                    reader->path, reader->line, reader->separator);
    if (cells > PAIR_MATRIX_MAX_SIDE || matrix->rows == PAIR_MATRIX_MAX_SIDE)
        return fail(error, "%s has more than %d rows or columns", reader->path,
                    PAIR_MATRIX_MAX_SIDE);
    if (matrix->rows++ && cells != matrix->columns)
        return fail(error, "%s:%zu: it has %u cell%s, and the rows before it have %u", reader->path,
                    reader->line, cells, text_plural(cells), matrix->columns);
    matrix->columns = cells;
    return true;
}

bool pair_matrix_read(struct pair_matrix *matrix, const char *path, uint32_t most, bool whole,
                      struct error *error)
{
    struct reader reader = {path, .most = most, .whole = whole};
    struct buffer file = {0};
    bool sound =
        (file_read_all(path, MAX_FILE_BYTES, &file) || fail_errno(error, "cannot read %s", path)) &&
        (strlen(buffer_text(&file)) == file.size || fail(error, "%s is not text in UTF-8", path));
    char *line = buffer_text(&file);
    line += text_begins(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    for (char *next; sound && *line; line = next) {
        next = line + strcspn(line, "\r\n");
        next += text_begins(next, "\r\n") ? 2 : *next != '\0';
        line[strcspn(line, "\r\n")] = '\0';
        reader.separator = strchr(line, ';') ? ';' : ',';
        reader.line++;
        sound = take_row(&reader, matrix, line, error);
    }
    buffer_free(&file);
    matrix->numbers = (void *)buffer_take(&reader.numbers);
    return sound && (matrix->rows || fail(error, "%s has no rows", path));
}

double pair_matrix_at(const struct pair_matrix *matrix, uint32_t server, uint32_t client,
                      uint32_t party)
{
    if (!matrix->rows)
        return 1;
    const size_t cell =
        (size_t)(server % matrix->rows) * matrix->columns + client % matrix->columns;
    return matrix->numbers[2 * cell + party];
}

void pair_matrix_free(struct pair_matrix *matrix)
{
    free(matrix->numbers);
}
