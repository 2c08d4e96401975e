#include "input/template/scan_cursor.h"

#include <ctype.h>
#include <string.h>

int scan_peek(const struct scan *scan, size_t ahead)
{
    const struct scan_source *source = scan->source;
    const size_t at = source->next + ahead;
    if (at >= source->count || scan->too_deep)
        return SCAN_END;
    return source->cells[at]->quote_context ? SCAN_VALUE : (unsigned char)source->cells[at]->byte;
}

bool scan_is_among(int symbol, const char *bytes)
{
    return symbol > 0 && strchr(bytes, symbol);
}

bool scan_sees(const struct scan *scan, const char *text)
{
    size_t size = 0;
    while (text[size] && scan_peek(scan, size) == (unsigned char)text[size])
        size++;
    return text[size] == '\0';
}

bool scan_sees_word(const struct scan *scan, const char *word)
{
    const int after = scan_peek(scan, strlen(word));
    return scan_sees(scan, word) && (after == SCAN_END || scan_is_among(after, " \t\n;&|()\"'}"));
}

size_t scan_measure_name(const struct scan *scan)
{
    size_t size = 0;
    while (isalnum(scan_peek(scan, size)) || scan_peek(scan, size) == '_')
        size++;
    return size;
}

bool scan_sees_assignment(const struct scan *scan)
{
    const size_t size = scan_measure_name(scan);
    return size > 0 && scan_peek(scan, size) == '=';
}

void scan_append(struct scan_source *content, struct scan_cell *cell)
{
    if ((content->count & (content->count - 1)) == 0)
        content->cells = alloc_resize(content->cells, 2 * content->count + 1, sizeof(void *));
    content->cells[content->count++] = cell;
}

void scan_take(struct scan *scan, struct scan_source *content)
{
    if (scan_peek(scan, 0) == SCAN_END)
        return;
    struct scan_cell *cell = scan->source->cells[scan->source->next++];
    cell->scope = scan->scope;
    cell->quoted |= scan->quoted;
    if (content)
        scan_append(content, cell);
}

bool scan_skip(struct scan *scan, const char *text)
{
    if (!scan_sees(scan, text))
        return false;
    for (; *text; text++)
        scan_take(scan, NULL);
    return true;
}

void scan_protect(struct scan *scan, enum quote_context_kind kind)
{
    const struct scan_source *source = scan->source;
    if (scan_peek(scan, 0) != SCAN_VALUE)
        return;
    if (!scan->guessing && scan->plain_only)
        kind = QUOTE_CONTEXT_PLAIN_ONLY;
    else if (scan->guessing && kind == QUOTE_CONTEXT_PLAIN_ONLY)
        kind = QUOTE_CONTEXT_WORD;
    quote_context_add(source->cells[source->next]->quote_context, kind, source->dialect, NULL);
}

void scan_protect_all(const struct scan_source *content, enum quote_context_kind kind,
                      const char *delimiter)
{
    for (size_t i = 0; i < content->count; i++) {
        if (content->cells[i]->quote_context)
            quote_context_add(content->cells[i]->quote_context, kind, QUOTE_POSIX, delimiter);
    }
}

struct scan scan_enter(struct scan *scan)
{
    const struct scan outer = *scan;
    scan->scope = ++scan->last_scope;
    scan->too_deep |= ++scan->depth > SCAN_MAX_DEPTH;
    return outer;
}

void scan_leave(struct scan *scan, const struct scan *outer)
{
    scan->source = outer->source;
    scan->plain_only = outer->plain_only;
    scan->in_script_word = outer->in_script_word;
    scan->guessing = outer->guessing;
    scan->quoted = outer->quoted;
    scan->in_document = outer->in_document;
    scan->depth = outer->depth;
    scan->scope = outer->scope;
}
