#include "view/html.h"

#include "base/embed.h"
#include "view/sanitize.h"

#include <stdarg.h>
#include <string.h>

EMBED(html_style_text, "src/view/style.css");

const char *html_style(void)
{
    return html_style_text;
}

static void add_text(struct buffer *page, const char *text)
{
    struct buffer shown = {0};
    sanitize_add(&shown, text, strlen(text), true);
    for (const char *at = buffer_text(&shown); *at; at++) {
        if (strchr("<>&\"'", *at))
            buffer_format(page, "&#%d;", *at);
        else
            buffer_add_byte(page, *at);
    }
    buffer_free(&shown);
}

void html_add(struct buffer *page, const char *markup, ...)
{
    va_list texts;
    va_start(texts, markup);
    for (; *markup; markup++) {
        if (*markup == '$')
            add_text(page, va_arg(texts, const char *));
        else
            buffer_add_byte(page, *markup);
    }
    va_end(texts);
}
