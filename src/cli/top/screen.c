#include "cli/top/screen.h"

#include <langinfo.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

bool screen_is_unicode(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

/* In another encoding, the bytes of UTF-8 could be controls. */
static void put(struct screen *screen, const char *style, const char *text, size_t edge)
{
    const bool styled = screen->colour && *style, unicode = screen_is_unicode();
    if (styled)
        buffer_format(&screen->row, "\033[%sm", style);
    edge = MIN(edge, screen->columns);
    for (size_t size; *text; text += size) {
        for (size = 1; (text[size] & 0xc0) == 0x80;)
            size++;
        wchar_t code = (unsigned char)*text;
        const int width =
            size == 1 || (unicode && mbtowc(&code, text, size) > 0) ? wcwidth(code) : -1;
        const size_t taken = width < 0 ? 1 : (size_t)width;
        if (screen->used + taken > edge)
            break;
        screen->used += taken;
        if (width < 0)
            buffer_add_byte(&screen->row, *text == '\t' ? ' ' : '?');
        else
            buffer_add(&screen->row, text, size);
    }
    if (styled)
        buffer_add_text(&screen->row, "\033[m");
}

void screen_print(struct screen *screen, const char *style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = alloc_vformat(format, arguments);
    va_end(arguments);
    put(screen, style, text, SIZE_MAX);
    free(text);
}

void screen_cell(struct screen *screen, const char *style, const char *text, size_t columns)
{
    const size_t edge = screen->used + columns;
    put(screen, style, text, edge);
    screen_repeat(screen, STYLE_PLAIN, " ", edge - screen->used);
}

void screen_repeat(struct screen *screen, const char *style, const char *glyph, size_t count)
{
    struct buffer text = {0};
    while (count--)
        buffer_add_text(&text, glyph);
    if (text.size)
        put(screen, style, text.data, SIZE_MAX);
    buffer_free(&text);
}

void screen_end_row(struct screen *screen, struct words *rows)
{
    while (screen->row.size && screen->row.data[screen->row.size - 1] == ' ')
        buffer_resize(&screen->row, screen->row.size - 1);
    words_adopt(rows, buffer_take(&screen->row));
    screen->used = 0;
}
