#include "client/output/latest_lines.h"

#include "base/console.h"
#include "base/deque.h"
#include "base/text.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LINE_MAX_BYTES = 4096, USUAL_HEIGHT = 24 };

struct row {
    uint64_t seq;
    char *tag;
    const char *line_end;
    struct buffer line;
    bool is_whole; /* the next byte begins another line */
    bool has_ended;
};

struct latest_lines {
    bool on_terminal, takes_errors;
    struct deque rows; /* that may still be redrawn, by their tasks' numbers */
    size_t drawn;      /* rows above the cursor */
};

struct latest_lines *latest_lines_new(void)
{
    struct latest_lines *lines = alloc_zeroed(1, sizeof *lines);
    lines->on_terminal = isatty(STDOUT_FILENO);
    lines->takes_errors = lines->on_terminal && isatty(STDERR_FILENO);
    return lines;
}

bool latest_lines_take_errors(const struct latest_lines *lines)
{
    return lines->takes_errors;
}

static void free_row(void *pointer)
{
    struct row *row = pointer;
    buffer_free(&row->line);
    free(row->tag);
    free(row);
}

static struct row *find_row(struct latest_lines *lines, uint64_t seq)
{
    size_t place = lines->rows.count;
    for (; place > 0; place--) {
        struct row *row = deque_at(&lines->rows, place - 1);
        if (row->seq == seq)
            return row;
        if (row->seq < seq)
            break;
    }
    struct row *row = alloc_zeroed(1, sizeof *row);
    row->seq = seq;
    deque_insert(&lines->rows, place, row);
    return row;
}

static bool keep_last(void *context, const char *bytes, size_t size, struct error *error)
{
    (void)error;
    struct row *row = context;
    for (const char *const end = bytes + size; bytes < end; bytes++) {
        const bool ends_line = *bytes == '\n' || *bytes == '\r';
        if (row->is_whole && !ends_line)
            buffer_clear(&row->line);
        row->is_whole = ends_line;
        if (!ends_line && row->line.size < LINE_MAX_BYTES)
            buffer_add_byte(&row->line, *bytes);
    }
    return true;
}

static bool take(struct row *row, struct record_output output, struct error *error)
{
    output.tag = NULL;
    row->is_whole = true; /* output comes in whole lines */
    return record_output_walk(&output, keep_last, row, error);
}

/* A row that wrapped, or that steered the terminal, would shift the others. */
static void draw(const struct latest_lines *lines, struct row *row, struct buffer *text)
{
    const char *tag = row->tag ? row->tag : "";
    if (lines->on_terminal) {
        for (char *tab = buffer_text(&row->line); (tab = strchr(tab, '\t'));)
            *tab = ' ';
        buffer_format(text, "\033[?7l\033[K%s", tag);
        text_add_printable(text, row->line.data, SIZE_MAX);
    } else {
        buffer_add_text(text, tag);
        buffer_add(text, row->line.data, row->line.size);
    }
    buffer_format(text, "%s%s\n", row->line_end ? row->line_end : "",
                  lines->on_terminal ? "\033[?7h" : "");
}

static size_t count_room(const struct latest_lines *lines)
{
    struct winsize size = {0};
    if (!lines->on_terminal)
        return 0;
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (size_t)(size.ws_row ? size.ws_row : USUAL_HEIGHT) - 1;
}

static void go_up(struct latest_lines *lines, struct buffer *text)
{
    if (lines->drawn)
        buffer_format(text, "\r\033[%zuA", lines->drawn);
    lines->drawn = 0;
}

/* A row that has ended is drawn for good once those above it are, or when they do not all fit. */
static void redraw(struct latest_lines *lines, struct buffer *text)
{
    const size_t room = count_room(lines), count = lines->rows.count;
    go_up(lines, text);
    bool is_first = true;
    for (size_t i = 0; i < count; i++) {
        struct row *row = deque_pop_front(&lines->rows);
        is_first = is_first && row->has_ended;
        if (!is_first && !(row->has_ended && count > room)) {
            deque_push_back(&lines->rows, row);
            continue;
        }
        if (row->line.size)
            draw(lines, row, text);
        free_row(row);
    }
    for (size_t i = 0; i < lines->rows.count && lines->drawn < room; i++) {
        struct row *row = deque_at(&lines->rows, i);
        if (row->line.size)
            draw(lines, row, text);
        lines->drawn += row->line.size > 0;
    }
}

bool latest_lines_update(struct latest_lines *lines, const struct record *record, bool has_ended,
                         struct buffer *text, struct error *error)
{
    struct row *row = find_row(lines, record->values.seq);
    free(row->tag);
    row->tag = record->out.tag ? alloc_string(record->out.tag) : NULL;
    row->line_end = record->out.line_end;
    row->has_ended = has_ended;
    if (!take(row, record->out, error) || (lines->takes_errors && !take(row, record->err, error)))
        return false;
    redraw(lines, text);
    return true;
}

void latest_lines_erase(struct latest_lines *lines)
{
    if (!lines || !lines->drawn)
        return;
    struct buffer text = {0};
    go_up(lines, &text);
    buffer_add_text(&text, "\033[J");
    console_print(&text);
}

void latest_lines_free(struct latest_lines *lines)
{
    if (lines)
        deque_free(&lines->rows, free_row);
    free(lines);
}
